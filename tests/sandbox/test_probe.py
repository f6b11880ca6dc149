import os
import shutil

import pytest

from codewave.config import Folders, Settings
from codewave.errors import UsageError
from codewave.permissions.sandbox import Reach, Sandbox
from tests.support.definitions import write
from tests.support.sandbox import needs_sandbox


@pytest.fixture
def sandbox(project, home):
    return Sandbox(Folders(project=project, settings=home, state=home), Settings())


@pytest.fixture
def install(monkeypatch):
    def install_as_bwrap(folder, script):
        write(folder / "bwrap", f"#!/bin/bash\n{script}\n")
        (folder / "bwrap").chmod(0o755)
        monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")

    return install_as_bwrap


def test_without_bubblewrap_it_names_the_package(sandbox, project, monkeypatch):
    monkeypatch.setenv("PATH", str(project))
    with pytest.raises(UsageError, match="apt install bubblewrap"):
        sandbox.confine(Reach(project))


def test_one_that_confines_nothing_is_refused(sandbox, install, tmp_path):
    install(tmp_path / "bin", 'while [ "$1" != -- ]; do shift; done; shift; exec "$@"')
    assert "it did not block a write, a read, a connection, a Unix socket" in sandbox.refusal()


def test_one_that_cannot_start_is_refused_with_its_words(sandbox, install, tmp_path):
    install(tmp_path / "bin", "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1")
    assert "uid map: Permission denied. " in sandbox.refusal()
    assert "user namespace" in sandbox.refusal()


@needs_sandbox
def test_the_projects_own_bubblewrap_never_runs(sandbox, install, project):
    real = shutil.which("bwrap")
    install(project / ".venv/bin", f"touch {project}/ran")
    assert os.path.samefile(sandbox.confine(Reach(project)).prefix[0], real)
    assert not (project / "ran").exists()
