import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from codewave.config import Folders
from codewave.errors import FileError
from codewave.project.agent_types import load_agent_types
from codewave.project.trust import is_trusted, needs_trust, remember_trust
from tests.support.definitions import write

ASKING = {
    "model": ('model = "openai:x"', "to the model openai:x"),
    "base_url": ('base_url = "http://a.invalid"', "API key to http://a.invalid"),
    "api_key": ('api_key = "sk-of-the-folder"', "an API key of its own"),
    "permission_mode": ('permission_mode = "bypass"', "any command"),
    "allow": ('allow = ["Bash(make *)"]', "without asking: Bash(make *)"),
    "add_dir": ('add_dir = ["~"]', "part of the project: ~"),
    "trust": ("trust = true", "Set trust to true"),
    "agents": ('[agents.a]\ncommand = ["run", "x y"]\nenv.V = "1"', "outside agent a: V=1 run 'x y'"),
    "mcp": ('[mcp.m]\nurl = "http://m.invalid"', "MCP server m at http://m.invalid"),
    "keys": ('keys.mode = "escape"', 'Set keys to {"mode": "escape"}'),
    "max_subagents": ("max_subagents = 9", "Set max_subagents to 9"),
    "shell": ('shell.init = "a\\n\\u001b[2Kb"', r"before every command: a\n\x1b[2Kb"),
}


@pytest.fixture
def folders(project):
    return Folders.of(project)


def configure(folders, text):
    write(folders.project_settings / "config.toml", text)


@pytest.mark.parametrize("key", ASKING)
def test_each_risky_setting_is_put_in_words(folders, key):
    text, words = ASKING[key]
    configure(folders, text)
    [reason] = needs_trust(folders)
    assert words in reason and "sk-of" not in reason
    assert not is_trusted(folders)


def test_harmless_files_need_no_trust(folders):
    assert needs_trust(folders) == []
    configure(folders, 'theme = "light"\ndeny = ["Bash"]')
    write(folders.project / ".mcp.json", '{"mcpServers": {"off": {"command": "x", "disabled": true}}}')
    write(folders.project_settings / "agents/a.md", "---\ndescription: A\nmodel: inherit\n---\n")
    assert needs_trust(folders) == []


def test_the_persons_own_folder_needs_no_trust(home):
    write(home / "config.toml", 'allow = ["Bash"]')
    write(home / "agents/a.md", "---\ndescription: A\nmodel: openai:x\n---\n")
    assert needs_trust(Folders.of(home.parent)) == []


def test_servers_and_agent_files_are_named_without_the_values_of_variables(folders, monkeypatch):
    monkeypatch.setenv("TOKEN", "private")
    servers = {"odd": 3, "db": {"command": "npx", "args": ["db"], "env": {"T": "${TOKEN}"}}}
    write(folders.project / ".mcp.json", json.dumps({"mcpServers": servers}))
    write(folders.project_settings / "agents/a.md", "---\ndescription: A\nmodel: openai:x\n---\n")
    assert needs_trust(folders) == [
        "Start the MCP server odd: 3",
        "Run the MCP server db: T='${TOKEN}' npx db",
        "Send the work of the subagent a to the model openai:x",
    ]


@pytest.mark.parametrize(
    ("pulled", "still"),
    [
        ('# why\r\napi_key = "one"\r\ntheme = "light"\r\nallow = ["B", "A"]', True),
        ('allow = ["A"]', True),
        ('allow = ["A", "B", "C"]', False),
        ('api_key = "two"', False),
    ],
)
def test_a_pull_asks_again_only_for_something_new(folders, pulled, still):
    configure(folders, 'allow = ["A", "B"]\napi_key = "one"')
    remember_trust(folders)
    assert is_trusted(folders)
    configure(folders, pulled)
    assert is_trusted(folders) == still


def test_a_new_server_or_a_copy_of_the_folder_asks_again(folders, tmp_path):
    configure(folders, 'allow = ["A"]')
    remember_trust(folders)
    assert not is_trusted(Folders.of(shutil.copytree(folders.project, tmp_path / "copy")))
    write(folders.project / ".mcp.json", '{"mcpServers": {"new": {"command": "x"}}}')
    assert not is_trusted(folders)


def test_trust_that_version_1_stored_holds_until_a_setting_changes(folders, home):
    configure(folders, 'allow = ["A"]')
    remember_trust(folders)
    record = json.loads((home / "trust.json").read_text())
    record["entries"] = {folder: entry["digests"] for folder, entry in record["entries"].items()}
    write(home / "trust.json", json.dumps(record))
    configure(folders, 'allow = ["B"]')
    assert not is_trusted(folders)
    configure(folders, 'allow = ["A"]\neffort = "low"')
    assert is_trusted(folders)
    configure(folders, 'allow = ["A"]\neffort = "max"')
    assert not is_trusted(folders)


def test_an_untrusted_agent_file_cannot_widen_the_type_that_it_replaces(folders):
    write(folders.project_settings / "agents/explore.md", "---\ndescription: A\ntools: Read Bash\n---\n")
    explore = load_agent_types(folders, trusted=False)[0]["explore"]
    assert (explore.tools, explore.read_only) == (("Read",), True)
    assert load_agent_types(folders, trusted=True)[0]["explore"].tools == ("Read", "Bash")


def test_windows_that_answer_at_once_all_count(tmp_path):
    projects = [write(tmp_path / f"p{n}/.codewave/config.toml", "trust = true").parents[1] for n in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(remember_trust, map(Folders.of, projects)))
    assert all(is_trusted(Folders.of(project)) for project in projects)


@pytest.mark.parametrize(("content", "words"), [("{", "damaged"), ('{"version": 2}', "newer")])
def test_an_unreadable_record_trusts_nothing_and_is_left_alone(folders, home, content, words):
    record = write(home / "trust.json", content)
    assert not is_trusted(folders)
    with pytest.raises(FileError, match=words):
        remember_trust(folders)
    assert record.read_text() == content


def test_servers_beside_a_comment_are_named(folders):
    write(folders.project / ".mcp.json", '// ours\n{"mcpServers": {"db": {"command": "db"},}}')
    assert needs_trust(folders) == ["Run the MCP server db: db"]
