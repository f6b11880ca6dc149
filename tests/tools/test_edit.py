import asyncio
import os
import threading

import pytest

from codewave.errors import Denied, FileError
from codewave.events import Approval
from codewave.files import writer as writer_module
from codewave.files.hunks import counts_of
from codewave.files.writer import FileChange, FileWriter
from tests.support.file_tools import FileTools
from tests.support.waiting import until


@pytest.fixture
def tools(project):
    return FileTools(project)


@pytest.fixture
def file(project):
    (project / "f").write_text("one\ntwo\n")
    return project / "f"


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\r\nb\r\nc\n", "a\nb", "x\ny", b"x\r\ny\r\nc\n"),
        (b"a\r\nb\r\n", "a\r\nb", "x\r\ny", b"x\r\ny\r\n"),
        (b"a\r\nb\nc\r\nd\n", "a\nb\nc\n", "new\na\nb\nC\n", b"new\r\na\r\nb\nC\r\nd\n"),
        (b"a\nb\r\n", "b", "b\nc", b"a\nb\r\nc\r\n"),
        (b"a\r\nb\n", "b", "b\nc", b"a\r\nb\nc\n"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"a\r\nb\r\n", "\nb", "", b"a\r\n"),
        (b"a\nb", "a", "\\1 $&", b"\\1 $&\nb"),
        (b"\xef\xbb\xbfa\nb\n", "a", "x", b"\xef\xbb\xbfx\nb\n"),
        (b"\xef\xbb\xbfa\nb\n", "a", "\ufeffx", b"\xef\xbb\xbfx\nb\n"),
        (b"a\x0cb\rc\x1b\n", "b", "x", b"a\x0cx\rc\x1b\n"),
        (b"", "", "x\n", b"x\n"),
    ],
)
async def test_an_edit_changes_only_the_bytes_that_it_means_to(tools, file, before, old, new, after):
    file.write_bytes(before)
    await tools.edit(file, old, new)
    assert file.read_bytes() == after


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("gbk", "# 中文注释\nn=1\n"),
        ("gbk", "# 这是一个计数器，用来记录次数\r\nn=1  # 初始值\r\n"),
        ("big5", "# 這是中文註解，請勿修改\nn=1\n"),
        ("cp949", "# 이것은 한국어 주석입니다\nn=1\n"),
        ("cp1250", "# Zażółć gęślą jaźń, to jest licznik prób\nn=1\n"),
        ("shift_jis", "# これは日本語のコメントです\nn=1\n"),
        ("cp1251", "# Это счётчик, который хранит число попыток\nn=1\n"),
        ("latin-1", "# café\nn=1\n"),
        ("latin-1", "# Größe der Blöcke\nn=1\n"),
        ("utf-16-le", "\ufeff# 中文 é\r\nn=1\r\n"),
        ("utf-16-be", "\ufeff# 中文 é\nn=1\n"),
        ("utf-32-le", "\ufeff# 中文 é\nn=1\n"),
    ],
)
async def test_another_encoding_is_read_searched_and_kept(tools, file, encoding, text):
    file.write_bytes(text.encode(encoding))
    comment = text.removeprefix("\ufeff").splitlines()[0]
    shown = (await tools.read(file)).text
    assert shown.startswith("[Encoding: ")
    assert f"1\t{comment}\n" in shown
    assert await tools.grep(comment) == [f"f:1:{comment}"]
    await tools.edit(file, "n=1", "n=2")
    assert file.read_bytes() == text.replace("n=1", "n=2").encode(encoding)


async def test_bytes_that_fit_no_encoding_stay(tools, file):
    before = "é日本\nn=1\n".encode() + bytes(range(0x80, 0x100))
    file.write_bytes(before)
    output = await tools.edit(file, "n=1", "n=2")
    assert file.read_bytes() == before.replace(b"n=1", b"n=2")
    assert b"+n=2" in output.diff.encode()


@pytest.mark.parametrize(("encoding", "new"), [("cp1252", "日本"), ("utf-8", "\ud83d")])
async def test_text_that_the_encoding_cannot_hold_is_refused(tools, file, encoding, new):
    before = "# Le café est très apprécié\nn=1\n".encode(encoding)
    file.write_bytes(before)
    with pytest.raises(FileError, match=f"encoding, {encoding}, cannot hold"):
        await tools.edit(file, "n=1", new, encoding=encoding)
    assert file.read_bytes() == before


@pytest.mark.parametrize(
    ("old", "said"),
    [
        (
            "all:\n    cc main.c",
            "2\t\tcc main.c\nLine 2 differs in tabs or spaces. It is exactly '\\tcc main.c'",
        ),
        ("    cc main.c", "2\t\tcc main.c"),
        ("rm -rf build", "4\t\trm -f build"),
        ("\t", "several places:\n2\t\tcc main.c\n4\t\trm -f build"),
        ("zzz", "Nothing there is close"),
        ("", "old_string is empty"),
        ("new", "are the same"),
    ],
)
async def test_a_missing_or_ambiguous_match_says_what_is_there(tools, file, old, said):
    file.write_text("all:\n\tcc main.c\nclean:\n\trm -f build\n")
    with pytest.raises(FileError) as error:
        await tools.edit(file, old, "new")
    assert said in str(error.value)


async def test_replace_all_says_how_many_and_gives_a_diff(tools, file):
    output = await tools.edit("f", "o", "0", replace_all="true")
    assert output.text == "Edited f in 2 places."
    assert output.diff == "--- a/f\n+++ b/f\n@@ -1,2 +1,2 @@\n-one\n-two\n+0ne\n+tw0\n"


async def test_an_edit_that_would_blow_the_file_up_is_refused(tools, file):
    file.write_text("a" * 10_000)
    with pytest.raises(FileError, match="20 MB"):
        await tools.edit(file, "a", "b" * 10_000, replace_all=True)


async def test_the_mode_and_both_kinds_of_link_stay(tools, project, file):
    file.chmod(0o755)
    (project / "soft").symlink_to("f")
    await tools.edit("soft", "one", "1")
    os.link(file, project / "hard")
    await tools.edit("hard", "two", "2")
    assert (project / "soft").is_symlink()
    assert (file.read_text(), file.stat().st_mode & 0o777, file.stat().st_nlink) == ("1\n2\n", 0o755, 2)
    assert sorted(os.listdir(project)) == ["f", "hard", "soft"]


async def test_write_makes_folders_and_keeps_an_existing_files_form(tools, project, file):
    assert (await tools.write("a/b/c", "x\n")).diff == "--- /dev/null\n+++ b/a/b/c\n@@ -0,0 +1 @@\n+x\n"
    assert (project / "a/b/c").read_text() == "x\n"
    file.write_bytes(b"\xef\xbb\xbfa\r\n")
    await tools.write(file, "x\ny\n")
    assert file.read_bytes() == b"\xef\xbb\xbfx\r\ny\r\n"


@pytest.mark.parametrize(
    ("path", "cause"), [(".", "folder"), ("f/g", "Cannot write"), ("pipe", "pipe"), ("a\0", "NUL")]
)
async def test_write_names_what_is_in_the_way(tools, project, file, path, cause):
    os.mkfifo(project / "pipe")
    with pytest.raises(FileError, match=cause):
        await tools.write(path, "x")


@pytest.mark.parametrize("agents", [1, 2])
async def test_six_edits_to_one_file_all_land(project, file, agents):
    file.write_text("a\nb\nc\nd\ne\nf\n")
    writer, asked = FileWriter(), []

    async def approve_once_all_have_asked(request):
        asked.append(request)
        await until(lambda: len(asked) == 6)
        return Approval("once")

    editors = [FileTools(project, writer, approve_once_all_have_asked, "default") for _ in range(agents)]
    for editor in editors:
        await editor.read(file)
    await asyncio.gather(*(editors[i % agents].edit(file, c, c.upper()) for i, c in enumerate("abcdef")))
    assert file.read_text() == "A\nB\nC\nD\nE\nF\n"


async def test_write_does_not_bury_another_agents_edit(tools, project, file):
    await tools.read(file)
    await FileTools(project, tools.writer).edit(file, "one", "1")
    await tools.edit(file, "two", "2")
    with pytest.raises(FileError, match="changed since you read it"):
        await tools.write(file, "mine")
    assert file.read_text() == "1\n2\n"


async def test_a_file_that_changed_since_it_was_read_is_refused_until_read_again(tools, project, file):
    await tools.read(file)
    file.write_text("one\ntwo\ntheirs\n")
    await FileTools(project, tools.writer).edit(file, "two", "2")
    with pytest.raises(FileError, match="changed since you read it"):
        await tools.edit(file, "one", "1")
    await tools.read(file)
    os.utime(file, (0, 0))
    await tools.edit(file, "one", "1")
    await tools.write(file, "mine")
    assert file.read_text() == "mine"


@pytest.mark.parametrize("name", ["f", "new"])
async def test_a_change_made_while_approval_is_open_is_not_overwritten(project, file, name):
    async def save_meanwhile(request):
        assert "+mine" in request.diff
        (project / name).write_text("one\ntheirs\n")
        return Approval("once")

    tools = FileTools(project, approver=save_meanwhile, mode="default")
    with pytest.raises(FileError, match="while approval was open"):
        await (tools.edit(name, "one", "mine") if name == "f" else tools.write(name, "mine"))
    assert (project / name).read_text() == "one\ntheirs\n"


async def test_a_failed_match_does_not_quote_a_file_that_may_not_be_read(project, file):
    with pytest.raises(Denied, match=r"Read\(f\)"):
        await FileTools(project, deny=["Read(f)"]).edit(file, "onee", "x")


async def test_a_cancelled_write_finishes_and_says_so(project, file, monkeypatch):
    began, go_on, write, changes = threading.Event(), threading.Event(), writer_module.write_bytes, []

    def slow_write(path, data):
        began.set()
        go_on.wait()
        write(path, data)

    monkeypatch.setattr(writer_module, "write_bytes", slow_write)
    tools = FileTools(project, FileWriter(changes.append))
    editing = asyncio.create_task(tools.edit(file, "one", "1"))
    await until(began.is_set)
    editing.cancel()
    go_on.set()
    with pytest.raises(asyncio.CancelledError):
        await editing
    assert tools.describe() == "The write finished first. Edited f."
    assert changes == [FileChange(file, b"one\ntwo\n", file.read_bytes())]
    assert file.read_text() == "1\ntwo\n"


async def test_replace_all_changes_no_more_places_than_were_shown(project, file):
    async def another_agent_edits_meanwhile(request):
        await FileTools(project, tools.writer).edit(file, "two", "two\nfour")
        return Approval("once")

    tools = FileTools(project, approver=another_agent_edits_meanwhile, mode="default")
    with pytest.raises(FileError, match="while approval was open"):
        await tools.edit(file, "o", "0", replace_all=True)
    assert file.read_text() == "one\ntwo\nfour\n"


async def test_a_line_that_read_cut_is_not_written_back_cut(tools, file):
    file.write_text("x" * 3000)
    with pytest.raises(FileError, match="Read left out"):
        await tools.write(file, (await tools.read(file)).text.removeprefix("1\t"))
    assert file.read_text() == "x" * 3000


@pytest.mark.parametrize("every", [1, 10])
async def test_the_diff_of_a_large_edit_is_kept_short_and_still_counts_every_line(tools, file, every):
    file.write_text("".join(f"{n} {'same' if n % every else 'old'}\n" for n in range(50_000)))
    diff = (await tools.edit(file, "old", "new", replace_all=True)).diff
    assert len(diff) < 201_000
    assert counts_of(diff) == (50_000 // every, 50_000 // every)
    assert "\n-0 old\n" in diff
    assert "\n+0 new\n" in diff
    assert diff.endswith(" removed lines.]\n")
    assert file.read_text().count("new") == 50_000 // every
