"""What `up` says of a model's API, with servers that behave as the usual ones do."""

import json
import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from letterlock.cli.failure import Failure
from letterlock.up import endpoint as model_api
from letterlock_service.first_agent import Endpoint

LIST = (200, {"data": [{"id": "qwen3:latest"}, {"id": "llama3:8b"}]})


@contextmanager
def serving(answers):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("content-length", 0)))
            status, body = answers.get(self.path, (404, "page not found"))
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        do_POST = do_GET

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def finding(url, name="qwen3", key=None):
    try:
        model_api.require_model(endpoint := Endpoint(url, key), name, model_api.offered(endpoint), "--model")
        model_api.require_key(endpoint, name)
    except Failure as failure:
        return str(failure)
    return "fine"


def test_a_wrong_path_or_name_is_given_the_right_one():
    with serving({"/v1/models": LIST}) as url:
        assert finding(f"{url}/v1") == "fine"
        for wrong in ("", "/api", "/v1/chat/completions"):
            assert f"there is one at {url}/v1. Give that" in finding(url + wrong)
        assert finding(f"{url}/v1", "llama3").endswith("Give --model one of: llama3:8b, qwen3:latest.")


@pytest.mark.parametrize(
    ("listing", "asking", "key", "expected"),
    [
        (LIST, (200, {"choices": [], "model": "qwen3:latest"}), None, "fine"),
        ((404, ""), (200, {"choices": [], "model": "alias"}), None, "fine"),
        ((404, ""), (404, ""), None, "lists no models"),
        ((200, {"data": None}), (404, ""), None, "Load or pull one"),
        ((503, ""), (503, ""), None, "still loading"),
        ((401, ""), (401, ""), None, "needs a key. Put it in MODEL_API_KEY"),
        ((200, {"data": [{"id": "alias"}]}), (401, ""), "wrong", "refuses the key"),
    ],
)
def test_an_alias_passes_and_a_fault_is_named(listing, asking, key, expected):
    with serving({"/v1/models": listing, "/v1/chat/completions": asking}) as url:
        assert expected in finding(f"{url}/v1", "alias", key)


def test_a_server_that_is_not_running_is_named():
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        assert "Start its server" in finding(f"http://127.0.0.1:{ours.getsockname()[1]}/v1")
