import asyncio
import contextlib
import gzip
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from codewave.config import Folders, Settings
from codewave.errors import Denied, ToolError
from codewave.events import Approval
from codewave.permissions.gate import Gate
from codewave.permissions.policy import Policy
from codewave.tools import web_fetch
from tests.support.waiting import until

HTML = {"Content-Type": "text/html"}
ENDLESS, SILENT = object(), object()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.server.seen.append(self.path)
        status, headers, body = self.server.pages[self.path]
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        with contextlib.suppress(ConnectionError):
            while body is ENDLESS:
                self.wfile.write(b"more\n" * 20_000)
            self.rfile.read(1) if body is SILENT else self.wfile.write(body)
        self.server.hung_up.set()


@pytest.fixture
def site():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.pages, server.seen, server.hung_up = {}, [], threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}"
        thread = threading.Thread(target=server.serve_forever, args=(0.005,))
        thread.start()
        yield server
        server.shutdown()
        thread.join()


@pytest.fixture
def fetch(project):
    async def approve(request):
        run.asked.append(request.subject)
        return Approval(run.answers.pop(0) if run.answers else "once")

    async def run(url):
        gate = Gate(Policy(Folders.of(project), Settings()), approve, lambda event: None)
        return await web_fetch.WebFetchTool(gate).run({"url": url}, None)

    run.asked, run.answers = [], []
    return run


async def test_a_page_becomes_markdown(site, fetch):
    page = "<html><style>p{}</style><script>hide()</script><h1>Café &amp; co</h1><a href='/b'>next</a>"
    site.pages["/"] = 200, HTML | {"Content-Encoding": "gzip"}, gzip.compress(page.encode())
    assert (await fetch(f"{site.url}/")).text.endswith(f"200 OK\n\n# Café & co\n\n[next]({site.url}/b)")


@pytest.mark.parametrize(
    ("kind", "body", "text"),
    [
        ("text/plain; charset=gbk", "中文 <b>".encode("gbk"), "中文 <b>"),
        ("text/plain; charset=nonsense", "é".encode(), "é"),
        ("application/json", b'{"a": "<p>"}', '{"a": "<p>"}'),
        ("", b"<!DOCTYPE html><h2>A</h2>", "## A"),
    ],
)
async def test_other_text_stays_as_it_is(site, fetch, kind, body, text):
    site.pages["/"] = 200, {"Content-Type": kind}, body
    assert (await fetch(site.url)).text.partition("\n\n")[2] == text


async def test_a_failure_status_is_an_error_with_the_pages_words(site, fetch):
    site.pages["/"] = 404, HTML, b"<p>Moved to v2</p>"
    output = await fetch(site.url)
    assert output.status == "error" and output.text.endswith("404 Not Found\n\nMoved to v2")


async def test_a_redirect_asks_again_only_when_it_leaves_the_host(site, fetch):
    other = f"http://localhost:{site.server_port}/c"
    site.pages = {"/a": (302, {"Location": "b"}, b""), "/b": (301, {"Location": other}, b"")}
    site.pages["/c"] = 200, {}, b"there"
    fetch.answers = ["once", "deny"]
    with pytest.raises(Denied):
        await fetch(f"{site.url}/a")
    assert (fetch.asked, site.seen) == ([f"{site.url}/a", other], ["/a", "/b"])
    assert (await fetch(f"{site.url}/a")).text == f"{other} answered 200 OK\n\nthere"


@pytest.mark.parametrize(
    ("page", "words"),
    [
        ((302, {"Location": "/"}, b""), "more than 10 times"),
        ((302, {"Location": "file:///page.html"}, b""), "not a web address"),
        ((200, {"Content-Type": "image/png"}, ENDLESS), "image/png, not text"),
        ((200, {}, b"\0\1\2"), "not text"),
        ((200, {"Content-Length": "9"}, b"cut"), "Cannot fetch"),
    ],
)
async def test_what_cannot_be_read_is_refused(site, fetch, page, words):
    site.pages["/"] = page
    with pytest.raises(ToolError, match=words):
        await fetch(site.url)


@pytest.mark.parametrize(
    "form", ["", "file:///page.html", "http://", "http://[", "http://docs@{}/", "http://{}/\0"]
)
async def test_a_bad_address_is_refused_before_anything_is_asked(site, fetch, form):
    with pytest.raises(ToolError, match="address"):
        await fetch(form.format(site.url.removeprefix("http://")))
    assert (fetch.asked, site.seen) == ([], [])


async def test_a_page_without_end_is_cut(site, fetch):
    site.pages["/"] = 200, {}, ENDLESS
    text = (await fetch(site.url)).text
    assert len(text) < 51_000 and text.endswith("[The page is longer; this is its start.]")


async def test_a_silent_server_is_given_up(site, fetch, monkeypatch):
    monkeypatch.setattr(web_fetch, "MAX_SECONDS", 0.05)
    site.pages["/"] = 200, {}, SILENT
    with pytest.raises(ToolError, match="took more than"):
        await fetch(site.url)


async def test_a_cancel_closes_the_connection(site, fetch):
    site.pages["/"] = 200, {}, SILENT
    fetching = asyncio.create_task(fetch(site.url))
    await until(lambda: site.seen)
    fetching.cancel()
    await asyncio.wait([fetching])
    await until(site.hung_up.is_set)
    assert fetching.cancelled()
