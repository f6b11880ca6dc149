"""HTTP through a provider's SDK. This module is slow to import: load it in a thread."""

import asyncio
import contextlib
import importlib
import json
import os
import time
from collections.abc import Iterator
from typing import Any

import httpx2

from codewave.errors import ModelError
from codewave.events import Listener
from codewave.llm.choice import ModelChoice
from codewave.llm.draft import Draft, StreamError
from codewave.llm.failures import Transient, Unreachable, UsageRefused, explain, quote
from codewave.llm.framing import WHOLE, events_of

MAX_REPLY_CHARACTERS = 200_000_000

_CONNECT_SECONDS = 15
# Keep-alives may mean a queue or hidden reasoning, so they earn more patience than silence, but not for ever.
_KEPT_ALIVE_STALLS = 3
# After the last event: long enough to see the response end, so that its connection can be used again.
_LINGER_SECONDS = 0.25
# Events that have already arrived are read without ever waiting, so reading must make way by itself.
_SLICE_SECONDS = 0.001
_KEEP_ALIVES = ("", "null", "ping", "keepalive", "keep-alive")
# A redirect would take the key and the conversation to an address that nobody chose.
_OPTIONS = {"follow_redirects": False}


class Connection:
    def __init__(self, choice: ModelChoice) -> None:
        self._choice = choice
        self._refuses_usage = False
        self._kept_alive_seconds = choice.retry.stall_timeout * _KEPT_ALIVE_STALLS
        self._sdk: Any = importlib.import_module("anthropic" if choice.wire == "messages" else "openai")
        # The first request would import this on the event loop.
        importlib.import_module("anyio._backends._asyncio")
        make = self._sdk.AsyncAnthropic if choice.wire == "messages" else self._sdk.AsyncOpenAI
        try:
            self._client = make(
                # Given no key, an SDK would look for one of its own, and send it to whatever server this is.
                api_key=choice.api_key or "none",
                base_url=choice.base_url,
                max_retries=0,
                timeout=httpx2.Timeout(choice.retry.stall_timeout, connect=_CONNECT_SECONDS),
                default_headers=self._headers(),
            )
        except (ImportError, OSError, ValueError, httpx2.InvalidURL) as error:
            remedy = "Check the base URL, and the proxy and certificate variables."
            raise ModelError(f"Cannot set up a connection{quote(choice, str(error))}.", remedy) from None

    async def stream(self, path: str, content: bytes, draft: Draft, listener: Listener) -> None:
        """Reads one response into `draft`. Cancelling closes the socket."""
        if not self._refuses_usage:
            try:
                return await self._stream(path, content, draft, listener)
            except UsageRefused:
                self._refuses_usage = True
        return await self._stream(path, await asyncio.to_thread(_without_usage, content), draft, listener)

    async def _stream(self, path: str, content: bytes, draft: Draft, listener: Listener) -> None:
        with self._explained():
            options = _OPTIONS | {"headers": {"Content-Type": "application/json"}}
            response = await self._client.post(
                path, cast_to=httpx2.Response, content=content, stream=True, options=options
            )
            try:
                await self._read(response, draft, listener)
            except (httpx2.TransportError, TimeoutError):
                if draft.finish is None:
                    raise
            finally:
                await response.aclose()
        if draft.finish is None:
            raise Transient(f"{self._choice.host} ended its reply early.")

    async def model_names(self) -> list[str]:
        # Anthropic's list comes in pages of 20 unless more are asked for.
        path = "/v1/models?limit=1000" if self._choice.wire == "messages" else "/models"
        with self._explained():
            options = _OPTIONS | {"timeout": _CONNECT_SECONDS}
            response = await self._client.get(path, cast_to=httpx2.Response, options=options)
        try:
            return [model["id"].removeprefix("models/") for model in response.json()["data"] or ()]
        except (ValueError, LookupError, TypeError, AttributeError):
            raise ModelError(f"{self._choice.host} sent no list of models.", "Check the base URL.") from None

    async def close(self) -> None:
        await self._client.close()

    def _headers(self) -> dict[str, object]:
        """The OpenAI SDK takes headers from the environment. They are not meant for other providers."""
        if self._choice.provider in ("openai", "anthropic"):
            return {}
        custom = [
            line.partition(":")[0].strip()
            for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()
        ]
        names = ["OpenAI-Organization", "OpenAI-Project", *filter(None, custom)]
        return dict.fromkeys(names, self._sdk.omit) | {
            "Authorization": f"Bearer {self._choice.api_key or 'none'}"
        }

    async def _read(self, response: httpx2.Response, draft: Draft, listener: Listener) -> None:
        size, pause_at = 0, 0.0
        async with asyncio.timeout(self._kept_alive_seconds) as limit:
            async for event in events_of(response, MAX_REPLY_CHARACTERS):
                size += len(event.data)
                if size > MAX_REPLY_CHARACTERS:
                    raise ModelError(
                        f"{self._choice.host} sent a reply without end.", "Set max_output_tokens."
                    )
                if draft.ended or event.event in _KEEP_ALIVES or event.data.strip() in _KEEP_ALIVES:
                    continue
                self._read_event(event, draft)
                for delta in draft.take_deltas():
                    listener(delta)
                if draft.ended:
                    limit.reschedule(asyncio.get_running_loop().time() + _LINGER_SECONDS)
                elif time.monotonic() > pause_at:
                    limit.reschedule(asyncio.get_running_loop().time() + self._kept_alive_seconds)
                    await asyncio.sleep(0)
                    pause_at = time.monotonic() + _SLICE_SECONDS

    def _read_event(self, event: httpx2.ServerSentEvent, draft: Draft) -> None:
        if event.data.startswith("[DONE]"):
            draft.ended = True
            return
        try:
            data = json.loads(event.data)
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
        try:
            yield
        except StreamError as error:
            raise explain(self._choice, None, error.payload, {}) from None
        except self._sdk.APIStatusError as error:
            response = error.response
            raise explain(self._choice, response.status_code, _payload(response), response.headers) from None
        except self._sdk.APIConnectionError as error:
            raise self._broken(error.__cause__) from None
        except (httpx2.RequestError, OSError) as error:
            raise self._broken(error) from None

    def _broken(self, error: BaseException | None) -> ModelError:
        host = self._choice.host
        if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
            remedy = "Check that the server is running, the base URL is right and the network is up."
            return Unreachable(f"Cannot connect to {host}{quote(self._choice, str(error))}.", remedy)
        if isinstance(error, httpx2.TimeoutException):
            return Transient(f"{host} sent nothing for {self._choice.retry.stall_timeout:g} seconds.")
        if isinstance(error, TimeoutError):
            return Transient(f"{host} sent only keep-alives for {self._kept_alive_seconds:g} seconds.")
        return Transient(f"The connection to {host} was dropped.")


def _without_usage(content: bytes) -> bytes:
    body = json.loads(content)
    body.pop("stream_options", None)
    return json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode()


def _payload(response: httpx2.Response) -> object:
    try:
        return response.json()
    except (ValueError, RecursionError):
        return response.text
