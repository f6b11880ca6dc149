"""One model, asked over its wire, with retries that can be seen and cancelled."""

import asyncio
import contextlib
import json
import random
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from pydantic_core import PydanticSerializationError, to_json

from codewave.base.concurrency import importing_gently
from codewave.config import WireName
from codewave.errors import ModelError, OutputLimitReached, ReplyRefused
from codewave.events import Listener, Retrying, Warned
from codewave.llm import chat_wire, messages_wire, responses_wire
from codewave.llm.choice import ModelChoice
from codewave.llm.draft import Draft, Json, well_formed
from codewave.llm.failures import (
    OTHER_WORDS,
    ImageRefused,
    OptionRefused,
    OutputLimitRefused,
    ReasoningRefused,
    ToolsRefused,
    Transient,
    Unreachable,
    WireRefused,
    quote,
)
from codewave.llm.limits import Limits
from codewave.llm.request import Refused, Request, tidy
from codewave.llm.schemas import FittedTools
from codewave.records import Reply, SubagentUsage, Usage, format_duration

if TYPE_CHECKING:
    from codewave.llm.connection import Connection

Spent = Callable[[SubagentUsage], Awaitable[None]]

EMPTY_RETRIES = 2
LONGEST_BACKOFF = 30
LONGEST_RETRY_AFTER = 600

_WIRES: dict[WireName, tuple[str, Callable[[Request, ModelChoice], Json], type[Draft]]] = {
    "chat": ("/chat/completions", chat_wire.body, chat_wire.Reader),
    "messages": ("/v1/messages", messages_wire.body, messages_wire.Reader),
    "responses": ("/responses", responses_wire.body, responses_wire.Reader),
}


class Model:
    """Any number of replies may run at once."""

    def __init__(self, choice: ModelChoice) -> None:
        self.choice = choice
        self.limits = Limits(choice, self.connection)
        self._connecting: asyncio.Future[Connection] | None = None
        self._refused = Refused()
        self._refused_options: set[str] = set()
        self._refused_tools: set[str] = set()
        # Kept beyond one request, because a compacted history no longer shows every id of the session.
        self._call_ids: set[str] = set()

    async def prepare(self) -> None:
        """Loads the HTTP client ahead of the first request. A failure is left for that request to report."""
        with contextlib.suppress(ModelError):
            await self.connection()

    async def reply(self, request: Request, listener: Listener, spent: Spent | None = None) -> Reply:
        """Raises ModelError once retrying makes no sense. Deltas before a `Retrying` event are void.

        Tries that gave no reply are paid for too. `spent` hears of each; without it the reply counts them.
        """
        wasted: list[Usage] = []

        async def count(usage: Usage) -> None:
            if not spent:
                wasted.append(usage)
            elif usage != Usage():
                await spent(SubagentUsage(model=self.choice.label, usage=usage))

        async with self.limits.asking_provider():
            reply = await self._keep_asking(request, listener, count)
        return reply.having(usage=sum(wasted, reply.usage))

    async def close(self) -> None:
        """Closes the sockets. A later request opens new ones."""
        connecting, self._connecting = self._connecting, None
        if connecting:
            with contextlib.suppress(ModelError):
                await (await asyncio.shield(connecting)).close()

    async def connection(self) -> "Connection":
        if self._connecting is None:
            self._connecting = asyncio.get_running_loop().run_in_executor(None, _connect, self.choice)
        return await asyncio.shield(self._connecting)

    async def _keep_asking(
        self, request: Request, listener: Listener, count: Callable[[Usage], Awaitable[None]]
    ) -> Reply:
        failures = empties = 0
        while True:
            choice = replace(self.choice, max_output_tokens=self.limits.longest_reply())
            tools = [tool for tool in request.tools if tool.name not in self._refused_tools]
            messages = [self._refused.leave_out(message) for message in request.messages]
            sent, draft = replace(request, messages=messages, tools=tools), _WIRES[choice.wire][2]()
            left_out = frozenset(self._refused_options)
            try:
                reply = await self._ask(sent, choice, left_out, draft, listener)
            except ModelError as failure:
                await count(draft.usage)
                if isinstance(failure, Transient | Unreachable):
                    failures += 1
                    await _wait(self._retry_after(failure, failures), listener)
                elif not self._give_way(failure, sent, choice, left_out, listener):
                    raise
                continue
            if reply.text.strip() or reply.calls:
                return reply
            await count(reply.usage)
            if reply.truncated:
                cause = f"{choice.label} reached its output limit before it said anything."
                raise OutputLimitReached(cause, "Raise max_output_tokens, or lower the effort.")
            cause, limit = f"{choice.label} gave an empty reply.", min(EMPTY_RETRIES, choice.retry.limit)
            if (empties := empties + 1) > limit:
                raise ModelError(cause, OTHER_WORDS)
            await _wait(Retrying(cause, empties, limit, 0), listener)

    async def _ask(
        self,
        request: Request,
        choice: ModelChoice,
        left_out: frozenset[str],
        draft: Draft,
        listener: Listener,
    ) -> Reply:
        connection = await self.connection()
        tools = FittedTools(request.tools, choice)
        content = await asyncio.to_thread(self._encode, request, choice, tools, left_out)
        await connection.stream(_WIRES[choice.wire][0], content, draft, listener)
        said = quote(choice, draft.reason)
        if draft.finish == "refused":
            raise ReplyRefused(f"The safety filter of {choice.label} stopped its reply{said}.", OTHER_WORDS)
        if draft.finish == "broken":
            raise Transient(f"{choice.host} broke off its reply{said}.")
        if draft.finish == "unknown":
            listener(
                Warned(f"{choice.label} stopped for an unknown reason{said}. Its reply may be incomplete.")
            )
        return tools.with_own_keys(draft.to_reply(choice.label, self._call_ids))

    def _give_way(
        self,
        refusal: ModelError,
        sent: Request,
        choice: ModelChoice,
        left_out: frozenset[str],
        listener: Listener,
    ) -> bool:
        """Drops what the server objects to, from now on. Returns whether the next request will differ."""
        match refusal:
            case OptionRefused(option=option) if option not in left_out:
                self._refused_options.add(option)
            case WireRefused() if not choice.wire_is_set:
                self.choice = replace(self.choice, wire="responses")
            case OutputLimitRefused(most=most):
                return self.limits.shorten_replies(choice.max_output_tokens, most)
            case ImageRefused() if self._refused.add_images(sent.messages):
                listener(Retrying(f"{refusal.cause} Leaving out the images.", 1, 1, 0))
            case ReasoningRefused() if self._refused.add_reasoning(sent.messages):
                listener(Retrying(f"{refusal.cause} Leaving out earlier reasoning.", 1, 1, 0))
            case ToolsRefused(tools=named):
                blamed = (tool.name for place, tool in enumerate(sent.tools) if {place, tool.name} & named)
                # Without one of our own tools, the agent would only fail in a stranger way.
                names = [name for name in blamed if name.startswith("mcp__")]
                if new := [name for name in names if name not in self._refused_tools]:
                    self._refused_tools.update(new)
                    listener(Warned(f"{choice.label} goes on without {', '.join(new)}. {refusal.cause}"))
                return bool(names)
            case _:
                return False
        return True

    def _encode(
        self, request: Request, choice: ModelChoice, tools: FittedTools, left_out: frozenset[str]
    ) -> bytes:
        self._call_ids.update(call.id for m in request.messages if isinstance(m, Reply) for call in m.calls)
        messages = [tools.with_sent_keys(message) for message in tidy(request.messages, choice.label)]
        fitted = replace(request, messages=messages, tools=tools.specs())
        body: Json = {"model": choice.name, "stream": True} | _WIRES[choice.wire][1](fitted, choice)
        for option in left_out:
            (body.get("reasoning", {}) if option == "summary" else body).pop(option, None)
        try:
            return to_json(body)  # Straight to bytes: `json` would hold a long history three times over.
        except PydanticSerializationError:
            return well_formed(json.dumps(body, ensure_ascii=False, separators=(",", ":"))).encode()

    def _retry_after(self, failure: Transient | Unreachable, attempt: int) -> Retrying:
        """Plans the next try, or raises the failure."""
        retry = self.choice.retry
        # A server that was never there will not appear, but one that just dropped us may be restarting.
        if attempt > retry.limit or (isinstance(failure, Unreachable) and attempt == 1):
            raise failure
        asked = (failure.wait or 0) if isinstance(failure, Transient) else 0
        if asked > LONGEST_RETRY_AFTER:
            raise ModelError(failure.cause, f"Try again in {format_duration(asked)}, or use another model.")
        # The jitter keeps subagents that failed together from returning together.
        backoff = min(retry.first_delay * 2 ** (attempt - 1), LONGEST_BACKOFF) * random.uniform(0.75, 1)
        return Retrying(failure.cause, attempt, retry.limit, asked or backoff)


async def _wait(retrying: Retrying, listener: Listener) -> None:
    listener(retrying)
    await asyncio.sleep(retrying.seconds)


def _connect(choice: ModelChoice) -> "Connection":
    with importing_gently():
        from codewave.llm.connection import Connection

        return Connection(choice)
