"""What a loaded session keeps."""

from tests.acp_server.editor import Chat, Editor


def load(editor, chat, project):
    answer = editor.call("session/load", sessionId=chat.id, cwd=str(project), mcpServers=[])
    (loaded := Chat(editor, chat.id)).prompt("Again")
    loaded.call("session/close")
    return answer["modes"]["currentModeId"]


def test_it_keeps_its_model_and_mode_unless_a_flag_says_otherwise(asking, model, project, shared_environment):
    asking.call("session/set_mode", modeId="plan")
    asking.prompt("/model openai:chosen")
    asking.prompt("Think")
    asking.call("session/close")
    assert load(asking.editor, asking, project) == "plan" and model.requests[-1].body["model"] == "chosen"
    flags = ("--model", "openai:flagged", "--permission-mode", "accept-edits")
    with Editor(*flags, environment=shared_environment) as other:
        other.initialize()
        assert load(other, asking, project) == "accept-edits"
    assert model.requests[-1].body["model"] == "flagged"
