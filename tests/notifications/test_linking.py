"""A code links its sender to an operator: once, for ten minutes, and only as a whole direct message."""

import pytest

from letterlock_connectors.imessage.testing.provider import phone
from tests.erasure.marked import rows
from tests.support.mail import mail


def refusals(hub):
    hub.sweep()
    return [event["data"]["reason"] for event in hub.owner.items("/events", type="channel.link_refused")]


def test_a_code_links_once_whatever_allow_says_and_leaves_no_message(unlinked):
    desk, hub = unlinked, unlinked.hub
    hub.owner.patch("/channels/chat", {"allow": ["12345"]})
    issued = desk.ann.post("/operators/ann/link")
    assert issued["channels"] == ["chat"]

    (welcome,) = desk.say(f" `{issued['code'].lower().replace('-', chr(0x2013))}`\n")

    assert "linked as ann" in welcome.text
    assert [(link["channel"], link["decides"]) for link in desk.links()] == [("chat", True)]
    assert "expired or was used" in desk.say(issued["code"], chat=2)[-1].text
    assert len(desk.links()) == 1
    for path in ("/messages", "/tasks", "/conversations", "/attention", "/outbox"):
        assert hub.owner.items(path) == [], path
    assert issued["code"][-14:] not in str([rows(hub.store, name) for name in ("link_codes", "events", "actions")])


def test_a_code_ends_after_ten_minutes_or_with_its_token_or_on_unlinking(unlinked):
    desk, hub = unlinked, unlinked.hub
    late = desk.code()
    hub.after(601)
    desk.say(late)
    withdrawn = desk.code()
    desk.ann.delete("/operators/ann/link")
    desk.say(withdrawn)
    rotated = desk.code()
    hub.owner.post("/operators/ann/rotate")
    desk.say(rotated)
    assert desk.links() == []
    assert hub.owner.items("/tasks") == []


def test_wrong_guesses_lock_their_sender_out_in_silence_and_nobody_else(unlinked):
    desk, code = unlinked, unlinked.code()
    for guess in range(5):
        desk.say(f"LETTERLOCK-AAAA-BBBB-000{guess}", chat=2)
    assert desk.say(code, chat=2) == []
    assert refusals(desk.hub) == ["wrong_code"] * 5 + ["too_many_guesses"]
    assert [post.chat for post in desk.say(code)] == [1]
    desk.hub.after(601)
    assert desk.say(desk.code("owner"), chat=2)[-1].chat == 2


def test_a_code_among_other_words_reaches_no_agent_and_one_in_a_group_is_void(unlinked):
    desk, code = unlinked, unlinked.code()
    assert "Send the code alone" in desk.say(f"Here it is: {code}")[-1].text
    desk.arriving(desk.provider.write, -100, text=code, **{"from": {"id": 1001, "is_bot": False, "first_name": "Ann"}})
    assert "expired or was used" in desk.say(code)[-1].text
    assert refusals(desk.hub) == ["not_alone", "not_direct", "wrong_code"]
    assert desk.links() == desk.hub.owner.items("/messages") == []

    theirs = ["LINK-2024-0001-7788", "订单还没到 LETTERLOCK-2024-0001-7788 请退款"]
    for text in theirs:
        desk.say(text)
    assert [message["text"] for message in desk.hub.owner.items("/messages", status="accepted")] == theirs


def test_a_code_that_came_by_mail_is_void(unlinked):
    code = unlinked.code()
    unlinked.hub.receive(mail(code))
    unlinked.say(code)
    assert unlinked.links() == []


def test_a_code_of_another_workspace_links_nobody(unlinked):
    other = unlinked.hub.add_workspace("other")
    assert unlinked.say(other.post(f"/operators/{other.get('/me')['name']}/link")["code"]) == []
    assert rows(unlinked.hub.store, "operator_links") == []


def test_an_sms_cannot_link(imessage):
    imessage.hub.owner.patch("/channels/chat", {"settings": {"trust_sms": True}})
    assert imessage.arriving(imessage.provider.write, imessage.code(), sender=phone(1), service="SMS") == []
    assert (imessage.links(), refusals(imessage.hub)) == ([], ["not_verified"])


@pytest.mark.parametrize(
    "ending",
    [("DELETE", "/operators/ann/links/chat"), ("POST", "/operators/ann/rotate"), ("DELETE", "/operators/ann")],
    ids=["unlinking", "rotating", "deleting"],
)
def test_an_ended_link_decides_nothing_and_is_told_nothing_more(desk, ending):
    held = desk.hold()
    desk.told()
    desk.hold(sender="bob@customer.test")
    desk.hub.notify()  # Its notification is queued.

    desk.hub.owner.call(*ending)

    assert "not the one that is linked" in desk.click("Approve")
    assert [post.text for post in desk.reply("Be nicer.")[2:]] == ["Nothing was done, since this chat is not linked."]
    assert desk.hub.action(held)["state"] == "held"
    assert desk.hub.agent.claim() is None


def test_a_new_link_takes_the_place_of_the_operators_old_one(desk):
    desk.link(chat=2)
    desk.hold()
    assert [post.chat for post in desk.told()] == [1, 2, 2]


def test_only_an_owner_touches_anothers_links_and_a_viewer_names_no_address(desk):
    viewer = desk.hub.add_operator("vic", "viewer")
    assert desk.ann.refused("POST", "/operators/owner/link")["code"] == "forbidden"
    assert viewer.refused("GET", "/operators/ann/links")["code"] == "forbidden"
    assert viewer.refused("DELETE", "/operators/ann/link")["code"] == "forbidden"
    assert viewer.refused("POST", "/operators/vic/links", {"address": "vic@staff.test"})["code"] == "forbidden"
    assert "own mailboxes" in desk.ann.refused("POST", "/operators/ann/links", {"address": "help+x@hub.test"})["detail"]
    assert "address" in desk.ann.refused("POST", "/operators/ann/links", {"address": "ann"})["detail"]
