"""Syntax colours. A lexer takes up to 0.1 s to load, so code is plain until a thread has loaded it."""

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pygments.lexer import Lexer

# Some lexers take quadratic time on a line.
LONGEST_LINE = 500

_COLOURS = {
    "Comment": "muted",
    "Keyword": "primary",
    "Operator.Word": "primary",
    "Name.Tag": "primary",
    "Name.Function": "accent",
    "Name.Class": "accent",
    "Name.Decorator": "accent",
    "Name.Builtin": "accent",
    "Literal.String": "success",
    "Literal.Number": "warning",
    "Generic.Inserted": "success",
    "Generic.Deleted": "error",
    "Generic.Heading": "bold",
    "Generic.Subheading": "muted",
}


def language_of_file(name: str) -> str:
    """The same for all files with one suffix, so that their lexer is looked for once."""
    stem, dot, suffix = name.rpartition("/")[2].rpartition(".")
    return f"/{'a' if stem else ''}{dot}{suffix}" if suffix else ""


class Highlighter:
    def __init__(self) -> None:
        self.wanted: set[str] = set()
        self._lexers: dict[str, Lexer | None] = {}

    def pieces(self, code: str, language: str) -> Iterator[tuple[str, str]]:
        """The code in pieces, each with the name of its style."""
        if language and language not in self._lexers:
            self._lexers[language] = None
            self.wanted.add(language)
        lexer = self._lexers.get(language)
        if lexer is None or max(map(len, code.split("\n"))) > LONGEST_LINE:
            yield code, "plain"
            return
        left = len(code)
        for kind, piece in lexer.get_tokens(code + "\n"):
            yield piece[: max(0, left)], _colour(kind)
            left -= len(piece)

    def load(self, language: str) -> None:
        from pygments.lexers import get_lexer_by_name, get_lexer_for_filename
        from pygments.util import ClassNotFound

        try:
            find = get_lexer_for_filename if language.startswith("/") else get_lexer_by_name
            self._lexers[language] = find(language, stripnl=False)
        except ClassNotFound:
            self._lexers[language] = None


@cache
def _colour(kind: tuple[str, ...]) -> str:
    return _COLOURS.get(".".join(kind[:2])) or _COLOURS.get(".".join(kind[:1]), "plain")
