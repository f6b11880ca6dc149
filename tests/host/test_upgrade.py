import contextlib
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

import codewave
from codewave.host import starting
from codewave.protocol.requests import Submit, WhenFinished
from codewave.records import ToolResult
from tests.support.hosts import hosted
from tests.support.model_server import call
from tests.support.waiting import until


@pytest.mark.skipif(sys.platform != "linux", reason="it looks at /proc")
async def test_a_running_host_outlasts_an_upgrade_of_the_package(project, home, model, tmp_path, monkeypatch):
    installed = shutil.copytree(Path(codewave.__file__).parent, tmp_path / "site/codewave")
    monkeypatch.setenv("PYTHONPATH", str(installed.parent))
    monkeypatch.setattr(starting, "__file__", str(installed / "host/starting.py"))
    model.script(call("Bash", command="echo still here"))
    with tempfile.TemporaryDirectory() as short:
        monkeypatch.setenv("TMPDIR", short)
        async with hosted(project, home) as join:
            first = await join(permission_mode="bypass")
            await until(lambda: "/code-" in "".join(open_files(first.pid)), "the copy of the code")
            for source in installed.rglob("*.py"):
                source.write_text("raise SystemExit('another version')")
            second = await join(first.snapshot.session_id)
            await second.request(Submit("Go."))
            await second.request(WhenFinished())
            assert second.texts(ToolResult) == ["still here"]


def open_files(pid):
    paths = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):  # It was closed meanwhile.
            paths.append(str(link.readlink()))
    return paths
