"""A call that needs approval is stored, made once when a person approves it, and answered from the store afterwards."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from letterlock_outbox.via import holding, making
from tests.support.service import SECRET, Service


@pytest.fixture
def shop(hub):
    with Service() as service:
        service.connect(hub.owner)
        yield service


def order(lease, headers=None, path="/orders", **content):
    headers = {"Authorization": f"Bearer {lease.token}", **(headers or {})}
    return lease.http.post(f"/v1/via/shop{path}", headers=headers, **(content or {"json": {"item": 7, "count": 2}}))


def held(lease, **options):
    answer = order(lease, **options)
    assert (answer.status_code, answer.json()["code"]) == (409, "approval_required"), answer.text
    return answer.json()["id"]


def approve(hub, call_id, by=None):
    return (by or hub.owner).post(f"/calls/{call_id}/approve", {"digest": hub.owner.get(f"/calls/{call_id}")["digest"]})


def standing(hub, call_id):
    call = hub.owner.get(f"/calls/{call_id}")
    return call["state"], call["reason"]


def test_an_approved_call_is_made_once_and_its_task_gets_the_answer(hub, shop):
    shop.answer({"order": 1, "key": SECRET}, 201, {"Location": f"{shop.url}/orders/1"})
    lease = hub.take_job()
    with ThreadPoolExecutor(4) as pool:
        (call_id,) = set(pool.map(lambda _: held(lease, headers={"If-Match": "v1"}), range(4)))
    call = hub.owner.get(f"/calls/{call_id}")
    assert (call["method"], call["url"], call["credential"]) == ("POST", f"{shop.url}/orders", "shared")
    assert (call["body"], call["headers"]["if-match"]) == ('{"item":7,"count":2}', "v1")
    assert hub.attention() == [("call_held", call_id)]
    assert lease.do("wait", call=call_id)["state"] == "waiting"
    assert hub.owner.request("POST", f"/calls/{call_id}/approve", {"digest": "other"}).json()["code"] == "stale_digest"
    hub.deliver()
    assert shop.requests == []

    approve(hub, call_id), approve(hub, call_id)
    assert hub.standing(lease.id)[0] == "waiting"
    hub.deliver()
    claim = hub.agent.post("/tasks/claim", {})
    assert (claim["woken_by"]["kind"], claim["woken_by"]["call"]["status"]) == ("call", 201)
    assert [(each["id"], each["state"]) for each in claim["calls"]] == [(call_id, "sent")]
    again = hub.api(claim["token"])
    kept = order(again, {"If-Match": "v1"})
    assert (kept.status_code, kept.json()) == (201, {"order": 1, "key": "*" * len(SECRET)})
    assert (kept.headers["letterlock-kept"], kept.headers["letterlock-call"]) == ("true", call_id)
    assert kept.headers["location"].endswith("/v1/via/shop/orders/1")
    assert again.get(f"/calls/{call_id}")["answer"] == kept.text
    assert hub.agent.get(f"/calls/{call_id}")["answer"] is None
    assert again.post(f"/tasks/{lease.id}/wait", {"call": call_id})["reason"] == "woken_by_call"
    hub.deliver()
    (made,) = shop.requests
    assert (made.body.decode(), made.headers["if-match"]) == (call["body"], "v1")
    assert made.headers["authorization"] == f"Bearer {SECRET}"
    assert hub.attention() == []

    hub.sweep()
    events = hub.owner.items("/events", subject=call_id)
    assert [each["type"].removeprefix("call.") for each in events] == [
        "requested",
        "held",
        "approved",
        "sending",
        "sent",
    ]
    assert all(each["data"]["task"] == lease.id for each in events)
    assert hub.owner.items("/events", type="action.*") == []


def test_a_held_call_is_no_reply(hub, shop):
    lease = hub.take()
    call_id = held(lease)
    digest = hub.owner.get(f"/calls/{call_id}")["digest"]
    assert hub.owner.items("/outbox") == hub.agent.items("/outbox") == []
    assert len(hub.owner.items("/conversations")) == 1
    for verb, body in {"approve": {"digest": digest}, "edit": {"text": "x"}, "cancel": {}, "retract": {}}.items():
        assert hub.owner.request("POST", f"/outbox/{call_id}/{verb}", body).status_code == 404
    assert lease.request("POST", f"{lease.path}/complete", {}).json()["code"] == "reply_owed"
    assert hub.take_job().request("GET", f"/calls/{call_id}").status_code == 404


def test_a_repeat_is_known_whatever_a_client_varies_and_can_be_meant(hub, shop):
    lease = hub.take_job()
    first = held(lease)
    varied = {"X-Stainless-Retry-Count": "2", "Idempotency-Key": "k2", "X-Request-Id": "9", "User-Agent": "curl"}
    varied |= {"Traceparent": "00-1", "Content-Type": "application/json; charset=UTF-8"}
    assert held(lease, headers=varied, content=b'{ "count": 2, "item": 7 }') == first
    upload = held(lease, files={"file": b"words"})
    assert held(lease, files={"file": b"words"}) == upload
    others = [
        held(lease, json={"item": "7", "count": 2}),
        held(lease, path="/orders?gift=1"),
        held(lease, headers={"Stripe-Account": "other"}),
        held(lease, files={"file": b"other words"}),
        held(hub.take_job()),
        meant := held(lease, headers={"Letterlock-Again": "2"}),
    ]
    assert len({first, upload, *others}) == 8
    approve(hub, meant)
    hub.deliver()
    assert "letterlock-again" not in shop.last.headers
    hub.owner.call("PATCH", "/connections/shop", {"rules": [{"then": "allow"}]})
    assert order(lease, {"Letterlock-Again": "2"}).headers["letterlock-kept"] == "true"
    assert (held(lease), len(shop.requests)) == (first, 1)


def test_a_rejection_stands_but_a_cancelled_call_can_be_asked_for_again(hub, shop):
    lease = hub.take_job()
    lease.post(f"/calls/{(first := held(lease))}/cancel")
    second = held(lease)
    assert second != first
    lease.do("wait", call=second)
    hub.owner.post(f"/calls/{second}/reject", {"reason": "Too many."})
    claim = hub.agent.post("/tasks/claim", {})
    assert claim["woken_by"]["call"]["detail"] == "Too many."
    refusal = order(hub.api(claim["token"]))
    assert (refusal.status_code, refusal.json()["code"], refusal.json()["id"]) == (403, "call_rejected", second)
    assert "Too many." in refusal.json()["detail"]


def test_a_lost_answer_is_unknown_until_a_person_decides(hub, shop):
    shop.hang_up()
    lease = hub.take_job(time_limit=86400)
    approve(hub, call_id := held(lease))
    hub.deliver()
    assert order(lease).json()["code"] == "call_unknown"
    for _ in range(3):
        hub.after(700)
        hub.deliver()
    assert (len(shop.requests), hub.attention()[0]) == (1, ("call_unknown", call_id))
    shop.answer()
    hub.owner.post(f"/calls/{call_id}/resolve", {"outcome": "resend"})
    hub.deliver()
    assert (len(shop.requests), standing(hub, call_id)[0]) == (2, "sent")


def test_a_service_that_is_down_is_tried_again_for_an_hour(hub):
    with Service() as gone:
        gone.connect(hub.owner)
    lease = hub.take_job()
    approve(hub, call_id := held(lease))
    lease.do("wait", call=call_id)
    for _ in range(2):
        hub.deliver()
        hub.after(30)
    assert (standing(hub, call_id), hub.owner.get(f"/calls/{call_id}")["tries"]) == (("queued", "connection_failed"), 2)
    hub.after(3600)
    assert hub.attention() == [("call_failed", call_id)]
    assert held(hub.agent.claim()) not in (call_id, None)
    assert [kind for kind, _ in hub.attention()] == ["call_held"]


def _change(**fields):
    return lambda hub: hub.owner.call("PATCH", "/connections/shop", fields)


LAPSES = {
    "connection_deleted": lambda hub: hub.owner.call("DELETE", "/connections/shop"),
    "connection_changed": lambda hub: _change(url=hub.owner.get("/connections/shop")["url"] + "/v2", secret=SECRET)(
        hub
    ),
    "policy_denied": _change(rules=[{"then": "deny"}]),
    "policy_denied by agents": _change(agents=[]),
    "no_credential": _change(secret=None),
    "credential_changed": lambda hub: hub.owner.call(
        "PUT", "/connections/shop/credentials/ada", {"secret": "ada-9f8e7d6c"}
    ),
    "responsible_changed": lambda hub: hub.owner.call("DELETE", "/operators/ada"),
    "approver_deleted": lambda hub: hub.owner.call("DELETE", "/operators/bob"),
}


@pytest.mark.parametrize("lapse", LAPSES)
def test_the_authority_is_checked_again_when_the_call_is_made(hub, shop, lapse):
    hub.add_operator("ada", "reviewer").post("/tasks", {"agent": "triage"})
    approve(hub, call_id := held(hub.agent.claim()), hub.add_operator("bob", "reviewer"))
    LAPSES[lapse](hub)
    hub.deliver()
    assert standing(hub, call_id) == ("held" if lapse == "approver_deleted" else "failed", lapse.split()[0])
    assert shop.requests == []


def test_cancelling_a_task_cancels_its_unsent_calls(hub, shop):
    lease = hub.take_job()
    undecided, approved = held(lease), held(lease, path="/refunds")
    approve(hub, approved)
    hub.owner.post(f"{lease.path}/cancel")
    hub.deliver()
    assert standing(hub, undecided) == standing(hub, approved) == ("cancelled", "cancelled")
    assert (shop.requests, hub.attention()) == ([], [])


def test_what_is_held_and_kept_has_limits(hub, shop):
    lease = hub.take_job()
    assert order(lease, content=b" " * (holding.LARGEST_BODY + 1)).status_code == 413
    calls = [held(lease, content=bytes([255, number])) for number in range(holding.MOST_UNDECIDED)]
    assert order(lease).json()["code"] == "limit_reached"
    assert hub.owner.get(f"/calls/{calls[0]}")["body_encoding"] == "base64"
    shop.answer(b"x" * (making.LARGEST_ANSWER + 1))
    approve(hub, calls[0])
    hub.deliver()
    kept = order(lease, content=bytes([255, 0]))
    assert (len(kept.content), kept.headers["letterlock-cut"]) == (making.LARGEST_ANSWER, "true")
    assert lease.request("POST", f"{lease.path}/wait", {"call": "cal_none"}).status_code == 404
