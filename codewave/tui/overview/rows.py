"""How a conversation or a worktree looks in the overview."""

from datetime import datetime
from pathlib import Path

from rich.cells import cell_len
from textual.content import Content

from codewave.base.values import dataclass
from codewave.records import LiveConversation, SessionSummary, UnmergedWorktree
from codewave.tui.text import counted, one_line, shortened

_PROJECT_COLUMNS = 20
_MARKS = {"waiting": ("?", "$warning"), "working": ("●", "$primary"), "idle": ("○", "$text-muted")}


@dataclass(frozen=True)
class Row:
    """A heading or a remark has no `session_id`. `key` stays the same while the row changes."""

    content: Content
    key: str | None = None
    session_id: str = ""
    name: str = ""


def heading(text: str) -> Row:
    return Row(Content.styled(text, "bold $text-muted"))


def remark(text: str) -> Row:
    return Row(Content.styled(f"  {text}", "$text-muted"))


def live_row(line: LiveConversation, is_shown: bool, width: int) -> Row:
    mark, colour = _MARKS[line.status]
    added, removed = line.lines_changed
    facts = (
        counted(line.running_tasks, "task") if line.running_tasks else "",
        f"+{added} −{removed}" if added or removed else "",
        "" if not line.dollars else f"${line.dollars:.2f}" if line.dollars >= 0.005 else "<$0.01",
    )
    has_failed = line.status == "idle" and line.outcome == "failed"
    mark, colour, status = ("✗", "$error", "failed") if has_failed else (mark, colour, line.status)
    note = Content.assemble(("  ".join(filter(None, facts)), "$text-muted"), (f"  {status:>7}", colour))
    name = line.name or line.title or "(no prompt yet)"
    detail = Content.assemble(
        (f"  {'on screen · ' * is_shown}{_project(line.project)}", "$text-muted"),
        (f" · Asks: {one_line(line.question)}", "$warning")
        if line.question
        else (f" · {one_line(line.last_line)}" * bool(line.last_line), "$text-muted"),
    )
    lines = [_spread(Content.styled(mark, colour), name, note, width), detail.truncate(width, ellipsis=True)]
    return Row(Content("\n").join(lines), line.id, line.id, name)


def earlier_row(session: SessionSummary, width: int) -> Row:
    when = f"{datetime.fromtimestamp(session.updated_ms / 1000):%Y-%m-%d %H:%M}"
    note = Content.assemble(
        ("interrupted  " * session.was_interrupted, "$warning"),
        (f"{_project(session.project)}  {when}", "$text-muted"),
    )
    name = session.name or session.title
    return Row(_spread(Content(" "), name, note, width), session.id, session.id, name)


def worktree_row(worktree: UnmergedWorktree, width: int) -> Row:
    """It stands for the conversation that made it."""
    note = Content.styled(f"/merge {one_line(worktree.name)}", "$text-muted")
    content = _spread(Content(" "), worktree.branch, note, width)
    return Row(content, str(worktree.path), worktree.session_id, f"the conversation of {worktree.name}")


def _project(path: str) -> str:
    return shortened(Path(path).name or path, _PROJECT_COLUMNS)


def _spread(mark: Content, name: str, note: Content, width: int) -> Content:
    room = max(8, width - cell_len(note.plain) - 4)
    return Content.assemble(
        mark, " ", Content(one_line(name)).truncate(room, ellipsis=True, pad=True), "  ", note
    )
