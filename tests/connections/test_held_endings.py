"""No held call is left for nobody: a task cannot walk away from its push, and a bad answer reaches a person."""

import json

from letterlock_client import Client
from tests.connections.test_held import approve, held, order, shop, standing

__all__ = ["shop"]

RECEIVE_PACK = "/shop.git/git-receive-pack"


def packets(*lines):
    return b"".join(b"%04x%s" % (len(line) + 4, line.encode()) for line in lines) + b"0000"


def push(new="2b", refs=("main",)):
    first, *others = (f"{'1a' * 20} {new * 20} refs/heads/{ref}" for ref in refs)
    return {"path": RECEIVE_PACK, "content": packets(f"{first}\0 report-status", *others)}


def test_a_task_is_not_completed_while_it_owes_a_push(hub, shop):
    lease = hub.take_job()
    amended, other = held(lease, **push("3c")), held(lease, **push(refs=["other"]))
    refusal = lease.refused("POST", f"{lease.path}/complete", {})
    assert (refusal["code"], f"task wait --call {amended}" in refusal["detail"]) == ("push_owed", True)
    lease.post(f"/calls/{other}/cancel")
    approve(hub, amended), approve(hub, held(lease, **push()))
    assert "push the same commits again" in lease.refused("POST", f"{lease.path}/complete", {})["detail"]

    shop.answer(packets("unpack ok", "ok refs/heads/main"))
    assert order(lease, **push()).status_code == 200
    assert lease.do("complete")["state"] == "done"
    assert (standing(hub, amended), len(shop.requests)) == (("cancelled", "superseded"), 1)


def test_nobody_is_asked_to_approve_the_push_of_a_task_that_has_ended(hub, shop):
    lease = hub.take_job()
    undecided, approved, call_id = held(lease, **push()), held(lease, **push(refs=["other"])), held(lease)
    approve(hub, approved)
    hub.sweep()
    assert standing(hub, undecided)[0] == "held"
    lease.do("fail", error="No more.", retry=False)
    hub.sweep()
    assert (standing(hub, undecided), standing(hub, approved)) == (
        ("cancelled", "task_ended"),
        ("failed", "task_ended"),
    )
    assert set(hub.attention()) == {("task_failed", lease.id), ("call_failed", approved), ("call_held", call_id)}
    assert "Its task has failed" in hub.owner.get(f"/calls/{call_id}")["detail"]


def test_a_push_that_is_declined_in_part_says_so(hub, shop):
    lease, both = hub.take_job(), push(refs=["main", "draft"])
    approve(hub, call_id := held(lease, **both))
    shop.answer(packets("unpack ok", "ng refs/heads/main protected", "ok refs/heads/draft"))
    order(lease, **both), lease.request("GET", "/via/shop/")  # A result is committed with the next call, at the latest.
    assert (standing(hub, call_id), hub.attention()) == (("sent", "partly_refused"), [("call_refused", call_id)])
    assert "declined refs/heads/main protected" in hub.owner.get(f"/why/{call_id}")["explanation"][0]


def test_an_error_status_that_its_task_never_read_reaches_a_person(hub, shop):
    shop.answer(status=422)
    lease = hub.take_job()
    repeated, awaited, unread, late = (held(lease, path=f"/{number}") for number in range(4))
    for call_id in (repeated, awaited, unread):
        approve(hub, call_id), hub.deliver()
    assert order(lease, path="/0").status_code == 422
    lease.do("wait", call=awaited)
    assert hub.attention() == [("call_held", late)]
    hub.agent.claim().do("complete")
    approve(hub, late), hub.deliver()
    assert sorted(hub.attention()) == [("call_refused", unread), ("call_refused", late)]
    hub.owner.post(f"/attention/{hub.owner.items('/attention')[0]['id']}/dismiss")
    assert hub.attention() == [("call_refused", late)]


def test_a_conversations_export_has_the_events_of_its_jobs_calls(hub, shop):
    lease = hub.take()
    lease.post("/tasks", {"agent": "triage"})
    call_id = held(hub.agent.claim())
    export = hub.owner.request("POST", "/exports", {"format": "jsonl", "conversation": lease.conversation})
    events = [each["data"] for each in map(json.loads, export.text.splitlines()) if each["type"] == "event"]
    assert [each["type"] for each in events if each["subject"] == call_id] == ["call.requested", "call.held"]


def test_the_typed_client_decides_cancels_and_resolves(hub, shop):
    lease = hub.take_job()
    for number in range(3):
        held(lease, path=f"/{number}")
    shop.hang_up()
    with Client(hub.url, hub.owner.token) as owner:
        first, second, third = owner.calls(state="held").items
        assert (owner.reject_call(first, "No.").detail, owner.cancel_call(second).state) == ("No.", "cancelled")
        owner.approve_call(owner.call(third.id)), hub.deliver()
        assert owner.resolve_call(third, "sent").state == "sent"


def test_a_get_that_a_rule_holds_may_write_and_is_not_made_twice(hub, shop):
    hub.owner.patch("/connections/shop", {"rules": [{"path": "/send", "then": "hold"}]})
    shop.hang_up()
    approve(hub, call_id := hub.take_job().refused("GET", "/via/shop/send")["id"])
    for _ in range(2):
        hub.deliver(), hub.after(30)
    assert (standing(hub, call_id), len(shop.requests)) == (("unknown", "answer_lost"), 1)


def test_a_retried_task_may_ask_again_for_what_the_service_refused(hub, shop):
    lease, asked = hub.take_job(), {}
    for status in (201, 429, 500):
        shop.answer(status=status)
        asked[status] = held(lease, path=f"/{status}")
        approve(hub, asked[status]), hub.deliver()
        assert order(lease, path=f"/{status}").status_code == status
    lease.do("fail", error="Too many requests.", retry=False)
    hub.owner.post(f"{lease.path}/retry")
    lease = hub.agent.claim()
    assert [order(lease, path=f"/{status}").status_code for status in asked] == [201, 409, 500]
    shop.answer()
    approve(hub, held(lease, path="/429")), hub.deliver()
    assert (order(lease, path="/429").status_code, len(shop.requests)) == (200, 4)
