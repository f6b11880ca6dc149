"""Puts files, links and folders back as a session's checkpoints have them. Every call blocks."""

import contextlib
import os
import stat
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from codewave.base.values import dataclass
from codewave.errors import FileError
from codewave.files.checkpoint_store import ABSENT, NOT_KEPT, Edit, State, Store
from codewave.files.disk import real, write_bytes
from codewave.files.seen import version_of
from codewave.files.snapshots import content_of
from codewave.files.text import printable

_PRIVATE = 0o600


class ChangedSince(FileError):
    """Undoing would discard what someone else did to these files."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.paths = list(paths)
        names = printable(", ".join(map(str, paths)))
        super().__init__(f"Something else changed {names} after the agent.", "Nothing was restored.")


@dataclass(frozen=True)
class Step:
    """Unless it `is_exact`, only the content is known to have changed, and the mode stays."""

    now: State
    goal: State
    is_exact: bool
    is_contested: bool

    @property
    def is_of_folder(self) -> bool:
        return all(state.is_folder or state == ABSENT for state in (self.now, self.goal))


def by_path(edits: Iterable[Edit]) -> dict[str, list[Edit]]:
    runs: dict[str, list[Edit]] = {}
    for edit in edits:
        runs.setdefault(edit.path, []).append(edit)
    return runs


def plan(runs: Mapping[str, Sequence[Edit]]) -> dict[str, Step]:
    steps = {}
    for path, run in runs.items():
        now, goal = _read(path)[0], run[0].old
        is_exact = any(edit.after_mode is not None for edit in run)
        if now.matches(goal, is_exact):
            continue
        following = [*(edit.old for edit in run[1:]), now]
        is_unbroken = all(
            edit.by == "agent" and edit.new.matches(then, edit.after_mode is not None)
            for edit, then in zip(run, following, strict=True)
        )
        steps[path] = Step(now, goal, is_exact, not is_unbroken or now.version == NOT_KEPT)
    return steps


def contested(steps: Mapping[str, Step]) -> list[Path]:
    return [Path(path) for path, step in sorted(steps.items()) if step.is_contested and not step.is_of_folder]


def keep_present(store: Store, steps: Mapping[str, Step]) -> list[Edit]:
    """Stores all that the steps will discard, and gives them as edits. It fails before any file changes."""
    edits = []
    for path, step in steps.items():
        store.content(step.goal.version, Path(path))
        now, data = _read(path)
        if data is not None:
            store.keep(data)
        mode = (step.goal.mode or 0) if step.is_exact else None
        edits.append(Edit(0, path, now.version, step.goal.version, now.mode, mode))
    return edits


def carry_out(store: Store, steps: Mapping[str, Step]) -> dict[str, str]:
    """Gives the cause for each path that failed."""
    failures: dict[str, str] = {}
    inward = sorted(steps, key=lambda path: path.split("/"))
    for stage, paths in (
        (_open_up, inward),
        (_clear, inward[::-1]),
        (_put, inward),
        (_close_up, inward[::-1]),
    ):
        for path in paths:
            try:
                if path not in failures:
                    stage(Path(path), steps[path], store)
            except OSError as error:
                failures[path] = f"Cannot restore {printable(path)}: {error.strerror}."
            except FileError as error:
                failures[path] = error.cause
    return failures


def keep_file(store: Store, path: Path) -> State:
    now, data = _read(str(path))
    if now.version == NOT_KEPT:
        cause = f"{printable(str(path))} is over 20 MB or unreadable, so this could not be undone."
        raise FileError(cause, "Change it with a command.")
    store.keep(data)
    return now


def state_now(path: str) -> State:
    return _read(path)[0]


def version_now(path: Path) -> str:
    return state_now(str(path)).version


def _read(path: str) -> tuple[State, bytes | None]:
    """What lies beyond a link is not at this path."""
    try:
        mode = os.lstat(path).st_mode
    except OSError:
        return ABSENT, None
    if real(Path(path).parent) != Path(path).parent:
        return ABSENT, None
    data = content_of(path, mode)
    return State(NOT_KEPT if data is None else version_of(data).hex(), mode), data


def _open_up(path: Path, step: Step, _store: Store) -> None:
    if step.now.is_folder:
        path.chmod(stat.S_IMODE(step.now.mode or 0) | stat.S_IRWXU)


def _clear(path: Path, step: Step, _store: Store) -> None:
    now, goal = step.now, step.goal
    if now.is_folder and goal == ABSENT:
        try:
            path.rmdir()
        except OSError:  # It holds what is ignored, or someone else's.
            path.chmod(stat.S_IMODE(now.mode or 0))
    elif now.is_folder:
        if not goal.is_folder:
            path.rmdir()
    elif now != ABSENT and (
        goal == ABSENT
        or not now.kind == goal.kind == stat.S_IFREG
        # A command may have made it read-only, or a hard link to another file.
        or (step.is_exact and (path.stat().st_nlink > 1 or not os.access(path, os.W_OK)))
    ):
        path.unlink()


def _put(path: Path, step: Step, store: Store) -> None:
    goal = step.goal
    if (data := store.content(goal.version, path)) is None:
        return
    if real(path.parent) != path.parent:
        raise FileError(f"{printable(str(path.parent))} is now a link to another place.")
    path.parent.mkdir(parents=True, exist_ok=True)
    mode = _PRIVATE if goal.mode is None else stat.S_IMODE(goal.mode)
    if goal.is_folder:
        path.mkdir(stat.S_IRWXU, exist_ok=True)
    elif goal.kind == stat.S_IFLNK:
        os.symlink(data, path)
    elif not os.path.lexists(path):
        _bring_back(path, data, mode)
    else:
        if goal.mode is not None and (step.is_contested or step.is_exact):
            # Others get no right to the old content that they lacked then, or lack now.
            with contextlib.suppress(PermissionError):  # It is another user's file.
                path.chmod(mode & (step.now.mode or 0) | stat.S_IWUSR * step.is_exact | mode & stat.S_IRWXU)
        if step.now.version != goal.version:
            write_bytes(path, data)
        if step.is_exact and stat.S_IMODE(path.stat().st_mode) != mode:
            path.chmod(mode)


def _close_up(path: Path, step: Step, _store: Store) -> None:
    if step.goal.is_folder:
        path.chmod(stat.S_IMODE(step.goal.mode or 0))


def _bring_back(path: Path, data: bytes, mode: int) -> None:
    """The file is private until it is whole."""
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, _PRIVATE), "wb") as file:
        try:
            file.write(data)
            file.flush()
        except OSError:
            path.unlink()
            raise
        os.fchmod(file.fileno(), mode)
