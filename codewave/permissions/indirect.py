"""What other programs are likely to do with their arguments. It serves denies only, and allows nothing."""

import os
import re
from collections.abc import Iterator, Sequence

from codewave.base.patterns import lazy_pattern
from codewave.permissions.words import Word

# These run a command, but their options are too many to tell where it starts.
_RUNNERS = {
    *("watch", "busybox", "flock", "ionice", "taskset", "chrt", "chroot", "unshare", "nsenter", "su"),
    *("runuser", "script", "strace", "ltrace", "parallel", "unbuffer", "caffeinate"),
    *("trap", "alias", "coproc", "source", ".", "bash", "sh", "dash", "zsh", "ksh"),
}
_CHANGE_ALL = {"rm", "rmdir", "unlink", "mv", "tee", "touch", "mkdir", "truncate", "shred", "chmod", "chown"}
_CHANGE_LAST = {"cp", "ln", "install", "rsync"}
_IN_PLACE = lazy_pattern(r"-[a-zA-Z]*i|--in-place")
_BEFORE_LITERAL_END = lazy_pattern(r".*(?:\$\w+|[)}`])/?", re.DOTALL)


def words_run_by(texts: Sequence[str]) -> list[str]:
    """The words among which a command may start."""
    if os.path.basename(texts[0]) not in _RUNNERS:
        return []
    return re.findall(r"""[^\s;&|()<>'"=`]+""", " ".join(texts[1:]))


def changed_by(program: str, arguments: Sequence[str]) -> Sequence[str]:
    """The arguments that name what a well-known command would write or remove."""
    name, operands = os.path.basename(program), [a for a in arguments if a[:1] != "-" and "\0" not in a]
    if name in _CHANGE_ALL or (name in ("sed", "perl") and any(map(_IN_PLACE.match, arguments))):
        return operands
    return operands[-1:] if name in _CHANGE_LAST else []


def guesses(word: Word) -> Iterator[str]:
    """What a word of unknown value may well name: `$PWD/.env` is `.env` here or in the home folder."""
    if end := _BEFORE_LITERAL_END.sub("", re.sub("""['"]""", "", word.text), count=1):
        yield from (end, f"~/{end}")
