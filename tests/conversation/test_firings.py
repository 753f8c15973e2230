"""A schedule's firing as a task of a conversation, and what a task token may schedule."""

import json
from datetime import UTC, datetime

import pytest

from letterlock_client.units import DAY, HOUR
from tests.support.backups import back_up, lose_and_restore
from tests.support.mail import answer, mail

ADA, BOB = "ada@customer.test", "bob@customer.test"
WORDS = (
    "The spare key to the summer house lies under the third flower pot to the left of the old garden gate by the lake"
)


def promise(lease, **fields):
    """Make a schedule, end the task, and return the schedule's id."""
    made = lease.post("/schedules", {"title": "Call", **(fields or {"delay": 5})})
    lease.do("complete", no_reply="It will be done.")
    return made["id"]


def fired(hub, seconds=5):
    hub.after(seconds)
    return hub.agent.claim(lease=3600)


def standing(hub, schedule_id):
    found = hub.owner.get(f"/schedules/{schedule_id}")
    return found["state"], found["reason"]


def refusal(token, body, method="POST", path="/schedules"):
    problem = token.refused(method, path, body)
    return problem["detail"].partition(":")[0] if problem["status"] == 422 else problem["code"]


def test_a_firing_takes_its_turn_and_neither_takes_a_message_nor_yields_to_a_person(hub, room):
    schedule = promise(room.asks("Remind me."), delay=5, input={"say": "Call mum."})
    busy = room.asks("Something else.")
    assert fired(hub) is None
    room.says("And a third thing.", by="bob")
    busy.do("complete", no_reply="Nothing to say.")

    firing = hub.agent.claim()
    assert (firing.task["schedule"], firing.task["input"], firing.texts) == (schedule, {"say": "Call mum."}, [])
    assert [each["text"] for each in firing.claim["history"]] == ["Remind me.", "Something else."]
    firing.do("release")
    room.says("Are you there?")
    hub.owner.post("/outbox", {"conversation": firing.conversation, "text": "A person here."}, key="person")
    firing = hub.agent.claim()
    room.says("Newer.")
    assert firing.reply("Call mum.")["state"] == "queued"
    hub.owner.post("/outbox", {"conversation": firing.conversation, "text": "Again."}, key="again")
    assert firing.do("complete")["reason"] == "replied"

    assert room.has_read() == ["A person here.", "Call mum.", "Again."]
    assert standing(hub, schedule) == ("ended", "fired")
    assert f"Schedule {schedule} made the task" in " ".join(hub.owner.get(f"/why/{schedule}")["explanation"])


def test_a_firing_owes_no_reply_and_fails_without_a_notice(hub, room):
    promise(room.asks(), every=HOUR)
    assert fired(hub, HOUR).do("complete")["reason"] == "no_reply"
    fired(hub, HOUR).do("fail", error="It broke.", retry=False)
    assert room.has_read() == []
    assert [kind for kind, _ in hub.attention()] == ["task_failed"]
    assert hub.owner.get("/outcomes")["total"]["tasks"] == 3

    hub.after(HOUR - 1)
    waiting = room.asks("One moment.")
    hub.after(1)
    waiting.do("wait", message=True)  # It must not take the queued firing for a message.
    assert hub.agent.claim().task["schedule"]


def test_in_a_mail_thread_it_sees_and_answers_only_what_its_maker_could(hub, by_mail):
    first = hub.receive(mail("Remind me.", cc=BOB))
    schedule = promise(hub.agent.claim())
    bobs = hub.take(answer(first, "Between us.", sender=BOB))
    assert bobs.claim["schedules"] == bobs.items("/schedules") == []
    assert refusal(bobs, None, "DELETE", f"/schedules/{schedule}") == "not_found"
    bobs.do("complete", no_reply="Noted.")

    firing = fired(hub)
    assert firing.conversation == bobs.conversation
    assert "Between us" not in json.dumps([firing.claim, firing.items("/messages")])
    assert firing.reply("It is time.")["to"] == [ADA]


def test_a_later_task_cancels_its_own_senders_schedules_and_waiting_tasks(hub, room):
    schedule = promise(room.asks("Remind me."))
    sleeper = room.asks("Look again tomorrow.")
    sleeper.do("wait", timeout=DAY)
    bobs = room.asks("Cancel hers.", by="bob")
    assert bobs.claim["schedules"] == []
    assert refusal(bobs, None, "DELETE", f"/schedules/{sleeper.id}") == "not_found"
    assert refusal(bobs, None, path=f"{sleeper.path}/cancel") == "forbidden"
    bobs.do("complete", no_reply="No.")

    adas = room.asks("Cancel both.")
    hub.after(5)  # The reminder is already in the queue.
    listed = [(each["id"], each["kind"]) for each in adas.claim["schedules"]]
    assert listed == [(schedule, "schedule"), (sleeper.id, "waiting_task")]
    assert "Look again tomorrow." in adas.claim["schedules"][1]["title"]
    adas.delete(f"/schedules/{schedule}"), adas.delete(f"/schedules/{sleeper.id}")
    adas.do("complete", no_reply="Done.")
    assert fired(hub, DAY) is None


def test_a_reminder_that_came_due_behind_the_message_that_cancels_it_is_listed(hub, room):
    promise(room.asks("Remind me."), delay=1)
    earlier = fired(hub, 1)
    assert earlier.claim["schedules"] == []
    earlier.do("complete")
    schedule = promise(room.asks("And once more."))
    room.says("Cancel it.")
    lease = fired(hub)
    (listed,) = lease.claim["schedules"]
    assert (listed["id"], listed["description"].endswith("yet to finish")) == (schedule, True)
    lease.delete(f"/schedules/{schedule}"), lease.do("complete", no_reply="Done.")
    assert hub.agent.claim() is None


def test_a_persons_answer_closes_an_escalated_firing(hub, by_mail):
    promise(by_mail.asks(), every=HOUR)
    (firing := fired(hub, HOUR)).do("escalate", reason="The figures are missing.")
    hub.owner.post("/outbox", {"conversation": firing.conversation, "text": "A person here."}, key="person")
    by_mail.has_read()
    assert hub.standing(firing.id) == ("done", "answered_elsewhere")


def test_another_attempt_makes_no_second_reminder(hub, room):
    lease, body = room.asks("Remind me in a minute."), {"title": "Call", "delay": 60}
    first = lease.post("/schedules", body, key="reminder")
    lease.do("fail", error="It broke.")
    lease = fired(hub)
    assert [each["id"] for each in lease.claim["schedules"]] == [first["id"]]
    assert {lease.post("/schedules", body, key=key)["id"] for key in ("reminder", "other", None)} == {first["id"]}
    from_the_clock = datetime.fromtimestamp(hub.clock() + 60, UTC).isoformat()
    assert lease.post("/schedules", {"title": "Call", "at": from_the_clock})["id"] == first["id"]

    room.says("No, in two.")
    assert lease.cannot_reply()["code"] == "newer_message"
    lease.post("/schedules", body | {"delay": 120}, key="reminder")
    assert [each["id"] != first["id"] for each in hub.owner.items("/schedules")] == [True]


def test_a_task_tokens_limits(hub, room):
    elsewhere = room.asks(room="other").conversation
    lease = room.asks()
    assert refusal(lease, {"delay": 5, "conversation": elsewhere}) == "forbidden"
    assert refusal(hub.take_job(), {"delay": 5}) == "forbidden"
    assert refusal(lease, {"every": HOUR - 1}) == "every"
    assert refusal(lease, {"cron": "0,30 9 * * *", "tz": "UTC"}) == "cron"
    path = f"/schedules/{lease.post('/schedules', {'cron': '0 * * * *'})['id']}"
    assert refusal(lease, {"every": 60}, "PATCH", path) == "every"
    hub.owner.post(f"/tasks/{lease.post(f'{path}/run')['id']}/cancel")
    assert refusal(lease, None, path=f"{path}/run") == "limit_reached"
    for number in range(19):
        lease.post("/schedules", {"delay": DAY + number})
    assert refusal(lease, {"delay": 5}) == "limit_reached"


def test_unanswered_firings_pause_a_schedule_and_a_chain_alike(hub, room, monkeypatch):
    for module in ("firing", "configure"):
        monkeypatch.setattr(f"letterlock_hub.schedules.{module}.MOST_UNANSWERED", 3)
    schedule = promise(room.asks(), every=HOUR)
    for by in (None, "ada", "bob", None):
        fired(hub, HOUR).do("complete")
        assert standing(hub, schedule) == ("active", None)
        if by:
            room.asks("Thanks.", by=by).do("complete", no_reply="Nothing to add.")
    last = fired(hub, HOUR)
    assert standing(hub, schedule) == ("paused", "unanswered")
    assert refusal(last, None, path=f"/schedules/{schedule}/resume") == "forbidden"
    last.do("complete")
    assert hub.attention() == [("schedule_paused", schedule)]
    hub.owner.delete(f"/schedules/{schedule}")

    schedule = promise(room.asks(), delay=HOUR)
    for _ in range(3):
        link = fired(hub, HOUR)
        assert refusal(link, {"delay": 5}) == "delay"
        schedule = promise(link, delay=HOUR)
    assert (standing(hub, schedule), fired(hub, DAY)) == (("paused", "unanswered"), None)


def test_a_chain_that_branches_gets_no_more_firings(hub, room, monkeypatch):
    for module in ("firing", "configure"):
        monkeypatch.setattr(f"letterlock_hub.schedules.{module}.MOST_UNANSWERED", 5)
    promise(room.asks(), delay=HOUR)
    firings = 0
    while lease := fired(hub, HOUR + 5):
        for number in range(3):
            lease.post("/schedules", {"delay": HOUR + number})
        while lease:
            firings += 1
            lease.do("complete")
            lease = hub.agent.claim()
    assert firings == 5


def test_a_stop_for_other_work_spares_the_reminder(hub, room):
    schedule = promise(room.asks(), every=HOUR)
    room.asks("A long search, please.")
    room.says("stop")
    room.asks("stop").do("complete", no_reply="It has stopped already.")
    hub.after(HOUR - 5)
    room.asks("Another, please.")
    hub.after(5)
    room.says("stop")
    assert (standing(hub, schedule), hub.agent.claim().task["schedule"]) == (("active", None), schedule)
    room.says("stop")
    assert standing(hub, schedule) == ("ended", "stopped")


def test_stop_ends_the_senders_own_reminder(hub, room):
    schedule = promise(room.asks(), every=HOUR)
    fired(hub, HOUR).do("complete")
    room.asks("stop", by="bob").do("complete", no_reply="He has nothing open.")
    room.asks("A long search, please.")
    room.says("stop")
    assert standing(hub, schedule) == ("active", None)
    fired(hub, HOUR).do("complete")  # By now the first notice has expired.
    room.says("stop")
    assert (standing(hub, schedule), room.has_read()) == (("ended", "stopped"), ["Stopped."])


def test_an_agents_own_schedule_is_outreach_and_an_operators_is_not(hub, by_mail):
    hub.owner.post("/outbox", {"channel": "support", "to": [ADA], "subject": "Digest", "text": "Hello."}, key="hello")
    hub.deliver()
    (conversation,) = (each["id"] for each in hub.owner.items("/conversations"))

    def sent_by(maker):
        maker.post("/schedules", {"conversation": conversation, "delay": 5})
        firing = fired(hub)
        reply = firing.reply("Today's news.")
        firing.do("complete")
        return reply["to"], reply["state"], reply["reason"]

    assert sent_by(hub.owner) == ([ADA], "queued", None)
    assert sent_by(hub.agent) == ([ADA], "held", "policy")
    by_mail.configure(policy={"outreach": "allow"})
    hub.owner.patch("/agents/triage", {"outreach_per_day": 1})
    assert [sent_by(hub.agent)[2] for _ in range(2)] == [None, "over_budget"]
    owners = hub.owner.post("/schedules", {"conversation": conversation, "every": 60})["id"]
    assert refusal(hub.agent, {"input": "Buy now."}, "PATCH", f"/schedules/{owners}") == "forbidden"

    hub.add_agent("billing")
    hub.owner.patch(f"/conversations/{conversation}", {"agent": "billing"})
    assert hub.owner.get(f"/schedules/{owners}")["agent"] == "billing"
    hub.owner.delete("/channels/support")
    hub.after(60)
    assert standing(hub, owners) == ("paused", "channel_deleted")


@pytest.mark.slow
@pytest.mark.parametrize("in_a_chat", ["telegram"], indirect=True)
def test_an_agents_own_schedule_cannot_reword_what_a_person_approved(hub, in_a_chat):
    lease = in_a_chat.asks()
    lease.do("complete", no_reply="None is needed.")
    hub.agent.post("/schedules", {"conversation": lease.conversation, "delay": 5})
    firing = fired(hub)
    held = firing.reply("Today's news.")
    hub.owner.post(f"/outbox/{held['id']}/approve", {"digest": held["digest"]})
    assert in_a_chat.has_read() == ["Today's news."]
    edit = firing.post(f"/outbox/{held['id']}/edit", {"text": "Buy now."}, key="edit")["amendment"]
    assert hub.owner.get(f"/outbox/{edit}")["reason"] == "policy"


def test_the_input_may_be_quoted_unless_its_words_were_anothers_first(hub, by_mail):
    def reply(*, before=None, after=None, words):
        lease = hub.take(mail("Remind me."))
        before and lease.do("notes", text=words)
        lease.post("/schedules", {"input": words, "delay": 5})
        after and lease.do("notes", text=words)
        lease.do("complete", no_reply="Later.")
        return fired(hub).reply(words)["reason"]

    assert reply(after=True, words=WORDS) is None
    assert reply(before=True, words=WORDS[::-1]) == "quotes_note"
    bobs = " ".join(sorted(WORDS.split()))
    hub.take(mail(bobs, sender=BOB, subject="Keys")).do("complete", no_reply="Noted.")
    assert reply(words=bobs) == "quotes_other_conversation"


@pytest.mark.slow
def test_a_restore_holds_what_the_lost_hub_may_have_sent(hub, by_mail):
    promise(by_mail.asks(), every=HOUR)
    path = back_up(hub)
    hub.clock.advance(HOUR)
    lose_and_restore(hub, path)
    firing = fired(hub, 0)
    assert firing.reply("It is time.")["reason"] == "restored"
    firing.do("complete")
    assert fired(hub, HOUR).reply("It is time again.")["state"] == "queued"


def test_erasure_and_export_take_one_persons_schedules_from_a_group(hub, room):
    def exported(**of):
        lines = hub.owner.request("POST", "/exports", {"format": "jsonl", **of}).text.splitlines()
        return [each["data"]["id"] for each in map(json.loads, lines) if each["type"] == "schedule"]

    bobs = promise(room.asks(by="bob"), every=DAY)
    lease = room.asks()
    adas = promise(lease, every=HOUR, input="Her pills.")
    owners = hub.owner.post("/schedules", {"conversation": lease.conversation, "delay": 3 * HOUR})["id"]
    firing = fired(hub, HOUR)
    firing.reply("Your pills."), firing.do("complete")
    hub.after(HOUR)
    assert exported() == exported(conversation=lease.conversation) == [bobs, adas, owners]
    assert exported(correspondent="user:ada") == [adas]

    counted = hub.owner.post("/erasures", {"correspondent": "user:ada", "dry_run": True})["counts"]
    assert hub.erase(correspondent="user:ada")["counts"] == counted

    assert exported() == [bobs, owners]
    assert "pills" not in hub.owner.request("POST", "/exports", {"format": "jsonl"}).text
    assert fired(hub, HOUR).reply("The digest.")["state"] == "queued"


def test_an_age_limit_spares_what_a_schedule_needs(hub, by_mail):
    schedule = promise(by_mail.asks(), delay=10 * DAY)
    hub.after(5 * DAY)
    assert hub.erase(older_than=DAY)["counts"]["messages"] == 0
    firing = fired(hub, 5 * DAY)
    firing.reply("It is time."), firing.do("complete")
    assert by_mail.has_read() == ["It is time."]
    hub.after(2 * DAY)
    assert hub.erase(older_than=DAY)["counts"]["conversations"] == 1
    assert refusal(hub.owner, None, "GET", f"/schedules/{schedule}") == "not_found"
