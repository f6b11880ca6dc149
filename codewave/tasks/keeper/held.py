"""The task that a keeper holds: its record, its log, and what its output gives rise to."""

import time
from collections.abc import Callable
from typing import Any

from codewave.base.redaction import StreamRedactor
from codewave.base.text import decode, last_lines, plain
from codewave.tasks.keeper import tree
from codewave.tasks.keeper.files import MEND_SECONDS, TAIL_BYTES, TaskFiles
from codewave.tasks.keeper.loop import Timers
from codewave.tasks.keeper.watch import PatternTooSlow, Watch, looks_like_prompt

# A prompt within this time after input is that input's answer, and no news.
ANSWER_SECONDS = 3.0

_QUIET_SECONDS = 1.0
_QUIET_SECONDS_IN_ANSWER = 0.2
_REST_OF_LINE_SECONDS = 0.15
_REST_OF_KEY_SECONDS = 0.5


class HeldTask:
    def __init__(
        self,
        loop: Timers,
        record: dict[str, Any],
        secrets: list[str],
        on_change: Callable[[], None],
        is_resumed: bool = False,
        is_fleeting: bool = False,
    ) -> None:
        self.record = record
        self.task: dict[str, Any] = record["task"]
        self._loop, self._on_change = loop, on_change
        self._files = TaskFiles(self.task["outputPath"], record["logLimit"], secrets, is_resumed)
        self._redactors = {stream: StreamRedactor(secrets) for stream in ("stdout", "stderr")}
        self._watch = Watch(record["notifyOn"]) if record["notifyOn"] and not record["news"] else None
        self._answer_until = 0.0
        self._typed, self._since_input = "", b""
        self.stored, self._is_fleeting = False, is_fleeting
        self._files.save(record)
        loop.after(MEND_SECONDS, self._mend)

    @property
    def tails(self) -> dict[str, Any]:
        return self._files.tails

    @property
    def taken(self) -> int:
        """How long its output is, after redaction."""
        return self._files.log.written + self._files.log.unlogged + len(self._redactors["stdout"].held)

    def redact(self, secrets: list[str]) -> None:
        """These, in the output from now on."""
        for redactor in self._redactors.values():
            redactor.secrets = secrets

    def change(self, **fields: object) -> None:
        self.task.update(fields)
        self._files.save(self.record)
        self._on_change()

    def take(self, stream: str, data: bytes) -> None:
        self._keep(stream, self._redactors[stream].feed(data))
        if self._redactors[stream].held:
            self._loop.after(_REST_OF_KEY_SECONDS, self._release_held_output)

    def _release_held_output(self) -> None:
        for stream, redactor in self._redactors.items():
            if redactor.held:
                self._keep(stream, redactor.flush())

    def _keep(self, stream: str, data: bytes) -> None:
        self._files.write(data, stream)
        if self._watch:
            self._match(self._watch.lines.feed(data))
            self._loop.within(_REST_OF_LINE_SECONDS, self._match_unfinished_line)
        if self.task["interactive"]:
            self._since_input = (self._since_input + data)[-TAIL_BYTES:]
            if self.task["waitingFor"]:
                self.change(waitingFor=None)
            self._expect_prompt()

    def note_input(self, text: str) -> None:
        self._typed, self._since_input = text, b""
        self.record["inputs"] += 1
        self.record["inputOffset"] = self._files.log.written
        self._answer_until = time.monotonic() + ANSWER_SECONDS
        self.change(waitingFor=None)

    def end(self, **fields: object) -> None:
        self._release_held_output()
        self._match_unfinished_line()
        self.task.update(fields, endTime=time.time_ns() // 1_000_000, waitingFor=None)
        self._watch = None
        self._mend()

    def _mend(self) -> None:
        if self.stored:
            return
        if self.task["status"] == "running":
            self._files.mend()
        else:
            # An attached command's outcome goes to its waiter, which must not wait for room on the disk.
            patient = self.record["background"]
            self.stored = self._files.finish(self.record, patient, self._is_fleeting and not patient)
            self.record["tails"] = self.tails
        self._loop.after(MEND_SECONDS, self._mend)

    def _tell(self, event: str, detail: str) -> None:
        if all(news["event"] != event for news in self.record["news"]):
            self.record["news"].append({"event": event, "detail": detail})

    def _match_unfinished_line(self) -> None:
        if self._watch:
            self._match(self._watch.lines.unfinished())

    def _match(self, lines: list[str]) -> None:
        assert self._watch
        try:
            if (line := self._watch.first_match(lines)) is None:
                return
            self._tell("matched", last_lines(line, 1, 2000))
        except PatternTooSlow:
            self._tell("unwatched", "The notify_on pattern took too long on its output, so the watch ended.")
        self._watch = None
        self.change()

    def _expect_prompt(self) -> None:
        answering = time.monotonic() < self._answer_until
        self._loop.after(_QUIET_SECONDS_IN_ANSWER if answering else _QUIET_SECONDS, self._check_for_prompt)

    def _is_wrapped(self) -> bool:
        """Then its first process is bubblewrap, which only waits."""
        return bool(self.task["sandbox"]) and tree.HAS_SUBREAPER

    def _check_for_prompt(self) -> None:
        """Neither the prompt that was answered nor the echo of its answer counts."""
        output = plain(decode(self._since_input))
        echo_only = output.strip() == self._typed.strip()
        if self.task["status"] != "running" or echo_only or not looks_like_prompt(output):
            return
        if not tree.may_be_reading(but=self.record["shellPid"] if self._is_wrapped() else None):
            self._expect_prompt()
            return
        if time.monotonic() > self._answer_until:
            self._tell(f"input:{self.record['inputs']}", last_lines(output, 10, 2000))
        self.change(waitingFor="input")
