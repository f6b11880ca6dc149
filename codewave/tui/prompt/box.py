"""The text area in which the person writes."""

import re

from textual.widgets import TextArea
from textual.widgets.text_area import Edit, EditResult, Location

from codewave.tui.keymap import in_typed_order
from codewave.tui.text import TAB_SIZE, safe
from codewave.tui.typing_area import TypingArea

MAX_SHOWN_CHARACTERS = 10_000

_LABEL = re.compile(r"(\[Text #\d+: [\d,]+ characters\]|\[Image #\d+\])")


class PromptBox(TypingArea):
    """Text that is too long to lay out at once, or holds control characters, shows as a label."""

    DEFAULT_CSS = """
    PromptBox, PromptBox:focus {
        height: auto;
        max-height: 10;
        padding: 0;
        background: transparent;
        scrollbar-size-vertical: 1;
    }
    PromptBox .text-area--placeholder { color: $text-muted; }
    """
    BINDINGS = in_typed_order(TextArea.BINDINGS)

    def __init__(self) -> None:
        super().__init__(
            compact=True, highlight_cursor_line=False, placeholder="Ask, or type / for commands, ! to run one"
        )
        self.cursor_blink = False
        self.match_cursor_bracket = False
        self._labelled: dict[str, str] = {}

    @property
    def value(self) -> str:
        return "".join(self.pieces)

    @value.setter
    def value(self, text: str) -> None:
        self.replace(self._shown(text), (0, 0), self.document.end)
        self.move_cursor(self.document.end)

    @property
    def pieces(self) -> list[str]:
        """The value, cut around each label's text."""
        return [self._labelled.get(piece, piece) for piece in _LABEL.split(self.text) if piece]

    @property
    def before_cursor(self) -> str:
        row, column = self.cursor_location
        return self.document[row][:column]

    def take_focus(self) -> None:
        """Unlike `focus`, it holds for the very next key."""
        self.screen.set_focus(None if self.disabled else self)

    def type(self, text: str, over: int = 0) -> None:
        """Writes in place of the selection, and of `over` characters before it."""
        (row, column), end = sorted(self.selection)
        self.replace(self._shown(text), (row, column - over), end, maintain_selection_offset=False)

    def type_image(self, mention: str) -> None:
        label = f"[Image #{len(self._labelled) + 1}]"
        self._labelled[label] = f" {mention} " if self.before_cursor[-1:].strip() else f"{mention} "
        self.type(label)

    def put_back(self, texts: list[str]) -> None:
        """Returns unsent messages to the box, ahead of any draft, with the cursor at their end."""
        draft = bool(self.text)
        end = self.insert("\n".join(map(self._shown, texts)), (0, 0)).end_location
        if draft:
            self.insert("\n", end)
        self.move_cursor(end)

    def restore(self, pieces: list[str]) -> None:
        """Puts earlier `pieces` ahead of any draft, in which the cursor stays."""
        self.insert("".join(map(self._shown, pieces)) + "\n" * bool(self.text), (0, 0))

    def edit(self, edit: Edit) -> EditResult:
        """A label goes whole or stays whole: a damaged one would be sent in place of its text."""
        (start, after_start), (_, end) = self._label_around(edit.top), self._label_around(edit.bottom)
        if (start, end) != (edit.top, edit.bottom):
            edit = Edit(edit.text, after_start if edit.top == edit.bottom else start, end, False)
        return super().edit(edit)

    def _label_around(self, location: Location) -> tuple[Location, Location]:
        row, column = location
        for label in _LABEL.finditer(self.document[row]) if row < self.document.line_count else ():
            if label.start() < column < label.end() and label[0] in self._labelled:
                return (row, label.start()), (row, label.end())
        return location, location

    def _shown(self, text: str) -> str:
        if len(text) <= MAX_SHOWN_CHARACTERS and safe(text) == text.expandtabs(TAB_SIZE):
            return text
        label = f"[Text #{len(self._labelled) + 1}: {len(text):,} characters]"
        self._labelled[label] = text
        return label
