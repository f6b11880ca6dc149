"""The line that says which file or selection will go with the next prompt."""

from pathlib import Path

from textual.content import Content
from textual.widgets import Static

from codewave.files.disk import shown
from codewave.protocol.requests import InView
from codewave.tui.text import counted, shortened


class InViewLine(Static):
    """`sent` is None once the person has removed it, until they look at something else."""

    DEFAULT_CSS = """
    InViewLine { display: none; height: 1; padding: 0 2; color: $text-muted; text-wrap: nowrap; }
    """

    def __init__(self, key: str) -> None:
        super().__init__()
        self.sent: InView | None = None
        self._view: InView | None = None
        self._key = key

    def follow(self, root: Path, view: InView | None) -> None:
        if view == self._view:
            return
        self._view = self.sent = view
        self.display = view is not None
        if view:
            lines = counted(view.selection.removesuffix("\n").count("\n") + 1, "line")
            rest = f":{view.first}, {lines} selected" * bool(view.selection)
            name = shortened(shown(root, view.path), max(12, self.app.size.width - 60))
            self.update(
                Content.assemble("+ ", (name + rest, "$primary"), f"  {self._key} leaves it out"),
                layout=False,
            )

    def leave_out(self) -> None:
        self.sent, self.display = None, False
