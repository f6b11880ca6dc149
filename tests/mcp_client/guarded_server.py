"""An MCP server behind the SDK's authorisation server, whose user agrees to all."""

import asyncio
import contextlib
import secrets
import socket
import time

import httpx2
import uvicorn
from mcp.server.auth import provider
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.server.mcpserver import MCPServer
from mcp.shared.auth import OAuthToken


class Authority:
    """A refresh token works once."""

    def __init__(self):
        self.url = ""
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}
        self.renewals = 0

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client):
        self.clients[client.client_id] = client

    async def authorize(self, client, params):
        code = secrets.token_hex(16)
        asked = params.model_dump(exclude={"state", "scopes"})
        self.codes[code] = provider.AuthorizationCode(
            code=code, scopes=[], expires_at=time.time() + 60, client_id=client.client_id, **asked
        )
        return provider.construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, _client, code):
        return self.codes.pop(code, None)

    async def exchange_authorization_code(self, client, _code):
        access, refresh = secrets.token_hex(16), secrets.token_hex(16)
        owner = {"client_id": client.client_id, "scopes": [], "resource": self.url}
        self.access[access] = provider.AccessToken(token=access, **owner)
        self.refresh[refresh] = provider.RefreshToken(token=refresh, **owner)
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)

    async def load_refresh_token(self, _client, token):
        return self.refresh.pop(token, None)

    async def exchange_refresh_token(self, client, _token, _scopes):
        self.renewals += 1
        return await self.exchange_authorization_code(client, None)

    async def load_access_token(self, token):
        return self.access.get(token)

    async def revoke_token(self, _token):
        self.access.clear()
        self.refresh.clear()


class _Quiet(uvicorn.Server):
    capture_signals = contextlib.nullcontext


@contextlib.asynccontextmanager
async def guarded_server(registers=True):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        authority, origin = Authority(), f"http://127.0.0.1:{listener.getsockname()[1]}"
        authority.url = f"{origin}/mcp"
        settings = AuthSettings(
            issuer_url=origin,
            resource_server_url=authority.url,
            validate_token_resource=True,
            client_registration_options=ClientRegistrationOptions(enabled=registers),
            revocation_options=RevocationOptions(enabled=True),
        )
        mcp = MCPServer("guarded", auth_server_provider=authority, auth=settings, log_level="CRITICAL")
        mcp.add_tool(lambda: f"You are {get_access_token().token}", name="who")
        server = _Quiet(
            uvicorn.Config(mcp.streamable_http_app(), log_config=None, timeout_graceful_shutdown=0)
        )
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield authority
        finally:
            server.should_exit = True
            await serving


async def browse(url, reaches_us=True):
    """Gives the address at which the browser ends."""
    async with httpx2.AsyncClient() as browser:
        address = (await browser.get(url)).headers["location"]
        if reaches_us:
            assert "close this tab" in (await browser.get(address)).text
    return address
