"""The text area for code."""

import re
from pathlib import Path

from textual.binding import Binding
from textual.geometry import Offset
from textual.widgets import TextArea
from textual.widgets.text_area import Location, Selection

from codewave.tui.clipboard import copy_text
from codewave.tui.files.editor.disk_text import MAX_BYTES, disguised, undisguised
from codewave.tui.files.editor.painted import PaintedArea
from codewave.tui.keymap import in_typed_order

# The app's key map owns these.
_LEFT_TO_APP = ("undo", "redo", "select_line")


class CodeArea(PaintedArea, inherit_bindings=False):
    """Its keys act in the order typed."""

    DEFAULT_CSS = """
    CodeArea, CodeArea:focus {
        padding: 0 0 0 1;
        background: $background;
        scrollbar-size: 0 1;
        & .text-area--gutter { color: $text-muted; }
        & .text-area--cursor-gutter { color: $primary; background: $surface; }
        & .text-area--selection { color: $foreground; background: $primary 35%; }
    }
    CodeArea:nocolor .text-area--selection { text-style: underline bold; }
    """
    BINDINGS = in_typed_order(
        [
            *(key for key in Binding.make_bindings(TextArea.BINDINGS) if key.action not in _LEFT_TO_APP),
            ("enter,ctrl+j", "break_line"),
            ("tab", "indent"),
            ("shift+tab", "dedent"),
            ("ctrl+home", "go_to_edge(0)"),
            ("ctrl+end", "go_to_edge(1)"),
        ]
    )

    def __init__(self, path: Path, sample: str) -> None:
        """`sample` shows how the file indents."""
        super().__init__(path)
        self._step = _indent_step(path, sample)
        self._centring_is_due = False
        self._centred: tuple[int, int] | None = None
        self._cursor_and_view = ((0, 0), Offset())

    def on_resize(self) -> None:
        self.call_next(self._adapt_view)

    def on_show(self) -> None:
        self.on_resize()

    def scroll_cursor_visible(self, center: bool = False, animate: bool = False) -> Offset:
        """While it is hidden it has no size, and would scroll the start of each line out of view."""
        return super().scroll_cursor_visible(center, animate) if self.size else Offset()

    def write(self, text: str) -> None:
        if len(text) > 1 and len(self.text) + len(text) > MAX_BYTES:
            self.notify("That would take the file past the editor's limit of 2 MB.", severity="error")
            return
        text = disguised(re.sub("\r\n?", "\n", text))
        self.replace(text, *self.selection, maintain_selection_offset=False)

    def become(self, text: str) -> None:
        """Takes another text as one edit, which can be undone. The cursor and the view stay."""
        if self.text:  # Most programs empty a file before they write it.
            self._cursor_and_view = (self.cursor_location, self.scroll_offset)
        cursor, view = self._cursor_and_view
        self.history.checkpoint()
        self.replace(text, (0, 0), self.document.end)
        self.move_cursor(self.clamp_visitable(cursor))
        self.scroll_to(*view, animate=False, immediate=True)

    def go_to_line(self, number: int) -> None:
        row = max(0, min(number, self.document.line_count) - 1)
        self.move_cursor((row, len(_indent_of(self.document[row]))))
        self._centre()

    def find(self, query: str, step: int) -> bool:
        """Selects the next (1) or previous (-1) match, or with 0 the first from the selection's start."""
        if not query:
            return False
        text, pattern = self.text, _pattern(query)
        row, column = min(self.selection)
        here = sum(map(len, self.document.lines[:row])) + row + column
        if step < 0:
            spans = [match.span() for match in pattern.finditer(text)]
            span = max((span for span in spans if span[0] < here), default=spans[-1] if spans else None)
        else:
            match = pattern.search(text, here + step) or pattern.search(text)
            span = match.span() if match else None
        if span:
            self.selection = Selection(_location(text, span[0]), _location(text, span[1]))
            self._centre()
        return bool(span)

    def replace_all(self, query: str, new: str) -> int:
        text, count = _pattern(query).subn(lambda _: disguised(new), self.text)
        if count:
            self.become(text)
        return count

    def action_break_line(self) -> None:
        row, column = min(self.selection)
        self.write("\n" + _indent_of(self.document[row][:column]))

    def action_indent(self) -> None:
        if self.selection.is_empty:
            self.write(self._step)
        else:
            self._shift("^(?=.)", self._step)

    def action_dedent(self) -> None:
        self._shift(f"^(\t| {{1,{len(self._step.expandtabs(4))}}})", "")

    def action_go_to_edge(self, end: int) -> None:
        self.move_cursor(self.document.end if end else (0, 0))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "copy" or not self.selection.is_empty

    def action_copy(self) -> None:
        copy_text(self.app, undisguised(self.selected_text))

    def action_cut(self) -> None:
        if self.selection.is_empty:
            row = self.cursor_location[0]
            self.selection = Selection((row, 0), min((row + 1, 0), self.document.end))
        self.action_copy()
        self.write("")

    def action_paste(self) -> None:
        self.write(self.app.clipboard)

    def _adapt_view(self) -> None:
        """Its size may settle in steps, so a line stays in the middle until the cursor or the view moves."""
        if self._centring_is_due or self._centred == self._place():
            self._centre()
        else:
            self.scroll_cursor_visible()

    def _centre(self) -> None:
        self._centring_is_due = not self.size
        if self.size:
            top = self.cursor_location[0] - self.size.height // 2
            self.scroll_to(0, top, animate=False, immediate=True, force=True)
            self.scroll_cursor_visible()
        self._centred = self._place()

    def _place(self) -> tuple[int, int]:
        return self.cursor_location[0], self.scroll_offset.y

    def _shift(self, pattern: str, indent: str) -> None:
        (first, _), (last, column) = sorted(self.selection)
        last -= last > first and column == 0
        start, end = (first, 0), (last, len(self.document[last]))
        shifted = re.sub(pattern, indent, self.get_text_range(start, end), flags=re.MULTILINE)
        was_empty, end = self.selection.is_empty, self.replace(shifted, start, end).end_location
        self.selection = Selection(end if was_empty else start, end)


def _pattern(query: str) -> re.Pattern[str]:
    return re.compile(re.escape(query), 0 if query != query.lower() else re.IGNORECASE)


def _indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _indent_step(path: Path, text: str) -> str:
    """What Tab writes: the file's first indent."""
    if path.name in ("Makefile", "makefile", "GNUmakefile") or path.suffix in (".go", ".mk"):
        return "\t"
    first = re.search(r"^(?:\t| {2}(?=\S)| {4}(?=\S))", text, re.MULTILINE)
    return first[0] if first else "    "


def _location(text: str, index: int) -> Location:
    return text.count("\n", 0, index), index - text.rfind("\n", 0, index) - 1
