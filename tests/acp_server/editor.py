"""An editor that speaks raw JSON-RPC to a real `codewave acp`, and keeps all that it hears in order."""

import itertools
import json
import subprocess
import sys
import threading

from acp import schema

from tests.support.waiting import PATIENCE, wait_until

_MODELS = {
    "session/update": schema.SessionNotification,
    "session/request_permission": schema.RequestPermissionRequest,
    "elicitation/create": schema.CreateFormSessionElicitationRequest,
    "fs/read_text_file": schema.ReadTextFileRequest,
    "fs/write_text_file": schema.WriteTextFileRequest,
}


class Editor:
    """`buffers` maps paths to unsaved text. Permission requests wait for the test to answer them."""

    def __init__(self, *flags, environment=None):
        command = [sys.executable, "-m", "codewave", "acp", *flags]
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, env=environment)
        self.heard, self.faults, self.buffers = [], [], {}
        self._ids, self._writing = itertools.count(1), threading.Lock()
        self._readers = [threading.Thread(target=read) for read in (self._read, self._read_errors)]
        for reader in self._readers:
            reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        try:
            self.finish()
        finally:
            self.process.kill()
        assert self.faults == []

    def finish(self):
        self.process.stdin.close()
        code = self.process.wait(PATIENCE)
        for reader in self._readers:
            reader.join()
        return code

    def write(self, data):
        with self._writing:
            self.process.stdin.write(data)
            self.process.stdin.flush()

    def send(self, *messages):
        """In one write, so that they arrive together."""
        self.write("".join(json.dumps({"jsonrpc": "2.0", **message}) + "\n" for message in messages).encode())

    def request(self, method, **params):
        return {"id": f"request-{next(self._ids)}", "method": method, "params": params}

    def answer_to(self, request):
        return wait_until(
            lambda: next((m for m in self.heard if m.get("id") == request["id"]), None), request["method"]
        )

    def exchange(self, method, **params):
        self.send(request := self.request(method, **params))
        return self.answer_to(request)

    def call(self, method, **params):
        answer = self.exchange(method, **params)
        assert "error" not in answer, answer
        return answer["result"]

    def initialize(self, **abilities):
        files = {"readTextFile": True, "writeTextFile": True}
        return self.call("initialize", protocolVersion=1, clientCapabilities={"fs": files, **abilities})

    def new(self, folder, **more):
        opened = self.call("session/new", **{"cwd": str(folder), "mcpServers": [], **more})
        return Chat(self, opened["sessionId"])

    def _read(self):
        for line in self.process.stdout:
            try:
                message = json.loads(line)
                if model := _MODELS.get(message.get("method")):
                    # The models put a default in place of what is wrong, so compare as well.
                    understood = model.model_validate(message["params"])
                    assert understood.model_dump(by_alias=True, exclude_unset=True) == message["params"]
                self.heard.append(message)
                self._serve_files(message)
            except (ValueError, AssertionError) as error:
                self.faults.append((line, error))

    def _read_errors(self):
        self.faults += self.process.stderr

    def _serve_files(self, message):
        if message.get("method") == "fs/write_text_file":
            self.buffers[message["params"]["path"]] = message["params"]["content"]
            self.send({"id": message["id"], "result": {}})
        elif message.get("method") == "fs/read_text_file":
            if (text := self.buffers.get(message["params"]["path"])) is None:
                self.send({"id": message["id"], "error": {"code": -32002, "message": "Not open."}})
            else:
                self.send({"id": message["id"], "result": {"content": text}})


class Chat:
    """One session of an editor."""

    def __init__(self, editor, session_id):
        self.editor, self.id = editor, session_id
        self.cancellation = {"method": "session/cancel", "params": {"sessionId": session_id}}
        self._since = 0

    def call(self, method, **params):
        return self.editor.call(method, sessionId=self.id, **params)

    def prompting(self, *blocks):
        blocks = [{"type": "text", "text": block} if isinstance(block, str) else block for block in blocks]
        return self.editor.request("session/prompt", sessionId=self.id, prompt=blocks)

    def begin(self, *blocks):
        self.editor.send(request := self.prompting(*blocks))
        return request

    def stop_reason(self, request):
        return self.editor.answer_to(request)["result"]["stopReason"]

    def prompt(self, *blocks):
        return self.stop_reason(self.begin(*blocks))

    def reply_to(self, text):
        before = len(self.text())
        assert self.prompt(text) == "end_turn"
        return self.text()[before:].strip()

    def forget(self):
        self._since = len(self.editor.heard)

    def messages(self, method):
        heard = self.editor.heard[self._since :]
        return [m for m in heard if m.get("method") == method and m["params"].get("sessionId") == self.id]

    def updates(self, *kinds):
        updates = (message["params"]["update"] for message in self.messages("session/update"))
        return [update for update in updates if not kinds or update["sessionUpdate"] in kinds]

    def text(self, kind="agent_message_chunk"):
        return "".join(update["content"].get("text", "") for update in self.updates(kind))

    def marks(self, name):
        """The values of one `_meta.codewave` field, in order."""
        metas = (update.get("_meta", {}).get("codewave", {}) for update in self.updates())
        return [meta[name] for meta in metas if name in meta]

    def calls(self):
        """Each tool call, as its updates have left it."""
        calls = {}
        for update in self.updates("tool_call", "tool_call_update"):
            calls.setdefault(update["toolCallId"], {}).update(update)
        return list(calls.values())

    def task_lists(self):
        return [message["params"]["tasks"] for message in self.messages("_codewave/backgroundTasksChange")]

    def task(self, status):
        """Waits until the editor has been told that the newest task has this status."""
        return wait_until(
            lambda: next((ts[-1] for ts in self.task_lists()[-1:] if ts[-1]["status"] == status), None),
            status,
        )

    def question(self, number=1):
        return wait_until(lambda: self.messages("session/request_permission")[number - 1 :], "a question")[0]

    def choose(self, question, option):
        outcome = {"outcome": "selected", "optionId": option} if option else {"outcome": "cancelled"}
        self.editor.send({"id": question["id"], "result": {"outcome": outcome}})
