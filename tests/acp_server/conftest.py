"""The tests share one server, which is slow to start. Each session reads the settings afresh."""

import os

import pytest

from tests.acp_server.editor import Editor


@pytest.fixture(scope="session")
def shared_environment(tmp_path_factory):
    home = str(tmp_path_factory.mktemp("acp"))
    return {"PATH": os.environ["PATH"], "LANG": "C.UTF-8", "HOME": home, "CODEWAVE_HOME": home}


@pytest.fixture(scope="session")
def shared_editor(shared_environment):
    with Editor(environment=shared_environment) as editor:
        editor.initialize()
        yield editor


@pytest.fixture
def editor(shared_editor, shared_environment, model):
    with open(f"{shared_environment['CODEWAVE_HOME']}/config.toml", "w") as settings:
        settings.write(
            f'model = "openai:scripted"\nbase_url = "{model.url}"\napi_key = "scripted-key-0123"\n'
        )
        settings.write("retry.first_delay = 0\n")
    shared_editor.heard.clear()
    shared_editor.buffers.clear()
    yield shared_editor
    for opened in [m["result"] for m in shared_editor.heard if "sessionId" in m.get("result", ())]:
        shared_editor.exchange("session/close", sessionId=opened["sessionId"])
    faults, shared_editor.faults[:] = shared_editor.faults[:], []
    assert faults == []


@pytest.fixture
def asking(editor, project):
    return editor.new(project)


@pytest.fixture
def chat(asking):
    """A session that asks no questions."""
    asking.call("session/set_mode", modeId="bypass")
    return asking
