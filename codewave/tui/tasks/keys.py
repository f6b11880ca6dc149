"""The dialog's keys, and the buttons that name them."""

from collections.abc import Mapping

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import HorizontalGroup, VerticalGroup
from textual.content import Content
from textual.widgets import Button

from codewave.records import BackgroundTask, WorkflowStep

_TASK_KEYS = {"stop": "s", "keep": "k", "type": "i", "again": "r", "ask": "a", "copy": "c"}
_VIEW_KEYS = {"open": "enter", "find": "slash", "pick": "o", "follow": "f", "back": "escape"}
_SHOWN_AS = {"enter": "Enter", "escape": "Esc"}

# With priority, each key takes effect before the next is routed, so typing ahead is safe.
KEYS = {
    action: Binding(key, action, key_display=_SHOWN_AS.get(key), priority=True)
    for action, key in (_TASK_KEYS | _VIEW_KEYS).items()
}


def task_offers(task: BackgroundTask, step: WorkflowStep | None, *, can_ask: bool) -> dict[str, str]:
    """What can be done to a task now: each action's label."""
    shell = task.type == "shell"
    labels = {
        "stop": (task.running or task.is_lost_command)
        and ("Stop workflow" if task.type == "workflow" else "Stop"),
        "keep": task.running and shell and ("Unkeep" if task.keep else "Keep"),
        "type": task.running and task.interactive and "Type",
        "again": shell and ((task.service and "Restart") if task.running else "Run again"),
        "ask": can_ask and "Ask the agent",
        "copy": (step or task).output_path and "Copy log path",
    }
    return {action: label for action, label in labels.items() if label}


class KeyBar(VerticalGroup):
    """One button for each of the screen's actions; its id is the action's name."""

    DEFAULT_CSS = """
    KeyBar {
        padding-left: 1;
        HorizontalGroup { width: auto; height: 1; }
        Button { display: none; min-width: 0; }
        Button.-style-default { text-style: none; background: transparent; }
        Button.-style-default:hover { background: $panel; }
    }
    """

    def __init__(self) -> None:
        super().__init__()
        self._buttons = {
            action: Button(id=action, action=f"screen.{action}", compact=True) for action in KEYS
        }
        for button in self._buttons.values():
            button.can_focus = False
            # A button ignores clicks while this effect lasts, and the next view may reuse it at once.
            button.active_effect_duration = 0

    def compose(self) -> ComposeResult:
        for row in (_TASK_KEYS, _VIEW_KEYS):
            yield HorizontalGroup(*(self._buttons[action] for action in row))

    def show(self, labels: Mapping[str, str]) -> None:
        """Shows the actions that have a label, each with the key that it is bound to now."""
        keys = {
            active.binding.action: self.app.get_key_display(active.binding)
            for active in self.screen.active_bindings.values()
        }
        for action, button in self._buttons.items():
            button.display = action in labels and action in keys
            if button.display:
                label = Content.assemble((keys[action], "bold $text-accent"), " ", labels[action])
                if label.plain != str(button.label):
                    button.label = label
                    button.refresh(layout=True)
