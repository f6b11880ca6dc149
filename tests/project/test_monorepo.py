"""What a repository's root defines counts in its packages."""

import json

import pytest

from codewave.config import Folders
from codewave.permissions.actions import EditPath, ReadPath
from codewave.permissions.policy import Policy
from codewave.project.agent_types import load_agent_types
from codewave.project.prompt_commands import load_prompt_commands
from codewave.project.settings import agreed_settings, all_mcp_servers
from codewave.project.trust import is_trust_settled, is_trusted, needs_trust, remember_trust
from codewave.project.workflows import load_workflow
from tests.support.definitions import write

ROOT = """\
theme = "light"
effort = "low"
allow = ["Edit(docs/**)"]
deny = ["Read(private/**)"]
add_dir = ["vendor"]
hooks = [{event = "Stop", command = "./lint"}]
languages.x = {command = ["bin/x", "a/b"], files = ["*.x"]}
"""


@pytest.fixture
def package(project):
    write(project / ".git", "")
    (project / "apps/web").mkdir(parents=True)
    return Folders.of(project / "apps/web")


def test_the_roots_definitions_count_and_the_nearer_wins(project, package):
    write(project / ".claude/commands/a.md", "root")
    write(project / ".codewave/commands/b.md", "root")
    write(package.project / ".claude/commands/b.md", "package")
    skill = write(project / ".claude/skills/s/SKILL.md", "root")
    write(project / ".claude/agents/helper.md", "---\ndescription: A\n---\n")
    write(project / ".codewave/workflows/w.toml", 'steps = [{id = "a", run = "true"}]')
    commands = load_prompt_commands(package)[0]
    assert [commands[name].description for name in "abs"] == ["root", "package", "root"]
    assert "helper" in load_agent_types(package, trusted=False)[0] and load_workflow(package, "w")[0] == "w"
    policy = Policy(package, agreed_settings(package, {})[0])
    assert policy.judge(ReadPath("Read", skill.with_name("more.md"))).kind == "allow"


def test_a_clones_link_for_its_skills_opens_no_folder(project, package, tmp_path):
    (project / ".claude").mkdir()
    (project / ".claude/skills").symlink_to(tmp_path)
    policy = Policy(package, agreed_settings(package, {})[0])
    assert policy.judge(ReadPath("Read", tmp_path / "diary")).kind == "ask"


def test_the_roots_settings_need_trust_and_their_paths_start_there(project, package):
    write(project / ".codewave/config.toml", ROOT)
    write(project / ".mcp.json", json.dumps({"mcpServers": {"db": {"command": "./db"}}}))
    settings, [warning] = agreed_settings(package, {})
    assert (settings.theme, settings.effort, settings.hooks) == ("light", None, ())
    assert str(project / ".codewave") in warning and all_mcp_servers(package, settings)[0] == {}
    assert "From ../..: Run at Stop: ./lint" in needs_trust(package)
    remember_trust(package)
    settings, warnings = agreed_settings(package, {})
    assert (settings.effort, settings.add_dir, warnings) == ("low", (project / "vendor",), [])
    assert settings.hooks[0].folder == all_mcp_servers(package, settings)[0]["db"].folder == project
    assert settings.languages["x"].command == (str(project / "bin/x"), "a/b")
    policy = Policy(package, settings)
    edits = [EditPath("Edit", folder / "docs/a", "") for folder in (project, package.project)]
    assert [policy.judge(edit).kind for edit in edits] == ["allow", "ask"]
    assert policy.hides(project / "private/a") and not policy.hides(package.project / "private/a")


def test_a_yes_for_the_root_serves_a_package_but_not_its_own_settings(project, package):
    write(project / ".codewave/config.toml", 'effort = "low"')
    remember_trust(Folders.of(project))
    assert is_trusted(package) and is_trust_settled(package)
    write(package.project_settings / "config.toml", 'effort = "max"')
    assert needs_trust(package) == ['Set effort to "max"'] and not is_trust_settled(package)
    assert agreed_settings(package, {})[0].effort == "low"
    assert agreed_settings(package, {"trust": True})[0].effort == "max"


def test_a_yes_for_a_package_holds_and_does_not_reach_a_root_that_was_not_shown(project, package):
    write(package.project_settings / "config.toml", 'effort = "max"')
    remember_trust(package)
    write(project / ".codewave/config.toml", 'allow = ["Bash"]')
    write(project / ".codewave/agents/a.md", "---\ndescription: A\nmodel: openai:x\n---\n")
    settings, _ = agreed_settings(package, {})
    assert (settings.effort, settings.allow, is_trust_settled(package)) == ("max", (), False)
    types, _ = load_agent_types(package, trusted=settings.trust, trusted_above=settings.trusted_above)
    assert types["a"].model is None
