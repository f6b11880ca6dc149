"""What front ends know of MCP servers: their prompts, which are slash commands, and their resources."""

from codewave.base.patterns import lazy_pattern
from codewave.events import Event, Frozen
from codewave.protocol.requests import Request
from codewave.protocol.slash import SlashCommand

PROMPT_PREFIX = "/mcp__"

# `@SERVER:URI`. The URI's scheme tells it from `@file:12`.
_RESOURCE = lazy_pattern(r"(?<![^\s(\[])@([\w-]{1,30}):([A-Za-z][\w+.-]{0,40}:\S{1,2000})")


class CommandsChanged(Event):
    """The commands beyond the built-in ones, now that a server's prompts have changed."""

    commands: dict[str, SlashCommand]


class Resource(Frozen):
    """`mention` is without its `@`."""

    mention: str
    name: str


class ListResources(Request[tuple[Resource, ...]]):
    """Those of the servers that are connected and answer soon."""


class CompleteArgument(Request[tuple[str, ...]]):
    """What could stand for the last word of a line that names a server's prompt."""

    line: str


def mentioned_resources(text: str) -> list[tuple[str, str]]:
    """Each as a server and a URI, which may end in the sentence's punctuation."""
    return list(dict.fromkeys(_RESOURCE.findall(text)))
