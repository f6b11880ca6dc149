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


async def test_a_large_file_keeps_its_newest_prompts(tmp_path):
    path = tmp_path / "history.jsonl"
    path.write_text("".join(f'\n"{n:0100}"' for n in range(20_000)))
    history = await reopened(path)
    assert int(history.earlier("")) == 19_999
    assert path.stat().st_size <= MAX_FILE_BYTES
    await history.close()
