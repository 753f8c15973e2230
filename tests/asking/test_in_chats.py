"""One direct chat with a contact holds several exchanges."""

import pytest

from letterlock_connectors.testing import WritesReplies
from tests.support.chat import MEDIA, listening, shown
from tests.support.waiting import until


@pytest.fixture(params=MEDIA[1:])
def chat(request, hub, shop):
    """User 1 is the contact."""
    for provider in listening(hub, request.param):
        hub.add_channel("support", "help@hub.test")
        sender = says(hub, provider.say, "Hello.")["sender"]["address"]
        hub.agent.claim().do("complete", no_reply="A greeting.")
        shop.contact("chat", f"user:{sender}" if request.param == "discord" else sender)
        yield provider


def says(hub, how, text, **where):
    before = len(hub.owner.items("/messages", direction="in"))
    how(text, **where)
    until(lambda: len(hub.owner.items("/messages", direction="in")) > before)
    return hub.owner.items("/messages", direction="in")[-1]


def answer_to(lease):
    """Without the question, which some providers quote."""
    return lease.id, lease.get(f"{lease.path}/claim")["woken_by"]["answer"].rpartition("?")[2].strip()


def test_a_reply_or_a_lone_question_decides_and_otherwise_a_person(hub, shop, chat):
    hub.owner.patch("/channels/chat", {"allow": []})
    ada, bob, cy = (shop.task(each) for each in ("ada", "bob", "cy"))
    questions = [shop.asks(lease, f"Order {number}?")["id"] for number, lease in enumerate((ada, bob, cy))]
    assert shown(hub, chat) == ["Order 0?", "Order 1?", "Order 2?"]

    unclear = says(hub, chat.say, "Shipped.")
    (item,) = hub.owner.items("/attention")
    assert (item["kind"], item["asks"], hub.agent.claim()) == ("answer_unassigned", questions, None)
    hub.owner.post(f"/messages/{unclear['id']}/assign", {"ask": questions[0]})
    assert answer_to(shop.woken()) == (ada.id, "Shipped.")

    if isinstance(chat, WritesReplies):
        says(hub, chat.reply, "Lost.", post=1)
    else:
        hub.owner.post(f"/messages/{says(hub, chat.say, 'Lost.')['id']}/assign", {"ask": questions[1]})
    assert answer_to(shop.woken()) == (bob.id, "Lost.")

    hub.after(30)
    assert says(hub, chat.say, "!new")["ask"] is None
    says(hub, chat.say, "Tomorrow.")
    says(hub, chat.say, "By van.")
    assert answer_to(shop.woken()) == (cy.id, "Tomorrow.\n\nBy van.")

    hub.after(30)
    assert says(hub, chat.say, "And now I want something.")["reason"] == "not_allowed"
    hub.erase(correspondent=["ada@ada.test"])
    texts = [each["text"] for each in hub.owner.items("/messages", channel="chat")]
    assert ({"Order 0?", "Shipped."} & set(texts), "Lost." in " ".join(texts)) == (set(), True)


def test_a_stop_cancels_the_question_and_a_contacts_own_task_makes_a_message_unclear(hub, shop, chat):
    says(hub, chat.say, "Where is it?", chat=2)
    question = shop.asks(hub.agent.claim())
    says(hub, chat.say, "stop", chat=2)
    assert hub.action(question)["reason"] == "stopped"

    says(hub, chat.say, "Order me a desk.")
    own = hub.agent.claim()
    shop.asks(shop.task())
    shown(hub, chat)
    unclear = says(hub, chat.say, "A walnut one.")
    assert unclear["reason"] == "answer_ambiguous"
    hub.owner.post(f"/messages/{unclear['id']}/admit")
    assert [each["text"] for each in own.do("heartbeat")["newer"]] == ["A walnut one."]


def test_a_contact_whom_their_own_task_asked_is_heard_again_once_it_has_ended(hub, shop, chat):
    says(hub, chat.say, "Order me a desk.")
    shop.asks(hub.agent.claim(), "Which wood?")
    shown(hub, chat)
    assert [says(hub, chat.say, each)["reason"] for each in ("Walnut.", "Oiled.")] == ["answer"] * 2
    shop.woken().do("complete", no_reply="Ordered.")

    assert says(hub, chat.say, "And a chair.")["reason"] is None
    shop.asks(shop.woken(), "Which colour?", timeout=60)
    shown(hub, chat)
    hub.after(61)
    shop.woken().do("complete", no_reply="No answer.")
    assert (says(hub, chat.say, "What time is it?")["reason"], hub.attention()) == (None, [])
