"""The one table of actions. It feeds the keys, their remapping, the palette and the help."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from codewave.protocol.slash import COMMANDS
from codewave.tui.actions import files, lending, options, prompting, reading, sessions, tasks
from codewave.tui.dialogs.help import HelpDialog
from codewave.tui.dialogs.picker import Pick, Picker

if TYPE_CHECKING:
    from codewave.tui.app import CodeWaveApp


@dataclass(frozen=True)
class Action:
    """`run` gets the slash command's argument. An action named like a command takes its summary."""

    name: str
    run: Callable[["CodeWaveApp", str], Awaitable[object] | object]
    keys: tuple[str, ...] = ()
    own_summary: str = ""
    keys_work: Literal["anywhere", "at the prompt", "in the editor"] = "anywhere"

    @property
    def summary(self) -> str:
        return self.own_summary or COMMANDS[self.name].summary

    @property
    def usage(self) -> str:
        return COMMANDS[self.name].usage if self.name in COMMANDS else ""


async def _help(app: "CodeWaveApp", _: str) -> None:
    rows = [(a.summary, ", ".join(app.keymap.labels(a.name)[:1]), a.usage) for a in ACTIONS.values()]
    rows += [(own.summary, "", own.usage) for own in app.link.own_commands.values()]
    await app.push_screen(HelpDialog(rows))


async def _palette(app: "CodeWaveApp", _: str) -> None:
    picks = [
        Pick(a.name, a.summary, "  ".join([*app.keymap.labels(a.name), *a.usage.split()[:1]]))
        for a in ACTIONS.values()
        if a.name != "palette"
    ]
    picks += [Pick(own.name, own.summary, f"/{own.name}") for own in app.link.own_commands.values()]

    async def run(name: str) -> None:
        if name in ACTIONS:
            await app.perform(name)
        else:  # It may want arguments.
            app.panes.leave()
            app.composer.box.insert(f"/{name} ", (0, 0))

    await app.pick(Picker("Actions", picks), run)


ACTIONS = {
    action.name: action
    for action in (
        Action(
            "submit", prompting.submit, ("enter",), "Send, or queue during a turn", keys_work="at the prompt"
        ),
        Action("steer", prompting.steer, ("ctrl+s",), keys_work="at the prompt"),
        Action(
            "newline",
            prompting.newline,
            ("ctrl+j", "shift+enter", "alt+enter"),
            "Start a new line",
            keys_work="at the prompt",
        ),
        Action(
            "up", prompting.up, ("up",), "Take back a queued message, or recall", keys_work="at the prompt"
        ),
        Action("down", prompting.down, ("down",), "Recall a later prompt", keys_work="at the prompt"),
        Action("editor", lending.editor, ("ctrl+g",), keys_work="at the prompt"),
        Action("cancel", prompting.cancel, ("escape",)),
        Action("interrupt", prompting.interrupt, ("ctrl+c",), "Clear the box, else stop; twice quits"),
        Action("background", tasks.background, ("ctrl+b",)),
        Action("tasks", tasks.show, ("ctrl+t",)),
        Action("approvals", tasks.approvals, ("ctrl+o",)),
        Action("workflow", tasks.workflow),
        Action("shell", lending.shell),
        Action("mode", options.mode, ("shift+tab",)),
        Action("model", options.model),
        Action("effort", options.effort),
        Action("setup", options.setup),
        Action("compact", sessions.compact),
        Action("cost", sessions.cost),
        Action("mcp", options.mcp),
        Action("theme", options.theme),
        Action("clear", sessions.clear),
        Action("resume", sessions.resume, ("ctrl+r",)),
        Action("browse", reading.browse, ("tab",), "Move between prompt and conversation"),
        Action("page_up", reading.page_up, ("pageup",), "Scroll the conversation up"),
        Action("page_down", reading.page_down, ("pagedown",), "Scroll the conversation down"),
        Action("end", reading.end, ("ctrl+l", "ctrl+end")),
        Action("find", reading.find, ("ctrl+f",)),
        Action("copy", reading.copy),
        Action("export", reading.export),
        Action("files", files.tree, ("f2",)),
        Action("edit", files.edit, ("f3",)),
        Action("changes", files.changes, ("f4",)),
        Action("open", files.open_file, ("ctrl+n",)),
        Action("rewind", files.rewind),
        Action("save", files.save, ("ctrl+s",), keys_work="in the editor"),
        Action("find_in_file", files.find, ("ctrl+f",), keys_work="in the editor"),
        Action("goto", files.go_to_line, ("ctrl+g",), keys_work="in the editor"),
        Action("close", files.close, ("ctrl+w",), keys_work="in the editor"),
        Action("next_file", files.next_file, ("f6", "ctrl+pagedown"), keys_work="in the editor"),
        Action("previous_file", files.previous_file, ("shift+f6", "ctrl+pageup"), keys_work="in the editor"),
        Action("undo", files.undo, ("ctrl+z",), "Undo in the editor", "in the editor"),
        Action("redo", files.redo, ("ctrl+y",), "Redo in the editor", "in the editor"),
        Action("palette", _palette, ("ctrl+p",)),
        Action("help", _help, ("f1",)),
        Action("suspend", lending.suspend, ("ctrl+z",)),
        Action("quit", sessions.leave, ("ctrl+q",)),
        Action("bashes", tasks.bashes),
    )
}
OF_EDITOR = {name for name, action in ACTIONS.items() if action.keys_work == "in the editor"}
