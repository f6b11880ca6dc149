import contextlib
import os

import pytest

from codewave.config import Folders, McpServerSettings, Settings
from codewave.mcp.servers import McpServers
from codewave.permissions.gate import Gate
from codewave.permissions.policy import Policy
from tests.mcp_client.connected import Connected
from tests.support.waiting import PATIENCE


@pytest.fixture
async def connect(project):
    async with contextlib.AsyncExitStack() as stack:

        async def connect(allow=("mcp__trial",), approver=None, **server):
            folders = Folders.of(project)
            servers = McpServers({"trial": McpServerSettings(**server)}, folders, os.environ.copy)
            stack.push_async_callback(servers.close)
            servers.start()
            assert "connecting" in servers.report()
            await servers.settled(PATIENCE)
            return Connected(servers, Gate(Policy(folders, Settings(allow=allow)), approver, print))

        yield connect


@pytest.fixture
def opened_pages(tmp_path, monkeypatch):
    """Gives the addresses that the person's browser was started with."""
    browser, log = tmp_path / "browser", tmp_path / "opened"
    browser.write_text(f'#!/bin/sh\necho "$1" >> {log}\n')
    browser.chmod(0o700)
    log.touch()
    monkeypatch.setenv("BROWSER", str(browser))
    return lambda: log.read_text().split()
