import os

import pytest

from tests.machines.talking import begin, end_of, run
from tests.support.agents import opened, waits_for
from tests.support.definitions import write

ODD = ["-rf", "#hash", "a b/$(c) 'd'*", "two\nlines", "back\\slash \\#012", "é", os.fsdecode(b"\xff")]


@pytest.fixture
def there(far):
    return far.home / "it's [a] *$(copy)"


@pytest.fixture
async def talk(start, far, there):
    machine = far.settings | {"sync": True, "folder": f"~/{there.name}"}
    return await start(machines={"far": machine}, deny=["Read(private.md)"])


def names(folder):
    return {
        str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_symlink() or path.is_file()
    }


async def test_it_is_off_by_default(start, model, far, project):
    write(project / "a", "a")
    assert (await run(await start(machines={"far": far.settings}), model, "ls")).text == "(no output)"


async def test_it_copies_what_is_neither_ignored_nor_secret(talk, model, project, there, tmp_path):
    write(project / ".gitignore", "*.log")
    for name in (*ODD, "run.sh", "big.log", ".env", "keys/id_rsa", "private.md", ".git/HEAD"):
        write(project / name, "echo ran")
    write(project / "notes.txt", "The key is scripted-key-0123456789.")
    write(tmp_path / "outside", "outside")
    (project / "link").symlink_to("../outside")
    (project / "run.sh").chmod(0o755)
    assert (await run(talk, model, "./run.sh")).text == "ran"
    assert (
        names(there) == {*ODD, "run.sh", ".gitignore", "link"} and os.readlink(there / "link") == "../outside"
    )
    for name in ODD:
        write(project / name, "echo new")
    assert (await run(talk, model, "true")).status == "ok"
    assert {(there / name).read_text() for name in ODD} == {"echo new"}


async def test_it_removes_only_its_own_files_and_only_unchanged(talk, model, project, there):
    for name in ("old", "touched", "kept"):
        write(project / name, name)
    await run(talk, model, "echo weights > model.pt; echo more >> touched")
    for name in ("old", "touched"):
        (project / name).unlink()
    await run(talk, model, "true")
    assert names(there) == {"kept", "model.pt", "touched"}


async def test_a_file_of_someone_elses_that_differs_refuses_the_command_by_name(talk, model, project, there):
    write(project / "ours", "1")
    await run(talk, model, "echo edited > ours; echo 1 > theirs; printf 1 > same; mkdir folder")
    for name in ("theirs", "same", "folder", "fresh"):
        write(project / name, "1")
    result = await run(talk, model, "touch ran")
    assert result.status == "error" and "'folder', 'ours', 'theirs'." in result.text
    assert names(there) == {"ours", "theirs", "same"} and (there / "ours").read_text() == "edited\n"


async def test_a_link_there_is_neither_followed_nor_replaced(talk, model, project, there, far):
    (project / "mine").symlink_to("elsewhere")
    await run(talk, model, "ln -s ~/work data")
    (project / "mine").unlink()
    for name in ("data/a", "mine/a"):
        write(project / name, "a")
    assert ": 'data'." in (await run(talk, model, "true")).text and not names(far.home / "work")
    (there / "data").unlink()
    assert (await run(talk, model, "cat data/a mine/a")).text == "aa"


async def test_a_file_that_comes_to_hold_the_key_leaves_no_older_version(talk, model, project, there):
    write(project / "run.sh", "echo old")
    await run(talk, model, "true")
    write(project / "run.sh", "echo scripted-key-0123456789")
    assert "No such file" in (await run(talk, model, "bash run.sh")).text


async def test_another_project_cannot_swap_the_files_under_a_task(talk, model, project, there, far, tmp_path):
    write(project / "train.sh", "echo first")
    write(tmp_path / "second/train.sh", "echo second")
    task = await begin(talk, model, waits_for("go", "bash train.sh"))
    machine = far.settings | {"sync": True, "folder": f"~/{there.name}"}
    async with opened(tmp_path / "second", machines={"far": machine}) as other:
        assert f"Nothing ran, since task {task.id} uses" in (await run(other, model, "bash train.sh")).text
        assert (await run(talk, model, "bash train.sh")).text == "first"
        (there / "go").touch()
        await end_of(task)
        await talk.noticed()
        await talk.agent.when_idle()
        assert (await run(other, model, "bash train.sh")).text == "second"
