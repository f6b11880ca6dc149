"""`/merge` on the screen."""

from tests.support.definitions import write
from tests.support.repositories import commit, git
from tests.support.terminal import ENTER, UP
from tests.tui.driven import driven


async def test_a_merge_says_how_to_discard_ignored_files_and_that_takes_one_answer(project, model):
    git(project, "init", "-q", "-b", "main")
    commit(project, ".gitignore", "__pycache__/\n")
    async with driven(project, size=(170, 30), worktree="job") as ui:
        root = ui.conversation.place.root
        write(root / "a.py", "work = 1\n")
        cache = write(root / "__pycache__/a.pyc", "cached")
        ui.submit("/merge")
        await ui.sees("Merge job into main?", "work = 1")
        ui.send(ENTER)
        await ui.sees("Merged job into main", "/merge job offers to discard them")
        ui.submit("/merge job")
        await ui.sees("Nothing to merge", "• __pycache__/a.pyc")
        assert cache.exists()
        ui.send(UP, ENTER)
        await ui.sees("Discarded the rest")
        assert not cache.exists()
    assert (project / "a.py").read_text() == "work = 1\n" and not root.exists()
