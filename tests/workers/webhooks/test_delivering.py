"""Every event reaches its endpoint, signed, whatever the endpoint does meanwhile."""

import asyncio
from datetime import UTC, datetime
from email.utils import formatdate

import pytest
from standardwebhooks import WebhookVerificationError

from letterlock_hub import vault
from letterlock_hub.webhooks import posting, schedule
from letterlock_hub.webhooks.table import webhooks
from letterlock_workers.webhooks.dispatcher import Dispatcher
from tests.support.chat import assert_verifies
from tests.support.endpoint import Endpoint
from tests.support.hub import together
from tests.support.mail import answer, mail
from tests.support.waiting import until

JOBS = {"events": ["task.created"]}


def jobs(hub, count=1):
    """Return the ids of their events."""
    for _ in range(count):
        hub.owner.post("/tasks", {"agent": "triage"})
    return sorted(event["id"] for event in hub.owner.items("/events", type="task.created", order="desc", limit=count))


def deliveries(hub, webhook, **query):
    return hub.owner.items(f"/webhooks/{webhook['id']}/deliveries", **query)


def later(hub, seconds):
    hub.clock.advance(seconds)
    hub.post_webhooks()


def test_it_gets_the_events_that_it_wants_as_the_feed_shows_them_and_makes_none(hub, endpoint):
    jobs(hub)
    webhook = endpoint.subscribe(hub.owner, events=["task.*", "message.received"])
    hub.add_agent("unwanted")
    stranger = hub.add_workspace("acme")
    hub.add_agent("triage", stranger)
    stranger.post("/tasks", {"agent": "triage"})
    hub.take()
    feed = hub.owner.items("/events")

    hub.post_webhooks()

    got = sorted((post.verify(webhook["secret"]) for post in endpoint.posts), key=lambda event: event["id"])
    assert got == feed[-3:]
    assert [event["type"] for event in got] == ["task.created", "message.received", "task.claimed"]
    assert [(each["id"], each["state"]) for each in deliveries(hub, webhook)] == sorted(
        (post.id, "delivered") for post in endpoint.posts
    )
    assert hub.owner.items("/events") == feed


def test_a_delivery_is_retried_on_schedule_under_one_id_then_shown_and_replayed(hub, endpoint):
    webhook, endpoint.status = endpoint.subscribe(hub.owner, **JOBS), 500
    events = jobs(hub)
    hub.post_webhooks()
    for count, seconds in enumerate([5, 300, 1800, 7200, 18_000, 36_000, 36_000], 1):
        later(hub, seconds * 0.89)
        assert len(endpoint.posts) == count
        later(hub, seconds * 0.12)
    later(hub, 86_400)

    (failed,) = deliveries(hub, webhook, state="failed")
    assert (failed["attempts"], failed["status"], failed["reason"]) == (8, 500, "http_500")
    assert len({post.headers["webhook-timestamp"] for post in endpoint.posts}) == len(endpoint.posts) == 8
    assert ("webhook_failed", webhook["id"]) in hub.attention()

    endpoint.status = 204
    hub.owner.post(f"/webhooks/{webhook['id']}/replay")
    hub.post_webhooks()

    assert endpoint.accepted == events
    assert {post.id for post in endpoint.posts} == {failed["id"]}
    assert ("webhook_failed", webhook["id"]) not in hub.attention()


@pytest.mark.parametrize("form", ["seconds", "date"])
def test_retry_after_rests_the_whole_endpoint(sqlite_hub, endpoint, form):
    hub = sqlite_hub
    endpoint.subscribe(hub.owner, **JOBS)
    when = "600" if form == "seconds" else formatdate(hub.clock() + 600, usegmt=True)
    endpoint.status, endpoint.headers = 429, {"Retry-After": when}
    events = jobs(hub)
    hub.post_webhooks()
    endpoint.status, events = 204, events + jobs(hub)

    later(hub, 599)
    assert endpoint.accepted == []
    later(hub, 1)
    assert endpoint.accepted == events


@pytest.mark.parametrize(("status", "reason"), [(410, "gone"), (500, "dead")])
def test_a_lost_endpoint_is_disabled_and_enabling_it_misses_nothing(sqlite_hub, endpoint, status, reason):
    hub = sqlite_hub
    webhook, endpoint.status = endpoint.subscribe(hub.owner, **JOBS), status
    path, events = f"/webhooks/{webhook['id']}", jobs(hub)
    for _ in range(9):
        later(hub, 36_000)
    assert hub.owner.get(path)["enabled"] == (reason == "dead")
    events += jobs(hub)
    later(hub, 2 * 86_400)
    tried, events = len(endpoint.posts), events + jobs(hub, 2)
    later(hub, 86_400)

    assert (hub.owner.get(path)["reason"], len(endpoint.posts)) == (reason, tried)
    assert [kind for kind, subject in hub.attention() if subject == webhook["id"]] == ["webhook_disabled"]
    assert hub.owner.refused("POST", f"{path}/replay")["code"] == "wrong_state"

    endpoint.status = 204
    hub.owner.patch(path, {"enabled": True})
    hub.post_webhooks()

    assert endpoint.accepted == events
    assert webhook["id"] not in dict(hub.attention()).values()


def test_an_overloaded_endpoint_gets_one_try_at_a_time_and_its_backlog_stays_in_the_ledger(
    sqlite_hub, endpoint, monkeypatch
):
    hub = sqlite_hub
    monkeypatch.setattr(schedule, "BATCH", 12)
    webhook, endpoint.status = endpoint.subscribe(hub.owner, **JOBS), 503
    events = jobs(hub, 30)
    hub.post_webhooks()
    tried = len(endpoint.posts)
    later(hub, 60)

    assert len(endpoint.posts) == tried + 1 <= schedule.TRIES_AT_ONCE + 1
    assert len(deliveries(hub, webhook)) <= 12

    endpoint.status, endpoint.connections = 204, 0
    later(hub, 300)

    assert endpoint.accepted == events
    assert endpoint.connections < 20


def test_a_replay_sends_everything_after_an_event_or_a_time_even_from_before_the_webhook(hub, endpoint):
    first, second = jobs(hub, 2)
    hub.clock.advance(10)
    since, (third,) = datetime.fromtimestamp(hub.clock(), UTC).isoformat(), jobs(hub)
    path = f"/webhooks/{endpoint.subscribe(hub.owner, **JOBS)['id']}/replay"

    for body, expected in [({"since": since}, [third]), ({"after": first}, [second, third])]:
        endpoint.posts.clear()
        hub.owner.post(path, body)
        hub.post_webhooks()
        assert endpoint.accepted == expected

    endpoint.posts.clear()
    unsent = jobs(hub)
    hub.owner.post(path, {"after": "evt_999999"})
    hub.post_webhooks()
    assert endpoint.accepted == unsent


def test_both_secrets_sign_until_the_overlap_ends(sqlite_hub, endpoint):
    hub = sqlite_hub
    old = endpoint.subscribe(hub.owner, **JOBS)
    new = hub.owner.post(f"/webhooks/{old['id']}/rotate", {"overlap": 30})
    for seconds in (29, 1):
        jobs(hub)
        later(hub, seconds)

    during, after = endpoint.posts
    assert during.verify(old["secret"]) == during.verify(new["secret"])
    assert after.verify(new["secret"])
    with pytest.raises(WebhookVerificationError):
        after.verify(old["secret"])


def test_of_several_nodes_one_tries_and_a_lapsed_claim_counts_for_nothing(hub, endpoint):
    webhook = endpoint.subscribe(hub.owner, **JOBS)
    events = jobs(hub)
    hub.run(hub.store.write(schedule.advance, webhook["id"]))
    ids = (webhook["id"], deliveries(hub, webhook)[0]["id"])
    lapsed = hub.run(hub.store.write(posting.begin, hub.vault, *ids, "vanished"))
    later(hub, posting.CLAIM_SECONDS - 1)
    assert endpoint.posts == []

    hub.clock.advance(1)
    nodes = [Dispatcher(hub.services, f"node-{number}") for number in range(4)]
    hub.run(together(*(node.deliver(*ids) for node in nodes)))
    hub.run(together(*(node.stop() for node in nodes)))
    hub.run(hub.store.write(posting.finish, hub.vault, lapsed, posting.Outcome(410)))

    assert endpoint.accepted == events
    assert deliveries(hub, webhook)[0]["state"] == "delivered"


def test_a_hanging_endpoint_holds_up_no_other_and_a_stop_hands_its_tries_back(sqlite_hub, endpoint):
    hub, dispatcher = sqlite_hub, Dispatcher(sqlite_hub.services, "node")

    async def start():
        return asyncio.create_task(dispatcher.run())

    async def stop():
        running.cancel()
        await dispatcher.stop(0)

    with Endpoint() as hanging:
        hanging.hang()
        stuck = hanging.subscribe(hub.owner, **JOBS)
        endpoint.subscribe(hub.owner, **JOBS)
        running = hub.run(start())
        try:
            events = jobs(hub, 12)
            until(lambda: endpoint.accepted == events and len(hanging.posts) >= schedule.TRIES_AT_ONCE, 10)
        finally:
            hub.run(stop())
        assert len(hanging.posts) == schedule.TRIES_AT_ONCE

    assert {(each["state"], each["attempts"]) for each in deliveries(hub, stuck)} == {("pending", 0)}


def test_old_deliveries_that_succeeded_are_dropped(hub, endpoint):
    webhook = endpoint.subscribe(hub.owner, **JOBS)
    jobs(hub)
    hub.post_webhooks()
    hub.clock.advance(schedule.KEEP_SECONDS + 1)
    recent = jobs(hub)
    hub.post_webhooks()

    assert [each["event"] for each in deliveries(hub, webhook)] == recent


def test_deleting_a_webhook_or_its_workspace_ends_it_and_its_secrets(hub, endpoint):
    own, endpoint.status = endpoint.subscribe(hub.owner), 500
    theirs = hub.add_workspace("acme").post("/webhooks", {"url": "https://nowhere.test/"})
    hub.post_webhooks()
    tried = len(endpoint.posts)

    hub.owner.delete(f"/webhooks/{own['id']}")
    hub.owner.delete("/workspaces/acme")
    later(hub, 3600)

    assert len(endpoint.posts) == tried > 0
    assert hub.run(hub.store.read(lambda tx: tx.all(webhooks.query()))) == []
    owners = {row.owner_id for row in hub.run(hub.store.read(lambda tx: tx.all(vault.secrets.query())))}
    assert not owners & {own["id"], theirs["id"]}


def test_every_hold_is_told_once_also_of_an_action_that_is_made_or_edited_so(hub, endpoint):
    webhook = endpoint.subscribe(hub.owner, events=["action.held", "action.stale", "task.ready"])
    assert "A new task has no `task.ready`" in webhook["warnings"][0]
    lease = hub.take(question := mail())
    queued = lease.reply(interim=True)
    hub.owner.patch("/channels/support", {"policy": {"reply": "hold"}})
    hub.receive(answer(question, "One more thing."))
    held = lease.reply(anyway=True)
    for text in ("One moment.", "Two moments."):
        lease.post(f"/outbox/{queued['id']}/edit", {"text": text})
    hub.post_webhooks()

    told = sorted((post.event["id"], post.event["type"], post.event["subject"]) for post in endpoint.posts)
    expected = [("action.held", held["id"]), ("action.stale", held["id"]), ("action.held", queued["id"])]
    assert [each[1:] for each in told] == expected
    assert "The last change" not in hub.owner.get(f"/why/{held['id']}")["explanation"][0]
    assert_verifies(hub)
