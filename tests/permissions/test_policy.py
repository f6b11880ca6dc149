import pytest

from codewave.config import Folders
from codewave.permissions.actions import EditPath, ReadPath, RunCommand, UseOutsideTool, UseTool


@pytest.fixture(autouse=True)
def links(project):
    (project.parent / "other").mkdir()
    (project / "out").symlink_to(project.parent / "other")
    (project / "hooks").symlink_to(".git/hooks")
    (project / "alias").symlink_to(".env")


def edit(path):
    return EditPath("Edit", path, "")


@pytest.mark.parametrize(
    ("mode", "kinds"),
    [
        ("default", "allow ask ask ask"),
        ("accept-edits", "allow ask allow ask"),
        ("plan", "allow ask deny deny"),
        ("bypass", "allow allow allow allow"),
    ],
)
def test_the_four_modes(policy, project, mode, kinds):
    rules = policy()
    rules.mode = mode
    reads = [ReadPath("Read", project / name) for name in ("f", "out/f")]
    actions = [*reads, edit(project / "f"), RunCommand("Bash", "make", project)]
    assert [rules.judge(action).kind for action in actions] == kinds.split()


@pytest.mark.parametrize(
    "name",
    [
        "../f",
        "../project2/f",
        "out/f",
        "out/../f",
        ".git/config",
        "sub/.GIT/x",
        "hooks/x",
        ".codewave/config.toml",
    ],
)
def test_outside_and_protected_writes_ask_until_a_rule_names_them(policy, project, name):
    verdict = policy("accept-edits", allow=["Edit", "Edit(**)", "Edit(out/**)"]).judge(edit(project / name))
    assert verdict.kind == "ask"
    assert policy(allow=verdict.rules).judge(edit(project / name)).kind == "allow"


def test_an_added_folder_counts_as_the_project_but_codewaves_own_never_do(policy, project, home):
    rules = policy("accept-edits", add_dir=["out", "~"])
    assert rules.judge(edit(project.parent / "other/f")).kind == "allow"
    assert rules.judge(edit(home.parent / "f")).kind == "allow"
    assert rules.judge(edit(home / "config.toml")).kind == "ask"
    assert rules.judge(ReadPath("Read", home / "config.toml")).kind == "ask"


def test_only_this_projects_task_logs_are_open(policy, project):
    own, other = (Folders.of(folder).sessions / "s/tasks" for folder in (project, project / "out"))
    assert policy().judge(ReadPath("Read", own / "t.log")).kind == "allow"
    assert policy(deny=["Read(*.log)"]).judge(ReadPath("Read", own / "t.log")).kind == "deny"
    for action in (ReadPath("Read", own / "t.json"), ReadPath("Read", other / "t.log"), edit(own / "t.log")):
        assert policy("accept-edits").judge(action).kind == "ask"


@pytest.mark.parametrize(
    ("rule", "covered", "spared"),
    [
        ("Read(.env)", [".env", "a/.env", "alias", "a/../.env", "out/.env"], [".envrc", "a.env"]),
        ("Read(./.env)", [".env"], ["a/.env"]),
        ("Read(*.{pem,key})", ["a.pem", "b/c.key"], ["a.pemx"]),
        ("Read(secrets/)", ["secrets", "secrets/a/b"], ["secrets2"]),
        ("Read(src/**)", ["src/a", "src/b/c"], ["srcs/a", "lib/src/a"]),
        ("Read(src/*.py)", ["src/a.py"], ["src/b/a.py"]),
        ("Read(**/keys/**)", ["keys/a", "b/keys/a"], ["monkeys/a"]),
        ("Read(/private)", ["private/a", "/private/a"], ["a/private"]),
        ("Read(~/.ssh/**)", ["../home/.ssh/id"], [".ssh/id"]),
        ("Read(out/**)", ["out/a", "../other/a"], ["a"]),
    ],
)
def test_what_a_path_rule_denies_even_in_bypass(policy, project, rule, covered, spared):
    rules = policy("bypass", allow=["Read", "Edit"], deny=[rule])
    for name in covered + spared:
        kinds = {
            rules.judge(action).kind for action in (ReadPath("Grep", project / name), edit(project / name))
        }
        assert (kinds, rules.hides(project / name)) == (
            {"deny" if name in covered else "allow"},
            name in covered,
        )


def test_an_edit_rule_allows_write_too_and_only_there(policy, project):
    rules = policy(allow=["Edit(src/**)"])
    kinds = [rules.judge(EditPath("Write", project / n, "")).kind for n in ("src/a/b", "src/../b", "a/src/b")]
    assert kinds == ["allow", "ask", "ask"]


def test_a_bare_name_denies_the_tool_and_its_kind(policy, project):
    rules = policy("bypass", deny=["Agent", "Bash", "Read"])
    for action in (UseTool("Agent"), RunCommand("Workflow", "ls", project), ReadPath("Grep", project)):
        assert rules.judge(action).kind == "deny"
    assert rules.judge(UseTool("TaskStop")).kind == "allow"


@pytest.mark.parametrize(
    "rule",
    [
        "Bash(git *",
        "bash(ls)",
        "Bash()",
        "Bash(echo 'a)",
        "Bash(a && b)",
        "Read({a)",
        "Agent(x)",
        "",
        "Read(a\0/b)",
    ],
)
def test_a_malformed_rule_is_named_and_the_other_denies_hold(policy, project, rule):
    rules = policy("bypass", deny=["Bash(rm *)", rule, "Read(.env)"])
    [warning] = rules.warnings
    assert repr(rule) in warning
    assert rules.judge(RunCommand("Bash", "rm a", project)).kind == "deny"
    assert rules.hides(project / ".env")


@pytest.mark.parametrize("mode", ["default", "accept-edits", "plan", "bypass"])
def test_the_stored_keys_are_refused_in_every_mode(policy, project, home, mode):
    home.mkdir(exist_ok=True)
    (keys := home / "keys.json").write_text("{}")
    (link := project / "notes").symlink_to(keys)
    rules = policy(mode, allow=["Read", "Bash", "Edit"], add_dir=[home])
    commands = [RunCommand("Bash", line, project) for line in (f"cat {keys}", "base64 < notes")]
    actions = [ReadPath("Read", keys), ReadPath("Grep", link), edit(keys), *commands]
    assert {rules.judge(action).kind for action in actions} == {"deny"}
    assert [rules.hides(path) for path in (keys, link, project / "keys.json")] == [True, True, False]


def test_a_star_may_stand_for_all_of_a_servers_tools(policy):
    rules = policy("bypass", deny=["mcp__db__*"])
    kinds = [rules.judge(UseOutsideTool(name, "")).kind for name in ("mcp__db__drop", "mcp__dbx__drop")]
    assert (kinds, rules.warnings) == (["deny", "allow"], [])


def test_an_added_folder_that_is_missing_is_named(policy):
    [warning] = policy(add_dir=["~nobody-at-all/notes"]).warnings
    assert "~nobody-at-all/notes does not exist" in warning
