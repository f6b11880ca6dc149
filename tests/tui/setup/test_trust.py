import sys
from dataclasses import replace
from pathlib import Path

import pytest

from codewave.config import Folders, Settings
from codewave.project.trust import is_trusted
from codewave.tui.setup import trust
from tests.support.definitions import write
from tests.support.terminal import DOWN, ENTER, ESC, UP, Terminal, ctrl, pasted
from tests.support.waiting import until
from tests.tui.driven import Driven

ARMED = "Enter confirm"
REASONS = ["Allow without asking: Bash(make [b]*)", "Run the MCP server db: npx " + "--option value " * 6]
ASKING = """
from codewave.config import Folders
from codewave.project.trust import needs_trust
from codewave.tui.setup.trust import ask_trust
folders, typed = Folders.of("."), bytearray()
print(ask_trust(folders, needs_trust(folders), typed), bytes(typed))
"""


@pytest.fixture
def asking(project, monkeypatch):
    monkeypatch.setattr(trust, "REACTION_SECONDS", 0.01)
    folders = replace(Folders.of(project), project=Path("/home/me/shop"))
    return lambda reasons, typed: trust.TrustApp(folders, Settings(), reasons, typed)


@pytest.mark.parametrize(
    ("keys", "answer", "kept"),
    [
        (DOWN + ENTER + "hi", True, "hi"),
        (DOWN + DOWN + ENTER, False, ""),
        (f"{ENTER}y{ENTER}{DOWN}1{ENTER}{pasted('a')}{ESC}", False, f"\ry\r1\r{pasted('a')}"),
        (ctrl("c"), None, ""),
    ],
)
async def test_only_a_selected_row_answers_and_typing_is_kept(asking, keys, answer, kept):
    app = asking(REASONS, typed := bytearray())
    async with app.run_test():
        ui = Driven(app)
        await ui.sees(ARMED, "Bash(make [b]*)")
        ui.send(keys)
        await until(lambda: app._exit)
    assert (app.return_value, typed.decode()) == (answer, kept)


async def test_keys_that_come_before_anyone_could_read_answer_nothing(asking, monkeypatch):
    monkeypatch.setattr(trust, "REACTION_SECONDS", 600)
    app = asking(REASONS, typed := bytearray())
    async with app.run_test():
        Driven(app).send(UP + DOWN + ENTER)
        await until(lambda: typed.decode() == UP + DOWN + ENTER)
        assert app.return_value is None


def test_a_yes_covers_only_what_was_shown_and_is_remembered(project):
    settings = write(project / ".codewave/config.toml", 'allow = ["First"]')
    with Terminal("-c", ASKING, cwd=project, program=sys.executable, size=(80, 24)) as terminal:
        terminal.sees("First", ARMED)
        write(settings, 'allow = ["Second"]')
        terminal.send("go" + DOWN + ENTER)
        terminal.until(lambda: ARMED.encode() in terminal.raw.partition(b"Second")[2])
        assert not is_trusted(Folders.of(project))
        terminal.send(DOWN + ENTER)
        assert terminal.exit_code() == 0
        terminal.until(lambda: b"True b'go'" in terminal.raw and terminal.restored)
    assert is_trusted(Folders.of(project))


@pytest.mark.parametrize("count", [1, 9], ids=["short", "long"])
def test_trust(snap_compare, asking, count):
    app = asking(REASONS * count, bytearray())
    last = "asked again" if count == 1 else "PageDown"
    assert snap_compare(app, terminal_size=(80, 24), run_before=lambda _: Driven(app).sees(ARMED, last))
