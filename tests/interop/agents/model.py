"""A scripted model that real agents can use: it speaks Gemini's wire too, and takes any history."""

import collections
import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.model_server import say
from tests.support.model_wires import BOUNDARY, WIRES

_USAGE = (1000, 5)
# Agents check more of a stream than our own client does.
_MESSAGE = {"id": "msg_1", "type": "message", "role": "assistant", "model": "scripted", "content": []}


def _gemini_events(reply):
    def chunk(*parts, **more):
        return {"candidates": [{"content": {"role": "model", "parts": parts}, **more}]}

    for text in reply.chunks:
        yield BOUNDARY
        yield chunk({"text": text})
    yield BOUNDARY
    calls = ({"functionCall": {"name": name, "args": arguments}} for name, arguments in reply.calls)
    counts = {"promptTokenCount": _USAGE[0], "candidatesTokenCount": _USAGE[1]}
    yield {**chunk(*calls, finishReason="STOP"), "usageMetadata": counts}


def _completed(event):
    match event:
        case {"message": message}:
            return {**event, "message": {**_MESSAGE, **message}}
        case {"response": {"usage": usage} as response}:
            counted = {**usage, "total_tokens": sum(_USAGE)}
            return {**event, "response": {"id": "resp_1", **response, "usage": counted}}
    return event


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        path = self.path.partition("?")[0]
        if path.endswith(":streamGenerateContent"):
            events = _gemini_events(reply := self.server.reply_to(body))
        elif path in WIRES:
            events = map(_completed, WIRES[path].events(reply := self.server.reply_to(body), _USAGE))
        else:
            self.send_error(404)
            return
        with contextlib.suppress(ConnectionError):
            self._stream(events, reply)

    def _stream(self, events, reply):
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        for event in events:
            if event is BOUNDARY:
                if reply.gate:
                    reply.gate.wait()
                continue
            name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
            data = event if isinstance(event, str) else json.dumps(event)
            self.wfile.write(f"{name}data: {data}\n\n".encode())


class AgentsModel(ThreadingHTTPServer):
    """`requests` has the JSON of those that offered tools. The others are chores, such as finding a title."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.replies = [], collections.deque()
        self._thread = threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self._thread.join()
        self.server_close()

    def reply_to(self, body):
        if not body.get("tools"):
            return say("A title")
        self.requests.append(json.dumps(body))
        return self.replies.popleft() if self.replies else say("Done.")
