import threading

from codewave.config import Folders
from codewave.tui.prompt.unsent_store import UnsentStore, unsent_folder
from tests.support.model_server import say
from tests.support.terminal import DOWN, ENTER, UP, ctrl, pasted
from tests.support.waiting import until
from tests.tui.driven import driven


def stored(project):
    return "".join(path.read_text() for path in unsent_folder(Folders.of(project)).glob("*.json"))


def test_apps_in_one_folder_neither_take_nor_double_each_others_text(tmp_path):
    first, second, third, fourth, fifth = (UnsentStore(tmp_path / "state/unsent/p") for _ in range(5))
    first.keep(["one"])
    first.keep(["one, edited"])
    assert second.adopt() == []
    second.keep(["two"])
    second.keep([])
    second.keep(["two"])
    first.close()
    second.close()
    both = third.adopt()
    assert sorted(both) == ["\n", "one, edited", "two"] and fourth.adopt() == []
    third.keep([*both, "!"])
    third.close()
    assert fifth.adopt() == [*both, "!"]
    fifth.keep([])
    assert not list(fifth.folder.iterdir())


async def test_version_1_opens_and_a_damaged_file_is_named_and_left(project, model):
    folder = unsent_folder(Folders.of(project))
    folder.mkdir(parents=True)
    (folder / "a.v1.json").write_text('{"pieces": ["see ", "\\u001b[1m"]}')
    (folder / "b.v1.json").write_text('{"pieces": ["torn')
    async with driven(project) as ui:
        await ui.sees("› see [Text #1: 4 characters]", "not sent last time", "b.v1.json")
        ui.send("." + ENTER)
        await ui.sees("Noted.")
    assert model.requests[0].fresh == "see \x1b[1m." and stored(project) == '{"pieces": ["torn'


async def test_queued_and_steering_prompts_and_a_draft_behind_the_history_outlast_a_quit(project, model):
    model.script(say(["Partial ", "never"]).held(threading.Event(), after=1))
    async with driven(project) as ui:
        ui.submit("sent")
        await ui.sees("Partial")
        ui.send("queued" + ENTER, "steering" + ctrl("s"), "draft", ctrl("q"))
        await ui.sees("Stop it and quit")
        ui.send(DOWN + ENTER)
        await until(lambda: ui.app.lifetime.ending)
    assert stored(project) == '{"pieces": ["draft"]}'
    async with driven(project, **{"continue": True}) as ui:
        await ui.holds("steering\nqueued\ndraft")
        ui.send(ctrl("c"), "new")
        await ui.holds("new")
        ui.send(UP)
        await ui.holds("steering\nqueued\ndraft")
    assert '["new", "\\n", "steering' in stored(project)


async def test_the_key_is_stored_nowhere_and_what_is_stored_is_private(project, model, home):
    key = "scripted-key-0123456789"
    async with driven(project) as ui:
        ui.send(f"sent {key}" + ENTER, pasted(f"unsent {key}"))
        await ui.holds(f"unsent {key}")
    for name, text in (("history", '"sent [redacted key]"'), ("unsent", '"unsent [redacted key]"')):
        paths = [home / name, *(home / name).rglob("*")]
        (file,) = (path for path in paths if path.is_file())
        assert text in file.read_text() and key not in file.read_text()
        assert not any(path.stat().st_mode & 0o077 for path in paths)


async def test_a_prompt_that_cannot_be_stored_is_named_at_quit_and_tried_again(project, model, home):
    (home / "unsent").touch()
    async with driven(project, size=(80, 24)) as ui:
        ui.send("draft", ctrl("q"))
        await ui.sees("Quit with something unsaved?", "Your unsent prompt is not saved", "Quit anyway")
        ui.send(ENTER)
        await ui.sees(without="Quit anyway")
        (home / "unsent").unlink()
        await until(lambda: "draft" in stored(project))
        await until(lambda: not ui.app.unsent.problem)


async def test_typing_leaves_the_quit_question_so_that_its_enter_cannot_answer(project, model, home):
    (home / "unsent").touch()
    async with driven(project) as ui:
        ui.send("go ", ctrl("q"))
        await ui.sees("Quit anyway")
        ui.submit("on")
        await ui.sees("Noted.")
    assert model.requests[0].fresh == "go on"
