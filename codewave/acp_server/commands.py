"""The slash commands that work in an editor. The core carries out all but `/tasks` and `/help`."""

from codewave.acp_server import tasks
from codewave.acp_server.stdio import Json
from codewave.base.markdown import code, escaped
from codewave.protocol.client import Client
from codewave.protocol.requests import Submit
from codewave.protocol.slash import COMMANDS, SlashCommand, parse

_BUILT_IN = (
    SlashCommand(
        "tasks", "List the background tasks; /tasks ID shows one, /tasks stop ID stops it", "[ID | stop ID]"
    ),
    *(COMMANDS[name] for name in ("background", "cancel", "steer", "workflow")),
    *(COMMANDS[name] for name in ("model", "mode", "effort", "compact", "cost", "mcp")),
    SlashCommand("help", "List the commands"),
)


def announcement(client: Client) -> list[Json]:
    return [
        {"name": command.name, "description": command.summary}
        | ({"input": {"hint": command.argument}} if command.argument else {})
        for command in _available(client)
    ]


async def submit(client: Client, line: Submit) -> str | None:
    """A command's answer as Markdown. None says that the line is queued."""
    invocation = parse(line.text, client.snapshot.own_commands)
    if invocation and invocation.command.name == "tasks":
        return await tasks.view(client, invocation.argument)
    if invocation and invocation.command.name == "help":
        return "\n".join(f"- {code(c.usage)} {escaped(c.summary)}" for c in _available(client))
    if (answer := await client.request(line)) is None:
        return None
    return answer.text if answer.is_markdown else escaped(answer.text)


def _available(client: Client) -> list[SlashCommand]:
    return [*_BUILT_IN, *client.snapshot.own_commands.values()]
