"""Mails that arrive together share one transaction, and fare as they would have alone."""

import asyncio
from dataclasses import replace

import pytest

from letterlock_connectors.email.smtp_in.handler import Envelope
from letterlock_hub.conversations import files, messages
from letterlock_hub.store import Transaction
from letterlock_workers.batches import Batches
from letterlock_workers.smtp import RecipientChanged, SmtpHandler


def envelope(name, headers="", to="help@hub.test"):
    content = (
        f"From: ada@example.com\r\nMessage-ID: <{name}@example.com>\r\nSubject: {name}\r\n{headers}\r\nI say {name}"
    )
    return Envelope("ada@example.com", (to,), content.encode(), "127.0.0.1", "client.test", False)


@pytest.fixture
def together(hub):
    handler = SmtpHandler(hub.services)

    async def take(envelopes):
        for each in envelopes:
            await handler.knows(each.recipients[0])
        return await asyncio.gather(*map(handler.take, envelopes), return_exceptions=True)

    return lambda *envelopes: hub.run(take(envelopes))


def test_more_mails_take_no_more_transactions_or_queries(hub, together, monkeypatch):
    seen, execute = [], Transaction._execute
    monkeypatch.setattr(Transaction, "_execute", lambda tx, *given: seen.append(tx) or execute(tx, *given))
    counts = []
    for size in (2, 3, 30):
        seen.clear()
        mails = (envelope(f"{size}-{n}", f"References: <unknown-{size}-{n}@example.com>\r\n") for n in range(size))
        assert together(*mails) == [None] * size
        counts.append((len(set(seen)), len(seen)))
    assert counts[1] == counts[2]
    assert counts[2][0] == 1
    assert len(hub.everything("/tasks")) == 35


def test_a_batch_finds_its_own_repeats_and_threads_and_earlier_ones(hub, together):
    together(envelope("old"), envelope("older"))
    answers = [envelope(f"after-{name}", f"In-Reply-To: <{name}@example.com>\r\n") for name in ("new", "old", "older")]
    assert together(envelope("new"), envelope("old"), envelope("new"), *answers, envelope("apart")) == [None] * 7
    threads = {}
    for message in hub.everything("/messages"):
        threads.setdefault(message["conversation"], []).append(message["subject"])
    assert list(threads.values()) == [["old", "after-old"], ["older", "after-older"], ["new", "after-new"], ["apart"]]


def test_a_remembered_mailbox_that_has_changed_or_gone_costs_the_others_nothing(hub, together, monkeypatch):
    for name in ("gone", "changed"):
        settings = {"address": f"{name}@hub.test", "verify_sender": False}
        hub.owner.post("/channels", {"name": name, "kind": "email", "agent": "triage", "settings": settings})
    together(envelope("a", to="gone@hub.test"), envelope("b", to="changed@hub.test"))
    monkeypatch.setattr(hub.store.wakeups, "publish", lambda _: None)  # As if another node made the changes.
    hub.owner.delete("/channels/gone")
    hub.owner.patch("/channels/changed", {"settings": {"reply_to": "never"}})
    first, gone, changed = together(
        envelope("c"), envelope("d", to="gone@hub.test"), envelope("e", to="changed@hub.test")
    )
    assert (first, type(gone), changed) == (None, RecipientChanged, None)
    assert sorted(each["subject"] for each in hub.everything("/messages")) == ["a", "b", "c", "e"]


def test_a_batch_is_bounded_and_one_that_hangs_holds_up_no_other():
    async def scenario():
        committed, never = [], asyncio.Event()

        async def commit(items):
            if items == ["stuck"]:
                await never.wait()
            committed.append(items)

        batches = Batches(commit)
        stuck = asyncio.create_task(batches.commit("stuck", 2**21))
        await asyncio.gather(*(asyncio.create_task(batches.commit(n, 400_000)) for n in range(5)))
        assert (committed, stuck.done()) == ([[0, 1], [2, 3], [4]], False)

    asyncio.run(scenario())


def test_a_large_mail_is_stored_whole_and_the_gate_reads_only_its_beginning(hub, together):
    small = envelope("large")
    large = replace(small, content=small.content + b" again" * 400_000)
    assert together(large, envelope("small")) == [None, None]
    (stored,) = (each["id"] for each in hub.everything("/messages") if each["subject"] == "large")

    def read(tx):
        row = messages.messages.get(tx, stored)
        return files.content_of(tx, row.workspace_id, row.raw_blob), row.text, messages.beginning(tx, stored, 5).text

    assert hub.run(hub.store.read(read)) == (large.content, "I say large" + " again" * 400_000, "I say")
    assert len(hub.everything("/messages")) == 2


def test_a_recipient_is_remembered_until_its_channel_or_its_agent_goes(hub, monkeypatch):
    hub.owner.post("/agents", {"name": "billing"})
    hub.owner.post("/channels", {"name": "all", "kind": "email", "settings": {"address": "*@agents.test"}})
    handler, reads, read = SmtpHandler(hub.services), [], hub.store.read

    def known():
        with monkeypatch.context() as patch:
            patch.setattr(hub.store, "read", lambda *given: reads.append(None) or read(*given))
            return [hub.run(handler.knows(each)) for each in ("help@hub.test", "billing@agents.test")]

    assert (known(), known(), len(reads)) == ([True, True], [True, True], 2)
    hub.owner.delete("/agents/billing")
    assert known() == [True, False]
    hub.owner.delete("/channels/support")
    assert known() == [False, False]


def test_a_long_text_has_the_same_digest_in_pieces(hub):
    parts = ("contents", 2, (None, 'a "line"\\\n\x01é😀' * 50_000, "", [{"size": 1}], ()))
    assert hub.vault.digest(*parts, in_pieces=True) == hub.vault.digest(*parts)
