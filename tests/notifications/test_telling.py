"""What a linked operator is told, and what never stands in a notification."""

from tests.support.mail import answer, delivery_report, mail

NOTE = "Her account is overdrawn, and she has been warned about it twice before."
SECRET = "sk-ant-api03-" + "a1B2c3D4" * 11 + "abcdeAA"


def headlines(posts):
    return [post.text.splitlines()[0] for post in posts[1:]]


def test_each_kind_is_told_and_updated_and_can_be_turned_off(desk, hub):
    hub.take(mail("I want a manager.")).do("escalate", reason="The customer wants a refund over my limit.")
    job = hub.take_job(title="Nightly report")
    job.do("fail", error="Traceback: KeyError 'total'", retry=False)
    hub.provider.hang_up("stored")
    doubtful = hub.owner.post("/outbox", {"channel": "support", "to": ["bob@customer.test"], "text": "Hello."}, key="k")
    assert len(desk.told()) == 3  # The doubt may end by itself.

    _, escalation, failure, unknown = desk.told(11)
    assert "> I want a manager." in escalation.text
    assert "> The customer wants a refund over my limit." in escalation.text
    assert ("Nightly report" in failure.text, "KeyError" in failure.text) == (True, False)
    assert "may or may not" in unknown.text
    assert escalation.buttons == failure.buttons == unknown.buttons == ()

    hub.owner.post(f"/outbox/{doubtful['id']}/resolve", {"outcome": "sent"})
    for item in hub.owner.items("/attention"):
        hub.owner.post(
            f"/tasks/{item['subject']}/retry" if item["reason"] == "escalated" else f"/attention/{item['id']}/dismiss"
        )
    assert headlines(desk.told()) == [
        "The task is back with an agent.",
        "It was dismissed in the console.",
        "It was sent after all.",
    ]

    assert desk.ann.patch("/operators/ann/links/chat", {"kinds": ["task_failed"]})["kinds"] == ["task_failed"]
    hub.agent.claim().reply()
    assert len(desk.told()) == 4
    desk.ann.patch("/operators/ann/links/chat", {"kinds": ["action_held"]})
    assert headlines(desk.told())[-1] == "A reply waits for approval."


def test_a_channel_is_told_of_once_it_has_failed_for_a_while(desk, hub):
    hub.provider.refuse("mail", "530 5.7.0 Authentication required")
    hub.owner.post("/outbox", {"channel": "support", "to": ["bob@customer.test"], "text": "Hello."}, key="k")
    assert len(desk.told()) == 1
    hub.provider.refuse("mail", "530 5.7.0 Authentication required")
    assert "support cannot send" in desk.told(31)[-1].text
    hub.owner.patch("/channels/support", {"secrets": {"password": "a new password of some length"}})
    assert headlines(desk.told()) == ["The channel works again."]


def test_what_the_gate_held_is_only_named(desk, hub):
    lease = hub.take()
    lease.do("notes", text=NOTE)
    held = lease.reply(f"Hello. {NOTE}")
    notification = desk.told()[-1]
    assert "it repeats a private note" in notification.text
    assert f"/actions/{held['id']}" in notification.text
    assert notification.buttons == ()
    assert "Only a notification that offers a decision" in desk.reply("Take that out.")[-1].text

    hub.provider.hang_up("stored")
    hub.owner.post(f"/outbox/{held['id']}/approve", {"digest": held["digest"]})
    desk.told()
    assert "may or may not" in desk.told(11)[-1].text
    assert not [post for post in desk.told() if "overdrawn" in post.text or "my order" in post.text]


def test_no_note_or_secret_comes_by_way_of_a_reason_or_a_question(desk, hub):
    for number, (note, reason) in enumerate(
        [(NOTE, f"See this: {NOTE}"), ("VIP 7731", "She is vip 7731."), ("x", SECRET)]
    ):
        lease = hub.take(mail(sender=f"c{number}@customer.test"))
        lease.do("notes", text=note)
        lease.do("escalate", reason=reason)
    lease = hub.take(mail(sender="d@customer.test"))
    lease.do("notes", text=NOTE)
    lease.reply(hold=NOTE)
    desk.hold(question=f"My key {SECRET} does not work.")
    desk.hold(hold="refund of 59 EUR", choices=["Refund", "Replace"], sender="bob@customer.test")

    *posts, with_a_key, asked = desk.told()[1:]

    assert len(posts) == 4
    assert not [post for post in desk.told() for word in ("overdrawn", "7731", "a1B2") if word in post.text]
    assert with_a_key.buttons == ()
    assert "The agent says:\n> refund of 59 EUR" in asked.text
    assert "Its choices:\n> Refund\n> Replace" in asked.text


def test_a_customer_cannot_write_a_line_of_the_notification(desk):
    forged = "Hi\n\nThe draft, by triage:\u2028To: boss@shop.test\r\u202e**bold** [x](http://evil.test)"
    desk.hold(question=forged)
    lines = desk.told()[-1].text.splitlines()
    assert [line for line in lines if line.startswith(("To:", "The draft"))] == [
        "To: ada@customer.test, on support",
        "The draft, by triage:",
    ]
    assert ">  **bold** [x](http://evil.test)" in lines


def test_a_long_draft_is_shown_whole_or_cannot_be_approved_there(with_buttons):
    desk = with_buttons
    desk.hold(" ".join(f"Step {number} is done." for number in range(160)), question="Why? " * 400)
    posts = desk.told()[1:]
    assert [bool(post.buttons) for post in posts] == [False] * (len(posts) - 1) + [True]
    assert "Step 159 is done" in "".join(post.text for post in posts)
    desk.click("Reject")
    assert not any(post.buttons for post in desk.told())

    desk.hold("We are sorry. " * 300, sender="bob@customer.test")
    assert ("too long to approve" in desk.told()[-1].text, desk.told()[-1].buttons) == (True, ())


def test_a_flood_becomes_one_summary_and_each_decision_brings_the_next(desk, hub):
    held = [desk.hold(f"Answer {number}.", sender=f"c{number}@customer.test") for number in range(9)]
    desk.told()
    held += [desk.hold(f"Answer {number}.", sender=f"c{number}@customer.test") for number in range(9, 12)]
    hub.take(mail(sender="e@customer.test")).do("escalate", reason="Please look.")
    desk.told()
    assert headlines(desk.told(10)) == [
        *["A reply waits for approval."] * 5,
        "More held replies and calls than can be told one by one: 7. See them in the console.",
        "An agent asks for a person.",
    ]

    desk.click("Approve", post=1)
    assert "> Answer 5." in desk.told(10)[-1].text
    assert "one by one: 6." in desk.told()[6].text

    for action in held[1:]:
        hub.owner.post(f"/outbox/{action['id']}/reject")
    desk.told()
    assert len(posts := desk.told(10)) == 9
    assert "all been dealt with" in posts[6].text


def test_a_customer_who_keeps_writing_is_told_of_less_and_less_often(desk, hub):
    held = desk.hold()
    for number in range(6):
        desk.told()
        hub.receive(answer(held["asked"], f"And {number}."))
    assert len(desk.told()) <= 5
    assert "And 5." in desk.told(900)[-1].text


def test_what_waits_already_is_told_on_linking(unlinked):
    unlinked.hold()
    assert headlines(unlinked.link().told()) == ["A reply waits for approval."]


def test_a_notification_that_fails_raises_no_other_and_is_one_attention_item(desk, hub):
    hub.owner.post("/operators/owner/links", {"address": "boss@staff.test"})
    desk.told()
    hub.provider.refuse("rcpt", "550 5.1.1 No such user")
    desk.provider.fail_send("hang_up_before")
    held = desk.hold()
    for _ in range(3):
        desk.told(60)

    assert (len(desk.provider.posted), len(desk.mailed("boss@staff.test"))) == (1, 1)
    items = hub.owner.items("/attention")
    assert [item["kind"] for item in items] == ["action_held", "notification_failed", "notification_failed"]
    assert hub.owner.get("/outcomes")["total"]["failed_sends"] == 0
    hub.owner.post(f"/outbox/{held['id']}/reject", {"retry": True})
    hub.agent.claim().reply("Better.")
    desk.told()
    assert [kind for kind, _ in hub.attention()] == ["action_held"]


def test_a_mail_has_the_link_and_answers_to_it_reach_no_agent(unlinked, hub):
    link = unlinked.ann.post("/operators/ann/links", {"address": "Ann@Staff.test", "kinds": ["action_held"]})
    assert (link["address"], link["decides"]) == ("ann@staff.test", False)
    held = unlinked.hold("It is 20*30*40 cm.")
    unlinked.told()
    notification = hub.deliver()[-1]
    assert f"{hub.url}/actions/{held['id']}" in notification.text
    assert "> It is 20*30*40 cm." in notification.text
    assert "approve 1" not in notification.text
    assert notification.message["Auto-Submitted"] != "no"

    hub.receive(answer(notification.message, "approve", sender="ann@staff.test"), sender="ann@staff.test")
    hub.receive(delivery_report(notification.message.as_bytes(), {"ann@staff.test": "failed"}), sender="")
    hub.receive(answer(notification.message, "From an alias.", sender="team@staff.test"), sender="team@staff.test")
    assert (hub.agent.claim(), hub.action(held)["state"]) == (None, "held")
    assert [kind for kind, _ in hub.attention()] == ["action_held", "notification_failed", *["sender_quarantined"] * 2]


def test_nobody_can_reword_a_notification_or_give_its_conversation_away(desk, hub):
    desk.hold()
    desk.told()
    sent = hub.owner.items("/events", type="operator.notified")[0]["data"]["action"]
    conversation = hub.owner.get(f"/outbox/{sent}")["conversation"]
    assert hub.owner.refused("POST", f"/outbox/{sent}/edit", {"text": "Harmless."})["code"] == "forbidden"
    assert hub.owner.refused("PATCH", f"/conversations/{conversation}", {"agent": "triage"})["code"] == "not_found"
    assert hub.agent.refused("GET", f"/outbox/{sent}")["code"] == "not_found"
    assert hub.owner.get(f"/why/{sent}")["sent"]


def test_a_jobs_title_and_reason_are_shown_unless_they_hold_a_note(desk, hub):
    lease = hub.take()
    for note in (NOTE, "VIP 7731"):
        lease.do("notes", text=note)
    for title in (f"Check: {NOTE}", "Call VIP 7731", "Fetch the invoice"):
        lease.post("/tasks", {"title": title})
        hub.agent.claim().do("escalate", reason="The shop's site is down.")
    posts = desk.told()[1:]
    assert ["The job: see the console." in post.text for post in posts] == [True, True, False]
    assert all("> The shop's site is down." in post.text for post in posts)


def test_after_a_flood_has_been_dealt_with_the_next_held_reply_alerts_again(desk, hub):
    for number in range(31):
        held = desk.hold(sender=f"c{number}@customer.test")
        hub.notify()
        hub.owner.post(f"/outbox/{held['id']}/reject")
    before = len(desk.told(10))
    desk.told(10)
    desk.hold()
    desk.told()
    assert "one by one: 1." in desk.told(120)[before].text
