"""Each figure, from a history whose right answers are known."""

from datetime import UTC, datetime

import pytest

from letterlock_hub import summaries
from letterlock_service.outcomes import counting, summing, tally
from letterlock_service.runtime import sequencing
from tests.support.mail import mail


def summarise(hub):
    hub.run(sequencing.sequence_events(hub.store, hub.vault))
    hub.run(summing.catch_up(hub.store))


@pytest.fixture(autouse=True)
def summarised_at_every_turn(hub, monkeypatch):
    """So that each later change must outdate a stored summary."""
    monkeypatch.setattr(summing, "ROWS_IN_ONE", 1)
    monkeypatch.setattr(summing, "SUMMARIES_IN_ONE", 2)
    monkeypatch.setattr(tally, "SORTED_AT_ONCE", 1)
    for name in ("after", "deliver"):
        step = getattr(hub, name)
        monkeypatch.setattr(hub, name, lambda *given, step=step: (summarise(hub), step(*given))[1])


def test_the_figures_of_a_known_history(hub):
    hub.add_agent("idle")
    hub.add_channel("sales", "sales@hub.test", policy={"reply": "hold"})

    quick = hub.take(lease=3600)
    run = hub.agent.post(f"{quick.path}/manifests", {"lease": quick.claim["lease"]})
    hub.agent.post(f"/manifests/{run['id']}/finish", {"outcome": "succeeded", "cost": 0.5})
    hub.after(10)
    quick.reply("One moment.", interim=True), hub.deliver(), hub.after(100)
    quick.reply(), quick.do("complete"), hub.deliver()

    hub.take().do("fail", error="Once.")
    hub.after(20)
    refused = hub.agent.claim()
    hub.provider.refuse("rcpt", "550 No such user")
    refused.reply(), refused.do("complete"), hub.deliver()

    escalated = hub.take()
    escalated.do("escalate", reason="A refund.")
    hub.after(30)
    hub.owner.post("/outbox", {"conversation": escalated.conversation, "text": "Refunded."}, key="1"), hub.deliver()

    hub.receive(mail(to="sales@hub.test"), to=["sales@hub.test"])
    held = hub.agent.claim()
    action = held.reply()
    held.do("complete"), hub.after(80)
    hub.owner.post(f"/outbox/{action['id']}/approve", {"digest": action["digest"]}), hub.deliver()
    hub.owner.post("/tasks", {"agent": "idle"})

    found = hub.owner.get("/outcomes")

    assert found["total"] == {
        "tasks": 5,
        "asked": 4,
        "answered": 3,
        "answered_share": 0.75,
        "sends": 5,
        "failed_sends": 1,
        "cost": 0.5,
        "input_tokens": None,
        "output_tokens": None,
        "first_reply_median": 30,
        "first_reply_p90": 80,
        "needed_person": 2,
        "needed_person_share": 0.4,
        "reworked": 1,
        "reworked_share": 0.2,
    }
    shares = [(each["name"], each["tasks"], each["answered_share"]) for each in found["agents"] + found["channels"]]
    assert shares == [("idle", 1, None), ("triage", 4, 0.75), ("sales", 1, 1), ("support", 3, 2 / 3)]
    assert sum(day["tasks"] for day in found["days"]) == 5
    assert hub.owner.get("/outcomes", channel="sales")["total"]["first_reply_median"] == 80
    assert hub.add_workspace("other").get("/outcomes")["total"]["tasks"] == 0


def test_the_period_bounds_what_is_counted(hub, monkeypatch):
    monkeypatch.setattr(counting, "READ_AT_ONCE", 2)
    times = []
    for _ in range(5):
        hub.after(10 * 86_400 + 1)
        times.append(hub.task(hub.job())["created_at"])

    def count(**period):
        return hub.owner.get("/outcomes", **period)["total"]["tasks"]

    assert (count(), count(since=times[0]), count(since=times[0], until=times[1])) == (3, 5, 2)
    assert (
        hub.owner.refused("GET", f"/outcomes?since={datetime(2400, 1, 1, tzinfo=UTC):%FT%TZ}")["code"]
        == "invalid_request"
    )


def test_summaries_spare_reading_the_rows_and_follow_an_erasure(hub, monkeypatch):
    leases = []
    for _ in range(4):
        leases.append(lease := hub.take())
        hub.after(len(leases))
        lease.reply(), lease.do("complete"), hub.deliver()
    summarise(hub)
    counted = []
    for kind, each in counting.KINDS.items():
        add = lambda tx, tallies, rows, add=each.add: (counted.extend(rows), add(tx, tallies, rows))  # noqa: E731
        monkeypatch.setitem(counting.KINDS, kind, each._replace(add=add))

    def figures():
        total = hub.owner.get("/outcomes")["total"]
        return total["tasks"], total["sends"], total["first_reply_median"], total["first_reply_p90"]

    assert (figures(), counted) == ((4, 4, 2.5, 4), [])
    hub.add_agent("other")
    hub.owner.patch(f"/conversations/{leases[0].conversation}", {"agent": "other"})
    hub.erase(conversation=leases[-1].conversation, compact=False)
    assert [hub.owner.get(f"/agents/{name}/dependents")["conversations"] for name in ("triage", "other")] == [2, 1]
    assert figures() == (3, 3, 2, 3)
    summarise(hub)
    counted.clear()
    assert (figures(), counted) == ((3, 3, 2, 3), [])
    assert not any(each.is_stale for each in hub.run(hub.store.read(lambda tx: tx.all(summaries.summaries.query()))))


def test_a_reply_is_a_send_only_once_it_has_been_tried(hub):
    def sends():
        total = hub.owner.get("/outcomes")["total"]
        return total["sends"], total["failed_sends"]

    hub.take().reply(send_at=datetime.fromtimestamp(hub.clock() + 60, UTC).isoformat())
    hub.add_channel("sales", "sales@hub.test", policy={"reply": "hold"})
    hub.receive(mail(to="sales@hub.test"), to=["sales@hub.test"])
    assert hub.agent.claim().reply()["state"] == "held"
    hub.deliver()
    assert sends() == (0, 0)

    hub.provider.refuse("rcpt", "451 Later")
    hub.after(61), hub.deliver()

    assert (sends(), len(hub.owner.items("/outbox", state="queued"))) == ((1, 0), 1)
