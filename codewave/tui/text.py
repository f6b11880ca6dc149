"""Makes text from a model, a file or a command fit for the screen."""

import re

from rich.ansi import AnsiDecoder
from rich.cells import cell_len, split_graphemes
from rich.text import Text

from codewave.base.text import plain
from codewave.files.hunks import counts_of
from codewave.records import ENDED, MATCHED, Notice, StepStatus, format_duration

TAB_SIZE = 4

# Direction overrides are among these because they can make a command read as another.
UNFIT = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_COLOUR = re.compile(r"(\x1b\[[0-9;]{0,64}m)")
_TO_LINE_START = re.compile(r"\r|\x1b\[[01]?G")

# The symbol of a task's or a step's status, and the theme variable that colours it.
STATUS_MARKS: dict[StepStatus, tuple[str, str]] = {
    "pending": ("○", "foreground"),
    "running": ("●", "primary"),
    "completed": ("✓", "success"),
    "failed": ("✗", "error"),
    "killed": ("■", "warning"),
    "skipped": ("–", "foreground"),
}


def safe(text: str) -> str:
    """Each control character but the newline becomes a visible sign of itself, such as ␛."""
    return UNFIT.sub(_sign, text.replace("\r\n", "\n")).expandtabs(TAB_SIZE)


def exact_lines(text: str) -> list[str]:
    """For what a person approves: also a character that is invisible, or passes for a space, shows."""
    return [
        safe(line if line.isprintable() else "".join(map(_spelled_out, line))) for line in text.split("\n")
    ]


def on_one_line(text: str) -> str:
    """As `exact_lines`, joined."""
    return " ⏎ ".join(exact_lines(text))


def one_line(text: str) -> str:
    return " ⏎ ".join(filter(None, map(str.strip, safe(text).split("\n"))))


def shortened(path: str, width: int) -> str:
    """Fits a path into so many columns. Its end says more than its start."""
    path = one_line(path)
    if (excess := cell_len(path) - width) <= 0:
        return path
    for _, end, columns in split_graphemes(path)[0]:
        if (excess := excess - columns) < 0:
            return "…" + path[end:]
    return "…"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def encodable(text: str) -> str:
    """For the clipboard or a file, which take everything but a lone surrogate."""
    return text.encode(errors="replace").decode()


def log_text(raw: str) -> Text:
    """A program's output with its colours, and of a line that was redrawn, its last state."""
    decoder = AnsiDecoder()
    lines = []
    for line in raw.split("\n"):
        *overdrawn, last = _TO_LINE_START.split(line.rstrip("\r"))
        pieces = _COLOUR.split(last)
        pieces[::2] = (UNFIT.sub(_sign, plain(piece)) for piece in pieces[::2])
        # A colour that was set in an overdrawn part still holds.
        shown = decoder.decode_line("".join(_COLOUR.findall("".join(overdrawn)) + pieces))
        shown.expand_tabs(8)
        lines.append(shown)
    return Text("\n").join(lines)


def diff_summary(diff: str) -> str:
    return "+{} −{}".format(*counts_of(diff))


def notice_headline(notice: Notice) -> str:
    task = notice.task
    title = one_line(task.title)
    title = title if len(title) <= 120 else title[:119] + "…"
    facts = format_duration(task.seconds)
    if notice.event != ENDED:
        news = "◆ Matched" if notice.event == MATCHED else "? Waiting for input"
        return f"{news}: {title} ({facts})"
    if task.exit_code is not None:
        facts += f", exit code {task.exit_code}"
    return f"{STATUS_MARKS[task.status][0]} {task.status.capitalize()}: {title} ({facts})"


def notice_colour(notice: Notice) -> str:
    """The theme variable that colours a notice."""
    if notice.event == ENDED:
        return STATUS_MARKS[notice.task.status][1]
    return "primary" if notice.event == MATCHED else "warning"


def _spelled_out(character: str) -> str:
    return character if character.isascii() or character.isprintable() else f"‹U+{ord(character):04X}›"


def _sign(match: re.Match[str]) -> str:
    code = ord(match[0])
    return chr(0x2400 + code) if code < 0x20 else "␡" if code == 0x7F else "\ufffd"
