"""The blocks of work that runs: the model's tool calls and the person's own commands."""

import json
import re
import time
from collections.abc import Sequence

from codewave.base.text import plain
from codewave.records import BackgroundTask, ToolCall, ToolResult, format_duration
from codewave.tui.chat.blocks import Block, fenced, marked, output, tail
from codewave.tui.chat.diffs import is_two_sided, number_width, read_diff
from codewave.tui.chat.parts import MOST_LINES, Diff, Header, Output, Part
from codewave.tui.chat.splitter import Splitter
from codewave.tui.text import STATUS_MARKS, diff_summary

COMMAND_LINES = 20
DIFF_LINES = 14
OUTPUT_LINES = 4
LONGEST_SUBJECT = 500
# A clock on every quick call would only flicker.
CLOCK_AFTER_SECONDS = 3

_SHOWN_AS = {"ExitPlanMode": "Plan", "AskUserQuestion": "Question"}
_RESULT_MARKS = {
    "ok": STATUS_MARKS["completed"],
    "error": STATUS_MARKS["failed"],
    "denied": ("⊘", "warning"),
    "interrupted": STATUS_MARKS["killed"],
    "skipped": STATUS_MARKS["skipped"],
    "background": ("→", "primary"),
}
_SANDBOX_NOTE = re.compile(r"(?m)^\[The sandbox hid from it: .*\n?")
_RESULT_WORDS = {"ok": "", "error": "failed", "background": "in the background"}


def _facts(*facts: str) -> str:
    return " · ".join(filter(None, facts))


def _clock(seconds: float) -> str:
    return format_duration(int(seconds)).replace(".0", "") if seconds >= CLOCK_AFTER_SECONDS else ""


def _more(count: int, where: str = "") -> list[Part]:
    return marked(f"… {count:,} more line{'s' * (count > 1)}{where}", "muted", "  ") if count > 0 else []


def _after_first_line(text: str) -> str:
    """Of an edit's result: what a language server found."""
    return text.partition("\n")[2]


def _diff_parts(diff: str, name: str, folded: bool) -> list[Part]:
    """Folded, only the start of a long one is read."""
    start = "\n".join(diff.split("\n", 10 * DIFF_LINES)[: 10 * DIFF_LINES]) if folded else diff
    lines = read_diff(start, name)
    digits, two_sided, hidden = number_width(lines), is_two_sided(lines), 0
    if folded and len(lines) > DIFF_LINES + 1:
        hidden = len(lines) - DIFF_LINES + diff.count("\n") - start.count("\n")
        del lines[DIFF_LINES:]
    pieces = (tuple(lines[first : first + MOST_LINES]) for first in range(0, len(lines), MOST_LINES))
    return [*(Diff("", piece, digits, two_sided) for piece in pieces), *_more(hidden)]


class Call(Block):
    speaker = "CodeWave"
    foldable = True
    started: float | None = None
    waiting_since: float | None = None
    _waits_for = ""
    progress = ""
    result: ToolResult | None = None

    def __init__(self, call: ToolCall) -> None:
        self.call = call

    def wait(self, is_question: bool) -> None:
        self.waiting_since, self._waits_for = time.monotonic(), "you" if is_question else "approval"
        self.changed()

    def go_on(self) -> None:
        """The clock stood still meanwhile."""
        if self.started is not None and self.waiting_since is not None:
            self.started += time.monotonic() - self.waiting_since
        self.waiting_since = None
        self.changed()

    def joins(self, above: Block) -> bool:
        return isinstance(above, Call) and bool(above.parts)

    @property
    def todos(self) -> list[tuple[str, str]] | None:
        return None if self.result and self.result.is_error else self.call.todos

    def build(self, folded: bool) -> Sequence[Part]:
        result = self.result
        if self.todos is not None:  # The list stands above the prompt.
            return []
        parts: list[Part] = [self._header()]
        if self.call.name == "ExitPlanMode" and self.waiting_since is None:
            parts += Splitter(str(self.call.arguments.get("plan", ""))).parts()
        elif not folded:
            parts += marked(arguments, "muted", "  ") if (arguments := self._arguments()) else []
        if result and result.diff:
            return (
                parts
                + _diff_parts(result.diff, self.call.subject, folded)
                + tail(_after_first_line(result.text))
            )
        if not folded:
            return parts + output(result.text if result else self.progress, "plain")
        if result is None:
            return parts + tail(self.progress)
        if self.call.name == "Bash" and result.status in ("ok", "error"):
            printed = _SANDBOX_NOTE.sub("", result.text).removeprefix("(no output)").rstrip()
            parts += _more(printed.count("\n") + 1 - OUTPUT_LINES, " above")
            return parts + tail(printed, OUTPUT_LINES)
        if self.call.name == "AskUserQuestion" and result.status == "ok":
            return parts + output(result.text, "plain")
        if result.status in ("error", "denied") and (text := result.text.strip()):
            first_line = text[:LONGEST_SUBJECT].partition("\n")[0]
            parts.append(Output(first_line, _RESULT_MARKS[result.status][1], clipped=True))
        return parts

    def content(self) -> str:
        if (todos := self.todos) is not None:
            return "\n".join(f"- [{'x' if status == 'completed' else ' '}] {text}" for text, status in todos)
        if self.call.name == "ExitPlanMode":
            return str(self.call.arguments.get("plan", ""))
        return plain((self.result.diff or self.result.text) if self.result else self.progress)

    def markdown(self) -> str:
        if self.todos is not None or self.call.name == "ExitPlanMode":
            return self.content()
        status = self.result.status if self.result else "unfinished"
        body = fenced(self.content(), "diff" if self.result and self.result.diff else "")
        return f"**{self.call.name}** ({status})\n\n{fenced(self.call.subject)}{body}"

    def _header(self) -> Header:
        result = self.result
        if result:
            mark, colour = _RESULT_MARKS[result.status]
            facts = _facts(
                _RESULT_WORDS.get(result.status, result.status),
                diff_summary(result.diff) if result.diff else "",
                format_duration(max(0.1, result.seconds)) if result.seconds else "",
            )
        elif self.waiting_since is not None:
            mark, colour, facts = "?", "warning", f"waiting for {self._waits_for}"
        elif self.started is None:
            mark, colour, facts = STATUS_MARKS["pending"][0], "muted", ""
        else:
            mark, colour = STATUS_MARKS["running"]
            facts = _facts("running", _clock(time.monotonic() - self.started))
        subject = self.call.subject
        target = subject if subject in (self.call.arguments.get(key) for key in ("file_path", "url")) else ""
        name = _SHOWN_AS.get(self.call.name, self.call.name)
        if machine := self.call.arguments.get("machine") if self.call.name == "Bash" else None:
            name += f"@{str(machine)[:40]}"
        return Header(subject[:LONGEST_SUBJECT], name, mark, colour, facts=facts, target=target)

    def _arguments(self) -> str:
        """Those that the header and the diff may not show whole."""
        if self.result and self.result.diff:
            return ""
        return "\n".join(
            f"{name}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
            for name, value in self.call.arguments.items()
        )


class CommandBlock(Block):
    """A `!command`. The person ran it for its output, so even folded it shows the last of that."""

    speaker = "You"
    foldable = True
    is_let_go = False

    def __init__(self, task: BackgroundTask, printed: str) -> None:
        self.task = task
        self.printed = printed

    def build(self, folded: bool) -> Sequence[Part]:
        task = self.task
        hidden = self.printed.rstrip().count("\n") + 1 - COMMAND_LINES if folded else 0
        facts = _facts(
            "" if task.status == "completed" else "in the background" if self.is_let_go else task.status,
            f"exit code {task.exit_code}" if task.exit_code else "",
            "" if self.is_let_go else _clock(task.seconds) if task.running else format_duration(task.seconds),
            f"{hidden:,} more above" if hidden > 0 else "",
        )
        command = task.command or task.title
        parts: list[Part] = [
            Header(
                command[:LONGEST_SUBJECT],
                f"!@{task.machine}" if task.machine else "!",
                *STATUS_MARKS[task.status],
                facts=facts,
            )
        ]
        if folded and task.running:
            return parts + tail(self.printed, COMMAND_LINES)
        shown = self.printed.rstrip().split("\n", hidden)[-1] if hidden > 0 else self.printed
        return parts + ([] if folded else marked(command, "muted", "  ")) + output(shown, "plain")

    def content(self) -> str:
        return plain(self.printed)

    def markdown(self) -> str:
        return fenced(f"$ {self.task.command}\n{self.printed}", "console")
