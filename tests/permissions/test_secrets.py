import pytest

from codewave.permissions.actions import EditPath, ReadPath, RunCommand
from codewave.records import ToolResult
from tests.support import sandbox
from tests.support.definitions import write
from tests.support.model_server import calls, say

KEY = "-----BEGIN OPENSSH PRIVATE " + "KEY-----\n"
CERTIFICATE = "-----BEGIN CERTIFICATE-----\n"


@pytest.fixture
def kinds(policy, project):
    def judge(name, mode="default", **rules):
        rules, path = policy(mode, **rules), project / name
        commands = [RunCommand("Bash", line, project) for line in (f"head {name}", f"wc < {name}")]
        found = {rules.judge(action).kind for action in (ReadPath("Read", path), *commands)}
        assert rules.withholds(path) == (found == {"ask"})
        return found

    return judge


@pytest.mark.parametrize(
    "name",
    [
        *(".env", ".env.local", "api/.ENV.production", "prod.env", ".envrc", "id_ed25519", "tls/server.key"),
        *("a.pem", ".npmrc", ".netrc", ".aws/config", "credentials.json", "terraform.tfstate", ".git/config"),
    ],
)
@pytest.mark.parametrize("mode", ["default", "accept-edits", "plan"])
def test_a_secret_file_asks(kinds, project, name, mode):
    write(project / name, "A=1\n")
    assert kinds(name, mode) == {"ask"}
    assert kinds(name, "bypass") == {"allow"}


@pytest.mark.parametrize(
    "name", [".env.example", ".env.local.sample", "id_rsa.pub", "secrets.py", "env.py", ".env/bin/activate"]
)
def test_its_public_kin_do_not(kinds, project, name):
    write(project / name, "A=\n")
    assert kinds(name) == {"allow"}


@pytest.mark.parametrize(
    ("name", "text", "kind"),
    [
        ("deploy", KEY, "ask"),
        ("deploy", "#!/bin/sh\n", "allow"),
        ("ca.pem", CERTIFICATE, "allow"),
        ("both.pem", CERTIFICATE + KEY, "ask"),
    ],
)
def test_a_private_key_is_known_by_its_content(kinds, project, name, text, kind):
    write(project / name, text)
    assert kinds(name) == {kind}


def test_a_link_to_a_secret_asks(kinds, project):
    (project / "notes.md").symlink_to(write(project / ".env", "A=1\n"))
    assert kinds("notes.md") == {"ask"}


@pytest.mark.parametrize(
    ("rule", "kind"),
    [
        *[(rule, "allow") for rule in ("Read(.env)", "Read(./app/.env)", "Read(.env*)", "Edit(.env)")],
        *[(rule, "ask") for rule in ("Read", "Read(**)", "Read(app/**)", "Read(.*)", "Edit(*)", "Bash")],
        ("Bash(head *)", "ask"),
    ],
)
def test_only_a_rule_that_spells_it_out_lifts_that(kinds, project, rule, kind):
    write(project / "app/.env", "A=1\n")
    assert kinds("app/.env", allow=[rule]) == {kind}


@pytest.mark.parametrize(
    ("command", "rule", "kind"),
    [
        ("cat .env", "Bash(cat .env)", "allow"),
        ("cat .env a", "Bash(cat .env *)", "allow"),
        ("cat .e*", "Bash(cat *)", "ask"),
        ("grep -r A .", "Bash(grep *)", "ask"),
        ("grep -r A src", "Bash(grep *)", "allow"),
        ("grep -r A .", "Bash(grep -r A .)", "allow"),
        ("grep -r A --exclude-dir=src", "Bash(grep *)", "ask"),
        ("grep -r --exclude-dir x src", "Bash(grep *)", "ask"),
        ("grep -r src", "Bash(grep *)", "ask"),
        ("rg A", "Bash(rg *)", "allow"),
        ("rg -uu A", "Bash(rg *)", "ask"),
    ],
)
def test_a_rule_for_a_command_has_to_spell_it_out_too(policy, project, command, rule, kind):
    write(project / ".env", "A=1\n")
    write(project / "src/a.py", "A\n")
    assert policy(allow=[rule]).judge(RunCommand("Bash", command, project)).kind == kind


def test_changing_a_secret_file_asks_but_making_one_does_not(policy, project):
    edit = EditPath("Edit", project / ".env", "")
    assert policy("accept-edits").judge(edit).kind == "allow"
    write(project / ".env", "A=1\n")
    verdict = policy("accept-edits").judge(edit)
    assert (verdict.kind, policy(allow=verdict.rules).judge(edit).kind) == ("ask", "allow")


@pytest.mark.parametrize("mode", ["default", "plan"])
async def test_no_secret_reaches_the_model_unasked(start, model, project, monkeypatch, mode):
    monkeypatch.setenv("GITHUB_TOKEN", "hunter2")
    write(project / ".env", "A=hunter2\n")
    write(project / "old/notes.md", "")
    (project / "new").mkdir()
    (project / "new/notes.md").symlink_to(write(project.parent / "key", "hunter2\n"))
    lines = ["echo $GITHUB_TOKEN", "cat <<E\n$GITHUB_TOKEN\nE", "diff old new", "grep -r A .", "cat .env"]
    made = [("Bash", {"command": line}) for line in lines] + [("Read", {"file_path": ".env"})]
    model.script(calls(*made), say("Done."))
    talk = await start(permission_mode=mode)
    await talk.agent.send("Look around.")
    results = talk.records(ToolResult)
    if not sandbox.refusal():  # Where it works, a search runs in it unasked.
        assert "hid from it: .env" in results.pop(3).text
    assert all("needs approval" in result.text for result in results) and len(results) >= len(made) - 1
    assert "hunter2" not in str([request.body for request in model.requests])
