"""The tree, the finder, links, the layout and the strip of tasks, in the real app."""

import os
import sys

import pytest
from textual.pilot import Pilot

from codewave.tui.files import finder
from codewave.tui.files.finder import split_line_number
from codewave.tui.files.tree import listing
from tests.support.model_server import call, say
from tests.support.terminal import DOWN, ENTER, ESC, TAB, UP, ctrl
from tests.support.waiting import until
from tests.tui.driven import driven, gated
from tests.tui.files.project import F2, F3, F4, LEFT, RIGHT, git, make_shop, write


def marked(ui, name, mark):
    return until(lambda: any(row.split()[-2:] == [name, mark] for row in ui.text.split("\n")), (name, mark))


async def test_the_tree_honours_ignores_marks_status_and_follows_the_disk(project, model):
    make_shop(project)
    async with driven(project, (80, 24)) as ui:
        ui.send(F2)
        await ui.sees("▸ shop", "README.md", without="build")
        index = (project / ".git/index").read_bytes()
        write(project, {"shop/stock.py": "changed\n", "[b]new\x1b.txt": "", "junk.pyc": ""})
        await marked(ui, "shop", "•")
        await marked(ui, "[b]new␛.txt", "?")
        assert "junk" not in ui.text and (project / ".git/index").read_bytes() == index
        ui.send(RIGHT)
        await marked(ui, "stock.py", "M")
        git(project, "add", ".")
        await marked(ui, "[b]new␛.txt", "A")
        (project / "README.md").unlink()
        await ui.sees(without="README.md")
        ui.send(DOWN * 2 + ENTER)
        await ui.sees("shop/cart.py:1:1", without="▾ shop")
        ui.send(F2 + LEFT * 2)
        await ui.sees("▸ shop")


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS allows only UTF-8 names")
async def test_a_name_that_is_not_utf8_does_not_end_the_following(project, model):
    async with driven(project, (80, 24)) as ui:
        ui.send(F2)
        for name in ("first.txt", "second.txt", "third.txt"):
            await ui.sees("Esc back")
            write(project, {os.fsdecode(b"\xff") + name[0]: "", name: ""})
            await ui.sees(name)


def test_status_is_read_below_the_top_of_a_repository_and_for_any_name(project):
    make_shop(project)
    odd = os.fsdecode(b"caf\xc3\xa9 \n.py")
    write(project, {"README.md": "changed", f"shop/{odd}": "", "shop/deep/new": ""})
    marks = listing.Repository.around(project / "shop").marks()
    names = ("README.md", "shop/cart.py", f"shop/{odd}", "shop/deep", "shop/deep/new")
    assert [listing.mark_of(project / name, marks) for name in names] == ["", "", "?", "?", "?"]


def test_folders_come_first_and_numbers_in_order(project):
    write(project, dict.fromkeys(["a10", "A2", "z/file"], ""))
    assert [entry.path.name for entry in listing.visible_entries(project, set())] == ["z", "A2", "a10"]


def test_a_huge_folder_is_cut_and_says_so(project, monkeypatch):
    monkeypatch.setattr(listing, "MAX_FOLDER_ENTRIES", 3)
    write(project, dict.fromkeys("abcde", ""))
    assert [entry.remark for entry in listing.visible_entries(project, set())] == [""] * 3 + ["more than 3"]


def test_a_folder_that_only_looks_empty_says_why(project):
    write(project, {".gitignore": "*.pyc\n", "cache/a.pyc": ""})
    (project / "empty").mkdir()
    remarks = [
        [entry.remark for entry in listing.visible_entries(project / name, set())]
        for name in ("cache", "empty", "gone")
    ]
    assert remarks == [["only ignored files"], [], ["No such file or directory"]]


async def test_the_tree_says_when_git_gives_no_status(project, model):
    make_shop(project)
    (project / ".git/index").write_text("damaged")
    async with driven(project) as ui:
        ui.send(F2)
        await ui.sees("no git status")
        (project / ".git/index").unlink()
        await ui.sees("README.md", without="no git status")


async def test_the_tree_and_the_finder_run_nothing_that_a_repository_names(project, model, tmp_path):
    make_shop(project, {".gitattributes": "* filter=x\n"})
    for setting in ("filter.x.clean", "core.fsmonitor"):
        git(project, "config", setting, f"touch {tmp_path}/ran; cat")
    write(project, {"README.md": "# Shoe\n", "new.txt": ""})  # Of the same size, so git has to read it.
    async with driven(project, (80, 24)) as ui:
        ui.send(F2)
        await marked(ui, "new.txt", "?")
        ui.send(ctrl("n"))
        await ui.sees("tests/test_cart.py")
    assert not (tmp_path / "ran").exists()


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS allows only UTF-8 names")
async def test_a_name_that_is_not_utf8_is_listed_and_opens(project, model):
    write(project, {os.fsdecode(b"d\xe9p/caf\xe9.txt"): "inside\n"})
    async with driven(project, (80, 24)) as ui:
        ui.send(F2)
        await ui.sees("d�p")
        ui.send(RIGHT)
        await ui.sees("caf�.txt")
        ui.send(ctrl("n") + "caf" + ENTER)
        await ui.sees("1  inside")
        ui.send(ctrl("n") + ENTER + "x")
        await ui.sees("1 ▎xinside")


async def test_the_finder_says_what_it_leaves_out(project, model, monkeypatch):
    write(project, {f"f{number}": "" for number in range(60)})
    async with driven(project) as ui:
        ui.send(ctrl("n"))
        await ui.sees("the best 50 matches")
        ui.send("f59")
        await ui.sees("f59", without="the best")
        monkeypatch.setattr(finder, "MAX_FILES", 60)
        ui.send("x")
        await ui.sees("only the first 60 files")


@pytest.mark.parametrize(
    ("text", "parts"),
    [("a.py", ("a.py", None)), ("a.py:", ("a.py", None)), ("a.py:3:14", ("a.py", 3)), ("a:b", ("a:b", None))],
)
def test_a_line_number_may_follow_a_path(text, parts):
    assert split_line_number(text) == parts


async def test_the_finder_opens_by_a_few_letters_however_fast_they_come(project, model):
    make_shop(project)
    async with driven(project) as ui:
        ui.send(ctrl("n") + "shcrt:15" + ENTER)
        await ui.sees("shop/cart.py:15:1")
        ui.send(ctrl("n") + "build/out.txt" + ENTER)
        await ui.sees("build/out.txt:1:1")
        ui.send(ctrl("n") + "cart.p")
        await ui.sees("tests/test_cart.py", "new file")
        ui.send(UP + ENTER)
        await ui.sees("cart.p:1:1", "not on disk")


async def test_a_location_in_the_chat_opens_wherever_it_is_relative_to(project, model):
    make_shop(project)
    model.script(say("See cart.py:17 first."), say("Or gone.py:1."))
    async with driven(project, (80, 24)) as ui:
        ui.submit("where?")
        await ui.sees("first.", without="Working")
        ui.send(TAB + "o")
        await ui.sees("shop/cart.py:17:5")
        ui.send(ESC, "else?" + ENTER)
        await ui.sees("Or gone", without="Working")
        ui.send(ctrl("l") + TAB + "o")
        await ui.sees("There is no file gone.py")


async def test_panes_show_while_they_fit_and_nothing_runs_for_a_hidden_tree(project, model):
    make_shop(project)
    async with driven(project, (250, 70)) as ui:

        def showing(*names):
            return until(lambda: [type(p).__name__ for p in ui.app.panes.children if p.display] == [*names])

        ui.send(F4 + F2 + ctrl("n") + "stock" + ENTER)
        await showing("TreePane", "_Chat", "EditorPane", "ChangesPane")
        await ui.resize(120, 40)
        await showing("_Chat", "EditorPane")
        await until(ui.app.query_one("TreePane")._watch._watcher.done)
        await ui.resize(80, 24)
        await showing("EditorPane")
        ui.send(ESC)
        await showing("_Chat")
        await ui.resize(250, 70)
        ui.send(F3 * 2, "/close" + ENTER)
        await showing("_Chat", "ChangesPane")


async def test_the_mouse_opens_files_and_changes_tabs(project, model):
    make_shop(project)
    async with driven(project, (170, 30)) as ui:

        async def click(text):
            await ui.sees(text)
            y, row = next((y, row) for y, row in enumerate(ui.text.split("\n")) if text in row)
            await Pilot(ui.app).click(offset=(row.index(text), y))

        ui.send(F2)
        for text in ("shop", "cart.py", "README.md"):
            await click(text)
        await ui.sees("README.md:1:1")
        await click("cart.py   README.md")
        await ui.sees("cart.py:1:1")


async def test_the_strip_shows_a_running_tasks_last_line(project, model):
    command = r"printf 'one\n\033[31m[b]\rtwo%s\n\n' 2; " + gated("go")
    model.script(
        call("Bash", command=command, description="Serve", run_in_background=True), say("Up."), say(".")
    )
    async with driven(project, permission_mode="bypass") as ui:
        ui.submit("serve")
        await ui.sees("● Serve  two2")
        (project / "go").touch()
        await ui.sees(without="● Serve  two2")
        assert ui.app.query_one("TaskStrip")._timer is None
