"""Turns a terminal's bytes into events, and tells a paste from typing by its pace where nothing marks it."""

import codecs
import re
from collections.abc import Container, Iterator

from textual import constants, events
from textual._xterm_parser import BRACKETED_PASTE_END, BRACKETED_PASTE_START
from textual.message import Message

from codewave.tui.compat.key_sequences import ESC, LINE_BREAKS, REPORT, UNFINISHED, KeyNamer, tokens_of
from codewave.tui.pauses import PAUSE, PAUSE_SECONDS, STRAGGLER_SECONDS

# An Enter that follows no text is all but surely a key, and must feel like one.
_LONE_ENTER_SECONDS = 0.005
_VISIBLE = re.compile(r"[^\x00-\x08\x0a-\x1f\x7f]")


class InputDecoder:
    """A burst is input with no pause in it. One that has a line break is held until it ends.

    Pastes bypass Textual's parser, which takes what follows a pasted colour code for keys.
    """

    def __init__(self, hold: float, bound_keys: Container[str] = ()) -> None:
        self._hold = hold
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        self._namer = KeyNamer(bound_keys)
        self._unfinished = ""
        self._bracketed: list[str] | None = None
        self._burst: list[str] = []
        self._burst_has_text = False
        self._end_of_paste = ""  # The last character of an unmarked paste that may yet go on.

    @property
    def patience(self) -> float | None:
        """After this many seconds without input, `silence` is due."""
        if self._bracketed is not None:
            return None
        if self._unfinished:
            return constants.ESCAPE_DELAY if self._unfinished.strip(ESC) else self._hold
        if self._burst_has_text:
            return max(PAUSE_SECONDS, 2 * self._hold)
        if self._burst:
            return _LONE_ENTER_SECONDS
        return STRAGGLER_SECONDS if self._end_of_paste else None

    def feed(self, data: bytes) -> Iterator[Message]:
        text, self._unfinished = self._unfinished + self._decode(data), ""
        while text:
            if self._bracketed is None:
                before, found, text = text.partition(BRACKETED_PASTE_START)
                if not found and (cut := UNFINISHED.search(before)):
                    before, self._unfinished = before[: cut.start()], cut[0]
                yield from self._unmarked(before)
                if found:
                    yield from self._end_burst()
                    self._bracketed, self._end_of_paste = [], ""
            else:
                before, found, text = text.partition(BRACKETED_PASTE_END)
                if (
                    not found
                    and (at := before.rfind(ESC)) >= 0
                    and BRACKETED_PASTE_END.startswith(before[at:])
                ):
                    before, self._unfinished = before[:at], before[at:]
                self._bracketed.append(before)
                if found:
                    yield _paste("".join(self._bracketed))
                    self._bracketed = None

    def silence(self) -> Iterator[Message]:
        if self._unfinished:
            text, self._unfinished = self._unfinished, ""
            yield from self._unmarked(text)
        elif self._burst or self._burst_has_text:
            yield from self._end_burst()
        else:
            self._end_of_paste = ""

    def replay(self, recorded: bytes) -> Iterator[Message]:
        """Input that was read earlier, with its pauses marked."""
        for data, pauses in re.findall(b"([^%b]*)(%b*)" % (PAUSE, PAUSE), recorded):
            yield from self.feed(data)
            waited = len(pauses) * PAUSE_SECONDS
            while pauses and (patience := self.patience) is not None and patience <= waited:
                yield from self.silence()

    def _unmarked(self, text: str) -> Iterator[Message]:
        tokens = tokens_of(text)
        self._burst_has_text |= any(map(_is_text, tokens))
        straggles = self._end_of_paste and any(len(token) > 1 and _is_text(token) for token in tokens)
        held = self._burst or straggles or any(token in LINE_BREAKS for token in tokens)
        if not held and self._burst_has_text:
            self._end_of_paste = ""  # Someone is typing.
        for token in tokens:
            if held and not REPORT.fullmatch(token):
                self._burst.append(token)
            else:
                yield from self._namer.messages(token)

    def _end_burst(self) -> Iterator[Message]:
        burst, self._burst, self._burst_has_text = self._burst, [], False
        if burst and (self._end_of_paste or _has_several_lines(burst)):
            text = "".join(burst)
            yield _paste(text.removeprefix("\n") if self._end_of_paste == "\r" else text)
            self._end_of_paste = text[-1]
        else:
            for token in burst:
                yield from self._namer.messages(token)


def _is_text(token: str) -> bool:
    return token[0] != ESC and bool(_VISIBLE.search(token))


def _has_several_lines(burst: list[str]) -> bool:
    first_break = next(n for n, token in enumerate(burst) if token in LINE_BREAKS)
    rest = burst[first_break + 1 :]
    return bool(rest) and (rest[0] in LINE_BREAKS or any(map(_is_text, rest)))


def _paste(text: str) -> events.Paste:
    return events.Paste(text.replace("\r\n", "\n").replace("\r", "\n"))
