"""After an erasure, no byte of the person's is in the hub's files or in a dump, and everyone else's is."""

import pytest

from letterlock_ops.schema import metadata
from tests.erasure import fates, marked
from tests.erasure.marked import ADA, BOB, Dealings, from_ada, word
from tests.support import process
from tests.support.endpoint import Endpoint
from tests.support.mail import answer, mail
from tests.support.process import HubProcess
from tests.support.waiting import until


def test_every_column_has_a_fate():
    """If this fails, decide what erasure does with the column, and write that in `fates.py`."""
    assert {(table.name, column.name) for table in metadata.tables.values() for column in table.c} == fates.DECIDED


def test_nothing_of_the_persons_is_left_and_all_of_everyone_elses(hub, faults):
    url = hub.settings.database_url

    def on_disk():
        return marked.dumped_marks(url.get_secret_value()) if url else marked.files_with_marks(hub.settings.home)

    dealings = Dealings(hub, lambda _: hub.deliver())
    hub.run(hub.services.indexer.catch_up(hub.owner.items("/workspaces")[0]["id"]))
    assert hub.owner.items("/messages", q=word("body"))
    assert marked.columns_with_marks(hub.store) == fates.HOLD_WORDS
    assert on_disk()
    assert url or "letterlock.db-search" in on_disk()
    events, sent = hub.owner.items("/events", limit=1000), len(hub.provider.received)

    counted = hub.owner.post("/erasures", {"correspondent": ADA.upper(), "whole_shared": True, "dry_run": True})
    assert hub.owner.items("/events", limit=1000) == events
    erasure = hub.erase(correspondent=ADA, whole_shared=True)

    assert (erasure["state"], erasure["counts"]) == ("done", counted["counts"])
    assert "Backups are untouched" in erasure["notice"]
    assert marked.columns_with_marks(hub.store) == set()
    assert on_disk() == []
    assert faults() == []
    after = hub.owner.items("/events", limit=1000)
    assert after[: len(events)] == events
    assert [event["actor"] for event in after if event["type"] == "erasure.begun"] == ["operator:owner"]
    left = {table: len(rows) for table in fates.REMOVED if (rows := marked.rows(hub.store, table))}
    assert left == {
        "conversations": 1,
        "messages": 2,
        "notes": 1,
        "actions": 1,
        "parts": 1,
        "idempotency_keys": 1,
        "attachments": 1,
        "blobs": 2,
        "file_texts": 1,
        "file_text_parts": 1,
        "thread_keys": 3,
        "tasks": 2,
    }
    (theirs,) = hub.owner.items("/messages", q="bystander", direction="in")
    assert hub.owner.request("GET", f"/attachments/{theirs['attachments'][0]['id']}").content == b"terms that both have"
    assert [kind for kind, _ in hub.attention()] == ["channel_cannot_send"]  # Its quota is no person's.
    assert "Daily limit reached at (erased)" in hub.owner.request("GET", "/channels/closed").text

    dealings.redeliver()
    assert hub.owner.refused("POST", "/outbox", dealings.outreach, key=word("outreachkey"))["code"] == "erased"
    assert dealings.running.cannot("heartbeat") == dealings.running.cannot("complete") == "lease_lost"
    assert dealings.running.cannot_reply()["code"] == "lease_lost"
    hub.after(10 * 86_400)
    assert len(hub.deliver()) == sent
    assert (hub.agent.claim(), on_disk()) == (None, [])

    assert hub.take(answer(dealings.first, "It is me again.", sender=ADA)).texts == ["It is me again."]
    hub.owner.post(f"/tasks/{dealings.dependent}/retry")
    assert hub.agent.claim().claim["dependencies"] == []
    assert faults() == []


@pytest.mark.slow
def test_a_serving_hub_erases_by_command_among_other_traffic(tmp_path, database_url, provider):
    """Mail of others between the person's moves rows from page to page, which leaves copies of them behind."""

    def on_disk():
        return marked.dumped_marks(database_url) if database_url else marked.files_with_marks(hub.home)

    with HubProcess(tmp_path, provider, database_url=database_url) as hub, Endpoint() as endpoint:
        endpoint.subscribe(hub.furnish().owner)
        dealings = Dealings(
            hub, lambda it: until(lambda: (now := hub.action(it))["tries"] and now["state"] != "sending")
        )
        for number in range(150):
            hub.receive(mail(f"Other words {number}. " * (number % 40), sender=BOB), sender=BOB)
            dealings.receive(from_ada(f"more{number}x" * (number % 7 + 1)), to="closed@hub.test")
        assert hub.owner.items("/messages", q=word("body"))
        assert on_disk()

        result = process.run(
            "erase", "correspondent", ADA, "--whole-shared", "--yes", url=hub.url, token=hub.owner.token
        )

        assert result.returncode == 0, result.stderr
        assert "Backups are untouched" in result.stdout
        assert on_disk() == []
        dealings.redeliver()
        assert len(hub.everything("/conversations")) == 151
        assert hub.owner.items("/messages", q="other words 149")
        until(lambda: any(post.event["type"] == "erasure.finished" for post in endpoint.posts))
        assert not any(marked.MARK.encode() in post.body for post in endpoint.posts)
        verified = process.run("verify", home=hub.home, database_url=database_url)
        assert verified.returncode == 0, verified.stdout
        assert (hub.stop(), on_disk()) == (0, [])
        assert marked.MARK not in hub.log
        assert "restarting" not in hub.log


@pytest.mark.slow
def test_a_hub_that_is_killed_while_it_erases_goes_on_by_itself(tmp_path, database_url, provider):
    with HubProcess(tmp_path, provider, database_url=database_url) as hub:
        hub.furnish()
        for number in range(300):
            hub.receive(from_ada(f"body{number}"))
        path = f"/erasures/{hub.owner.post('/erasures', {'correspondent': ADA})['id']}"
        until(lambda: hub.owner.get(path)["counts"]["messages"])
        hub.kill()
        verified = process.run("verify", home=hub.home, database_url=database_url)
        assert verified.returncode == 0, verified.stdout
        assert "erasure.finished" not in hub.log

        hub.start()

        assert until(lambda: (now := hub.owner.get(path))["state"] == "done" and now)["counts"]["messages"] == 300
        assert (marked.dumped_marks(database_url) if database_url else marked.files_with_marks(hub.home)) == []
