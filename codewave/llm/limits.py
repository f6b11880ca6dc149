"""How much one model can read and write, as far as its server says."""

import asyncio
import contextlib
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import TYPE_CHECKING
from urllib.parse import quote

from codewave.base.concurrency import despite_cancel
from codewave.errors import ModelError
from codewave.llm.choice import ModelChoice
from codewave.llm.local_servers import Served, ask_server
from codewave.llm.prices import context_window

if TYPE_CHECKING:
    from codewave.llm.connection import Connection

# Beside the system prompt and the tools: a summary, a piece of a file and a reply.
LEAST_ROOM = 4000

_ADVISED_WINDOW = 32_768
# A local server may be restarted with another window at any time.
_FRESH_SECONDS = 60
_LOOK_UP_SECONDS = 15
_USUAL_OUTPUT = 32_000
_OUTPUT_LIMITS = {
    r"claude-3-(haiku|opus|sonnet)": 4096,
    r"claude-3[-.]5": 8192,
    r"claude-opus-4([-.][01]\b|[-@]20)": 32_000,
    r"claude-(3[-.]7|[a-z]+-4([-.][05]\b|[-@]20))": 64_000,
    r"claude-": 128_000,
}


def expected_output_limit(name: str) -> int:
    """For the first request, which does not wait for the provider to say."""
    return next((limit for names, limit in _OUTPUT_LIMITS.items() if re.search(names, name)), _USUAL_OUTPUT)


class Limits:
    def __init__(self, choice: ModelChoice, connect: Callable[[], Awaitable["Connection"]]) -> None:
        self._choice, self._connect = choice, connect
        self._served, self._fresh_until, self._asking = Served(), 0.0, asyncio.Lock()
        self._provider_is_asked = choice.provider != "anthropic" or choice.wire != "messages"
        self._provider_window: int | None = None
        self._output = expected_output_limit(choice.name)

    async def window(self) -> int:
        """By what is known so far. It asks no server."""
        reported = self._served.window or self._provider_window
        window = await asyncio.to_thread(context_window, self._choice, reported)
        return min(window, reported) if reported and self._served.cuts_in_silence else window

    async def served(self) -> Served:
        """What a local server says of itself. A hosted one is not asked."""
        async with self._asking:
            if self._choice.is_local and time.monotonic() >= self._fresh_until:
                with contextlib.suppress(ModelError):  # The request itself will report it.
                    self._served = await ask_server(await self._connect(), self._choice)
                    self._fresh_until = 0 if self._served.may_say_later else time.monotonic() + _FRESH_SECONDS
        return self._served

    async def require_room(self, prefix_tokens: int) -> Served:
        """Raises if the window has too little room beside the prefix.

        A person's own figure outranks the server's, unless that server would then cut without a word.
        """
        served = await self.served()
        if self._choice.context_window and not served.cuts_in_silence:
            return Served()
        if served.window and served.window < prefix_tokens + LEAST_ROOM:
            cause = (
                f"{self._choice.host} gives {self._choice.name} a window of {served.window:,} tokens,"
                f" too few to work in: the instructions and tools alone take about {prefix_tokens:,}."
            )
            raise ModelError(cause, await self.remedy(prefix_tokens))
        return served

    async def remedy(self, tokens: int) -> str:
        """How to get a window that holds so many with ease. The next request asks whether that was done."""
        served, self._fresh_until = await self.served(), 0
        return served.remedy.format(_ADVISED_WINDOW * (2 * tokens // _ADVISED_WINDOW + 1))

    def longest_reply(self) -> int | None:
        """Only Messages needs a figure. On the other wires, a request with none gets the model's own."""
        if self._choice.max_output_tokens or self._choice.wire != "messages":
            return self._choice.max_output_tokens
        # vLLM refuses a request whose longest reply would not fit beside it.
        return min(self._output, self._served.window // 5) if self._served.window else self._output

    def shorten_replies(self, refused: int | None, most: int | None) -> bool:
        """Returns whether there is a lower limit to try."""
        lower = most or _USUAL_OUTPUT
        if self._choice.max_output_tokens or not refused or lower >= refused:
            return False
        self._output, self._provider_is_asked = lower, True
        return True

    @contextlib.asynccontextmanager
    async def asking_provider(self) -> AsyncIterator[None]:
        """Asks Anthropic for the model's limits while a reply streams, so that nothing waits for them."""
        if self._provider_is_asked:
            yield
            return
        asking = asyncio.create_task(self._ask_provider())
        try:
            yield
        finally:
            asking.cancel()
            await despite_cancel(asyncio.gather(asking, return_exceptions=True))

    async def _ask_provider(self) -> None:
        path = f"/v1/models/{quote(self._choice.name, safe='')}"
        with contextlib.suppress(ModelError):
            facts = await (await self._connect()).look_up(path, _LOOK_UP_SECONDS)
            if isinstance(facts, dict) and not self._provider_is_asked:
                sizes = {name: size for name, size in facts.items() if type(size) is int and size > 0}
                self._output = sizes.get("max_tokens", self._output)
                self._provider_window = sizes.get("max_input_tokens")
            self._provider_is_asked = True
