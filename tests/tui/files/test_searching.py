"""`/search`, and replacing in one file."""

import threading

import pytest

from codewave.tui.files import search
from tests.support.terminal import DOWN, ENTER, ESC, TAB, ctrl
from tests.support.waiting import until
from tests.tui.driven import driven
from tests.tui.files.project import CART, CHECKS, make_shop


@pytest.fixture
async def ui(project, model):
    make_shop(project, {"build/out.txt": "shipping\n"})
    async with driven(project, (100, 30)) as ui:
        yield ui


async def test_it_searches_as_one_types_and_opens_at_the_match(ui):
    ui.submit("/search shipping")
    await ui.sees("6 lines in 2 files", "shop/cart.py:5", "from dataclasses", without="out.txt")
    ui.send(ctrl("r") + "(")
    await ui.sees("Regular expression", "regular expression", without="cart.py")
    ui.send(ctrl("r") + TAB + "!tests")
    await ui.sees("1 line in 1 file")
    ui.send(DOWN + ENTER)
    await ui.sees("shop/cart.py:20:5")


async def test_it_replaces_only_after_showing_the_diff_and_that_can_be_undone(ui, project):
    ui.submit(r"/search \b(total)\(")
    ui.send(ctrl("r") + TAB + TAB + r"\1_of(" + ENTER)
    await ui.sees("Replace in 2 files?", "+ def total_of(items)")
    assert (project / "shop/cart.py").read_text() == CART
    ui.send(ENTER)
    await ui.sees("Replaced in 2 files")
    assert (project / "tests/test_cart.py").read_text() == CHECKS.replace("total(", "total_of(")
    ui.submit("/rewind")
    ui.send(ENTER)
    await ui.sees("Undo it", "Restore shop/cart.py")
    ui.send(ENTER)
    await ui.sees("Undid")
    assert (project / "shop/cart.py").read_text() == CART


async def test_a_slow_search_does_not_overwrite_what_replacing_says(ui, monkeypatch):
    gate, hits = threading.Event(), search.hits

    def slow_hits(*arguments):
        gate.wait(10)
        return hits(*arguments)

    monkeypatch.setattr(search, "hits", slow_hits)
    ui.submit("/search dataclasses")
    ui.send(TAB + TAB + "dataclasses" + ENTER)
    await until(lambda: any(worker.group == "choose" for worker in ui.app.workers))
    gate.set()
    await until(lambda: not any(worker.group in ("search", "choose") for worker in ui.app.workers))
    await ui.sees("That would change nothing.")


async def test_the_editor_replaces_one_match_or_all(ui, project):
    ui.submit("/open shop/cart.py:15")
    ui.send(ctrl("r"), "items" + TAB + "goods" + ENTER)
    await ui.sees("def total(goods)", "in items")
    ui.send(ctrl("r"))
    await ui.sees("shipping(goods)", without="Ctrl-R replace all")
    ui.send(ctrl("s"), ESC)
    await until(lambda: (project / "shop/cart.py").read_text() == CART.replace("items", "goods"))
