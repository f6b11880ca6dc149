"""Where an agent works: in the project's folder, or in a worktree that is set up first and tidied last."""

import asyncio
import contextlib
from collections.abc import Callable
from pathlib import Path

from codewave.agent.worker import Worker
from codewave.base.concurrency import despite_cancel
from codewave.config import PermissionMode, Settings
from codewave.core.worktree_store import Lease, WorktreeStore
from codewave.errors import CodeWaveError
from codewave.events import Listener, Warned
from codewave.permissions.policy import Policy
from codewave.protocol.requests import listing
from codewave.tasks.scope import ShellCommand, TaskScope
from codewave.tasks.task import Task


class Workplace:
    """`news` is for the person and the model, if it is not where the history says."""

    def __init__(
        self, store: WorktreeStore, project: Path, lease: Lease | None = None, news: str = ""
    ) -> None:
        self.store, self.lease, self.news = store, lease, news
        self.name = lease.record.name if lease else ""
        self.root = lease.root if lease else project
        # What the person makes during the set-up could not be told from what that makes.
        self.was_touched = False
        self._set_up: Task | None = None
        self._preparing: asyncio.Task[None] | None = None

    @classmethod
    def find(
        cls,
        store: WorktreeStore,
        start: Path,
        owner: str,
        session_id: str,
        wanted: str | None,
        earlier: str = "",
    ) -> "Workplace":
        """Blocks. The owner's worktree, else a new one if one is `wanted` or there was an `earlier` one."""
        if lease := store.rejoin(owner):
            return cls(store, start, lease)
        if not earlier:
            return cls(store, start, None if wanted is None else store.make(wanted, owner, session_id, start))
        gone, problem = f"The worktree {earlier} is gone.", ""
        for name in (earlier, ""):
            try:
                lease = store.make(name, owner, session_id, start)
            except CodeWaveError as error:
                problem = str(error)
            else:
                return cls(store, start, lease, f"{gone} Work goes on in a new one, at {lease.root}.")
        if wanted is not None:
            raise CodeWaveError(f"{gone} {problem}")
        return cls(store, start, None, f"{gone} {problem} Work goes on in {start} itself.")

    @property
    def briefing(self) -> str:
        """For the system prompt."""
        if not self.lease:
            return self.news
        return (
            f"That folder is in a git worktree, on the branch {self.lease.record.branch}. Make all changes "
            f"there, and none in {self.lease.record.origin}. The user brings them back with /merge. "
            f"{self.news}"
        ).strip()

    def rules(self, policy: Policy) -> Policy:
        lease = self.lease
        return policy.in_checkout(Path(lease.record.path), lease.project_top) if lease else policy

    def is_set_up(self, task_id: str) -> bool:
        return self._set_up is not None and self._set_up.id == task_id

    def set_up(
        self,
        settings: Settings,
        mode: Callable[[], PermissionMode],
        scope: TaskScope,
        worker: Worker,
        listener: Listener,
    ) -> None:
        """Starts `worktree.setup` in a new worktree. The worker begins no turn until that has ended."""
        if not (self.lease and self.lease.is_new and settings.worktree.setup.strip()):
            return
        if settings.trust:
            work = self._prepare(self.lease, settings.worktree.setup, mode, scope, worker, listener)
            release = worker.hold()
            self._preparing = asyncio.create_task(work, name="set up a worktree")
            self._preparing.add_done_callback(lambda _: release())
        else:
            skipped = "worktree.setup did not run, because this folder is not trusted. Start with --trust."
            asyncio.get_running_loop().call_soon(listener, Warned(skipped))

    async def leave(self, *, commits: bool = False) -> str:
        """Removes a worktree that is unchanged. Otherwise it says where the work is."""
        if self._preparing:
            self._preparing.cancel()
            await asyncio.wait([self._preparing])
        return await asyncio.to_thread(self._leave, self.lease, commits) if self.lease else ""

    def _leave(self, lease: Lease, commits: bool) -> str:
        record, changed = lease.record, ""
        if commits:
            try:
                with self.store.opened(record) as worktree:
                    changed = (
                        f" Changed files: {listing(worktree.commit_all(), 100) or 'none that git tracks'}."
                    )
            except CodeWaveError as error:
                changed = f" Its work is not committed. {error}"
        lease.lock.close()
        if self.store.remove_if_unchanged(record) or not self.store.holds_work(record):
            return ""
        where = f"The worktree {record.name} is kept, on the branch {record.branch}, at {record.path}."
        return f"{where}{changed} /merge {record.name} brings its work back."

    async def _prepare(
        self,
        lease: Lease,
        command: str,
        mode: Callable[[], PermissionMode],
        scope: TaskScope,
        worker: Worker,
        listener: Listener,
    ) -> None:
        if self.news:  # Someone who only reads an old conversation needs no set-up.
            await worker.changes.until(lambda: worker.status != "idle")
        try:
            # The person wrote it, but in auto an agent may have written what it runs, and nobody looked.
            confinement = await scope.clear(command, self.root, True) if mode() == "auto" else None
            if scope.is_closed or worker.status == "disposed":
                return
            set_up = ShellCommand(command, "Set up the worktree", True)
            task = scope.start_cleared(set_up, self.root, confinement)
        except CodeWaveError as error:
            listener(Warned(f"worktree.setup did not run. {error}"))
            return
        self._set_up = task
        try:
            await task.ended()
        finally:
            if not task.running and not self.was_touched:
                with contextlib.suppress(CodeWaveError):  # Its files then count as work.
                    await despite_cancel(asyncio.to_thread(self.store.mark_set_up, lease.record))
        if task.state.status == "failed":
            where = " in auto mode's sandbox, which has no network" if confinement else ""
            listener(Warned(f"worktree.setup failed{where}. Its output is in {task.state.output_path}."))
