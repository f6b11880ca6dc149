"""Reads a server's lists, page by page and within bounds."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from mcp import Client
from mcp.shared.exceptions import MCPError

from codewave.llm.request import ToolSpec
from codewave.mcp.offer import Offer, Prompt
from codewave.mcp.specs import portable_spec

MAX_LISTED = 500
MAX_INSTRUCTION_CHARACTERS = 8000

_SECONDS_FOR_PROMPTS = 10

Warn = Callable[[str], None]


async def offer_of(client: Client, warn: Warn) -> Offer:
    instructions = (client.instructions or "").strip()
    if len(instructions) > MAX_INSTRUCTION_CHARACTERS:
        warn(f"Its instructions are cut off at {MAX_INSTRUCTION_CHARACTERS:,} characters.")
    able = client.server_capabilities
    return Offer(
        await _tools(client, warn) if able.tools else (),
        await _prompts(client, warn) if able.prompts else (),
        instructions[:MAX_INSTRUCTION_CHARACTERS],
    )


async def resources_of(client: Client, warn: Warn) -> dict[str, str]:
    """Their names by address. A template's address has `{parts}` to fill in."""
    if not client.server_capabilities.resources:
        return {}
    found = {str(each.uri): each.name for each in await _pages(client.list_resources, "resources", warn)}
    try:
        templates = await _pages(client.list_resource_templates, "resource_templates", warn)
    except MCPError:  # Many a server has resources and does not know this method.
        return found
    return found | {each.uri_template: each.name for each in templates}


async def _tools(client: Client, warn: Warn) -> tuple[ToolSpec, ...]:
    specs = {}
    for tool in await _pages(client.list_tools, "tools", warn):
        if spec := portable_spec(tool.name, tool.description or "", tool.input_schema):
            specs[tool.name] = spec
        else:
            warn(f"The tool {tool.name} is left out: its schema is larger than 100 kB.")
    return tuple(specs[name] for name in sorted(specs))


async def _prompts(client: Client, warn: Warn) -> tuple[Prompt, ...]:
    """A failure here must not cost the server's tools."""
    try:
        async with asyncio.timeout(_SECONDS_FOR_PROMPTS):
            listed = await _pages(client.list_prompts, "prompts", warn)
    except (MCPError, ValueError, TimeoutError) as error:
        warn(f"Its prompts cannot be listed: {str(error)[:300] or 'it does not answer'}")
        return ()
    return tuple(
        Prompt(
            prompt.name,
            prompt.description or prompt.title or "",
            tuple(argument.name for argument in prompt.arguments or ()),
            tuple(argument.name for argument in prompt.arguments or () if argument.required),
        )
        for prompt in listed
    )


async def _pages(fetch: Callable[..., Awaitable[Any]], field: str, warn: Warn) -> list[Any]:
    found: list[Any] = []
    cursor = None
    for _page in range(MAX_LISTED):
        listing = await fetch(cursor=cursor)
        found += getattr(listing, field)
        if not (cursor := listing.next_cursor) or len(found) > MAX_LISTED:
            break
    if cursor or len(found) > MAX_LISTED:
        warn(f"Its list of {field.replace('_', ' ')} is cut off at {MAX_LISTED} entries or pages.")
    return found[:MAX_LISTED]
