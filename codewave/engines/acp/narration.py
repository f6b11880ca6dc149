"""Turns what an outside agent reports during one turn into our events and records."""

from typing import Literal

from acp import schema

from codewave.agent.turn import Turn
from codewave.engines.acp.calls import MAX_TEXT_CHARACTERS, OutsideCall, Report, new_call_id, text_of
from codewave.engines.acp.engine import Loan
from codewave.engines.acp.prompt import shortened
from codewave.engines.acp.quirks import Quirks
from codewave.engines.acp.terminals import Terminals
from codewave.events import ReasoningDelta, TextDelta
from codewave.records import Reply, ToolCall, ToolResult

_PROGRESS_CHARACTERS = 2000


class Narration:
    """Each call is recorded as it begins, in a reply that holds the text before it."""

    def __init__(self, turn: Turn, loan: Loan, terminals: Terminals, quirks: Quirks) -> None:
        self.turn = turn
        self.has_denied = False
        self._loan, self._terminals, self._quirks = loan, terminals, quirks
        self._text: list[str] = []
        self._thoughts: list[str] = []
        self._calls: dict[str, OutsideCall] = {}
        self._open: dict[str, OutsideCall] = {}
        self._todos: list[dict[str, str]] = []

    @property
    def is_stopping(self) -> bool:
        return bool(self.turn.outcome or self.turn.released)

    @property
    def own_commands(self) -> list[OutsideCall]:
        """Those that the agent runs by itself, and has not reported the end of."""
        return [call for call in self._calls.values() if call.is_running_command and self._is_own(call)]

    def hear(self, update: object) -> None:
        match update:
            case schema.ToolCallStart() | schema.ToolCallProgress():
                if update.title is not None or update.tool_call_id in self._calls:
                    self.track(update)
            case _ if self.is_stopping:
                pass
            case schema.AgentMessageChunk():
                self._text.append(text := text_of(update.content))
                self.turn.emit(TextDelta(text))
            case schema.AgentThoughtChunk():
                self._thoughts.append(text := text_of(update.content))
                self.turn.emit(ReasoningDelta(text))
            case schema.AgentPlanUpdate():
                self._plan([{"content": entry.content, "status": entry.status} for entry in update.entries])

    def track(self, report: Report, *, asking: bool = False) -> OutsideCall:
        key = report.tool_call_id
        call = self._calls.get(key)
        if call is None or (call.has_ended and (asking or isinstance(report, schema.ToolCallStart))):
            call = self._calls[key] = OutsideCall(schema.ToolCallUpdate(tool_call_id=key), self._quirks)
        call.take(report, asking=asking)
        if not call.id and not self.is_stopping and (asking or not call.awaits_arguments):
            self._begin(call)
        # A call that fails while the agent stops was interrupted, and is closed as that.
        # So is any command after a cancel, since agents report one that they have killed as completed.
        may_be_killed = self.turn.outcome and call.state.kind == "execute"
        if (call.state.status == "completed" and not may_be_killed) or (
            call.has_ended and not self.is_stopping
        ):
            self._finish(call, "ok" if call.state.status == "completed" else "error")
        else:
            self._show_progress(call)
        return call

    def deny(self, call: OutsideCall, reason: str) -> None:
        self.has_denied = True
        if self._open.pop(call.id, None):
            self.turn.finish(ToolResult(call_id=call.id, text=reason, status="denied"))

    def show_terminal(self, terminal_id: str) -> None:
        for call in self._open.values():
            if terminal_id in call.terminals:
                self._show_progress(call)

    def conclude(self, *, truncated: bool = False, failed: bool = False) -> None:
        """A turn that fails records its unfinished text by itself, marked as interrupted."""
        running = [] if failed else self.own_commands
        for call in list(self._open.values()):
            if call in running:
                self._finish(call, "background", "The agent left it running. It ends with the agent.")
            else:
                self._finish(call, "interrupted", "The agent gave no result. The call may have taken effect.")
        if not failed and (self._text or self._thoughts or truncated):
            self._record(truncated=truncated)

    def _is_own(self, call: OutsideCall) -> bool:
        return not any(map(self._terminals.has, call.terminals))

    def _begin(self, call: OutsideCall) -> None:
        self._record(ours := call.as_ours(self._loan.project))
        if running := self.turn.begin(ours):
            call.running, self._open[call.id] = running, call
            running.if_interrupted(lambda: f"It may have taken effect.\n{self._output(call)}")

    def _show_progress(self, call: OutsideCall) -> None:
        if call.running and call.id in self._open and (text := self._output(call)):
            call.running.progress(text[-_PROGRESS_CHARACTERS:])

    def _finish(
        self, call: OutsideCall, status: Literal["ok", "error", "interrupted", "background"], note: str = ""
    ) -> None:
        if not self._open.pop(call.id, None):
            return
        result = ToolResult(call_id=call.id, text=f"{note}\n{self._output(call)}".strip(), status=status)
        if whereabouts := "\n".join(filter(None, map(self._terminals.whereabouts, call.terminals))):
            text = f"It goes on in the background.\n{whereabouts}\n{self._output(call)}".strip()
            result = ToolResult(call_id=call.id, text=text, status="background")
        elif status == "ok" and (diff := call.diff(self._loan.project)):
            result = result.model_copy(update={"diff": diff})
        self.turn.finish(result)

    def _output(self, call: OutsideCall) -> str:
        parts = [*map(self._terminals.tail, call.terminals), call.text]
        return shortened("\n".join(filter(None, parts)), MAX_TEXT_CHARACTERS)

    def _plan(self, todos: list[dict[str, str]]) -> None:
        if todos != self._todos:
            self._todos = todos
            self._record(call := ToolCall(id=new_call_id(), name="TodoWrite", arguments={"todos": todos}))
            self.turn.begin(call)
            self.turn.finish(ToolResult(call_id=call.id, text="The list is updated."))

    def _record(self, *calls: ToolCall, truncated: bool = False) -> None:
        text, reasoning = "".join(self._text), "".join(self._thoughts)
        self._text, self._thoughts = [], []
        self.turn.record_reply(
            Reply(text=text, reasoning=reasoning, calls=calls, model=self._loan.label, truncated=truncated)
        )
