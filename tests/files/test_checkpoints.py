import asyncio
import os
import stat

import pytest

from codewave.core.workspace import Workspace
from codewave.errors import FileError
from codewave.files import checkpoint_store
from codewave.files.checkpoints import Checkpoints
from codewave.files.restoring import ChangedSince
from codewave.files.snapshot_store import SnapshotStore
from codewave.files.snapshots import Snapshots
from codewave.files.writer import FileWriter
from tests.support.waiting import until


class Story:
    def __init__(self, project, folder):
        self.project, self.folder, self.prompt = project, folder, 0
        self.checkpoints = self._open()

    def _open(self):
        snapshots = Snapshots(self.project, SnapshotStore(self.folder.with_name("tree")))
        return Checkpoints(self.folder, lambda: self.prompt, asyncio.Lock(), print, snapshots)

    async def edit(self, prompt, name, data):
        self.prompt = prompt
        await FileWriter(self.checkpoints.record).change(self.project / name, lambda _before: data)

    async def restart(self):
        await self.checkpoints.close()
        self.checkpoints = self._open()

    def files(self):
        return {path.name: path.read_bytes() for path in self.project.iterdir()}


@pytest.fixture
async def story(project, home):
    (project / "a").write_bytes(b"a0\r\n")
    story = Story(project, home / "checkpoints")
    await story.edit(1, "a", b"a1")
    await story.edit(2, "a", b"a2")
    await story.edit(2, "new", b"n")
    yield story
    await story.checkpoints.close()


async def test_changes_are_told_by_prompt_and_for_the_session(story):
    await story.restart()
    by_prompt = await story.checkpoints.changes_by_prompt()
    assert {n: [file.path.name for file in files] for n, files in by_prompt.items()} == {
        1: ["a"],
        2: ["a", "new"],
    }
    assert await story.checkpoints.contents(by_prompt[2][0]) == (b"a1", b"a2")
    whole = [await story.checkpoints.contents(file) for file in await story.checkpoints.changes()]
    assert whole == [(b"a0\r\n", b"a2"), (None, b"n")]


async def test_restoring_goes_back_a_prompt_at_a_time_across_restarts(story):
    await story.checkpoints.restore(2)
    assert story.files() == {"a": b"a1"}
    await story.restart()
    assert list(await story.checkpoints.changes_by_prompt()) == [1]
    await story.checkpoints.restore(1)
    assert story.files() == {"a": b"a0\r\n"}


async def test_one_file_is_reverted_alone(story):
    await story.checkpoints.restore(0, only=story.project / "a")
    assert story.files() == {"a": b"a0\r\n", "new": b"n"}
    assert [file.path.name for file in await story.checkpoints.changes()] == ["new"]


@pytest.mark.parametrize("agent_edits_again", [False, True])
async def test_a_later_change_by_someone_else_is_discarded_only_by_force(story, agent_edits_again):
    (story.project / "a").write_bytes(b"mine")
    if agent_edits_again:
        await story.edit(3, "a", b"mine and more")
    before = story.files()
    with pytest.raises(ChangedSince, match="project/a after") as refusal:
        await story.checkpoints.restore(1)
    assert (refusal.value.paths, story.files()) == ([story.project / "a"], before)
    await story.checkpoints.restore(1, "discard")
    assert story.files() == {"a": b"a0\r\n"}


async def test_a_file_that_is_already_back_is_no_conflict(story):
    (story.project / "new").unlink()
    assert await story.checkpoints.restore(2) == [story.project / "a"]


async def test_a_file_that_became_a_link_is_not_written_through(story, tmp_path):
    (tmp_path / "other").write_bytes(b"other")
    (story.project / "a").unlink()
    (story.project / "a").symlink_to(tmp_path / "other")
    with pytest.raises(ChangedSince):
        await story.checkpoints.restore(1)
    await story.checkpoints.restore(1, "discard")
    assert (story.files(), (tmp_path / "other").read_bytes()) == ({"a": b"a0\r\n"}, b"other")


@pytest.mark.parametrize("mode", [0o600, 0o644, 0o755], ids=oct)
async def test_a_deleted_file_comes_back_with_its_mode(story, mode):
    file = story.project / "a"
    file.chmod(mode)
    await story.edit(3, "a", b"a3")
    file.unlink()
    await story.restart()
    await story.checkpoints.restore(3, "discard")
    assert (file.read_bytes(), stat.S_IMODE(file.stat().st_mode)) == (b"a2", mode)


@pytest.mark.parametrize(("then", "now", "restored"), [(0o700, 0o644, 0o700), (0o644, 0o600, 0o600)], ids=oct)
async def test_a_file_that_was_made_anew_is_opened_to_nobody(story, then, now, restored):
    file = story.project / "a"
    file.chmod(then)
    await story.edit(3, "a", b"a3")
    file.write_bytes(b"another")
    file.chmod(now)
    await story.checkpoints.restore(3, "discard")
    assert stat.S_IMODE(file.stat().st_mode) == restored


async def test_checkpoints_are_private(story):
    await story.restart()
    assert {stat.S_IMODE(path.stat().st_mode) for path in story.folder.iterdir()} == {0o600}
    assert stat.S_IMODE(story.folder.stat().st_mode) == 0o700


async def test_a_torn_line_spoils_no_other(story):
    await story.restart()
    with (story.folder / "journal.jsonl").open("a") as journal:
        journal.write('\n{"version": 1, "ed')
    await story.edit(3, "a", b"a3")
    await story.restart()
    assert list(await story.checkpoints.changes_by_prompt()) == [1, 2, 3]


async def test_a_newer_format_is_refused(story):
    await story.restart()
    (story.folder / "journal.jsonl").write_text('{"version": 3}')
    with pytest.raises(FileError, match="newer CodeWave"):
        await story.checkpoints.changes()


async def test_a_damaged_checkpoint_changes_no_file(story):
    first, _ = await story.checkpoints.changes()
    (story.folder / first.before).write_bytes(b"")
    with pytest.raises(FileError, match="damaged"):
        await story.checkpoints.restore(1)
    assert story.files() == {"a": b"a2", "new": b"n"}


def age(folder, days):
    for path in folder.iterdir():
        then = path.stat().st_mtime - days * 86_400
        os.utime(path, (then, then))


async def test_a_full_session_drops_its_oldest_versions_and_refuses_to_go_back_to_them(story, monkeypatch):
    monkeypatch.setattr(checkpoint_store, "SESSION_BYTES", 250)
    for prompt in (3, 4, 5):
        await story.restart()
        age(story.folder, 1)
        await story.edit(prompt, "a", b"%d" % prompt * 100)
    with pytest.raises(FileError, match="version of a is no longer kept"):
        await story.checkpoints.restore(2)
    assert story.files() == {"a": b"5" * 100, "new": b"n"}
    assert sum(path.stat().st_size for path in story.folder.iterdir() if not path.suffix) == 200
    await story.checkpoints.restore(5)
    assert story.files()["a"] == b"4" * 100


@pytest.mark.parametrize(("days", "room"), [(31, 1000), (1, 15)])
async def test_a_launch_prunes_what_is_too_old_or_too_much(project, monkeypatch, days, room):
    monkeypatch.setattr(checkpoint_store, "PROJECT_BYTES", room)
    async with Workspace.open(project) as workspace:
        old, new = (Story(project, workspace.folders.sessions / name / "checkpoints") for name in "ab")
        for name, story in (("old", old), ("new", new)):
            await story.edit(1, name, b"ten bytes.")
            await story.checkpoints.close()
        age(old.folder, days)
        await workspace.warm_up()
        await until(lambda: os.listdir(old.folder) == ["journal.jsonl"])
    assert len(os.listdir(new.folder)) == 2


async def test_what_cannot_be_saved_waits_in_memory(project, home):
    story = Story(project, home / "blocked")
    story.folder.touch()
    await story.edit(1, "a", b"a1")
    with pytest.raises(FileError, match="Cannot use the checkpoints"):
        await story.checkpoints.changes()
    story.folder.unlink()
    assert await story.checkpoints.restore(1) == [project / "a"]
    await story.checkpoints.close()


async def test_observed_writers_share_the_lock_and_each_reports_its_own(project):
    shared, heard = FileWriter(), ([], [])
    writers = [shared.observed(changes.append) for changes in heard]
    await asyncio.gather(
        *(writers[n % 2].change(project / "f", lambda before: (before or b"") + b"x") for n in range(9))
    )
    assert ((project / "f").read_bytes(), *map(len, heard)) == (b"x" * 9, 5, 4)
