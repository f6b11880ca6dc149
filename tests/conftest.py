"""Every test gets a scrubbed environment, a temporary home and an empty project folder."""

import contextlib
import gc
import os
import sys

import pytest
from hypothesis import settings

from tests.support import sandbox
from tests.support.agents import opened
from tests.support.hosts import end_hosts_now
from tests.support.model_server import ModelServer

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

_PASSED_ON = ("PATH", "PYTEST_", "TEXTUAL_SNAPSHOT_")


@pytest.fixture(scope="session")
def outer_environment():
    """The environment that pytest started in, for tests that install packages."""
    return dict(os.environ)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch, outer_environment):
    """CodeWave's settings and state folder. Hosts outlive their screens, so those left in it are ended."""
    for name in list(os.environ):
        if not name.startswith(_PASSED_ON):
            monkeypatch.delenv(name)
    folder = tmp_path / "home" / ".codewave"
    folder.mkdir(parents=True)
    monkeypatch.setenv("HOME", str(folder.parent))
    monkeypatch.setenv("CODEWAVE_HOME", str(folder))
    monkeypatch.setenv("LANG", "C.UTF-8")
    monkeypatch.setenv("TERM", "xterm-256color")
    yield folder
    end_hosts_now(folder)


def pytest_terminal_summary(terminalreporter):
    sandbox.report_left_out(terminalreporter)


@pytest.fixture
def sandboxed(monkeypatch):
    """Leaves the test out where the sandbox does not work."""
    if refusal := sandbox.refusal():
        pytest.skip(sandbox.LEFT_OUT + refusal)
    # Of the real /tmp, where our Python may be, the sandbox shows only what PATH leads into.
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{sys.prefix}")


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "project"
    folder.mkdir()
    return folder.resolve()


@pytest.fixture
def model(home, monkeypatch):
    """A scripted model server that the variables point to. It must have refused no request."""
    with ModelServer() as server:
        monkeypatch.setenv("CODEWAVE_MODEL", "openai:scripted")
        monkeypatch.setenv("CODEWAVE_BASE_URL", server.url)
        monkeypatch.setenv("CODEWAVE_API_KEY", "scripted-key-0123456789")
        yield server
        end_hosts_now(home)  # while their model is still there
    assert server.faults == []


@pytest.fixture
async def start(model, project):
    """Opens a conversation on the scripted model, with the given settings. Nothing asks by default."""
    async with contextlib.AsyncExitStack() as stack:
        yield lambda **settings: stack.enter_async_context(opened(project, **settings))


def pytest_collection():
    gc.disable()


def pytest_collection_finish():
    """Collecting garbage among all that was imported slows every test."""
    gc.freeze()
    gc.set_threshold(50_000, 10, 10)
    gc.enable()


def pytest_sessionfinish():
    """Pytest collects five times as it ends, and one pass over all that is left takes a second."""
    gc.collect()
    gc.freeze()
