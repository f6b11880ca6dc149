"""Turns an agent's events and records into `session/update` notifications."""

import itertools
from pathlib import Path
from typing import Any

from codewave import events, records
from codewave.acp_server import calls, tasks
from codewave.acp_server.editor import Editor
from codewave.base.markdown import escaped, fenced
from codewave.protocol.client import Client

# Its list goes out as the plan, so the call itself shows only if it fails.
_PLANS = "TodoWrite"


class Updates:
    def __init__(self, editor: Editor, client: Client, root: Path) -> None:
        self.records_shown = 0
        self._editor, self._client, self._root = editor, client, root
        self._noticed: set[tuple[str, str]] = set()
        self._open: dict[str, records.ToolCall] = {}
        self._message_numbers = itertools.count(1)
        self._stream: str | None = None
        self._after_stream: list[tuple[str, dict[str, Any]]] = []
        self._state = {"busy": False, "releasable": False}

    def note(self, markdown: str, **meta: Any) -> None:
        """A message from CodeWave itself. It never splits a reply that is being streamed."""
        if self._stream:
            self._after_stream.append((markdown, meta))
        else:
            # Editors that ignore message ids join neighbouring chunks.
            self._chunk("agent_message_chunk", f"\n\n{markdown}\n\n", self._new_id(), **calls.meta(**meta))

    def problem(self, text: str, level: str = "error") -> None:
        self.note(escaped(text), note=level)

    def replay(self, since: int = 0) -> None:
        """The records from that one on, and then what is under way."""
        snapshot = self._client.snapshot
        if since and self._stream:
            voided = self._stream
            self._end_stream()
            self.note("Catching up with the conversation.", note="info", voids=voided)
        elif not since:
            self._stream, self._open, self._state = None, {}, dict.fromkeys(self._state, False)
            self._noticed.clear()
        for record in snapshot.records[since:]:
            match record:
                case records.UserMessage():
                    self.prompt(record)
                case records.Interruption() if record.status != "cancelled":
                    self.problem(record.reason)
                case _:
                    self._record(record)
        self.records_shown = len(snapshot.records)
        for event in snapshot.activity.as_events():
            self.show(event)
        self._send_state()

    def show(self, event: events.Event) -> None:
        match event:
            case events.TextDelta(text):
                self._streamed("agent_message_chunk", text)
            case events.ReasoningDelta(text):
                self._streamed("agent_thought_chunk", text)
            case events.Retrying(reason, attempt, limit, seconds):
                voided = {"voids": self._stream} if self._stream else {}
                self._end_stream()
                text = f"{reason} Retry {attempt} of {limit} in {seconds:.0f} s."
                self.note(escaped(text), note="warning", **voided)
            case events.Recorded(record):
                self.records_shown = len(self._client.snapshot.records)
                self._record(record)
            case events.WentBack():
                self.records_shown = len(self._client.snapshot.records)
                self.note(
                    "The conversation was rewound on another screen. Load it again to see that.",
                    note="warning",
                )
            case events.CallStarted(call):
                self._begin(call)
            case events.CallProgress(call_id, text) if call_id in self._open:
                self._editor.update(
                    "tool_call_update", toolCallId=call_id, content=[calls.content(fenced(text))]
                )
            case events.TurnEnded():
                self._end_turn()
            case events.Noticed(notice):
                self._notice(notice)
            case events.StatusChanged() | events.ReleasableChanged():
                self._send_state()
            case events.ModeChanged(mode):
                self._editor.update("current_mode_update", currentModeId=mode)
            case events.Warned(text):
                self.problem(text, "warning")

    def _record(self, record: records.Record) -> None:
        match record:
            case records.Reply():
                self._reply(record)
            case records.ToolResult():
                self._result(record)
            case records.UserCommand():
                self.note(fenced(f"! {record.task.command}\n{record.output}"), note="info")
            case records.Notice():
                self._notice(record)
            case records.Compacted():
                self.note("The conversation so far was summarised.", note="info")

    def prompt(self, message: records.UserMessage) -> None:
        message_id = self._new_id()
        self._chunk("user_message_chunk", message.text, message_id)
        for image in message.images:
            block = {"type": "image", "mimeType": image.media_type, "data": image.base64}
            self._editor.update("user_message_chunk", content=block, messageId=message_id)

    def _reply(self, reply: records.Reply) -> None:
        if not self._stream:
            self._streamed("agent_thought_chunk", reply.reasoning)
            self._streamed("agent_message_chunk", reply.text)
        self._end_stream()
        for call in reply.calls:
            self._announce(call)

    def _announce(self, call: records.ToolCall) -> None:
        if call.id not in self._open:
            self._open[call.id] = call
            if call.name != _PLANS:
                self._show_call(call)

    def _show_call(self, call: records.ToolCall) -> None:
        described = calls.describe(call, self._root)
        self._editor.update("tool_call", **described, status="pending", **calls.meta(tool=call.name))

    def _begin(self, call: records.ToolCall) -> None:
        self._announce(call)
        if call.name != _PLANS:
            self._editor.update("tool_call_update", toolCallId=call.id, status="in_progress")

    def _result(self, result: records.ToolResult) -> None:
        if (call := self._open.pop(result.call_id, None)) is None:
            return
        if call.name == _PLANS and not result.is_error:
            self._editor.update("plan", entries=calls.plan(call))
            return
        if call.name == _PLANS:
            self._show_call(call)
        self._editor.update("tool_call_update", **calls.conclude(call, result, self._root))

    def _end_turn(self) -> None:
        """A cancelled turn's true results come after its answer, when none may be sent any more."""
        self._end_stream()
        for call_id in list(self._open):
            if call_id in self._client.snapshot.activity.calls:
                text = "The turn was stopped while this call ran."
                self._result(records.ToolResult(call_id=call_id, text=text, status="interrupted"))
            else:
                self._result(records.ToolResult(call_id=call_id, text="Not run.", status="skipped"))

    def _notice(self, notice: records.Notice) -> None:
        if notice.key in self._noticed:  # It is told at once, and recorded later.
            return
        self._noticed.add(notice.key)
        facts = {"event": notice.event.partition(":")[0], "task": notice.task.model_dump(mode="json")}
        self.note(tasks.news(notice), notice=facts)

    def _send_state(self) -> None:
        activity = self._client.snapshot.activity
        state = {"busy": activity.status == "running", "releasable": activity.releasable}
        if state != self._state:
            self._state = state
            self._editor.update("session_info_update", **calls.meta(**state))

    def _streamed(self, kind: str, text: str) -> None:
        if text:
            self._stream = self._stream or self._new_id()
            self._chunk(kind, text, self._stream)

    def _end_stream(self) -> None:
        self._stream = None
        waiting, self._after_stream = self._after_stream, []
        for markdown, meta in waiting:
            self.note(markdown, **meta)

    def _chunk(self, kind: str, text: str, message_id: str, **fields: Any) -> None:
        self._editor.update(kind, content=calls.text_block(text), messageId=message_id, **fields)

    def _new_id(self) -> str:
        return f"message-{next(self._message_numbers)}"
