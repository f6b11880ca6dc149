"""The changes pane and /rewind, after real turns."""

import pytest

from codewave.files.seen import version_of
from tests.support.model_server import call, say
from tests.support.terminal import DOWN, ENTER, ESC, UP
from tests.support.waiting import until
from tests.tui.driven import driven
from tests.tui.files.project import CART, F4, FIX, FIXED, LEFT, git, make_shop


@pytest.fixture
async def ui(project, model):
    make_shop(project)
    model.script(
        call("Read", file_path="shop/cart.py"),
        call("Edit", **FIX),
        say("Fixed."),
        call("Write", file_path="NEWS", content="Totals count items.\n"),
        say("Written."),
    )
    async with driven(project, (80, 24), permission_mode="accept-edits") as ui:
        ui.submit("fix the total")
        ui.submit("write the news")
        await ui.sees("Written.", without="Working")
        yield ui


async def test_a_version_that_is_no_longer_kept_hides_no_other_and_stops_a_rewind(ui, project):
    await ui.conversation.checkpoints.changes()
    (ui.agent.session.path.parent / "checkpoints" / version_of(CART.encode()).hex()).unlink()
    ui.send(F4)
    await ui.sees("1 + Totals count", "M shop/cart.py")
    ui.send(DOWN)
    await ui.sees("That version of cart.py is no longer kept")
    ui.send(ESC, "/rewind" + ENTER + DOWN + ENTER + ENTER)
    await ui.sees("rewind only the conversation", "Written.")
    assert (project / "NEWS").exists() and (project / "shop/cart.py").read_text() == FIXED


async def test_changes_show_by_session_and_turn_and_open_at_the_change(ui):
    ui.send(F4)
    await ui.sees("Changes in this session", "A NEWS  +1 −0", "M shop/cart.py  +1 −1", "1 + Totals count")
    ui.send(LEFT)
    await ui.sees("Turn 2 of 2  write the news", without="cart.py")
    ui.send(LEFT)
    await ui.sees("17 +     return sum(item.price * item.count", without="NEWS")
    ui.send(ENTER)
    await ui.sees("shop/cart.py:17:5")
    ui.send(ESC, "/clear" + ENTER + F4)
    await ui.sees("Uncommitted changes", "? NEWS")
    ui.send("2")
    await ui.sees("The agent's edits show here", without="M shop/cart.py")


async def test_one_file_is_reverted_and_the_agent_is_told(ui, project, model):
    ui.send(F4 + DOWN + "r" + ENTER)
    await ui.sees("Reverted shop/cart.py", "A NEWS", without="M shop")
    assert (project / "shop/cart.py").read_text() == CART and (project / "NEWS").exists()
    model.script(say("I see."))
    ui.send(ESC, "and now?" + ENTER)
    await ui.sees("I see.")
    assert "reverted your edits to shop/cart.py" in model.requests[-1].fresh


@pytest.mark.parametrize(
    ("downs", "talk_goes", "edits_go"), [(0, True, True), (1, True, False), (2, False, True)]
)
async def test_rewind_takes_back_the_conversation_the_files_or_both(ui, project, downs, talk_goes, edits_go):
    git(project, "add", "NEWS")
    repository = [(project / ".git/index").read_bytes(), git(project, "reflog")]
    ui.send("/rewind" + ENTER + ENTER)
    await ui.sees("write the news", "Remove NEWS", "Left out: ignored files")
    ui.send(DOWN * downs + ENTER)
    await ui.sees("Rewound", "Fixed.")
    assert ("Written." not in ui.text, ui.box.value) == (talk_goes, "write the news" * talk_goes)
    assert (not (project / "NEWS").exists(), (project / "shop/cart.py").read_text()) == (edits_go, FIXED)
    assert [(project / ".git/index").read_bytes(), git(project, "reflog")] == repository


async def test_rewind_asks_before_discarding_a_later_change(ui, project):
    cart, rewind = project / "shop/cart.py", "/rewind" + ENTER + DOWN + ENTER + ENTER
    cart.write_text("by hand\n")
    ui.send(rewind)
    await ui.sees("Discard the later changes?", "• shop/cart.py")
    ui.send(ENTER)
    await ui.sees("Written.", without="Discard")
    assert cart.read_text() == "by hand\n" and (project / "NEWS").exists()
    ui.send(rewind + UP + ENTER)
    await ui.holds("fix the total")
    await until(lambda: cart.read_text() == CART)


async def test_a_legacy_file_is_reverted_byte_for_byte(project, model):
    (project / "old.py").write_bytes(before := "# Привет\r\nx = 1\r\n".encode("cp1251"))
    edit = {"file_path": "old.py", "old_string": "x = 1", "new_string": "x = 2  # мир", "encoding": "cp1251"}
    model.script(call("Edit", **edit), say("Done."))
    async with driven(project, permission_mode="accept-edits") as ui:
        ui.submit("Go")
        await ui.sees("Done.")
        ui.send(F4)
        await ui.sees("old.py  +1 −1")
        ui.send("r" + ENTER)
        await ui.sees("Reverted old.py.")
    assert (project / "old.py").read_bytes() == before


async def test_a_commands_changes_show_and_their_rewind_is_undone(project, model):
    make_shop(project)
    model.script(call("Bash", command=r"rm shop/cart.py; echo n > $'[b]\xff'"), say("Tidied."))
    async with driven(project, (80, 24), permission_mode="bypass") as ui:
        ui.submit("tidy up")
        await ui.sees("Tidied.", without="Working")
        ui.send(F4)
        await ui.sees("D shop/cart.py", "A [b]")
        ui.send(ESC, "/rewind" + ENTER + ENTER)
        await ui.sees("Bring back shop/cart.py", "Remove [b]")
        ui.send(ENTER)
        await ui.sees("Rewound", without="Tidied.")
        assert (project / "shop/cart.py").read_text() == CART
        ui.send("\x15/rewind" + ENTER + ENTER)
        await ui.sees("Undo the last rewind?", "Remove shop/cart.py")
        ui.send(ENTER)
        await ui.sees("Undid the rewind.", "Tidied.")
        assert not (project / "shop/cart.py").exists()


async def test_a_file_is_not_reverted_while_the_change_is_staged(ui, project):
    git(project, "add", "shop")
    ui.send(F4 + DOWN + "r")
    await ui.sees("Unstage it first")
    ui.send("ur")
    await ui.sees("Revert it")
