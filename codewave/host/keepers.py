"""Reaches a command's keeper as a visitor: the command's fate never hangs on this connection."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from codewave.errors import TaskError
from codewave.host.client import PATIENCE_SECONDS
from codewave.tasks.command import CommandTask
from codewave.tasks.keeper_connection import KeeperConnection
from codewave.tasks.store import TaskRecord

# A keeper gives up on processes that will not die after 5 s.
_SECONDS_FOR_A_VISIT = 8


class KeeperUnreachable(TaskError):
    """Its socket is gone: the command has just ended, or the temporary folder was cleaned."""


@contextlib.asynccontextmanager
async def visiting(record: TaskRecord) -> AsyncIterator[CommandTask]:
    """Gives the task once its keeper has spoken, so that no order is left for a suspended one to find."""
    task = CommandTask(record, lambda _task: None, KeeperConnection())
    keeper = f"The keeper of task {task.id} (process {record.keeper_pid})"
    try:
        await task.link.connect(record.socket)
    except OSError as error:
        raise KeeperUnreachable(
            f"{keeper} cannot be reached at {record.socket}: {error.strerror or error}.",
            f"Use /tasks in codewave --resume {record.task.session_id}.",
        ) from None
    following = asyncio.create_task(task.follow(lambda _leftover: None))
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            await task.changes.until(lambda: task.record is not record)
        async with asyncio.timeout(_SECONDS_FOR_A_VISIT):
            yield task
    except TimeoutError:
        raise TaskError(
            f"{keeper} does not answer.", f"If it is suspended, wake it with kill -CONT {record.keeper_pid}."
        ) from None
    finally:
        following.cancel()
        await asyncio.gather(following, return_exceptions=True)
        await task.link.close()
