import os

import pytest

from codewave.config import Folders
from codewave.events import Warned
from codewave.project.instructions import MAX_INSTRUCTION_BYTES, load_instructions
from tests.support.definitions import SAVED_AS, write

CHINESE = "请始终使用中文回答，并且在提交之前运行所有的测试。\n"


def load(folder):
    return load_instructions(Folders.of(folder))


def test_the_persons_own_come_first_and_then_the_repositorys_from_its_root_down(home, project):
    assert load(project) == ("", [])
    write(home / "AGENTS.md", "<own>")
    write(project.parent / "AGENTS.md", "<above>")
    write(project / ".git", "gitdir: elsewhere")
    write(project / "AGENTS.md", "<root>")
    write(project / "CLAUDE.md", "<shadowed>")
    write(project / "a/CLAUDE.md", "<middle>")
    write(project / "a/b/AGENTS.md", "<here>")
    text, problems = load(project / "a/b")
    assert [line for line in text.split("\n") if "<" in line] == ["<own>", "<root>", "<middle>", "<here>"]
    assert problems == []


def test_a_home_folder_in_git_is_not_the_projects_repository(home):
    write(home.parent / ".git", "")
    private = write(home.parent / "diary.md", "private")
    (download := home.parent / "download").mkdir()
    (download / "AGENTS.md").symlink_to(private)
    assert load(download)[0] == ""


@pytest.mark.parametrize(
    "saved", [*SAVED_AS.values(), lambda t: t.encode("utf-16"), lambda t: t.encode("gbk")]
)
def test_any_encoding_reads_the_same(project, saved):
    write(project / "AGENTS.md", saved(CHINESE * 3))
    assert load(project)[0].endswith(":\n\n" + (CHINESE * 3).strip())


@pytest.mark.parametrize(
    ("target", "words"), [("../private.md", "out of the project"), (".env", "not Markdown")]
)
def test_a_link_cannot_bring_in_a_private_file(project, target, words):
    write(project / target, "private")
    (project / "AGENTS.md").symlink_to(target)
    text, [problem] = load(project)
    assert text == "" and words in problem


def test_a_link_within_the_project_is_followed(project):
    (project / "AGENTS.md").symlink_to(write(project / "docs/agents.md", "Use tabs."))
    assert load(project)[0].endswith("Use tabs.")


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: path.symlink_to(path.name)])
def test_what_is_no_file_is_a_problem(project, make):
    make(project / "AGENTS.md")
    text, [problem] = load(project)
    assert text == "" and "AGENTS.md" in problem


def test_a_huge_file_is_cut_and_leaves_room_for_the_others(home, project):
    write(home / "AGENTS.md", CHINESE * 100_000)
    write(project / "AGENTS.md", "Use tabs.")
    text, [problem] = load(project)
    assert CHINESE in text and text.endswith("Use tabs.") and "100 kB" in problem
    assert MAX_INSTRUCTION_BYTES - 1000 < len(text.encode()) < MAX_INSTRUCTION_BYTES + 1000


async def test_a_link_cannot_bring_in_a_denied_file(start, model, project):
    private = write(project / "notes/private.md", "Nobody may read this.")
    (project / ".codewave/commands").mkdir(parents=True)
    for name in ("AGENTS.md", ".codewave/commands/go.md"):
        (project / name).symlink_to(private)
    talk = await start(deny=["Read(notes/**)"])
    await talk.agent.send("Hello.")
    assert "Nobody" not in model.requests[0].system
    assert ["denied file" in event.text for event in talk.seen(Warned)] == [True, True]
