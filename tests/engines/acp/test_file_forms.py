"""An outside agent's writes keep to a file's bytes, and to what was approved."""


async def test_a_legacy_file_takes_only_ascii_changes(drive, project):
    (project / "a").write_bytes(before := "# Привет\nx = 1\n".encode("cp1251"))
    driven = await drive()
    write = "ask('fs/write_text_file', path='a', content=ask('fs/read_text_file', path='a')['content'] + %a)"
    assert "not UTF-8" in (await driven.value_of(write % "мир"))["message"]
    assert await driven.value_of(write % "y = 2\n") == {}
    assert (project / "a").read_bytes() == before + b"y = 2\n"


async def test_an_allowed_edit_does_not_cover_new_line_ends(drive, project):
    (project / "a").write_text("one\nrest\n")
    driven = await drive()
    await driven.run(r"""
permission("a", kind="edit", content=[{"type": "diff", "path": "a", "oldText": "one", "newText": "two"}])
ask("fs/write_text_file", path="a", content="two\r\nrest\r\n")
""")
    assert "Line ends: LF → CRLF." in driven.questions[1].diff
