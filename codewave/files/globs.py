"""The glob syntax that searches and permission rules share.

A shell-style library would weaken deny rules unseen: it reads `**.env` as `*.env`, and `{a` as a name.
"""

import re

from codewave.base.patterns import lazy_pattern

_TOKEN = lazy_pattern(r"\\.|(?<![^/{,])(?:\*\*/)+|\*+|\[[!^]?[^\]/]+\]|.", re.DOTALL)
_SPECIAL = lazy_pattern(r"[\\*?\[\]{}]")
_BRACKETS = lazy_pattern(r"\\.|\[[\[\]]\]|\[\[[^\]/]+\]\]|\[[^\]/]+\]")


def translate(glob: str) -> str:
    """A regular expression for paths. `*`, `?` and `[a-z]` stay within a name; `**` does not."""
    parts, depth = [], 0
    for token in _TOKEN.findall(glob):
        if token == "{" or (depth and token in ",}"):
            depth += {"{": 1, ",": 0, "}": -1}[token]
            parts.append({"{": "(?:", ",": "|", "}": ")"}[token])
        elif token.startswith("*"):
            parts.append("(?:.*/)?" if token.endswith("/") else "[^/]*" if token == "*" else ".*")
        elif token.startswith("[") and len(token) > 1:
            negated = token[1] in "!^"
            members = "".join(c if c == "-" else re.escape(c) for c in token[1 + negated : -1])
            parts.append(f"[{'^/' * negated}{members}]")
        else:
            parts.append("[^/]" if token == "?" else re.escape(token[-1]))
    expression = f"(?s:{''.join(parts)})"
    try:
        re.compile(expression)
    except (re.error, RecursionError):
        raise ValueError("a brace is not closed, or a range runs backwards") from None
    return expression


def escape(path: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", path)


def split_fixed(glob: str) -> tuple[str, str]:
    """The leading folders that hold no wildcard, with their last slash, and the rest."""
    special = _SPECIAL.search(glob)
    cut = glob.rfind("/", 0, special.start() if special else len(glob)) + 1
    return glob[:cut], glob[cut:]


def readings(glob: str) -> list[str]:
    """The globs that a search may mean by it. Not for rules, which must mean one thing.

    Folders are really named `[lang]` and `{{name}}`, and `*.js,*.ts` is a common way to write a list.
    """
    if "{" in glob:
        written = [glob, re.sub(r"(?<!\\)[{}]", r"\\\g<0>", glob)]
    else:
        written = list(dict.fromkeys([glob, *re.split(r"(?:, *| +)(?=\S*\*)", glob)]))
    return [_BRACKETS.sub(_set_or_name, text) for text in written]


def _set_or_name(found: re.Match[str]) -> str:
    text = found[0]
    if text.startswith("\\"):
        return text
    if text in ("[[]", "[]]"):
        return escape(text[1])
    name = escape(text).replace(",", "\\,")
    try:
        translate(text)
    except ValueError:  # As a set, `[user-id]` has a range that runs backwards.
        return name
    return f"{{{text},{name}}}"
