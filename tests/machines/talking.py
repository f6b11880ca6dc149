"""Drives commands on other machines as the model and as the person do."""

import asyncio
import contextlib
import subprocess
import sys
from pathlib import Path

import psutil
import tomlkit

from codewave import events
from codewave.records import ToolResult
from tests.support.model_server import call
from tests.support.waiting import until

CODEWAVE = str(Path(sys.executable).with_name("codewave"))


def relays_of(home):
    """Those that this test has caused."""
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.environ().get("CODEWAVE_HOME") == str(home) and "relay import" in " ".join(
                process.cmdline()
            ):
                found.append(process)
    return found


def set_machines(home, more=None, **machines):
    (home / "config.toml").write_text(
        tomlkit.dumps({"permission_mode": "bypass", **(more or {}), "machines": machines})
    )


async def codewave(project, *words):
    options = {
        "cwd": project,
        "capture_output": True,
        "text": True,
        "stdin": subprocess.DEVNULL,
        "timeout": 90,
    }
    return await asyncio.to_thread(subprocess.run, [CODEWAVE, *words], **options)


async def run(talk, model, command, machine="far", **more):
    await talk.agent.when_idle()
    model.script(call("Bash", command=command, machine=machine, **more))
    await talk.agent.send("go")
    return talk.records(ToolResult)[-1]


async def begin(talk, model, command, machine="far", **more):
    """Gives the running task."""
    result = await run(talk, model, command, machine, run_in_background=True, **more)
    assert result.status == "background", result.text
    return talk.conversation.scope.find(talk.tasks[-1].id)


async def end_of(task, patience=90):
    await asyncio.wait_for(task.ended(), patience)
    return task.state


async def prints(task, text):
    log = Path(task.state.output_path)
    await until(lambda: text in log.read_text(), f"{text!r} in the log")


def ends_noticed(talk):
    return [each.notice.task.id for each in talk.seen(events.Noticed) if each.notice.event == "ended"]
