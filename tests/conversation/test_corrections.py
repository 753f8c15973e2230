"""What a message does to the task that is working on its sender's earlier words."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.mail import answer, mail


def texts(messages):
    return [each["text"].strip() for each in messages]


def refusal(lease, text="Order 1042 is refunded.", **how):
    problem = lease.cannot_reply(text, **how)
    assert problem["code"] == "newer_message"
    return texts(problem["messages"])


@pytest.fixture
def corrected(room):
    """A lease whose sender has written again."""
    lease = room.asks("1042")
    room.says("1043")
    return lease


class TestSteer:
    def test_the_claim_lists_newer_messages_until_they_join(self, corrected):
        before = corrected.get(f"{corrected.path}/claim")
        refusal(corrected)
        after = corrected.get(f"{corrected.path}/claim")

        assert (texts(before["messages"]), texts(before["newer"]), before["history"]) == (["1042"], ["1043"], [])
        assert (texts(after["messages"]), after["newer"]) == (["1042", "1043"], [])

    def test_anyway_sends_and_leaves_the_message_its_task(self, hub, corrected):
        corrected.reply(anyway=True)
        corrected.reply("One more thing.", follow_up=True)
        corrected.do("complete")

        assert hub.agent.claim().texts == ["1043"]

    @pytest.mark.parametrize("kind", ["interim", "progress"])
    def test_a_holding_reply_is_never_refused(self, corrected, kind):
        assert corrected.reply(**{kind: True})["interim"]
        assert refusal(corrected) == ["1043"]

    def test_a_talkative_person_is_answered_after_three_refusals(self, hub, room):
        lease = room.asks("0")
        for text in "123":
            room.says(text)
            assert refusal(lease) == [text]
        room.says("4")

        lease.reply("Order 1042 is refunded.")
        lease.do("complete")

        assert hub.agent.claim().texts == ["4"]

    def test_a_call_whose_refusal_was_lost_is_refused_again(self, room, corrected):
        assert [refusal(corrected, key="k") for _ in range(2)] == [["1043"]] * 2
        assert len(corrected.get(f"{corrected.path}/claim")["refused"]) == 1

        corrected.reply("Order 1043 is refunded.", key="k")

        assert room.has_read() == ["Order 1043 is refunded."]

    def test_a_repeat_is_shown_what_the_lost_refusal_held_as_well(self, room, corrected):
        refusal(corrected, key="k")
        room.says("1044")
        assert refusal(corrected, key="k") == ["1043", "1044"]
        room.says("1045")

        assert refusal(corrected, key="k") == refusal(corrected, key="k") == ["1043", "1044", "1045"]

    def test_a_lost_third_refusal_is_given_again_although_a_further_message_has_come(self, hub, room):
        lease = room.asks("0")
        for text in "123":
            room.says(text)
            refusal(lease, key=text)
        room.says("4")

        assert refusal(lease, key="3") == ["3"]
        lease.reply("All four are done.")
        lease.do("complete")
        assert hub.agent.claim().texts == ["4"]

    def test_the_same_words_go_under_a_new_key(self, room, corrected):
        refusal(corrected, "It is refunded.")
        corrected.reply("It is refunded.")

        assert room.has_read() == ["It is refunded."]

    def test_a_reply_that_was_accepted_can_be_repeated_after_a_new_message(self, hub, room):
        lease = room.asks("1042")
        first = lease.reply(key="k")
        room.says("Thanks")

        assert lease.reply(key="k")["id"] == first["id"]
        assert lease.cannot_reply("Other words.")["code"] == "already_replied"
        lease.do("complete")
        assert hub.agent.claim().texts == ["Thanks"]

    def test_an_edit_counts_as_writing_again(self, hub, room):
        key = room.says("1042")
        room.edits(key, "1041")  # Nobody has read it yet.
        lease = hub.agent.claim()
        assert lease.do("heartbeat")["newer"] == []
        room.edits(key, "1043")

        assert texts(lease.do("heartbeat")["newer"]) == refusal(lease) == ["1043"]
        lease.reply()
        lease.do("complete")
        assert hub.agent.claim() is None

    def test_a_message_that_was_deleted_or_is_chatter_corrects_nothing(self, room):
        lease = room.asks("1042")
        room.deletes(room.says("1043"))
        room.says("Lunch, anyone?", mentions_us=False)

        assert lease.reply()["state"] == "queued"

    def test_in_a_group_only_the_senders_own_messages_join(self, hub, room):
        lease = room.asks("1042")
        room.says("What time is it?", by="bob")
        assert lease.do("heartbeat")["newer"] == []
        room.says("1043")

        assert refusal(lease) == ["1043"]
        lease.reply()
        lease.do("complete")

        bobs = hub.agent.claim()
        assert bobs.texts == ["What time is it?"]
        bobs.reply("Noon.")
        assert bobs.do("complete")["reason"] == "replied"

    def test_what_is_left_of_a_shared_task_keeps_its_place(self, hub, room, corrected):
        room.says("What time is it?", by="bob")
        refusal(corrected)
        corrected.reply("Shall I?")

        corrected.do("wait", message=True)

        assert hub.agent.claim().texts == ["1042", "1043", "What time is it?"]

    def test_on_mail_a_colleague_in_the_thread_keeps_their_own_task(self, hub):
        first = hub.receive(mail(cc="bob@customer.test"))
        lease = hub.agent.claim()
        hub.receive(answer(first, "Me too.", sender="bob@customer.test"), sender="bob@customer.test")

        assert lease.reply()["to"] == ["ada@customer.test"]

    def test_a_message_that_another_task_waits_for_is_shown_and_stays_there(self, hub, room):
        asking = room.asks("Book a flight.")
        room.says("And the weather?")
        asking.reply("To where?", anyway=True)
        asking.do("wait", timeout=1)
        weather = hub.agent.claim()
        weather.do("wait", message=True)
        hub.after(1)
        asking = hub.agent.claim()
        room.says("Lisbon")

        assert refusal(asking, follow_up=True) == ["Lisbon"]
        asking.reply(follow_up=True)
        asking.do("complete")
        assert hub.agent.claim().texts == ["And the weather?", "Lisbon"]

    def test_the_gate_speaks_first_and_its_refusal_is_not_kept(self, hub, corrected):
        assert corrected.cannot_reply(f"Use {hub.agent.token}")["code"] == "leak_detected"

        assert corrected.get(f"{corrected.path}/claim")["refused"] == []

    def test_why_and_the_export_show_the_refused_text(self, hub, corrected):
        refusal(corrected)
        hub.sweep()

        why = hub.owner.get(f"/why/{corrected.id}")
        assert "An action was refused: a sender had written again." in why["explanation"]
        assert "Order 1042 is refunded." in [event["text"] for event in why["events"]]
        assert "Order 1042 is refunded." in hub.owner.request("POST", "/exports", {"format": "jsonl"}).text


class TestSteps:
    def test_a_task_with_finished_steps_is_told_once_and_the_messages_keep_their_task(self, hub, room, corrected):
        corrected.finish("refund", 1042)

        assert refusal(corrected, key="k") == ["1043"]
        room.says("1044")
        corrected.reply("Order 1042 is refunded.", key="k")
        corrected.do("complete")

        assert hub.agent.claim().texts == ["1043", "1044"]

    def test_a_follow_up_does_not_go_in_place_of_the_refused_reply(self, corrected):
        corrected.finish("refund", 1042)
        refusal(corrected)

        assert refusal(corrected, "Here is the receipt.", follow_up=True) == ["1043"]

    def test_it_is_told_of_an_edit_that_came_while_it_waited(self, hub, room):
        lease = room.asks("1042", key="m")
        lease.finish("refund", 1042)
        lease.do("wait", timeout=5)
        room.edits("m", "1043")
        hub.after(5)

        assert refusal(hub.agent.claim()) == ["1043"]

    def test_a_step_that_has_only_begun_does_not_count(self, hub, corrected):
        corrected.begin("answer")
        refusal(corrected)

        assert texts(corrected.get(f"{corrected.path}/claim")["messages"]) == ["1042", "1043"]

    def test_an_unaware_program_with_steps_sends_its_reply_on_the_next_run(self, hub, corrected):
        corrected.finish("refund", 1042)
        refusal(corrected)
        corrected.do("fail", error="409")

        again = hub.agent.claim()
        assert (again.texts, again.task["attempt"], texts(again.claim["newer"])) == (["1042"], 1, ["1043"])
        assert again.reply()["state"] == "queued"


class TestAProgramThatKnowsNothingOfThis:
    @pytest.mark.parametrize("retry", [True, False])
    def test_its_failure_is_free_and_the_next_claim_shows_the_refused_text(self, hub, room, corrected, retry):
        refusal(corrected)

        corrected.do("fail", error="409", retry=retry)

        again = hub.agent.claim()
        assert (again.id, again.texts, again.task["attempt"]) == (corrected.id, ["1042", "1043"], 1)
        assert texts(again.claim["refused"]) == ["Order 1042 is refunded."]
        assert room.has_read() == []
        assert again.do("fail", error="A real fault.")["reason"] == "error"
        assert hub.agent.claim() is None

    def test_its_second_run_does_not_repeat_a_holding_reply(self, hub, room, corrected):
        corrected.reply("One moment.", interim=True, key="moment")
        refusal(corrected, key="answer")
        corrected.do("fail", error="409")

        again = hub.agent.claim()
        again.reply("One moment.", interim=True, key="moment")
        again.reply("Order 1043 is refunded.", key="answer")

        assert room.has_read() == ["One moment.", "Order 1043 is refunded."]

    def test_its_second_run_may_say_something_else_under_the_same_key(self, hub, room, corrected):
        corrected.reply("Looking at 1042.", interim=True, key="moment")
        refusal(corrected)
        corrected.do("fail", error="409")

        hub.agent.claim().reply("Looking at 1043.", interim=True, key="moment")

        assert room.has_read() == ["Looking at 1042.", "Looking at 1043."]

    @pytest.mark.parametrize("then", [{"key": "k"}, {"follow_up": True}])
    def test_if_it_only_goes_on_sending_it_is_started_again(self, hub, room, corrected, then):
        refusal(corrected, key="k")

        codes = [corrected.cannot_reply("Order 1042 is refunded.", **then)["code"] for _ in range(2)]

        again = hub.agent.claim()
        assert (codes, room.has_read()) == (["newer_message", "lease_lost"], [])
        assert (again.texts, again.task["attempt"]) == (["1042", "1043"], 1)

    def test_it_does_not_wait_for_the_answer_to_a_question_that_was_refused(self, hub, corrected):
        refusal(corrected, "Shall I refund 1042?")

        assert corrected.do("wait", message=True)["state"] == "ready"
        assert hub.agent.claim().texts == ["1042", "1043"]

    def test_its_crash_is_free_too(self, hub, corrected):
        refusal(corrected)
        hub.after(3600)

        assert hub.agent.claim().task["attempt"] == 1

    def test_a_failure_after_the_accepted_reply_costs_an_attempt(self, corrected):
        refusal(corrected)
        corrected.reply()

        assert corrected.do("fail", error="Oops.")["reason"] == "error"


class TestBetweenAttempts:
    def test_a_task_takes_in_what_came_during_and_after_a_failed_attempt(self, hub, room, corrected):
        corrected.do("fail", error="The model is down.")
        room.says("1044")
        room.says("Hello", by="bob")
        hub.after(1)

        again = hub.agent.claim()
        assert again.texts == ["1042", "1043", "1044"]
        again.reply()
        again.do("complete")
        assert hub.agent.claim().texts == ["Hello"]

    @pytest.mark.parametrize("done", [lambda lease: lease.reply(), lambda lease: lease.begin("refund")])
    def test_one_that_has_replied_or_begun_a_step_takes_in_nothing(self, hub, room, done):
        lease = room.asks("1042")
        done(lease)
        room.says("1043")
        lease.do("fail", error="Crashed.")
        room.says("1044")
        hub.after(1)

        assert hub.agent.claim().texts == ["1042"]

    def test_one_that_is_retried_takes_in_a_correction_that_nobody_has_read(self, hub, room):
        lease = room.asks("1042")
        lease.do("fail", error="Down.", retry=False)
        room.says("1043")

        hub.owner.post(f"{lease.path}/retry")

        assert hub.agent.claim().texts == ["1042", "1043"]

    @pytest.mark.parametrize("by", ["retry", "resume"])
    def test_one_that_is_handed_back_takes_in_what_came_meanwhile(self, hub, room, by):
        lease = room.asks("1042")
        lease.do("escalate", reason="Unsure.")
        room.says("1043")

        if by == "retry":
            hub.owner.post(f"{lease.path}/retry")
        else:
            hub.owner.patch(f"/conversations/{lease.conversation}", {"paused": False})

        assert hub.agent.claim().texts == ["1042", "1043"]

    @pytest.mark.parametrize(
        ("second_has_steps", "expected"), [(False, [["1", "2", "3"]]), (True, [["1"], ["2"], ["3"]])]
    )
    def test_tasks_that_are_retried_together_are_answered_in_order(self, hub, room, second_has_steps, expected):
        first = room.asks("1")
        first.do("fail", error="Down.", retry=False)
        second = room.asks("2")
        if second_has_steps:
            second.finish("a step")
        second.do("fail", error="Down.", retry=False)
        for lease in (first, second):
            hub.owner.post(f"{lease.path}/retry")
        room.says("3")

        answered = []
        for lease in iter(hub.agent.claim, None):
            if lease.claim["newer"]:
                refusal(lease)
            answered.append(texts(lease.get(f"{lease.path}/claim")["messages"]))
            lease.reply()
            lease.do("complete")

        assert answered == expected


class TestQueue:
    def test_each_message_waits_its_turn(self, hub, room):
        room.configure(on_new_message="queue")
        lease = room.asks("One pizza.")
        room.says("One salad.")
        room.says("One coffee.")
        lease.do("fail", error="Oops.")
        hub.after(1)

        lease = hub.agent.claim()
        assert (lease.texts, lease.claim["newer"], lease.claim["history"]) == (["One pizza."], [], [])
        lease.reply()
        lease.do("complete")
        assert hub.agent.claim().texts == ["One salad."]

    def test_a_burst_still_gathers(self, hub, room):
        room.configure(on_new_message="queue", settle=2)
        for text in ("One", "pizza.", "One salad."):
            room.says(text)
            hub.after(1)

        assert hub.agent.claim().texts == ["One", "pizza."]


class TestInterrupt:
    @pytest.fixture(autouse=True)
    def _interrupting(self, room):
        room.configure(on_new_message="interrupt")

    def test_the_attempt_ends_and_starts_again_with_both_messages(self, hub, corrected):
        assert corrected.cannot("heartbeat") == "lease_lost"

        again = hub.agent.claim()
        assert (again.id, again.texts, again.task["attempt"]) == (corrected.id, ["1042", "1043"], 1)
        assert len(hub.owner.items("/tasks")) == 1

    def test_an_edit_interrupts_and_another_person_does_not(self, hub, room):
        key = room.says("1042")
        lease = hub.agent.claim()
        room.says("Hello", by="bob")
        lease.do("heartbeat")

        room.edits(key, "1043")

        assert hub.agent.claim().texts == ["1043"]

    def test_a_talkative_person_is_answered_after_three_interruptions(self, hub, room):
        lease = room.asks("0")
        for text in "123":
            lease = room.asks(text)
        room.says("4")

        assert lease.texts == ["0", "1", "2", "3"]
        assert lease.reply()["state"] == "queued"

    def test_a_task_with_steps_is_steered_instead(self, room):
        lease = room.asks("1042")
        lease.finish("refund", 1042)
        room.says("1043")

        assert refusal(lease) == ["1043"]


class TestWatching:
    def test_the_long_poll_answers_on_a_message_and_at_the_end_of_the_lease(self, room):
        lease = room.asks("1042")
        path = f"{lease.path}/newer"
        assert lease.items(path) == []
        with ThreadPoolExecutor() as pool:
            waiting = pool.submit(lease.items, path, wait=300)
            room.says("1043")
            (newer,) = waiting.result(30)
            waiting = pool.submit(lease.refused, "GET", path, params={"wait": 300, "known": [newer["id"]]})
            room.says("stop")

            assert (newer["text"], waiting.result(30)["code"]) == ("1043", "lease_lost")


class TestWhatTheAgentIsShown:
    @pytest.mark.parametrize("is_answered", [True, False])
    def test_a_woken_task_sees_the_later_messages_of_both_sides(self, hub, by_mail, is_answered):
        by_mail.asks("Remind me of 1042.").do("wait", timeout=60)
        by_mail.says("Never mind.")
        if is_answered:
            later = hub.agent.claim()
            later.reply("All right.")
            later.do("complete")
            hub.deliver()
        hub.after(60)

        woken = hub.agent.claim()

        assert texts(woken.claim["history"]) == ["Never mind.", "All right."][: 1 + is_answered]
        assert texts(woken.claim["newer"]) == ([] if is_answered else ["Never mind."])

    def test_the_claim_gives_the_time_in_the_workspaces_zone(self, hub, clock, by_mail):
        clock.now = 1_909_137_600.0  # 2030-07-01 12:00 UTC
        assert hub.owner.patch("/workspaces/default", {"timezone": "europe/berlin"})["timezone"] == "Europe/Berlin"

        claim = by_mail.asks().claim

        assert (claim["now"], claim["timezone"]) == ("2030-07-01T14:00:00+02:00", "Europe/Berlin")
        assert (claim["medium"], claim["address"], claim["task"]["agent"]) == ("email", "help@hub.test", "triage")

    @pytest.mark.parametrize("zone", ["Mars/Olympus", "../etc/passwd", "", "localtime"])
    def test_an_unknown_zone_is_refused(self, hub, zone):
        assert (
            "must name a time zone" in hub.owner.refused("PATCH", "/workspaces/default", {"timezone": zone})["detail"]
        )

    def test_an_owner_sets_only_their_own_workspaces_zone(self, hub):
        other = hub.add_workspace("other")

        assert other.post("/apply", {"timezone": "Asia/Tokyo"})["changes"][0]["outcome"] == "updated"
        assert other.refused("PATCH", "/workspaces/default", {"timezone": "Asia/Tokyo"})["status"] == 403
        assert [each["timezone"] for each in hub.owner.items("/workspaces")] == ["UTC", "Asia/Tokyo"]
