"""The one table of actions. It feeds the keys, their remapping, the palette and the help."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from codewave.commands.table import COMMANDS
from codewave.tui.actions import lending, options, prompting, reading, sessions, tasks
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
    prompt_only: bool = False

    @property
    def summary(self) -> str:
        return self.own_summary or COMMANDS[self.name].summary

    @property
    def usage(self) -> str:
        return COMMANDS[self.name].usage if self.name in COMMANDS else ""


async def _help(app: "CodeWaveApp", _: str) -> None:
    rows = [(a.summary, ", ".join(app.keymap.labels(a.name)[:1]), a.usage) for a in ACTIONS.values()]
    await app.push_screen(HelpDialog(rows))


async def _palette(app: "CodeWaveApp", _: str) -> None:
    picks = [
        Pick(a.name, a.summary, "  ".join([*app.keymap.labels(a.name), *a.usage.split()[:1]]))
        for a in ACTIONS.values()
        if a.name != "palette"
    ]
    await app.pick(Picker("Actions", picks), app.perform)


ACTIONS = {
    action.name: action
    for action in (
        Action("submit", prompting.submit, ("enter",), "Send, or queue during a turn", prompt_only=True),
        Action("steer", prompting.steer, ("ctrl+s",), prompt_only=True),
        Action("newline", prompting.newline, ("ctrl+j", "shift+enter"), "Start a new line", prompt_only=True),
        Action("up", prompting.up, ("up",), "Take back a queued message, or recall", prompt_only=True),
        Action("down", prompting.down, ("down",), "Recall a later prompt", prompt_only=True),
        Action("editor", lending.editor, ("ctrl+g",), prompt_only=True),
        Action("cancel", prompting.cancel, ("escape",)),
        Action("interrupt", prompting.interrupt, ("ctrl+c",), "Clear the box, else stop; twice quits"),
        Action("background", tasks.background, ("ctrl+b",)),
        Action("tasks", tasks.show, ("ctrl+t",)),
        Action("approvals", tasks.approvals, ("ctrl+o",)),
        Action("workflow", tasks.workflow),
        Action("shell", lending.shell),
        Action("mode", options.mode, ("shift+tab",)),
        Action("model", options.model),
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
        Action("palette", _palette, ("ctrl+p",)),
        Action("help", _help, ("f1",)),
        Action("suspend", lending.suspend, ("ctrl+z",)),
        Action("quit", sessions.leave, ("ctrl+q",)),
        Action("bashes", tasks.bashes),
    )
}
