"""The packed plug-in in a stand-in for an IDE, on a screen of its own."""

import asyncio
import contextlib
import json
import os
import shutil
import subprocess
import time
import zipfile
from pathlib import Path

import psutil
import pytest

from tests.conftest import home, model, outer_environment, project  # noqa: F401
from tests.support.terminal import PROGRAM
from tests.support.waiting import PATIENCE

HERE = Path(__file__).parent
SCREENSHOTS = HERE.parent / "screenshots"
MOCKITO = [
    f"/usr/share/java/{name}.jar" for name in ("mockito-core", "byte-buddy", "byte-buddy-agent", "objenesis")
]


@pytest.fixture(scope="session")
def java(tmp_path_factory):
    """The command that runs the driver, with the jar from the zip that users install."""
    folder, platform = tmp_path_factory.mktemp("plugin"), os.environ["INTELLIJ"]
    subprocess.run([HERE.parent / "build.sh", platform, folder], check=True)
    with zipfile.ZipFile(folder / "codewave-tasks.zip") as packed:
        jar = packed.extract("codewave-tasks/lib/codewave-tasks.jar", folder)
    classes = ":".join([str(folder), jar, f"{platform}/lib/*", *MOCKITO])
    compiler = ["javac", "-proc:none", "-nowarn", "-encoding", "UTF-8", "-cp", classes, "-d", folder]
    subprocess.run([*compiler, *HERE.glob("*.java")], check=True)
    opens = [f"--add-opens={each}=ALL-UNNAMED" for each in ("java.base/java.lang", "java.base/java.util")]
    return [
        shutil.which("java"),
        "-XX:TieredStopAtLevel=1",
        "-Dswing.boldMetal=false",
        *opens,
        "-cp",
        classes,
        "Driver",
    ]


@pytest.fixture(scope="session")
def display():
    command = ["Xvfb", "-displayfd", "1", "-noreset", "-nolisten", "tcp", "-screen", "0", "1280x400x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield f":{server.stdout.readline().strip()}"
        server.terminate()


class Ide:
    def __init__(self, process):
        self._process = process

    async def do(self, *order):
        """Gives what is then in view, by the components' names."""
        self._process.stdin.write(json.dumps(order).encode() + b"\n")
        answer = await asyncio.wait_for(self._process.stdout.readline(), PATIENCE)
        assert answer, "The IDE ended with an error."
        return json.loads(answer)

    async def sees(self, condition):
        deadline = time.monotonic() + PATIENCE
        while True:
            view = await self.do("look")
            with contextlib.suppress(LookupError):
                if condition(view):
                    return view
            assert time.monotonic() < deadline, f"never seen; in view: {view}"
            await asyncio.sleep(0.05)

    async def picture(self, name):
        SCREENSHOTS.mkdir(exist_ok=True)
        await self.do("picture", str(SCREENSHOTS / f"{name}.png"))

    def children(self):
        return psutil.Process(self._process.pid).children()


@pytest.fixture
async def open_ide(java, display, project):  # noqa: F811
    async with contextlib.AsyncExitStack() as stack:

        async def end(process):
            process.stdin.close()
            assert await process.wait() == 0

        async def start(path=f"{Path(PROGRAM).parent}:/usr/bin:/bin"):
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "limit": 1 << 20}
            environment = os.environ | {"DISPLAY": display, "PATH": path}
            process = await asyncio.create_subprocess_exec(
                *java, project, cwd=project, env=environment, **pipes
            )
            stack.push_async_callback(end, process)
            return Ide(process)

        yield start
