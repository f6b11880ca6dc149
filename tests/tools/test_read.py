import base64
import os

import pytest
from PIL import Image

from codewave.config import Folders
from codewave.errors import Denied, FileError
from tests.support.file_tools import FileTools


@pytest.fixture
def tools(project):
    return FileTools(project)


@pytest.mark.parametrize(
    ("content", "window", "shown"),
    [
        (b"a\n\x0cb\nTARGET\n", {}, "1\ta\n2\t\x0cb\n3\tTARGET"),
        (b"\xef\xbb\xbfa\r\n\r\nb", {}, "1\ta\n2\t\n3\tb"),
        (b"a\nb\nc\n", {"offset": "2", "limit": 1}, "2\tb\n[More follows: use offset 3.]"),
        (b"a\nb\n", {"offset": 0, "limit": 2}, "1\ta\n2\tb"),
        (b"a\nb", {"offset": 9}, "[The file ends at line 2.]"),
        (b"", {}, "[The file is empty.]"),
    ],
)
async def test_lines_are_numbered(tools, project, content, window, shown):
    (project / "f").write_bytes(content)
    assert (await tools.read("f", **window)).text == shown


async def test_a_2_gb_log_is_read_a_page_at_a_time(tools, project):
    with (project / "huge.log").open("wb") as log:
        log.write(b"".join(b"line %d\n" % number for number in range(1, 300_001)))
        log.truncate(2 << 30)
    assert (await tools.read("huge.log")).text.endswith("2000\tline 2000\n[More follows: use offset 2001.]")
    assert (await tools.read("huge.log", offset=300_000)).text.startswith("300000\tline 300000\n")


@pytest.mark.parametrize(("line", "count"), [(50_000_000, 1), (1500, 2000)])
async def test_long_lines_give_a_bounded_answer(tools, project, line, count):
    (project / "f").write_bytes((b"x" * line + b"\n") * count)
    text = (await tools.read("f", limit=10**9)).text
    assert len(text) < 53_000
    assert ("[line cut]" in text, "More follows" in text) == (count == 1, True)


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("blob", "binary"),
        ("pipe", "pipe"),
        (".", "folder"),
        ("none", "not exist"),
        ("loop", "symbolic"),
        ("", "empty"),
    ],
)
async def test_what_is_not_text_is_refused_by_name(tools, project, path, cause):
    (project / "blob").write_bytes(b"\x7fELF\0\0")
    (project / "loop").symlink_to("loop")
    os.mkfifo(project / "pipe")
    with pytest.raises(FileError, match=cause):
        await tools.read(path)


async def test_a_growing_task_log_reads_cleanly_and_without_asking(tools, project):
    log = Folders.of(project).sessions / "s1" / "tasks" / "t1.log"
    log.parent.mkdir(parents=True)
    with log.open("wb", buffering=0) as output:
        output.write(b"\x1b[31mred\x1b[0m\0 \xff " + "é".encode() + b"\r\n10%\r50%")
        assert (await tools.read(log)).text == "1\tred � é\n2\t50%"
        output.write(b"\r100%\ndone\n")
        assert (await tools.read(log, offset=2)).text == "2\t100%\n3\tdone"
    assert await tools.grep("^100%$", path=str(log)) == [f"{log}:2:100%"]
    with pytest.raises(Denied):
        await tools.read(log.parent.parent / "session.jsonl")


async def test_an_image_is_known_by_its_content(tools, project):
    Image.new("RGB", (2, 2)).save(project / "shot.jpg", "png")
    data = (project / "shot.jpg").read_bytes()
    [image] = (await tools.read("shot.jpg")).images
    assert (image.media_type, base64.b64decode(image.base64)) == ("image/png", data)
