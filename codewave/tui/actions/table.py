"""The one table of actions. It feeds the keys, their remapping, the palette and the help."""

from collections.abc import Awaitable, Callable
from typing import Literal

from codewave.base.values import dataclass
from codewave.protocol.slash import COMMANDS
from codewave.tui.conversations import Conversations
from codewave.tui.dialogs.help import HelpDialog
from codewave.tui.dialogs.picker import Pick, Picker
from codewave.tui.keymap import Keymap
from codewave.tui.prompt.box import PromptBox
from codewave.tui.reporter import Reporter


@dataclass(frozen=True)
class Action:
    """One that is named like a slash command has its summary, and takes its argument."""

    name: str
    keys: tuple[str, ...] = ()
    own_summary: str = ""
    keys_work: Literal["anywhere", "at the prompt", "in the editor"] = "anywhere"

    @property
    def summary(self) -> str:
        return self.own_summary or COMMANDS[self.name].summary

    @property
    def takes_argument(self) -> bool:
        return self.name in COMMANDS and bool(COMMANDS[self.name].argument)

    @property
    def usage(self) -> str:
        return COMMANDS[self.name].usage if self.name in COMMANDS else ""


ACTIONS = {
    action.name: action
    for action in (
        Action("submit", ("enter",), "Send, or queue during a turn", "at the prompt"),
        Action("steer", ("ctrl+s",), keys_work="at the prompt"),
        Action("newline", ("ctrl+j", "shift+enter", "alt+enter"), "Start a new line", "at the prompt"),
        Action("up", ("up",), "Take back a queued message, or recall", "at the prompt"),
        Action("down", ("down",), "Recall a later prompt", "at the prompt"),
        Action("editor", ("ctrl+g",), keys_work="at the prompt"),
        Action("paste", ("ctrl+v",), "Paste an image from the clipboard", "at the prompt"),
        Action("leave_out", ("alt+x",), "Send the prompt without the open file", "at the prompt"),
        Action("cancel", ("escape",)),
        Action("interrupt", ("ctrl+c",), "Clear the box, else stop; twice quits"),
        Action("background", ("ctrl+b",)),
        Action("tasks", ("ctrl+t",)),
        Action("approvals", ("ctrl+o",)),
        Action("workflow"),
        Action("shell"),
        Action("mode", ("shift+tab",)),
        Action("permissions"),
        Action("model"),
        Action("effort"),
        Action("setup"),
        Action("compact"),
        Action("cost"),
        Action("mcp"),
        Action("theme"),
        Action("new"),
        Action("fork"),
        Action("rename"),
        Action("clear"),
        Action("sessions", ("f5",)),
        Action("merge"),
        Action("resume", ("ctrl+r",)),
        Action("browse", ("tab",), "Move between prompt and conversation"),
        Action("page_up", ("pageup",), "Scroll the conversation up"),
        Action("page_down", ("pagedown",), "Scroll the conversation down"),
        Action("end", ("ctrl+l", "ctrl+end")),
        Action("find", ("ctrl+f",)),
        Action("copy"),
        Action("export"),
        Action("files", ("f2",)),
        Action("edit", ("f3",)),
        Action("changes", ("f4",)),
        Action("commit"),
        Action("search"),
        Action("languages"),
        Action("problems", ("f8",)),
        Action("definition", ("f12",), keys_work="in the editor"),
        Action("references", ("shift+f12",), keys_work="in the editor"),
        Action("symbols", ("alt+o",), keys_work="in the editor"),
        Action("hover", ("f9",), keys_work="in the editor"),
        Action("back", ("alt+left",), keys_work="in the editor"),
        Action("complete", ("ctrl+space",), "Complete the name in the editor", "in the editor"),
        Action("replace", ("ctrl+r",), keys_work="in the editor"),
        Action("open", ("ctrl+n",)),
        Action("rewind"),
        Action("save", ("ctrl+s",), keys_work="in the editor"),
        Action("find_in_file", ("ctrl+f",), keys_work="in the editor"),
        Action("goto", ("ctrl+g",), keys_work="in the editor"),
        Action("close", ("ctrl+w",), keys_work="in the editor"),
        Action("next_file", ("f6", "ctrl+pagedown"), keys_work="in the editor"),
        Action("previous_file", ("shift+f6", "ctrl+pageup"), keys_work="in the editor"),
        Action("undo", ("ctrl+z",), "Undo in the editor", "in the editor"),
        Action("redo", ("ctrl+y",), "Redo in the editor", "in the editor"),
        Action("palette", ("ctrl+p",)),
        Action("help", ("f1",)),
        Action("suspend", ("ctrl+z",)),
        Action("detach"),
        Action("quit", ("ctrl+q",)),
        Action("bashes"),
    )
}
# What else people call them, for the palette.
_OTHER_WORDS = {
    "changes": "diff git status review stage unstage hunk revert comment branch modified",
    "commit": "git stage message",
    "merge": "git branch diff",
    "rewind": "undo restore revert checkpoint",
    "search": "grep find ripgrep regex rename",
    "open": "goto quick fuzzy",
    "files": "explorer sidebar folder",
    "problems": "diagnostics lint lsp",
    "languages": "lsp",
    "definition": "lsp jump declaration",
    "references": "lsp usages callers",
    "symbols": "lsp outline function class",
    "hover": "lsp signature docs",
    "complete": "lsp autocomplete suggest",
    "paste": "screenshot picture attach",
    "mode": "auto plan sandbox bypass",
    "permissions": "allow deny",
    "tasks": "jobs processes logs",
    "theme": "dark light color",
    "cost": "usage price",
    "resume": "history continue",
    "shell": "terminal",
    "quit": "exit",
}
OF_EDITOR = {name for name, action in ACTIONS.items() if action.keys_work == "in the editor"}


@dataclass
class Menus:
    conversations: Conversations
    keymap: Keymap
    box: PromptBox
    ui: Reporter
    perform: Callable[[str], Awaitable[None]]

    async def help(self) -> None:
        rows = [(a.summary, ", ".join(self.keymap.labels(a.name)[:1]), a.usage) for a in ACTIONS.values()]
        rows += [(own.summary, "", own.usage) for own in self.conversations.snapshot.own_commands.values()]
        await self.ui.pick(HelpDialog(rows))

    async def palette(self) -> None:
        picks = [
            Pick(
                a.name,
                a.summary,
                "  ".join([*self.keymap.labels(a.name), *a.usage.split()[:1]]),
                _OTHER_WORDS.get(a.name, ""),
            )
            for a in ACTIONS.values()
            if a.name != "palette"
        ]
        own_commands = self.conversations.snapshot.own_commands.values()
        picks += [Pick(own.name, own.summary, f"/{own.name}") for own in own_commands]

        async def run(name: str) -> None:
            if name in ACTIONS:
                await self.perform(name)
            else:  # It may want arguments.
                self.box.take_focus()
                self.box.insert(f"/{name} ", (0, 0))

        await self.ui.pick(Picker("Actions", picks), run)
