"""However an agent misbehaves, and though the hub restarts, nobody gets two replies or is left in silence."""

import socket
import sys
from collections import Counter

import pytest

from tests.support.mail import mail
from tests.support.process import HubProcess
from tests.support.runner import runner, script, started
from tests.support.waiting import until

pytestmark = pytest.mark.slow

TASKS = 120
# Its choices follow from the question and from how often it has seen it.
AGENT = """
import random, re
question = re.search(r"Question (\\d+)", prompt)[1]
with open(f"{sys.argv[1]}/{question}", "a") as seen:
    random.seed(f"{question}/{seen.tell()}")
    seen.write(".")
deeds = ["forget", "forget", "crash", "hang", "answer", "answer crash", "answer hang", "answer answer", "decline"]
for deed in ("crash" if question.endswith("77") else random.choice(deeds)).split():
    if deed == "answer":
        reply(f"Answer {question}, worded as {random.random()}")
    elif deed == "decline":
        call(TASK + "/complete", no_reply="It needs none.")
    elif deed == "hang":
        time.sleep(600)
    elif deed == "crash":
        os.kill(os.getpid(), 9)
print("A fine answer, which nobody sent.")
"""
WORKER = """
import pathlib, time
from letterlock_client import Worker

def answer(work):
    work.note("Begun.")
    while not pathlib.Path("go").exists():
        time.sleep(0.01)
    work.reply(f"Answer to {work.task.title}")

Worker(answer, concurrency=2).run()
"""


def fixed_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return f"127.0.0.1:{free.getsockname()[1]}"


def test_each_task_ends_with_one_reply_a_reason_or_a_place_on_the_attention_list(tmp_path, provider):
    with HubProcess(tmp_path, provider) as hub:
        hub.furnish()
        hub.owner.patch("/agents/triage", {"retry": [0.1] * 4})
        for number in range(TASKS):
            hub.receive(mail(f"Question {number}", sender=f"customer{number}@customer.test", subject=str(number)))

        with runner(hub, "--concurrency", "8", "--timeout", "3", *script(tmp_path, AGENT), tmp_path):
            until(lambda: not any(task["state"] in ("ready", "running") for task in hub.everything("/tasks")), 170)
        until(lambda: all(action["state"] in ("sent", "held") for action in hub.everything("/outbox")))

        tasks, attention = hub.everything("/tasks"), {item["subject"] for item in hub.everything("/attention")}
        held = {action["task"] for action in hub.everything("/outbox", state="held") if action["id"] in attention}
    replies = Counter(received.message["To"] for received in provider.received)
    for task in tasks:
        count = replies[f"customer{task['title']}@customer.test"]
        assert count <= 1
        assert count == 1 or task["detail"] == "It needs none." or task["id"] in attention | held, task
    assert len(tasks) == TASKS
    assert {task["reason"] for task in tasks} == {"replied", "no_reply", "error"}
    assert held
    assert not any(b"nobody sent" in received.raw for received in provider.received)


def test_a_worker_rides_out_a_killed_hub_and_hands_its_task_back_on_sigterm(tmp_path, provider):
    with HubProcess(tmp_path, provider, http=fixed_port()) as hub:
        hub.furnish()
        with started(hub, sys.executable, "-c", WORKER, cwd=tmp_path) as worker:
            hub.receive(mail(subject="first"))
            until(lambda: hub.owner.items("/events", type="task.noted"))
            hub.kill()
            (tmp_path / "go").touch()
            hub.start()
            until(lambda: hub.owner.items("/tasks", state="done"))
            (tmp_path / "go").unlink()
            hub.receive(mail(subject="second"))
            until(
                lambda: (
                    len(hub.owner.items("/events", type="task.noted")) >= 2
                    and hub.owner.items("/tasks", state="running")
                )
            )
            worker.terminate()
            assert worker.wait(30) == 0

        first, second = hub.owner.items("/tasks")
        assert (first["attempt"], second["state"], second["reason"]) == (1, "ready", "released")
        assert [action["text"] for action in hub.owner.items("/outbox")] == ["Answer to first"]
