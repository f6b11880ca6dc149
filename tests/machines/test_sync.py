import os

import pytest

from tests.machines.talking import run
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
