"""A worker against a real hub. Its handlers are plain functions unless they say `async`."""

import asyncio
import time

import pytest

from letterlock_client import ApiError, Client, Stopped, Worker
from tests.client.conftest import working
from tests.support.mail import mail
from tests.support.waiting import until


@pytest.fixture
def hub(sqlite_hub):
    return sqlite_hub


def once(hub, handler):
    Worker(handler, url=hub.url, token=hub.agent.token).run(once=True)
    return hub.owner.items("/tasks")[0]


def texts(hub):
    return [action["text"] for action in hub.owner.items("/outbox")]


def test_a_reply_carries_files_and_a_return_value_is_only_kept(hub, tmp_path):
    question = mail()
    question.add_attachment(b"1042", "text", "plain", filename="order.txt")
    hub.receive(question)
    (label := tmp_path / "label.txt").write_text("A label.")

    def handler(work):
        (order,) = work.messages[0].attachments
        work.reply(f"Order {work.download(order).decode()}.", attachments=[label, ("map.txt", b"North."), order])
        return {"thought": "an impatient one"}

    task = once(hub, handler)

    (action,) = hub.owner.items("/outbox")
    assert (task["state"], task["result"], action["text"]) == ("done", {"thought": "an impatient one"}, "Order 1042.")
    assert [file["filename"] for file in action["attachments"]] == ["label.txt", "map.txt", "order.txt"]


def test_a_returned_answer_is_not_sent_but_shown_to_a_person(hub):
    hub.receive()

    task = once(hub, lambda work: "It ships today.")

    assert (hub.attention(), texts(hub)) == ([("task_escalated", task["id"])], [])
    assert task["detail"].endswith("It ships today.")


@pytest.mark.parametrize("error", [ValueError, SystemExit])
def test_a_redone_task_repeats_nothing_even_if_it_rewords(hub, error, caplog):
    hub.receive()

    def handler(work):
        work.reply("Working.", interim=True)
        work.reply("Working.", interim=True)
        work.create_task("Refund", {"order": 1042})
        work.reply(f"Answer {work.task.attempt}.")
        if work.task.attempt == 1:
            raise error(f"It broke with {work.claim.token}\0\ud800")

    failed = once(hub, handler)
    hub.agent.claim().do("complete")  # The follow-on job.
    hub.after(1)

    assert (failed["reason"], "llt_" in failed["detail"]) == ("error", False)
    assert "It broke with [secret]" in failed["detail"]
    assert ("It broke with [secret]" in caplog.text, "llt_" in caplog.text) == (True, False)
    assert once(hub, handler)["state"] == "done"
    assert texts(hub) == ["Working.", "Working.", "Answer 1."]
    assert len(hub.owner.items("/tasks")) == 2


@pytest.mark.parametrize(
    "result", [float("nan"), b"\xff", "\ud800", "x" * 300_000], ids=["nan", "bytes", "odd", "large"]
)
def test_no_return_value_fails_a_task_that_is_answered(hub, result):
    hub.receive()

    task = once(hub, lambda work: work.reply("It ships today.") and result)

    assert (task["state"], task["reason"], hub.attention()) == ("done", "replied", [])


def test_a_worker_can_be_run_again_and_outlives_a_handler_that_exits(hub):
    for _ in range(2):
        hub.agent.post("/tasks", {})

    async def handler(work):
        raise SystemExit(3)

    worker = Worker(handler, url=hub.url, token=hub.agent.token)
    worker.run(once=True)
    worker.run(once=True)

    assert [task["detail"] for task in hub.owner.items("/tasks")] == [
        "RuntimeError: The handler raised SystemExit(3)."
    ] * 2


def test_a_task_that_a_person_answered_meanwhile_is_completed(hub):
    hub.receive()

    def handler(work):
        hub.owner.post("/outbox", {"conversation": work.task.conversation, "text": "Mine."}, key="mine")
        work.reply("Too late.")

    assert (once(hub, handler)["reason"], texts(hub)) == ("answered_elsewhere", ["Mine."])


@pytest.mark.parametrize(
    ("result", "cause"), [(object(), "not JSON"), ("x" * 300_000, "at most")], ids=["odd", "large"]
)
def test_a_result_that_cannot_be_stored_fails_its_job_at_once(hub, result, cause):
    hub.agent.post("/tasks", {})

    task = once(hub, lambda work: result)

    assert (task["state"], cause in task["detail"]) == ("failed", True)


@pytest.mark.parametrize("kind", ["plain", "async"])
def test_the_lease_is_renewed_until_it_is_lost_and_then_the_handler_is_stopped(hub, kind):
    job, stopped = hub.agent.post("/tasks", {}), []

    def plain(work):
        try:
            while True:
                time.sleep(0.01)
        except Stopped:
            stopped.append(work.task.id)
            raise

    async def asynchronous(work):
        try:
            await asyncio.Event().wait()
        finally:
            stopped.append(work.task.id)

    with working(hub, plain if kind == "plain" else asynchronous, lease=1.5):
        first = until(lambda: hub.task(job["id"])["lease_expires_at"])
        hub.after(1)
        until(lambda: hub.task(job["id"])["lease_expires_at"] > first)
        assert stopped == []
        hub.owner.post(f"/tasks/{job['id']}/cancel")
        assert until(lambda: stopped) == [job["id"]]


def test_it_runs_so_many_at_once_and_hands_them_back_when_stopped(hub):
    for _ in range(4):
        hub.agent.post("/tasks", {})

    async def handler(work):
        await asyncio.Event().wait()

    with working(hub, handler, concurrency=3):
        until(lambda: len(hub.owner.items("/tasks", state="running")) == 3)

    assert [(task["state"], task["reason"]) for task in hub.owner.items("/tasks")] == [
        *[("ready", "released")] * 3,
        ("ready", None),
    ]


def test_a_token_that_cannot_claim_ends_the_worker(hub):
    with pytest.raises(ApiError, match="role is owner"):
        Worker(print, url=hub.url, token=hub.owner.token).run()


def test_a_client_makes_typed_calls_without_a_worker(hub, monkeypatch):
    monkeypatch.setenv("LETTERLOCK_URL", hub.url)
    monkeypatch.setenv("LETTERLOCK_TOKEN", hub.agent.token)

    with Client() as agent, Client(token=hub.owner.token) as owner:
        job = owner.create_task("Add", [1, 2], agent=agent.me().name)
        work = agent.claim()
        work.complete(sum(work.task.input))
        held = agent.send("Hello.", channel="support", to="ada@customer.test", subject="News")

        assert [(task.id, task.result) for task in agent.tasks(state="done", since=job.created_at).items] == [
            (job.id, 3)
        ]
        assert agent.claim() is None
        assert [item.subject for item in owner.attention().items] == [held.id]
        assert (held.to, owner.approve(held).state) == (["ada@customer.test"], "queued")
