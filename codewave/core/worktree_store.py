"""One project's worktrees, from making to removal. Everything here blocks.

Whoever works in one shares its lock. Only the lock's sole holder removes it.
"""

import contextlib
import fcntl
import json
import os
from collections.abc import Iterator
from pathlib import Path
from secrets import token_hex
from typing import IO

from codewave.base.locks import make_private_folder, open_private
from codewave.base.patterns import lazy_pattern
from codewave.base.values import dataclass
from codewave.config import Folders
from codewave.core.repositories import Repositories
from codewave.errors import CodeWaveError, FileError, UsageError
from codewave.files.repository import Repository
from codewave.files.worktree import BRANCH_PREFIX, Worktree, copy_included, untracked_stamps
from codewave.records import Stored, UnmergedWorktree
from codewave.tasks.store import read_record

_NAME = lazy_pattern(r"(?!.*(?:\.\.|\.lock(?:/|$)|\.$))\w[\w.-]*(?:/\w[\w.-]*)*")
_MAX_NAME_CHARACTERS = 60


class WorktreeRecord(Stored):
    """`owner` is the session or the subagent that it was made for. `origin` is the checkout that it left."""

    version: int = 1
    name: str
    owner: str
    session_id: str
    path: str
    origin: str
    base: str
    copied: tuple[str, ...] = ()

    @property
    def branch(self) -> str:
        return BRANCH_PREFIX + self.name


@dataclass
class Lease:
    """Keeps a worktree from being removed. `root` is the project's folder in it."""

    record: WorktreeRecord
    root: Path
    project_top: Path
    lock: IO[bytes]
    is_new: bool


class WorktreeStore:
    def __init__(self, folders: Folders, repositories: Repositories) -> None:
        self._folders, self._repositories = folders, repositories
        self._records = folders.state / "worktree-records" / folders.sessions.name

    def records(self) -> list[WorktreeRecord]:
        """One that is damaged, or of a later version, is left alone with its checkout."""
        found = []
        for path in sorted(self._records.glob("*.json")):
            with contextlib.suppress(OSError, ValueError):
                found.append(WorktreeRecord.model_validate(json.loads(path.read_bytes())))
        return [record for record in found if record.version == 1]

    def make(self, name: str, owner: str, session_id: str, start: Path | None = None) -> Lease:
        """From the last commit of `start` or the project. An empty `name` stands for any."""
        if name and not (len(name) <= _MAX_NAME_CHARACTERS and _NAME.fullmatch(name)):
            raise UsageError(
                f"{name[:80]!r} cannot name a worktree.",
                f"Use up to {_MAX_NAME_CHARACTERS} letters, digits and hyphens, such as fix-login.",
            )
        name, origin = name or token_hex(3), self._repository(start or self._folders.project)
        if not (base := origin.resolve("HEAD")):
            raise UsageError(
                "A worktree starts from a commit, and this repository has none.", "Commit first."
            )
        path = self._folders.worktrees.resolve() / self._records.name / _stem(name)
        if path.is_relative_to(origin.top):
            raise UsageError(
                f"Worktrees go to {self._folders.worktrees}, which is inside this repository.",
                "Set CODEWAVE_HOME to a folder outside it.",
            )
        record = WorktreeRecord(
            name=name, owner=owner, session_id=session_id, path=str(path), origin=str(origin.top), base=base
        )
        with _as_file_error(), self._lock(".making", fcntl.LOCK_EX), contextlib.ExitStack() as on_failure:
            for earlier in self.records():
                if earlier.name == name:
                    self.remove_if_unchanged(earlier)
            if os.path.lexists(path) or origin.resolve(f"refs/heads/{record.branch}"):
                raise UsageError(
                    f"The worktree {name}, or its branch {record.branch}, exists already.",
                    f"Choose another name, resume its conversation, or finish it with /merge {name}.",
                )
            lock = on_failure.enter_context(self._lock(name, fcntl.LOCK_SH))
            make_private_folder(str(path.parent))
            self._write(name, "stamps", {})
            self._write(name, "json", record.model_dump())  # First, so that a crash leaves nothing unlisted.
            on_failure.callback(self._delete, record)
            origin.git("worktree", "add", "--quiet", "--no-track", "-b", record.branch, str(path), base)
            record = record.having(copied=tuple(copy_included(origin, path)))
            self._write(name, "json", record.model_dump())
            self.mark_set_up(record)
            lease = self._lease(record, lock, is_new=True)
            on_failure.pop_all()
        return lease

    def rejoin(self, owner: str) -> Lease | None:
        """None if that one is gone."""
        for record in (record for record in self.records() if record.owner == owner):
            with _as_file_error(), contextlib.ExitStack() as on_failure:
                lock = on_failure.enter_context(self._lock(record.name, fcntl.LOCK_SH))
                if os.path.exists(f"{record.path}/.git"):
                    lease = self._lease(record, lock, is_new=False)
                    on_failure.pop_all()
                    return lease
        return None

    def mark_set_up(self, record: WorktreeRecord) -> None:
        """The untracked files that it has now are no work."""
        with _as_file_error():
            self._write(record.name, "stamps", untracked_stamps(self._repository(Path(record.path))))

    @contextlib.contextmanager
    def opened(self, record: WorktreeRecord) -> Iterator[Worktree]:
        if not os.path.exists(f"{record.path}/.git"):
            raise UsageError(
                f"The checkout of the worktree {record.name} is gone.",
                f"Its commits are on the branch {record.branch}: merge or delete that with git.",
            )
        origin = Path(record.origin) if os.path.exists(f"{record.origin}/.git") else self._folders.project
        with _as_file_error():
            given = json.loads((self._records / f"{_stem(record.name)}.stamps").read_bytes())
            places = self._repository(Path(record.path)), self._repository(origin)
            yield Worktree(record.name, record.branch, record.base, *places, record.copied, given)

    def holds_work(self, record: WorktreeRecord) -> bool:
        """True on any doubt."""
        try:
            if not os.path.lexists(record.path):
                project = self._repository(self._folders.project)
                tip = project.resolve(f"refs/heads/{record.branch}")
                return bool(tip and project.git("rev-list", "-1", tip, "--not", record.base, "HEAD", "--"))
            with self.opened(record) as worktree:
                return worktree.holds_work() or self.runs_something(record)
        except CodeWaveError:
            return True

    def remove_if_unchanged(self, record: WorktreeRecord) -> bool:
        with contextlib.suppress(OSError, CodeWaveError), self._alone(record):
            if record in self.records() and not self.holds_work(record):
                self._delete(record)
                return True
        return False

    def discard(self, record: WorktreeRecord) -> None:
        with _as_file_error(), self._alone(record):
            self.refuse_if_running(record)
            self._delete(record)

    def start_over(self, record: WorktreeRecord, lock: IO[bytes]) -> None:
        """Discards the work of one that stays in use, by the holder of `lock` alone."""
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(
                f"Another conversation shares the worktree {record.name}.", "Stop it first, in /sessions."
            ) from None
        finally:
            fcntl.flock(lock, fcntl.LOCK_SH)  # A refused change of a lock drops it too.
        self.refuse_if_running(record)
        with self.opened(record) as worktree:
            worktree.start_over()
            copied = copy_included(worktree.origin, worktree.checkout.top)
            self._write(record.name, "json", record.having(copied=(*record.copied, *copied)).model_dump())
        self.mark_set_up(record)

    def tidy(self) -> list[WorktreeRecord]:
        """Removes those that are unchanged and not in use, as a killed host leaves them. Gives the rest."""
        return [record for record in self.records() if not self.remove_if_unchanged(record)]

    def unmerged(self) -> list[UnmergedWorktree]:
        held = filter(self.holds_work, self.tidy())
        return [UnmergedWorktree(r.name, r.branch, Path(r.path), r.session_id) for r in held]

    def refuse_if_running(self, record: WorktreeRecord) -> None:
        if self.runs_something(record):
            raise UsageError(f"A task or a shell still runs in {record.path}.", "Stop it first.")

    def runs_something(self, record: WorktreeRecord) -> bool:
        """A task that began there, or any other process that is there now."""
        import psutil

        locks = self._folders.sessions.glob("*/tasks/*.lock")
        tasks = filter(None, (read_record(lock.with_suffix(".json")) for lock in locks))
        places = [task.folder for task in tasks if task.task.running]
        places += [process.info["cwd"] for process in psutil.process_iter(["cwd"])]
        return any(place and Path(place).is_relative_to(record.path) for place in places)

    def _lease(self, record: WorktreeRecord, lock: IO[bytes], is_new: bool) -> Lease:
        project = self._folders.project
        top = next((f for f in (project, *project.parents) if os.path.lexists(f / ".git")), project)
        root = Path(record.path) / project.relative_to(top)
        if not root.is_dir() and is_new:
            raise UsageError(
                f"No file of {project} is committed, so a worktree would lack it.", "Commit first."
            )
        root.mkdir(parents=True, exist_ok=True)
        return Lease(record, root, top, lock, is_new)

    def _delete(self, record: WorktreeRecord) -> None:
        project = self._repository(self._folders.project)
        if f"worktree {record.path}" in project.git("worktree", "list", "--porcelain", "-z").split("\0"):
            project.git("worktree", "remove", "--force", record.path)
        if project.resolve(f"refs/heads/{record.branch}"):
            project.git("branch", "--quiet", "-D", record.branch)
        for suffix in ("json", "stamps"):
            (self._records / f"{_stem(record.name)}.{suffix}").unlink(missing_ok=True)

    def _repository(self, folder: Path) -> Repository:
        return self._repositories.for_worktrees(folder)

    def _alone(self, record: WorktreeRecord) -> IO[bytes]:
        try:
            return self._lock(record.name, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(f"An agent works in the worktree {record.name}.", "Stop it first.") from None

    def _lock(self, name: str, how: int) -> IO[bytes]:
        make_private_folder(str(self._records))
        with contextlib.ExitStack() as on_failure:
            path = self._records / f"{_stem(name)}.lock"
            fcntl.flock(lock := on_failure.enter_context(open(path, "ab", opener=open_private)), how)
            on_failure.pop_all()
        return lock

    def _write(self, name: str, suffix: str, content: object) -> None:
        path = self._records / f"{_stem(name)}.{suffix}"
        with open(f"{path}.new", "w", opener=open_private) as file:
            json.dump(content, file)
        os.replace(f"{path}.new", path)


def _stem(name: str) -> str:
    return name.replace("/", "+")


@contextlib.contextmanager
def _as_file_error() -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise FileError(
            f"Cannot use the worktree's files: {error}.", "Check the disk, and try again."
        ) from None
