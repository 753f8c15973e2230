"""The attention list and the ledger."""

import pytest

from tests.support.mail import answer, mail
from tests.support.waiting import until


def failed_task(hub):
    lease = hub.take()
    lease.do("fail", error="Oops", retry=False)
    return lease


def test_a_task_that_nobody_claims_is_noticed_after_fifteen_minutes(hub):
    hub.receive()
    hub.after(899)
    assert hub.attention() == []
    hub.after(2)
    assert hub.attention() == [("task_stalled", hub.owner.items("/tasks")[0]["id"])]
    hub.agent.claim()
    assert hub.attention() == []


def test_mail_that_waits_in_a_forgotten_pause_is_noticed(hub):
    lease = hub.take(first := mail())
    lease.do("complete", no_reply="Seen")
    hub.owner.patch(f"/conversations/{lease.conversation}", {"paused": True})
    hub.receive(answer(first))
    hub.after(901)
    assert [(item["kind"], item["reason"]) for item in hub.owner.items("/attention")] == [("task_stalled", "paused")]


def test_a_channel_that_cannot_receive_is_noticed(hub):
    hub.supervise(listening=False)
    until(hub.attention)
    channel = hub.owner.get("/channels/support")
    assert "--smtp" in channel["health"]["detail"]
    assert hub.attention() == [("channel_failing", channel["id"])]
    assert hub.owner.items("/attention")[0]["command"] == "letterlock channel test support"
    hub.supervise(listening=True)
    until(lambda: hub.owner.get("/channels/support")["health"]["proof_at"])
    assert hub.attention() == []


def test_an_item_names_its_command_only_where_that_helps(hub):
    first = hub.take_job()
    second = hub.job(depends_on=[first.id])
    first.do("fail", error="Oops", retry=False)

    commands = {item["subject"]: item["command"] for item in hub.owner.items("/attention")}
    assert commands == {first.id: f"letterlock task retry {first.id}", second: None}


def test_a_dismissal_covers_one_occurrence(hub):
    lease = failed_task(hub)
    (item,) = hub.owner.items("/attention")
    hub.owner.post(f"/attention/{item['id']}/dismiss")
    assert hub.attention() == []
    assert hub.task(lease.id)["state"] == "failed"

    hub.after(1)
    hub.owner.post(f"{lease.path}/retry")
    hub.agent.claim().do("fail", error="Again", retry=False)
    assert hub.attention() == [("task_failed", lease.id)]
    assert hub.owner.refused("POST", f"/attention/{item['id']}/dismiss")["status"] == 404


@pytest.mark.parametrize("order", ["asc", "desc"])
@pytest.mark.parametrize("path", ["/attention", "/events", "/tasks", "/messages", "/conversations"])
def test_paging_yields_each_item_once(hub, path, order):
    hub.owner.patch("/channels/support", {"allow": ["ada@customer.test"]})
    for number in range(5):
        failed_task(hub)
        hub.receive(mail(sender="eve@evil.test"))
        hub.after(0.000123 * (number % 2))
    whole = hub.owner.items(path)

    page = hub.owner.get(path, limit=3, order=order)
    paged = page["items"]
    while page["next"]:
        page = hub.owner.get(path, limit=3, order=order, after=page["next"])
        paged += page["items"]

    assert len(whole) >= 5
    groups = [whole[:5], whole[5:]] if path == "/attention" else [whole]
    assert paged == [item for group in groups for item in (group if order == "asc" else group[::-1])]


def test_decisions_come_before_a_flood_which_is_dismissed_at_once(hub):
    hub.owner.patch("/channels/support", {"allow": ["ada@customer.test"], "policy": {"reply": "hold"}})
    for number in range(3):
        hub.receive(mail(sender=f"stranger{number}@spam.test"))
    hub.after(1)
    failed_task(hub)
    first = hub.take().reply()
    hub.after(1)
    hub.take().do("escalate", reason="A refund.")
    hub.after(1)
    hub.owner.post(f"/outbox/{first['id']}/edit", {"text": "It keeps its place."})

    items = hub.owner.items("/attention")

    kinds = ["action_held", "task_escalated", "task_failed", *["sender_quarantined"] * 3]
    assert [item["kind"] for item in items] == kinds
    assert hub.owner.get("/attention", limit=1, order="desc")["items"] == [items[1]]
    assert hub.owner.get("/attention", kind="sender_quarantined", after=items[2]["id"])["items"] == items[3:]
    for bad in ({}, {"kind": "action_held"}, {"kind": "spam"}, {"kind": "task_failed", "through": "now"}):
        assert hub.owner.refused("POST", "/attention/dismiss", bad)["status"] == 422
    wanted = {"kind": "sender_quarantined"}
    assert hub.owner.post("/attention/dismiss", wanted | {"through": items[4]["id"]}) == {"dismissed": 2}
    assert [hub.owner.post("/attention/dismiss", wanted)["dismissed"] for _ in range(2)] == [1, 0]
    assert hub.owner.items("/attention") == items[:3]
    events = hub.owner.items("/events", type="attention.dismissed")
    assert {each["subject"] for each in events if each["conversation"]} == {item["subject"] for item in items[3:]}


def test_a_failed_send_leaves_once_its_retry_is_delivered(hub):
    lease = hub.take()
    failed = lease.reply()
    lease.do("complete")
    hub.provider.refuse("rcpt", "550 Not today")
    hub.deliver()
    hub.owner.post(f"{lease.path}/retry")
    again = hub.agent.claim()
    again.reply("One moment.", interim=True), hub.deliver()
    again.reply()
    assert hub.attention() == [("action_failed", failed["id"])]

    hub.deliver()

    assert hub.attention() == []


def test_the_ledger_holds_no_free_text(hub):
    lease = hub.take(mail("PRIVATE body", subject="PRIVATE subject", sender="private@customer.test"))
    lease.do("notes", text="PRIVATE note")
    lease.reply("PRIVATE reply")
    hub.provider.refuse("rcpt", "550 PRIVATE refusal")
    hub.deliver()
    lease.do("fail", error="PRIVATE error", retry=False)

    events = hub.owner.items("/events")
    assert {"action.failed", "task.failed", "task.noted"} <= {event["type"] for event in events}
    assert "private" not in repr(events).lower()


def test_a_customer_behind_a_task_that_was_put_off_is_noticed_but_a_job_is_not(hub):
    lease = hub.take()
    lease.do("release", delay=7 * 86_400)
    hub.owner.post("/tasks", {"agent": "triage"})
    hub.agent.claim().do("release", delay=7 * 86_400)
    hub.after(901)
    assert hub.attention() == [("task_stalled", lease.id)]


def test_an_agent_cannot_make_a_customer_vanish_by_cancelling(hub):
    by_its_agent, by_a_person = hub.take(), hub.take()
    hub.agent.post(f"{by_its_agent.path}/cancel")
    hub.owner.post(f"{by_a_person.path}/cancel")
    assert hub.attention() == [("task_unanswered", by_its_agent.id)]


def test_a_dismissed_unanswered_task_stays_dismissed_when_another_comes_up(hub):
    for _ in range(2):
        lease = hub.take()
        action = lease.reply("Never sent")
        lease.do("complete")
        hub.owner.post(f"/outbox/{action['id']}/cancel")
        (item,) = hub.owner.items("/attention")
        assert (item["kind"], item["subject"]) == ("task_unanswered", lease.id)

        hub.owner.post(f"/attention/{item['id']}/dismiss")

        assert hub.attention() == []
        hub.after(1)
