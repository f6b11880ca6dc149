"""The addresses and source locations in a text, and where they lead."""

import re
from urllib.parse import unquote

from rich.style import Style
from rich.text import Text

_TARGET = re.compile(
    r"(?P<url>https?://[^\s<>\"'`]*[^\s<>\"'`.,;:!?)\]])"
    r'|File "(?P<traced>[^"\n]{1,300})", line (?P<traced_line>\d{1,9})'
    r"|(?<![\w./~@+-])(?=[\w./~@+-]+:\d)(?:[\w./~@+-]*[./][A-Za-z_]\w*|[A-Z]\w*file):\d{1,9}"
    # As tsc and MSBuild write it.
    r"|(?<![\w./~@+-])(?=[\w./~@+-]+\(\d)"
    r"(?P<built>[\w./~@+-]*\.[A-Za-z]\w*)\((?P<built_line>\d{1,9}),\d+\)(?=:)"
)
_LOCATION = re.compile(r"(?:file://)?([^:#]+)(?:(?::|#L)(\d{1,9})(?:[-:]L?\d+)?|#.*)?")


def link_to(target: str) -> Style:
    return Style(underline=True, meta={"target": target})


def target_of(style: Style | None) -> str | None:
    return style.meta.get("target") if style else None


def mark_targets(text: Text) -> Text:
    for match in _TARGET.finditer(text.plain):
        path, line = match["traced"] or match["built"], match["traced_line"] or match["built_line"]
        target = f"{path}:{line}" if path else match[0]
        text.stylize(link_to(target), *match.span())
    return text


def is_web_address(target: str) -> bool:
    return target.lower().startswith(("http://", "https://"))


def location(target: str) -> tuple[str, int] | None:
    """The path and line of `a.py`, `a.py:3` or `a.py#L3`. Other schemes lead nowhere."""
    match = _LOCATION.fullmatch(target)
    return (unquote(match[1]), int(match[2] or 1)) if match else None
