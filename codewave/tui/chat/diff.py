"""A unified diff in the theme's colours."""

import re
from collections.abc import Mapping

from rich.text import Text

from codewave.tui.chat.ink import theme_style
from codewave.tui.text import safe

_FILE_HEADER = re.compile(r"^--- .*\n\+\+\+ .*\n(?=@@)", re.MULTILINE)


def diff_text(diff: str, variables: Mapping[str, str]) -> Text:
    """`variables` are the app's `theme_variables`."""
    text = Text(safe(diff).removesuffix("\n"))
    for pattern, colour in ((r"\+", "success"), ("-", "error"), ("@@", "primary")):
        text.highlight_regex(f"(?m)^{pattern}.*", theme_style(variables, colour))
    text.highlight_regex(_FILE_HEADER, theme_style(variables, "foreground"))
    return text


def hunks(diff: str) -> str:
    """The diff without the lines that name its files."""
    return _FILE_HEADER.sub("", diff)


def diff_summary(diff: str) -> str:
    body = "\n" + hunks(diff)
    added, removed = body.count("\n+"), body.count("\n-")
    return f"+{added} −{removed}"
