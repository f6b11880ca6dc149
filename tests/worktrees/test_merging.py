"""`/merge`, with every answer sent through JSON."""

import os

import pytest

from codewave.errors import FileError, UsageError
from codewave.protocol.requests import DiscardWorktree, Fork, Merge, PreviewMerge, Submit, WhenFinished
from tests.support.definitions import write
from tests.support.repositories import branches, commit, everything, git


async def test_commits_and_loose_work_come_back_beside_the_persons_own(working, repository):
    async with working() as client:
        commit(client.root, "c.txt", "c\n")
        write(client.root / "new folder/é.txt", "new\n")
        (client.root / "a.txt").unlink()
        commit(repository, "theirs.txt", "theirs\n")
        write(repository / "b.txt", "uncommitted\n")
        before = everything(repository), everything(client.root)
        preview = await client.request(PreviewMerge())
        assert preview.files == ("a.txt", "c.txt", "new folder/é.txt") and "+new" in preview.diff
        assert (everything(repository), everything(client.root)) == before
        assert not (await client.request(Merge("", preview.state))).obstacle
        assert git(repository, "status", "--porcelain") == "M b.txt"
        assert (repository / "new folder/é.txt").exists() and not (repository / "a.txt").exists()
        write(client.root / "c.txt", "again\n")
        assert (await client.request(Merge())).files == ("c.txt",)
    assert (repository / "c.txt").read_text() == "again\n" and (repository / "theirs.txt").exists()
    assert not client.root.exists() and branches(repository) == ["main"]


async def test_a_conflict_changes_nothing_and_its_prompt_leads_to_a_merge(working, repository):
    async with working() as client:
        write(client.root / "a.txt", "ours\n")
        commit(repository, "a.txt", "theirs\n")
        before = everything(repository), everything(client.root)
        done = await client.request(Merge())
        with pytest.raises(FileError, match=r"conflicts with main in a\.txt"):
            await client.request(Submit("/merge"))
        assert (everything(repository), everything(client.root)) == before
        assert f"git merge {done.target_commit}" in done.prompt
        git(client.root, "commit", "-qam", "Ours")
        git(client.root, "merge", "-X", "ours", done.target_commit)
        assert not (await client.request(Merge())).obstacle
    assert (repository / "a.txt").read_text() == "ours\n"


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [("a.txt", "a.txt"), ("new", "new"), ("new/x", "new"), ("new", "new/x"), (".env", ".env")],
)
async def test_a_clash_with_uncommitted_work_changes_nothing(working, repository, ours, theirs):
    async with working() as client:
        write(client.root / "b.txt", "harmless\n")
        git(client.root, "add", "--force", write(client.root / ours, "ours\n"))
        write(repository / theirs, "theirs\n")
        before = everything(repository), everything(client.root)
        done = await client.request(Merge())
        assert done.clashes == (ours,) and ours in done.prompt
        assert (everything(repository), everything(client.root)) == before


async def test_only_the_work_that_was_shown_is_merged(working, repository):
    async with working() as client:
        write(client.root / "a.txt", "shown\n")
        preview = await client.request(PreviewMerge())
        write(client.root / "a.txt", "not shown\n")
        with pytest.raises(FileError, match="changed meanwhile"):
            await client.request(Merge("", preview.state))
    assert (repository / "a.txt").read_text() == "a\n"


async def test_bytes_that_are_no_text_are_shown_and_merged_whole(working, repository):
    files = {"latin.txt": b"caf\xe9\r\n", "picture.bin": bytes(range(256)), os.fsdecode(b"\xe9"): b"x"}
    async with working() as client:
        for name, content in files.items():
            write(client.root / name, content)
        assert "+caf" in (await client.request(PreviewMerge())).diff
        await client.request(Submit("/merge"))
    assert {name: (repository / name).read_bytes() for name in files} == files


async def test_a_diff_that_is_cut_short_says_so(working):
    async with working() as client:
        write(client.root / "long.txt", "line\n" * 100_000)
        assert "left out" in (await client.request(PreviewMerge())).diff[-100:]


async def test_a_copied_file_never_reaches_the_history(working, repository):
    commit(repository, ".worktreeinclude", "token.txt\n")
    write(repository / "token.txt", "secret\n")
    async with working() as client:
        commit(client.root, "a.txt", "changed\n")
        assert (await client.request(Merge())).files == ("a.txt",)
    assert "token.txt" not in git(repository, "log", "--name-only", "main")


async def test_ignored_files_keep_a_merged_worktree_until_it_is_discarded(working, repository):
    async with working() as first:
        write(first.root / "a.txt", "changed\n")
        write(first.root / "build/result", "costly\n")
    async with working(worktree=None) as client:
        assert "build/result" in (await client.request(Merge("job"))).outcome and first.root.exists()
        await client.request(DiscardWorktree("job"))
        assert not first.root.exists() and branches(repository) == ["main"]
        with pytest.raises(UsageError, match="no worktree"):
            await client.request(Merge())


async def test_one_in_use_is_discarded_only_by_its_own_conversation(working, repository):
    async with working() as client, working(worktree=None) as other:
        commit(client.root, "c.txt", "c\n")
        write(client.root / "loose.txt", "loose\n")
        with pytest.raises(UsageError, match="An agent works"):
            await other.request(DiscardWorktree("job"))
        await client.request(DiscardWorktree())
        assert sorted(os.listdir(client.root)) == [".git", ".gitignore", "a.txt", "b.txt"]
    assert branches(repository) == ["main"]


async def test_one_that_a_fork_shares_is_not_discarded(working):
    async with working() as client:
        await client.request(Submit("Go"))
        await client.request(WhenFinished())
        async with working(resume=await client.request(Fork())) as fork:
            work = write(fork.root / "c.txt", "the fork's\n")
            with pytest.raises(UsageError, match="shares the worktree"):
                await client.request(DiscardWorktree())
            work.unlink()
        assert client.root.exists()  # The refusal has kept its own hold.
        write(work, "its own\n")
        await client.request(DiscardWorktree())
        assert not work.exists()


async def test_only_the_work_that_was_shown_is_discarded(working):
    async with working() as client:
        preview = await client.request(PreviewMerge())
        work = write(client.root / "c.txt", "not shown\n")
        with pytest.raises(FileError, match="changed meanwhile"):
            await client.request(DiscardWorktree("", preview.state))
        assert work.exists()


async def test_work_that_was_squashed_by_hand_has_nothing_to_merge_and_stays(working, repository):
    async with working() as first:
        commit(first.root, "c.txt", "c\n")
    git(repository, "merge", "--squash", "codewave-job")
    git(repository, "commit", "-qm", "Squashed")
    async with working(worktree=None) as client:
        assert "nothing to merge" in (await client.request(Merge("job"))).outcome and first.root.exists()


async def test_a_hook_needs_trust_to_make_and_to_merge(working, repository, tmp_path):
    for name in ("post-checkout", "post-merge"):
        write(repository / ".git/hooks" / name, f"#!/bin/sh\ntouch {tmp_path / name}\n").chmod(0o755)
    with pytest.raises(UsageError, match="not trusted"):
        async with working():
            pass
    assert not (tmp_path / "post-checkout").exists()
    async with working(trust=True) as client:
        write(client.root / "a.txt", "changed\n")
    async with working(worktree=None) as untrusted:
        with pytest.raises(UsageError, match="not trusted"):
            await untrusted.request(Merge("job"))
    assert not (tmp_path / "post-merge").exists()
    async with working(worktree=None, trust=True) as trusted:
        await trusted.request(Merge("job"))
    assert (tmp_path / "post-checkout").exists() and (tmp_path / "post-merge").exists()


async def test_a_filter_needs_trust_and_is_never_left_off(working, repository):
    for direction in ("clean", "smudge"):
        git(repository, "config", f"filter.hide.{direction}", "tr a-z n-za-m")
    write(repository / ".gitattributes", "*.hidden filter=hide\n")
    commit(repository, "x.hidden", "abc\n")
    with pytest.raises(UsageError, match=r"filter\.hide"):
        async with working():
            pass
    async with working(trust=True) as client:
        assert (client.root / "x.hidden").read_text() == "abc\n"
        write(client.root / "x.hidden", "def\n")
        await client.request(Merge())
    assert (repository / "x.hidden").read_text() == "def\n"
    assert git(repository, "show", "main:x.hidden") == "qrs"
