"""A worker on a queue of jobs: how it stops, which titles it takes, its batches, and waiting for a result."""

import asyncio
import threading
import time
from contextlib import contextmanager

import httpx
import pytest

from letterlock_client import Client, GiveUp, TaskFailed, Worker, lease, places
from letterlock_client.models import NewTask
from tests.support.mail import mail
from tests.support.process import HubProcess
from tests.support.proxy import Proxy
from tests.support.waiting import until


@pytest.fixture
def hub(sqlite_hub):
    return sqlite_hub


@pytest.fixture
def client(hub):
    with Client(hub.url, hub.agent.token) as client:
        yield client


@pytest.fixture
def proxy(hub):
    with Proxy(httpx.URL(hub.url).port) as proxy:
        proxy.url = f"http://127.0.0.1:{proxy.port}"
        yield proxy


@contextmanager
def running(worker):
    (thread := threading.Thread(target=worker.run)).start()
    try:
        yield thread
    finally:
        worker.stop()
        thread.join(30)
    assert not thread.is_alive()


def standing(hub):
    return [(task["state"], task["reason"]) for task in hub.owner.items("/tasks")]


def test_a_drain_lets_one_task_finish_keeps_anothers_lease_and_claims_no_third(hub, client):
    quick, slow, _ = client.create_tasks(["quick", "slow", "third"])
    started, go = [], threading.Event()

    async def handler(work):
        started.append(work.task.title)
        await (asyncio.to_thread(go.wait, 30) if work.task.title == "quick" else asyncio.Event().wait())
        return "finished"

    worker = Worker(handler, url=hub.url, token=hub.agent.token, concurrency=2, lease=1.5, drain=60)
    with running(worker):
        until(lambda: len(started) == 2)
        worker.stop(drain=True)
        go.set()
        assert client.result(quick, timeout=30) == "finished"
        first = hub.task(slow.id)["lease_expires_at"]
        hub.after(1)
        until(lambda: hub.task(slow.id)["lease_expires_at"] > first)

    assert standing(hub) == [("done", None), ("ready", "released"), ("ready", None)]


def test_handing_back_never_costs_an_attempt_or_the_place_in_the_queue(hub, client):
    first, _ = client.create_tasks(["first", "second"])

    for _ in range(12):
        hub.after(1)
        claim = hub.agent.post("/tasks/claim")
        assert (claim["task"]["id"], claim["task"]["attempt"]) == (first.id, 1)
        hub.api(claim["token"]).post(f"/tasks/{first.id}/release", {"keep_place": True})


def test_a_claim_whose_answer_is_on_its_way_at_the_stop_is_handed_back(hub, client, proxy):
    client.create_task("charge", expires_in=600)
    started = []

    def hold_the_claim(packet):
        if b"llt_" in packet:
            worker.stop(drain=True)
            until(lambda: b"DELETE /v1/tasks/polls/" in proxy.said)
        return packet

    proxy.rewrite = hold_the_claim
    (worker := Worker(started.append, url=proxy.url, token=hub.agent.token)).run()

    assert (started, standing(hub)) == ([], [("ready", "released")])
    hub.after(600)
    assert standing(hub) == [("failed", "expired")]


def test_a_job_that_only_awaits_its_completion_opens_no_poll(hub, client, proxy, monkeypatch):
    monkeypatch.setattr(lease, "POLL_GAP_SECONDS", 0.05)
    client.create_task("charge")

    def hold_the_completion(packet):
        if b'"state":"done"' in packet:
            time.sleep(0.3)
        return packet

    async def handler(work):
        return 19

    proxy.rewrite = hold_the_completion
    Worker(handler, url=proxy.url, token=hub.agent.token).run(once=True)

    assert (standing(hub), b"/newer" in proxy.said) == ([("done", None)], False)


def test_an_idle_worker_ends_its_own_poll_and_no_other(hub, proxy):
    with running(Worker(print, url=proxy.url, token=hub.agent.token)):
        until(lambda: hub.services.polls)
        hub.agent.delete("/tasks/polls/another")
        assert not any(gone.done() for gone in hub.services.polls)
        proxy.rewrite = lambda packet: answers.append(packet) or packet
        answers = []

    assert b"".join(answers).count(b" 204 ") >= 2  # The claim's answer too.
    assert (proxy.said.count(b"POST /v1/tasks/claim"), hub.services.polls) == (1, {})


def test_a_title_gets_its_jobs_and_their_undos_and_never_a_mail(hub, client):
    (message := mail()).replace_header("Subject", "charge")
    hub.receive(message)
    other, paid, declined = client.create_tasks(["ship", {"title": "charge", "input": 19}, NewTask(title="charge")])
    refunded = []

    def charge(work):
        work.step("pay", lambda key: None, undo="refund")
        if not work.task.input:
            raise GiveUp("The card was declined.")
        return work.task.input

    undos = {"refund": lambda work, step, key: refunded.append(work.task.undoes)}
    worker = Worker(url=hub.url, token=hub.agent.token, undos=undos)
    with pytest.raises(ValueError, match="no handler"):
        worker.run()
    assert worker.task("charge")(charge) is charge
    with pytest.raises(ValueError, match="has a handler already"):
        worker.task("charge")(print)
    with pytest.raises(TypeError, match="Give the title"):
        worker.task(charge)

    with running(worker):
        assert client.result(paid.id) == 19
        with pytest.raises(TaskFailed, match=r"has failed \(error\)\. The card was declined\.") as failure:
            client.result(declined)
        client.result(failure.value.task.undo, timeout=30)
    assert (refunded, standing(hub)[:2]) == ([declined.id], [("ready", None)] * 2)

    again = client.create_task("charge", 5)
    both = Worker(lambda work: work.complete("general", no_reply="None is needed."), url=hub.url, token=hub.agent.token)
    both.task("charge")(lambda work: "charged")
    with running(both):
        results = [client.result(each, timeout=30) for each in (hub.owner.items("/tasks")[0]["id"], other, again)]
    assert results == ["general", "general", "charged"]


def test_quick_jobs_go_in_batches_and_each_has_its_own_outcome(hub, client, proxy, monkeypatch):
    monkeypatch.setattr(places, "SOON_SECONDS", 30)  # However busy the machine is.
    odd = {30: {"requires": "tests"}, 32: {"title": "nan"}, 34: {"title": "large"}, 36: {"title": "cancelled"}}
    jobs = client.create_tasks({"input": number, **odd.get(number, {})} for number in range(60))

    async def handler(work):
        if work.task.title == "cancelled":
            await asyncio.to_thread(hub.owner.post, f"/tasks/{work.task.id}/cancel")
        return {"nan": float("nan"), "large": "x" * 300_000}.get(work.task.title, work.task.input)

    with running(Worker(handler, url=proxy.url, token=hub.agent.token, concurrency=8)):
        until(lambda: not {"ready", "running"} & {state for state, _ in standing(hub)})

    tasks = hub.owner.items("/tasks")
    assert [task["result"] for task in tasks] == [None if number in odd else number for number in range(len(jobs))]
    assert [tasks[number]["reason"] for number in odd] == ["escalated", "error", "error", "cancelled"]
    assert b"/claim-batch" in proxy.said
    assert b"/complete-batch" in proxy.said


@pytest.mark.parametrize("ending", ["stop", "late"])
def test_what_was_claimed_ahead_is_handed_back(hub, client, monkeypatch, ending):
    monkeypatch.setattr(places, "SOON_SECONDS", 30)
    monkeypatch.setattr(places, "LATE_SECONDS", 0.2 if ending == "late" else 30)
    client.create_tasks(["quick"] * 10 + ["slow"] * 20)
    started = []

    async def handler(work):
        if work.task.title == "slow":
            started.append(work.task.id)
            await asyncio.Event().wait()

    def count(*wanted):
        return standing(hub).count(wanted)

    worker = Worker(handler, url=hub.url, token=hub.agent.token, drain=60)
    with running(worker):
        until(lambda: started and count("running", None) + count("ready", "released") > 1 and count("done", None) == 10)
        if ending == "stop":
            worker.stop(drain=True)
        until(lambda: count("running", None) == 1 and count("ready", "released"))

    assert (len(started), count("running", None), client.claim().task.attempt) == (1, 0, 1)


@pytest.mark.parametrize("kind", ["slow", "expiring", "never retried", "never retried by its agent"])
def test_some_jobs_are_never_claimed_ahead(hub, client, monkeypatch, kind):
    monkeypatch.setattr(places, "SOON_SECONDS", 0.01 if kind == "slow" else 30)
    hub.owner.patch("/agents/triage", {"retry": [] if kind == "never retried by its agent" else [1]})
    options = {"expiring": {"expires_in": 600}, "never retried": {"retry": []}}.get(kind, {})
    jobs = client.create_tasks(["job"] * 8, **options)

    def handler(work):
        time.sleep(0.02)
        return len(hub.owner.items("/tasks", state="running"))

    with running(Worker(handler, url=hub.url, token=hub.agent.token, concurrency=2)):
        assert max(client.result(job, timeout=30) for job in jobs) <= 2


def test_a_result_that_does_not_come_says_why(client):
    job = client.create_task("charge")

    with pytest.raises(TimeoutError, match=r"no result after 0\.05 s\. It is ready\."):
        client.result(job, timeout=0.05)
    client.cancel(job.id)
    with pytest.raises(TaskFailed, match=rf"^{job.id} was cancelled\.$"):
        client.result(job)


def test_a_single_claim_can_name_titles(client):
    _, wanted = client.create_tasks(["ship", "charge"])

    assert client.claim(titles="charge").task.id == wanted.id
    assert (client.claim(titles=["charge"]), client.create_tasks([])) == (None, [])


@pytest.mark.slow
def test_waiting_for_a_result_outlasts_a_crash_of_the_hub(tmp_path):
    with HubProcess(tmp_path) as hub:
        token = hub.owner.post("/agents", {"name": "billing"})["token"]
        hub.settings["http"] = hub.url.removeprefix("http://")
        with Client(hub.url, token, patience=0) as client:
            job, results = client.create_task("charge"), []
            (waiting := threading.Thread(target=lambda: results.append(client.result(job, timeout=60)))).start()
            hub.kill()
            with pytest.raises(TimeoutError, match="Cannot reach the hub"):
                client.result(job, timeout=0.3)
            hub.start()
            client.claim().complete(19)
            waiting.join()

    assert results == [19]
