"""Replies that were still unsent when the conversation moved on."""

from datetime import UTC, datetime

import pytest

from tests.support.mail import answer, mail


def soon(hub):
    return datetime.fromtimestamp(hub.clock() + 600, UTC).isoformat()


def beside(action):
    return [[each["text"] for each in action[name]] for name in ("answers", "newer")]


@pytest.fixture
def held(room):
    room.configure(policy={"reply": "hold"})
    lease = room.asks("1042")
    action = lease.reply("Order 1042 is refunded.")
    lease.do("complete")
    return action


def test_each_message_changes_the_digest_and_is_shown_with_the_draft(hub, room, held):
    views = [held]
    for text in ("1043", "1044"):
        room.says(text)
        views.append(hub.action(held))

    assert [view["stale"] for view in views] == [False, True, True]
    assert beside(views[2]) == beside(hub.owner.items("/outbox")[0]) == [["1042"], ["1043", "1044"]]
    for view in views[:2]:
        for verb in ("approve", "edit"):
            refusal = hub.owner.refused("POST", f"/outbox/{held['id']}/{verb}", {"digest": view["digest"]})
            assert refusal["code"] == "stale_digest"
    for _ in range(2):
        assert hub.owner.post(f"/outbox/{held['id']}/approve", {"digest": views[2]["digest"]})["state"] == "queued"


def test_an_edit_makes_it_stale_and_chatter_does_not(hub, room, held):
    room.says("Lunch, anyone?", mentions_us=False)
    assert not hub.action(held)["stale"]

    room.edits("1", "1043")

    assert beside(hub.action(held)) == [["1043"], ["1043"]]


def test_a_groups_talk_does_not_push_the_correction_out_of_view(hub, room, held):
    room.says("1043")
    for number in range(12):
        room.says(f"Talk {number}", by="bob")

    assert beside(hub.action(held))[1] == ["1043", *(f"Talk {number}" for number in range(2, 12))]


def test_an_edit_of_an_earlier_tasks_message_is_shown(hub, room):
    room.asks("Ship to Rome.", key="m").do("complete", no_reply="Noted.")
    draft = room.asks("When?").reply(unsent_text=True)

    room.edits("m", "Ship to Oslo.")

    assert beside(hub.action(draft)) == [["When?"], ["Ship to Oslo."]]


def test_a_reply_that_could_not_leave_is_stale_once_it_is_held(hub, room):
    lease = room.asks("1042")
    due = lease.reply()
    room.says("1043")

    hub.owner.patch(f"/conversations/{lease.conversation}", {"paused": True})

    assert beside(hub.action(due)) == [["1042"], ["1043"]]


def test_an_admitted_message_makes_it_stale(hub, room, held):
    room.configure(allow=["ad*"])
    room.says("Hello", by="bob")
    assert not hub.action(held)["stale"]

    hub.owner.post(f"/messages/{room.messages()[-1]['id']}/admit")

    assert beside(hub.action(held)) == [["1042"], ["Hello"]]


def test_a_scheduled_reply_turns_stale_and_one_that_is_due_does_not(hub, room):
    lease = room.asks("1042")
    due, scheduled = lease.reply(), lease.reply("Later.", follow_up=True, send_at=soon(hub))

    room.says("1043")
    hub.sweep()

    assert [hub.action(each)["stale"] for each in (due, scheduled)] == [False, True]
    _, answered, newer, _ = hub.owner.get(f"/why/{scheduled['id']}")["explanation"]
    assert (answered[-6:], newer[:11], newer[-6:]) == ('"1042"', "It is stale", '"1043"')


def test_a_draft_that_was_held_despite_a_newer_message_is_stale_at_once(room):
    room.configure(policy={"reply": "hold"})
    lease = room.asks("1042")
    room.says("1043")

    assert beside(lease.reply(anyway=True)) == [["1042"], ["1043"]]


def test_an_agent_that_lost_the_conversation_is_not_shown_its_new_messages(hub, room, held):
    hub.add_agent("billing")
    hub.owner.patch(f"/conversations/{held['conversation']}", {"agent": "billing"})
    room.says("My card is 4111.")

    assert beside(hub.agent.get(f"/outbox/{held['id']}")) == [[], []]


def test_resuming_does_not_release_a_reply_that_turned_stale_during_the_pause(hub, room):
    lease = room.asks("1042")
    path = f"/conversations/{lease.conversation}"
    hub.owner.patch(path, {"paused": True})
    action = lease.reply()
    room.says("1043")

    hub.owner.patch(path, {"paused": False})

    action = hub.action(action)
    assert (action["state"], action["reason"]) == ("held", "stale")
    assert hub.owner.post(f"/outbox/{action['id']}/approve", {"digest": action["digest"]})["state"] == "queued"


class TestTheNextTask:
    def test_it_is_not_shown_words_that_the_gate_held(self, room):
        private = "Between us: the merger closes on the ninth, and the Leeds office will be shut by the end of spring."
        room.asks(private, by="bob", room="other").do("complete", no_reply="Read.")
        first = room.asks()
        held = first.reply(private)
        first.do("complete")

        lease, path = room.asks("What did you want to say?"), f"/outbox/{held['id']}"

        assert [each["reason"] for each in lease.claim["unsent"]] == ["quotes_other_conversation"]
        assert "Leeds" not in str([lease.claim, lease.get(path), lease.post(f"{path}/cancel"), lease.get(path)])

    def test_it_may_cancel_an_unsent_reply_but_not_reword_it(self, hub, room, held):
        lease, path = room.asks("1043"), f"/outbox/{held['id']}"

        assert [(each["id"], each["stale"]) for each in lease.claim["unsent"]] == [(held["id"], True)]
        assert lease.refused("POST", f"{path}/edit", {"text": "Other."})["status"] == 404
        assert [lease.post(f"{path}/cancel")["reason"] for _ in range(2)] == ["superseded"] * 2
        assert (lease.items("/outbox"), hub.attention()) == ([], [])

    def test_cancelling_another_persons_answer_calls_for_attention(self, hub, room, held):
        room.asks("Hello", by="bob").post(f"/outbox/{held['id']}/cancel")

        assert hub.attention() == [("task_unanswered", held["task"])]

    def test_it_reaches_neither_an_operators_message_nor_another_conversation(self, hub, room, held):
        body = {"conversation": held["conversation"], "text": "Later.", "send_at": soon(hub), "interim": True}
        operators = hub.owner.post("/outbox", body, key="k")
        here, elsewhere = room.asks("1043"), room.asks("Hello", room="other")

        assert [each["id"] for each in here.claim["unsent"]] == [held["id"]]
        assert here.refused("POST", f"/outbox/{operators['id']}/cancel")["status"] == 404
        assert elsewhere.refused("POST", f"/outbox/{held['id']}/cancel")["status"] == 404


class TestAnOperatorWrites:
    def write(self, hub, lease):
        return hub.owner.post("/outbox", {"conversation": lease.conversation, "text": "Unrelated."}, key="k")

    @pytest.mark.parametrize(
        ("first", "second"), [({}, {"follow_up": True}), ({"interim": True}, {}), ({"progress": True}, {})]
    )
    def test_a_scheduled_follow_up_still_goes(self, hub, by_mail, first, second):
        lease = by_mail.asks()
        lease.reply("I will remind you.", **first)
        lease.reply("Here is your reminder.", send_at=soon(hub), **second)
        lease.do("complete")
        hub.deliver()

        self.write(hub, lease)
        hub.deliver()
        hub.after(600)

        assert by_mail.has_read() == ["I will remind you.", "Unrelated.", "Here is your reminder."]

    def test_a_follow_up_adds_nobody_to_the_operators_recipients(self, hub):
        first = hub.receive(mail(cc="bob@customer.test"))
        lease = hub.agent.claim()
        lease.reply()
        lease.reply("Later.", follow_up=True, send_at=soon(hub))
        lease.do("complete")
        hub.deliver()
        hub.receive(answer(first, sender="bob@customer.test"), sender="bob@customer.test")

        assert self.write(hub, lease)["to"] == ["bob@customer.test"]

    def test_why_names_the_message_that_took_an_answers_place(self, hub, by_mail):
        lease = by_mail.asks()
        reply = lease.reply(send_at=soon(hub))

        written = self.write(hub, lease)
        hub.sweep()

        (line, _) = hub.owner.get(f"/why/{reply['id']}")["explanation"]
        assert "is cancelled: another answer came first. The last change was by operator:owner." in line
        assert written["id"] in line
