"""Commands that run other commands."""

import itertools
import os
import re

from codewave.base.values import dataclass
from codewave.permissions.words import UNKNOWN, Word

Words = tuple[Word, ...]


@dataclass(frozen=True)
class _Syntax:
    """Expressions for the options without a value, and for those with one. Any other is not understood."""

    flags: str = "--"
    valued: str = "(?!)"
    operands: int = 0


_WRAPPERS = {
    "builtin": _Syntax(),
    "command": _Syntax("-p"),
    "doas": _Syntax("-n", "-u"),
    "env": _Syntax("-i|-|--ignore-environment", "-u|--unset"),
    "exec": _Syntax(),
    "nice": _Syntax(r"-\d+", "-n|--adjustment"),
    "nohup": _Syntax(),
    "setsid": _Syntax("-[fw]+"),
    "stdbuf": _Syntax(valued="-[ioe]"),
    "sudo": _Syntax("-[nEH]+", "-[ug]"),
    "time": _Syntax("-[pv]"),
    "timeout": _Syntax("-v|--foreground|--preserve-status", "-[ks]|--signal|--kill-after", operands=1),
    "xargs": _Syntax("-[0rtx]+|--null|--no-run-if-empty", "-[nPLId]|--max-args|--max-procs"),
}
_SHELLS = {"bash", "sh", "dash", "zsh", "ksh"}
_FIND_ACTIONS = {"-exec", "-execdir", "-ok", "-okdir"}


@dataclass(frozen=True)
class Wrapped:
    """What a command runs. It is `transparent` if it does nothing else that needs leave."""

    commands: tuple[Words, ...] = ()
    script: str | None = None
    transparent: bool = True
    understood: bool = True


def unwrap(words: Words) -> Wrapped | None:
    name, arguments = os.path.basename(words[0].text), words[1:]
    # `./env` is whatever the project put there.
    transparent = words[0].text in (name, f"/usr/bin/{name}", f"/bin/{name}") and name not in ("sudo", "doas")
    if name == "find":
        commands = _find_actions(arguments)
        return Wrapped(commands, transparent=False) if commands else None
    if name == "eval":
        script = " ".join(word.text for word in arguments)
        return Wrapped((), script, transparent, all(word.literal for word in arguments))
    if name in _SHELLS:
        for index, (option, text) in enumerate(itertools.pairwise(arguments)):
            if re.fullmatch(r"-[a-z]*c[a-z]*", option.text):
                plain = index == 0 and name in ("bash", "sh") and re.fullmatch("-[eux]*c", option.text)
                return Wrapped((), text.text, transparent and bool(plain), text.literal)
        texts = [word.text for word in arguments]
        # Its script comes on standard input.
        if all(text.startswith("-") for text in texts) or texts[0] in ("-s", "/dev/stdin"):
            return Wrapped(understood=False)
    if name not in _WRAPPERS or (name == "command" and arguments and arguments[0].text in ("-v", "-V")):
        return None
    start = _command_start(_WRAPPERS[name], arguments)
    if start is None:
        return Wrapped(understood=False)
    if not (inner := arguments[start:]):
        return None
    if name == "xargs":
        inner = _with_input(arguments[:start], inner)
    return Wrapped((inner,), transparent=transparent)


def _command_start(syntax: _Syntax, arguments: Words) -> int | None:
    index = 0
    while index < len(arguments) and (option := arguments[index].text).startswith("-"):
        index += 1
        if option == "--":
            break
        if re.fullmatch(syntax.valued, option):
            index += 1
        elif not re.fullmatch(syntax.flags, option) and not re.match(syntax.valued, option):
            return None
    index += syntax.operands
    return index if all(word.literal for word in arguments[:index]) else None


def _with_input(options: Words, command: Words) -> Words:
    """xargs adds its input to the command, or with -I puts it in the place of a marker."""
    texts = [word.text for word in options]
    markers = [text[2:] or texts[index + 1] for index, text in enumerate(texts) if text.startswith("-I")]
    return (*(_filled(command, markers[-1]) if markers else command), UNKNOWN)


def _find_actions(arguments: Words) -> tuple[Words, ...]:
    commands = []
    rest = iter(arguments)
    for word in rest:
        if word.text in _FIND_ACTIONS:
            command = tuple(itertools.takewhile(lambda part: part.text not in (";", "+"), rest))
            commands.append(_filled(command, "{}"))
    return tuple(filter(None, commands))


def _filled(command: Words, marker: str) -> Words:
    return tuple(Word(word.text, known=False) if marker in word.text else word for word in command)
