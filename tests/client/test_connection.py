"""The client's connection, against a real hub."""

import asyncio
import io
import socket
import ssl
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import trustme

from letterlock_client import AsyncClient, Client, routes
from letterlock_client.connection import AsyncConnection, Connection
from letterlock_client.errors import ApiError


@pytest.fixture
def connection(hub):
    with Connection(f"{hub.url}/", hub.owner.token) as opened:
        yield opened


def test_a_list_is_read_through_all_its_pages(connection):
    jobs = [connection.post("/tasks", {"agent": "triage"})["id"] for _ in range(5)]

    assert [job["id"] for job in connection.items("/tasks", limit=2, state=None)] == jobs


def test_a_problem_is_raised_with_its_code_and_fields(connection):
    with pytest.raises(ApiError) as raised:
        connection.post("/agents", {})

    error = raised.value
    assert (error.status, error.code, error.detail) == (422, "invalid_request", "name: is required")
    assert error.fields == [("name", "is required")]


def test_a_hub_on_loopback_is_never_called_through_a_proxy(hub, provider, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{provider.port}")
    monkeypatch.delenv("NO_PROXY", raising=False)
    monkeypatch.delenv("no_proxy", raising=False)

    with Connection(hub.url, hub.owner.token) as connection:
        assert connection.get("/me")["role"] == "owner"
    with Client(hub.url, hub.owner.token) as client:
        assert client.me().role == "owner"


@contextmanager
def echoing(tls=None):
    """Yield the port of a server that answers with the target of each request."""

    class Echo(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(f'"{self.path}"'.encode())

        def do_POST(self):
            """It breaks off, in the way that the path names."""
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200)
            self.send_header(*(("Transfer-Encoding", "chunked") if "chunks" in self.path else ("Content-Length", "99")))
            self.end_headers()
            self.wfile.write(b"2\r\n[]\r\n")

    with HTTPServer(("127.0.0.1", 0), Echo) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server.server_port
        server.shutdown()


@pytest.fixture
def no_proxies(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


async def test_a_hub_elsewhere_is_called_through_the_proxy(monkeypatch, no_proxies):
    with echoing() as port:
        monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{port}")
        async with AsyncConnection("http://hub.test", "token") as connection:
            assert await connection.get("/me") == "http://hub.test/v1/me"
        with Connection("http://hub.test", "token") as plain:
            assert plain.get("/me") == "http://hub.test/v1/me"


async def test_only_a_trusted_certificate_is_shown_the_token(monkeypatch, tmp_path, no_proxies):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(trusted := tmp_path / "authority.pem")

    with echoing(tls) as port:
        async with AsyncConnection(f"https://127.0.0.1:{port}", "token") as connection:
            with pytest.raises(ApiError, match=r"certificate verify failed.*\(unreachable\)"):
                await connection.get("/me")
        with Connection(f"https://127.0.0.1:{port}", "token") as plain, pytest.raises(ApiError, match="verify failed"):
            plain.get("/me")
        monkeypatch.setenv("SSL_CERT_FILE", str(trusted))
        with Connection(f"https://127.0.0.1:{port}", "token") as plain:
            assert plain.get("/me") == "/v1/me"
        async with AsyncConnection(f"https://127.0.0.1:{port}/hub/", "token") as connection:
            found = await connection.get("/tasks/a%3Fb", known=["1+1", "&é"], full=True)

    assert found == "/hub/v1/tasks/a%3Fb?known=1%2B1&known=%26%C3%A9&full=true"


def test_a_command_encodes_its_path_and_query():
    with echoing() as port, Connection(f"http://127.0.0.1:{port}/hub/", "token") as connection:
        found = connection.get("/tasks/a%3Fb é", known=["1+1", "&é"], full=True)

    assert found == "/hub/v1/tasks/a%3Fb%20%C3%A9?known=1%2B1&known=%26%C3%A9&full=true"


@pytest.mark.parametrize("path", ["/chunks", "/length"])
def test_a_command_never_takes_part_of_an_answer_for_the_whole(path):
    with echoing() as port, Connection(f"http://127.0.0.1:{port}", "token") as connection:
        with pytest.raises(ApiError, match="no_answer"):
            connection.post(path, {})
        with pytest.raises(ApiError, match="no_answer"):
            connection.stream_to(io.BytesIO(), path, {})


def test_a_client_outlives_an_event_loop_and_need_not_be_closed(caplog):
    with echoing() as port:
        client = AsyncClient(f"http://127.0.0.1:{port}", "token")
        assert [asyncio.run(client.request("GET", "me")) for _ in range(2)] == ["/v1/me"] * 2

    del client
    assert caplog.messages == []


@pytest.mark.parametrize(
    ("status", "body", "code"),
    [(502, b"<h1>Bad gateway</h1>", "no_answer"), (200, b"Welcome", "bad_answer"), (404, b"[]", "bad_answer")],
)
def test_an_answer_that_is_not_a_hubs_is_an_error_too(status, body, code):
    class Other(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Other) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        with Connection(url, "token") as connection, pytest.raises(ApiError, match=rf"HTTP {status}.*\({code}\)"):
            connection.get("/me")


def test_a_plain_request_whose_answer_is_lost_makes_no_second_job(hub, caplog):
    made = []

    class Proxy(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            made.append(hub.agent.post("/tasks", {}, key=self.headers["Idempotency-Key"])["id"])
            self.send_response(502 if len(made) == 1 else 204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Proxy) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        with Client(f"http://127.0.0.1:{server.server_port}", "token") as client:
            client.request("POST", "/tasks", {})
        server.shutdown()

    assert made == [job["id"] for job in hub.owner.items("/tasks")] * 2
    away, back = (record.message for record in caplog.records if record.name == "letterlock_client")
    assert (away.endswith("Trying again."), back) == (True, "The hub answers again.")


@pytest.mark.parametrize("method", ["PUT", "DELETE", "POST"])
async def test_without_patience_a_change_whose_answer_is_lost_is_not_repeated(method):
    heard = []

    async def hang_up(reader, writer):
        heard.append((await reader.readuntil(b"\r\n\r\n")).split()[0].decode())
        writer.close()

    async with await asyncio.start_server(hang_up, "127.0.0.1", 0) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        async with AsyncConnection(url, "token") as connection:
            with pytest.raises(ApiError, match="no_answer"):
                await connection.request(method, "/agents/triage")

    assert heard == [method]


def test_the_timeout_is_for_each_piece_of_a_body_and_not_for_the_whole(connection, monkeypatch):
    sizes, send = [], socket.socket.sendall  # Its timeout covers all that it is given.
    monkeypatch.setattr(socket.socket, "sendall", lambda own, data: sizes.append(len(data)) or send(own, data))

    assert connection.upload("large.bin", bytes(500_000))["size"] == 500_000
    assert max(sizes) <= 64 * 1024


@pytest.mark.parametrize("name", ["", ".", "..", "a/rotate"])
def test_a_name_cannot_lead_to_another_route(name):
    with pytest.raises(ApiError, match="bad_id"):
        routes.delete_agent(name)


def test_the_models_load_without_aiohttp_and_a_worker_without_httpx():
    script = """
import sys, letterlock_client.models
print('aiohttp' in sys.modules)
from letterlock_client import AsyncClient, Worker
AsyncClient('http://127.0.0.1:1', 'token')
print('httpx' in sys.modules)"""

    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["False", "False"]
