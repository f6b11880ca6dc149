"""The variables and functions that one party's commands have set, and what an agent's may not set.

An agent's command is judged by its text, so nothing that an earlier one left may give it a new meaning.
"""

import os
import re
import shlex
from collections.abc import Callable, Iterable, Mapping
from dataclasses import field

from codewave.base.patterns import lazy_pattern
from codewave.base.values import dataclass
from codewave.tasks.keeper.state import Changed
from codewave.tasks.keeper.tree import MARKER

MAX_VARIABLE_BYTES = 120_000
MAX_FUNCTION_BYTES = 500_000

# What the rules let run unasked, and what such a command goes through. A test holds it to their lists.
UNASKED_NAMES = frozenset(
    re.findall(
        r"\S+",
        "[ basename bash builtin cat cd cmp comm command command_not_found_handle cut date diff dirname du "
        "echo env eval exec exit export false file find git grep head id ls nice nl nohup nproc printf pwd "
        "readlink realpath rg sed seq set setsid sh sleep sort stat stdbuf tac tail test time timeout tr "
        "true type uname uniq wc which whoami xargs",
    )
)
# pyenv and conda have a program of this name, which only says to use the function.
OVER_A_PROGRAM = "deactivate"
# With these, bash, the loader or one of those programs runs other code, or reads other files.
_STEERING = lazy_pattern(
    r"BASH\w*|ENV|SHELLOPTS|PS4|POSIXLY_CORRECT|IFS|CDPATH|GLOBIGNORE|EXECIGNORE|(?:DY)?LD_\w+|GCONV_PATH"
    r"|GIT_(?!AUTHOR_|COMMITTER_)\w+|HOME|XDG_CONFIG_HOME|PAGER|GNUPGHOME|DEVELOPER_DIR"
    r"|RIPGREP_CONFIG_PATH|GREP_OPTIONS|MAGIC"
)
# Setting some of these evaluates the value.
_SET_BY_EACH_SHELL = lazy_pattern(
    rf"_|PWD|SHLVL|{MARKER}|S?RANDOM|SECONDS|LINENO|OPTIND|HISTCMD|MAILCHECK|EPOCH\w+|E?UID|PPID"
)
_ALSO_IF_UNEXPORTED = lazy_pattern(
    r"BASH\w*|ZSH\w*|SHELLOPTS|IFS|PATH|FUNCNAME|PIPESTATUS|GROUPS|DIRSTACK|OPTERR|PS4|HOSTNAME|\w+TYPE"
)
_LEAST_BYTES = 64  # Bounds the number of variables too, as bubblewrap takes only so many.

Definitions = dict[str, str | None]


@dataclass
class Carried:
    """None is for what was unset. `unexported` has only the variables that a function names."""

    exported: Definitions = field(default_factory=dict)
    unexported: Definitions = field(default_factory=dict)
    functions: Definitions = field(default_factory=dict)

    def __or__(self, later: "Carried") -> "Carried":
        return Carried(
            self.exported | later.exported,
            {name: value for name, value in self.unexported.items() if name not in later.exported}
            | later.unexported,
            self.functions | later.functions,
        )

    def keeping(self, passes: Callable[[Mapping[str, str]], Mapping[str, str]]) -> "Carried":
        def kept(definitions: Definitions) -> Definitions:
            passed = passes(set_ones(definitions))
            return {name: passed.get(name) for name in definitions}

        return Carried(kept(self.exported), kept(self.unexported), kept(self.functions))

    def take(self, news: "Carried") -> list[str]:
        """Gives the names that found no room: with too much, no later command could even start."""
        for name in news.exported.keys() - news.unexported.keys():
            self.unexported.pop(name, None)
        return [
            *_fit(self.exported, news.exported, MAX_VARIABLE_BYTES),
            *_fit(self.unexported, news.unexported, MAX_VARIABLE_BYTES),
            *_fit(self.functions, news.functions, MAX_FUNCTION_BYTES),
        ]

    def give_way_to(self, news: "Carried") -> None:
        for name in (*news.exported, *news.unexported):
            self.exported.pop(name, None)
            self.unexported.pop(name, None)
        for name in news.functions:
            self.functions.pop(name, None)

    def exports(self) -> list[str]:
        return [
            f"builtin unset -v {name}" if value is None else f"builtin export {name}={shlex.quote(value)}"
            for name, value in self.exported.items()
        ]

    def definitions(self) -> list[str]:
        """For the person, whose functions may have any name."""
        return self._assignments() + [
            f"builtin eval {shlex.quote(text)}" for text in set_ones(self.functions).values()
        ]

    def guarded_definitions(self) -> list[str]:
        """A function takes only a name that means nothing yet, and its text is read at its first call."""
        return self._assignments() + [
            f"builtin type -t {name} >/dev/null || "
            * (name != OVER_A_PROGRAM)
            + f"function {name} {{ builtin unset -f {name}; "
            f'builtin shopt -s extglob; builtin eval {shlex.quote(text)} && {name} "$@"; }}'
            for name, text in set_ones(self.functions).items()
            if name not in UNASKED_NAMES
        ]

    def _assignments(self) -> list[str]:
        return [f"{name}={shlex.quote(value)}" for name, value in set_ones(self.unexported).items()]


def news_in(changed: Changed, earlier: Carried) -> Carried:
    """`earlier` is what the command began with."""
    texts = set_ones(earlier.functions | changed["functions"]).values()
    named = {*earlier.unexported, *re.findall(r"\w+", "\n".join(texts) if changed["unexported"] else "")}
    return Carried(
        {
            name: value
            for name, value in changed["exported"].items()
            if not _SET_BY_EACH_SHELL.fullmatch(name)
        },
        {
            name: value
            for name, value in changed["unexported"].items()
            if name in named
            and not (_SET_BY_EACH_SHELL.fullmatch(name) or _ALSO_IF_UNEXPORTED.fullmatch(name))
        },
        dict(changed["functions"]),
    )


def is_steering(name: str, value: str | None) -> bool:
    if name == "LD_LIBRARY_PATH" and value and all(map(_is_the_systems, value.split(":"))):
        return False
    return bool(_STEERING.fullmatch(name))


def stand_in(folders: Iterable[str]) -> str | None:
    """Something in these folders of PATH that could run in the place of a command that does not ask."""
    for folder in folders:
        if not os.path.isabs(folder) or "/proc/" in folder:
            return f"the relative folder {folder or '.'}"
        if not _is_the_systems(folder):
            for name in sorted(UNASKED_NAMES):
                if os.path.lexists(path := os.path.join(folder, name)):
                    return path
    return None


def set_ones(definitions: Mapping[str, str | None]) -> dict[str, str]:
    return {name: value for name, value in definitions.items() if value is not None}


def _is_the_systems(folder: str) -> bool:
    """No command of this user's could have put anything there, or can make the name lead elsewhere."""
    if not os.path.isdir(folder) or not os.path.isabs(folder) or folder.startswith(("/proc/", "/dev/")):
        return False
    steps = folder.rstrip("/").split("/")
    places = ["/".join(steps[:end]) or "/" for end in range(1, len(steps) + 1)]
    return not any(os.access(place, os.W_OK) or os.stat(place).st_uid == os.getuid() for place in places)


def _fit(kept: Definitions, news: Definitions, limit: int) -> list[str]:
    too_large, room = [], limit - sum(_size(*pair) for pair in kept.items())
    for name, value in sorted(news.items(), key=lambda pair: len(pair[1] or "")):
        growth = _size(name, value) - (_size(name, kept[name]) if name in kept else 0)
        if growth > room:
            too_large.append(name)
        else:
            room -= growth
            kept[name] = value
    return too_large


def _size(name: str, value: str | None) -> int:
    return max(len(os.fsencode(f"{name}={value or ''}")), _LEAST_BYTES)
