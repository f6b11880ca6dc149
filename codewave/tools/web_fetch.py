"""The WebFetch tool."""

import asyncio
import re
from pathlib import Path
from typing import TYPE_CHECKING

from codewave.agent.protocols import Call, ToolOutput
from codewave.base.patterns import lazy_pattern
from codewave.base.values import dataclass
from codewave.errors import FileError, ToolError
from codewave.files.reading import MAX_OUTPUT_CHARACTERS
from codewave.files.text import TextFile, printable
from codewave.permissions.actions import FetchUrl, Permit
from codewave.tools.typed import Parameters, TypedTool

if TYPE_CHECKING:
    import httpx2

MAX_BYTES = 5_000_000
MAX_REDIRECTS = 10
MAX_SECONDS = 30

_HEADERS = {"User-Agent": "CodeWave", "Accept": "text/markdown, text/html;q=0.9, */*;q=0.8"}
_HOST = lazy_pattern(rb"[\w.:-]+")
_NOT_TEXT = lazy_pattern(r"(image|audio|video|font)/(?!svg)|application/(pdf|zip|gzip|wasm)")
_HTML_START = lazy_pattern(r"\s*<(!doctype html|html)", re.IGNORECASE)


class WebFetchParameters(Parameters):
    url: str


@dataclass
class WebFetchTool(TypedTool[WebFetchParameters]):
    name = "WebFetch"
    description = "Fetch a web page as Markdown or text."
    parameters = WebFetchParameters
    side_by_side = True

    permit: Permit

    async def perform(self, arguments: WebFetchParameters, call: Call) -> ToolOutput:
        async with await asyncio.to_thread(_client) as client:
            response, data = await self._follow(client, _address(arguments.url))
        text = await asyncio.to_thread(_readable, response, data)
        if len(data) > MAX_BYTES or len(text) > MAX_OUTPUT_CHARACTERS:
            text = f"{text[:MAX_OUTPUT_CHARACTERS]}\n[The page is longer; this is its start.]"
        heading = f"{response.url} answered {response.status_code} {response.reason_phrase}".strip()
        body = text or "[The page has no text. It may need JavaScript.]"
        return ToolOutput(f"{heading}\n\n{body}", "ok" if response.is_success else "error")

    async def _follow(
        self, client: "httpx2.AsyncClient", url: "httpx2.URL"
    ) -> tuple["httpx2.Response", bytes]:
        clock, seconds_left, permitted = asyncio.get_running_loop().time, float(MAX_SECONDS), None
        for _ in range(MAX_REDIRECTS + 1):
            # Another port is another server. The usual ports count as none, so a move to https does not ask.
            if (url.host, url.port) != permitted:
                await self.permit.check(FetchUrl(self.name, str(url)))
                permitted = url.host, url.port
            started = clock()
            response, data = await _get(client, url, seconds_left)
            seconds_left -= clock() - started
            if not response.next_request:
                return response, data
            url = _address(str(response.next_request.url))
        raise ToolError(f"{url.host} redirected more than {MAX_REDIRECTS} times.", "Try another address.")


def _client() -> "httpx2.AsyncClient":
    """Slow, for the imports and the certificates."""
    import anyio._backends._asyncio  # noqa: F401
    import httpx2

    try:
        return httpx2.AsyncClient(headers=_HEADERS, timeout=None)
    except (OSError, ValueError, httpx2.InvalidURL):
        raise ToolError("Cannot set up a connection.", "Check the proxy and certificate variables.") from None


def _address(text: str) -> "httpx2.URL":
    """Permissions judge the parsed address, so that they and the client cannot read it differently."""
    import httpx2

    text = text.strip()
    try:
        url = httpx2.URL(text if re.match(r"[A-Za-z][\w+.-]*:(?!\d)", text) else f"https://{text}")
        usable = (
            url.scheme in ("http", "https") and _HOST.fullmatch(url.raw_host) and 0 <= (url.port or 0) < 65536
        )
    except (httpx2.InvalidURL, ValueError):
        usable = False
    if not usable:
        raise ToolError(
            f"{text[:200]!r} is not a web address.", "Give one that starts with https:// or http://."
        )
    if url.userinfo:
        raise ToolError("The address holds a user name, which can disguise its host.", "Leave that out.")
    return url


async def _get(
    client: "httpx2.AsyncClient", url: "httpx2.URL", seconds: float
) -> tuple["httpx2.Response", bytes]:
    import httpx2
    from socksio import SOCKSError

    data = bytearray()
    try:
        async with asyncio.timeout(seconds), client.stream("GET", url) as response:
            if response.next_request:
                return response, b""
            if kind := _NOT_TEXT.match(_media_type(response)):
                raise ToolError(f"{url} is {kind.string}, not text.", "Download it with a command.")
            async for chunk in response.aiter_bytes():
                data += chunk
                if len(data) > MAX_BYTES:
                    break
    except TimeoutError:
        raise ToolError(f"{url.host} took more than {MAX_SECONDS} seconds.", "Try again later.") from None
    except (httpx2.HTTPError, httpx2.InvalidURL, SOCKSError, OSError, UnicodeError) as error:
        cause = str(error)[:300].rstrip(".") or type(error).__name__
        raise ToolError(f"Cannot fetch {url}: {cause}.", "Check the address and the network.") from None
    return response, bytes(data)


def _media_type(response: "httpx2.Response") -> str:
    return str(response.headers.get("content-type", "")).partition(";")[0].strip().lower()


def _readable(response: "httpx2.Response", data: bytes) -> str:
    text = _decode(response, data)
    if "html" not in _media_type(response) and (_media_type(response) or not _HTML_START.match(text)):
        return text.strip()
    from html_to_markdown import ConversionOptions, convert

    options = ConversionOptions(
        extract_metadata=False, skip_images=True, compact_tables=True, base_url=str(response.url)
    )
    try:
        return (convert(text, options).content or "").strip()
    except (ValueError, RuntimeError) as error:
        raise ToolError(f"Cannot read the HTML of {response.url}: {error}.") from None


def _decode(response: "httpx2.Response", data: bytes) -> str:
    try:
        if response.charset_encoding:
            return data.decode(response.charset_encoding, "replace").encode(errors="replace").decode()
    except (LookupError, ValueError):
        pass  # The name is of no encoding, which is as good as none.
    try:
        # Where the download was cut, half a character would hide the encoding.
        whole = (data.rpartition(b"\n")[0] or data) if len(data) > MAX_BYTES else data
        return printable(TextFile.decode(whole, Path()).text)
    except FileError:
        raise ToolError(f"{response.url} is not text.", "Download it with a command.") from None
