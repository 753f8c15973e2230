"""A worker hears of new messages and of a lost lease between heartbeats, which here are 20 minutes apart."""

import asyncio
import time

import pytest

from letterlock_client import ApiError, Worker
from tests.client.conftest import working
from tests.client.customer import customer_on
from tests.support.chat import MEDIA
from tests.support.mail import answer
from tests.support.proxy import Proxy
from tests.support.waiting import until

LEASE = 3600


@pytest.fixture(params=MEDIA)
def customer(hub, request):
    yield from customer_on(hub, request.param)


@pytest.fixture
def chatter(hub):
    yield from customer_on(hub, "telegram")


@pytest.fixture
def proxy(sqlite_hub):
    with Proxy(int(sqlite_hub.url.rpartition(":")[2])) as proxy:
        proxy.url = f"http://127.0.0.1:{proxy.port}"
        yield proxy


@pytest.fixture(params=["plain", "async"])
def busy(request):
    """A handler that makes no call, and runs until it is stopped."""

    def plain(work):
        handler.works.append(work)
        try:
            while True:
                time.sleep(0.01)
        finally:
            handler.stopped.append(work)

    async def asynchronous(work):
        handler.works.append(work)
        try:
            await asyncio.Event().wait()
        finally:
            handler.stopped.append(work)

    handler = plain if request.param == "plain" else asynchronous
    handler.works, handler.stopped = [], []
    return handler


def texts(messages):
    return [message.text.strip() for message in messages]


def test_newer_is_live_and_a_cancellation_stops_the_handler(hub, customer, busy):
    with working(hub, busy, lease=LEASE):
        (work,) = until(lambda: busy.works)
        customer.say("Two.")
        until(lambda: texts(work.newer) == ["Two."])
        customer.say("Three.")
        until(lambda: texts(work.newer) == ["Two.", "Three."])
        assert (texts(work.messages), "Three." in str(work.prompt()), busy.stopped) == (["Hello?"], True, [])

        hub.owner.post(f"/tasks/{work.task.id}/cancel")

        assert until(lambda: busy.stopped) == [work]


def test_a_stop_word_stops_the_handler(hub, chatter, busy):
    with working(hub, busy, lease=LEASE):
        (work,) = until(lambda: busy.works)
        chatter.say("Stop")

        assert until(lambda: busy.stopped) == [work]

    assert hub.standing(work.task.id) == ("cancelled", "stopped")


def test_an_interruption_runs_the_handler_again_with_both_messages(hub, customer, busy):
    customer.configure(on_new_message="interrupt")
    with working(hub, busy, lease=LEASE):
        (first,) = until(lambda: busy.works)
        customer.say("Two.")
        (second,) = until(lambda: busy.works[1:])

        assert (busy.stopped, texts(second.messages)) == ([first], ["Hello?", "Two."])
        assert second.task.attempt == first.task.attempt


def test_a_handler_that_ended_its_task_itself_is_left_to_finish(sqlite_hub, proxy):
    job, finished = sqlite_hub.job(), []

    def handler(work):
        until(lambda: b"/newer" in proxy.said)
        sqlite_hub.api(work.claim.token).post(f"/tasks/{job}/complete", {})
        until(lambda: work._lease.ended)
        finished.append(job)

    Worker(handler, url=proxy.url, token=sqlite_hub.agent.token, lease=LEASE).run(once=True)

    assert finished == [job]


def test_a_quick_job_makes_no_poll(sqlite_hub, proxy, monkeypatch):
    monkeypatch.setattr("letterlock_client.lease.POLL_GAP_SECONDS", 20)  # So that it is quick on a busy machine too.
    job = sqlite_hub.job()

    Worker(lambda work: None, url=proxy.url, token=sqlite_hub.agent.token).run(once=True)

    assert (sqlite_hub.task(job)["state"], proxy.said.count(b" HTTP/1.1")) == ("done", 2)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda packet: packet.replace(b'{"items":', b'{"other":'),
        lambda packet: packet.replace(b'{"items"', b"<html>  "),
    ],
    ids=["other JSON", "no JSON"],
)
def test_a_poll_that_fails_costs_no_lease_and_is_asked_ever_less_often(sqlite_hub, proxy, spoil):
    hub, asked = sqlite_hub, []
    first = hub.receive()

    def rewrite(packet):
        if (spoiled := spoil(packet)) != packet:
            asked.append(time.monotonic())
        return spoiled

    def handler(work):
        proxy.rewrite = rewrite
        hub.receive(answer(first, "Two."))
        until(lambda: len(asked) >= 2 and work.newer)  # From a heartbeat.
        proxy.rewrite = bytes
        work.reply("Done.", anyway=True)

    Worker(handler, url=proxy.url, token=hub.agent.token, lease=6).run(once=True)

    assert (hub.owner.items("/tasks")[0]["state"], asked[1] - asked[0] >= 1) == ("done", True)


def test_an_edit_is_heard_and_the_refusal_brings_its_new_text(hub, chatter):
    written = chatter.chat.write(1, text="Refund 1042.")
    until(lambda: len(hub.owner.items("/messages")) == 2)

    def handler(work):
        chatter.chat.push(edited_message=written | {"text": "Refund 1043.", "edit_date": written["date"] + 1})
        heard = texts(until(lambda: work.newer)), texts(work.messages)
        with pytest.raises(ApiError, match="newer_message"):
            work.reply("Refunded 1042.")
        work.reply("Refunded 1043.")
        return [*heard, texts(work.newer), texts(work.messages)]

    Worker(handler, url=hub.url, token=hub.agent.token, lease=LEASE).run(once=True)

    (task,) = hub.owner.items("/tasks")
    assert task["result"] == [["Refund 1043."], ["Hello?", "Refund 1042."], [], ["Hello?", "Refund 1043."]]
    assert chatter.got == ["Refunded 1043."]
