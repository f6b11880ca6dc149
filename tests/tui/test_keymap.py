import re

import pytest

from codewave.errors import UsageError
from codewave.protocol.slash import COMMANDS
from codewave.tui.actions.table import ACTIONS, OF_EDITOR
from codewave.tui.keymap import Keymap
from tests.manual.pages import text_of

DEFAULTS = {name: action.keys for name, action in ACTIONS.items()}


def test_every_slash_command_has_an_action():
    assert set(COMMANDS) <= set(ACTIONS)


def test_no_two_actions_share_a_default_key():
    keys = [(key, a.keys_work == "in the editor") for a in ACTIONS.values() for key in a.keys]
    assert len(keys) == len(set(keys))


def test_the_manual_lists_every_action_with_its_keys_and_command():
    rows = re.findall(r"^\|`(\w+)`\|(.*?)\|(?:`(.*?)`)?\|", text_of("docs/reference/keys.md"), re.MULTILINE)
    keymap = Keymap(DEFAULTS, {}, OF_EDITOR)
    assert {name: (keys, usage.replace("\\|", "|")) for name, keys, usage in rows} == {
        name: (", ".join(keymap.labels(name)), action.usage) for name, action in ACTIONS.items()
    }


def test_a_chosen_key_replaces_the_default_and_is_taken_from_its_owner():
    keymap = Keymap(DEFAULTS, {"background": ["Ctrl-T", "F2"], "find": []})
    assert [keymap.action(key) for key in ("ctrl+t", "f2", "ctrl+b")] == ["background", "background", None]
    assert [keymap.label(name) for name in ("background", "tasks", "find")] == ["Ctrl-T", "/tasks", "/find"]


def test_an_editor_key_wins_only_in_the_editor():
    keymap = Keymap(DEFAULTS, {"undo": "ctrl+t"}, OF_EDITOR)
    assert [keymap.action(key, True) for key in ("ctrl+s", "ctrl+t", "ctrl+z")] == ["save", "undo", "suspend"]
    assert [keymap.action(key) for key in ("ctrl+s", "ctrl+t", "ctrl+w")] == ["steer", "tasks", None]


@pytest.mark.parametrize(
    ("chosen", "message"),
    [
        ({"backgroud": "f2"}, "Did you mean background"),
        ({"tasks": "t"}, "keys.tasks names 't'"),
        ({"tasks": "control+t"}, "Write it like"),
        ({"tasks": ""}, "Write it like"),
        ({"tasks": "space"}, "keys.tasks names 'space'"),
        ({"tasks": "enter"}, "no key that sends a prompt"),
        ({"tasks": "ctrl+m"}, "terminals send as enter"),
        ({"tasks": "f2", "help": "F2"}, "both keys.tasks and keys.help"),
    ],
)
def test_a_wrong_key_setting_is_named(chosen, message):
    with pytest.raises(UsageError, match=message):
        Keymap(DEFAULTS, chosen)
