import asyncio
import os
import sys
import threading

import pytest

from codewave.errors import CodeWaveError, Denied, ToolError
from codewave.events import Approval
from codewave.files import matching, reading
from codewave.tools import search
from codewave.tools.search_scope import Gap
from tests.support.definitions import write
from tests.support.file_tools import FileTools
from tests.support.waiting import until

FILES = {
    ".gitignore": b"build/\n*.tmp\n",
    ".git/config": b"TARGET\n",
    ".editorconfig": b"KEY=secret\n",
    "a.py": b"a\n\x0cb\nTARGET\n",
    "src/b.py": b"one\r\ntarget\r\nthree\r\n",
    "src/deep/c.ts": "\ufeffconst é = f(1)\n".encode(),
    "src/x.tmp": b"TARGET\n",
    "build/out.py": b"TARGET\n",
    "blob": b"\0TARGET\n",
    "wide": "one wide\n".encode("utf-16"),
}
NOTHING = [
    "No matches.",
    f"[{Gap.IGNORED.value}: .git/, build/, src/x.tmp]",
    f"[{Gap.LINK.value}: circle/, link]",
    f"[{Gap.BINARY.value}: blob, pipe]",
]
DENIED = "[A deny rule keeps some files here out of every search.]"
MORE = "[More matches follow: narrow the pattern, path or glob.]"
LINE_BY_LINE = "[Each line was matched alone: set multiline for a match that spans lines.]"


@pytest.fixture
def tools(project):
    for age, (name, content) in enumerate(FILES.items()):
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_bytes(content)
        os.utime(project / name, (age, age))
    os.mkfifo(project / "pipe")
    (project.parent / "outside").write_text("TARGET\n")
    (project / "link").symlink_to(project.parent / "outside")
    (project / "circle").symlink_to(project)
    return FileTools(project)


@pytest.fixture(params=["as installed", "no rg", "broken rg"])
def ripgrep(request, monkeypatch, tmp_path):
    if request.param != "as installed":
        monkeypatch.setenv("PATH", str(tmp_path))
    if request.param == "broken rg":
        (tmp_path / "rg").write_text("#!/bin/sh\nexit 2\n")
        (tmp_path / "rg").chmod(0o755)


@pytest.mark.parametrize(
    ("pattern", "path", "found"),
    [
        ("*.py", "", ["src/b.py", "a.py"]),
        ("./*.py", "", ["a.py"]),
        ("src/*", "", ["src/b.py", "[Ignored files that match too: src/x.tmp]"]),
        ("src/**/*.{ts,py}", "", ["src/deep/c.ts", "src/b.py"]),
        ("**/[a-b].p?", "src", ["src/b.py"]),
        ("{project}/src/deep/*", "", ["src/deep/c.ts"]),
        (".e*", "", [".editorconfig"]),
        ("build/*.py", "", ["build/out.py"]),
        ("*.tmp", "src", ["src/x.tmp"]),
        ("*.ts,*.py", "src", ["src/deep/c.ts", "src/b.py"]),
        ("!deep/**", "src", ["src/b.py", "[Ignored files that match too: src/x.tmp]"]),
        ("deep", "src", ["No files match.", f"[{Gap.FOLDER.value}: src/deep/]"]),
        ("none/*", "", ["No files match."]),
    ],
)
async def test_glob_lists_the_newest_first_and_honours_ignore_files(tools, project, pattern, path, found):
    assert await tools.glob(pattern.replace("{project}", str(project)), path=path) == found


@pytest.mark.parametrize(
    ("pattern", "options", "found"),
    [
        ("TARGET", {}, ["a.py:3:TARGET"]),
        ("^target$", {"ignore_case": True}, ["a.py:3:TARGET", "src/b.py:2:target"]),
        ("target", {"-i": True, "glob": "src/*.py"}, ["src/b.py:2:target"]),
        ("target", {"-i": True, "glob": "!b.*"}, ["a.py:3:TARGET"]),
        ("target", {"context": 1}, ["src/b.py-1-one", "src/b.py:2:target", "src/b.py-3-three"]),
        (r"^const \w = f\(", {}, ["src/deep/c.ts:1:const é = f(1)"]),
        (r"\Ath(?=ree)", {}, ["src/b.py:3:three"]),
        (r"^[[:upper:]]{6}(?!\s)", {}, ["a.py:3:TARGET"]),
        (r"one\s+target", {}, NOTHING),
        (r"one\s+target", {"multiline": True}, ["src/b.py:1:one", "src/b.py:2:target"]),
        (r"one\ntarget\n", {"multiline": True}, ["src/b.py:1:one", "src/b.py:2:target"]),
        ("et.th", {"multiline": True, "-B": 1}, ["src/b.py-1-one", "src/b.py:2:target", "src/b.py:3:three"]),
        ("one.*three", {"multiline": True, "output_mode": "count"}, ["src/b.py:1"]),
        (r"one\ntarget", {"path": "src/b.py"}, ["No matches.", LINE_BY_LINE]),
        ("target", {"-A": 1, "-n": True}, ["src/b.py:2:target", "src/b.py-3-three"]),
        ("target", {"-B": 1, "-n": False}, ["src/b.py-one", "src/b.py:target"]),
        ("e", {"path": "src/b.py", "offset": 1, "head_limit": 1}, ["src/b.py:2:target", MORE]),
        ("target", {"type": "py"}, ["src/b.py:2:target", "[Grep does not take 'type', and ran without.]"]),
        ("TARGET", {"glob": "x.tmp"}, ["src/x.tmp:1:TARGET"]),
        ("one", {"output_mode": "files_with_matches"}, ["src/b.py", "wide"]),
        ("e", {"output_mode": "count", "path": "src"}, ["src/b.py:3"]),
        ("TARGET", {"path": "src/x.tmp"}, ["src/x.tmp:1:TARGET"]),
        ("--files", {}, NOTHING),
    ],
)
async def test_grep_gives_the_same_answers_with_and_without_rg(tools, ripgrep, pattern, options, found):
    assert await tools.grep(pattern, **options) == found


async def test_context_and_numbers_hold_across_blocks(tools, project, monkeypatch):
    monkeypatch.setattr(matching, "BLOCK_BYTES", 8)
    (project / "n").write_text("".join(f"{number}\n" for number in range(1, 41)))
    for hit in range(3, 30):
        rows = [f"n{mark}{n}{mark}{n}" for n, mark in zip(range(hit - 2, hit + 3), "--:--", strict=True)]
        found = await tools.grep(f"^({hit}|40)$", path="n", context=2)
        assert found == [*rows, "--", "n-38-38", "n-39-39", "n:40:40"]


async def test_a_read_deny_holds_for_searches_and_is_said_without_a_name(tools, project):
    denied = FileTools(project, mode="bypass", deny=["Read(.editorconfig)"])
    assert await tools.grep("secret") == [".editorconfig:1:KEY=secret"]
    assert await denied.grep("secret") == [*NOTHING, DENIED]
    assert await denied.grep("TARGET") == ["a.py:3:TARGET", DENIED]
    linked = await denied.grep("secret", path="circle")
    assert (linked[0], linked[-1]) == ("No matches.", DENIED)
    guessed = await denied.glob(".e*")
    assert guessed == await denied.glob(".x*") and (guessed[0], guessed[-1]) == ("No files match.", DENIED)
    with pytest.raises(Denied):
        await denied.grep("secret", path=".editorconfig")


@pytest.mark.parametrize("mode", ["content", "count", "files_with_matches"])
async def test_a_secret_file_is_named_whether_or_not_it_matches(project, ripgrep, mode):
    write(project / ".gitignore", ".env\n")
    write(project / ".env", "KEY=hunter2\n")
    write(project / "deploy/access", "-----BEGIN OPENSSH PRIVATE KEY-----\nhunter2\n")
    tools = FileTools(project)
    expected = ["No matches.", f"[{Gap.SECRET.value}: .env, deploy/access]"]
    assert await tools.grep("hunter2", output_mode=mode) == expected
    assert await tools.grep("hunter3", output_mode=mode) == expected
    assert await tools.grep("hunter2", glob=".env") == ["No matches.", f"[{Gap.SECRET.value}: .env]"]


async def test_a_secret_file_is_searched_once_that_is_allowed(project):
    async def approve(request):
        asked.append(request.subject)
        return Approval("once")

    asked, found = [], [".env:1:KEY=hunter2"]
    write(project / ".env", "KEY=hunter2\n")
    assert await FileTools(project, approver=approve).grep("KEY", path=".env") == found
    assert asked == [".env"]
    assert await FileTools(project, mode="bypass").grep("KEY") == found
    assert await FileTools(project, allow=["Read(.env)"]).grep("KEY") == found


@pytest.mark.parametrize("pattern", [".env", "**/.env", "*.env", ".env*"])
async def test_glob_finds_an_ignored_file(project, pattern):
    write(project / ".gitignore", ".env\n")
    write(project / ".env", "")
    assert await FileTools(project).glob(pattern) == [".env"]


@pytest.mark.parametrize(
    ("name", "pattern"),
    [
        ("app/[lang]/(shop)/page.tsx", "app/[lang]/(shop)/**"),
        ("app/[lang]/(shop)/page.tsx", r"app/\[lang\]/\(shop\)/*"),
        ("app/[lang]/page.tsx", "app/[[]lang[]]/*"),
        ("app/[user-id]/page.tsx", "**/[user-id]/*.[jt]sx"),
        ("app/[[...slug]]/page.tsx", "app/[[...slug]]/page.tsx"),
        ("{{name}}/page.tsx", "{{name}}/*.tsx"),
        ("my notes/a b.md", "my notes/a *.md"),
    ],
)
async def test_a_name_may_look_like_a_pattern(project, name, pattern):
    write(project / name, "found")
    write(project / "app/other/page.tsx", "found")
    assert await FileTools(project).glob(pattern) == [name]
    assert await FileTools(project).grep("found", glob=pattern) == [f"{name}:1:found"]


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems refuse such names")
async def test_names_that_are_not_utf8_are_searched(project, ripgrep):
    folder = project / os.fsdecode(b"caf\xe9")
    write(project / ".gitignore", "*.tmp\n")
    for name in ("a.txt", "b.tmp", os.fsdecode(b"sub/\xff.txt")):
        write(folder / name, "found")
    assert await FileTools(project).grep("found") == ["caf�/a.txt:1:found", "caf�/sub/�.txt:1:found"]
    assert await FileTools(folder).grep("found") == ["a.txt:1:found", "sub/�.txt:1:found"]


async def test_what_cannot_be_read_is_named(project, monkeypatch):
    write(project / "a", "found")
    write(project / "locked/b", "found")
    scandir = os.scandir

    def refusing(path):  # File modes do not hold for root.
        if str(path).endswith("locked"):
            raise PermissionError
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    assert await FileTools(project).grep("found") == ["a:1:found", f"[{Gap.UNREADABLE.value}: locked/]"]


@pytest.mark.parametrize("multiline", [False, True])
async def test_text_too_long_to_match_at_once_is_named(project, monkeypatch, multiline):
    monkeypatch.setattr(matching, "BLOCK_BYTES", 4)
    monkeypatch.setattr(matching, "MAX_FILE_BYTES", 8)
    write(project / "long", "x" * 10 + "found")
    found = await FileTools(project).grep("found", multiline=multiline)
    assert found == ["No matches.", f"[{Gap.TOO_LONG.value}: long]"]


@pytest.mark.parametrize("pattern", ["../*", "src/../../*", "~/*"])
async def test_a_glob_that_leaves_the_project_asks(tools, pattern):
    with pytest.raises(Denied, match="outside the project"):
        await tools.glob(pattern)


async def test_an_ignore_file_with_a_bom_crlf_or_a_bad_line_still_holds(tools, project):
    (project / ".gitignore").write_bytes(b"\xef\xbb\xbfsrc/\r\n{a\r\nbuild/\r\n")
    assert await tools.glob("*.py") == ["a.py"]


async def test_output_is_bounded(tools, project):
    for number in range(310):
        (project / f"{number}.txt").write_text("x" * 5000 + "needle" + "y" * 5000)
    assert (await tools.glob("*.txt"))[200:] == ["[110 more: narrow the pattern.]"]
    assert (await tools.grep("needle", output_mode="count"))[300].startswith("[More matches")
    rows = await tools.grep("needle")
    assert "xneedley" in rows[0]
    assert sum(map(len, rows)) < 51_000


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"pattern": "f("}, "not a valid regular expression"),
        ({"pattern": "(a{9999}){9999}"}, "repeats"),
        ({"pattern": "a", "glob": "{a"}, "glob is not valid"),
        ({"pattern": "a", "path": "none"}, "does not exist"),
        ({"pattern": "a", "path": "pipe"}, "pipe"),
    ],
)
async def test_bad_input_is_named(tools, options, cause):
    with pytest.raises(CodeWaveError, match=cause):
        await tools.grep(**options)


async def test_a_runaway_pattern_is_given_up(tools, project, monkeypatch):
    monkeypatch.setattr(matching, "MATCH_SECONDS", 0.05)
    (project / "slow").write_text("a" * 100 + "!")
    with pytest.raises(ToolError, match="too long"):
        await tools.grep("^(a|aa)+$", path="slow")


async def test_a_cancel_stops_the_search_before_the_next_file(tools, monkeypatch):
    opened, go_on = [], threading.Event()

    def slow_open(path):
        opened.append(path)
        go_on.wait()
        return reading.open_text(path)

    monkeypatch.setattr(search, "open_text", slow_open)
    searching = asyncio.create_task(tools.grep("."))
    await until(lambda: opened)
    searching.cancel()
    asyncio.get_running_loop().call_soon(go_on.set)
    with pytest.raises(asyncio.CancelledError):
        await searching
    assert len(opened) == 1


async def test_a_search_for_other_text_than_ascii_names_files_whose_encoding_is_a_guess(tools, project):
    (project / "old.py").write_bytes("# Привет\nx = 1\n".encode("cp1251"))
    assert "misread; Read takes an encoding: old.py" in (await tools.grep("Привет"))[-1]
