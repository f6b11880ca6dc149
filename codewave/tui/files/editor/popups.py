"""What opens over the editor: completions at the cursor, a hover's text, and the replace bar."""

from collections.abc import Sequence

from textual.app import ComposeResult
from textual.containers import VerticalGroup
from textual.geometry import Offset
from textual.widgets import Static

from codewave.protocol.languages import Completion
from codewave.tui.asking.pagers import MarkdownPager
from codewave.tui.dialogs.base import Dialog, LineInput
from codewave.tui.dialogs.picker import MAX_ROWS, Pick, Picker
from codewave.tui.files.editor.area import CodeArea
from codewave.tui.keymap import in_typed_order
from codewave.tui.text import counted, one_line

_POPUP_COLUMNS, _POPUP_ROWS = 52, 11


class Completions(Picker):
    """Answers with a completion's place in the list. `typed` is the part of the word that is there."""

    DEFAULT_CSS = f"""
    Completions {{ align: left top; background: $background 1%; }}
    Completions #frame {{ width: {_POPUP_COLUMNS}; margin-top: 0; padding: 0; }}
    Completions #frame OptionList {{ margin-top: 0; }}
    """
    BINDINGS = in_typed_order([("tab", "choose")])
    row_width = _POPUP_COLUMNS - 5
    most_rows = _POPUP_ROWS - 3

    def __init__(self, found: Sequence[Completion], typed: str, cursor: Offset) -> None:
        picks = [Pick(str(n), each.label, one_line(each.detail)[:20]) for n, each in enumerate(found)]
        super().__init__("", picks, query=typed)
        self.frame.border_subtitle, self._cursor = "", cursor

    def on_resize(self) -> None:
        (x, y), size = self._cursor, self.app.size
        top = y + 1 if y + 1 + _POPUP_ROWS <= size.height else max(0, y - _POPUP_ROWS)
        self.frame.styles.offset = (max(0, min(x - 2, size.width - _POPUP_COLUMNS)), top)

    async def narrow(self) -> None:
        if self._search.value != self._listed_for:
            self._listed_for, typed = self._search.value, self._search.value.casefold()
            found = [pick for pick in self._picks if typed in pick.title.casefold()]
            self.offer(sorted(found, key=lambda pick: not pick.title.casefold().startswith(typed))[:MAX_ROWS])


class Hover(Dialog[None]):
    AUTO_FOCUS = ""
    DEFAULT_CSS = "Hover #frame { padding: 0; } Hover MarkdownPager { max-height: 60vh; }"
    BINDINGS = in_typed_order([("pageup,up", "page(-1)"), ("pagedown,down", "page(1)"), ("enter", "close")])

    def __init__(self, title: str, markdown: str) -> None:
        super().__init__(one_line(title), "Esc close")
        self._pager = MarkdownPager(markdown)
        self._pager.present(True, "PageDown")

    def compose(self) -> ComposeResult:
        with self.frame:
            yield self._pager

    def action_page(self, direction: int) -> None:
        self._pager.turn_page(direction)


class ReplaceBar(Dialog[None]):
    DEFAULT_CSS = """
    ReplaceBar {
        background: $background 1%;
        #bar { dock: bottom; padding: 1 1; background: $surface; }
        Static { padding: 0 1; color: $text-muted; }
    }
    """
    BINDINGS = in_typed_order(
        [
            ("enter", "replace"),
            ("ctrl+r", "all"),
            ("up", "step(-1)"),
            ("down", "step(1)"),
            ("tab,shift+tab", "cross"),
        ]
    )

    def __init__(self, area: CodeArea, query: str) -> None:
        super().__init__()
        self._area, self._old, self._new = area, LineInput("Find", query), LineInput("Replace with")
        self._hint = Static("Tab other field · Enter replace · ↓ skip · Ctrl-R replace all · Esc close")

    def compose(self) -> ComposeResult:
        yield VerticalGroup(self._old, self._new, self._hint, id="bar")

    def on_input_changed(self) -> None:
        self.action_step(0)

    def action_cross(self) -> None:
        self.set_focus(self._new if self.focused is self._old else self._old)

    def action_step(self, step: int) -> None:
        self._area.find(self._old.value, step)

    def action_replace(self) -> None:
        if self.focused is self._old:
            self.action_cross()
        elif self._area.find(self._old.value, 0):
            self._area.write(self._new.value)
            self.action_step(0)

    def action_all(self) -> None:
        if self._old.value:
            count = self._area.replace_all(self._old.value, self._new.value)
            self.app.notify(f"Replaced in {counted(count, 'place')}.")
            self.answer(None)
