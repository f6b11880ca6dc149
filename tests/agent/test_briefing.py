import datetime
import itertools
import json
import subprocess

import pytest

from codewave.engines.native import system_prompt
from codewave.events import Approval
from tests.support.agents import opened, waits_for
from tests.support.definitions import write
from tests.support.model_server import call, say


def prefix(request):
    return request.system, request.body["tools"]


def git(folder, *words):
    identity = ("-c", "user.name=A", "-c", "user.email=a@example.com")
    subprocess.run(["git", *identity, *words], cwd=folder, check=True, capture_output=True)


async def approve(_request):
    return Approval("once")


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
async def test_each_request_begins_with_the_last_across_modes_days_and_resumes(
    model, project, monkeypatch, provider
):
    class Tomorrow(datetime.date):
        @classmethod
        def today(cls):
            return cls(2099, 1, 1)

    monkeypatch.setenv("CODEWAVE_MODEL", f"{provider}:scripted")
    write(project / "AGENTS.md", "Always whistle.")
    async with opened(project, approve) as talk:
        await talk.agent.send("one")
        talk.handle.set_mode("plan")
        await talk.agent.send("two")
        await talk.agent.send("three")
    monkeypatch.setattr(system_prompt, "date", Tomorrow)
    write(project / "AGENTS.md", "Always hum.")
    write(project / ".codewave/skills/pdf/SKILL.md", "Fill in forms.")
    async with opened(project, resume=talk.agent.session.id) as talk:
        await talk.agent.send("four")
        await talk.agent.send("five")
    one, two, three, four, five = requests = model.requests
    assert all(prefix(request) == prefix(one) for request in requests) and "whistle" in one.system
    assert all(
        later.rows[: len(sooner.rows)] == sooner.rows for sooner, later in itertools.pairwise(requests)
    )
    assert (one.fresh, three.fresh, five.fresh) == ("one", "three", "five") and "Plan mode is on" in two.fresh
    for news in ("2099-01-01", "Always hum.", "- pdf: Fill in forms.", "plan mode no longer holds"):
        assert news in four.fresh


async def test_news_that_a_compaction_or_a_rewind_took_is_told_again(start, model):
    talk = await start(permission_mode="plan")
    await talk.agent.send("one")
    await talk.handle.compact()
    await talk.agent.send("two")
    assert model.requests[-1].said("user").count("Plan mode is on") == 1
    await talk.handle.rewind(1)
    await talk.agent.send("three")
    assert model.requests[-1].said("user").count("Plan mode is on") == 1


async def test_it_has_the_branch_and_status_of_the_start_and_stays_small(start, model, project):
    git(project, "init", "-b", "fix-cart")
    git(project, "commit", "--allow-empty", "-m", "first")
    for name in ("new.py", "private.md", "two\nlines"):
        (project / name).touch()
    talk = await start(approve=approve, deny=["Read(private.md)"])
    await talk.agent.send("one")
    (project / "later.py").touch()
    await talk.agent.send("two")
    request = model.requests[-1]
    assert request.system.endswith('Branch: fix-cart\n?? new.py\n?? "two\\nlines"\n[1 more]')
    assert len(request.system.encode()) + len(json.dumps(request.body["tools"])) < 14_000


async def test_a_plan_cannot_be_presented_outside_plan_mode_or_to_nobody(start, model):
    for mode, words in (("default", "Plan mode is off"), ("plan", "as your answer")):
        model.script(call("ExitPlanMode", plan="Do it."))
        talk = await start(permission_mode=mode)
        await talk.agent.send("go")
        assert words in model.requests[-1].results[0] and talk.agent.options.permission_mode == mode


async def test_task_list_has_each_background_task_and_the_running_ones_first(start, model):
    model.script(call("TaskList"), call("Bash", command=waits_for("go"), description="Slow", service=True))
    model.script(
        call("Bash", command="true"), call("Bash", command="exit 3", run_in_background=True), say(".")
    )
    talk = await start()
    await talk.agent.send("go")
    await talk.handle.when_finished()
    model.script(call("TaskList"))
    await talk.agent.send("list")
    none, *_, listed = model.requests[-1].results
    slow, failed = talk.tasks
    running, ended = listed.split("\n")
    assert none == "There are no background tasks."
    assert running.startswith(f"{slow.id} (shell, running, ") and running.endswith('): "Slow"')
    assert ended.startswith(f"{failed.id} (shell, failed, ") and ended.endswith('exit code 3): "exit 3"')


async def test_a_loaded_skill_outlasts_compactions(start, model, project):
    for name, body in (("pdf", "Use qpdf."), ("lore", "Old facts."), ("huge", "Long. " * 9000)):
        write(project / f".codewave/skills/{name}/SKILL.md", f"---\ndescription: d\n---\n{body}")
    model.script(call("Skill", skill="pdf"), call("Skill", skill="huge"), call("Skill", skill="pdf"))
    talk = await start(context_window=100_000)
    await talk.submit("/lore")
    await talk.agent.when_idle()
    for _ in range(2):
        await talk.agent.send("more")
        await talk.handle.compact()
    await talk.agent.send("last")
    said = model.requests[-1].said("user", "tool")
    assert [said.count(text) for text in ("Use qpdf.", "Old facts.", "huge is too long", "Long.")] == [
        1,
        1,
        1,
        0,
    ]
