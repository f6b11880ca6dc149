"""Our side of the protocol: takes an outside agent's updates, and answers its requests."""

import asyncio
import contextlib
from collections.abc import Callable
from typing import Any

from acp import RequestError, schema
from pydantic import ValidationError

from codewave.agent.turn import Turn
from codewave.engines.acp.calls import MAX_TEXT_CHARACTERS, OutsideCall, text_of
from codewave.engines.acp.engine import Loan
from codewave.engines.acp.files import read_file, write_file
from codewave.engines.acp.modes import Modes
from codewave.engines.acp.narration import Narration
from codewave.engines.acp.permissions import Permissions, option_of
from codewave.engines.acp.quirks import Quirks
from codewave.engines.acp.terminals import Terminals
from codewave.errors import CodeWaveError
from codewave.events import Warned
from codewave.permissions.actions import calling, pausing
from codewave.records import Stopper

_INTERNAL_ERROR = -32603
_PERMISSION = "session/request_permission"
_STARTS_WORK = (_PERMISSION, "fs/read_text_file", "fs/write_text_file", "terminal/create")
_NOT_CHOSEN = {"outcome": {"outcome": "cancelled"}}
# Between turns nothing marks the end of what an agent says, except a pause.
_PAUSE_SECONDS = 0.5


class Client:
    """From a cancel until the next turn, it shows nothing new and starts no work."""

    def __init__(self, loan: Loan, on_change: Callable[[], None]) -> None:
        self.modes, self.quirks = Modes(), Quirks()
        self._loan, self._on_change = loan, on_change
        self._permissions = Permissions(loan)
        self.terminals = Terminals(loan, self._permissions, self._show_terminal)
        self._narration: Narration | None = None
        self._muted = True
        self._answering: set[asyncio.Task[Any]] = set()
        self._unprompted = ""
        self._pause: asyncio.TimerHandle | None = None

    def begin_turn(self, turn: Turn) -> Narration:
        self.show_unprompted()
        self._permissions.begin_turn()
        self.terminals.begin_turn()
        self._narration, self._muted = Narration(turn, self._loan, self.terminals, self.quirks), False
        return self._narration

    def end_turn(self) -> None:
        self._narration = None
        self.terminals.forget_ended()

    def interrupt(self, by: Stopper) -> None:
        """Closes open questions and stops attached commands."""
        self._muted = True
        self.terminals.stop(by)
        for answering in self._answering:
            answering.cancel()

    def show_unprompted(self) -> None:
        text, self._unprompted = self._unprompted.strip(), ""
        if self._pause:
            self._pause.cancel()
        if text:
            self._loan.listener(Warned(f"{self._loan.name} says: {text}"))

    async def handle(self, method: str, params: Any, is_notification: bool) -> object:
        if is_notification:
            if method == "session/update":
                with contextlib.suppress(ValidationError):  # a kind of update newer than the SDK
                    self._hear(schema.SessionNotification.model_validate(params).update)
            return None
        answering = asyncio.current_task()
        assert answering
        self._answering.add(answering)
        try:
            if method in _STARTS_WORK and (self._muted or (self._narration and self._narration.is_stopping)):
                raise asyncio.CancelledError
            return await self._answer(method, params)
        except asyncio.CancelledError:
            if method == _PERMISSION:
                return _NOT_CHOSEN
            raise
        except CodeWaveError as error:
            raise RequestError(_INTERNAL_ERROR, str(error)) from None
        except ValidationError as error:
            raise RequestError.invalid_params({"details": str(error)[:2000]}) from None
        finally:
            self._answering.discard(answering)

    def _hear(self, update: object) -> None:
        if isinstance(update, schema.CurrentModeUpdate):
            self.modes.hear_mode(update.current_mode_id)
        elif isinstance(update, schema.ConfigOptionUpdate):
            self.modes.hear_options(update.config_options)
        elif mode := self._mode_told_by(update):
            self.modes.hear_mode(mode)
        elif self._narration:
            self._narration.hear(update)
            if self._narration.is_stopping:
                self._on_change()
        elif isinstance(update, schema.AgentMessageChunk) and not self._muted:
            self._unprompted = (self._unprompted + text_of(update.content))[-MAX_TEXT_CHARACTERS:]
            if self._pause:
                self._pause.cancel()
            self._pause = asyncio.get_running_loop().call_later(_PAUSE_SECONDS, self.show_unprompted)

    def _mode_told_by(self, update: object) -> str:
        if self.quirks.mode_message and isinstance(update, schema.AgentMessageChunk):
            told = self.quirks.mode_message.fullmatch(text_of(update.content))
            return told[1] if told else ""
        return ""

    async def _answer(self, method: str, params: Any) -> object:
        loan, permissions = self._loan, self._permissions
        match method:
            case "session/request_permission":
                return await self._decide(schema.RequestPermissionRequest.model_validate(params))
            case "fs/read_text_file":
                reading = schema.ReadTextFileRequest.model_validate(params)
                return {"content": await read_file(loan, permissions, reading, self.quirks)}
            case "fs/write_text_file":
                await write_file(loan, permissions, schema.WriteTextFileRequest.model_validate(params))
            case "terminal/create":
                task = await self.terminals.create(schema.CreateTerminalRequest.model_validate(params))
                if not self._narration:
                    task.release()
                return {"terminalId": task.id}
            case "terminal/output":
                return await self.terminals.output(_terminal_id(params))
            case "terminal/wait_for_exit":
                return await self._wait(_terminal_id(params))
            case "terminal/kill":
                await self.terminals.kill(_terminal_id(params))
            case "terminal/release":
                await self.terminals.release(_terminal_id(params))
            case _:
                raise RequestError.method_not_found(method)
        return {}

    async def _decide(self, request: schema.RequestPermissionRequest) -> object:
        narration, asked = self._narration, request.tool_call
        call = narration.track(asked, asking=True) if narration else OutsideCall(asked, self.quirks)
        calling.set(call.id or None)
        if call.running:
            pausing.set(call.running.paused)
        try:
            chosen = await self._permissions.choose(call, request.options)
        except CodeWaveError as error:
            if narration:
                narration.deny(call, str(error))
            refusal = option_of(request.options, "reject_once") or option_of(request.options, "reject_always")
            if refusal is None:
                return _NOT_CHOSEN
            chosen = refusal.option_id
        return {"outcome": {"outcome": "selected", "optionId": chosen}}

    async def _wait(self, terminal_id: str) -> object:
        if not (narration := self._narration) or not self.terminals.is_attached(terminal_id):
            return await self.terminals.wait(terminal_id)

        def release() -> bool:
            self._on_change()
            return self.terminals.send_to_background(terminal_id)

        with narration.turn.releasable(release):
            return await self.terminals.wait(terminal_id)

    def _show_terminal(self, terminal_id: str) -> None:
        if self._narration:
            self._narration.show_terminal(terminal_id)


def _terminal_id(params: Any) -> str:
    """The four requests about a terminal have the same parameters."""
    return schema.TerminalOutputRequest.model_validate(params).terminal_id
