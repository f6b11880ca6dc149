from codewave.tui.prompt.history import MAX_FILE_BYTES, History


async def reopened(path):
    history = History(path)
    await history.load()
    return history


async def test_prompts_come_back_in_another_run_despite_a_torn_line(tmp_path):
    path = tmp_path / "history" / "project.jsonl"
    for text in ("one\ntwo", "中文"):
        history = await reopened(path)
        history.add(text)
        history.add(text)
        await history.close()
        with path.open("a") as file:
            file.write('\n"torn')
    history = await reopened(path)
    assert [history.earlier("draft") for _ in range(3)] == ["中文", "one\ntwo", None]
    assert [history.later() for _ in range(3)] == ["中文", "draft", None]
    assert path.stat().st_mode & 0o077 == 0
    await history.close()


async def test_a_key_that_was_stored_before_is_removed_and_the_file_made_private(tmp_path):
    path = tmp_path / "history.jsonl"
    path.write_text('\n"use sk-0123456789"\n"next"')
    path.chmod(0o644)
    history = History(path, lambda: ["sk-0123456789"])
    await history.load()
    await history.close()
    assert path.read_text() == '\n"use [redacted key]"\n"next"' and path.stat().st_mode & 0o077 == 0


async def test_what_could_not_be_written_is_tried_again(tmp_path):
    path = tmp_path / "history" / "project.jsonl"
    path.parent.touch()
    history = History(path)
    history.add("kept")
    await history.load()  # It waits behind the write.
    path.parent.unlink()
    await history.close()
    assert path.read_text() == '\n"kept"'


async def test_a_draft_that_gave_way_to_an_earlier_prompt_can_be_recalled(tmp_path):
    history = await reopened(tmp_path / "history.jsonl")
    history.add("old")
    history.add(history.earlier("half a thought"))
    assert [history.earlier("") for _ in range(2)] == ["old", "half a thought"]
    await history.close()


async def test_a_large_file_keeps_its_newest_prompts(tmp_path):
    path = tmp_path / "history.jsonl"
    path.write_text("".join(f'\n"{n:0100}"' for n in range(20_000)))
    history = await reopened(path)
    assert int(history.earlier("")) == 19_999
    assert path.stat().st_size <= MAX_FILE_BYTES
    await history.close()
