"""What one session's agents changed in files, kept so that it can be shown and undone."""

import asyncio
import stat
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal, TypeVar

from codewave.base.concurrency import despite_cancel
from codewave.errors import FileError
from codewave.events import FilesChanged, Listener, Warned
from codewave.files import restoring
from codewave.files.checkpoint_store import ABSENT, Edit, State, Store, Undoing
from codewave.files.restoring import ChangedSince, Step, by_path
from codewave.files.snapshots import Snapshots
from codewave.files.text import printable
from codewave.files.watching import Watcher
from codewave.files.writer import FileChange
from codewave.records import ChangedFile, Restoration

_RETRY_SECONDS = 1

T = TypeVar("T")
# What to do about a change by someone else: raise ChangedSince, discard it, or leave that file as it is.
Theirs = Literal["ask", "discard", "keep"]


class Checkpoints:
    """`prompt_number` gives the newest prompt's number. Numbers only grow, also after a rewind.

    `writing` is the lock under which agents edit, since a background subagent may do so during an undo.
    """

    def __init__(
        self,
        folder: Path,
        prompt_number: Callable[[], int],
        writing: asyncio.Lock,
        listener: Listener,
        snapshots: Snapshots,
    ) -> None:
        self.watcher = Watcher(
            snapshots, self._use, self._take_recent, self._has_recent, prompt_number, listener
        )
        self._store, self._prompt_number = Store(folder), prompt_number
        self._writing, self._listener = writing, listener
        self._unsaved: deque[tuple[int, FileChange, int | None]] = deque()
        self._failure: str | None = None
        self._lock = asyncio.Lock()
        self._saver: asyncio.Task[None] | None = None
        self._recent: deque[Edit] = deque()

    def record(self, change: FileChange) -> None:
        # A write keeps the mode. By the time that this is saved, a command may have removed the file.
        self._unsaved.append((self._prompt_number(), change, _mode_of(change.path)))
        if self._saver is None or self._saver.done():
            self._saver = asyncio.create_task(self._save(), name="checkpoints")
        self._listener(FilesChanged((change.path,)))

    async def changes(self, since_prompt: int = 0) -> list[ChangedFile]:
        """One entry for each file that the agents changed from a prompt on; by default, from the first."""
        return await self._look(lambda store: _summed(store.since(since_prompt)))

    async def changes_by_prompt(self) -> dict[int, list[ChangedFile]]:
        def group(store: Store) -> dict[int, list[ChangedFile]]:
            groups: dict[int, list[Edit]] = {}
            for edit in store.edits:
                groups.setdefault(edit.prompt, []).append(edit)
            return {prompt: files for prompt, edits in groups.items() if (files := _summed(edits))}

        return await self._look(group)

    async def contents(self, file: ChangedFile) -> tuple[bytes | None, bytes | None]:
        """Before and after."""
        return await self._use(
            lambda s: (s.content(file.before, file.path), s.content(file.after, file.path))
        )

    async def preview(self, since_prompt: int) -> list[Restoration]:
        """What `restore` would do."""
        return await self._look(
            lambda store: _listed(restoring.plan(by_path(store.since(since_prompt)))), True
        )

    async def restore(
        self,
        since_prompt: int,
        theirs: Theirs = "ask",
        only: Path | None = None,
        cuts: int = 0,
        cut: bool = False,
    ) -> list[Path]:
        """Puts every file, or `only` one, back as it was before that prompt. Gives those that it changed.

        The conversation will have `cuts` rewinds behind it, the last of which is this one if it is a `cut`.
        """
        undoing = Undoing(self._prompt_number(), cuts, cut)

        def undo(store: Store) -> list[Path]:
            runs = by_path(edit for edit in store.since(since_prompt) if not only or _goes_with(edit, only))
            steps = restoring.plan(runs)
            agreed = _agreed(steps, theirs)
            done = restoring.keep_present(store, agreed)
            if not runs:
                return []
            store.begin_undoing(replace(undoing, done=done))
            failures = restoring.carry_out(store, agreed)
            store.forget((path for path in runs if path not in failures), since_prompt)
            return self._conclude(agreed, failures)

        return await self._change(undo)

    async def undoably(self, paths: Sequence[Path], work: Callable[[], None], cuts: int) -> None:
        """Has the person's own `work` change these files, so that `redo` takes it back."""
        undoing = Undoing(self._prompt_number(), cuts, False)

        def change(store: Store) -> None:
            before = {str(path): restoring.keep_file(store, path) for path in paths}
            try:
                work()
            finally:
                after = {name: restoring.state_now(name) for name in before}
                done = [
                    Edit(0, name, old.version, after[name].version, old.mode, after[name].mode or 0)
                    for name, old in before.items()
                    if not old.matches(after[name], True)
                ]
                if done:
                    store.begin_undoing(replace(undoing, done=done))
                    self.watcher.publish((edit.path, edit.before, edit.after) for edit in done)

        await self._change(change, paths)

    async def last_undoing(self) -> Undoing | None:
        """None once another prompt was sent."""
        last = await self._use(lambda store: store.undoings[-1] if store.undoings else None)
        return last if last and last.at == self._prompt_number() else None

    async def preview_redo(self, undoing: Undoing) -> list[Restoration]:
        return await self._use(lambda _store: _listed(restoring.plan(by_path(undoing.done))))

    async def redo(self, undoing: Undoing, theirs: Theirs) -> list[Path]:
        """Takes back the last rewind or revert."""

        def redo(store: Store) -> list[Path]:
            steps = _agreed(restoring.plan(by_path(undoing.done)), theirs)
            restoring.keep_present(store, steps)
            changed = self._conclude(steps, restoring.carry_out(store, steps))
            store.take_back_undoing()
            return changed

        return await self._change(redo)

    def _has_recent(self) -> bool:
        return bool(self._unsaved or self._recent)

    def _take_recent(self) -> list[Edit]:
        """What tools edited since this was last asked."""
        return [self._recent.popleft() for _ in range(len(self._recent))]

    def unsaved(self) -> str | None:
        """A sentence on the edits that the disk has refused so far."""
        paths = dict.fromkeys(str(change.path) for _, change, _ in self._unsaved.copy())
        if not paths or not self._failure:
            return None
        names = printable(", ".join(paths))
        return f"The checkpoints that would undo the edits to {names} are not saved. {self._failure}"

    async def close(self) -> None:
        await self.watcher.close()
        if self._saver:
            self._saver.cancel()
            await despite_cancel(asyncio.wait([self._saver]))
        await despite_cancel(self._try_to_save())

    async def _look(self, work: Callable[[Store], T], looks_again: bool = False) -> T:
        await self.watcher.catch_up(looks_again)
        return await self._use(work)

    async def _change(self, work: Callable[[Store], T], paths: Sequence[Path] = ()) -> T:
        try:
            async with self._writing, self.watcher.looking_away():
                return await self._use(work)
        finally:
            self._listener(FilesChanged(tuple(paths)))

    def _conclude(self, steps: dict[str, Step], failures: dict[str, str]) -> list[Path]:
        self.watcher.publish((path, step.now.version, step.goal.version) for path, step in steps.items())
        if failures:
            causes = " ".join(list(failures.values())[:5])
            raise FileError(causes, "Any other files were restored. Mend that, and try again.")
        return [step.path for step in _listed(steps)]

    async def _save(self) -> None:
        while self._unsaved:
            had_failed = self._failure is not None
            await self._try_to_save()
            if self._failure:
                if not had_failed:
                    self._listener(Warned(f"{self._failure} They are saved as soon as there is room."))
                await asyncio.sleep(_RETRY_SECONDS)
        self._failure = None

    async def _try_to_save(self) -> None:
        try:
            await self._use(lambda _store: None)
        except FileError as error:
            self._failure = error.cause
        else:
            self._failure = None

    async def _use(self, work: Callable[[Store], T]) -> T:
        def run() -> T:
            try:
                self._store.load()
                while self._unsaved:
                    prompt, change, mode = self._unsaved[0]
                    versions = self._store.keep(change.before), self._store.keep(change.after)
                    self._store.add([edit := Edit(prompt, str(change.path), *versions, mode)])
                    self._recent.append(edit)
                    self.watcher.publish([(edit.path, *versions)])
                    self._unsaved.popleft()
                return work(self._store)
            except OSError as error:
                raise FileError(
                    f"Cannot use the checkpoints in {self._store.folder}: {error.strerror}.",
                    "Check that the folder is whole and writable, and that its disk has room.",
                ) from None

        async with self._lock:
            return await despite_cancel(asyncio.to_thread(run))


def _summed(edits: Iterable[Edit]) -> list[ChangedFile]:
    files = []
    for path, run in sorted(by_path(edit for edit in edits if edit.by != "other").items()):
        old, new = (ABSENT if state.is_folder else state for state in (run[0].old, run[-1].new))
        if not old.matches(new, True):
            files.append(ChangedFile(Path(path), run[0].prompt, old.version, new.version, _remark(old, new)))
    return files


def _remark(old: State, new: State) -> str:
    if stat.S_IFLNK in (old.kind, new.kind):
        return "a link" if new.kind == stat.S_IFLNK else "was a link"
    modes = [f"{stat.S_IMODE(state.mode):o}" for state in (old, new) if state.mode is not None]
    return f"mode {' → '.join(modes)}" if len(set(modes)) == 2 else ""


def _goes_with(edit: Edit, file: Path) -> bool:
    """A file comes back with its folders, and takes the place of what a folder of its name holds."""
    path = Path(edit.path)
    return path.is_relative_to(file) or (
        file.is_relative_to(path) and edit.old.is_folder and not edit.new.is_folder
    )


def _agreed(steps: dict[str, Step], theirs: Theirs) -> dict[str, Step]:
    if theirs == "ask" and (paths := restoring.contested(steps)):
        raise ChangedSince(paths)
    return {path: step for path, step in steps.items() if theirs != "keep" or not step.is_contested}


def _listed(steps: dict[str, Step]) -> list[Restoration]:
    return [
        Restoration(
            Path(path),
            "remove" if step.goal == ABSENT else "bring back" if step.now == ABSENT else "restore",
            step.is_contested,
        )
        for path, step in sorted(steps.items())
        if not step.is_of_folder
    ]


def _mode_of(path: Path) -> int | None:
    try:
        return path.stat().st_mode & 0o777
    except OSError:
        return None
