"""From an empty home to a first answer, and from a folder's own settings to trust."""

from tests.support.model_server import ModelServer, say
from tests.support.terminal import DOWN, ENTER, UP, Terminal, ctrl


def test_setting_up_a_local_server_leads_to_a_first_answer(project, home):
    with ModelServer() as server, Terminal(cwd=project) as terminal:
        server.script(say("OK"), say("Hello there."))
        terminal.sees("Set up a model", "Enter choose")
        terminal.send(UP * 2 + ENTER + server.url + ENTER)
        terminal.sees("scripted")
        terminal.send(ENTER)
        terminal.sees("The model is openai:scripted.")
        terminal.submit("hi")
        terminal.sees("Hello there.")
    assert "openai:scripted" in (home / "config.toml").read_text()


def test_trust_is_asked_once_and_what_was_typed_meanwhile_is_kept(project, model):
    (project / ".codewave").mkdir()
    (project / ".codewave" / "config.toml").write_text('permission_mode = "accept-edits"\n')
    with Terminal(cwd=project) as terminal:
        terminal.sees("Trust this folder?", "Enter confirm")
        terminal.send("a draft" + DOWN + ENTER)
        terminal.sees("› a draft", "accept-edits ·")
        terminal.send(ctrl("q"))
        assert terminal.exit_code() == 0
        terminal.until(lambda: terminal.restored)
    with Terminal(cwd=project) as terminal:
        terminal.sees("accept-edits ·")
