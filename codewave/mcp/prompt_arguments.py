"""Reads what was typed after a prompt's command: values in order, or as `name=value`."""

from codewave.base.patterns import lazy_pattern
from codewave.mcp.offer import Prompt

# Not a shell's rules: a backslash or the apostrophe in "don't" is just text.
_WORD = lazy_pattern(r"""(?:([\w-]+)=)?(?:"([^"]*)"(?!\S)|'([^']*)'(?!\S)|(\S*))""")


def usage(prompt: Prompt) -> str:
    return " ".join(name if name in prompt.required else f"[{name}]" for name in prompt.arguments)


def read_arguments(prompt: Prompt, typed: str) -> dict[str, str]:
    """In the order typed. Words beyond the last argument join it, so that a sentence needs no quotes."""
    words = [word for word in _WORD.finditer(typed) if word[0]]
    free = [name for name in prompt.arguments if all(word[1] != name for word in words)]
    values: dict[str, str] = {}
    last, end = "", 0
    for word in words:
        value = word[word.lastindex or 0]
        if word[1] in prompt.arguments:
            values[last := word[1]] = value
        elif free:
            values[last := free.pop(0)] = word[0] if word[1] else value
        elif last:
            values[last] += typed[end : word.end()]
        end = word.end()
    return values
