"""Runs the compiled client, with a scripted model, a temporary home and an empty project."""

import os
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from tests.support.model_server import ModelServer, call, say

WAIT = "echo serving; echo careful >&2; until [ -e go ]; do sleep 0.02; done"
TASK_SCHEMA = Path(__file__).parents[2] / "docs" / "background-task.schema.json"

REPLIES = {
    "<task-notification>": say("The task has ended."),
    "Plan": call("TodoWrite", todos=[{"content": "Edit", "status": "in_progress"}]),
    "Edit": call("Edit", file_path="notes.txt", old_string="unsaved", new_string="edited"),
    "Start": call("Bash", command=WAIT, run_in_background=True),
    "Block": call("Bash", command=WAIT),
    "Stall": say(["Stalling", "."], reasoning="Hm.").held(threading.Event(), after=1),
}


def reply_to(request):
    last = request.rows[-1]
    asked = last.text.rpartition("\n")[2] if last.role == "user" else ""
    if "<status>completed" in request.fresh:
        asked = "<task-notification>"
    return REPLIES.get(asked, say("Done."))


def main(client):
    with ModelServer() as model, tempfile.TemporaryDirectory() as folder:
        model.policy = reply_to
        (project := Path(folder, "project").resolve()).mkdir()
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": folder,
            "CODEWAVE_HOME": f"{folder}/home",
            "CODEWAVE_MODEL": "openai:scripted",
            "CODEWAVE_BASE_URL": model.url,
            "CODEWAVE_API_KEY": "scripted-key-0123456789",
        }
        command = ["node", client, sys.executable, project, TASK_SCHEMA]
        code = subprocess.run(command, env=environment, timeout=180).returncode
    assert model.faults == []
    return code


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
