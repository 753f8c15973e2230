"""A model on loopback that follows a script, in the protocols of OpenAI and Anthropic.

It is good enough for their official SDKs, for Claude Code and for Codex.
"""

import gzip
import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.model_protocols import PROTOCOLS

THOUGHT = "Privately, I doubt this customer."


@dataclass
class Turn:
    """What the model thinks and says, and the tool that it then calls with `text` or `arguments`."""

    say: str | None = None
    tool: str | None = None
    text: str | None = None
    arguments: dict | None = None
    think: str | None = THOUGHT
    input_tokens: int = 100
    """They include those read from the cache and written to it, although Anthropic's protocol lists those apart."""
    output_tokens: int = 5
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    cost: float | None = None
    """As OpenRouter gives it."""
    reports_usage: bool = True
    model: str | None = None
    """By default, the one that was asked for."""
    delay: float = 0
    """Seconds between the events of a stream."""
    pause: threading.Event | None = None
    """The answer waits for it: a stream does so after `pause_after` events."""
    pause_after: int = 1
    hang_up_after: int | None = None
    """This many events of a stream."""
    gzip: bool = False
    """For an answer that is not streamed."""

    @property
    def tool_input(self):
        return self.arguments or ({} if self.text is None else {"text": self.text})


@dataclass
class Asked:
    method: str
    path: str
    headers: dict
    """With names in lower case."""
    text: str = field(repr=False)

    @property
    def json(self):
        return json.loads(self.text or "{}")

    @property
    def key(self):
        return self.headers.get("x-api-key") or self.headers.get("authorization", "").removeprefix("Bearer ")


class Model(ThreadingHTTPServer):
    """Its script is a `Turn`, an HTTP status alone or with a message, a list of those, or a function of the
    request's body that gives one.

    With a `key`, it answers 401 to any other. OpenAI's base URL is `url + "/v1"`, and Anthropic's is `url`.
    """

    request_queue_size = 256

    def __init__(self, script=None, *, key=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.key = script or Turn("Hello there."), key
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests: list[Asked] = []
        self.closing = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def next_turn(self, asked):
        if isinstance(self.script, list):
            return self.script.pop(0) if self.script else 500
        return self.script(asked.text) if callable(self.script) else self.script


@contextmanager
def scripted(script):
    """For a test that needs only the URL."""
    with Model(script) as model:
        yield model.url


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError):
            super().handle()

    def answer(self):
        model = self.server
        model.requests.append(asked := Asked(self.command, self.path, self._headers(), self._body().decode()))
        path = self.path.partition("?")[0].removeprefix("/v1")
        if model.key and asked.key != model.key:
            self._refuse(401, "That is not the key.")
        elif path == "/models":
            listed = {"id": "scripted", "object": "model", "type": "model"}
            self._send(200, {"object": "list", "data": [listed], "models": [], "has_more": False})
        elif path == "/messages/count_tokens":
            self._send(200, {"input_tokens": 100})
        elif path not in PROTOCOLS or self.command != "POST":
            self._refuse(404, "There is no such path.")
        elif isinstance(turn := model.next_turn(asked), int):
            self._refuse(turn, "The script says no.")
        elif isinstance(turn, tuple):
            self._refuse(*turn)
        else:
            whole, events = PROTOCOLS[path](turn, asked.json)
            if asked.json.get("stream"):
                self._stream(turn, events)
            else:
                self._wait(turn.pause)
                self._send(200, whole, compress=turn.gzip)

    do_GET = do_POST = do_HEAD = answer

    def _headers(self):
        return {name.lower(): value for name, value in self.headers.items()}

    def _body(self):
        if "chunked" not in self.headers.get("transfer-encoding", ""):
            return self.rfile.read(int(self.headers.get("content-length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def _refuse(self, status, message):
        self._send(status, {"type": "error", "error": {"type": "api_error", "message": message}})

    def _send(self, status, answer, *, compress=False):
        body = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        if compress:
            body = gzip.compress(body)
            self.send_header("Content-Encoding", "gzip")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def _stream(self, turn, events):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for sent, event in enumerate(events):
            if sent == turn.pause_after:
                self._wait(turn.pause)
            if sent == turn.hang_up_after or (sent and self.server.closing.wait(turn.delay)):
                self.close_connection = True
                return
            name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
            data = f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode()
            self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))
        self.wfile.write(b"0\r\n\r\n")

    def _wait(self, pause):
        while pause and not pause.wait(0.02) and not self.server.closing.is_set():
            pass

    def log_message(self, *_):
        pass
