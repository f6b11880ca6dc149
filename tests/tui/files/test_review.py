"""Staging, commenting and committing in the review, by keyboard and with real git."""

import pytest

from tests.support.model_server import say
from tests.support.terminal import DOWN, ENTER, ESC, UP, ctrl
from tests.support.waiting import until
from tests.tui.driven import driven
from tests.tui.files.project import CART, F4, FIXED, SHIFT_DOWN, git, make_shop, write

EDITED = FIXED.replace("A customer's", "A buyer's @README.md")


@pytest.fixture
async def ui(project, model):
    make_shop(project)
    write(project, {"shop/cart.py": EDITED, "shop/stock.py": "STOCK = []\n"})
    async with driven(project, (80, 24)) as ui:
        ui.send(F4)
        await ui.sees("Uncommitted changes", "M shop/cart.py  +2 −2", "A buyer's")
        yield ui


async def test_hunks_are_walked_staged_unstaged_and_reverted(ui, project):
    ui.send("nns")
    await ui.sees("partly staged")
    assert git(project, "show", ":shop/cart.py").decode() == FIXED
    ui.send("u")
    await ui.sees("shop/cart.py", without="staged")
    ui.send("pr")
    await ui.sees("Revert this hunk?")
    ui.send(ENTER)
    await ui.sees("M shop/cart.py  +1 −1")
    assert (project / "shop/cart.py").read_text() == FIXED
    ui.send("n")
    await ui.sees("1 + STOCK = []")


async def test_it_follows_commands_and_commits_from_outside(ui, project):
    git(project, "commit", "-m", "Stock", "shop/stock.py")
    await ui.sees("cart.py", without="stock.py")
    write(project, {"shop/cart.py": CART})
    await ui.sees("Nothing differs")


async def test_comments_outlive_the_app_and_go_as_one_prompt(ui, project, model):
    ui.send("n" + SHIFT_DOWN + "c", "Why the new word?" + ENTER)
    await ui.sees("✎ Why the new word?", "1 comment")
    ui.send("nn" + DOWN + "c", "Keep the dict" + ENTER)
    await ui.sees("2 comments")
    await until(lambda: any("dict" in f.read_text() for f in project.parent.glob("home/*/reviews/*.json")))
    model.script(say("Will do."))
    async with driven(project, (80, 24)) as later:
        later.send(F4)
        await later.sees("2 comments")
        later.send(ctrl("s"))
        await later.sees("Uncommitted", without="comments")
        await until(lambda: model.requests)
    sent = model.requests[-1].said("user")
    assert "1. shop/cart.py:1: Why the new word?\n2. shop/stock.py:1: Keep the dict" in sent
    assert "+STOCK = []" in sent and "A buyer's" in sent and "# Shop" not in sent


async def test_a_hook_needs_trust_and_its_failure_keeps_the_drafted_message(ui, project, model):
    write(project, {".git/hooks/pre-commit": "#!/bin/sh\necho Lint says no; test -e ../fixed\n"})
    (project / ".git/hooks/pre-commit").chmod(0o755)
    ui.send("C")
    await ui.sees("Trust this project?", "pre-commit")
    ui.send(UP + ENTER)
    await ui.sees("Nothing is staged")
    ui.send(ENTER)
    await ui.sees("Commit 2 files")
    model.script(say("Count each item"))
    ui.send(ctrl("d"))
    await ui.sees("Count each item")
    ui.send(ctrl("s"))
    await ui.sees("Not committed", "Lint says no", "Count each item")
    (project.parent / "fixed").touch()
    ui.send(ESC, "C")
    await ui.sees("Commit 2 files", "Count each item", without="Not committed")
    ui.send(ctrl("s"))
    await ui.sees("Nothing differs")
    assert git(project, "log", "-1", "--format=%s") == b"Count each item\n"


@pytest.mark.parametrize(
    ("word", "found"), [("diff", "/changes"), ("git", "/changes"), ("commit", "/commit")]
)
async def test_the_palette_knows_the_words_that_people_use(ui, word, found):
    ui.send(ctrl("p"), word)
    await ui.sees(found, without="Enter  ")
    assert found in "\n".join(ui.text.split("\n")[:12])
