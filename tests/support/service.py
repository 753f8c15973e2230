"""An outside HTTP service on loopback. It records each request, and answers as a test tells it to."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Received:
    method: str
    path: str
    """As it was sent, with its query."""
    headers: dict
    """By their names in lower case."""
    body: bytes = b""
    is_whole: bool = False

    @property
    def json(self):
        return json.loads(self.body)


class Service(ThreadingHTTPServer):
    """By default it answers 200 with `{"ok": true}`. See `answer`, `stream`, `hang_up` and `hang`."""

    request_queue_size = 512

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.port = self.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.requests, self.connections = [], 0
        self.script = lambda handler: handler.answer()
        """A function of the request's handler, whose `received` is the request."""
        self.closing = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.005], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def connect(self, owner, name="shop", **fields):
        """Add a connection to it, for the usual agent and for any task."""
        usual = {"url": self.url, "secret": SECRET, "agents": ["triage"], "for_anyone": True}
        return owner.post("/connections", {"name": name, **usual, **fields})

    @property
    def last(self):
        return self.requests[-1]

    def answer(self, *args, **options):
        self.script = lambda handler: handler.answer(*args, **options)

    def stream(self, *args, **options):
        self.script = lambda handler: handler.stream(*args, **options)

    def hang_up(self):
        """Take each request, and close the connection without a word."""
        self.script = lambda handler: setattr(handler, "close_connection", True)

    def hang(self):
        self.script = lambda _: self.closing.wait()


SECRET = "shared-Zq7/vK2+mW9xT4=pL8"


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections += 1
        with suppress(OSError):
            super().handle()

    def __getattr__(self, name):
        if name.startswith("do_"):
            return self._take
        raise AttributeError(name)

    def answer(self, body=None, status=200, headers=None):
        """The body is bytes, or else JSON."""
        if not isinstance(body, bytes):
            body = json.dumps({"ok": True} if body is None else body).encode()
            headers = {"Content-Type": "application/json", **(headers or {})}
        self._begin(status, {"Content-Length": len(body), **(headers or {})})
        if self.command != "HEAD":
            self.wfile.write(body)

    def stream(self, chunks, status=200, headers=None):
        """An `Event` among the chunks is waited for."""
        self._begin(status, {"Transfer-Encoding": "chunked", **(headers or {})})
        for chunk in chunks:
            if isinstance(chunk, threading.Event):
                chunk.wait(30)
            else:
                self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    def _begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def _take(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.received = received = Received(self.command, self.requestline.split()[1], headers)
        self.server.requests.append(received)
        if headers.get("transfer-encoding") == "chunked":
            while (line := self.rfile.readline()) and (size := int(line, 16)):
                received.body += self.rfile.read(size + 2)[:size]
            received.is_whole = bool(line and self.rfile.readline())
        else:
            received.body = self.rfile.read(size := int(headers.get("content-length", 0)))
            received.is_whole = len(received.body) == size
        if received.is_whole:
            self.server.script(self)
        else:
            self.close_connection = True

    def log_message(self, *_):
        pass
