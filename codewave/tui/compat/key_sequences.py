"""Cuts a terminal's input into keys, text and reports, and names each."""

import re
from collections.abc import Container, Iterator

from textual import events
from textual._xterm_parser import _MAX_SEQUENCE_SEARCH_THRESHOLD, XTermParser
from textual.message import Message

ESC = "\x1b"
LINE_BREAKS = ("\r", "\n")
# What the terminal says by itself: the mouse, the focus, its size and its modes.
REPORT = re.compile(r"\x1b\[(?:<[-\d;]+[mM]|[IO]|48;[\d;:]+t|\?[\d;]+\$y)")
UNFINISHED = re.compile(r"\x1b{1,2}(?:\[[ -?]{0,256}|\[\[|O[\d;]{0,8})?\Z")

_SEQUENCE = (
    r"\x1b(?:\[\[[A-E]|\[\d+\$|\[M[ -~]{3}"  # Those of the Linux console, rxvt and X10 break the rule.
    r"|\[[ -?]*[@-~]|\[[ -?]+|O[\d;]*[!-~]|[]P_][^\x07\x1b\r\n]+(?:\x07|\x1b\\))"
)
_STRINGS = ("\x1b]", "\x1bP", "\x1b_")  # Answers to what another program has asked the terminal.
# Alt puts an Esc before a key's own code, which may be a sequence.
_TOKEN = re.compile(rf"\x1b(?={REPORT.pattern})|\x1b?{_SEQUENCE}|\x1b[^\x1b]?|[\r\n]|[^\x1b\r\n]+")
# Alt with these moves or deletes by words, as Option with the arrows does on a Mac.
_WORD_KEYS = {
    "alt+b": "ctrl+left",
    "alt+f": "ctrl+right",
    "alt+d": "alt+delete",
}


def tokens_of(text: str) -> list[str]:
    """Each is a sequence, a key with Alt, an Esc, a line break, or a run of other characters."""
    return _TOKEN.findall(text)


class KeyNamer:
    def __init__(self, bound_keys: Container[str]) -> None:
        self._bound_keys = bound_keys
        self._parser = XTermParser()

    def messages(self, token: str) -> Iterator[Message]:
        """A sequence that is not known gives nothing."""
        if token in (ESC, "\x1b[27u"):
            yield events.Key("escape", ESC)
        elif token[0] == ESC and (len(token) == 2 or token[1] == ESC):
            for message in self.messages(token[1:]):
                if isinstance(message, events.Key):
                    yield events.Key(self._with_alt(message.key), None)
        elif not token.startswith(_STRINGS):
            for message in self._parse(token):
                # Textual leaves Enter unnamed in xterm's report of a modified key.
                if isinstance(message, events.Key) and message.key.endswith("+\r"):
                    yield events.Key(message.key.replace("\r", "enter"), None)
                else:
                    yield message

    def _with_alt(self, plain: str) -> str:
        *modifiers, name = plain.split("+")
        modifiers += ["alt", "shift"] if name.isupper() else ["alt"]
        key = "+".join([*sorted(set(modifiers)), name.lower()])
        return key if key in self._bound_keys else _WORD_KEYS.get(key, key)

    def _parse(self, token: str) -> list[Message]:
        """Textual would type out a sequence that it does not know, or that is long."""
        try:
            if token[0] == ESC and len(token) > _MAX_SEQUENCE_SEARCH_THRESHOLD:
                return list(self._parser._sequence_to_key_events(token))
            messages = list(self._parser.feed(token))
        except (ValueError, OverflowError):  # A number in it is no character.
            self._parser = XTermParser()
            return []
        if self._parser._timeout_time is not None:
            self._parser._timeout_time = 0
            list(self._parser.tick())
        return messages
