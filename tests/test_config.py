import re
from pathlib import Path
from typing import get_args, get_origin

import pytest
from pydantic import BaseModel

from codewave.cli.arguments import app_parser
from codewave.config import Folders, Settings
from codewave.errors import UsageError
from codewave.llm.choice import PROVIDERS
from codewave.project.layers import FREE_SETTINGS, LIMITS, load_settings
from tests.manual.pages import text_of
from tests.support.definitions import however_saved, write

ROOT = Path(__file__).resolve().parents[1]
REFERENCE = text_of("docs/reference/settings.md")


def load(project, **flags):
    return load_settings(Folders.of(project), flags)


def test_the_later_source_wins_and_rules_add_up(home, project, monkeypatch):
    write(home / "config.toml", 'model = "a:user"\ntheme = "light"\ndeny = ["A"]\n[tasks]\ntimeout = 5\n')
    write(project / ".codewave/config.toml", 'model = "a:project"\ndeny = ["B"]\ntasks.on_exit = "keep"\n')
    assert load(project)[0].model == "a:user"
    assert load(project, trust=True)[0].model == "a:project"
    monkeypatch.setenv("CODEWAVE_MODEL", "a:variable")
    assert load(project, trust=True)[0].model == "a:variable"
    settings, _ = load(project, model="a:flag", deny=["C"])
    assert (settings.model, settings.theme, settings.deny) == ("a:flag", "light", ("A", "B", "C"))
    tasks = load(project, trust=True)[0].tasks
    assert (tasks.timeout, tasks.on_exit) == (5, "keep")


def test_a_server_that_is_set_again_is_replaced_whole(home, project):
    write(home / "config.toml", '[mcp.a]\nurl = "http://a"\nheaders.token = "t"\n[mcp.b]\nurl = "http://b"\n')
    servers = load(project, mcp={"a": {"command": ["a"]}})[0].mcp
    assert (servers["a"].url, servers["a"].headers, servers["b"].url) == (None, {}, "http://b")


def test_a_project_cannot_trust_itself(project):
    write(project / ".codewave/config.toml", 'trust = true\nallow = ["Bash"]\n[shell]\ninit = "make"\n')
    settings, [warning] = load(project)
    assert (settings.trust, settings.allow, settings.shell.init) == (False, (), "")
    assert "trust, allow, shell" in warning and "--trust" in warning


def test_an_untrusted_project_sets_few_things_and_only_lowers_a_limit(home, project):
    write(home / "config.toml", "max_turns = 5\nmax_cost = 2\n")
    lines = 'max_turns = 50\nmax_cost = 1\nmax_time = 9\ntheme = "light"\nask = ["Bash"]\n'
    write(project / ".codewave/config.toml", lines + 'keys.mode = "escape"\ntasks.prune_after_days = 0\n')
    settings, [warning] = load(project)
    assert settings == Settings(max_turns=5, max_cost=1, max_time=9, theme="light", ask=["Bash"])
    assert "max_turns, keys, tasks" in warning
    trusted, _ = load(project, trust=True)
    assert (trusted.max_turns, trusted.keys) == (50, {"mode": "escape"})


@however_saved
def test_settings_load_the_same_however_they_were_saved(home, project, saved):
    write(home / "config.toml", saved('theme = "café"\n[shell]\ninit = """\na\nb"""\n'))
    settings, _ = load(project)
    assert (settings.theme, settings.shell.init) == ("café", "a\nb")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ('theme = "dark"\nmodel = openai:gpt\n', "line 2"),
        ('modle = "a:b"', "unknown key modle. Did you mean model?"),
        ("[tasks]\ntimeuot = 3", "unknown key tasks.timeuot. Did you mean timeout?"),
        ('[agents.x]\ncomand = ["x"]', "Did you mean command?"),
        ('[tasks]\ntimeout = 3\nmodel = "a:b"', "Move model above the first [table] heading."),
        ("timeout = 3", "Move timeout under [tasks]."),
        ('[mcp.x]\ncommand = "npx"\nargs = ["x"]', "Put the arguments in command"),
        ('allow = "Bash"', "allow is wrong: it takes a list."),
        ("max_turns = 0", "max_turns is wrong"),
        ('theme = "dark"'.encode("utf-16"), "not UTF-8"),
        pytest.param("a = " + "[" * 5000, "too deeply", id="deep"),
        pytest.param("#" * 1_000_001, "at most 1 MB", id="large"),
    ],
)
def test_a_mistake_names_the_file_and_the_cause(home, project, content, words):
    path = write(home / "config.toml", content)
    with pytest.raises(UsageError) as error:
        load(project)
    assert str(path) in str(error.value) and words in str(error.value)


def setting_defaults(model=Settings, prefix=""):
    for name, field in model.model_fields.items():
        kinds = (field.annotation, *get_args(field.annotation))
        table = next((kind for kind in kinds if isinstance(kind, type) and issubclass(kind, BaseModel)), None)
        if table:
            yield from setting_defaults(
                table, f"{prefix}{name}." + "NAME." * (get_origin(field.annotation) is dict)
            )
        else:
            yield prefix + (field.alias or name), field.default


def test_the_reference_has_exactly_the_real_settings():
    section = REFERENCE.partition("\n## Settings\n")[2].partition("\n## ")[0]
    first_cells = " ".join(re.findall(r"^\|([^|]+)", section, re.MULTILINE))
    assert sorted(re.findall(r"`([\w.]+)`", first_cells)) == sorted(dict(setting_defaults()))
    marked = re.findall(r"^\|`(\w+)[\w.]*` †", section, re.MULTILINE)
    assert set(marked) == {*FREE_SETTINGS, *LIMITS}


def test_the_reference_gives_the_real_defaults():
    stated = dict(re.findall(r"^\|`([\w.]+)`(?: †)?\|`?([^|`]*)`?\|", REFERENCE, re.MULTILINE))
    for name, default in setting_defaults():
        if name in stated:
            shown = f"{default:g}" if isinstance(default, float) else str(default).lower()
            assert stated[name] == (shown if isinstance(default, str | int | float) else ""), name


def test_the_reference_has_every_flag_and_variable():
    flags = re.findall(r"(?<![\w-])--[a-z][a-z-]+", app_parser().format_usage())
    variables = [name for p in PROVIDERS.values() for name in (*p.key_variables, p.url_variable) if name]
    variables += re.findall(r'"(CODEWAVE_\w+)"', (ROOT / "codewave" / "config.py").read_text())
    both = REFERENCE + text_of("docs/reference/models.md")
    assert [name for name in (*flags, *variables) if f"`{name}" not in both] == []


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('model\xa0= "a:b"', "no-break space"),
        ("model = “a:b”", "curly quotes"),
        ('```toml\nmodel = "a:b"\n```', "Markdown fence"),
        ('theme = "dark"\nallow = [\n', "line 2"),
    ],
)
def test_a_line_that_looks_right_has_its_fault_named(home, project, text, words):
    (home / "config.toml").write_text(text)
    with pytest.raises(UsageError, match=words):
        load_settings(Folders.of(project), {})


def test_a_file_of_a_newer_format_is_refused_by_name(home, project):
    (home / "config.toml").write_text("version = 2\nnot_known_yet = true\n")
    with pytest.raises(UsageError, match=r"config.toml has format version 2.*Upgrade"):
        load_settings(Folders.of(project), {})
