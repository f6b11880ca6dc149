"""HTTP to one model server. This module is slow to import: load it in a thread."""

import asyncio
import contextlib
import ipaddress
import json
import os
import re
import ssl
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx2
from pydantic_core import from_json

from codewave.errors import ModelError
from codewave.events import Listener
from codewave.llm.choice import ModelChoice
from codewave.llm.draft import Draft, StreamError
from codewave.llm.failures import Transient, Unreachable, explain, quote
from codewave.llm.framing import WHOLE, events_of
from codewave.llm.transport import DirectTransport

MAX_REPLY_CHARACTERS = 200_000_000

_CONNECT_SECONDS = 15
# Keep-alives may mean a queue or hidden reasoning, so they earn more patience than silence, but not for ever.
_KEPT_ALIVE_STALLS = 3
# After the last event: long enough to see the response end, so that its connection can be used again.
_LINGER_SECONDS = 0.25
_KEEP_ALIVES = ("", "null", "ping", "keepalive", "keep-alive")
# Every agent may be streaming at once, and the library would queue all but 100.
_LIMITS = httpx2.Limits(max_connections=1000, max_keepalive_connections=100)
_CONNECT_FAULTS: tuple[type[Exception], ...] = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError)
_OPENAI_ACCOUNT = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}


class Connection:
    def __init__(self, choice: ModelChoice) -> None:
        self._choice = choice
        self._kept_alive_seconds = choice.retry.stall_timeout * _KEPT_ALIVE_STALLS
        try:
            # Certificates are slow to load, so plain HTTP gets a context that trusts nobody.
            plain = httpx2.URL(choice.base_url).scheme == "http"
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if plain else httpx2.create_ssl_context()
            is_direct = _is_reached_directly(choice)
            self._connect_faults = _CONNECT_FAULTS + (() if is_direct else _load_for_proxies())
            self._client = httpx2.AsyncClient(
                headers=_headers(choice),
                verify=tls,
                transport=DirectTransport(None if plain else tls) if is_direct else None,
                # A proxy that this server does not go through need not be usable.
                trust_env=not is_direct,
                # A redirect would take the key and the conversation to an address that nobody chose.
                follow_redirects=False,
                timeout=httpx2.Timeout(choice.retry.stall_timeout, connect=_CONNECT_SECONDS),
                limits=_LIMITS,
            )
        except (OSError, ValueError, httpx2.InvalidURL) as error:
            remedy = "Check the base URL, and the proxy and certificate variables."
            raise ModelError(f"Cannot set up a connection{quote(choice, str(error))}.", remedy) from None

    async def stream(self, path: str, content: bytes, draft: Draft, listener: Listener) -> None:
        """Reads one response into `draft`. Cancelling closes the socket."""
        with self._explained():
            async with self._client.stream("POST", self._url(path), content=content) as response:
                await self._check(response)
                try:
                    await self._read(response, draft, listener)
                except (httpx2.TransportError, TimeoutError):
                    if draft.finish is None:
                        raise
                finally:
                    draft.tell(listener)
        if draft.finish is None:
            raise Transient(f"{self._choice.host} ended its reply early.")

    async def model_names(self) -> list[str]:
        # Anthropic's list comes in pages of 20 unless more are asked for.
        path = "/v1/models?limit=1000" if self._choice.wire == "messages" else "/models"
        with self._explained():
            await self._check(response := await self._client.get(self._url(path), timeout=_CONNECT_SECONDS))
        try:
            return [model["id"].removeprefix("models/") for model in response.json()["data"] or ()]
        except (ValueError, LookupError, TypeError, AttributeError):
            raise ModelError(f"{self._choice.host} sent no list of models.", "Check the base URL.") from None

    async def look_up(self, path: str, seconds: float, posted: object = None) -> Any:
        """The JSON at a path beside `/v1`, or None if the server has none there. Raises Unreachable."""
        url, method = self._url(path, beside_version=True), "GET" if posted is None else "POST"
        try:
            with self._explained():
                async with asyncio.timeout(seconds):
                    response = await self._client.request(method, url, json=posted)
            return response.json() if response.is_success else None
        except (Transient, ValueError, RecursionError):
            return None

    async def close(self) -> None:
        await self._client.aclose()

    def _url(self, path: str, *, beside_version: bool = False) -> str:
        base, (path, _, query) = urlsplit(self._choice.base_url), path.partition("?")
        start = base.path.removesuffix("/v1") if beside_version else base.path
        if path == "/responses":  # Azure has this one for all its deployments together.
            start = re.sub(r"/openai/deployments/[^/]+$", "/openai", start)
        return base._replace(path=start + path, query="&".join(filter(None, [base.query, query]))).geturl()

    async def _check(self, response: httpx2.Response) -> None:
        if not response.is_success:
            try:
                payload = json.loads(await response.aread())
            except (ValueError, RecursionError):
                payload = response.text
            raise explain(self._choice, response.status_code, payload, response.headers)

    async def _read(self, response: httpx2.Response, draft: Draft, listener: Listener) -> None:
        size, progressed, clock = 0, False, asyncio.get_running_loop().time

        def after_batch() -> None:
            nonlocal progressed
            draft.tell(listener)
            if progressed:
                limit.reschedule(clock() + (_LINGER_SECONDS if draft.ended else self._kept_alive_seconds))
            progressed = False

        async with (
            asyncio.timeout(self._kept_alive_seconds) as limit,
            events_of(response, MAX_REPLY_CHARACTERS, after_batch) as events,
        ):
            async for event in events:
                if (size := size + len(event.data)) > MAX_REPLY_CHARACTERS:
                    cause = f"{self._choice.host} sent a reply without end."
                    raise ModelError(cause, "Set max_output_tokens.")
                if not (draft.ended or event.event in _KEEP_ALIVES or event.data.strip() in _KEEP_ALIVES):
                    self._read_event(event, draft)
                    progressed = True

    def _read_event(self, event: httpx2.ServerSentEvent, draft: Draft) -> None:
        if event.data.startswith("[DONE]"):
            draft.ended = True
            return
        try:
            data = _parsed(event.data)
            if data.get("error") or "error" in (event.event, data.get("type"), data.get("object")):
                raise StreamError(data)
            draft.read(data)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            if event.event == "error":
                raise StreamError({"message": event.data}) from None
            if draft.finish is None and event.event != WHOLE:
                sent = quote(self._choice, event.data)
                raise Transient(f"{self._choice.host} sent something unreadable{sent}.") from None
        if event.event == WHOLE and draft.finish is None:
            sent = "" if event.data.startswith("<") else quote(self._choice, event.data)
            raise ModelError(f"{self._choice.host} did not answer with a reply{sent}.", "Check the base URL.")

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        """Drops the original error, whose text and request may hold the key."""
        host = self._choice.host
        try:
            yield
        except StreamError as error:
            raise explain(self._choice, None, error.args[0], {}) from None
        except self._connect_faults as error:
            remedy = "Check that the server is running, the base URL is right and the network is up."
            raise Unreachable(f"Cannot connect to {host}{quote(self._choice, str(error))}.", remedy) from None
        except httpx2.TimeoutException:
            seconds = self._choice.retry.stall_timeout
            raise Transient(f"{host} sent nothing for {seconds:g} seconds.") from None
        except TimeoutError:
            raise Transient(
                f"{host} sent only keep-alives for {self._kept_alive_seconds:g} seconds."
            ) from None
        except (httpx2.RequestError, OSError):
            raise Transient(f"The connection to {host} was dropped.") from None


def _parsed(text: str) -> Any:
    """The quick parser refuses half a character, with which a piece of a reply may end."""
    try:
        return from_json(text)
    except ValueError:
        return json.loads(text)


def _load_for_proxies() -> tuple[type[Exception], ...]:
    """Gives the errors that the library lets through."""
    import anyio._backends._asyncio  # noqa: F401 - the first request would import it on the event loop
    from socksio import SOCKSError

    return (SOCKSError,)


def _is_reached_directly(choice: ModelChoice) -> bool:
    """`NO_PROXY` may also hold networks, such as 10.0.0.0/8, which neither library reads."""
    url, proxies = urlsplit(choice.base_url), getproxies()
    if not (proxies.get(url.scheme) or proxies.get("all")):
        return True
    name = url.hostname or ""
    for entry in proxies.get("no", "").split(","):
        with contextlib.suppress(ValueError):
            if ipaddress.ip_address(name) in ipaddress.ip_network(entry.strip(), strict=False):
                return True
    return bool(proxy_bypass(choice.host))


def _headers(choice: ModelChoice) -> httpx2.Headers:
    """A provider's variables are meant for that provider alone."""
    kind = "application/json"
    headers = httpx2.Headers({"User-Agent": "CodeWave", "Accept": kind, "Content-Type": kind})
    headers["Authorization"] = f"Bearer {choice.api_key or 'none'}"
    if choice.wire == "messages":
        headers["Anthropic-Version"] = "2026-10-21"
    if choice.provider == "openai":
        headers.update({name: os.environ[held] for name, held in _OPENAI_ACCOUNT.items() if os.getenv(held)})
    if choice.provider in ("openai", "anthropic"):
        lines = os.getenv(f"{choice.provider.upper()}_CUSTOM_HEADERS", "").split("\n")
        pairs = (line.split(":", 1) for line in lines if ":" in line)
        headers.update({name.strip(): value.strip() for name, value in pairs})
    return headers
