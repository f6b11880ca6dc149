"""The script around a command, and what it tells of the shell's state before and after.

It writes records that each end in a NUL, and an empty one last. A record's first letter says what it is:
`x` an exported variable, `e` all of those as bash declares them, `v` any variable, `n` the functions'
names, `f` their text, and `d` the folder. Those ahead of a `b` are from before the command.
"""

import os
import re
from collections.abc import Mapping
from typing import TypedDict

# The command can write whatever it likes there.
MAX_STATE_BYTES = 8_000_000
COMMAND_FD, STATE_FD = 212, 213

_NAME = re.compile(r"(?!__codewave)[A-Za-z_]\w*", re.ASCII)
_FUNCTION_NAME = re.compile(r"(?!__codewave)\w[\w.:+@-]*", re.ASCII)
_FUNCTION_HEAD = re.compile(r"^(\S+) \(\) \{?$", re.MULTILINE)
_DECLARED = re.compile(
    r"""^(?:declare -\w+|export) (\w+)=(?:"([^"\\]*(?:\\.[^"\\]*)*)"|\$'([^'\\]*(?:\\.[^'\\]*)*)')$""",
    re.MULTILINE | re.DOTALL,
)
_IN_DOUBLE_QUOTES = re.compile(r'\\(["$`\\])')
_AS_IN_C = re.compile(rb"\\([0-3][0-7]{2}|.)", re.DOTALL)
_LETTERS = dict(zip(b"abEefnrtv", b"\a\b\x1b\x1b\f\n\r\t\v", strict=True))

# A string and not a function, so that a shell with no functions is told at a glance, and then forks nothing.
_BASH_REPORT = (
    "builtin printf e; builtin export -p; "
    "if builtin compgen -A function >/dev/null; then "
    "builtin printf '\\0n'; builtin compgen -A function; builtin printf '\\0f'; builtin declare -f; "
    "(builtin set +eu; IFS=$'\\n'; for __codewave_name in $(builtin compgen -X '__codewave*' -v); do "
    'builtin printf \'\\0v%s=%s\' "$__codewave_name" "${!__codewave_name:0:130000}"; done); fi; '
    'builtin printf \'\\0d%s\\0%s\\0\' "${PWD-}" "$__codewave_end"'
)


def _single_quoted(text: str) -> str:
    return "'" + text.replace("'", "'\\''") + "'"


# One line, so that the shell's messages count lines as the command does. The command arrives on a pipe
# because an argument is limited to 128 kB. The trap covers `exit`; the direct call covers a command
# that sets a trap of its own.
_BASH = (
    f"__codewave_report={_single_quoted(_BASH_REPORT)} __codewave_end=; "
    f"trap '{{ builtin eval \"$__codewave_report\" >&{STATE_FD}; }} 2>/dev/null' EXIT; "
    f"IFS= read -r -d '' __codewave_init <&{COMMAND_FD}; "
    f"IFS= read -r -d '' __codewave_command <&{COMMAND_FD}; exec {COMMAND_FD}<&-; "
    'eval "$__codewave_init"; '
    "{ if [[ $__codewave_init ]] || builtin compgen -A function >/dev/null; then "
    f'__codewave_end=b; builtin eval "$__codewave_report" >&{STATE_FD}; __codewave_end=; fi; }} 2>/dev/null; '
    'builtin eval "$__codewave_command"; '
    f'{{ __codewave_status=$?; builtin eval "$__codewave_report" >&{STATE_FD}; __codewave_report=; '
    "builtin exit $__codewave_status; } 2>/dev/null"
)
_ZSH = (
    "__codewave_report() { builtin emulate -L zsh; builtin setopt no_xtrace no_err_exit; "
    "local __codewave_name __codewave_kind; local -a __codewave_all; "
    "for __codewave_name __codewave_kind in ${(kv)parameters}; do case $__codewave_name:$__codewave_kind in "
    "(__codewave*) ;; "
    "(*:(scalar|integer)*-export*) __codewave_all+=(\"x$__codewave_name=${(P)__codewave_name//$'\\0'}\");; "
    "(*:scalar) __codewave_all+=(\"v$__codewave_name=${${(P)__codewave_name//$'\\0'}:0:130000}\");; "
    "esac; done; "
    'builtin printf \'%s\\0\' "n${(Fok)functions}" "f$(builtin functions -- ${(ok)functions})" '
    '$__codewave_all "d$PWD" "$1"; }; '
    f"trap '{{ __codewave_report >&{STATE_FD}; }} 2>/dev/null' EXIT; "
    f'__codewave_fd={COMMAND_FD}; __codewave_script="$(command -p cat <&$__codewave_fd; echo .)"; '
    "exec {__codewave_fd}<&-; "
    '__codewave_script=("${(@0)${__codewave_script%.}}"); __codewave_command=$__codewave_script[2]; '
    f'eval "$__codewave_script[1]"; {{ __codewave_report b >&{STATE_FD}; }} 2>/dev/null; '
    'builtin eval "$__codewave_command"; '
    f"{{ __codewave_status=$?; __codewave_report >&{STATE_FD}; __codewave_report() {{ :; }}; "
    "builtin exit $__codewave_status; } 2>/dev/null"
)


class Changed(TypedDict):
    """What a command changed; None is for what it unset. `path` is PATH as it began."""

    folder: str
    path: str
    exported: dict[str, str | None]
    unexported: dict[str, str | None]
    functions: dict[str, str | None]


def is_zsh(program: str) -> bool:
    return os.path.basename(program).startswith("zsh")


def arguments(program: str) -> list[str]:
    return [program, "-f", "-c", _ZSH, "zsh"] if is_zsh(program) else [program, "-c", _BASH, "bash"]


def changes(data: bytes, given: Mapping[str, str], was_prepared: bool) -> Changed | None:
    """None if the shell ended without saying, as after `exec` or a signal. `given` is its environment."""
    whole, end, _ = data.partition(b"\0\0")
    if not end:
        return None
    first, has_both, last = os.fsdecode(whole).partition("\0b\0")
    before, after = (_State(first), _State(last)) if has_both else (_State(""), _State(first))
    if not has_both:
        before.exported = {name: value for name, value in given.items() if _NAME.fullmatch(name)}
    return {
        "folder": after.folder,
        # After a preparation, the first report is the script's own. Otherwise it may be the command's.
        "path": (before.exported if was_prepared else given).get("PATH", ""),
        "exported": _difference(before.exported, after.exported),
        "unexported": _difference(before.unexported, after.unexported),
        "functions": _difference(before.functions, after.functions),
    }


class _State:
    def __init__(self, text: str) -> None:
        variables: dict[str, dict[str, str]] = {"x": {}, "v": {}}
        others = {}
        for record in text.split("\0"):
            if (kind := record[:1]) not in variables:
                others[kind] = record[1:]
                continue
            name, _, value = record[1:].partition("=")
            if _NAME.fullmatch(name):
                variables[kind][name] = value
        self.folder, self.exported = others.get("d", ""), variables["x"] | _declared(others.get("e", ""))
        self.unexported = {name: value for name, value in variables["v"].items() if name not in self.exported}
        self.functions = _functions(others.get("n", "").split("\n"), others.get("f", ""))


def _declared(text: str) -> dict[str, str]:
    def unescaped(escape: re.Match[bytes]) -> bytes:
        return bytes([int(escape[1], 8) if len(escape[1]) > 1 else _LETTERS.get(escape[1][0], escape[1][0])])

    return {
        name: os.fsdecode(_AS_IN_C.sub(unescaped, os.fsencode(as_in_c)).replace(b"\0", b""))
        if as_in_c
        else _IN_DOUBLE_QUOTES.sub(lambda escape: escape[1], quoted)
        for name, quoted, as_in_c in _DECLARED.findall(text)
        if _NAME.fullmatch(name)
    }


def _functions(names: list[str], text: str) -> dict[str, str]:
    """Both shells begin each with `name () ` at the start of a line."""
    known = set(names)
    heads = [head for head in _FUNCTION_HEAD.finditer(text) if head[1] in known]
    ends = [*(head.start() for head in heads[1:]), len(text)]
    return {
        head[1]: text[head.start() : end].rstrip("\n")
        for head, end in zip(heads, ends, strict=False)
        if _FUNCTION_NAME.fullmatch(head[1])
    }


def _difference(before: Mapping[str, str], after: Mapping[str, str]) -> dict[str, str | None]:
    return {name: after.get(name) for name in {*before, *after} if before.get(name) != after.get(name)}
