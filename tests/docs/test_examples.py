"""The examples answer a mail, run as their pages say."""

import sys

import pytest

from tests.support.mail import mail
from tests.support.runner import EXAMPLES, run_once, started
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
