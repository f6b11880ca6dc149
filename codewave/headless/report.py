"""What print mode writes, in each of its three formats."""

import json
from typing import Any

from codewave import events
from codewave.base.outlet import Outlet
from codewave.base.text import plain
from codewave.config import OutputFormat
from codewave.protocol.snapshot import Snapshot
from codewave.records import Compacted, Notice, Reply, ToolResult, Usage, UserMessage, format_duration


class Report:
    def __init__(self, output_format: OutputFormat, stdout: Outlet, stderr: Outlet) -> None:
        self.format = output_format
        self.answer = ""
        self.denials: list[dict[str, str]] = []
        self._stdout, self._stderr = stdout, stderr
        self._snapshot: Snapshot | None = None
        self._started: set[str] = set()
        self._was_prompted = False

    def begin(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        if self.format == "stream-json":
            entry = {"type": "session", "sessionId": snapshot.session_id, "model": snapshot.model}
            self._stdout.line(json.dumps(entry))

    def warn(self, text: str) -> None:
        self._stderr.line(f"codewave: {plain(text)}")

    def hear(self, event: events.Event) -> None:
        match event:
            case events.Recorded(Reply() as reply):
                self.answer = reply.text
                if reply.truncated and not reply.calls:
                    self.warn("The answer was cut off at the model's output limit. Raise max_output_tokens.")
            case events.Recorded(UserMessage()):
                self._was_prompted = True
            case events.Recorded(Compacted()) if not self._was_prompted:
                self.answer = "The conversation so far was summarised."
            case events.CallDenied(tool, subject, reason):
                self.denials.append(vars(event))
                self.warn(f"Denied {tool} {_short(subject)}. {reason}")
            case events.TaskChanged(task):
                self._started.add(task.id)
            case events.Warned(text):
                self.warn(text)
        if self.format == "stream-json" and (entry := _as_json(event)):
            self._stdout.line(json.dumps(entry))
        elif self.format == "text" and self._stderr.is_terminal and (line := _progress(event)):
            self._stderr.line(plain(line))

    def end(self, code: int, error: str | None) -> None:
        snapshot = self._snapshot
        tasks = snapshot.tasks if snapshot else []
        for task in tasks:
            if task.running:
                self.warn(f"Task {task.id} is kept, and goes on. See it with: codewave tasks logs {task.id}")
            elif task.interactive and task.stopped_by == "app" and task.id in self._started:
                self.warn(f"Task {task.id} was stopped, since nobody is left to give it input.")
        if error:
            self.warn(error)
        if self.format == "text":
            if not error:
                self._stdout.line(
                    (plain(self.answer) if self._stdout.is_terminal else self.answer).rstrip("\n")
                )
            return
        result = {
            "type": "result",
            "answer": self.answer,
            "sessionId": snapshot.session_id if snapshot else None,
            "usage": (snapshot.usage if snapshot else Usage()).model_dump(),
            "tasks": [task.model_dump() for task in tasks],
            "denials": self.denials,
            "error": error,
            "exitCode": code,
        }
        self._stdout.line(json.dumps(result))


def _as_json(event: events.Event) -> dict[str, Any] | None:
    match event:
        case events.TextDelta(text):
            return {"type": "text", "text": text}
        case events.Retrying():
            return {"type": "retry", **vars(event)}
        case events.Recorded(UserMessage(text=text)):
            return {"type": "prompt", "text": text}
        case events.Recorded(Reply() as reply):
            return {"type": "reply", **reply.model_dump(exclude={"kind", "provider_data"})}
        case events.Recorded(ToolResult() as result):
            return {"type": "tool_result", **result.model_dump(exclude={"kind", "heard", "images", "seen"})}
        case events.Recorded(Notice() as notice):
            return {"type": "notice", **notice.model_dump(include={"task", "event", "detail"})}
        case events.TaskChanged(task):
            return {"type": "task", "task": task.model_dump()}
        case events.TurnEnded(outcome):
            return {"type": "turn_end", **vars(outcome)}
        case events.CallDenied():
            return {"type": "denial", **vars(event)}
    return None


def _progress(event: events.Event) -> str | None:
    match event:
        case events.CallStarted(call):
            return f"● {call.name} {_short(call.subject)}"
        case events.Retrying(reason, attempt, limit, seconds):
            return f"{reason} Retry {attempt} of {limit} in {format_duration(seconds)}."
        case events.Noticed(Notice(task=task)):
            return f"● Task {task.id} ({_short(task.title)}): {task.status}"
    return None


def _short(text: str) -> str:
    return " ".join(text[:120].split())
