"""Puts what was typed after a command's name into its text."""

import re

from codewave.errors import UsageError

MAX_EXPANDED_CHARACTERS = 10_000_000

# "$5.00", "$1,000" and "$10" are prices.
_PLACEHOLDER = re.compile(r"\$(ARGUMENTS\b|[1-9](?![.,]?\d))")
# Not a shell's rules: a backslash or the apostrophe in "don't" is just text.
_WORD = re.compile(r""""([^"]*)"(?!\S)|'([^']*)'(?!\S)|(\S+)""")


def fill_in(template: str, arguments: str) -> str:
    """`$ARGUMENTS` is all of them, and `$1` to `$9` are their words. None that was typed is dropped."""
    arguments = arguments.strip()
    words = [word[word.lastindex or 0] for _, word in zip(range(10), _WORD.finditer(arguments), strict=False)]
    values = {"ARGUMENTS": arguments} | {str(number): word for number, word in enumerate(words, 1)}
    used = _PLACEHOLDER.findall(template)
    if sum(len(values.get(name, "")) for name in used) > MAX_EXPANDED_CHARACTERS:
        raise UsageError("The prompt would be longer than 10 million characters.", "Give shorter arguments.")
    # A number without a word stays, since it may be part of a script, such as `awk '{print $2}'`.
    text = _PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), template)
    if "ARGUMENTS" in used or all(str(number) in used for number in range(1, len(words) + 1)):
        return text
    return f"{text}\n\nArguments: {arguments}"
