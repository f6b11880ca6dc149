"""`codewave acp`: the methods that an editor may call, from the first line of input to the last."""

import asyncio
import os
import signal
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

from acp import PROTOCOL_VERSION, RequestError, schema
from acp.connection import Connection
from pydantic import BaseModel

from codewave.acp_server import login, tasks
from codewave.acp_server.calls import facts, meta
from codewave.acp_server.editor import Editor
from codewave.acp_server.holding import hold
from codewave.acp_server.prompts import ActiveFile, read_prompt
from codewave.acp_server.session import Session
from codewave.acp_server.stdio import Json, Result, Stdio
from codewave.core.workspace import saved_sessions
from codewave.errors import CodeWaveError, UsageError
from codewave.host.opener import live_sessions
from codewave.host.server import ServedWorkspace
from codewave.project.written import validate
from codewave.protocol.requests import Background, MayShow, MeasureTasks
from codewave.records import Stored

Params = TypeVar("Params", bound=BaseModel)
Opening = schema.NewSessionRequest | schema.LoadSessionRequest


class AboutSession(Stored):
    session_id: str


class AboutTask(Stored):
    task_id: str


async def serve(flags: Mapping[str, Any], hosted: bool) -> int:
    """Gives the exit code."""
    stdio, code = Stdio(), 0

    def stop(number: int) -> None:
        nonlocal code
        code = code or 128 + number
        stdio.end_input()

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, stop, number)
    await Server(stdio, flags, hosted).run()
    return code


class Server:
    def __init__(self, stdio: Stdio, flags: Mapping[str, Any], hosted: bool) -> None:
        self._stdio, self._flags, self._hosted = stdio, dict(flags), hosted
        self._for_first_session = {
            key: self._flags.pop(key) for key in ("continue", "resume") if key in flags
        }
        self._connection = Connection(self._handle, stdio, listening=False)
        self._sessions: dict[str, Session] = {}
        self._abilities = schema.ClientCapabilities()
        self._last_folder = "."

    async def run(self) -> None:
        async with self._connection:
            try:
                await self._connection.main_loop()
            finally:
                await self._close_all()
                await self._stdio.all_answered()
                await self._close_all()  # Those that were still opening.

    async def _close_all(self) -> None:
        await asyncio.sleep(0)  # The last requests begin first, so that their prompts are cancelled too.
        sessions, self._sessions = self._sessions, {}
        await asyncio.gather(*(session.close("quit") for session in sessions.values()))

    async def _handle(self, method: str, params: Any, is_notification: bool) -> Json | None:
        try:
            return await self._call(method, {} if params is None else params)
        except (RequestError, CodeWaveError) as error:
            if is_notification:  # It has no answer to carry the error.
                return None
            if isinstance(error, RequestError):
                raise
            raise (
                login.required(error.cause) if error.fault == "key" else RequestError(-32602, str(error))
            ) from None

    async def _call(self, method: str, params: Any) -> Json:
        def read(model: type[Params]) -> Params:
            return validate(model, params, method)

        def session() -> Session:
            if (name := read(AboutSession).session_id) not in self._sessions:
                raise RequestError(-32002, f"Session {name[:80]!r} was not found. Create or load it first.")
            return self._sessions[name]

        match method:
            case "initialize":
                return self._initialize(read(schema.InitializeRequest))
            case "authenticate":
                await self._authenticate(read(schema.AuthenticateRequest).method_id)
            case "session/new":
                return await self._new(read(schema.NewSessionRequest))
            case "session/load":
                return await self._load(read(schema.LoadSessionRequest))
            case "session/list":
                return await _list(_absolute(read(schema.ListSessionsRequest).cwd or os.getcwd()))
            case "session/close":
                detaches = facts(read(schema.CloseSessionRequest)).get("detach") is True
                await self._sessions.pop(session().id).close("detach" if detaches else "end")
            case "session/prompt":
                return {"stopReason": await session().prompt(read_prompt(read(schema.PromptRequest)))}
            case "session/cancel":
                await session().cancel()
            case "session/set_mode":
                await session().options.set("mode", read(schema.SetSessionModeRequest).mode_id)
            case "session/set_config_option":
                setting, options = read(schema.SetSessionConfigOptionSelectRequest), session().options
                await options.set(setting.config_id, setting.value)
                return options.current()
            case "_codewave/listBackgroundTasks":
                return tasks.listing(await session().client.request(MeasureTasks()))
            case "_codewave/getBackgroundTaskOutput":
                return await tasks.output(session().client, read(AboutTask).task_id)
            case "_codewave/stopBackgroundTask":
                task, pending = await tasks.stop(session().client, read(AboutTask).task_id)
                return {"task": task.model_dump(mode="json")} | ({"pending": pending} if pending else {})
            case "_codewave/mayShowFile":
                return {"allowed": await session().client.request(MayShow(Path(read(ActiveFile).path)))}
            case "_codewave/backgroundCurrentTask":
                return {"backgrounded": await session().client.request(Background())}
            case _:
                raise RequestError.method_not_found(method[:200])
        return {}

    def _initialize(self, request: schema.InitializeRequest) -> Json:
        self._abilities = request.client_capabilities or self._abilities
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
            "authMethods": login.methods(self._abilities),
        }

    async def _authenticate(self, method: str) -> None:
        """The set-up runs in another process, so this only looks whether it has."""
        if method != login.METHOD:
            raise UsageError(f"There is no way to log in called {method[:80]!r}.", f"Use {login.METHOD}.")
        if not ServedWorkspace(self._last_folder, self._flags).settings.model:
            raise login.required()

    async def _new(self, request: schema.NewSessionRequest) -> Json:
        earlier, self._for_first_session = self._for_first_session, {}
        try:
            session = await self._open(request, None, earlier)
        except (RequestError, CodeWaveError) as error:
            if isinstance(error, RequestError) or error.fault == "key":  # It asks again after the login.
                self._for_first_session = earlier
            raise
        session.replay()
        return Result({"sessionId": session.id, **session.options.at_opening()}, session.greet)

    async def _load(self, request: schema.LoadSessionRequest) -> Json:
        if (session := self._sessions.get(request.session_id)) and session.has_ended:
            await self._sessions.pop(session.id).close("detach")
        session = self._sessions.get(request.session_id) or await self._open(request, request.session_id, {})
        session.replay()
        session.editor.introduce()
        return Result(session.options.at_opening(), session.greet)

    async def _open(self, request: Opening, resume: str | None, earlier: Mapping[str, Any]) -> Session:
        folder = _absolute(request.cwd)
        if await asyncio.to_thread(os.path.isdir, folder):
            self._last_folder = folder
        servers = {server.name: _mcp_setting(server) for server in request.mcp_servers}
        flags = {
            **self._flags,
            **earlier,
            "mcp": {name: setting for name, setting in servers.items() if setting},
            "add_dir": [*self._flags.get("add_dir", ()), *(request.additional_directories or ())],
        }
        editor = Editor(self._stdio, self._connection, self._abilities, self._hosted)
        session = Session(editor)
        await session.open(partial(hold, folder, flags, resume, buffers=editor.buffers, hosted=self._hosted))
        self._sessions[session.id] = session
        if session.is_joined and servers:
            session.updates.problem(
                "This conversation was already running, so it lacks the editor's MCP servers.", "warning"
            )
            return session
        for name in (name for name, setting in servers.items() if not setting):
            session.updates.problem(
                f"The MCP server {name} was left out: only stdio and streamable HTTP work.", "warning"
            )
        return session


async def _list(folder: str) -> Json:
    live = {line.id: meta(live=line.status) for line in await live_sessions(folder)}
    sessions = [
        {
            "sessionId": summary.id,
            "cwd": folder,
            "title": summary.title,
            "updatedAt": datetime.fromtimestamp(summary.updated_ms / 1000, UTC).isoformat(),
            **live.get(summary.id, {}),
        }
        for summary in await saved_sessions(folder)
    ]
    return {"sessions": sessions}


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
