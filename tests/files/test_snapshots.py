"""Rewinding what real commands did."""

import asyncio
import os
import shutil
import stat
import subprocess
import threading

import pytest

from codewave.base import placeholders
from codewave.core.client import LocalClient
from codewave.core.workspace import Workspace
from codewave.errors import UsageError
from codewave.events import Approval, Warned
from codewave.files import snapshot_store, snapshots
from codewave.files.restoring import ChangedSince
from codewave.protocol.requests import SaveFile
from tests.support.model_server import call, say
from tests.support.waiting import until

GIT = "git -c user.name=t -c user.email=t@example.com"


@pytest.fixture
async def workspace(project, model):
    async with Workspace.open(project, permission_mode="bypass") as workspace:
        yield workspace


@pytest.fixture
async def talk(workspace):
    return await workspace.open_conversation()


@pytest.fixture
def run(talk, model):
    async def run(*commands, talk=talk):
        model.script(*(call("Bash", command=c) if isinstance(c, str) else c for c in commands), say("Done."))
        await talk.agent.send("go")
        return await changed(talk)

    return run


@pytest.fixture
def sh(project):
    return lambda script: subprocess.run(
        ["bash", "-ec", script], cwd=project, check=True, capture_output=True
    )


async def changed(talk):
    return [str(file.path.relative_to(talk.place.root)) for file in await talk.checkpoints.changes()]


def tree(root, git=False):
    def describe(path):
        mode = path.lstat().st_mode
        return mode, os.readlink(path) if path.is_symlink() else stat.S_ISREG(mode) and path.read_bytes()

    return {path: describe(path) for path in root.rglob("*") if (".git" in path.parts) == git}


def warnings(talk):
    heard = []
    talk.audience.listeners.append(lambda event: isinstance(event, Warned) and heard.append(str(event)))
    return heard


def waiting(tmp_path, name):
    """A command that says it has begun, and ends when told to."""
    return f"touch {tmp_path}/{name}-began; until [ -e {tmp_path}/{name}-go ]; do sleep 0.01; done"


@pytest.mark.parametrize("repository", ["true", f"git init -q; git add a; {GIT} commit -qm one"])
async def test_all_that_a_command_did_is_undone_exactly_and_done_again(talk, run, sh, project, repository):
    sh(
        r"""printf 'a\r\n\0' > a; echo s > secret; chmod 600 secret; echo x > tool; chmod 755 tool
        ln -s a link
        mkdir -p folder/deep empty other; chmod 700 folder; echo d > folder/deep/d; echo f > file
        echo o > other/o
        mkdir linked; echo l > linked/o; echo h > hard; echo r > locked; chmod 444 locked
        for name in $'new\nline' $'\xff' ':(top)x' '-rf' '"q" *'; do echo odd > "./$name"; done
        mkdir nested; (cd nested; git init -q; echo n > n)
        """
        + repository
    )
    before = tree(project)
    names = await run(
        r"""echo b > a; rm secret; chmod 644 tool; ln -sfn nowhere link; rm -r folder empty file linked
        echo now > folder; mkdir -p file/in made/deep; echo i > file/in/i; touch made/deep/new
        ln -s other linked
        ln -f other/o hard; chmod 644 locked; echo w > locked; chmod 400 locked
        rm -- *line $'\xff' :* -rf *q*; echo m > nested/n; rm -rf .git"""
    )
    assert {"tool", "link", "nested/n", "made/deep/new", "\udcff", "folder"} <= set(names)
    assert not {"made", "empty", "other/o"} & set(names)
    after, records = tree(project), list(talk.agent.session.records)
    await talk.handle.rewind(1)
    assert (tree(project), await changed(talk), talk.agent.session.prompts) == (before, [], [])
    await talk.handle.undo_rewind()
    assert (tree(project), await changed(talk), talk.agent.session.records) == (after, names, records)
    with pytest.raises(UsageError, match="no rewind to undo"):
        await talk.handle.undo_rewind()


async def test_the_repository_is_not_touched_and_none_of_its_programs_run(talk, run, sh, project, tmp_path):
    sh(
        f"""git init -q; printf 'a\\r\\n$Id$' > a; echo k > kept.log; echo '*.log' > .gitignore; git add -f .
        {GIT} commit -qm one; echo '* text eol=lf ident filter=f' > .gitattributes; echo e > .git/info/exclude
        for key in filter.f.clean filter.f.smudge core.fsmonitor
        do git config $key 'touch {tmp_path}/ran'; done
        git config core.autocrlf true"""
    )
    before, repository = tree(project), tree(project, git=True)
    assert await run("echo b | tee a kept.log new.log e") == ["a", "kept.log"]
    await talk.handle.rewind(1)
    sh("rm new.log e")
    assert (tree(project), tree(project, git=True)) == (before, repository)
    assert not (tmp_path / "ran").exists()


async def test_an_edit_to_gitignore_neither_makes_nor_hides_a_file(talk, run, sh, project):
    sh("echo .env > .gitignore; echo key > .env; echo a > a")
    before = tree(project)
    assert await run("echo a > .gitignore; echo b > a", "true") == [".gitignore", "a"]
    await talk.handle.rewind(1)
    assert tree(project) == before


async def test_tools_and_commands_take_turns_on_one_file(talk, run, project):
    edit = call("Edit", file_path="a", old_string="two", new_string="three")
    await run(call("Write", file_path="a", content="one"), "echo two > a", call("Read", file_path="a"), edit)
    await run("echo four >> a")
    await talk.handle.rewind(2)
    assert (project / "a").read_text() == "three\n"
    await talk.handle.rewind(1)
    assert tree(project) == {}


async def test_what_changed_between_turns_or_calls_is_someone_elses(talk, run, sh, project, model):
    await run("echo 1 | tee a b c")
    sh("echo mine | tee a between-turns")
    thinking = threading.Event()
    turn = asyncio.create_task(run("echo 2 > d", call("Bash", command="echo 2 >> b").held(thinking)))
    await until(lambda: len(model.requests) == 4)
    await changed(talk)
    sh("echo mine | tee b between-calls")
    thinking.set()
    assert await turn == ["a", "b", "c", "d"]
    before = tree(project)
    with pytest.raises(ChangedSince) as refusal:
        await talk.handle.rewind(1)
    assert ([path.name for path in refusal.value.paths], tree(project)) == (["a", "b"], before)
    await talk.handle.rewind(1, force=True)
    assert sorted(os.listdir(project)) == ["between-calls", "between-turns"]
    await talk.handle.undo_rewind()
    assert tree(project) == before
    await talk.handle.rewind(1, keep_theirs=True)
    assert sorted(os.listdir(project)) == ["a", "b", "between-calls", "between-turns"]


async def test_what_changed_while_a_question_was_open_is_someone_elses(project, model):
    async def approve(_request):
        (project / "mine").touch()
        return Approval("once")

    async with Workspace.open(project) as workspace:
        talk = await workspace.open_conversation(asks=approve)
        model.script(call("Bash", command="touch made"), say("Done."))
        await talk.agent.send("go")
        assert (await changed(talk), (project / "mine").exists()) == (["made"], True)


async def test_the_editor_and_another_conversation_keep_theirs(
    workspace, talk, run, project, model, tmp_path
):
    model.script(call("Bash", command=f"{waiting(tmp_path, 'one')}; touch ours; echo more >> both"))
    turn = talk.agent.send("go")
    await until((tmp_path / "one-began").exists)
    client = LocalClient(workspace, talk, lambda _event: None)
    for name in ("saved", "both"):
        await client.request(SaveFile(project / name, b"mine", None))
    other = await workspace.open_conversation()
    theirs = await run(call("Write", file_path="written", content="w"), "touch touched", talk=other)
    assert theirs == ["touched", "written"]
    model.script(say("Done."))
    (tmp_path / "one-go").touch()
    await turn
    assert await changed(talk) == ["ours"]
    with pytest.raises(ChangedSince, match="project/both after"):
        await talk.handle.rewind(1)
    await talk.handle.rewind(1, keep_theirs=True)
    assert sorted(os.listdir(project)) == ["both", "saved", "touched", "written"]


async def test_what_a_background_command_did_is_undone_after_asking(talk, run, sh, project, tmp_path):
    sh("echo a > a")
    await run(call("Bash", command=f"{waiting(tmp_path, 'task')}; rm a", run_in_background=True))
    (tmp_path / "task-go").touch()
    await talk.handle.when_finished()
    with pytest.raises(ChangedSince):
        await talk.handle.rewind(1)
    await talk.handle.rewind(1, force=True)
    assert (project / "a").read_text() == "a\n"


async def test_a_rewind_stops_a_running_command_and_undoes_it(talk, model, project, tmp_path):
    model.script(call("Bash", command=f"touch made; {waiting(tmp_path, 'it')}"))
    talk.agent.send("go")
    await until((tmp_path / "it-began").exists)
    assert [step.action for step in (await talk.handle.preview_rewind(1))[0]] == ["remove"]
    await talk.handle.rewind(1)
    assert tree(project) == {}


async def test_a_fork_and_a_resume_need_no_snapshot_store(workspace, talk, run, sh, project):
    sh("echo a > a")
    await run("rm a")
    fork = await talk.fork(workspace.folders)
    await talk.handle.dispose()
    stores = workspace.folders.sessions / "snapshots"
    assert not any(path.stat().st_mode & 0o077 for path in stores.rglob("*"))
    snapshot_store.prune_stores(workspace.folders.sessions, 0, 30, lambda: False)
    assert os.listdir(stores) == []
    handle = await workspace.create_agent(resume=fork)
    await handle.rewind(1)
    assert (project / "a").read_text() == "a\n"
    await handle.dispose()
    handle = await workspace.create_agent(resume=fork)
    await handle.undo_rewind()
    await handle.dispose()
    handle = await workspace.create_agent(resume=fork)
    assert (tree(project), handle.agent.session.prompts) == ({}, [(1, "go")])


async def test_a_store_in_use_is_not_pruned_and_a_deleted_one_is_made_anew(workspace, talk, run, sh, project):
    sh("echo a > a")
    await run("true")
    snapshot_store.prune_stores(workspace.folders.sessions, 0, 0, lambda: False)
    (store,) = (workspace.folders.sessions / "snapshots").iterdir()
    shutil.rmtree(store)
    await run("rm a")
    await talk.handle.rewind(1)
    assert (project / "a").read_text() == "a\n"


async def test_a_large_file_is_named_and_left(talk, run, sh, project):
    sh("truncate -s 21M large; echo a > a")
    heard = warnings(talk)
    assert await run("echo more >> large; rm a") == ["a"]
    assert "change to large cannot be undone" in heard[0]
    await talk.handle.rewind(1)
    assert sorted(os.listdir(project)) == ["a", "large"]


@pytest.mark.parametrize("cause", ["git is not installed", "a home folder", "over 1 files"])
async def test_without_snapshots_it_says_so_once_and_edits_are_undone(
    talk, run, sh, project, monkeypatch, cause
):
    sh("touch one two")
    if "git" in cause:
        monkeypatch.setattr(snapshot_store, "find_git", lambda: None)
    elif "home" in cause:
        monkeypatch.setenv("HOME", str(project))
    else:
        monkeypatch.setattr(snapshots, "MAX_ENTRIES", 1)
    heard = warnings(talk)
    await run("touch made")
    assert await run("true", call("Write", file_path="a", content="a")) == ["a"]
    assert len(heard) == 1 and cause in heard[0]
    await talk.handle.rewind(1)
    assert sorted(os.listdir(project)) == ["made", "one", "two"]


async def test_a_turn_that_only_reads_and_edits_takes_no_snapshot(workspace, run):
    assert await run(call("Write", file_path="a", content="a"), call("Read", file_path="a")) == ["a"]
    assert not (workspace.folders.sessions / "snapshots").exists()


def test_the_sandboxs_placeholders_are_no_change(project, home):
    looks = snapshots.Snapshots(project, snapshot_store.SnapshotStore(home / "store"))
    looks.take()
    with placeholders.holding(str(project / ".claude")):
        assert looks.take() == []
    assert looks.take() == []
    looks.store.close()
