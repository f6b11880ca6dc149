"""All the tasks of one session, from their start until they are gone or let go."""

import asyncio
import contextlib
import os
from collections.abc import Callable, Collection, Coroutine
from pathlib import Path
from secrets import token_hex
from typing import Any

from codewave.base.confinement import Confinement
from codewave.base.redaction import redact_text
from codewave.errors import TaskError
from codewave.records import BackgroundTask, Stopper, TaskType, now_ms
from codewave.tasks.command import CommandTask, Explain
from codewave.tasks.hosted import HostedTask, Work
from codewave.tasks.keeper_connection import KeeperConnection
from codewave.tasks.loopback import Loopback
from codewave.tasks.machines.machines import Machines
from codewave.tasks.machines.relays import Relays
from codewave.tasks.machines.task import RemoteTask
from codewave.tasks.shell import Shell
from codewave.tasks.sockets import socket_folder
from codewave.tasks.spawner import Spawner
from codewave.tasks.store import Remote, TaskRecord, read_records, remove_files
from codewave.tasks.task import Task

_ID_LETTERS: dict[TaskType, str] = {"shell": "b", "subagent": "a", "workflow": "w"}


class Supervisor:
    def __init__(
        self,
        folder: Path,
        spawner: Spawner,
        log_limit: int,
        app_socket: str = "",
        secrets: Callable[[], Collection[str]] = tuple,
        explain: Explain | None = None,
        machines: Machines | None = None,
    ) -> None:
        """`folder` is the session's; its name is the session's id."""
        self.tasks: dict[str, Task] = {}
        self.observers: list[Callable[[Task], None]] = []
        self.session_id = folder.name
        self._folder = folder / "tasks"
        self._spawner, self._log_limit, self._app_socket = spawner, log_limit, app_socket
        self._secrets, self._explain = secrets, explain
        self.machines = machines or Machines({}, Relays(os.environ.copy), folder, lambda _path: False)
        self._loopback = Loopback()
        self._followers: set[asyncio.Task[None]] = set()

    def background_tasks(self) -> list[BackgroundTask]:
        return [task.state for task in self.tasks.values() if task.background]

    def new_record(self, kind: TaskType, owner: str, background: bool, **fields: Any) -> TaskRecord:
        for name in fields.keys() & {"command", "description"}:
            fields[name] = redact_text(fields[name], self._secrets())
        task = BackgroundTask(
            **self._new_identity(kind), type=kind, start_time=now_ms(), session_id=self.session_id, **fields
        )
        socket = _keeper_socket() if kind == "shell" else self._app_socket
        return TaskRecord(
            task=task, owner=owner, background=background, log_limit=self._log_limit, socket=socket
        )

    def start_command(
        self,
        record: TaskRecord,
        command: str,
        shell: Shell,
        confinement: Confinement | None,
        is_fleeting: bool,
    ) -> CommandTask:
        task = CommandTask(record, self._changed, KeeperConnection())
        task.confinement, task.explain = confinement, self._explain
        order = {
            "record": record.model_dump(),
            "shell": shell.persons_program if record.is_persons else shell.program,
            "script": f"{shell.preparation(record, confinement)}\0{command}",
            "secrets": list(self._secrets()),
            "environment": shell.task_environment(record.task.interactive, confinement, record.is_persons),
            "leftover": self._leftover_of(record),
            "confinement": confinement,
            "fleeting": is_fleeting,
        }
        self._add(task)
        self._own(self._start(task, order, shell))
        return task

    def start_on_machine(self, record: TaskRecord, name: str, root: Path) -> RemoteTask:
        machine, key = self.machines.described(name, root), f"codewave-{self.session_id}-{record.task.id}"
        remote = Remote(machine=machine, key=key, leftover=self._leftover_of(record))
        record = record.with_task(machine=name, machine_state="connecting")
        task = RemoteTask(record.model_copy(update={"remote": remote}), self._changed, self._adopt_remote)
        self._add(task)
        self._own(task.run(self.machines.relays, self._secrets(), self.machines.files_to_send(name, root)))
        return task

    def start_hosted(self, record: TaskRecord, work: Work) -> HostedTask:
        task = HostedTask(record, self._changed, work, self._secrets())
        self._add(task)
        return task

    async def restore(self) -> None:
        """Brings back the tasks of an earlier run, and takes over the commands that outlived it."""
        for record in await asyncio.to_thread(read_records, self._folder):
            if record.task.type == "shell" and not record.background:
                continue
            if record.task.running and record.remote:
                self._adopt_remote(record)
            elif record.task.running:
                self.tasks[record.task.id] = task = CommandTask(record, self._changed, KeeperConnection())
                self._own(self._take_over(task))
            else:
                self.tasks[record.task.id] = Task(record, self._changed)

    def forget(self, task: Task, *, remove_log: bool) -> None:
        """Drops an attached command whose waiter has its result."""
        if task.background:  # Its stop is still pending, or it was spared.
            return
        del self.tasks[task.id]
        if remove_log:
            remove_files(task.record.stem)

    async def stop_unkept(self, by: Stopper, owner: str | None = None) -> None:
        """Stops all tasks or one owner's, in parallel, and waits until they are gone."""
        asked: set[Task] = set()
        while doomed := [
            task
            for task in self.tasks.values()
            if task.running
            and not task.state.keep
            and owner in (None, task.record.owner)
            and task not in asked
        ]:
            asked.update(doomed)
            for task in doomed:
                task.stop(by)
            await asyncio.gather(*(task.stopped() for task in doomed))

    def leave_machines(self, *, stopping: bool) -> None:
        """Ahead of closing. Queue time is dear, so nothing else stops a task on another machine."""
        for task in self.tasks.values():
            if isinstance(task, RemoteTask) and task.running:
                if stopping and not task.state.keep:
                    task.stop("app")
                task.is_spared = True

    async def close(self) -> None:
        """Stops every task that is not kept, waits for them, and lets go of the kept ones."""
        await self.stop_unkept("app")
        for task in list(self.tasks.values()):
            if isinstance(task, CommandTask) and task.running:
                await task.started()
            elif isinstance(task, HostedTask):
                task.let_go()
        for follower in self._followers:
            follower.cancel()
        await asyncio.gather(*self._followers, return_exceptions=True)
        self._loopback.close()
        await self.machines.relays.close()

    def _leftover_of(self, record: TaskRecord) -> dict[str, Any]:
        spare, description = self._new_identity("shell"), f"Left running by: {record.task.title}"
        return {"id": spare["id"], "outputPath": spare["output_path"], "description": description}

    def _adopt_remote(self, record: TaskRecord) -> None:
        if record.task.id not in self.tasks:
            self._add(task := RemoteTask(record, self._changed, self._adopt_remote))
            self._own(task.take_over(self.machines.relays, self._secrets()))

    def _new_identity(self, kind: TaskType) -> dict[str, Any]:
        while (task_id := _ID_LETTERS[kind] + token_hex(4)[1:]) in self.tasks:
            pass
        return {"id": task_id, "output_path": os.path.join(self._folder, f"{task_id}.log")}

    def _add(self, task: Task) -> None:
        self.tasks[task.id] = task
        self._changed(task)

    def _changed(self, task: Task) -> None:
        for observer in list(self.observers):
            observer(task)

    def _own(self, following: Coroutine[Any, Any, None]) -> None:
        follower = asyncio.create_task(following, name="follow a keeper")
        self._followers.add(follower)
        follower.add_done_callback(self._followers.discard)

    async def _start(self, task: CommandTask, order: dict[str, Any], shell: Shell) -> None:
        if task.record.is_persons and shell.has_rc_files:
            if (definitions := await task.prepared_by(shell.rc_code())) is None:
                return
            order["script"] = f"{definitions}\n{order['script']}"
        confinement, loopback = task.confinement, []
        if confinement and confinement.system_calls and not confinement.network:
            loopback = await self._loopback.namespaces(confinement.prefix[0])
        task.link.begin_with("start", **order, loopback=loopback)
        try:
            await task.link.connect(await self._spawner.new_keeper())
        except OSError as error:
            task.fail_to_start(error.strerror or error)
        else:
            await self._follow(task)

    async def _take_over(self, task: CommandTask) -> None:
        task.link.send("own")
        with contextlib.suppress(OSError):  # its keeper is ending; `follow` finds the outcome in the record
            await task.link.connect(task.record.socket)
        await self._follow(task)

    async def _follow(self, first: CommandTask) -> None:
        queue = [first]

        def adopt(record: TaskRecord) -> None:
            if record.task.id not in self.tasks:
                queue.append(leftover := CommandTask(record, self._changed, first.link))
                self._add(leftover)

        try:
            for task in queue:
                await task.follow(adopt)
        finally:
            await first.link.close()


def _keeper_socket() -> str:
    """Without one, as on a full disk, the command still runs; only other processes cannot reach it."""
    try:
        return str(socket_folder() / f"{token_hex(8)}.sock")
    except TaskError:
        return ""
