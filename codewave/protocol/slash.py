"""The slash commands, and what a submitted line asks for."""

import difflib
import re
from collections.abc import Mapping

from codewave.base.values import dataclass
from codewave.errors import UsageError


@dataclass(frozen=True)
class SlashCommand:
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
        SlashCommand("tasks", "Show the background tasks", "[ID]"),
        SlashCommand("background", "Send running work to the background"),
        SlashCommand("cancel", "Stop the turn and your own commands"),
        SlashCommand("steer", "Add a message to the running turn", "TEXT"),
        SlashCommand("approvals", "Answer a waiting approval"),
        SlashCommand("workflow", "Start a saved workflow", "[NAME]"),
        SlashCommand("shell", "Lend the terminal to a command", "[COMMAND]"),
        SlashCommand("clear", "Start a new conversation"),
        SlashCommand("new", "Start another conversation, and leave this one working", "[--worktree [NAME]]"),
        SlashCommand("fork", "Start another conversation from this one's history"),
        SlashCommand("rename", "Name this conversation", "NAME"),
        SlashCommand("sessions", "Show all conversations"),
        SlashCommand("merge", "Bring a worktree's work back", "[NAME]"),
        SlashCommand("detach", "Leave, and let the work go on"),
        SlashCommand("resume", "Return to an earlier conversation", "[ID]"),
        SlashCommand("model", "Show or change the model", "[PROVIDER:NAME]"),
        SlashCommand("mode", "Change the permission mode", "[MODE]"),
        SlashCommand("permissions", "List, add or remove rules", "[allow|ask|deny|remove RULE]"),
        SlashCommand("effort", "Show or change the reasoning effort", "[LEVEL]"),
        SlashCommand("compact", "Summarise the conversation so far", "[INSTRUCTIONS]"),
        SlashCommand("cost", "Show the tokens and their cost"),
        SlashCommand("mcp", "List the MCP servers, or log in to one", "[login|logout NAME]"),
        SlashCommand("setup", "Choose a provider and a model"),
        SlashCommand("find", "Search the conversation", "[TEXT]"),
        SlashCommand("end", "Go to the end of the conversation"),
        SlashCommand("copy", "Copy the last reply, or all, as Markdown", "[all]"),
        SlashCommand("export", "Save the conversation as Markdown", "[FILE]"),
        SlashCommand("editor", "Write the prompt in $EDITOR"),
        SlashCommand("files", "Show or hide the file tree"),
        SlashCommand("edit", "Show or hide the open files"),
        SlashCommand("changes", "Review the changes"),
        SlashCommand("commit", "Commit what is staged"),
        SlashCommand("search", "Search the project, or replace in it", "[TEXT]"),
        SlashCommand("languages", "List the language servers, or let them start"),
        SlashCommand("problems", "List the open files' errors and warnings"),
        SlashCommand("definition", "Go to the definition"),
        SlashCommand("references", "List the references"),
        SlashCommand("symbols", "Go to a symbol of the open file"),
        SlashCommand("hover", "Show a name's type and documentation"),
        SlashCommand("back", "Return from a jump"),
        SlashCommand("replace", "Replace in the open file"),
        SlashCommand("open", "Find and open a file", "[PATH[:LINE]]"),
        SlashCommand("rewind", "Go back to an earlier prompt"),
        SlashCommand("save", "Save the open file"),
        SlashCommand("find_in_file", "Search the open file", "[TEXT]"),
        SlashCommand("goto", "Go to a line of the open file", "[LINE]"),
        SlashCommand("close", "Close the open file, or a pane"),
        SlashCommand("next_file", "Go to the next open file"),
        SlashCommand("previous_file", "Go to the previous open file"),
        SlashCommand("theme", "Choose the colours", "[NAME]"),
        SlashCommand("palette", "Search all actions"),
        SlashCommand("help", "List the keys and commands"),
        SlashCommand("suspend", "Suspend the app; the work goes on"),
        SlashCommand("quit", "Quit"),
        SlashCommand("bashes", "Deprecated: use /tasks"),
    )
}


@dataclass(frozen=True)
class Invocation:
    command: SlashCommand
    argument: str


def parse(line: str, own: Mapping[str, SlashCommand] | None = None) -> Invocation | None:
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


def completions(prefix: str, own: Mapping[str, SlashCommand] | None = None) -> list[SlashCommand]:
    """The commands whose names start so, an exact match first. A server's prompt is found by its own too."""
    prefix = prefix.lower()
    found = [
        command
        for command in (*COMMANDS.values(), *(own or {}).values())
        if command.name.startswith(prefix) or f"__{prefix}" in command.name
    ]
    return sorted(found, key=lambda command: command.name != prefix)
