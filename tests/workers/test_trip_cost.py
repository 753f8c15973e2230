"""What a trip asks of the database and the API, and what sends that share a commit must not share."""

import asyncio
import re
import threading
from collections import Counter

import httpx
import pytest

from letterlock_client import Worker
from letterlock_hub.channels.table import channels, every_channel
from letterlock_hub.conversations.table import conversations
from letterlock_hub.errors import Unavailable
from letterlock_hub.store import Transaction
from letterlock_hub.store.pipeline import Pipeline
from letterlock_hub.tasks import task_messages
from letterlock_outbox.delivery import attempts
from letterlock_workers.attempt_book import AttemptBook
from tests.support.mail import mail
from tests.support.proxy import Proxy
from tests.support.waiting import until


@pytest.fixture
def counted(hub, monkeypatch):
    """Transactions, statements, and round trips to PostgreSQL."""
    counts = Counter()

    def count(owner, name, what, is_counted=lambda *_: True):
        plain = getattr(owner, name)

        def counting(*given):
            counts[what] += is_counted(*given)
            return plain(*given)

        monkeypatch.setattr(owner, name, counting)

    count(hub.store, "_start_write", "writes")
    count(hub.store, "_start_read", "reads")
    count(Pipeline, "send", "trips")
    count(Transaction, "_execute", "statements", lambda tx, *asked: not tx._ahead.to(*asked))
    return counts


def test_a_trip_takes_three_calls_and_few_transactions(hub, counted):
    with Proxy(httpx.URL(hub.url).port) as proxy:
        url = f"http://127.0.0.1:{proxy.port}"
        for _ in range(2):  # The first opens connections, and fills caches.
            hub.receive(mail("Where is my kettle?"))
            counted.clear()
            Worker(lambda work: work.reply("It left today."), url=url, token=hub.agent.token).run(once=True)
            hub.deliver()

    assert re.findall(rb"POST \S+/(\w+) HTTP|GET ", proxy.said) == [b"claim", b"outbox", b"complete"] * 2
    assert len(hub.provider.received) == 2
    assert counted <= Counter(writes=6, reads=6, statements=112, trips=61)


@pytest.mark.parametrize("is_long", [False, True])
def test_a_reply_reads_only_short_messages_on_the_event_loop(sqlite_hub, monkeypatch, is_long):
    lease = sqlite_hub.take(mail("Where is my kettle?\n" * (2000 if is_long else 1)))
    of_task, readers = task_messages.of_task, set()

    def watched(*given):
        readers.add(threading.current_thread().name.startswith("store-"))
        return of_task(*given)

    monkeypatch.setattr(task_messages, "of_task", watched)

    assert lease.reply()["state"] == "queued"
    assert readers == {True, is_long}


def test_sends_that_are_due_together_begin_in_one_commit(hub, counted):
    book, ids = AttemptBook(hub.store, "node", dict), [hub.take().reply()["id"] for _ in range(3)]

    async def begin():
        return await asyncio.gather(*map(book.begin, [*ids, ids[0]]))

    counted.clear()
    begun = hub.run(begin())

    assert sorted(attempt.action_id for attempt in begun if attempt) == ids
    assert counted["writes"] == 2  # The repeat went alone, and got nothing.


@pytest.mark.parametrize("shared", [attempts.begin_all, attempts.finish_all])
def test_a_shared_commit_whose_answer_is_lost_loses_and_doubles_no_send(hub, monkeypatch, shared):
    replies, write, lost = [hub.take().reply() for _ in range(3)], hub.store.write, []

    async def losing(rule, *given, **named):
        result = await write(rule, *given, **named)
        if rule is shared and not lost:
            lost.append(result)
            raise Unavailable
        return result

    monkeypatch.setattr(hub.store, "write", losing)
    monkeypatch.setattr("letterlock_workers.delivery.PAUSE_AFTER_FAULT_SECONDS", 0)
    hub.deliver()
    hub.after(60)
    hub.deliver()

    assert lost
    assert ([hub.action(each)["state"] for each in replies], len(hub.provider.received)) == (["sent"] * 3, 3)


def test_an_erased_action_costs_its_batch_nothing(sqlite_hub):
    hub, book = sqlite_hub, AttemptBook(sqlite_hub.store, "node", dict)
    wanted = ["act_gone", hub.take().reply()["id"]]

    async def begin():
        return await asyncio.gather(*map(book.begin, wanted), return_exceptions=True)

    assert [type(each).__name__ for each in hub.run(begin())] == ["Missing", "Attempt"]


@pytest.mark.parametrize("hub", ["postgresql"], indirect=True)
def test_a_locked_conversation_holds_up_no_other_send(hub):
    locked, free = (hub.take().reply() for _ in range(2))
    is_held, let_go = threading.Event(), threading.Event()

    def hold(tx):
        conversations.lock(tx, locked["conversation"])
        is_held.set()
        let_go.wait(30)

    hub.store.submit_write(hold)
    is_held.wait(30)
    draining = hub.start(hub.delivery_worker.drain())
    until(lambda: hub.action(free)["state"] == "sent")
    assert hub.action(locked)["state"] == "queued"
    let_go.set()
    draining.result(30)

    assert hub.action(locked)["state"] == "sent"


def test_what_was_read_ahead_is_read_again_after_a_write_or_a_lock(hub, counted):
    (channel,) = hub.run(hub.store.read(every_channel))

    def work(tx):
        channels.read_ahead(tx, channel.id)
        first, second = channels.get(tx, channel.id), channels.get(tx, channel.id)
        assert (first == second, first is second, counted["statements"]) == (True, False, 1)
        channels.update(tx, first, send_detail="Ours.")
        assert channels.get(tx, channel.id).send_detail == "Ours."
        if tx.database == "postgresql":
            conversations.read_ahead(tx, "cnv_1")
            tx.exclude_others("anything")
            counted.clear()
            assert (conversations.get(tx, "cnv_1"), counted["statements"]) == (None, 1)

    counted.clear()
    hub.run(hub.store.write(work))
