"""What an empty conversation shows: where one is, and the keys that lead everywhere else."""

from collections.abc import Sequence

from rich.segment import Segment
from rich.text import Text

from codewave.base.values import dataclass
from codewave.tui.chat.ink import BLANK, Ink, Line
from codewave.tui.keymap import Keymap
from codewave.tui.text import shortened

_WAYS_IN = {
    "open": "Open a file",
    "files": "Browse the project",
    "changes": "Review the changes",
    "mode": "Choose how much it asks",
    "palette": "Search all actions",
}
_WIDTH = 38


@dataclass(frozen=True)
class Greeting:
    project: str
    keymap: Keymap

    def draw(self, width: int, height: int, ink: Ink) -> Sequence[Line]:
        """Centred, and nothing where it does not fit."""
        keys = {self.keymap.label(action): purpose for action, purpose in _WAYS_IN.items()}
        column = max(map(len, keys)) + 3
        rows = [
            Text.assemble(
                ("CodeWave  ", ink["primary"] + ink["bold"]), (shortened(self.project, 28), ink["muted"])
            ),
            Text(),
            *(Text.assemble(f"{key:{column}}", (purpose, ink["muted"])) for key, purpose in keys.items()),
        ]
        if width < _WIDTH or height < len(rows):
            return []
        margin = Segment(" " * ((width - _WIDTH) // 2))
        return [BLANK] * ((height - len(rows)) // 2) + [ink.wrap(row, width, margin)[0] for row in rows]
