"""Looks for a line in output that arrives in pieces."""

import re
import signal

from codewave.base.text import decode, plain

MAX_LINE_BYTES = 1 << 16
SECONDS_FOR_A_MATCH = 0.25
SLOW_LINES_ALLOWED = 3

_PROMPT = re.compile(r"(?i)(?:[:?>$#%\])›❯»] *|(?:press|hit) .*)\Z|(?:\?|[\[(]y(?:es)?/no?[\])]:?) *\n\Z")
_PROGRESS = re.compile(r"(?:\d ?%[\])]?|\d+/\d+[\])]|[#=>. -]{3}\]) *\Z")


def looks_like_prompt(text: str) -> bool:
    return bool(_PROMPT.search(text[-300:]) and not _PROGRESS.search(text[-300:]))


class Lines:
    """Cuts output into plain lines. Each state of a line that `\\r` redraws counts as one."""

    def __init__(self) -> None:
        self._rest = b""

    def feed(self, data: bytes) -> list[str]:
        data = self._rest + data
        end = max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1
        if len(data) - end > MAX_LINE_BYTES:
            # The overlap lets a match span the cut in an endless line.
            whole, self._rest = data + b"\n", data[-1024:]
        else:
            whole, self._rest = data[:end], data[end:]
        return plain(decode(whole).replace("\r\n", "\n").replace("\r", "\n")).split("\n")[:-1]

    def unfinished(self) -> list[str]:
        return [plain(decode(self._rest))] if self._rest else []


class PatternTooSlow(Exception):
    pass


class Watch:
    """Matches under a CPU timer, which `re` heeds, so that no pattern can hold up the keeper."""

    def __init__(self, pattern: str) -> None:
        self._pattern = re.compile(pattern)
        self._slow_lines = 0
        self.lines = Lines()
        signal.signal(signal.SIGVTALRM, _give_up)

    def first_match(self, lines: list[str]) -> str | None:
        remaining = iter(lines)
        while self._slow_lines < SLOW_LINES_ALLOWED:
            try:
                signal.setitimer(signal.ITIMER_VIRTUAL, SECONDS_FOR_A_MATCH)
                found = next((line for line in remaining if self._pattern.search(line)), None)
                signal.setitimer(signal.ITIMER_VIRTUAL, 0)
                return found
            except TimeoutError:
                self._slow_lines += 1
        raise PatternTooSlow


def _give_up(*_: object) -> None:
    raise TimeoutError
