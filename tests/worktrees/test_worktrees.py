"""From making a worktree to removing it."""

import asyncio
import os
import subprocess

import pytest

from codewave import events
from codewave.config import Folders
from codewave.core.repositories import Repositories
from codewave.core.worktree_store import WorktreeStore
from codewave.errors import UsageError
from codewave.host.opener import HostOpener
from codewave.protocol.requests import Fork, Merge, Submit
from tests.support.agents import field, pid_of, waits_for
from tests.support.definitions import write
from tests.support.model_server import call, calls, say
from tests.support.repositories import branches, commit, git
from tests.support.terminal import PROGRAM
from tests.support.waiting import PATIENCE, until


def set_up_with(project, command):
    commit(project, ".codewave/config.toml", f"[worktree]\nsetup = '''{command}'''\n")


async def unmerged(project):
    return [worktree.name for worktree in await HostOpener(project, {}).worktrees()]


def isolated(**options):
    return call("Agent", description="job", prompt="Do it.", isolation="worktree", **options)


async def test_the_agent_works_outside_the_project_with_its_instructions(working, repository, model):
    write(repository / "AGENTS.md", "Always whistle.\n")
    model.script(
        calls(("Write", {"file_path": "new.txt", "content": "x"}), ("Bash", {"command": "git branch"})),
        say("Done."),
    )
    async with working() as client:
        await client.agent.send("go")
    assert not client.root.is_relative_to(repository) and not (repository / "new.txt").exists()
    assert (client.root / "new.txt").read_text() == "x"
    assert "* codewave-job" in model.requests[-1].results[1]
    assert "Always whistle." in model.requests[0].system
    assert "/merge job" in client.seen(events.Warned)[-1].text
    assert await unmerged(repository) == ["job"]


async def test_a_project_in_a_subfolder_works_in_that_subfolder(working, repository):
    commit(repository, "app/c.txt", "c\n")
    async with working(repository / "app") as client:
        assert (client.root / "c.txt").exists() and (client.root.parent / "a.txt").exists()


async def test_the_projects_rules_hold_there_and_the_project_itself_is_outside(working, repository, model):
    commit(repository, "private/key.txt", "hidden\n")
    rules = {"allow": ["Edit(docs/**)"], "deny": ["Read(private/**)"]}
    model.script(
        calls(
            ("Write", {"file_path": "docs/x.md", "content": "x"}),
            ("Read", {"file_path": "private/key.txt"}),
            ("Read", {"file_path": str(repository / "private/key.txt")}),
        ),
        call("Write", file_path=str(repository / "docs/y.md"), content="y"),
    )
    async with working(permission_mode="default", **rules) as client:
        client.agent.send("go")
        await until(lambda: client.snapshot.activity.approvals)
        assert (client.root / "docs/x.md").exists() and not (repository / "docs").exists()
        assert all("Read(private/**)" in text for text in model.requests[-1].results[1:])


async def test_looking_around_asks_no_more_than_in_the_project(working, repository, model):
    commit(repository, ".worktreeinclude", ".env\n")
    write(repository / ".env", "KEY=1\n")
    looks = [
        ("Bash", {"command": "git status"}),
        ("Grep", {"pattern": "a"}),
        ("Read", {"file_path": "a.txt"}),
    ]
    model.script(calls(*looks), call("Read", file_path=".env"))
    async with working(permission_mode="default") as client:
        client.agent.send("go")
        await until(lambda: client.snapshot.activity.approvals)
        assert "codewave-job" in model.requests[-1].results[0] and "a.txt" in model.requests[-1].results[1]


async def test_stopping_a_subagent_keeps_its_work(working, repository, model):
    model.script(isolated(), call("Bash", command=waits_for("go")))
    async with working(worktree=None) as client:
        client.agent.send("go")
        await until(lambda: list(client.workspace.folders.worktrees.glob("*/*/go.pid")))
    (name,) = await unmerged(repository)
    assert "go.pid" in git(repository, "ls-tree", "--name-only", f"codewave-{name}")


async def test_included_files_are_copied_and_are_no_work(working, repository):
    commit(repository, ".worktreeinclude", "\ufeff.env\r\nlocal/\r\n")
    for name in (".env", "local/x.ini", "build/out", "stray.txt"):
        write(repository / name, name)
    async with working() as client:
        assert (client.root / ".env").read_text() == ".env" and (client.root / "local/x.ini").exists()
        assert not (client.root / "build").exists() and not (client.root / "stray.txt").exists()
    assert not client.root.exists() and branches(repository) == ["main"]


async def test_the_set_up_is_a_task_that_runs_first_and_whose_files_are_no_work(working, repository, model):
    set_up_with(repository, waits_for("go", "mkdir build; echo made > build/out"))
    model.script(call("Bash", command="cat build/out"), say("Done."))
    async with working(trust=True) as client:
        outcome = client.agent.send("go")
        await pid_of(client.root, "go")
        assert [task.title for task in client.snapshot.tasks] == ["Set up the worktree"]
        assert model.requests == []
        (client.root / "go").touch()
        await outcome
        assert "made" in model.requests[-1].results[0]
    assert len(model.requests) == 2 and not client.root.exists()


async def test_a_prompt_that_waits_for_the_set_up_outlives_a_stop(working, repository):
    set_up_with(repository, waits_for("go"))
    async with working(trust=True) as client:
        await client.request(Submit("Fix it."))
        await pid_of(client.root, "go")
    async with working(resume=client.snapshot.session_id) as back:
        assert [*back.snapshot.activity.returned.values()] == ["Fix it."]


async def test_the_set_up_needs_trust(working, repository, model):
    set_up_with(repository, "touch ran")
    model.script(say("Hello."))
    async with working() as client:
        await client.agent.send("go")
        assert not (client.root / "ran").exists()
        assert "Ignored worktree" in " ".join(client.workspace.warnings)


async def test_a_failed_set_up_is_told_and_the_turn_goes_on(working, repository, model):
    set_up_with(repository, "echo broken; exit 3")
    model.script(say("Hello."))
    async with working(trust=True) as client:
        assert (await client.agent.send("go")).text == "Hello."
        assert "worktree.setup failed" in client.seen(events.Warned)[0].text
        assert "broken" in model.requests[0].said("user")


@pytest.mark.parametrize(
    "change",
    [
        "echo more >> a.txt",
        "touch new.txt",
        "touch build/new",
        "echo more >> build/out",
        "git -c user.name=T -c user.email=t@localhost commit -qm empty --allow-empty",
    ],
)
async def test_any_change_keeps_it(working, repository, model, change):
    set_up_with(repository, "mkdir build; echo made > build/out")
    model.script(call("Bash", command=change), say("Done."))
    async with working(trust=True) as client:
        await client.agent.send("go")
    assert await unmerged(repository) == ["job"] and client.root.exists()


async def test_a_running_process_keeps_it_until_it_ends(working, repository):
    async with working() as client:
        process = await asyncio.create_subprocess_exec("cat", cwd=client.root, stdin=subprocess.PIPE)
    try:
        assert await unmerged(repository) == ["job"]
    finally:
        await process.communicate(b"")
    assert await unmerged(repository) == [] and not client.root.exists()


async def test_one_in_use_is_not_removed_and_its_name_is_taken(working, repository):
    async with working() as client:
        assert await unmerged(repository) == [] and client.root.exists()
        with pytest.raises(UsageError, match="exists already"):
            async with working():
                pass


def test_a_worktree_of_a_worktree_does_not_make_its_commits_look_merged(repository):
    store = WorktreeStore(folders := Folders.of(repository), Repositories(folders, os.environ.copy, False))
    outer = store.make("z-outer", "one", "one")
    commit(outer.root, "work.txt", "work\n")
    inner = store.make("zz-inner", "two", "one", outer.root)
    outer.lock.close()
    inner.lock.close()
    assert [worktree.name for worktree in store.unmerged()] == ["z-outer"]


@pytest.mark.parametrize("changes", [True, False])
async def test_a_resumed_conversation_works_in_a_worktree_again(working, repository, model, changes):
    model.script(call("Bash", command="touch x" if changes else "true"), say("Done."))
    async with working() as first:
        await first.agent.send("go")
        fork = await first.request(Fork())
    assert first.root.exists() == changes
    for session in (first.snapshot.session_id, fork):
        async with working(resume=session) as again:
            assert again.root == first.root and (again.root / "x").exists() == changes
            assert ("is gone" in " ".join(again.snapshot.warnings)) != changes


@pytest.mark.parametrize("name", ["../up", "-f", "a b", "x.lock", "a" * 61])
async def test_a_bad_name_is_refused(working, name):
    with pytest.raises(UsageError, match="cannot name a worktree"):
        async with working(worktree=name):
            pass


async def test_a_subagents_result_names_its_branch_and_files(working, repository, model):
    model.script(isolated(), call("Write", file_path="sub.txt", content="s"), say("Wrote it."), say("Fine."))
    async with working(worktree=None) as client:
        await client.agent.send("go")
        result, (branch,) = model.requests[-1].results[0], set(branches(repository)) - {"main"}
        assert branch in result and "sub.txt" in result and "Wrote it." in result
        assert git(repository, "show", f"{branch}:sub.txt") == "s" and not (repository / "sub.txt").exists()

        more = call("Agent", description="more", prompt="More.", resume=field(result, "task_id"))
        model.script(more, call("Bash", command="cp sub.txt two.txt"), say("Copied."), say("Fine."))
        await client.agent.send("again")
        assert (await client.request(Merge(branch))).is_removed
    assert (repository / "two.txt").read_text() == "s" and branches(repository) == ["main"]


async def test_a_subagent_that_changes_nothing_leaves_nothing(working, repository, model):
    set_up_with(repository, "mkdir build; echo made > build/out")
    model.script(isolated(), call("Bash", command="cat build/out"), say("Looked."), say("Fine."))
    async with working(worktree=None, trust=True) as client:
        await client.agent.send("go")
        assert "made" in model.requests[2].results[0]
        assert "removed" in model.requests[-1].results[0] and branches(repository) == ["main"]


async def test_a_subagent_outside_a_repository_says_why(start, model):
    model.script(isolated(), say("Fine."))
    await (await start()).agent.send("go")
    assert "needs a git repository" in model.requests[-1].results[0]


def run(folder, *arguments):
    argv = [PROGRAM, *arguments]
    return subprocess.run(argv, cwd=folder, input="", capture_output=True, text=True, timeout=PATIENCE)


def test_outside_a_repository_or_without_a_commit_it_says_why(project, model):
    done = run(project, "-p", "go", "--worktree")
    assert done.returncode == 2 and "needs a git repository" in done.stderr
    git(project, "init", "-q")
    done = run(project, "--background", "go", "--worktree")
    assert done.returncode == 2 and "Commit first" in done.stderr


@pytest.mark.parametrize("how", ["-p", "--background"])
def test_a_script_works_in_a_worktree_and_merges_it(repository, model, how):
    model.script(call("Write", file_path="new.txt", content="x"), say("Done."))
    done = run(repository, how, "go", "--worktree", "job", "--permission-mode", "bypass")
    if how == "-p":
        assert "/merge job" in done.stderr
    else:
        done = run(repository, "sessions", "wait", done.stdout.strip())
    assert done.stdout == "Done.\n" and not (repository / "new.txt").exists()
    assert "Merged job into main: new.txt." in run(repository, "-p", "/merge job").stdout
    assert (repository / "new.txt").read_text() == "x"
