"""One server's OAuth login. The SDK finds the authorisation server, registers, and renews the tokens."""

import asyncio
import contextlib
import shlex
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

import httpx2
from mcp.client import oauth

from codewave.base.markdown import one_line
from codewave.config import OAuthSettings
from codewave.errors import CodeWaveError, ToolError
from codewave.events import Choices, new_id
from codewave.mcp.asking import OPEN, Person
from codewave.mcp.token_store import TokenStore

LOGIN_SECONDS = 600

_PAGE = b"HTTP/1.0 200 OK\r\nContent-Type: text/plain\r\n\r\nYou can close this tab and go back to CodeWave."
_NOT_FOUND = b"HTTP/1.0 404 Not Found\r\n\r\n"
_PASTE = "If your browser is on another machine, it ends on a page that fails. Paste that page's address."


class Login:
    """`auth` signs requests, and never starts a login. `challenge` is what the server last asked for."""

    def __init__(self, name: str, url: str, settings: OAuthSettings, keys: Path) -> None:
        self.challenge: oauth.Challenge | None = None
        self.store = TokenStore(keys)
        self._name, self._settings, self._issuer = name, settings, ""
        try:
            self._certificates = httpx2.create_ssl_context()
            self._plain = self._auth_for(url, None)
        except (oauth.OAuthError, ValueError, OSError) as error:
            raise ToolError(f"The connection failed: {error}.", "Check its url, and SSL_CERT_FILE.") from None
        self.auth = self._auth_for(url, self._own_client) if settings.client_id else self._plain

    async def token(self) -> str | None:
        """The one that is stored now, perhaps by another process."""
        with contextlib.suppress(oauth.OAuthError):
            return tokens.access_token if (tokens := await self._plain.get_tokens()) else None
        return None

    def explain(self, error: oauth.OAuthError) -> str:
        name = self._name
        if isinstance(error, oauth.AuthorizationRequiredError):
            self.challenge = error.challenge or self.challenge
            what = "a login with more rights" if error.reason == "insufficient_scope" else "a login"
            return f"It needs {what}. Type /mcp login {name}, or run: codewave mcp login {shlex.quote(name)}"
        if isinstance(error, oauth.PreRegistrationRequiredError):
            return (
                f"{error.issuer} registers no clients by itself. Register one there, to redirect to "
                "http://localhost:PORT/callback, "
                f"and set client_id and callback_port under [mcp.{name}.oauth]."
            )
        if isinstance(error.__cause__, CodeWaveError | OSError) and error.reason == "store_failed":
            return f"Its login cannot be read or stored: {error.__cause__}"
        return one_line(f"{str(error).rstrip('.')}. {error.description or ''}", 1000)

    async def log_in(self, person: Person) -> None:
        try:
            async with asyncio.timeout(LOGIN_SECONDS):
                await self._log_in(person)
        except oauth.OAuthError as error:
            raise ToolError(f"The login to {self._name} failed. {self.explain(error)}") from None
        except TimeoutError:
            raise ToolError(
                f"The login to {self._name} took more than 10 minutes.", "Start it again."
            ) from None
        finally:
            self._issuer = ""

    async def log_out(self) -> str:
        try:
            had_tokens = await self._plain.get_tokens()
            is_revoked = await self.auth.delete_tokens()
        except oauth.OAuthError as error:
            raise ToolError(self.explain(error)) from None
        if not had_tokens:
            return f"There was no login to {self._name}."
        return f"Logged out of {self._name}." + " The tokens are deleted, but were not revoked." * (
            not is_revoked
        )

    async def _log_in(self, person: Person) -> None:
        if self._settings.client_id:
            steps, context = oauth.OAuthSteps(), self._context()
            self._issuer = (await steps.discover(context)).authorization_server.issuer
        session, state = new_id(), ""
        returned = asyncio.Future[str]()

        def take(address: str) -> bool:
            is_ours = bool(state) and ("state", state) in parse_qsl(
                address.partition("?")[2].partition("#")[0]
            )
            if is_ours and not returned.done():
                returned.set_result(address)
            return is_ours

        async with _listening(self._settings.callback_port, take) as port:
            redirect = (
                f"http://localhost:{port}/callback"
                if self._settings.client_id
                else f"http://127.0.0.1:{port}/{{issuer_hash}}/callback"
            )
            request = await self.auth.start_authorization(
                self.challenge, session_id=session, redirect_uri=redirect
            )
            state = request.state
            asking = asyncio.create_task(self._ask(person, request.url, take))
            try:
                either: list[asyncio.Future[Any]] = [asking, returned]
                await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
                if not returned.done():
                    asking.result()
            finally:
                asking.cancel()
                await asyncio.gather(asking, return_exceptions=True)
        await self.auth.finish_authorization(returned.result(), session_id=session)

    async def _ask(self, person: Person, url: str, take: Callable[[str], bool]) -> None:
        """Returns once the right address is pasted."""
        remark, options = _PASTE, (OPEN,) * person.has_browser
        while True:
            question = f"Log in to the MCP server {self._name} at this address.\n{remark}\n{url}"
            if (answer := await person.ask(question, Choices(options))) is None:
                raise ToolError(f"The login to {self._name} was cancelled.")
            if options and answer == (OPEN.label,):
                person.open(url)
                remark, options = f"Waiting for the browser. {_PASTE}", ()
            elif take("".join("".join(answer).split())):
                return
            else:
                remark = (
                    "That is not where this login ends. Paste the whole address, with its code and state."
                )

    def _context(self) -> oauth.StepContext:
        return oauth.StepContext(
            server_url=self._plain.server_url, challenge=self.challenge, http_client_factory=self._http
        )

    def _http(self) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(verify=self._certificates)

    def _auth_for(self, url: str, settings: oauth.ServerSettingsLookup | None) -> oauth.UserAuth:
        app = oauth.OAuthApp(
            "CodeWave", store=self.store, server_settings=settings, http_client_factory=self._http
        )
        return app.auth(url, user_id="codewave")

    async def _own_client(self, _context: oauth.AuthContext) -> oauth.ServerSettings | None:
        """Outside a login, its secret goes only to the issuer that the person last logged in at."""
        tokens = await self._plain.get_tokens()
        if not (issuer := self._issuer or (tokens and tokens.authorization_server.issuer)):
            return None
        secret = self._settings.client_secret
        client = oauth.RegisteredClient(
            issuer=issuer,
            client_id=self._settings.client_id or "",
            client_secret=secret.get_secret_value() if secret else None,
        )
        return oauth.ServerSettings(client=client, allow_fixed_redirect_uri=True)


@contextlib.asynccontextmanager
async def _listening(port: int, take: Callable[[str], bool]) -> AsyncIterator[int]:
    """The SDK's own listener shows only a local address, which a browser on another machine cannot open."""
    serving: dict[asyncio.Task[object], asyncio.StreamWriter] = {}

    async def respond(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.suppress(OSError, EOFError, IndexError, asyncio.LimitOverrunError):
            target = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").split(" ")[1]
            writer.write(_PAGE if take(f"http://127.0.0.1:{port}{target}") else _NOT_FOUND)
        writer.close()

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        serving[asyncio.create_task(respond(reader, writer))] = writer

    try:
        listener = await asyncio.start_server(accept, "127.0.0.1", port)
    except OSError:
        raise ToolError(f"Cannot listen on port {port}.", "Free it, or change oauth.callback_port.") from None
    port = listener.sockets[0].getsockname()[1]
    try:
        yield port
    finally:
        listener.close()
        for writer in serving.values():  # Browsers open connections that they never use.
            writer.close()
        await asyncio.gather(*serving)
