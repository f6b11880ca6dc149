import pytest

from codewave.host.server import ServedWorkspace
from codewave.host.source import FolderTasks
from tests.support.agents import talk_in


@pytest.fixture
async def workspace(project, model):
    async with ServedWorkspace.open(project, permission_mode="bypass") as opened:
        yield opened


@pytest.fixture
async def conversation(workspace):
    return (await talk_in(workspace)).conversation


@pytest.fixture
def source(workspace):
    return FolderTasks(workspace.folders)
