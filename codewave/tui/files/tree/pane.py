"""The project's folders and files, as they are on disk now."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path

from textual.app import ComposeResult
from textual.content import Content

from codewave.tui.disk_watch import DiskWatch
from codewave.tui.files.pane import Pane, line
from codewave.tui.files.tree.listing import Entry, Repository, mark_of, visible_entries
from codewave.tui.keymap import in_typed_order
from codewave.tui.rows import Chooser
from codewave.tui.text import one_line

_MARK_COLUMN = 34
_COLOURS = {"?": "$success", "A": "$success", "!": "$error", "D": "$error"}


class TreePane(Pane):
    DEFAULT_CSS = "TreePane Chooser { height: 1fr; }"
    BINDINGS = in_typed_order([("enter,space", "open"), ("right", "unfold"), ("left", "fold")])

    def __init__(self, root: Path, open_file: Callable[[Path], Awaitable[object]]) -> None:
        super().__init__()
        self._root, self._open_file = root, open_file
        self._title = one_line(root.name or "/")
        self._heading = line(self._title, "heading")
        self._list = Chooser(self._draw)
        self._unfolded: set[Path] = set()
        self._marks: dict[Path, str] = {}
        self._repository: Repository | None = None
        self._tracked_folders: set[Path] = set()
        self._listing = asyncio.Lock()
        self._watch = DiskWatch(self._refresh)

    def compose(self) -> ComposeResult:
        yield self._heading
        yield self._list
        yield line("Enter open · ←→ fold · Esc back", "keys")

    async def on_mount(self) -> None:
        await self._relist()

    def on_show(self) -> None:
        self._follow()

    def on_hide(self) -> None:
        self._repository = None
        self._follow()

    async def on_unmount(self) -> None:
        await self._watch.close()

    async def on_chooser_clicked(self) -> None:
        await self.action_open()

    def take_focus(self) -> None:
        self.screen.set_focus(self._list)

    async def action_open(self) -> None:
        if (entry := self._list.chosen) and entry.is_folder:
            self._unfolded ^= {entry.path}
            await self._relist()
        elif entry and not entry.remark:
            await self._open_file(entry.path)

    async def action_unfold(self) -> None:
        if (entry := self._list.chosen) and entry.is_folder and entry.path not in self._unfolded:
            await self.action_open()
        else:
            self._list.action_move(1)

    async def action_fold(self) -> None:
        if (entry := self._list.chosen) and entry.is_folder and entry.path in self._unfolded:
            await self.action_open()
        elif entry and entry.depth:
            above = self._list.rows[: self._list.cursor]
            self._list.choose(max(n for n, row in enumerate(above) if row.depth < entry.depth))

    async def _relist(self) -> None:
        async with self._listing:
            rows = await asyncio.to_thread(list, visible_entries(self._root, set(self._unfolded)))
        self._list.replace(rows, lambda was, now: was == now)
        self._follow()

    async def _refresh(self) -> None:
        await self._relist()
        if not (repository := self._repository):
            repository = self._repository = await asyncio.to_thread(Repository.around, self._root)
            self._tracked_folders = await asyncio.to_thread(repository.folders) if repository else set()
            self._follow()
        marks = await asyncio.to_thread(repository.marks) if repository else {}
        self._marks = marks or {}
        self._heading.update(self._title + " · no git status" * (marks is None), layout=False)
        self._list.refresh()

    def _follow(self) -> None:
        self._watch.follow({self._root, *self._unfolded, *self._tracked_folders} if self.display else ())

    def _draw(self, entry: Entry, width: int) -> Content:
        indent = "  " * min(entry.depth, width // 4)
        if entry.remark:
            return Content.styled(f"{indent}  … {entry.remark}", "$text-muted")
        arrow = ("▾ " if entry.path in self._unfolded else "▸ ") if entry.is_folder else "  "
        mark = mark_of(entry.path, self._marks)
        colour = _COLOURS.get(mark, "$warning") if mark else ""
        name = Content.assemble(indent, (arrow, "$text-muted"), (one_line(entry.path.name), colour))
        name = name.truncate(width - 2, ellipsis=True)
        gap = " " * max(1, min(width - 1, _MARK_COLUMN) - name.cell_length)
        return Content.assemble(name, gap, (mark, colour)) if mark else name
