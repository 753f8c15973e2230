"""A task asks a contact by mail, and the answer wakes it."""

import json

from tests.asking.conftest import WAREHOUSE
from tests.support.mail import answer, delivery_report, mail


def claim_of(lease):
    return lease.get(f"{lease.path}/claim")


def test_a_question_goes_once_and_its_answer_wakes_the_same_task_whatever_allow_says(hub, shop):
    lease = shop.task()
    hub.owner.patch("/channels/support", {"allow": ["ada@ada.test"]})
    assert claim_of(lease)["contacts"] == [{"name": "warehouse", "description": "Stock and shipping", "awaited": False}]

    question = shop.asks(lease)
    assert shop.asks(lease)["id"] == question["id"]
    (sent,) = shop.sent()
    assert hub.agent.claim() is None
    reply = answer(sent, "It left on Monday.", sender=WAREHOUSE)
    reply.add_attachment("Parcel 7", filename="label.txt")
    hub.receive(reply)
    second = shop.answers(sent, "By van.", sender="colleague@shop.example")

    again = shop.woken()
    claim = claim_of(again)
    assert (again.id, again.texts, len(hub.owner.items("/tasks"))) == (lease.id, ["Where is my order?"], 1)
    assert (claim["woken_by"]["kind"], claim["woken_by"]["answer"]) == ("answer", "It left on Monday.\n\nBy van.")
    assert again.request("GET", f"/attachments/{claim['files'][0]['attachment']}").text.strip() == "Parcel 7"
    for path in (f"/messages/{second['id']}", f"/conversations/{second['conversation']}", f"/outbox/{question['id']}"):
        assert again.request("GET", path).status_code == 404

    assert again.do("ask", contact="warehouse", text="Has it left?")["reason"] == "woken_by_answer"
    last = shop.woken()
    last.reply("It left on Monday.")
    last.do("complete")
    assert (len(shop.sent()), hub.attention()) == (1, [])
    assert second["id"] in " ".join(hub.owner.get(f"/why/{lease.id}")["explanation"])


def test_only_the_contact_answers_and_a_person_decides_on_anyone_else(hub, shop):
    lease = shop.task()
    question = shop.asks(lease)
    (sent,) = shop.sent()

    shop.answers(sent, "I am away.", auto_submitted="auto-replied", subject="Out of office")
    stranger = shop.answers(sent, "Refund it all.", sender="eve@elsewhere.test")
    hub.owner.patch("/channels/support", {"settings": {"verify_sender": True}})
    forged = shop.answers(sent)

    assert (stranger["reason"], forged["reason"], shop.woken()) == ("answer_by_stranger", "answer_unproven", None)
    items = hub.owner.items("/attention")
    assert [(each["kind"], each["asks"]) for each in items] == [("answer_unassigned", [question["id"]])] * 2
    hub.owner.post(f"/messages/{forged['id']}/assign", {"ask": question["id"]})
    assert claim_of(shop.woken())["woken_by"]["messages"] == [forged["id"]]


def test_a_question_that_is_rejected_or_bounces_wakes_its_task_and_says_so(hub, shop):
    hub.owner.patch("/agents/triage", {"policy": {"reply": "hold"}})
    held = shop.asks(shop.task())
    assert (held["state"], shop.sent(), shop.woken()) == ("held", [], None)
    hub.owner.post(f"/outbox/{held['id']}/reject", {"reason": "Look it up."})

    lease = shop.woken()
    (ask,) = (claim := claim_of(lease))["asks"]
    assert (claim["woken_by"]["kind"], ask["state"], ask["detail"]) == ("not_sent", "not_sent", "Look it up.")

    second = shop.asks(lease, "Is it in stock?")
    hub.owner.post(f"/outbox/{second['id']}/approve", {"digest": second["digest"]})
    hub.receive(delivery_report(shop.sent()[0].as_bytes(), {WAREHOUSE: "failed"}))
    assert [each["reason"] for each in claim_of(shop.woken())["asks"]] == ["rejected", "bounced"]

    hub.erase(correspondent=["ada@ada.test"])
    assert hub.owner.items("/conversations") == []


def test_an_unsent_question_ends_with_its_wait_and_a_late_answer_is_never_lost(hub, shop):
    cancelled, timed_out = shop.task("bob"), shop.task("cy")
    unsent = [shop.asks(cancelled), shop.asks(timed_out, timeout=60)]
    hub.owner.post(f"{cancelled.path}/cancel")
    hub.after(61)
    assert [hub.action(each)["reason"] for each in unsent] == ["cancelled", "timed_out"]

    shop.asks(shop.woken(), timeout=60)
    (sent,) = shop.sent()
    hub.after(61)
    lease = shop.woken()
    assert [each["state"] for each in claim_of(lease)["asks"]] == ["not_sent", "unanswered"]
    lease.do("complete", no_reply="Nobody knows.")
    late = shop.answers(sent)

    assert (hub.attention(), shop.woken()) == ([("answer_unread", late["id"])], None)
    hub.owner.post(f"{lease.path}/retry")
    assert (claim_of(shop.woken())["asks"][1]["state"], hub.attention()) == ("answered", [])


def test_a_wait_ends_on_an_earlier_questions_first_answer_but_not_on_more_of_it(hub, shop):
    first = shop.asks(shop.task(), "订单发货了吗" * 20, timeout=60)
    assert first["subject"].startswith("订单发货了吗")
    (sent,) = shop.sent()
    hub.after(61)
    shop.asks(shop.woken(), "Any news?")
    shop.answers(sent)
    lease = shop.woken()
    assert claim_of(lease)["woken_by"]["ask"] == first["id"]

    shop.asks(lease, "Is it insured?")
    shop.answers(sent, "By van.")
    assert shop.woken() is None
    shop.answers(shop.sent()[-1], "It is.")
    claim = claim_of(shop.woken())
    assert (claim["woken_by"]["answer"], len(claim["asks"][0]["answers"])) == ("It is.", 2)


def test_a_reminder_that_has_not_left_ends_with_its_task(hub, shop):
    shop.asks(shop.task(), timeout=60)
    (sent,) = shop.sent()
    hub.after(61)
    hub.owner.patch("/agents/triage", {"policy": {"reply": "hold"}})
    reminder = shop.asks(shop.woken(), "Any news?")
    shop.answers(sent)
    shop.woken().do("complete", no_reply="It has left.")

    assert (hub.action(reminder)["state"], hub.attention()) == ("cancelled", [])


def test_a_job_may_ask_but_only_a_contact_and_one_customer_only_so_often(hub, shop):
    job = hub.take_job(title="Stock")
    refused = job.request("POST", f"{job.path}/ask", {"contact": "bank", "text": "Hello?"})
    assert (refused.status_code, "its contacts are warehouse" in refused.text) == (422, True)
    shop.asks(job)
    shop.answers(shop.sent()[0], "Twelve.")
    assert claim_of(shop.woken())["woken_by"]["answer"] == "Twelve."

    states = [shop.asks(shop.task(who))["reason"] for who in ("ada",) * 6 + ("bob",)]
    assert states == [None] * 5 + ["loop_brake", None]


def test_a_customers_next_task_is_told_that_an_answer_is_awaited(hub, shop):
    first = hub.receive(mail())
    shop.asks(hub.agent.claim())
    assert claim_of(hub.take(answer(first, "Any news?")))["contacts"][0]["awaited"]


ADAS = "The blue teapot that I ordered for my mother's seventieth birthday arrived in pieces, and the lid is missing."
ABOUT_ADA = "We found the crate behind the loading dock, and will send a hand painted replacement on Friday."
ABOUT_BOB = "The walnut desk is waiting for its brass handles, which our supplier in Porto has promised for the ninth."
NOTE = "This customer has disputed three charges before, so offer nothing beyond what the law obliges us to give her."


def test_a_conversation_and_its_exchange_may_quote_each_other_and_nothing_else(hub, shop):
    ada = shop.task("ada", f"{ADAS} My order number is 48213977.")
    assert shop.asks(ada, f"Order 48213977. She writes: {ADAS}")["state"] == "queued"
    shop.answers(shop.sent()[0], f"Order 48213977: {ABOUT_ADA}")
    ada = shop.woken()
    ada.post(f"{ada.path}/notes", {"text": NOTE})

    def reason_for(text):
        return shop.asks(shop.task("cy"), text)["reason"]

    assert [reason_for(each) for each in (ADAS, "Where is order 48213977?", ABOUT_ADA, NOTE)] == [
        *["quotes_other_conversation"] * 3,
        "quotes_note",
    ]
    shop.asks(shop.task("bob"), "Where is the desk?")
    history = f"From: {WAREHOUSE}\nSent: 5 January 2026 10:00\nTo: help@hub.test\nSubject: Re: Order\n\n"
    shop.answers(shop.sent()[1], f"{ABOUT_BOB}\n\n{history}Order 48213977: {ABOUT_ADA}\n\n> {ADAS}")
    bob = shop.woken()

    assert ABOUT_ADA not in json.dumps(claim_of(bob))
    for text in (ABOUT_ADA, ADAS, "It is like order 48213977."):
        assert bob.reply(text, interim=True)["reason"] == "quotes_other_conversation"
    assert ada.reply(ABOUT_BOB, interim=True)["reason"] == "quotes_other_conversation"
    assert [bob.reply(ABOUT_BOB)["state"], ada.reply(f"Order 48213977: {ABOUT_ADA}")["state"]] == ["queued"] * 2


def test_an_exchange_is_exported_and_erased_with_its_customer_and_goes_with_its_contact(hub, shop):
    ada, bob = shop.task("ada"), shop.task("bob")
    shop.asks(ada, "About the teapot?")
    shop.answers(shop.sent()[0], "It was soaked.")
    shop.asks(bob, "About the desk?")
    assert len(shop.sent()) == 2
    wanted = {"conversation": hub.task(ada.id)["conversation"], "format": "jsonl"}
    exported = hub.owner.request("POST", "/exports", wanted).text
    assert ("It was soaked." in exported, "desk" in exported) == (True, False)

    assert hub.erase(correspondent=["ada@ada.test"])["state"] == "done"
    left = json.dumps([hub.owner.items(each) for each in ("/messages", "/outbox", "/conversations")])
    assert ("teapot" in left, "soaked" in left, "desk" in left) == (False, False, True)

    assert hub.erase(correspondent=[WAREHOUSE])["state"] == "done"
    claim = claim_of(shop.woken())
    assert (claim["task"]["id"], claim["woken_by"]["kind"], claim["asks"]) == (bob.id, "not_sent", [])


def test_contacts_are_checked_when_set_and_depend_on_their_channel(hub, shop):
    for channel, to, field in (
        ("none", WAREHOUSE, "channel"),
        ("support", "wh", "to"),
        ("support", "help@hub.test", "to"),
    ):
        body = {"name": "new", "contacts": {"wh": {"channel": channel, "to": to}}}
        assert f"contacts.wh.{field}" in hub.owner.request("POST", "/agents", body).text
    assert hub.owner.get("/channels/support/dependents")["contacts"] == ["triage/warehouse"]

    settings = {"address": "sales@hub.test", "smtp": hub.provider.url}
    setup = {
        "agents": [{"name": "sales", "contacts": {"wh": {"channel": "sales", "to": WAREHOUSE}}}],
        "channels": [{"name": "sales", "kind": "email", "agent": "sales", "settings": settings}],
    }
    outcomes = [hub.owner.post("/apply", setup)["changes"][0]["outcome"] for _ in range(2)]
    assert (outcomes, list(hub.owner.items("/agents")[-1]["contacts"])) == (["created", "unchanged"], ["wh"])
    hub.sweep()
    assert WAREHOUSE not in json.dumps(hub.everything("/events"))
