"""A scripted model that doubles a number, and a customer on the local Telegram who checks its answers."""

import json
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from bench.machine import CannotMeasure
from letterlock_connectors.telegram.testing import LocalTelegram

PATIENCE_SECONDS = 120

_QUESTION = re.compile(r"What is (\d+) doubled\?")


class _Model(BaseHTTPRequestHandler):
    """It answers the newest question with one call of the tool, so a wrong prompt gives a wrong answer."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        self._send({"data": [{"id": "scripted"}]})

    def do_POST(self) -> None:
        number = int(_QUESTION.findall(self.rfile.read(int(self.headers["content-length"])).decode())[-1])
        function = {"name": "send_reply", "arguments": json.dumps({"text": f"It is {number * 2}."})}
        message = {"role": "assistant", "tool_calls": [{"id": "call_1", "type": "function", "function": function}]}
        choices = [{"index": 0, "message": message, "finish_reason": "tool_calls"}]
        self._send({"model": "scripted", "choices": choices, "usage": {"prompt_tokens": 900, "completion_tokens": 9}})

    def _send(self, answer: object) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body := json.dumps(answer).encode())))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def model() -> Iterator[str]:
    """Yield its URL."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Model) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()


def ask(telegram: LocalTelegram, number: int, chat: int = 1) -> None:
    before = len(telegram.posted)
    telegram.say(f"What is {number} doubled?", chat=chat)
    answer = f"It is {number * 2}."
    until(lambda: any(each.text == answer for each in telegram.posted[before:]), f"The bot did not say: {answer}")


def until(is_so: Callable[[], bool], otherwise: str) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not is_so():
        if time.monotonic() > deadline:
            raise CannotMeasure(otherwise)
        time.sleep(0.002)
