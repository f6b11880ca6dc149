"""No bytes are written on a guess, and a question shows what lines of text do not."""

import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from codewave.errors import FileError
from codewave.events import Approval
from codewave.files.text import EncodingNeeded, TextFile
from tests.support.file_tools import FileTools

RUSSIAN = "# Привет\nx = 1\n"


@pytest.fixture
def tools(project):
    return FileTools(project)


@pytest.fixture
def file(project):
    (project / "f").write_bytes(RUSSIAN.encode("cp1251"))
    return project / "f"


@pytest.mark.parametrize(
    ("encoding", "text", "word"),
    [
        ("cp1251", RUSSIAN, "мир"),
        ("gbk", "# 注释\nx = 1\n", "你好"),
        ("cp1252", "# año señor, información\nx = 1\n", "ó"),
        ("cp1252", "# Le café est très apprécié à Noël\nx = 1\n", "é"),
    ],
)
async def test_a_legacy_file_takes_ascii_and_other_text_needs_its_encoding(tools, file, encoding, text, word):
    file.write_bytes(text.encode(encoding))
    assert "a guess" in (await tools.read(file)).text
    await tools.edit(file, "x = 1", "x = 2")
    with pytest.raises(FileError, match=r"not UTF-8.*`encoding`"):
        await tools.edit(file, "x = 2", f"x = 2  # {word}")
    with pytest.raises(FileError, match="`encoding`"):
        await tools.write(file, word)
    assert file.read_bytes() == text.replace("1", "2").encode(encoding)
    assert f"1\t{text.splitlines()[0]}\n" in (await tools.read(file, encoding=encoding)).text
    await tools.edit(file, "x = 2", f"x = 2  # {word}", encoding=encoding)
    assert file.read_bytes() == text.replace("1", f"2  # {word}").encode(encoding)


@given(
    st.sampled_from(["cp932", "gb18030", "big5"]),
    st.text("表能功一ソ€😀\\a0_ \n", max_size=12),
    st.sampled_from("\\a0_ 9@"),
    st.sampled_from(["", "/", "b"]),
)
def test_whatever_the_guess_no_character_is_cut_in_two(encoding, text, old, new):
    data = text.encode(encoding, "ignore")
    misread = TextFile(data.decode("latin-1"), "iso8859-1", guessed=True)
    try:
        written = misread.encode(misread.text.replace(old, new))
    except EncodingNeeded:
        assert not data.isascii()
    else:
        assert written == data.decode(encoding).replace(old, new).encode(encoding)


async def test_a_backslash_inside_a_character_is_not_a_backslash(tools, file):
    text = "# これは日本語の表示と機能のソースです\npath = 'a\\b'\n"
    file.write_bytes(text.encode("cp932"))
    await tools.edit(file, "\\", "/", replace_all=True)
    assert file.read_bytes() == text.replace("\\", "/").encode("cp932")


async def test_a_character_with_two_spellings_keeps_its_own(tools, file):
    before = "# これは日本語のコメントです".encode("cp932") + b"\x87\x90\nx = 1\n"
    file.write_bytes(before)
    await tools.edit(file, "x = 1", "x = 2")
    assert file.read_bytes() == before.replace(b"1\n", b"2\n")


@pytest.mark.parametrize(
    ("data", "encoding", "cause"),
    [
        (RUSSIAN.encode("cp1251"), "utf-8", "would not survive"),
        (RUSSIAN.encode("cp1251"), "ascii", "would not survive"),
        (RUSSIAN.encode(), "cp1251", "is in utf-8, not cp1251"),
        (RUSSIAN.encode("utf-16"), "cp1251", "is in utf-16-le"),
        *((b"x = 1", name, "not an encoding") for name in ("klingon", "hex", "idna", "undefined", "a\0")),
    ],
)
async def test_an_encoding_that_is_not_the_files_is_refused(tools, file, data, encoding, cause):
    file.write_bytes(data)
    with pytest.raises(FileError, match=cause):
        await tools.edit(file, "x = 1", "я = 1", encoding=encoding)
    assert file.read_bytes() == data


async def test_a_huge_file_is_not_read_in_the_wrong_encoding(tools, file):
    file.write_bytes("text\n".encode("utf-16"))
    os.truncate(file, 30_000_000)
    with pytest.raises(FileError, match=r"utf-16-le.*20 MB"):
        await tools.read(file)


@pytest.mark.parametrize(
    ("before", "content", "encoding", "after", "remark"),
    [
        (b"a\nb\n", "a\r\nb\r\n", "", b"a\r\nb\r\n", "Line ends: LF → CRLF."),
        (b"a\r\nb\n", "a\nb\r\n", "", b"a\nb\r\n", "Line ends: mixed line ends → mixed line ends."),
        (b"a\n", "\ufeffa\n", "", b"\xef\xbb\xbfa\n", "Encoding: UTF-8 → UTF-8 BOM."),
        ("я\n".encode(), "я\n", "cp1251", b"\xff\n", "Encoding: UTF-8 → CP1251."),
        ("я\n".encode("utf-16"), "я\n", "utf-8", "я\n".encode(), "Encoding: UTF-16-LE BOM → UTF-8."),
        (b"a\n", "я\n", "cp1251", b"\xff\n", "Encoding: CP1251."),
        (None, "a", "utf-16", b"\xff\xfea\0", "Encoding: UTF-16-LE BOM."),
        (b"a\r\n", "b\n", "", b"b\r\n", ""),
    ],
)
async def test_the_question_names_new_line_ends_or_encoding(
    project, before, content, encoding, after, remark
):
    asked = []

    async def approve(request):
        asked.append(request.diff.split("\n")[2].split("@@")[2].strip())
        return Approval("once")

    if before is not None:
        (project / "f").write_bytes(before)
    await FileTools(project, approver=approve, mode="default").write("f", content, encoding=encoding)
    assert (asked, (project / "f").read_bytes()) == ([remark], after)
