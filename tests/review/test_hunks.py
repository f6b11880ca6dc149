"""Staging, unstaging and reverting, against real git."""

import subprocess

import pytest

from codewave.errors import FileError
from codewave.protocol import review as r
from tests.support.model_server import call, say
from tests.support.repositories import commit, git

LINES = [f"line {number}" for number in range(40)]
FORMS = {
    "plain": ("a.txt", "\n", "\n", "utf-8"),
    "CRLF": ("a.txt", "\r\n", "\r\n", "utf-8"),
    "no last newline": ("a.txt", "\n", "", "utf-8"),
    "legacy encoding": ("a.txt", " é\n", "\n", "cp1252"),
    "odd name": (':(x) "é" *\t.txt', "\n", "\n", "utf-8-sig"),
}


def content(form, first=False, last=False):
    _, between, end, encoding = FORMS[form]
    lines = ["FIRST", "more"] * first + LINES[first:-1] + ["LAST" if last else LINES[-1]]
    return (between.join(lines) + end).encode(encoding)


def in_index(project, name):
    return subprocess.run(["git", "show", f":0:{name}"], cwd=project, capture_output=True).stdout


def commit_all(project):
    git(project, "add", "--all")
    git(project, "commit", "-m", "More")


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", ["uncommitted", "session", "branch"])
async def test_one_hunk_is_staged_unstaged_and_reverted_byte_for_byte(desk, project, model, form, kind):
    path = project / (name := FORMS[form][0])
    path.write_bytes(content(form))
    commit_all(project)
    git(project, "switch", "-c", "topic")
    (project.parent / "new").write_bytes(content(form, True, True))
    model.script(call("Bash", command="cat ../new > *.txt"), say("Done."))
    await desk.talk.agent.send("Go.")
    desk.scope = r.Scope(kind)
    assert (await desk.files())[name].counts == (3, 2)

    await desk.act("stage", name, "+LAST")
    assert (in_index(project, name), await desk.rows()) == (content(form, last=True), [f"M {name} partly"])
    assert [hunk.is_staged for hunk in (await desk.diff(name)).hunks] == [False, True]
    await desk.act("unstage", name, "+LAST")
    assert in_index(project, name) == content(form)
    await desk.act("revert", name, "+LAST")
    assert path.read_bytes() == content(form, first=True)
    await desk.talk.handle.undo_rewind()
    assert path.read_bytes() == content(form, True, True)


async def test_a_hunk_goes_to_its_own_place_among_look_alikes(desk, project):
    block = "a\nb\nc\n{}\nd\ne\nf\n-\n-\n"
    commit(project, "a", block.format("x") * 4)
    (project / "a").write_text("top\n" * 9 + block.format("x") + block.format("y") + block.format("x") * 2)
    await desk.act("stage", "a", "+y")
    assert in_index(project, "a").decode() == block.format("x") + block.format("y") + block.format("x") * 2


async def test_a_hunk_that_has_changed_since_it_was_shown_is_left_alone(desk, project):
    commit(project, "a", "one\n")
    (project / "a").write_text("two\n")
    file, (hunk,) = (await desk.files())["a"], (await desk.diff("a")).hunks
    (project / "a").write_text("three\n")
    with pytest.raises(FileError, match="changed since it was shown"):
        await desk.talk.request(r.ActOnReviewed(desk.scope, file, "revert", hunk.id))
    assert (project / "a").read_text() == "three\n"


async def test_a_staged_hunk_is_reverted_in_the_index_too(desk, project):
    commit(project, "a", "one\n")
    (project / "a").write_text("two\n")
    await desk.act("stage", "a")
    await desk.act("revert", "a", "+two")
    assert await desk.rows() == []


async def test_git_converts_line_ends_as_it_is_set_to(desk, project):
    git(project, "config", "core.autocrlf", "true")
    (project / "a").write_bytes(content("CRLF"))
    commit_all(project)
    (project / "a").write_bytes(content("CRLF", True, True))
    await desk.act("stage", "a", "+LAST")
    await desk.act("revert", "a", "+FIRST")
    assert (in_index(project, "a"), (project / "a").read_bytes()) == tuple(
        content(form, last=True) for form in ("plain", "CRLF")
    )


async def test_before_the_first_commit(desk, project):
    (project / "a").write_text("one\n")
    assert (await desk.rows(), (await desk.files())["a"].counts) == (["? a"], (1, 0))
    await desk.act("stage", "a", "+one")
    assert await desk.rows() == ["A a wholly"]
    await desk.act("unstage", "a")
    await desk.act("revert", "a")
    assert not (project / "a").exists()
    await desk.talk.handle.undo_rewind()
    await desk.talk.request(r.StageAll())
    assert await desk.talk.request(r.Commit("It's $(first)")) is None
    assert git(project, "log", "--format=%s") == "It's $(first)"


async def test_renames_binaries_modes_links_and_deletions(desk, project):
    for name, data in {"old": content("plain"), "bin": b"\0a", "tool": b"t\n", "gone": b"g\n"}.items():
        (project / name).write_bytes(data)
    commit_all(project)
    script = r"git mv old new; echo x >> new; printf '\0b' > bin; chmod +x tool; rm gone; ln -s /etc link"
    subprocess.run(["bash", "-c", script], cwd=project, check=True)
    assert await desk.rows() == ["M bin", "D gone", "? link", "R new partly", "M tool"]
    remarks = [(await desk.diff(name)).remarks for name in ("bin", "link", "new", "tool")]
    assert remarks == [("This is a binary file.",), ("a link",), ("Renamed from old.",), ("mode 644 → 755",)]
    await desk.act("stage", "new", "+x")
    await desk.act("stage", "gone", "-g")
    await desk.act("stage", "bin")
    assert await desk.rows() == ["M bin wholly", "D gone wholly", "? link", "R new wholly", "M tool"]
    for name in await desk.files():
        await desk.act("revert", name)
    assert git(project, "status", "--short") == ""


async def test_a_submodule_is_staged_but_not_reverted(desk, project):
    git(project, "init", "inner")
    commit(project / "inner", "a", "1")
    commit_all(project)
    commit(project / "inner", "a", "2")
    assert (await desk.diff("inner")).remarks == ("This is a submodule.",)
    with pytest.raises(FileError, match="another repository"):
        await desk.act("revert", "inner")
    await desk.act("stage", "inner", "+Subproject")
    assert await desk.rows() == ["M inner wholly"]


async def test_a_conflict_shows_and_is_staged_only_once_resolved(desk, project):
    commit(project, "a", "base\n")
    git(project, "switch", "-c", "topic")
    commit(project, "a", "theirs\n")
    git(project, "switch", "main")
    commit(project, "a", "ours\n")
    subprocess.run(["git", "merge", "topic"], cwd=project, capture_output=True)
    assert await desk.rows() == ["! a"] and "+<<<<<<<" in (await desk.diff("a")).hunks[0].text
    for staging in (desk.act("stage", "a"), desk.talk.request(r.StageAll())):
        with pytest.raises(FileError, match="conflict markers"):
            await staging
    (project / "a").write_text("both\n")
    await desk.act("stage", "a")
    assert await desk.talk.request(r.Commit("Merge")) is None
    assert len(git(project, "log", "-1", "--format=%p").split()) == 2


async def test_the_branch_is_compared_with_where_it_left_its_base(desk, project):
    commit(project, "touched", "1\n")
    desk.scope = r.Scope("branch")
    assert "has no base" in (await desk.talk.request(r.ListReview(desk.scope))).note
    git(project, "branch", "topic")
    commit(project, "later", "1\n")
    git(project, "switch", "topic")
    commit(project, "mine", "1\n")
    for name in ("touched", "loose"):
        (project / name).touch()
    assert await desk.rows() == ["? loose", "A mine"]
    assert (await desk.talk.request(r.ListReview(desk.scope))).title == "This branch against main"


async def test_the_session_shows_the_disk_and_not_what_the_agent_left(desk, project, model):
    model.script(call("Write", file_path="a", content="agent\n"), say("Done."))
    await desk.talk.agent.send("Go.")
    desk.scope = r.Scope("session")
    (project / "a").write_text("person\n")
    assert "+person" in (await desk.diff("a")).hunks[0].text
    (project / "a").unlink()
    assert await desk.rows() == []


BLOCK = "a\nb\nc\n{}\nd\ne\nf\n" + "-\n" * 4


@pytest.mark.parametrize("kind", ["uncommitted", "branch"])
async def test_the_same_change_elsewhere_is_another_hunk(desk, project, kind):
    commit(project, "a", f"{BLOCK}1\n{BLOCK}".format("x", "x"))
    git(project, "switch", "-c", "topic")
    (project / "a").write_text(staged := f"{BLOCK}1\n{BLOCK}".format("y", "x"))
    git(project, "add", "a")
    (project / "a").write_text(f"{BLOCK}1\n{BLOCK}".format("y", "y"))
    desk.scope = r.Scope(kind)
    hunks = sorted((await desk.diff("a")).hunks, key=lambda hunk: hunk.text.startswith("@@ -1,"))
    assert [hunk.is_staged for hunk in hunks] == [False, True]
    for verb, hunk in (("stage", "@@ -1,"), ("unstage", "@@ -13,")):
        with pytest.raises(FileError, match="already"):
            await desk.act(verb, "a", hunk)
    assert in_index(project, "a").decode() == staged


async def test_a_staged_hunk_is_reverted_in_its_own_place_or_not_at_all(desk, project):
    def text(top, *values):
        return "0\n" * top + "-\n" * 9 + "".join(map(BLOCK.format, values))

    commit(project, "a", text(0, "y", "x"))
    (project / "a").write_text(text(0, "y", "y"))
    git(project, "add", "a")
    (project / "a").write_text(text(0, "y", "z"))
    with pytest.raises(FileError, match="changed again"):
        await desk.act("revert", "a", "-x")
    (project / "a").write_text(text(11, "y", "y"))
    await desk.act("revert", "a", "-x")
    assert (project / "a").read_text() == text(11, "y", "x")


@pytest.mark.parametrize(
    ("script", "name", "cause"),
    [
        ("rm -r dir; echo mine > dir", "a", "would replace dir"),
        ("git mv dir/a b; echo mine > dir/a", "b", "would replace dir/a"),
        ("echo mine > dir/a; git add .; echo later > dir/a", "a", "would be lost"),
    ],
)
async def test_a_revert_destroys_nothing_that_undoing_would_not_bring_back(
    desk, project, script, name, cause
):
    (project / "dir").mkdir()
    commit(project, "dir/a", "one\n")
    subprocess.run(["bash", "-c", script], cwd=project, check=True)
    before = git(project, "status", "--short")
    with pytest.raises(FileError, match=cause):
        await desk.act("revert", name)
    assert git(project, "status", "--short") == before


async def test_a_hunk_of_the_agents_that_is_reverted_is_unstaged_too(desk, project, model):
    commit(project, "a", "one\n")
    model.script(call("Bash", command="echo bad > a; git add a"), say("Done."))
    await desk.talk.agent.send("Go.")
    desk.scope = r.Scope("session")
    await desk.act("revert", "a", "+bad")
    assert git(project, "status", "--short") == ""
