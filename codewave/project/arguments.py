"""Puts what was typed after a command's name into its text."""

import re

from codewave.base.patterns import lazy_pattern
from codewave.errors import UsageError

MAX_EXPANDED_CHARACTERS = 10_000_000

_ALL = lazy_pattern(r"\$(ARGUMENTS)\b")
# "$5.00", "$1,000" and "$10" are prices, and within an awk program `$2` is a field.
_ALL_OR_ONE = lazy_pattern(r"\$(ARGUMENTS\b|[1-9](?![.,]?\d))")
_AWK_PROGRAM = lazy_pattern(
    r"""\b[gmn]?awk(?: +-[Fv] *(?:'[^'\n]{0,80}'|[^\s']\S{0,80})){0,9} +('[^']{0,4000}')"""
)
# Not a shell's rules: a backslash or the apostrophe in "don't" is just text.
_WORD = lazy_pattern(r""""([^"]*)"(?!\S)|'([^']*)'(?!\S)|(\S+)""")


def fill_in(template: str, arguments: str, numbered: bool = True) -> str:
    """`$ARGUMENTS` is all of them and, if `numbered`, `$1` to `$9` are their words. None is dropped."""
    arguments = arguments.strip()
    words = [word[word.lastindex or 0] for _, word in zip(range(10), _WORD.finditer(arguments), strict=False)]
    values = {"ARGUMENTS": arguments} | {str(number): word for number, word in enumerate(words, 1)}
    fields = {at for awk in _AWK_PROGRAM.finditer(template) for at in range(*awk.span(1))}
    placeholder = _ALL_OR_ONE if numbered else _ALL

    def name_of(found: re.Match[str]) -> str:
        return "" if found[1].isdigit() and found.start() in fields else found[1]

    used = [name_of(found) for found in placeholder.finditer(template)]
    if sum(len(values.get(name, "")) for name in used) > MAX_EXPANDED_CHARACTERS:
        raise UsageError("The prompt would be longer than 10 million characters.", "Give shorter arguments.")
    # A number without a word stays, since it may be part of a script or a price.
    text = placeholder.sub(lambda found: values.get(name_of(found), found[0]), template)
    if "ARGUMENTS" in used or all(str(number) in used for number in range(1, len(words) + 1)):
        return text
    return f"{text}\n\nArguments: {arguments}"
