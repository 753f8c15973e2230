"""The examples answer a mail, run as their pages say."""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.support.mail import mail
from tests.support.runner import EXAMPLES, manifests, run_once, started
from tests.support.waiting import until


@pytest.fixture
def hub(sqlite_hub):
    sqlite_hub.receive(mail(subject="Order 1042"))
    return sqlite_hub


def delivered(hub):
    (received,) = hub.deliver()
    return received.text.strip()


def test_the_worker(hub):
    with started(hub, sys.executable, EXAMPLES / "worker.py") as worker:
        until(lambda: hub.owner.items("/tasks", state="done"))
        worker.terminate()
        assert worker.wait(30) == 0

    assert delivered(hub) == "Thank you. We are looking into: Order 1042"
    for page in ("README.md", "client/README.md"):
        assert (EXAMPLES / "worker.py").read_text() in (EXAMPLES.parent / page).read_text()


def test_the_shell_script(hub):
    assert run_once(hub, EXAMPLES / "agent.sh")["reason"] == "replied"
    assert delivered(hub) == "Thank you. Your order is on its way."


def test_the_model_agent_is_reminded_and_mends_what_the_gate_refuses(hub):
    class Model(BaseHTTPRequestHandler):
        def do_POST(self):
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"][-1]["content"]
            text = "It ships today." if "leak_detected" in asked else "<think>Stall.</think> It ships today."
            call = {"id": "1", "function": {"name": "send_reply", "arguments": json.dumps({"text": text})}}
            only_prints = "follow_up" in asked or ("# To answer" in asked and "# Reminder" not in asked)
            message = {"role": "assistant", **({"content": "It ships."} if only_prints else {"tool_calls": [call]})}
            usage = {"prompt_tokens": 100, "completion_tokens": 5}
            self.send_response(200 if self.headers["Authorization"] == "Bearer model-key" else 401)
            self.end_headers()
            self.wfile.write(json.dumps({"model": "local", "usage": usage, "choices": [{"message": message}]}).encode())

    with HTTPServer(("127.0.0.1", 0), Model) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        variables = {"MODEL_URL": f"http://127.0.0.1:{server.server_port}/v1", "MODEL_KEY": "model-key"}
        options = ["--env", "MODEL_URL", "--env", "MODEL_KEY", "--env", "MODEL=local", "--"]
        task = run_once(hub, *options, sys.executable, EXAMPLES / "model_agent.py", **variables)
        server.shutdown()

    assert delivered(hub) == "It ships today."
    assert [(each["model"], each["input_tokens"]) for each in manifests(hub, task)] == [("local", 100), ("local", 300)]
