import pytest

from codewave import Workspace
from codewave.host.server import serving
from codewave.host.source import FolderTasks


@pytest.fixture
async def workspace(project, model):
    async with Workspace.open(project, permission_mode="bypass") as opened, serving(opened):
        yield opened


@pytest.fixture
async def conversation(workspace):
    return await workspace.open_conversation(lambda _event: None, None)


@pytest.fixture
def source(workspace):
    return FolderTasks(workspace.folders)
