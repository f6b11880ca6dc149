"""One word of a command, as far as it can be known before the shell runs."""

import glob
import itertools
import os
import re
from pathlib import Path

from codewave.base.patterns import lazy_pattern
from codewave.base.values import dataclass

_PIECE = lazy_pattern(r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^'"\\]+|.""", re.DOTALL)
_ESCAPED_IN_QUOTES = lazy_pattern(r'\\(?:\n|([$`"\\]))')
_EXPANSION = lazy_pattern(r"""`|\$[\w@*#?!$({\['"\\-]""")
# Braces, `~-`, bracket classes and `.*` (which may match `..`) are the shell's alone to expand.
_BEYOND_GLOB = lazy_pattern(
    r"^(?>.*?\{)(?>.*?(?:,|\.\.)).*\}|^[^\[]*\[.*\]|^~[-+\d]|=~|(?:^|/)\.[*?]|[()]", re.DOTALL
)
_MAX_MATCHES = 2000
_MAX_WILD_LEVELS = 3


@dataclass(frozen=True)
class Word:
    """`text` has no quotes, unless the value is not `known`. `pattern` is set if it has wildcards."""

    text: str
    known: bool = True
    pattern: str | None = None

    @property
    def literal(self) -> bool:
        return self.known and self.pattern is None

    def expand(self, folder: Path) -> list[str] | None:
        """The arguments that it becomes in `folder`, or None if that cannot be told quickly."""
        if not self.known:
            return None
        if self.pattern is None:
            return [self.text]
        if sum("*" in level or "?" in level for level in self.pattern.split("/")) > _MAX_WILD_LEVELS:
            return None
        found = glob.iglob(os.path.expanduser(self.pattern), root_dir=folder)
        matches = list(itertools.islice(found, _MAX_MATCHES + 1))
        return None if len(matches) > _MAX_MATCHES else matches or [self.text]


UNKNOWN = Word("…", known=False)


def read_word(source: str) -> Word:
    text, pattern, bare = [], [], []
    for piece in _PIECE.findall(source):
        quoted = piece[0] in "'\"\\"
        if not quoted:
            value = piece
            if _EXPANSION.search(piece) or (piece.endswith("$") and not source.endswith(piece)):
                return Word(source, known=False)
        elif piece[0] == '"':
            if _EXPANSION.search(re.sub(r"\\[^\n]", " ", piece[1:-1])):
                return Word(source, known=False)
            value = _ESCAPED_IN_QUOTES.sub(lambda escape: escape[1] or "", piece[1:-1])
        else:
            value = piece[1:-1] if piece[0] == "'" else piece[1:].strip("\n")
        text.append(value)
        pattern.append(glob.escape(value) if quoted else value)
        bare.append(re.sub(r"[^./]", "_", value) if quoted else value)
    unquoted = "".join(bare)
    if _BEYOND_GLOB.search(unquoted):
        return Word(source, known=False)
    if not source.startswith("~") and "".join(text).startswith("~"):  # A file named `~`, not the home folder.
        return Word(source, known=False)
    return Word("".join(text), pattern="".join(pattern) if "*" in unquoted or "?" in unquoted else None)
