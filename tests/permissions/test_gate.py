import asyncio
import json

import pytest

from codewave.config import Folders, Settings
from codewave.errors import Denied
from codewave.events import Approval, ApprovalRequest, CallDenied, Warned
from codewave.permissions.actions import EditPath, ReadPath, RunCommand
from codewave.permissions.gate import Gate
from codewave.permissions.policy import Policy


class Person:
    def __init__(self, choice, reason=""):
        self.answer, self.asked, self.events = Approval(choice, reason), [], []

    async def approve(self, request):
        self.asked.append(request)
        return self.answer

    def gate(self, policy, **options):
        return Gate(policy, self.approve, self.events.append, **options)


@pytest.fixture
def run(project):
    return lambda command: RunCommand("Bash", command, project)


async def test_once_shows_the_diff_and_asks_again(policy, project):
    person = Person("once")
    gate = person.gate(policy(), asker="reviewer")
    for _ in range(2):
        await gate.check(EditPath("Edit", project / "f", "the diff"))
    request = ApprovalRequest("Edit", "f", "f would be changed.", "the diff", ("Edit",), "reviewer")
    assert (person.asked, person.events) == ([request, request], [])


async def test_a_question_says_where_a_command_runs_and_what_it_cannot_show(policy, project):
    person = Person("once")
    await person.gate(policy()).check(RunCommand("Bash", "a; b; c; d; e", project / "sub", ("It stays.",)))
    await person.gate(policy()).check(EditPath("Edit", project / "f", ""))
    command, edit = (request.why for request in person.asked)
    assert command.startswith("It runs in sub. It stays.") and command.endswith("And 2 more such.")
    assert "cannot be shown" in edit


async def test_always_holds_for_that_command_in_this_project_only(policy, project, run):
    person, rules = Person("always"), policy()
    await person.gate(rules).check(run("git status && rm a"))
    assert [(r.subject, r.always_rules) for r in person.asked] == [("git status && rm a", ("Bash(rm a)",))]
    for later in (rules, policy()):
        assert [later.judge(run(command)).kind for command in ("rm a", "rm b")] == ["allow", "ask"]
    assert list(project.iterdir()) == []
    assert Policy(Folders.of(project.parent), Settings()).judge(run("rm a")).kind == "ask"


async def test_two_windows_keep_each_others_approvals(policy, home, run):
    for rules, command in [(policy(), "make a"), (policy(), "make b")]:
        await Person("always").gate(rules).check(run(command))
    [saved] = home.rglob("*.json")
    assert json.loads(saved.read_text()) == {
        "version": 1,
        "entries": {"Bash(make a *)": "allow", "Bash(make b *)": "allow"},
    }


@pytest.mark.parametrize(("content", "cause"), [("{", "is damaged"), ('{"version": 2}', "newer")])
async def test_saved_approvals_that_cannot_be_used_are_named_and_kept(policy, home, run, content, cause):
    await policy().add_rules("allow", ["Bash(make a)"], save=True)
    [saved] = home.rglob("*.json")
    saved.write_text(content)
    person, rules = Person("always"), policy()
    await person.gate(rules).check(run("make b"))
    assert cause in rules.warnings[0]
    assert [type(event) for event in person.events] == [Warned]
    assert (rules.judge(run("make b")).kind, saved.read_text()) == ("allow", content)


async def test_the_model_hears_the_persons_reason(policy, run):
    person = Person("deny", "use ninja")
    with pytest.raises(Denied, match="use ninja") as denial:
        await person.gate(policy()).check(run("make"))
    assert person.events == [CallDenied("Bash", "make", str(denial.value))]


async def test_with_nobody_to_ask_the_denial_names_the_flag(policy, project, run):
    events = []
    gate = Gate(policy(), None, events.append)
    with pytest.raises(Denied, match=r"nobody.*--allow 'Bash\(make all \*\)' or --permission-mode bypass"):
        await gate.check(run("make all"))
    with pytest.raises(Denied, match="--permission-mode accept-edits"):
        await gate.check(EditPath("Write", project / "f", ""))
    assert [(event.tool, event.subject) for event in events] == [("Bash", "make all"), ("Write", "f")]


@pytest.mark.parametrize("mode", ["default", "accept-edits", "plan", "bypass"])
async def test_a_read_only_gate_refuses_all_else_in_every_mode(policy, project, run, mode):
    person = Person("once")
    gate = person.gate(policy(mode, allow=["Bash", "Edit"]), read_only=True)
    await gate.check(run("git log | head"))
    await gate.check(ReadPath("Read", project / "f"))
    for action in (run("make"), run("ls > f"), run("$a"), EditPath("Edit", project / "f", "")):
        with pytest.raises(Denied):
            await gate.check(action)
    assert (person.asked, len(person.events)) == ([], 4)


async def test_plan_mode_holds_for_a_question_that_was_already_open(policy, run):
    rules = policy()

    async def switch_then_approve(request):
        rules.mode = "plan"
        return Approval("once")

    with pytest.raises(Denied, match="Plan mode"):
        await Gate(rules, switch_then_approve, lambda event: None).check(run("make"))


async def test_plan_mode_holds_for_a_call_whose_verdict_was_on_its_way(policy, run, monkeypatch):
    rules, loop = policy(), asyncio.get_running_loop()
    rules.mode, judge = "bypass", rules.judge

    def judge_then_switch(*arguments):
        verdict = judge(*arguments)
        loop.call_soon_threadsafe(setattr, rules, "mode", "plan")
        monkeypatch.setattr(rules, "judge", judge)
        return verdict

    monkeypatch.setattr(rules, "judge", judge_then_switch)
    with pytest.raises(Denied, match="Plan mode"):
        await Gate(rules, None, lambda event: None).check(run("make"))
