"""A decision in the chat is that operator's, counts once, and covers only what the notification showed."""

import re
from datetime import UTC, datetime

from letterlock_connectors.imessage.testing.provider import phone
from letterlock_connectors.teams.testing.provider import LocalTeams
from letterlock_connectors.telegram.testing import LocalTelegram
from tests.erasure.marked import rows
from tests.support.mail import answer
from tests.support.waiting import until


def code_in(post):
    return re.search(r"approve (\d{6})", post.text)[1]


def test_a_click_approves_once_as_that_operator(with_buttons):
    desk, hub = with_buttons, with_buttons.hub
    held = desk.hold("It ships *today*.")
    notification = desk.told()[-1]
    assert notification.buttons == ("Approve", "Reject", "Send back")
    for words in ("Where is my order?", "today", "ada@customer", "policy", held["id"][4:]):
        assert words in notification.text

    assert "not the one that is linked" in desk.click("Approve", by=2)
    assert desk.mailed() == []
    assert "ada@customer" in desk.click("Approve")
    assert "Approved by ann" in desk.click("Approve")
    assert "Approved by ann" in desk.click("Reject")

    assert desk.mailed() == ["It ships *today*."]
    assert [event["actor"] for event in hub.owner.items("/events", type="action.approved")] == ["operator:ann"]
    _, updated = desk.told()
    assert (updated.text.startswith("Approved by ann"), updated.buttons) == (True, ())
    summaries = " ".join(event["summary"] for event in hub.owner.get(f"/why/{held['id']}")["events"])
    assert "notification to ann" in summaries
    assert "decided in the chat" in summaries


def test_a_reply_sends_the_draft_back_and_no_agent_sees_the_notification(any_chat):
    desk, hub = any_chat, any_chat.hub
    held = desk.hold()
    desk.told()
    assert "Nothing was done" in desk.reply("OK, looks good. Send it!", post=1)[-1].text
    assert "Sent back" in desk.reply("Give her the tracking number.", post=1)[-1].text
    desk.provider.redeliver()

    again = hub.agent.claim()
    assert again.id == held["task"]
    assert [each["guidance"] for each in again.claim["sent_back"]] == ["Give her the tracking number."]
    desk.say("A question of my own.")
    own = hub.agent.claim(wait=30)
    assert (own.texts, own.claim["history"]) == (["A question of my own."], [])
    assert len(hub.owner.items("/messages")) == 2
    assert hub.agent.items("/outbox", conversation=own.claim["task"]["conversation"]) == []


def test_reject_and_send_back_do_what_they_say(desk):
    first, second = desk.hold(), desk.hold(sender="bob@customer.test")
    desk.told()
    assert "Rejected by ann" in desk.click("Reject", post=1)
    assert "Sent back" in desk.click("Send back", post=2)
    assert [desk.hub.action(each)["reason"] for each in (first, second)] == ["rejected", "rejected"]
    assert (desk.hub.agent.claim().id, desk.hub.agent.claim()) == (second["task"], None)
    assert [post.text.split()[:2] for post in desk.told()[1:]] == [["Rejected", "by"], ["Sent", "back"]]


def test_a_click_on_a_changed_draft_approves_nothing_and_shows_the_new_one(desk):
    held = desk.hold("We refund $900.")
    desk.told()
    desk.hub.owner.post(f"/outbox/{held['id']}/edit", {"text": "We refund $90."})

    assert "has changed" in desk.click("Approve", post=1)  # Before the hub has updated it.
    assert "has changed" in desk.click("Approve", post=1)

    _, old, new = desk.told()
    assert (old.text.startswith("Out of date"), old.buttons, desk.mailed()) == (True, (), [])
    assert "> We refund $90.\n" in new.text
    desk.click("Approve", post=2)
    assert desk.mailed() == ["We refund $90."]


def test_a_click_on_a_stale_draft_approves_nothing_and_shows_the_newer_message(desk):
    held = desk.hold()
    desk.told()
    desk.hub.receive(answer(held["asked"], "Cancel it, please."))

    assert "new message has come" in desk.click("Approve", post=1)

    text = desk.told()[-1].text
    assert text.index("Where is my order?") < text.index("It ships today.") < text.index("since:\n> Cancel it, please.")
    assert desk.mailed() == []


def test_a_decision_anywhere_updates_every_notification_and_so_does_a_failure_to_send(desk):
    desk.link("owner", chat=2)
    held = desk.hold()
    desk.told()
    desk.hub.provider.refuse("rcpt", "550 5.1.1 No such user")
    desk.hub.owner.post(f"/outbox/{held['id']}/approve", {"digest": held["digest"]})
    updated = [(post.chat, post.text.splitlines()[0], post.buttons) for post in desk.told(5)[2:]]
    assert sorted(updated) == [(chat, "Approved by owner, but it could not be sent.", ()) for chat in (1, 2)]


def test_a_viewer_is_told_and_cannot_decide(unlinked):
    unlinked.hub.add_operator("vic", "viewer")
    desk = unlinked.link("vic")
    held = desk.hold()
    assert desk.told()[-1].buttons == ()
    assert "your role is viewer" in desk.reply("Be nicer.")[-1].text
    assert desk.hub.action(held)["state"] == "held"


def test_a_forged_value_decides_nothing(desk, hub):
    """A Telegram client can send data that no button had."""
    assert isinstance(desk.provider, LocalTelegram)
    desk.link("owner", chat=2)
    shown = desk.hold()
    hub.receive()
    lease = hub.agent.claim()
    lease.do("notes", text="Her account is overdrawn, and she has been warned about it twice before.")
    hidden = lease.reply("Her account is overdrawn, and she has been warned about it twice before.")
    desk.told()
    ids = [row[0] for row in rows(hub.store, "notifications")]
    welcome = desk.provider.sent(1)
    for value in [*(f"approve:{each}" for each in ids), f"approve:{hidden['id']}", "approve:\x00", "approve"]:
        press = {"id": str(abs(hash(value))), "from": welcome["chat"] | {"is_bot": False}, "chat_instance": "1"}
        desk.provider.push(callback_query=press | {"message": welcome, "data": value})
    until(lambda: not desk.provider.unconfirmed)
    assert [hub.action(each)["state"] for each in (shown, hidden)] == ["held", "held"]


def test_a_decision_that_the_hub_refuses_is_explained_and_changes_nothing(desk):
    outreach = desk.hub.agent.post(
        "/outbox", {"channel": "support", "to": ["ada@customer.test"], "text": "Hi."}, key="k"
    )
    assert desk.told()[-1].buttons == ("Approve", "Reject")
    assert desk.reply("Say more.")[-1].text.startswith("Nothing was done.")
    desk.hub.owner.patch("/channels/support", {"policy": {"outreach": "deny"}})
    assert "allows agents no outreach" in desk.click("Approve", post=1)
    assert desk.hub.action(outreach)["state"] == "held"


def test_on_imessage_the_word_and_the_code_decide_and_an_sms_does_not(imessage):
    desk = imessage.link()
    held = desk.hold("We refund $900.")
    old = code_in(desk.told()[-1])
    desk.hub.owner.post(f"/outbox/{held['id']}/edit", {"text": "We refund $90."})
    new = code_in(desk.told()[-1])

    assert "has changed" in desk.say(f"approve {old}")[-1].text
    assert "no draft has that code" in desk.say(f"approve {(int(new) + 1) % 10**6:06}")[-1].text
    assert "no further words" in desk.say(f"approve {new} but say sorry")[-1].text
    assert "SMS cannot" in desk.arriving(desk.provider.write, f"approve {new}", sender=phone(1), service="SMS")[-1].text
    desk.say(f"approve {new}", chat=2)
    assert desk.mailed() == []

    assert desk.say(f"Approve {new}.")[-1].text == f"Approved by ann.\nDraft {new}"
    assert desk.mailed() == ["We refund $90."]
    desk.hub.agent.claim().do("complete", no_reply="A stranger's words.")
    second = desk.hold(sender="bob@customer.test")
    desk.say(f"send back {code_in(desk.told()[-1])}: shorter, please")
    assert desk.hub.action(second)["detail"] == "shorter, please"


def test_an_answer_to_a_notification_whose_send_is_in_doubt_reaches_no_agent(any_chat):
    desk, hub = any_chat, any_chat.hub
    desk.provider.fail_send("hang_up_after")
    held = desk.hold("We refund 900.", question="My IBAN is DE123, and I would like the money there.")
    for seconds in (0, 30, 120):
        desk.told(seconds)

    desk.reply("Give her the tracking number.", post=1)

    assert [message["channel"] for message in hub.owner.items("/messages")] == ["support"]
    if isinstance(desk.provider, LocalTeams):  # Its quote of a card proves nothing.
        assert ("does not know the message" in desk.told()[-1].text, hub.action(held)["state"]) == (True, "held")
    else:
        assert (hub.action(held)["detail"], desk.told()[1].buttons) == ("Give her the tracking number.", ())


def test_a_click_proves_a_notification_whose_send_is_in_doubt(desk):
    desk.provider.fail_send("hang_up_after")
    desk.hold()
    desk.told()
    desk.told(30)
    desk.click("Approve")
    assert (desk.told()[1].buttons, desk.hub.attention()) == ((), [])


def test_guidance_can_follow_the_button_until_the_new_draft_is_written(desk, hub):
    desk.hold()
    desk.told()
    assert "To add guidance" in desk.click("Send back")
    unguided = hub.agent.claim()
    assert "with your guidance" in desk.reply("Say that it takes five days.", post=1)[-1].text
    assert unguided.cannot_reply()["code"] == "lease_lost"
    guided = hub.agent.claim()
    assert [each["guidance"] for each in guided.claim["sent_back"]] == ["Say that it takes five days."]
    guided.reply("It takes five days.")
    assert any("already gone on" in post.text for post in desk.reply("And be nice.", post=1))


def test_sending_back_says_if_nothing_will_come_of_it(desk, hub):
    held = desk.hold()
    hub.owner.patch(f"/conversations/{held['conversation']}", {"paused": True})
    desk.told()
    assert "conversation is paused" in desk.click("Send back")


def test_neither_a_new_time_nor_a_reversed_text_is_approved_unseen(desk, hub):
    later = datetime.fromtimestamp(hub.clock() + 3 * 86_400, UTC).isoformat()
    held = desk.hold(send_at=later)
    assert "Not before" in desk.told()[-1].text
    hub.agent.post(f"/outbox/{held['id']}/edit", {"send_at": None})
    assert "has changed" in desk.click("Approve", post=1)

    desk.hold("We refund \u202e009\u202c EUR.", sender="bob@customer.test")
    assert (desk.told()[-1].buttons, desk.mailed()) == ((), [])


def test_a_firing_is_told_as_one_when_its_reply_is_held_and_when_it_fails(desk):
    hub, lease = desk.hub, desk.hub.take()
    lease.post("/schedules", {"delay": 5}), lease.do("complete", no_reply="Later.")
    hub.after(5)
    (firing := hub.agent.claim()).reply("It is time."), firing.do("complete")
    assert "A schedule made this task." in desk.told()[-1].text
    assert "Sent back" in desk.click("Send back")
    hub.agent.claim().do("fail", error="It broke.", retry=False)
    assert re.search(r"has failed.*A schedule made this task", desk.told(5)[-1].text, re.DOTALL)
