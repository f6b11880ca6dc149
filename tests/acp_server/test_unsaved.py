from tests.acp_server.editor import Editor


def test_closing_a_session_says_what_is_not_saved(model, project, home):
    (home / "projects").touch()
    with Editor() as editor:
        editor.initialize()
        chat = editor.new(project)
        chat.prompt("Hello")
        assert "are not saved" not in chat.text()
        chat.call("session/close")
        assert "are not saved" in chat.text()
