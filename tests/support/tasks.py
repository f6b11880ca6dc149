"""Real tasks without an agent."""

import contextlib
import os
from types import SimpleNamespace

from codewave.tasks.local import LocalTasks
from codewave.tasks.scope import ShellCommand, TaskScope
from codewave.tasks.shell import Shell
from codewave.tasks.spawner import Spawner
from codewave.tasks.store import MAIN
from codewave.tasks.supervisor import Supervisor


async def _no_rules(*_command):
    pass


@contextlib.asynccontextmanager
async def supervised(session_folder, project, log_limit=100_000_000):
    """Gives `supervisor`, `scope`, `source` (a LocalTasks) and `await start(text, **options)`."""
    spawner = Spawner()
    supervisor = Supervisor(session_folder, spawner, log_limit)
    scope = TaskScope(supervisor, MAIN, Shell(project, os.environ.copy), _no_rules)

    async def start(text, background=True, **options):
        task = scope.start_command(ShellCommand(text, background=background, **options))
        await task.started()
        return task

    await supervisor.restore()
    try:
        yield SimpleNamespace(supervisor=supervisor, scope=scope, source=LocalTasks(scope), start=start)
    finally:
        await supervisor.close()
        await spawner.close()
