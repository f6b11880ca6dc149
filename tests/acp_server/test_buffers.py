import pytest

from tests.support.model_server import call, calls


def edit(old, new):
    return "Edit", {"file_path": "a.txt", "old_string": old, "new_string": new}


@pytest.fixture
def path(project):
    (project / "a.txt").write_bytes(b"\xef\xbb\xbfone\r\ntwo\r\n")
    return project / "a.txt"


def test_unsaved_text_is_read_and_an_edit_saves_both(chat, model, path):
    chat.editor.buffers[str(path)] = "one\ntwo\nunsaved\n"
    model.script(call("Read", file_path="a.txt"), calls(edit("one", "1"), edit("two", "2")))
    chat.prompt("Go")
    assert "3\tunsaved" in model.requests[1].results[0]
    assert path.read_bytes() == b"\xef\xbb\xbf1\r\n2\r\nunsaved\r\n"
    assert chat.messages("fs/write_text_file")[0]["params"]["content"] == "1\r\ntwo\r\nunsaved\r\n"


def test_an_editor_that_has_not_reloaded_yet_undoes_nothing(chat, model, path):
    chat.editor.buffers[str(path)] = "one\ntwo\n"
    model.script(calls(edit("one", "1"), ("Bash", {"command": "echo 3 >> a.txt"})))
    model.script(call("Read", file_path="a.txt"), calls(edit("two", "2")))
    chat.prompt("Go")
    assert path.read_bytes() == b"\xef\xbb\xbf1\r\n2\r\n3\n"
    assert chat.messages("fs/write_text_file") == []


def test_typing_while_the_approval_is_open_is_not_overwritten(asking, model, path):
    model.script(calls(edit("one", "1")))
    request = asking.begin("Go")
    question = asking.question()
    asking.editor.buffers[str(path)] = "typed\n"
    asking.choose(question, "once")
    asking.stop_reason(request)
    assert "changed while approval was open" in model.requests[1].results[0]
    assert asking.editor.buffers[str(path)] == "typed\n"


def test_another_encoding_is_never_taken_from_the_editor(chat, model, path):
    path.write_bytes(data := "# 这是一个中文注释\nn=1\n".encode("gbk"))
    chat.editor.buffers[str(path)] = data.decode(errors="replace")
    model.script(calls(edit("n=1", "n=2")))
    chat.prompt("Go")
    assert path.read_bytes() == data.replace(b"n=1", b"n=2")


def test_utf8_that_the_editor_took_for_a_code_page_is_not_saved_as_it_shows(chat, model, path):
    path.write_bytes(data := "# café\nn=1\n".encode())
    chat.editor.buffers[str(path)] = data.decode("cp1252")
    model.script(calls(edit("n=1", "n=2")))
    chat.prompt("Go")
    assert path.read_bytes() == data.replace(b"n=1", b"n=2")


def test_unsaved_text_is_not_put_into_another_encoding(chat, model, path):
    path.write_text("n=1\n")
    chat.editor.buffers[str(path)] = "n=1 # мир\n"
    model.script(call("Edit", **edit("n=1", "я=1")[1], encoding="cp1251"))
    chat.prompt("Go")
    assert "unsaved changes in the editor" in model.requests[1].results[0]
    assert (path.read_text(), chat.messages("fs/write_text_file")) == ("n=1\n", [])


def test_unsaved_text_that_was_never_read_is_not_written_over(chat, model, path):
    chat.editor.buffers[str(path)] = "unsaved\n"
    model.script(call("Write", file_path="a.txt", content="new\n"))
    chat.prompt("Go")
    assert "unsaved changes" in model.requests[1].results[0]
    assert chat.editor.buffers[str(path)] == "unsaved\n"


def test_the_question_names_a_change_of_encoding(asking, model, path):
    model.script(call("Write", file_path="a.txt", content="né\n", encoding="cp1252"))
    request = asking.begin("Go")
    question = asking.question()
    assert "CP1252" in str(question["params"]["toolCall"]["content"])
    asking.choose(question, "deny")
    asking.stop_reason(request)
