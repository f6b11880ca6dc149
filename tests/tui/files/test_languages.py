"""The editor with a real language server."""

import os

import pytest

from tests.support.languages import BIN, named
from tests.support.terminal import ENTER, ESC, UP
from tests.tui.driven import driven
from tests.tui.files.project import ALT_LEFT, END, F8, F9, F12, RIGHT, SHIFT_F12, make_shop

CTRL_SPACE, ALT_O = "\0", "\x1bo"
TO_THE_CALL = "/open tests/test_cart.py:8" + ENTER + RIGHT * 18


@pytest.fixture
async def ui(project, model):
    make_shop(project)
    async with driven(project, (100, 30), languages=named("ty")) as ui:
        ui.send(TO_THE_CALL)
        await ui.sees("test_cart.py:8:27")
        yield ui


async def test_hover_definition_references_symbols_and_back(ui):
    ui.send(F9)
    await ui.sees("The price of a cart")
    ui.send(ESC, F12)
    await ui.sees("shop/cart.py:15:5")
    ui.send(SHIFT_F12)
    await ui.sees("References", "tests/test_cart.py:3", "shop/cart.py:21")
    ui.send(ESC, ALT_O)
    await ui.sees("Symbols")
    ui.send("shipping" + ENTER)
    await ui.sees("shop/cart.py:20:5")
    ui.send(ALT_LEFT + ALT_LEFT)
    await ui.sees("test_cart.py:8:27")


async def test_an_unsaved_fault_is_marked_listed_and_completed_away(ui):
    ui.send(END + ENTER + "shipp")
    await ui.sees("9●▎")
    ui.send(F8)
    await ui.sees("Problems in the open files", "✗ Name `shipp`", "test_cart.py:9")
    ui.send(ESC, CTRL_SPACE)
    await ui.sees("def shipping")
    ui.send(ENTER)
    await ui.sees("9 ▎        shipping")


async def test_a_server_on_the_path_starts_after_a_yes(project, model, monkeypatch):
    make_shop(project)
    monkeypatch.setenv("PATH", f"{BIN}:{os.defpath}")
    async with driven(project, (100, 30)) as ui:
        ui.send(TO_THE_CALL + F12)
        await ui.sees("Trust this project?", "(ty)")
        ui.send(UP + ENTER)
        await ui.sees("shop/cart.py:15:5")
