"""The methods that an editor may call."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from acp import PROTOCOL_VERSION, RequestError, schema
from acp.connection import Connection
from pydantic import BaseModel

from codewave.acp_server import tasks
from codewave.acp_server.calls import meta
from codewave.acp_server.editor import Editor
from codewave.acp_server.prompts import read_prompt
from codewave.acp_server.session import Session
from codewave.acp_server.sessions import Sessions
from codewave.acp_server.stdio import Json, Result, Stdio
from codewave.agent.catalog import list_sessions
from codewave.config import Folders, validate
from codewave.errors import CodeWaveError, UsageError
from codewave.records import Stored

Opening = schema.NewSessionRequest | schema.LoadSessionRequest


class AboutSession(Stored):
    session_id: str


class AboutTask(AboutSession):
    task_id: str


class Server:
    def __init__(self, stdio: Stdio, flags: Mapping[str, Any]) -> None:
        self._stdio, self._flags = stdio, dict(flags)
        self._for_first_session = {
            key: self._flags.pop(key) for key in ("continue", "resume") if key in flags
        }
        self._connection = Connection(self._handle, stdio, listening=False)
        self._sessions = Sessions()
        self._files = schema.FileSystemCapabilities()
        self._methods: dict[str, tuple[type[BaseModel], Callable[[Any], Awaitable[Json]]]] = {
            "initialize": (schema.InitializeRequest, self._initialize),
            "session/new": (schema.NewSessionRequest, self._new),
            "session/load": (schema.LoadSessionRequest, self._load),
            "session/list": (schema.ListSessionsRequest, self._list),
            "session/close": (schema.CloseSessionRequest, self._close),
            "session/prompt": (schema.PromptRequest, self._prompt),
            "session/cancel": (schema.CancelNotification, self._cancel),
            "session/set_mode": (schema.SetSessionModeRequest, self._set_mode),
            "_codewave/listBackgroundTasks": (AboutSession, self._list_tasks),
            "_codewave/getBackgroundTaskOutput": (AboutTask, self._task_output),
            "_codewave/stopBackgroundTask": (AboutTask, self._stop_task),
            "_codewave/backgroundCurrentTask": (AboutSession, self._background),
        }

    async def run(self) -> None:
        async with self._connection:
            try:
                await self._connection.main_loop()
            finally:
                self._sessions.end_all()
                await self._stdio.all_answered()
                await self._sessions.all_ended()

    async def _handle(self, method: str, params: Any, is_notification: bool) -> Json | None:
        try:
            return await self._call(method, params)
        except RequestError:
            if is_notification:  # It has no answer to carry the error.
                return None
            raise

    async def _call(self, method: str, params: Any) -> Json:
        if method not in self._methods:
            raise RequestError.method_not_found(method[:200])
        model, handler = self._methods[method]
        try:
            return await handler(validate(model, {} if params is None else params, method))
        except CodeWaveError as error:
            raise RequestError(-32602, str(error)) from None

    async def _initialize(self, request: schema.InitializeRequest) -> Json:
        if request.client_capabilities and request.client_capabilities.fs:
            self._files = request.client_capabilities.fs
        return {
            "protocolVersion": PROTOCOL_VERSION,
            "agentInfo": {"name": "codewave", "title": "CodeWave", "version": version("codewave")},
            "agentCapabilities": {
                "loadSession": True,
                "promptCapabilities": {"image": True, "embeddedContext": True},
                "mcpCapabilities": {"http": True},
                "sessionCapabilities": {"list": {}, "close": {}, "additionalDirectories": {}},
                **meta(backgroundTasks=True),
            },
            "authMethods": [],
        }

    async def _new(self, request: schema.NewSessionRequest) -> Json:
        earlier, self._for_first_session = self._for_first_session, {}
        session = await self._open(request, None, earlier)
        session.replay()
        return Result({"sessionId": session.id, "modes": session.modes()}, session.greet)

    async def _load(self, request: schema.LoadSessionRequest) -> Json:
        session = self._sessions.open.get(request.session_id) or await self._open(
            request, request.session_id, {}
        )
        session.replay()
        session.client.introduce()
        return Result({"modes": session.modes()}, session.greet)

    async def _open(self, request: Opening, resume: str | None, earlier: Mapping[str, Any]) -> Session:
        servers = {server.name: _mcp_setting(server) for server in request.mcp_servers}
        flags = {
            **self._flags,
            **earlier,
            "mcp": {name: setting for name, setting in servers.items() if setting},
            "add_dir": [*self._flags.get("add_dir", ()), *(request.additional_directories or ())],
        }
        client = Editor(self._stdio, self._connection, self._files)
        session = await self._sessions.start(client, _absolute(request.cwd), flags, resume)
        for name in (name for name, setting in servers.items() if not setting):
            session.warn(f"The MCP server {name} was left out: only stdio and streamable HTTP work.")
        return session

    async def _list(self, request: schema.ListSessionsRequest) -> Json:
        folder = _absolute(request.cwd or os.getcwd())
        found = await asyncio.to_thread(lambda: list_sessions(Folders.of(folder).sessions))
        return {
            "sessions": [
                {
                    "sessionId": summary.id,
                    "cwd": folder,
                    "title": summary.title,
                    "updatedAt": datetime.fromtimestamp(summary.updated_ms / 1000, UTC).isoformat(),
                }
                for summary in found
            ]
        }

    async def _close(self, request: schema.CloseSessionRequest) -> Json:
        await self._sessions.close(self._sessions[request.session_id])
        return {}

    async def _prompt(self, request: schema.PromptRequest) -> Json:
        return {"stopReason": await self._sessions[request.session_id].prompt(read_prompt(request.prompt))}

    async def _cancel(self, request: schema.CancelNotification) -> Json:
        self._sessions[request.session_id].cancel()
        return {}

    async def _set_mode(self, request: schema.SetSessionModeRequest) -> Json:
        self._sessions[request.session_id].commands.set_mode(request.mode_id)
        return {}

    async def _list_tasks(self, request: AboutSession) -> Json:
        return tasks.listing(await tasks.measured(self._sessions[request.session_id].conversation))

    async def _task_output(self, request: AboutTask) -> Json:
        return await tasks.output(self._sessions[request.session_id].conversation, request.task_id)

    async def _stop_task(self, request: AboutTask) -> Json:
        task = await tasks.stop(self._sessions[request.session_id].conversation, request.task_id)
        return {"task": task.model_dump(mode="json")}

    async def _background(self, request: AboutSession) -> Json:
        return {"backgrounded": self._sessions[request.session_id].conversation.handle.background()}


def _absolute(folder: str) -> str:
    if not os.path.isabs(folder) or "\0" in folder:
        raise UsageError(f"cwd is {folder[:200]!r}.", "Give the project's absolute path.")
    return folder


def _mcp_setting(server: object) -> Json | None:
    match server:
        case schema.McpServerStdio():
            return {"command": [server.command, *server.args], "env": {v.name: v.value for v in server.env}}
        case schema.HttpMcpServer():
            return {"url": server.url, "headers": {header.name: header.value for header in server.headers}}
    return None
