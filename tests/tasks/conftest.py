import pytest

from tests.support.tasks import supervised


@pytest.fixture
async def tasks(home, project):
    async with supervised(home / "session", project) as found:
        yield found


@pytest.fixture
def run(tasks):
    """Runs an attached command to its end, and gives the task and its output."""

    async def run(text):
        task = await tasks.start(text, background=False)
        await task.attend()
        return task, await tasks.scope.collect(task, 30_000)

    return run
