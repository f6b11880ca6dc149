"""The slash commands, and what a submitted line asks for."""

import difflib
import re
from collections.abc import Mapping
from dataclasses import dataclass

from codewave.errors import UsageError


@dataclass(frozen=True)
class Command:
    """`argument` is in brackets where it may be left out."""

    name: str
    summary: str
    argument: str = ""

    @property
    def usage(self) -> str:
        return f"/{self.name} {self.argument}".rstrip()

    @property
    def needs_argument(self) -> bool:
        return bool(self.argument) and not self.argument.startswith("[")


COMMANDS = {
    command.name: command
    for command in (
        Command("tasks", "Show the background tasks", "[ID]"),
        Command("background", "Send running work to the background"),
        Command("cancel", "Stop the turn and your own commands"),
        Command("steer", "Add a message to the running turn", "TEXT"),
        Command("approvals", "Answer a waiting approval"),
        Command("workflow", "Start a saved workflow", "[NAME]"),
        Command("shell", "Lend the terminal to a command", "[COMMAND]"),
        Command("clear", "Start a new conversation"),
        Command("resume", "Return to an earlier conversation", "[ID]"),
        Command("model", "Show or change the model", "[PROVIDER:NAME]"),
        Command("mode", "Change the permission mode", "[MODE]"),
        Command("effort", "Show or change the reasoning effort", "[LEVEL]"),
        Command("compact", "Summarise the conversation so far", "[INSTRUCTIONS]"),
        Command("cost", "Show the tokens and their cost"),
        Command("mcp", "List the MCP servers and their tools"),
        Command("setup", "Choose a provider and a model"),
        Command("find", "Search the conversation", "[TEXT]"),
        Command("end", "Go to the end of the conversation"),
        Command("copy", "Copy the last reply, or all, as Markdown", "[all]"),
        Command("export", "Save the conversation as Markdown", "[FILE]"),
        Command("editor", "Write the prompt in $EDITOR"),
        Command("files", "Show or hide the file tree"),
        Command("edit", "Show or hide the open files"),
        Command("changes", "Show or hide the agent's changes"),
        Command("open", "Find and open a file", "[PATH[:LINE]]"),
        Command("rewind", "Go back to an earlier prompt"),
        Command("save", "Save the open file"),
        Command("find_in_file", "Search the open file", "[TEXT]"),
        Command("goto", "Go to a line of the open file", "[LINE]"),
        Command("close", "Close the open file, or a pane"),
        Command("next_file", "Go to the next open file"),
        Command("previous_file", "Go to the previous open file"),
        Command("theme", "Choose the colours", "[NAME]"),
        Command("palette", "Search all actions"),
        Command("help", "List the keys and commands"),
        Command("suspend", "Suspend the app; tasks run on"),
        Command("quit", "Quit"),
        Command("bashes", "Deprecated: use /tasks"),
    )
}


@dataclass(frozen=True)
class Invocation:
    command: Command
    argument: str


def parse(line: str, own: Mapping[str, Command] | None = None) -> Invocation | None:
    """The slash command in a line, or None for a prompt, such as one that starts with `/etc/hosts`."""
    if not (match := re.fullmatch(r"/([A-Za-z][\w-]*)(?:\s+(.*))?", line.rstrip(), re.DOTALL)):
        return None
    name, argument = match[1].lower(), match[2] or ""
    known = {**(own or {}), **COMMANDS}
    if name not in known:
        nearest = difflib.get_close_matches(name, known, 1)
        remedy = f"Did you mean /{nearest[0]}?" if nearest else "/help lists them."
        raise UsageError(f"There is no command /{name}.", f"{remedy} A space in front sends it as text.")
    command = known[name]
    if command.needs_argument and not argument:
        raise UsageError(f"/{name} needs more.", f"Type {command.usage}.")
    if argument and not command.argument:
        raise UsageError(f"/{name} takes nothing after it.", "Type it alone.")
    return Invocation(command, argument)


def completions(prefix: str, own: Mapping[str, Command] | None = None) -> list[Command]:
    """The commands whose names start so, an exact match first."""
    prefix = prefix.lower()
    found = [
        command for command in (*COMMANDS.values(), *(own or {}).values()) if command.name.startswith(prefix)
    ]
    return sorted(found, key=lambda command: command.name != prefix)
