import asyncio
import os
import threading

import pytest

from codewave.errors import CodeWaveError, Denied, ToolError
from codewave.tools import matching, reading, search
from tests.support.file_tools import FileTools
from tests.support.waiting import until

FILES = {
    ".gitignore": b"build/\n*.tmp\n",
    ".git/config": b"TARGET\n",
    ".env": b"KEY=secret\n",
    "a.py": b"a\n\x0cb\nTARGET\n",
    "src/b.py": b"one\r\ntarget\r\nthree\r\n",
    "src/deep/c.ts": "\ufeffconst é = f(1)\n".encode(),
    "src/x.tmp": b"TARGET\n",
    "build/out.py": b"TARGET\n",
    "blob": b"\0TARGET\n",
    "wide": "one wide\n".encode("utf-16"),
}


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
        ("src/*", "", ["src/b.py"]),
        ("src/**/*.{ts,py}", "", ["src/deep/c.ts", "src/b.py"]),
        ("**/[a-b].p?", "src", ["src/b.py"]),
        ("{project}/src/deep/*", "", ["src/deep/c.ts"]),
        (".e*", "", [".env"]),
        ("build/*.py", "", ["build/out.py"]),
        ("*.tmp", "src", ["No files match."]),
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
        (r"one\s+target", {}, ["No matches."]),
        ("one", {"output_mode": "files_with_matches"}, ["src/b.py", "wide"]),
        ("e", {"output_mode": "count", "path": "src"}, ["src/b.py:3"]),
        ("TARGET", {"path": "src/x.tmp"}, ["src/x.tmp:1:TARGET"]),
        ("--files", {}, ["No matches."]),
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


async def test_a_read_deny_holds_for_searches(tools, project):
    denied = FileTools(project, mode="bypass", deny=["Read(.env)"])
    assert await tools.grep("secret") == [".env:1:KEY=secret"]
    assert await denied.grep("secret") == ["No matches."]
    assert await denied.grep("secret", path="circle") == ["No matches."]
    assert await denied.glob(".env") == ["No files match."]
    with pytest.raises(Denied):
        await denied.grep("secret", path=".env")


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
        return reading.open_source(path)

    monkeypatch.setattr(search, "open_source", slow_open)
    searching = asyncio.create_task(tools.grep("."))
    await until(lambda: opened)
    searching.cancel()
    asyncio.get_running_loop().call_soon(go_on.set)
    with pytest.raises(asyncio.CancelledError):
        await searching
    assert len(opened) == 1
