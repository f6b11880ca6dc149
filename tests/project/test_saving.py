import stat

import pytest

from codewave.config import Folders, Settings
from codewave.errors import UsageError
from codewave.llm.choice import PROVIDERS, choose_model, store_key
from codewave.project.layers import load_settings
from codewave.project.saving import keys_file, save_setting
from tests.support.definitions import however_saved, write


@however_saved
def test_only_the_value_changes(home, project, saved):
    text = '# Mine\ntheme  =  "dark"  # at night\n\n[tasks]\ntimeout = 5\n'
    path = write(home / "config.toml", saved(text))
    save_setting(Folders.of(project), "theme", "light")
    assert path.read_bytes() == saved(text.replace("dark", "light"))


def test_mixed_line_ends_and_a_link_stay(home, project, tmp_path):
    target = write(tmp_path / "dotfiles/config.toml", "# a\r\n# b\n# c\r\n")
    (home / "config.toml").symlink_to(target)
    save_setting(Folders.of(project), "theme", "light")
    assert target.read_bytes() == b'# a\r\n# b\n# c\r\ntheme = "light"\r\n'


@pytest.mark.parametrize(
    "before",
    [
        '[agents.a]\ncommand = ["a"]',
        'agents = { a = { command = ["a"] } }',
        'agents.a.command = ["a"]\ntheme = "light"',
        '[agents.a]\ncommand = ["a"]\n[tasks]\ntimeout = 1\n[agents.c]\ncommand = ["c"]\n',
    ],
)
def test_new_keys_land_in_the_right_table(home, project, before):
    write(home / "config.toml", before)
    folders = Folders.of(project)
    save_setting(folders, "agents.b.command", ["b", '"\n'])
    save_setting(folders, "model", "acp:b")
    settings, _ = load_settings(folders, {})
    assert settings.model == "acp:b"
    assert (settings.agents["a"].command, settings.agents["b"].command) == (("a",), ("b", '"\n'))


def test_the_first_setting_makes_the_folder_and_none_removes(project, tmp_path, monkeypatch):
    monkeypatch.setenv("CODEWAVE_HOME", str(tmp_path / "new/folder"))
    save_setting(Folders.of(project), "theme", "light")
    assert (tmp_path / "new/folder/config.toml").read_text() == 'theme = "light"\n'
    save_setting(Folders.of(project), "theme", None)
    assert (tmp_path / "new/folder/config.toml").read_text() == ""


@pytest.mark.parametrize(
    ("before", "value", "words"), [("theme = ", "low", "valid TOML"), ("", "x", "effort")]
)
def test_a_broken_file_or_a_wrong_value_changes_nothing(home, project, before, value, words):
    path = write(home / "config.toml", before)
    with pytest.raises(UsageError, match=words):
        save_setting(Folders.of(project), "effort", value)
    assert path.read_text() == before


def test_a_stored_key_is_private_and_goes_to_its_own_address_only(monkeypatch):
    write(keys_file(Folders.of("/")), "").chmod(0o644)
    store_key(PROVIDERS["openai"].url, "pasted")
    assert stat.S_IMODE(keys_file(Folders.of("/")).stat().st_mode) == 0o600
    elsewhere = Settings(model="openai:x", base_url="http://other.invalid")
    assert choose_model("openai:x", Settings()).api_key == "pasted"
    assert choose_model("openai:x", elsewhere).api_key is None
    monkeypatch.setenv("OPENAI_API_KEY", "exported")
    store_key("http://other.invalid/v1", "its own")
    assert choose_model("openai:x", Settings()).api_key == "exported"
    assert choose_model("openai:x", elsewhere).api_key == "its own"
