"""What an editor's plug-in runs, for a task on another machine."""

import json
import os

from codewave.base.redaction import MARK
from tests.host.test_follow import following
from tests.machines.talking import codewave, relays_of, set_machines
from tests.support.agents import opened, pid_of, waits_for
from tests.support.model_server import call, say


async def test_a_follower_starts_a_new_relay_for_one_that_was_killed_and_it_redacts(
    project, model, far, home
):
    unused_server = {"command": ["true"], "env": {"DB_PASSWORD": "Tr0ub4dor-and-3"}}
    set_machines(home, {"mcp": {"db": unused_server}}, far=far.settings)
    command = f"echo one; {waits_for('go', 'echo two >&2; cat keys; exit 6')}"
    model.script(call("Bash", command=command, machine="far", run_in_background=True, keep=True), say("On."))
    async with opened(project) as talk:
        await talk.agent.send("start")
        await pid_of(far.home / "work", "go")
    async with following(project) as sees:
        [task] = await sees(lambda tasks: tasks[0]["machineState"] is None)
        assert (task["machine"], task["status"]) == ("far", "running")
        for relay in relays_of(home):
            relay.kill()
        (far.home / "work" / "keys").write_text(f"{os.environ['CODEWAVE_API_KEY']}\nTr0ub4dor-and-3\n")
        (far.home / "work" / "go").touch()
        await sees(lambda tasks: tasks[0]["exitCode"] == 6)
    shown = json.loads((await codewave(project, "tasks", "show", task["id"], "--json")).stdout)
    assert (shown["status"], shown["output"].splitlines()) == ("failed", ["one", "two", MARK, MARK])
