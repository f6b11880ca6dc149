"""What the tasks dialog reads, whether the tasks belong to this process or to others."""

from collections.abc import AsyncIterator, Sequence
from typing import Protocol

from codewave.base.values import dataclass
from codewave.records import BackgroundTask

SAMPLE_SECONDS = 1.5


@dataclass(frozen=True)
class TaskOutput:
    """A task's latest output as decoded text, with its colour codes and `\\r` still in it.

    `text` is the log's tail, in which stdout and stderr are interleaved, or the tail in memory if the
    log cannot be read. A finished subagent's has its steps and its answer, and `stdout` the answer alone.
    """

    text: str
    stdout: str = ""
    stderr: str = ""


class TaskSource(Protocol):
    """Methods that take an id raise `TaskError` with a message for the person."""

    def watch(self) -> AsyncIterator[Sequence[BackgroundTask]]:
        """The background tasks, oldest first: now, and again after each change.

        While someone iterates, ports, CPU and memory are sampled too.
        """

    async def output(self, task_id: str) -> TaskOutput: ...

    async def stop(self, task_id: str) -> None:
        """A stop by the person. Returns once the task has ended."""

    async def set_keep(self, task_id: str, keep: bool) -> None: ...

    async def send_input(self, task_id: str, text: str) -> None:
        """Types to an interactive task, exactly as given."""

    async def run_again(self, task_id: str) -> BackgroundTask:
        """Starts a shell task's command anew, as another background task, if the rules let it."""
