"""Unsaved text outlives the app."""

import signal

import pytest

from codewave.config import Folders
from codewave.tui.files.editor.drafts import Draft, Drafts
from tests.support.terminal import ENTER, ctrl
from tests.support.waiting import until
from tests.tui.driven import driven
from tests.tui.files.project import F3

SAVE = ctrl("s")


@pytest.fixture
def file(project):
    (project / "a.txt").write_text("one\n")
    return project / "a.txt"


@pytest.fixture
def folder(project):
    return Folders.of(project).state / "unsaved"


def leave_draft(folder, path, base, text):
    drafts = Drafts(folder)
    drafts.keep(path, Draft(base, text))
    drafts.release()


@pytest.mark.parametrize("place", ["a.txt", "../outside.txt"])
async def test_unsaved_work_outlives_a_closed_terminal(project, model, folder, place):
    (project / place).write_text("one\n")
    async with driven(project) as ui:
        ui.send(f"/open {place}" + ENTER + "unsaved ")
        await ui.sees("unsaved one")
        ui.app.signalled(signal.SIGHUP)
    async with driven(project) as ui:
        await ui.sees("Your unsaved edits to")
        ui.send("hello")
        await ui.holds("hello")
        ui.send(F3 + SAVE)
        await ui.sees("Saved")
        assert ((project / place).read_text(), list(folder.iterdir())) == ("unsaved one\n", [])


async def test_a_file_that_changed_since_stays_contested_however_often_the_app_ends(
    project, model, file, folder
):
    leave_draft(folder, file, "older\n", "mine\n")
    for _ in range(2):
        async with driven(project) as ui:
            await ui.sees("Your unsaved edits to a.txt were kept.")
            ui.send(F3 + "x" + SAVE)
            await ui.sees("- one", "Save mine")
    assert file.read_text() == "one\n"


async def test_a_draft_opens_though_its_file_no_longer_does(project, model, file, folder):
    leave_draft(folder, file, "one\n", "mine\n")
    file.write_bytes(b"\0")
    async with driven(project, (160, 30)) as ui:
        await ui.sees("1 ▎mine", "Changed on disk")


async def test_a_draft_of_a_legacy_file_keeps_its_reading(project, model, file, folder):
    file.write_bytes(data := "# Привет\n".encode("cp1251"))
    leave_draft(folder, file, data.decode("gb18030"), data.decode("gb18030") + "x = 1\n")
    async with driven(project) as ui:
        await ui.sees("were kept")
        ui.send(F3 + SAVE)
        await ui.sees("Saved")
    assert file.read_bytes() == data + b"x = 1\n"


async def test_a_draft_that_cannot_be_stored_is_told_of_and_retried(project, model, file, folder):
    folder.parent.mkdir(parents=True, exist_ok=True)
    folder.touch()
    async with driven(project) as ui:
        ui.send("/open a.txt" + ENTER + "mine ")
        await ui.sees("No draft is kept")
        folder.unlink()
        await ui.sees("mine one", without="No draft is kept")
        assert ["mine one" in draft.read_text() for draft in folder.iterdir()] == [True]
        ui.send(ctrl("z"))
        await until(lambda: not any(folder.iterdir()))


def test_two_apps_neither_take_nor_replace_each_others_drafts(project, file, folder):
    first, second = Drafts(folder), Drafts(folder)
    first.keep(file, Draft("", "first"))
    assert (second.paths_within(project), second.find(file)) == ([], None)
    second.keep(file, Draft("", "second"))
    second.drop(file)
    first.release()
    assert second.find(file) == Draft("", "first")
    second.release()
