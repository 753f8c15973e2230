"""A stop word ends what its sender has open, and nothing else."""

from datetime import UTC, datetime

import pytest

from letterlock_connectors.contract import File


@pytest.mark.parametrize("word", ["stop", "/stop", " Stop.\n", "STOP!", "@Help Bot stop", "/stop@help bot"])
def test_a_message_of_only_a_stop_word_stops(hub, room, word):
    lease = room.asks()

    room.says(word)

    assert hub.standing(lease.id) == ("cancelled", "stopped")
    assert (room.has_read(), hub.agent.claim(), hub.attention()) == (["Stopped."], None, [])


@pytest.mark.parametrize("words", ["don't stop", "stop the newsletter", "stop?", "@Bob stop", "/stop@otherbot"])
def test_anything_more_is_an_ordinary_message(hub, room, words):
    lease = room.asks()

    room.says(words)

    assert [each["text"] for each in lease.do("heartbeat")["newer"]] == [words]


def test_a_caption_is_no_stop_word(hub, room):
    lease = room.asks()
    room.says("stop", files=(File("sign.png", "image/png", b"red"),))

    assert hub.standing(lease.id) == ("running", None)


def test_with_nothing_open_it_is_an_ordinary_message(room):
    assert room.asks("stop").texts == ["stop"]
    assert room.has_read() == []


def test_on_mail_it_is_an_ordinary_message(by_mail):
    lease = by_mail.asks()
    by_mail.says("stop")

    assert lease.cannot_reply()["code"] == "newer_message"


def test_a_channel_has_its_own_words_and_confirmation(hub, room):
    room.configure(stop_words=["Hör auf"], policy={"stop_notice": "Gestoppt."})
    lease = room.asks()
    room.says("stop")
    assert hub.standing(lease.id) == ("running", None)

    room.says("HÖR AUF")

    assert [task["reason"] for task in hub.owner.items("/tasks")] == ["stopped"] * 2
    assert room.has_read() == ["Gestoppt."]


def test_it_needs_no_mention_and_the_next_task_knows_of_it(hub, room):
    room.asks("Book the flight.")
    room.says("stop", mentions_us=False)

    assert [each["text"] for each in room.asks("Hello").claim["history"]] == ["Book the flight.", "stop"]


def test_it_cancels_held_and_scheduled_replies_even_of_a_task_that_is_done(hub, room, clock):
    lease = room.asks()
    lease.reply("Held.", unsent_text=True)
    lease.reply("Later.", follow_up=True, send_at=datetime.fromtimestamp(clock() + 600, UTC).isoformat())
    lease.do("complete")

    room.says("stop")
    hub.sweep()

    first, second, notice = hub.owner.items("/outbox")
    assert [(each["state"], each["reason"]) for each in (first, second)] == [("cancelled", "stopped")] * 2
    assert (notice["author"], notice["notice"], hub.attention()) == ("hub", "stop", [])
    assert "its sender asked to stop" in hub.owner.get(f"/why/{first['id']}")["explanation"][0]


def test_a_second_stop_does_not_cancel_the_confirmation(hub, room):
    room.asks()
    room.says("stop")

    assert room.asks("stop").texts == ["stop"]
    room.says("stop")
    assert room.has_read() == ["Stopped."] * 2


def test_it_reaches_a_waiting_task_and_its_follow_on_jobs(hub, room):
    lease = room.asks()
    jobs = lease.post("/tasks/chain", {"tasks": [{"title": "book"}, {"title": "pay"}]})["items"]
    lease.do("wait", tasks=[jobs[1]["id"]], message=True)

    room.says("stop")

    assert [(task["state"], task["reason"]) for task in hub.owner.items("/tasks")] == [("cancelled", "stopped")] * 3
    assert hub.attention() == []


def test_it_reaches_the_jobs_of_the_latest_finished_task_only(hub, room):
    jobs = []
    for title in ("weekly report", "book"):
        lease = room.asks(title)
        jobs.append(lease.post("/tasks", {"title": title})["id"])
        lease.do("complete", no_reply="A job does it.")
        hub.agent.claim(lease=3600)

    room.says("stop")

    assert [hub.standing(job) for job in jobs] == [("running", None), ("cancelled", "stopped")]
    assert room.has_read() == ["Stopped."]


def test_one_that_is_delivered_late_spares_a_request_that_was_written_after_it(hub, room, clock):
    lease = room.asks("Book the hotel instead.", provider_time=clock() + 2)

    room.says("stop", provider_time=clock() + 1)

    assert hub.standing(lease.id) == ("running", None)


def test_a_late_one_takes_only_the_earlier_request_out_of_a_task_that_holds_both(hub, room, clock):
    room.says("A flight.", provider_time=clock())
    room.says("A train.", provider_time=clock() + 2)

    room.says("stop", provider_time=clock() + 1)

    assert hub.agent.claim().texts == ["A train."]


def test_an_edited_message_stays_out_of_the_shared_task_once_its_sender_has_stopped(hub, room):
    key = room.says("Book the flight.")
    room.asks("What time is it?", by="bob")
    room.edits(key, "Book the flight to Rome.")

    room.says("stop")

    assert hub.agent.claim().texts == ["What time is it?"]


def test_nobody_stops_another_persons_task(hub, room):
    lease = room.asks("Book the flight.")
    lease.reply("Looking.", interim=True)

    room.says("stop", by="bob")
    room.says("stop", by="bob")

    assert [task["reason"] for task in hub.owner.items("/tasks")] == [None, "stopped"]
    assert room.has_read() == ["Looking.", "Stopped."]


def test_a_sender_who_is_not_allowed_stops_nothing(hub, room):
    lease = room.asks()
    room.configure(allow=["7"])

    room.says("stop")

    assert hub.standing(lease.id) == ("running", None)


@pytest.mark.parametrize("is_running", [True, False])
def test_a_task_that_two_people_share_goes_on_without_the_one_who_stopped(hub, room, is_running):
    room.says("Book the flight.")
    room.says("What time is it?", by="bob")
    (shared,) = hub.owner.items("/tasks")
    assert not is_running or hub.agent.claim()

    room.says("stop")

    lease = hub.agent.claim()
    assert (lease.id, lease.texts, lease.task["attempt"]) == (shared["id"], ["What time is it?"], 1)
    assert hub.standing(room.messages()[0]["task"]) == ("cancelled", "stopped")


def test_a_shared_task_with_steps_is_told_and_nobody_is_told_that_it_stopped(hub, room):
    room.says("Book the flight.")
    lease = room.asks("And a hotel.", by="bob")
    lease.finish("hotel", "Ritz")

    room.says("stop")
    room.says("stop")

    assert lease.cannot_reply()["code"] == "newer_message"
    assert room.has_read() == []


@pytest.mark.parametrize("paused_by_a_person", [False, True])
def test_stopping_an_escalated_task_ends_only_its_own_pause(hub, room, paused_by_a_person):
    lease = room.asks()
    hub.owner.patch(f"/conversations/{lease.conversation}", {"paused": paused_by_a_person})
    lease.do("escalate", reason="Unsure.")

    room.says("stop")

    assert hub.owner.get(f"/conversations/{lease.conversation}")["paused"] is paused_by_a_person
    assert room.has_read() == ["Stopped."]


def test_it_does_not_end_the_alarm_over_a_secret(hub, room):
    lease = room.asks()
    lease.cannot_reply("12345678:" + "t" * 35)

    room.says("stop")

    assert ("task_escalated", lease.id) in hub.attention()
