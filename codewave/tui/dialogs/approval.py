"""Asks whether a call may run. No letter answers it, so typing never can."""

from typing import ClassVar

from rich.cells import cell_len, chop_cells
from rich.segment import Segment
from rich.text import Text
from textual.app import ComposeResult
from textual.content import Content
from textual.geometry import Size
from textual.strip import Strip
from textual.widgets.option_list import Option

from codewave.events import Approval, ApprovalRequest
from codewave.tui.chat.view import ChatView
from codewave.tui.dialogs.base import LineInput, ListDialog
from codewave.tui.rows import Rows
from codewave.tui.text import exact_lines, one_line, shortened

# An Enter that comes sooner than a person can react to the dialog was meant for something else.
REACTION_SECONDS = 0.4
_ROWS_AROUND_SUBJECT = 15
_WHY_ROWS = 3
# Rules that are longer than this could push the other choices out of sight.
_RULES_COLUMNS = 100
_ASKER_COLUMNS = 40
_KINDS = {"+": "added", "-": "removed", "@": "quiet", "\\": "quiet"}


class _Pager(Rows[tuple[str, str]]):
    """Lines, each with its kind. Nothing hides beyond the edge, and the last row counts those below it."""

    COMPONENT_CLASSES: ClassVar[set[str]] = {"subject", "added", "removed", "quiet", "context", "unseen"}
    DEFAULT_CSS = """
    _Pager {
        height: auto;
        scrollbar-gutter: stable;
        padding-left: 1;
        background: $surface;
        & > .subject { text-style: bold; }
        & > .added { color: $success; background: $success 10%; }
        & > .removed { color: $error; background: $error 10%; }
        & > .unseen { color: $warning; text-style: bold; }
        & > .quiet { color: $text-muted; }
    }
    """

    def __init__(self, lines: list[tuple[str, str]]) -> None:
        super().__init__()
        self._lines = lines
        self._width = 0

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        if (width := max(2, width)) != self._width:
            self._width = width
            self.rows = [(row, kind) for line, kind in self._lines for row in self._wrap(line) or [""]]
            self.virtual_size = Size(width, len(self.rows))
        return min(len(self.rows), self._most_rows())

    def render_line(self, y: int) -> Strip:
        row = y + self.scroll_offset.y
        text, kind = self.rows[row] if row < len(self.rows) else ("", "context")
        if y == self.size.height - 1 and (unseen := len(self.rows) - row) > 1:
            text, kind = f"↓ {unseen:,} more lines (PageDown)", "unseen"
        style = self.get_component_rich_style(kind)
        return Strip([Segment(text, style)]).adjust_cell_length(self._width, style)

    def _wrap(self, line: str) -> list[str]:
        return chop_cells(line, self._width)

    def _most_rows(self) -> int:
        return max(3, self.app.size.height - _ROWS_AROUND_SUBJECT)


class _Why(_Pager):
    def _wrap(self, line: str) -> list[str]:
        return [row.plain for row in Text(line).wrap(self.app.console, self._width, overflow="fold")]

    def _most_rows(self) -> int:
        return _WHY_ROWS


def summary(request: ApprovalRequest) -> str:
    asker = f"{request.asker}: " if request.asker else ""
    what = "the plan" if request.tool == "ExitPlanMode" else f"{request.tool} {request.subject}"
    return one_line(f"{asker}{what}"[:300])


def _subject_lines(request: ApprovalRequest) -> list[tuple[str, str]]:
    lines = [(line, "subject") for line in exact_lines(request.subject)]
    if request.diff:
        changes = request.diff.rstrip("\n").split("\n")
        if changes[0].startswith("--- ") and changes[2:] and changes[2].startswith("@@"):
            del changes[:2]  # The subject names the file.
        if all(line.endswith("\r") for line in changes if _KINDS.get(line[:1]) != "quiet"):
            changes = [line.removesuffix("\r") for line in changes]
        lines += [(line, _KINDS.get(line[:1], "context")) for line in exact_lines("\n".join(changes))]
    return lines


class _Plan(ChatView, can_focus=False):
    DEFAULT_CSS = "_Plan { height: auto; background: $surface; }"

    def __init__(self, plan: str) -> None:
        super().__init__()
        self._plan = plan

    def on_mount(self) -> None:
        self.note_markdown(self._plan)
        self.action_scroll_home()

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        rows = sum(1 + len(line) // max(1, width - 10) for line in self._plan.split("\n"))
        return min(rows + 2, max(3, self.app.size.height - _ROWS_AROUND_SUBJECT + 4))

    def turn_page(self, direction: int) -> None:
        self.scroll_lines(direction * max(1, self.size.height - 2))


class ApprovalDialog(ListDialog[Approval]):
    """Answers None when the person leaves the question for later."""

    AUTO_FOCUS = "OptionList"
    DEFAULT_CSS = """
    ApprovalDialog {
        #frame { width: 110; border: round $warning; }
        OptionList, OptionList:focus { margin-top: 1; max-height: 7; }
        LineInput { display: none; margin-top: 1; }
    }
    """

    def __init__(self, request: ApprovalRequest, *, invited: bool) -> None:
        self.request, self._armed, self._is_plan = request, invited, request.tool == "ExitPlanMode"
        tool, asker = one_line(request.tool), request.asker
        title = f"{shortened(asker, _ASKER_COLUMNS)} asks: allow {tool}?" if asker else f"Allow {tool}?"
        self._subject = _Plan(request.subject) if self._is_plan else _Pager(_subject_lines(request))
        self._reason = LineInput("Why not, or what to do instead")
        yes, no = ("Accept the plan", "Keep planning") if self._is_plan else ("Allow once", "Deny")
        choices = [Option(yes, "once"), Option(no, "deny"), Option(f"{no} and say why…", "explain")]
        why = exact_lines(request.why) if request.why else []
        if request.always_rules:
            rules = " ⏎ ".join(exact_lines(", ".join(request.always_rules)))
            if cell_len(rules) > _RULES_COLUMNS:
                why.append(f"Always allow saves: {rules}")
                rules = "what is listed above"
            choices.insert(1, Option(Content.assemble("Always allow ", (rules, "$primary")), "always"))
        self._why = _Why([(line, "quiet") for line in why])
        self._why.display = bool(why)
        super().__init__("Accept this plan?" if self._is_plan else title, "", *choices)

    @property
    def takes_text(self) -> bool:
        return self._reason.display

    def compose(self) -> ComposeResult:
        with self.frame:
            yield from (self._subject, self._why, self.choices, self._reason)

    def on_mount(self) -> None:
        if self._armed:
            self._arm()
        else:
            self.set_timer(REACTION_SECONDS, self._arm)

    async def action_move(self, motion: str) -> None:
        if not self.takes_text:
            await super().action_move(motion)

    def action_page(self, direction: int) -> None:
        """Through the subject, and on through the reason."""
        subject_is_read = not self._is_plan and self._subject.scroll_y >= self._subject.max_scroll_y
        if self._why.scroll_y or (direction > 0 and subject_is_read):
            self._why.turn_page(direction)
        else:
            self._subject.turn_page(direction)

    def action_choose(self) -> None:
        option = self.choices.highlighted_option
        match option.id if option and self._armed else None:
            case "once" | "always" as scope:
                self.answer(Approval(scope))
            case "explain" if not self.takes_text:
                self._reason.display = True
                self.set_focus(self._reason)
            case "deny" | "explain":
                self.answer(Approval("deny", self._reason.value.strip()))

    def _arm(self) -> None:
        self._armed = True
        scrolling = "PageDown scroll · " * self._is_plan
        self.frame.border_subtitle = f"{scrolling}↑↓ move · Enter choose · Esc decide later"
