from codewave.base.locks import RecordFile, is_held


def test_a_closed_record_is_neither_written_nor_locked_again(tmp_path):
    file = RecordFile(stem := str(tmp_path / "notes"))
    file.write({"name": "kept"})
    file.close()
    file.mend()
    file.write({"name": "late"})
    assert (tmp_path / "notes.json").read_text() == '{"name": "kept"}'
    assert not is_held(stem)
