"""The proxy and certificate variables, for models and WebFetch, with real proxies and TLS on loopback."""

import asyncio
import contextlib
import ssl
import subprocess
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from codewave.errors import CodeWaveError
from codewave.tools.web_fetch import WebFetchTool
from tests.support.model_server import ModelServer


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")
    make = (
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out own.pem -subj /CN=test"
    )
    for command in f"{make} -addext subjectAltName=IP:127.0.0.1", "rehash .":
        subprocess.run(["openssl", *command.split()], cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture
def secure(certificates):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificates / "own.pem", certificates / "key")
    server = ModelServer()
    server.socket = context.wrap_socket(server.socket, server_side=True)
    server.url = server.url.replace("http:", "https:")
    with server:
        yield server


@pytest.fixture
async def proxy():
    """Speaks HTTP and SOCKS 5, and notes how it was asked."""
    asked, serving = [], []

    async def copy(reader, writer):
        with contextlib.suppress(ConnectionError), contextlib.closing(writer):
            while data := await reader.read(65536):
                writer.write(data)

    async def serve(reader, writer):
        serving.append(asyncio.current_task())
        head = b""
        if (first := await reader.readexactly(1)) == b"\5":
            await reader.readexactly((await reader.readexactly(1))[0])
            writer.write(b"\5\0")
            way, port = "SOCKS", int.from_bytes((await reader.readexactly(10))[-2:])
            writer.write(b"\5\0\0\1" + bytes(6))
        else:
            method, target, rest = (first + await reader.readuntil(b"\r\n\r\n")).decode().split(" ", 2)
            if method == "CONNECT":
                way, port = "tunnel", target.rpartition(":")[2]
                writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                way, port = "forward", urlsplit(target).port
                head = f"{method} {urlsplit(target).path} {rest}".encode()
        asked.append(way)
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        far_writer.write(head)
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        yield SimpleNamespace(address=f"127.0.0.1:{server.sockets[0].getsockname()[1]}", asked=asked)
        for task in serving:
            await task


@pytest.fixture(params=["model", "WebFetch"])
def reaches(request, connect):
    async def ask(server):
        client = connect(base_url=server.url)
        try:
            return (await client.ask()).text == "Noted."
        finally:
            await client.model.close()

    async def fetch(server):
        tool = WebFetchTool(SimpleNamespace(check=lambda action: asyncio.sleep(0)))
        return "scripted" in (await tool.run({"url": f"{server.url}/models"}, None)).text

    return ask if request.param == "model" else fetch


@pytest.mark.parametrize(("variable", "name"), [("SSL_CERT_FILE", "own.pem"), ("SSL_CERT_DIR", "")])
async def test_a_certificate_is_trusted_only_once_a_variable_names_it(
    reaches, secure, certificates, monkeypatch, variable, name
):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with pytest.raises(CodeWaveError, match="CERTIFICATE_VERIFY_FAILED"):
        await reaches(secure)
    monkeypatch.setenv(variable, str(certificates / name))
    assert await reaches(secure)


@pytest.mark.parametrize(
    ("variable", "scheme", "ways"),
    [
        ("HTTP_PROXY", "http", ["forward"]),
        ("https_proxy", "http", ["tunnel"]),
        ("HTTPS_PROXY", "http", ["tunnel"]),
        ("ALL_PROXY", "socks5", ["SOCKS", "SOCKS"]),
    ],
)
async def test_a_proxy_is_used_except_for_no_proxy(
    reaches, model, secure, proxy, certificates, monkeypatch, variable, scheme, ways
):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificates / "own.pem"))
    monkeypatch.setenv(variable, f"{scheme}://{proxy.address}")
    for exempt in ("localhost", "localhost, 127.0.0.1"):
        monkeypatch.setenv("NO_PROXY", exempt)
        assert await reaches(model) and await reaches(secure)
        assert proxy.asked == ways


async def test_a_socks_proxy_that_hangs_up_is_a_plain_error(reaches, model, monkeypatch):
    async def hang_up(reader, writer):
        await reader.read(100)
        writer.close()

    async with await asyncio.start_server(hang_up, "127.0.0.1", 0) as server:
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{server.sockets[0].getsockname()[1]}")
        with pytest.raises(CodeWaveError, match=r"Cannot (connect|fetch)"):
            await reaches(model)


@pytest.mark.parametrize("scheme", ["socks5", "socks4"])
@pytest.mark.parametrize("exempt", ["127.0.0.1", "*", "localhost, 127.0.0.0/8"])
async def test_a_proxy_does_not_matter_to_a_model_in_no_proxy(connect, proxy, monkeypatch, scheme, exempt):
    monkeypatch.setenv("ALL_PROXY", f"{scheme}://{proxy.address}")
    monkeypatch.setenv("NO_PROXY", exempt)
    assert (await connect().ask()).text == "Noted."
    assert proxy.asked == []
