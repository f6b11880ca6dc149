"""A scripted model server on loopback that speaks Chat Completions, Responses and Messages.

with ModelServer() as server:
    server.script(call("Bash", command="ls"), say(["Two ", "files."]).held(gate, after=1))
"""

import collections
import contextlib
import json
import select
import socket
import threading
import traceback
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.model_wires import BOUNDARY, WIRES, history_fault

_POLL_SECONDS = 0.005


@dataclass(frozen=True)
class Scripted:
    """One answer. `usage` is (input, output) tokens; without it they are counted from the text."""

    chunks: tuple = ()
    calls: tuple = ()
    reasoning: str = ""
    truncated: bool = False
    usage: tuple | None = None
    events: tuple | None = None
    status: int = 200
    error: str = ""
    headers: dict = field(default_factory=dict)
    gate: threading.Event | None = None
    held_after: int = 0
    dropped_after: int | None = None

    def held(self, gate, after=0):
        """Sends `after` chunks (each text piece and each call is one), then waits for `gate`."""
        return replace(self, gate=gate, held_after=min(after, len(self.chunks) + len(self.calls)))

    def dropped(self, after=0):
        """Sends `after` chunks, then cuts the connection."""
        return replace(self, dropped_after=after)


def say(text, **options):
    return Scripted(chunks=(text,) if isinstance(text, str) else tuple(text), **options)


def call(name, /, **arguments):
    return calls((name, arguments))


def calls(*pairs, text="", **options):
    """Each pair is a tool's name and its arguments: a dict, or a string that is sent as it is."""
    return Scripted(chunks=(text,) if text else (), calls=pairs, **options)


def fail(status, message, headers=None):
    return Scripted(status=status, error=message, headers=headers or {})


def raw(*events):
    """A stream of exactly these events."""
    return Scripted(events=events)


class Received:
    """One request. `headers` has lower-case names."""

    def __init__(self, target, headers, body):
        self.path, _, self.query = target.partition("?")
        self.headers, self.body = headers, body
        self.turns = list(WIRES[self.path].turns(body))
        self.rows = [row for _, _, rows in self.turns for row in rows]
        self.hung_up = threading.Event()
        self.pieces_sent = 0

    def said(self, *roles):
        """The text of the given roles: system, user, assistant, call or tool."""
        return "\n".join(row.text for row in self.rows if row.role in roles)

    @property
    def system(self):
        return self.said("system")

    @property
    def tools(self):
        return [tool.get("function", tool)["name"] for tool in self.body.get("tools", ())]

    @property
    def results(self):
        return [row.text for row in self.rows if row.role == "tool"]

    @property
    def fresh(self):
        """The text of all that came after the last assistant message or call."""
        spoken = [index for index, row in enumerate(self.rows) if row.role in ("system", "assistant", "call")]
        return "\n".join(row.text for row in self.rows[max(spoken, default=-1) + 1 :])


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_GET(self):
        self.server.looked_up.append(self.path)
        listed = {"data": [{"id": name} for name in self.server.names], "has_more": False}
        page = ({"/v1/models": listed} | self.server.pages).get(self.path.partition("?")[0])
        if page is None:
            return self._send_error(fail(404, "No such path."))
        return self._send_json(200, page() if callable(page) else page)

    def do_POST(self):
        size = int(self.headers["content-length"])
        content = self.rfile.read(size)
        if len(content) < size:
            raise ConnectionResetError
        if self.path.partition("?")[0] not in WIRES:
            return self.do_GET()
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Received(self.path, headers, json.loads(content))
        reply = self.server.admit(self, request)
        try:
            if reply.status == 200 and not reply.error:
                return self._stream(request, reply)
            self._wait_for(reply.gate)
            self.server.release(self)
            return self._send_error(reply)
        except ConnectionError:
            request.hung_up.set()
            raise
        finally:
            self.server.release(self)

    def has_hung_up(self):
        poll = select.poll()
        poll.register(self.connection, select.POLLIN)
        return bool(poll.poll(0))

    def _wait_for(self, gate):
        while gate and not gate.wait(_POLL_SECONDS):
            if self.has_hung_up():
                raise ConnectionResetError

    def _send_error(self, reply):
        self._send_json(reply.status, {"type": "error", "error": {"message": reply.error}}, reply.headers)

    def _send_json(self, status, payload, headers=None):
        content = json.dumps(payload).encode()
        self._send_head(
            status, {"content-type": "application/json", "content-length": len(content), **(headers or {})}
        )
        self.wfile.write(content)

    def _send_head(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def _stream(self, request, reply):
        self._send_head(200, {"content-type": "text/event-stream", "transfer-encoding": "chunked"})
        usage = reply.usage or (sum(len(row.text) for row in request.rows) // 4, 5)
        events = WIRES[request.path].events(reply, usage) if reply.events is None else reply.events
        for event in events:
            if event is not BOUNDARY:
                self._send_event(event)
                continue
            if request.pieces_sent == reply.held_after:
                self._wait_for(reply.gate)
            if request.pieces_sent == reply.dropped_after:
                self.close_connection = True
                return
            if request.pieces_sent == len(reply.chunks) + len(reply.calls):
                # The client may ask again as soon as it has the end, so stop counting before that.
                self.server.release(self)
            request.pieces_sent += 1
        self.wfile.write(b"0\r\n\r\n")

    def _send_event(self, event):
        if isinstance(event, str):
            text = f"data: {event}\n\n"
        else:
            text = (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
        content = text.encode()
        self.wfile.write(b"%x\r\n%s\r\n" % (len(content), content))


class ModelServer(ThreadingHTTPServer):
    """Serves the scripted replies in order, then asks `policy`. `faults` lists what it refused.

    `pages` has the JSON of other paths, or a function that gives it. `looked_up` lists those asked for.
    """

    daemon_threads = True
    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.policy = lambda request: say("Noted.")
        self.names = ["scripted"]
        self.pages = {}
        self.looked_up = []
        self.requests = []
        self.faults = []
        self.most_at_once = 0
        self._replies = collections.deque()
        self._streaming = set()
        self._connections = set()
        self._lock = threading.Lock()
        self._is_closing = False
        self._thread = threading.Thread(target=self._serve, daemon=True)

    def script(self, *replies):
        self._replies.extend(replies)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._is_closing = True
        socket.create_connection(self.server_address).close()
        self._thread.join()
        for connection in list(self._connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self.server_close()

    def _serve(self):
        """`serve_forever` polls for its end, and each of two thousand tests would wait for that."""
        while not self._is_closing:
            self.handle_request()

    def verify_request(self, request, client_address):
        return not self._is_closing

    def process_request(self, request, client_address):
        self._connections.add(request)
        super().process_request(request, client_address)

    def close_request(self, request):
        self._connections.discard(request)
        super().close_request(request)

    def handle_error(self, request, client_address):
        self.faults.append(traceback.format_exc())

    def admit(self, handler, request):
        with self._lock:
            self._streaming.add(handler)
            open_streams = 1 + sum(not other.has_hung_up() for other in self._streaming - {handler})
            self.most_at_once = max(self.most_at_once, open_streams)
            self.requests.append(request)
            if fault := history_fault(WIRES[request.path], request.turns):
                self.faults.append(fault)
                return fail(400, fault)
            if self._replies:
                return self._replies.popleft()
        try:
            return self.policy(request)
        except BaseException:
            self.release(handler)
            raise

    def release(self, handler):
        with self._lock:
            self._streaming.discard(handler)
