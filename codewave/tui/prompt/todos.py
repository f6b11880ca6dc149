"""The agent's to-do list, above the prompt."""

from collections.abc import Sequence

from textual.content import Content
from textual.widget import Widget

from codewave.tui.text import one_line

# Its text and its status.
Todo = tuple[str, str]

_LOOKS = {
    "pending": ("○ ", "$text-muted", ""),
    "in_progress": ("● ", "$primary", "bold"),
    "completed": ("✓ ", "$success", "$text-muted"),
}


class TodoList(Widget):
    """It takes one row in eight, so a long list shows the part that is being worked on."""

    DEFAULT_CSS = """
    TodoList { display: none; height: auto; padding: 1 2 0 2; text-wrap: nowrap; text-overflow: ellipsis; }
    """
    _todos: Sequence[Todo] = ()

    def show(self, todos: Sequence[Todo]) -> None:
        if todos != self._todos:
            self._todos, self.display = todos, bool(todos)
            self.refresh(layout=True)

    def render(self) -> Content:
        todos, rows = self._todos, max(3, self.app.size.height // 8)
        is_done = [status == "completed" for _, status in todos]
        first = max(0, min([*is_done, False].index(False) - 1, len(todos) - rows))
        lines = [
            Content.assemble(("≡ To do", "bold"), (f"  {sum(is_done)} of {len(todos)} done", "$text-muted"))
        ]
        for text, status in todos[first : first + rows]:
            mark, colour, style = _LOOKS.get(status, _LOOKS["pending"])
            lines.append(Content.assemble((f"  {mark}", colour), (one_line(text[:300]), style)))
        return Content("\n").join(lines)
