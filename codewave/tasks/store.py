"""Task records as they are stored, and how to read them truthfully."""

import contextlib
import json
import os
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field

from codewave.base.locks import RecordFile, is_held
from codewave.records import LOST, BackgroundTask, Stopper, Stored, now_ms

# Version 2 adds `remote`. A record of version 1 reads as it is.
FORMAT_VERSION = 2
MAIN = "main"


class News(Stored):
    event: str
    detail: str


class Tails(Stored):
    output: str = ""
    stdout: str = ""
    stderr: str = ""
    cut: bool = Field(False, description="There was more output before `output`.")
    unlogged: int = Field(0, description="How many of the last bytes the disk did not take.")
    garbled: bool = Field(False, description="Some of the output was not UTF-8.")

    def model_post_init(self, context: object) -> None:
        super().model_post_init(context)
        for stream in ("stdout", "stderr"):  # Most commands write to only one, and an ended task is kept.
            if getattr(self, stream) == self.output:
                vars(self)[stream] = self.output


class Remote(Stored):
    """All that it takes to find a task on another machine again, with no settings."""

    machine: dict[str, Any]
    key: str = Field(description="The name of its folder there, and of its Slurm job.")
    leftover: dict[str, Any] = Field(description="The identity of the task for what it leaves running.")
    phase: Literal["new", "sent", "held"] = "new"
    was_answered: bool = Field(False, description="Its start was answered, so no copy of that is under way.")
    log_shift: int = Field(0, description="How much longer the log is there than here.")
    stop_by: Stopper | None = None


class TaskRecord(Stored):
    """`socket` reaches whoever holds the task: a command's keeper, else the app's control socket."""

    version: int = FORMAT_VERSION
    task: BackgroundTask
    owner: str
    background: bool
    log_limit: int
    socket: str = ""
    news: tuple[News, ...] = ()
    tails: Tails = Field(default_factory=Tails)

    folder: str = ""
    keeper_pid: int | None = None
    shell_pid: int | None = None
    shell_birth: str | None = None
    marker: str = Field("", description="What its processes have in their environment, if not its id.")
    notify_on: str | None = None
    unsandboxed: bool = Field(False, description="It asked to run outside the sandbox.")
    is_persons: bool = Field(False, description="The person wrote it, so it runs in their own shell.")
    inputs: int = 0
    input_offset: int = 0
    leftover_id: str | None = None
    remote: Remote | None = None

    answer: str | None = None
    job: dict[str, Any] = Field(default_factory=dict, description="What resuming it needs.")

    @property
    def stem(self) -> str:
        """The path that the task's files share, without a suffix."""
        return os.path.splitext(self.task.output_path)[0]

    @property
    def awaits_main_agent(self) -> bool:
        """Whether its end is a notice for the session's main agent."""
        return self.owner == MAIN and self.background and not self.task.leftover

    def with_task(self, **fields: object) -> Self:
        return self.model_copy(update={"task": self.task.model_copy(update=fields)})

    def unfollowed(self) -> Self:
        """A task on another machine, whose relay is gone. Whoever waited for it may be gone too."""
        note = "The task goes on there, and is followed again when it is next looked at."
        orphan = self.model_copy(update={"background": True, "owner": MAIN})
        return orphan.with_task(machine_state="unreachable", machine_note=note, ports=())

    def lost(self) -> Self:
        holder = "its keeper process" if self.task.type == "shell" else "CodeWave"
        steps = tuple(
            step.model_copy(
                update={"status": {"running": "failed", "pending": "skipped"}.get(step.status, step.status)}
            )
            for step in self.task.steps
        )
        reason = f"{LOST}: {holder} was killed, or the machine restarted."
        if self.task.keep:
            reason += f" Its command may still run; codewave tasks stop {self.task.id} ends it."
        return self.with_task(
            status="failed", reason=reason, end_time=now_ms(), waiting_for=None, steps=steps
        )


def save_unheld(record: TaskRecord) -> None:
    """Writes a record whose holder is gone."""
    with contextlib.closing(RecordFile(record.stem)) as file:
        file.write(record.model_dump())


def read_record(path: Path) -> TaskRecord | None:
    """None for a file that is gone, damaged or of a newer format. A task that nobody holds is lost."""
    record = _parse(path)
    if record and record.task.running and not is_held(record.stem):
        # Its holder may have recorded the end and let go between the two looks.
        record = _parse(path)
        if record and record.task.running and record.remote:
            return record.unfollowed()
        if record and record.task.running:
            save_unheld(record := record.lost())
    return record


def read_records(folder: Path, pattern: str = "*.json") -> list[TaskRecord]:
    records = filter(None, map(read_record, folder.glob(pattern)))
    return sorted(records, key=lambda record: record.task.start_time)


def remove_files(stem: str) -> None:
    for suffix in (".json", ".log", ".jsonl", ".tools", ".lock", ".new"):
        with contextlib.suppress(OSError):
            os.unlink(stem + suffix)


def _parse(path: Path) -> TaskRecord | None:
    try:
        record = TaskRecord.model_validate(json.loads(path.read_bytes()))
    except (OSError, ValueError):
        return None
    # The path is taken from where the record lies, so that a moved state folder still works.
    return (
        record.with_task(output_path=str(path.with_suffix(".log")))
        if record.version <= FORMAT_VERSION
        else None
    )
