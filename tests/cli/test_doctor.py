import json
import os

import pytest

from codewave.cli import doctor
from codewave.config import Folders
from codewave.project.consent import consents, remember_answer
from tests.support.definitions import write
from tests.support.model_server import fail
from tests.support.sandbox import needs_sandbox
from tests.support.waiting import alive, wait_until


@pytest.fixture
def check(project, capsys):
    def run(*flags):
        code = doctor.main([str(project), *flags])
        return code, [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]

    return run


def having(lines, start):
    [line] = [line for line in lines if line.startswith(start)]
    return line


@needs_sandbox
def test_all_is_well_after_one_request(check, model):
    code, lines = check()
    assert (code, len(model.requests)) == (0, 1)
    passed = [line.split()[1] for line in lines if line.startswith("ok")]
    assert passed == ["settings", "state", "model", "shell", "sandbox"]


def test_a_refused_key_names_the_remedy_and_not_the_key(check, model):
    model.script(fail(401, f"Bad key {os.environ['CODEWAVE_API_KEY']}"))
    code, lines = check()
    assert code == 1 and "Put a valid key in" in having(lines, "FAIL model")
    assert os.environ["CODEWAVE_API_KEY"] not in "".join(lines)


@pytest.mark.parametrize(
    ("settings", "start", "words"),
    [
        ("", "FAIL model", "Run codewave for the set-up"),
        ('modle = "a"', "FAIL settings", "Did you mean model?"),
        ('model = "acp:a"', "FAIL model", "[agents.a]"),
        ('model = "acp:a"\nagents.a.command = ["no-such-agent"]', "FAIL model", "Install it"),
        ('shell.init = "echo gone >&2; false"', "FAIL shell", "status 1 (gone)"),
        ('deny = ["Bash("]', "warn settings", "Bash("),
        ('theme = "drak"', "warn settings", "no theme drak"),
    ],
)
def test_each_fault_is_named_and_the_other_checks_go_on(check, home, settings, start, words):
    write(home / "config.toml", settings)
    code, lines = check()
    assert code == 1 and words in having(lines, start)
    assert having(lines, "warn terminal")


def test_an_untrusted_folder_runs_nothing(check, project):
    write(project / ".codewave/config.toml", 'shell.init = "touch ran"')
    assert "not trusted" in having(check()[1], "warn settings")
    assert not (project / "ran").exists()
    check("--trust")
    assert (project / "ran").exists()


def test_the_shell_gets_no_key_and_leaves_no_process(check, home, project, model):
    write(home / "config.toml", 'shell.init = "env >seen; sleep 600 & echo $! >pid"')
    assert check()[0] == 0
    assert os.environ["CODEWAVE_API_KEY"] not in (project / "seen").read_text()
    wait_until(lambda: not alive(int((project / "pid").read_text())))


def test_the_terminal_is_checked(check, monkeypatch):
    monkeypatch.setattr(os, "isatty", lambda descriptor: True)
    monkeypatch.setattr(os, "get_terminal_size", lambda descriptor: os.terminal_size((60, 24)))
    assert "Enlarge it" in having(check()[1], "warn terminal")
    monkeypatch.setenv("TERM", "dumb")
    assert "xterm-256color" in having(check()[1], "FAIL terminal")


def test_it_lists_what_is_loaded_and_what_is_not_with_the_reason(check, home, project):
    own, agent = home.parent / ".claude", "---\ndescription: A\ntools: Read, WebSearch\n---\n"
    hook = [{"hooks": [{"type": "command", "command": "lint"}]}]
    settings = {"hooks": {"Stop": hook, "SessionEnd": hook}, "permissions": {"allow": ["Bash(a)"]}, "env": {}}
    files = {
        project / "AGENTS.md": "@style.md @gone.md",
        project / "style.md": "Tabs.",
        project / "CLAUDE.md": "Spaces.",
        project / ".claude/commands/go.md": "Go.",
        project / ".claude/rules/a.md": "Rule.",
        project / ".claude/settings.json": json.dumps(settings),
        project / ".mcp.json": '{"mcpServers": {"db": {"url": "http://me:token@db.invalid/?token"}}}',
        own / "commands/go.md": "Go on.",
        own / "skills/pdf/SKILL.md": "Fill.",
        own / "agents/a.md": agent,
        own / "settings.json": '{"permissions": {"allow": ["Bash(b)"]}}',
    }
    for path, text in files.items():
        write(path, text)
    remember_answer(folders := Folders.of(project), consents(folders)[0], False)
    lines = check("--trust")[1]
    for start, words in [
        ("ok instructions style.md", "imported by AGENTS.md"),
        ("skip instructions @gone.md", "no such file"),
        (f"skip instructions {project}/CLAUDE.md", "AGENTS.md takes its place"),
        ("ok skills", "pdf"),
        ("ok commands", "/go (from .claude/commands)"),
        ("skip commands", "takes its place"),
        ("ok agents", "a (from"),
        ("skip agents", "WebSearch"),
        ("ok hooks", "Run at Stop: lint (from .claude/settings.json)"),
        ("skip hooks", "no such event"),
        ("ok rules", "allow Bash(a) (from .claude/settings.json)"),
        ("skip rules", "you said no"),
        ("ok mcp", "db: db.invalid;"),
        ("skip other env", "only hooks and rules"),
        (f"skip other {project}/.claude/rules", "does not read it"),
    ]:
        assert words in having(lines, start)
    assert "not agreed to it yet" in having(check("--trust", "--ask-again")[1], "skip rules")
