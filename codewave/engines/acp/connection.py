"""One run of an outside agent: its process, its session, and the turns that it is given."""

import asyncio
import contextlib
import json
import logging
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any, TypeVar

from acp import PROTOCOL_VERSION, RequestError, schema
from acp.connection import Connection
from pydantic import BaseModel, ValidationError

from codewave.agent.turn import Turn
from codewave.base.concurrency import Changes, despite_cancel, wait_at_most
from codewave.engines.acp.client import Client
from codewave.engines.acp.engine import Loan
from codewave.engines.acp.narration import Narration
from codewave.engines.acp.prompt import Heard
from codewave.engines.acp.quirks import quirks_of
from codewave.errors import CodeWaveError, LimitReached, ModelError, ReplyRefused
from codewave.events import Warned
from codewave.tasks.stdio_program import StdioProgram

START_SECONDS = 60
# How long after a cancelled turn the end of its commands may be reported.
LATE_REPORT_SECONDS = 0.3

_AUTH_REQUIRED = RequestError.auth_required().code
_AFRESH = "The next prompt starts it afresh."
_HELLO = schema.InitializeRequest(
    protocol_version=PROTOCOL_VERSION,
    client_capabilities=schema.ClientCapabilities(
        fs=schema.FileSystemCapabilities(read_text_file=True, write_text_file=True), terminal=True
    ),
    client_info=schema.Implementation(name="codewave", version=version("codewave")),
)

# Without a handler, the SDK's complaints would be printed over the screen.
logging.getLogger("acp").addHandler(logging.NullHandler())

Answer = TypeVar("Answer", bound=BaseModel)


class AgentConnection:
    def __init__(self, loan: Loan, command: Sequence[str], environment: Mapping[str, str]) -> None:
        self._loan, self._agent = loan, f"The agent {loan.name}"
        self._changes = Changes()
        self._client = Client(loan, self._changes.announce)
        self._heard = Heard()
        self._program: StdioProgram | None = None
        self._connection: Connection | None = None
        self._hello = schema.InitializeResponse(protocol_version=PROTOCOL_VERSION)
        self._session_id = ""
        self._ending = False
        self._failure = f"{self._agent} was stopped."
        self._serving = asyncio.create_task(self._serve(command, environment), name=loan.label)
        self._serving.add_done_callback(lambda _task: self._changes.announce())

    @property
    def is_gone(self) -> bool:
        return self._serving.done()

    def can_take(self, turn: Turn) -> bool:
        return not self._ending and self._heard.is_start_of(turn.history)

    def end(self) -> None:
        if not self._ending:
            self._ending = True
            self._serving.cancel()

    async def gone(self) -> None:
        await asyncio.wait([self._serving])

    async def run_turn(self, turn: Turn) -> None:
        try:
            async with asyncio.timeout(START_SECONDS):
                await self._start_session()
                await self._match_mode(turn)
        except BaseException as error:
            if not self._session_id or isinstance(error, TimeoutError):
                self.end()
            if isinstance(error, TimeoutError):
                cause = f"{self._agent} did not answer within {START_SECONDS} s."
                raise self._error(cause, "Check that its command speaks ACP.") from None
            raise
        abilities = self._hello.agent_capabilities and self._hello.agent_capabilities.prompt_capabilities
        blocks = self._heard.prompt(turn.history, bool(abilities and abilities.image))
        request = schema.PromptRequest(session_id=self._session_id, prompt=[*blocks])
        narration = self._client.begin_turn(turn)
        answer = asyncio.create_task(self._ask("session/prompt", request, schema.PromptResponse))
        answer.add_done_callback(lambda _task: self._changes.announce())
        try:
            await self._follow(narration, answer)
        finally:
            answer.cancel()
            await despite_cancel(asyncio.gather(answer, return_exceptions=True))
            self._client.end_turn()

    async def _follow(self, narration: Narration, answer: "asyncio.Task[schema.PromptResponse]") -> None:
        turn = narration.turn
        try:
            await self._changes.until(lambda: answer.done() or turn.released)
            if turn.released:
                await self._stop(turn, answer, self._loan.cancel_timeout)
                narration.conclude()
                return
        except asyncio.CancelledError:
            try:
                await self._stop(turn, answer, None)
                await self._stop_own_commands(narration)
            finally:  # the worker keeps the time, and cancels again at the limit
                self._kill_unless(answer.done())
            raise
        failure = answer.exception()
        reason = None if failure else answer.result().stop_reason
        self._client.terminals.detach()
        narration.conclude(truncated=reason == "max_tokens", failed=bool(failure))
        self._heard.catch_up(turn.history)
        if failure:
            raise failure
        if reason == "max_turn_requests":
            raise LimitReached(f"{self._agent} reached its own limit of requests.", "Ask it to go on.")
        if reason == "refusal":
            raise ReplyRefused(f"{self._agent} refused to go on.")
        if reason == "cancelled" and not narration.has_denied:  # After a no, Codex waits for the person.
            raise ModelError(f"{self._agent} gave up the turn.")

    async def _stop(self, turn: Turn, answer: "asyncio.Task[Any]", seconds: float | None) -> None:
        self._heard.catch_up(turn.history)
        if not answer.done():
            with contextlib.suppress(ConnectionError):
                await self._connected().send_notification("session/cancel", {"sessionId": self._session_id})
        self._client.interrupt("user")
        await asyncio.wait([answer], timeout=seconds)
        self._kill_unless(answer.done())
        await self._client.terminals.stopped()

    async def _stop_own_commands(self, narration: Narration) -> None:
        """The protocol has no way to stop just them."""
        reported = self._changes.until(lambda: self._ending or not narration.own_commands)
        await wait_at_most(LATE_REPORT_SECONDS, reported)
        if narration.own_commands and self._program and not self._ending:
            self._program.kill()
            self.end()
            stopped = f"{self._agent} left a command running, so it was stopped with all that it started."
            self._loan.listener(Warned(f"{stopped} {_AFRESH}"))
            await self.gone()

    def _kill_unless(self, stopped: bool) -> None:
        if self._program and not stopped and not self._ending:
            self._program.kill()
            self.end()
            late = f"{self._agent} did not stop within {self._loan.cancel_timeout:g} s, and was killed."
            self._loan.listener(Warned(f"{late} {_AFRESH}"))

    async def _start_session(self) -> None:
        if self._session_id:
            return
        await self._changes.until(lambda: self._connection or self.is_gone)
        self._hello = await self._ask("initialize", _HELLO, schema.InitializeResponse)
        if (spoken := self._hello.protocol_version) != PROTOCOL_VERSION:
            raise self._error(
                f"{self._agent} speaks version {spoken} of ACP.", "Use one that speaks version 1."
            )
        self._client.quirks = quirks_of(self._hello.agent_info)
        request = schema.NewSessionRequest(cwd=str(self._loan.project), mcp_servers=[])
        session = await self._ask("session/new", request, schema.NewSessionResponse)
        self._session_id = session.session_id
        self._client.modes.offer(session)

    async def _match_mode(self, turn: Turn) -> None:
        modes, planning = self._client.modes, self._loan.mode() == "plan"
        if planning and not modes.can_plan:
            turn.emit(Warned(f"{self._agent} has no plan mode. Only what it asks for can be refused."))
        for selector, value in modes.changes(planning):
            if selector.option:
                setting = schema.SetSessionConfigOptionSelectRequest(
                    session_id=self._session_id, config_id=selector.option, value=value
                )
                await self._ask("session/set_config_option", setting, schema.SetSessionConfigOptionResponse)
            else:
                request = schema.SetSessionModeRequest(session_id=self._session_id, mode_id=value)
                await self._ask("session/set_mode", request, schema.SetSessionModeResponse)
            selector.current = value

    async def _ask(self, method: str, request: BaseModel, answer: type[Answer]) -> Answer:
        params = request.model_dump(mode="json", by_alias=True, exclude_none=True, exclude_unset=True)
        try:
            return answer.model_validate(await self._connected().send_request(method, params) or {})
        except ConnectionError:
            if self._program and not self._ending:  # it has closed its stdin
                await asyncio.wait([self._serving], timeout=1)
                self._program.kill()
            await self.gone()
            raise self._error(self._failure, _AFRESH if self._session_id else "") from None
        except ValidationError:
            raise self._error(f"{self._agent} gave an answer to {method} that is not valid ACP.") from None
        except RequestError as error:
            if error.code != _AUTH_REQUIRED:
                details = f" {json.dumps(error.data, ensure_ascii=False)}" if error.data else ""
                raise self._error(
                    f"{self._agent} failed: {f'{error}{details}'[:2000].rstrip('.')}."
                ) from None
            self.end()  # only a new process is sure to see the login
            ways = "".join(f"\n- {way.description or way.name}" for way in self._hello.auth_methods or ())
            cause = f"{self._agent} needs a login ({str(error)[:500].rstrip('.')})."
            raise self._error(cause, f"Log in with its own command line, then send again.{ways}") from None

    def _connected(self) -> Connection:
        if self._connection is None:
            raise ConnectionError
        return self._connection

    def _error(self, cause: str, remedy: str = "") -> ModelError:
        return ModelError(cause, remedy + (self._program.stderr() if self._program else ""))

    def _report_junk(self, line: str) -> None:
        cause = f"{self._agent} wrote something else than ACP to its stdout: {line!r}."
        self._loan.listener(Warned(str(self._error(cause, "Such lines are skipped."))))

    async def _serve(self, command: Sequence[str], environment: Mapping[str, str]) -> None:
        try:
            async with (
                StdioProgram.running(command, self._loan.project, environment) as program,
                Connection(self._client.handle, program, listening=False) as connection,
            ):
                self._program, self._connection, program.on_junk = program, connection, self._report_junk
                self._changes.announce()
                await connection.main_loop()
                if not self._ending:
                    self._ending = True
                    self._failure = f"{self._agent} {await program.how_it_ended()}."
        except CodeWaveError as error:
            self._failure = f"{self._agent} is not running. {error}"
        except (AttributeError, TypeError):  # how the SDK takes an error that is no object
            self._failure = f"{self._agent} sent a message that is not valid ACP."
        finally:
            self._ending = True
            self._client.show_unprompted()
            self._client.interrupt("app")
            await despite_cancel(self._client.terminals.stopped())
