"""One model, asked over its wire, with retries that can be seen and cancelled."""

import asyncio
import contextlib
import json
import random
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from pydantic_core import PydanticSerializationError, to_json

from codewave.base.concurrency import importing_gently
from codewave.errors import ModelError, OutputLimitReached, ReplyRefused
from codewave.events import Listener, Retrying
from codewave.llm import chat_wire, messages_wire, responses_wire
from codewave.llm.choice import ModelChoice, WireName
from codewave.llm.draft import Draft, Json, well_formed
from codewave.llm.failures import ImageRefused, ReasoningRefused, Transient, Unreachable, UsageRefused
from codewave.llm.request import Refused, Request, tidy
from codewave.records import Reply, Usage, format_duration

if TYPE_CHECKING:
    from codewave.llm.connection import Connection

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
        self._path, self._body, self._reader = _WIRES[choice.wire]
        self._connecting: asyncio.Future[Connection] | None = None
        self._refused = Refused()
        self._counts_usage = True
        # Kept beyond one request, because a compacted history no longer shows every id of the session.
        self._call_ids: set[str] = set()

    async def prepare(self) -> None:
        """Loads the HTTP client ahead of the first request. A failure is left for that request to report."""
        with contextlib.suppress(ModelError):
            await self.connection()

    async def reply(self, request: Request, listener: Listener) -> Reply:
        """Raises ModelError once retrying makes no sense. Deltas before a `Retrying` event are void."""
        failures, empties, wasted = 0, 0, Usage()
        while True:
            try:
                reply = await self._ask(request, listener)
            except (Transient, Unreachable) as failure:
                failures += 1
                await _wait(self._retry_after(failure, failures), listener)
                continue
            if reply.text.strip() or reply.calls:
                return reply.model_copy(update={"usage": reply.usage + wasted})
            if reply.truncated:
                cause = f"{self.choice.label} reached its output limit before it said anything."
                raise OutputLimitReached(cause, "Raise max_output_tokens, or lower the effort.")
            empties, wasted = empties + 1, wasted + reply.usage
            cause = f"{self.choice.label} gave an empty reply."
            limit = min(EMPTY_RETRIES, self.choice.retry.limit)
            if empties > limit:
                raise ModelError(cause, "Say it in other words, or pick another model with /model.")
            await _wait(Retrying(cause, empties, limit, 0), listener)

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

    async def _ask(self, request: Request, listener: Listener) -> Reply:
        connection = await self.connection()
        sent = replace(request, messages=[self._refused.leave_out(message) for message in request.messages])
        draft, with_usage = self._reader(), self._counts_usage
        content = await asyncio.to_thread(self._encode, sent, with_usage)
        try:
            await connection.stream(self._path, content, draft, listener)
        except UsageRefused:
            if not with_usage:
                raise
            self._counts_usage = False
            return await self._ask(request, listener)
        except (ImageRefused, ReasoningRefused) as refusal:
            images = isinstance(refusal, ImageRefused)
            if not (self._refused.add_images if images else self._refused.add_reasoning)(sent.messages):
                raise
            left_out = "the images" if images else "earlier reasoning"
            listener(Retrying(f"{refusal.cause} Leaving out {left_out}.", 1, 1, 0))
            return await self._ask(request, listener)
        if draft.finish == "refused":
            cause = f"The safety filter of {self.choice.label} stopped its reply."
            raise ReplyRefused(cause, "Say it in other words, or pick another model with /model.")
        return draft.to_reply(self.choice.label, self._call_ids)

    def _encode(self, request: Request, with_usage: bool) -> bytes:
        self._call_ids.update(call.id for m in request.messages if isinstance(m, Reply) for call in m.calls)
        tidied = replace(request, messages=tidy(request.messages, self.choice.label))
        body = {"model": self.choice.name, "stream": True} | self._body(tidied, self.choice)
        if not with_usage:
            body.pop("stream_options", None)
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
