import contextlib

import pytest

from codewave import Workspace
from tests.protocol.conftest import JsonClient
from tests.support.definitions import write
from tests.support.repositories import commit, git


@pytest.fixture
def repository(project):
    git(project, "init", "-q", "-b", "main")
    write(project / ".gitignore", ".env\nbuild/\n")
    write(project / "b.txt", "b\n")
    commit(project, "a.txt", "a\n")
    return project


@pytest.fixture
def working(repository, model):
    """`async with working(**settings) as client`, in the worktree `job`, whose folder is `client.root`."""

    @contextlib.asynccontextmanager
    async def work(folder=repository, **settings):
        defaults = {"permission_mode": "bypass"} | ({} if "resume" in settings else {"worktree": "job"})
        async with Workspace.open(folder, **defaults | settings) as workspace:
            client = await JsonClient().connect(workspace)
            client.workspace, client.conversation = workspace, workspace.conversations[0]
            client.agent, client.root = client.conversation.agent, client.conversation.place.root
            yield client

    return work
