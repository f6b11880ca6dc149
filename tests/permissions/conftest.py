import pytest

from codewave.config import Folders, Settings
from codewave.permissions.policy import Policy


@pytest.fixture
def policy(project):
    def make(mode="default", **settings):
        return Policy(Folders.of(project), Settings(permission_mode=mode, **settings))

    return make
