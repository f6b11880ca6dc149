"""Turns an agent's events into the list of blocks."""

import time
from collections.abc import Iterable

from codewave import events, records
from codewave.tui.chat.blocks import Answer, Aside, Block, News, Note, PromptBlock
from codewave.tui.chat.calls import Call, CommandBlock

NOTE_LOOKS = {"info": ("muted", "·"), "warning": ("warning", "!"), "error": ("error", "✗")}
_NOT_LOADED = "Earlier messages are not loaded yet. If the conversation has ended, resume it to see them."


class Transcript:
    """While some records are `left_out` ahead of its history, its first block stands for them."""

    def __init__(self, history: Iterable[records.Record] = (), left_out: int = 0) -> None:
        self.left_out = left_out
        self.blocks: list[Block] = [Note(_NOT_LOADED, *NOTE_LOOKS["info"])] if left_out else []
        self.running: set[Block] = set()
        self.last_reply = ""
        self.todos: list[tuple[str, str]] = []
        self._stream: tuple[Aside, Answer] | None = None
        self._calls: dict[str, Call] = {}
        self._asking: dict[str, Call] = {}
        self._commands: dict[str, CommandBlock] = {}
        self._shown_early: set[tuple[str, str]] = set()
        for record in history:
            self._record(record)

    @property
    def open_calls(self) -> int:
        return len(self._calls)

    def apply(self, event: events.Event) -> bool:
        """Says whether the event belongs in the chat."""
        match event:
            case events.TextDelta(text):
                self._streaming()[1].feed(text)
            case events.ReasoningDelta(text):
                self._streaming()[0].feed(text)
            case events.Retrying() | events.TurnEnded():
                self._end_stream("", "")
            case events.Recorded(record):
                self._record(record)
            case events.Recalled(history):
                earlier = Transcript(history)
                self.blocks[:1], self.left_out = earlier.blocks, 0
                self.last_reply = self.last_reply or earlier.last_reply
            case events.CallStarted(call):
                block = self._calls.get(call.id) or self._add_call(call)
                block.started = time.monotonic()
                block.changed()
                self.running.add(block)
            case events.CallProgress(call_id, text) if call_id in self._calls:
                self._calls[call_id].progress = text
                self._calls[call_id].changed()
            case events.ApprovalAsked(request) if asking := self._calls.get(request.call_id or ""):
                self._asking[request.id] = asking
                self.running.discard(asking)
                asking.wait(request.choices is not None)
            case events.ApprovalClosed(approval_id) if approval_id in self._asking:
                self._go_on(approval_id)
            case events.CommandProgress(task, printed):
                self._command(task, printed)
            case events.Noticed(notice) if notice.task.stopped_by == "user":
                self._notice(notice)
            case events.Compacting():
                self.blocks.append(Note("Summarising the conversation…", *NOTE_LOOKS["info"]))
            case events.Warned(text):
                self.blocks.append(Note(text, *NOTE_LOOKS["warning"]))
            case _:
                return False
        return True

    def catch_up(self, under_way: Iterable[events.Event]) -> None:
        """Takes the whole of what streams, after pieces of it were missed."""
        self._end_stream("", "")
        for approval_id in list(self._asking):
            self._go_on(approval_id)
        for event in under_way:
            if not isinstance(event, events.CallStarted):
                self.apply(event)

    def to_markdown(self) -> str:
        parts, speaker = [], ""
        for block in self.blocks:
            if text := block.markdown().rstrip():
                if block.speaker not in ("", speaker):
                    speaker = block.speaker
                    parts.append(f"## {speaker}")
                parts.append(text)
        return "\n\n".join(parts) + "\n"

    def _go_on(self, approval_id: str) -> None:
        block = self._asking.pop(approval_id)
        block.go_on()
        if block.started is not None and block.result is None:
            self.running.add(block)

    def _record(self, record: records.Record) -> None:
        match record:
            case records.Context() if record.line:
                self.blocks.append(Note(record.line, *NOTE_LOOKS["info"]))
            case records.UserMessage():
                if all(status == "completed" for _, status in self.todos):
                    self.todos = []
                self.blocks.append(PromptBlock(record))
            case records.Context() if not record.topic:
                self.blocks.append(Aside("Context", record.text))
            case records.Compacted():
                self.blocks.append(Aside("Summary of the conversation so far", record.summary))
            case records.UserCommand():
                self._command(record.task, record.output, is_let_go=record.task.running)
            case records.Reply():
                self._reply(record)
            case records.ToolResult() if block := self._calls.pop(record.call_id, None):
                block.result, block.progress = record, ""
                self.todos = self.todos if block.todos is None else block.todos
                block.changed()
                self.running.discard(block)
            case records.Notice():
                self._notice(record)
            case records.Interruption():
                self._end_stream("", "")
                self.blocks.append(_ending(record))

    def _reply(self, reply: records.Reply) -> None:
        if self._stream:
            self._end_stream(reply.reasoning, reply.text)
        else:
            self.blocks += [Aside("Reasoning", reply.reasoning)] if reply.reasoning else []
            self.blocks += [Answer(reply.text)] if reply.text else []
        self.last_reply = reply.text or self.last_reply
        if reply.interrupted:
            self.blocks.append(Note("The reply was interrupted here.", "muted", "…", exported=True))
        elif reply.truncated:
            text = "The reply was cut off at the model's output limit."
            self.blocks.append(Note(text, "warning", "…", exported=True))
        for call in reply.calls:
            self._add_call(call)

    def _streaming(self) -> tuple[Aside, Answer]:
        if self._stream is None:
            self._stream = Aside("Reasoning"), Answer()
            self.blocks += self._stream
        return self._stream

    def _end_stream(self, reasoning: str, text: str) -> None:
        """An emptied block stays in the list and takes no room, so that positions keep their meaning."""
        if self._stream:
            self._stream[0].settle(reasoning)
            self._stream[1].settle(text)
            self._stream = None

    def _add_call(self, call: records.ToolCall) -> Call:
        block = self._calls[call.id] = Call(call)
        self.blocks.append(block)
        return block

    def _command(self, task: records.BackgroundTask, printed: str, is_let_go: bool = False) -> None:
        if task.id not in self._commands:
            self._commands[task.id] = CommandBlock(task, printed)
            self.blocks.append(self._commands[task.id])
        block = self._commands[task.id]
        block.task, block.printed, block.is_let_go = task, printed, is_let_go
        block.changed()
        (self.running.add if task.running and not is_let_go else self.running.discard)(block)

    def _notice(self, notice: records.Notice) -> None:
        if notice.key not in self._shown_early:
            self.blocks.append(News(notice))
        if notice.task.stopped_by == "user":
            self._shown_early.add(notice.key)


def _ending(interruption: records.Interruption) -> Note:
    if interruption.status == "cancelled":
        return Note("Cancelled", "warning", "■", exported=True)
    level = "error" if interruption.status == "failed" else "warning"
    return Note(interruption.reason, *NOTE_LOOKS[level], exported=True)
