import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from codewave.errors import FileError
from codewave.tui.files.editor.disk_text import DiskText, as_signs, read_for_editing
from codewave.tui.files.editor.encodings import recast

CHINESE = "# 计算购物车里所有商品的总价，单位是分\nn=1\n"


def source(data):
    return DiskText.of(data, Path("f"))


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\r\nb\r\nc\n", "a\nb", "x\ny", b"x\r\ny\r\nc\n"),
        (b"a\r\nb\nc\r\n", "b", "b\nb2", b"a\r\nb\nb2\nc\r\n"),
        (b"a\nb\r\nc\n", "a\n", "", b"b\r\nc\n"),
        (b"a\r\nb", "b", "b\nc\n", b"a\r\nb\r\nc\r\n"),
        (b"a\r\n", "a", "z\na", b"z\r\na\r\n"),
        (b"", "", "a\n", b"a\n"),
        (b"\xef\xbb\xbfa\n", "a", "b", b"\xef\xbb\xbfb\n"),
        (b"a\x0cb\rc\x1b[2J\n", "a", "z", b"z\x0cb\rc\x1b[2J\n"),
        (CHINESE.encode("gbk"), "n=1", "n=2", CHINESE.replace("1", "2").encode("gbk")),
        ("a\r\n".encode("utf-16"), "a", "é", "é\r\n".encode("utf-16")),
    ],
)
def test_an_edit_changes_no_other_byte(before, old, new, after):
    read = source(before)
    assert read.edited(read.text.replace(old, new)).data == after


@given(st.text("ab\r\n\t\x0b\x0c\x1b\x1c\x85\u2028\u202e测"))
def test_any_text_survives_and_breaks_only_at_newlines(text):
    read = source(text.encode())
    assert read.edited(read.text).data == text.encode()
    assert len((read.text + "x").splitlines()) == text.count("\n") + 1
    assert as_signs(read.text).replace("\n", "").replace("\t", "").isprintable()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"\x89PNG\0", "binary"),
        (b"\n" * 30_001, "30,000 lines"),
        (b"x" * 20_001, "20,000 characters"),
        (b"x" * 2_000_001, "2 MB"),
        (chr(0xD001B).encode(), "does not define"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_edited_is_refused_with_its_cause(project, data, cause):
    (project / "f").write_bytes(data)
    with pytest.raises(FileError, match=cause):
        source(read_for_editing(project / "f"))


def test_a_pipe_is_refused(project):
    os.mkfifo(project / "f")
    with pytest.raises(FileError, match="pipe"):
        read_for_editing(project / "f")


@pytest.mark.parametrize(
    ("encoding", "text", "typed"),
    [
        ("cp1251", "# Привет\nx = 1\n", "мир"),
        ("cp1252", "# très à Noël\nx = 1\n", "è"),
        ("gbk", "# 注释\n", "好"),
    ],
)
def test_naming_the_encoding_mends_what_was_misread_and_keeps_what_was_typed(encoding, text, typed):
    read = source(text.encode(encoding))
    first = read.text.split("\n")[0]
    known, mended = recast(read, f"{read.text}{first}\n".replace("\n", f"{typed}\n", 1), encoding, Path("f"))
    wanted = (text + text.split("\n")[0] + "\n").replace("\n", f"{typed}\n", 1)
    assert read.text != text
    assert known.edited(mended).data == wanted.encode(encoding)
