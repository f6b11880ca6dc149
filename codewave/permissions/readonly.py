"""The commands that only read, and the arguments with which they would do more."""

import re
from collections.abc import Callable
from typing import Literal

from codewave.base.values import dataclass
from codewave.permissions.git_reading import only_reads


@dataclass(frozen=True)
class Reader:
    """`short` and `long` are the options that write, execute or follow links out of a folder.

    `reads` says what it does with an argument that is a path: nothing, read it if it is a file,
    show only names and sizes, search all that is in that folder, or compare it with another.
    """

    reads: Literal["nothing", "files", "names", "contents", "pairs"] = "files"
    short: str = ""
    long: tuple[str, ...] = ()
    check: Callable[[list[str]], object] = lambda arguments: True
    skips_hidden: Callable[[list[str]], bool] = lambda arguments: False
    follows_links: Callable[[list[str]], bool] = lambda arguments: True

    def accepts(self, arguments: list[str]) -> bool:
        return not _has_option(arguments, self.short, self.long) and bool(self.check(arguments))


def _has_option(arguments: list[str], short: str, long: tuple[str, ...]) -> bool:
    """Short options may be bundled, and long ones cut to any prefix."""
    for argument in arguments:
        if argument.startswith("--"):
            name = argument[2:].partition("=")[0]
            if name and any(option.startswith(name) for option in long):
                return True
        elif argument.startswith("-") and set(argument[1:]) & set(short):
            return True
    return False


def _all(expression: str) -> Callable[[list[str]], bool]:
    return lambda arguments: all(re.fullmatch(expression, argument, re.DOTALL) for argument in arguments)


def _none(expression: str) -> Callable[[list[str]], bool]:
    return _all(rf"(?!(?:{expression})\Z).*")


def _prints_lines(arguments: list[str]) -> object:
    """`sed -n 10,20p FILE`, and no other use of sed."""
    script = r"(?:(?:\d+|\$)(?:,(?:\+?\d+|\$))?p;? ?)+"
    return re.fullmatch(f"-n\0{script}", "\0".join(arguments[:2])) and _none("-.*")(arguments[2:])


_FROM_LIST = ("files0-from",)
_TEST = Reader("nothing", check=_none("-v|-R"))
READERS = {
    **dict.fromkeys(
        ("echo", "true", "false", ":", "pwd", "sleep", "seq", "tr", "which", "type"), Reader("nothing")
    ),
    **dict.fromkeys(("basename", "dirname", "uname", "whoami", "id", "nproc", "exit"), Reader("nothing")),
    **dict.fromkeys(("cat", "head", "tail", "cut", "nl", "tac", "cmp", "comm"), Reader()),
    **dict.fromkeys(("realpath", "readlink", "stat"), Reader("names")),
    "test": _TEST,
    "[": _TEST,
    "[[": Reader("nothing", check=_none("-v|-R|-eq|-ne|-[lg][te]")),  # These evaluate what they compare.
    "command": Reader("nothing", check=lambda arguments: arguments[:1] in (["-v"], ["-V"])),
    "printf": Reader(
        "nothing", check=lambda arguments: _none(r"-.*|.*%[^a-zA-Z%]*[hjlLtz]*n.*")(arguments[:1])
    ),
    "date": Reader("nothing", check=_all(r"\+.*|-u|-R|-I\w*")),
    "set": Reader("nothing", check=lambda arguments: arguments and _all("[-+][euxo]+|pipefail")(arguments)),
    "wc": Reader(long=_FROM_LIST),
    "file": Reader(short="CfmMzZ", long=("compile", "files-from", "magic-file", "uncompress")),
    "sort": Reader(short="oT", long=("output", "compress-program", "temporary-directory", *_FROM_LIST)),
    # A second operand is its output file.
    "uniq": Reader(check=lambda arguments: _all("-[cdui]+")(arguments[:-1])),
    "sed": Reader(check=_prints_lines),
    "ls": Reader("names", "L", ("dereference",)),
    "du": Reader("names", "L", ("dereference", *_FROM_LIST)),
    "find": Reader("names", check=_none(r"-(?:exec.*|ok.*|delete|fprint.*|fls|L|follow|files0-from)")),
    "git": Reader(
        "names",
        "O",
        ("output", "ext-diff", "textconv", "show-signature", "help", "open-files-in-pager"),
        only_reads,
    ),
    "diff": Reader("pairs", "l", ("paginate",)),
    "grep": Reader(),
    "rg": Reader(
        "contents",
        "z",
        ("pre", "hostname-bin", "search-zip"),
        skips_hidden=lambda arguments: (
            not _has_option(arguments, "u.g", ("hidden", "unrestricted", "glob", "iglob"))
        ),
        follows_links=lambda arguments: _has_option(arguments, "L", ("follow",)),
    ),
}


def reader_for(program: str, arguments: list[str]) -> Reader | None:
    """None unless the command is known to only read."""
    reader = READERS.get(program)
    if reader is None or not reader.accepts(arguments):
        return None
    if program == "grep" and _has_option(
        arguments, "rRdS", ("recursive", "dereference-recursive", "directories")
    ):
        return Reader(
            "contents", follows_links=lambda given: _has_option(given, "RS", ("dereference-recursive",))
        )
    return reader
