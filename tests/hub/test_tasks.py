"""Leases, attempts and turns."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.support.mail import answer, mail
from tests.support.waiting import until


def job(hub, **fields):
    return hub.owner.post("/tasks", {"agent": "triage", "title": "Sync", **fields})


def is_polling(hub):
    return any(topic.startswith("tasks:") for topic in list(hub.store.wakeups._lines))


class TestClaiming:
    def test_a_long_poll_gets_the_mail_that_comes_during_it(self, hub):
        with ThreadPoolExecutor() as pool:
            polling = pool.submit(hub.agent.claim, wait=30)
            until(lambda: is_polling(hub))
            hub.receive(mail("Hello?"))
            assert polling.result().texts == ["Hello?"]

    def test_a_caller_that_has_hung_up_is_given_no_task(self, hub):
        with pytest.raises(httpx.ReadTimeout):
            hub.agent.request("POST", "/tasks/claim", {"wait": 30}, timeout=0.2)
        until(lambda: not is_polling(hub))
        assert hub.take().task["attempt"] == 1

    def test_a_long_poll_ends_when_its_token_is_rotated(self, hub):
        with ThreadPoolExecutor() as pool:
            polling = pool.submit(hub.agent.refused, "POST", "/tasks/claim", {"wait": 30})
            until(lambda: is_polling(hub))
            hub.owner.post("/agents/triage/rotate")
            assert polling.result()["status"] == 401

    def test_a_conversation_has_one_task_at_a_time_and_holds_up_no_other(self, hub):
        running = hub.take(first := mail("One"))
        hub.receive(answer(first, "Two"))
        assert hub.take(mail("Elsewhere")).texts == ["Elsewhere"]
        assert hub.agent.claim() is None
        running.do("complete", no_reply="Next one covers it.")
        assert hub.agent.claim().texts == ["Two"]

    def test_a_later_attempt_sees_the_notes_and_actions_of_earlier_ones(self, hub):
        first = hub.take()
        first.do("notes", text="Refund issued.")
        action = first.reply()
        first.do("release")
        claim = hub.agent.claim().claim
        assert [note["text"] for note in claim["notes"]] == ["Refund issued."]
        assert [each["id"] for each in claim["actions"]] == [action["id"]]


class TestLeases:
    def test_a_lease_is_dead_at_its_end_even_before_a_sweep(self, hub):
        lease = hub.take(lease=30)
        hub.clock.advance(30)
        assert lease.cannot_reply()["code"] == "lease_lost"
        assert lease.cannot("heartbeat") == lease.cannot("notes", text="Late") == "lease_lost"
        assert lease.cannot("complete", no_reply="Late") == "lease_lost"
        assert lease.refused("GET", "/messages")["code"] == "lease_lost"

    def test_a_heartbeat_renews_it_up_to_the_time_limit(self, hub):
        job(hub, time_limit=100)
        lease = hub.agent.claim()
        for _ in range(2):
            hub.after(49)
            assert lease.do("heartbeat")["state"] == "running"
        hub.after(2)
        assert lease.cannot("heartbeat") == "lease_lost"
        assert hub.task(lease.id)["reason"] == "time_limit"

    def test_expiry_costs_an_attempt_and_the_old_token_stays_dead(self, hub):
        old = hub.take()
        hub.after(60)
        hub.after(1)
        assert hub.agent.claim().task["attempt"] == 2
        assert old.cannot_reply()["code"] == "lease_lost"

    @pytest.mark.parametrize(
        ("verb", "body"),
        [("complete", {"result": [1]}), ("fail", {"error": "Oops"}), ("release", {}), ("escalate", {"reason": "Help"})],
    )
    def test_repeating_the_call_that_ended_a_lease_returns_its_first_answer(self, hub, verb, body):
        job(hub)
        lease = hub.agent.claim()
        first = lease.do(verb, **body)
        hub.after(5)
        if again := hub.agent.claim():
            again.do("complete", result="From a later attempt")

        assert lease.do(verb, **body) == first
        assert lease.cannot("complete" if verb == "release" else "release") == "lease_lost"


class TestAttempts:
    def test_a_failing_task_keeps_its_turn_through_five_attempts_and_then_the_next_goes(self, hub):
        hub.owner.patch("/channels/support", {"on_new_message": "queue"})
        hub.owner.patch("/agents/triage", {"retry": [1, 2, 4, 8]})
        lease = hub.take(first := mail("Poison"))
        hub.receive(answer(first, "Next"))
        for attempt, backoff in enumerate([1, 2, 4, 8], start=2):
            assert lease.do("fail", error="Oops")["state"] == "ready"
            hub.after(backoff - 0.5)
            assert hub.agent.claim() is None
            hub.after(0.5)
            lease = hub.agent.claim()
            assert (lease.texts, lease.task["attempt"]) == (["Poison"], attempt)

        failed = lease.do("fail", error="Still broken")

        assert (failed["state"], failed["reason"], failed["detail"]) == ("failed", "error", "Still broken")
        assert hub.attention() == [("task_failed", lease.id)]
        assert hub.agent.claim().texts == ["Next"]
        assert hub.deliver() == []

    def test_fail_without_retry_is_final_until_someone_retries(self, hub):
        lease = hub.take()
        assert lease.do("fail", error="Hopeless", retry=False)["state"] == "failed"
        assert hub.owner.post(f"{lease.path}/retry")["state"] == "ready"
        assert hub.attention() == []
        assert hub.agent.claim().task["attempt"] == 1

    def test_release_is_free_ten_times(self, hub):
        hub.receive()
        for _ in range(11):
            lease = hub.agent.claim()
            assert lease.task["attempt"] == 1
            released = lease.do("release")
        assert released["reason"] == "released_too_often"
        hub.after(1)
        assert hub.agent.claim().task["attempt"] == 2

    def test_release_may_put_the_task_off(self, hub):
        hub.take().do("release", delay=300)
        hub.after(299)
        assert hub.agent.claim() is None
        hub.after(1)
        assert hub.agent.claim()


class TestObligation:
    def test_a_task_made_of_messages_needs_a_final_reply_or_a_reason(self, hub):
        lease = hub.take()
        assert lease.cannot("complete", result="A fine answer that nobody would see") == "reply_owed"
        lease.reply("Looking into it.", interim=True)
        assert lease.cannot("complete") == "reply_owed"
        assert lease.cannot("complete", no_reply="  ") == "invalid_request"
        done = lease.do("complete", no_reply="They phoned.")
        assert (done["state"], done["reason"], done["detail"]) == ("done", "no_reply", "They phoned.")

    def test_a_reply_that_failed_is_no_answer(self, hub):
        lease = hub.take()
        lease.reply()
        hub.provider.refuse("rcpt", "550 No such user")
        hub.deliver()
        assert lease.cannot("complete") == "reply_owed"


class TestSteering:
    def test_escalating_pauses_the_conversation_and_resuming_hands_the_task_back(self, hub):
        lease = hub.take(first := mail("I want a person."))
        unsent = lease.reply("One moment.", interim=True)
        lease.do("escalate", reason="They asked for a person.")

        assert hub.take(answer(first, "Hello?")) is None
        assert hub.deliver() == []
        assert set(hub.attention()) == {("task_escalated", lease.id), ("action_held", unsent["id"])}

        hub.owner.patch(f"/conversations/{lease.conversation}", {"paused": False})
        assert hub.agent.claim().id == lease.id
        assert len(hub.deliver()) == 1
        assert hub.attention() == []

    def test_retrying_an_escalated_task_resumes_its_conversation(self, hub):
        lease = hub.take()
        lease.do("escalate", reason="Unsure")
        assert hub.agent.refused("POST", f"{lease.path}/retry")["status"] == 403
        assert hub.owner.post(f"{lease.path}/retry")["state"] == "ready"
        assert hub.owner.get(f"/conversations/{lease.conversation}")["paused"] is False

    def test_cancelling_ends_the_lease_and_passes_the_turn(self, hub):
        lease = hub.take(first := mail())
        hub.receive(answer(first, "Next"))
        assert hub.owner.post(f"{lease.path}/cancel")["state"] == "cancelled"
        assert lease.cannot_reply()["code"] == "lease_lost"
        assert hub.agent.claim().texts == ["Next"]

    def test_a_retried_task_goes_before_later_ones_that_are_not_running(self, hub):
        hub.owner.patch("/channels/support", {"on_new_message": "queue"})
        lease = hub.take(first := mail("One"))
        hub.receive(answer(first, "Two"))
        lease.do("fail", error="Oops", retry=False)
        hub.agent.post(f"{lease.path}/retry")
        assert hub.agent.claim().texts == ["One"]
        assert hub.agent.claim() is None

    def test_an_open_task_cannot_be_retried_nor_a_done_one_cancelled(self, hub):
        lease = hub.take()
        assert hub.owner.refused("POST", f"{lease.path}/retry")["status"] == 409
        lease.do("complete", no_reply="Spam")
        assert hub.owner.refused("POST", f"{lease.path}/cancel")["status"] == 409

    def test_assigning_takes_the_task_from_its_holder_at_no_cost(self, hub):
        billing = hub.add_agent("billing")
        lease = hub.take()
        assert hub.agent.refused("POST", f"{lease.path}/assign", {"agent": "nobody"})["status"] == 422
        hub.agent.post(f"{lease.path}/assign", {"agent": "billing"})

        assert lease.cannot("heartbeat") == "lease_lost"
        assert hub.agent.claim() is None
        assert billing.claim().task["attempt"] == 1

    def test_reassigning_a_conversation_moves_its_waiting_and_future_tasks(self, hub):
        billing = hub.add_agent("billing")
        first = hub.receive(mail("One"))
        (conversation,) = hub.owner.items("/conversations")
        hub.owner.patch(f"/conversations/{conversation['id']}", {"agent": "billing"})
        billing.claim().do("complete", no_reply="Seen")
        assert hub.take(answer(first, "Two")) is None
        assert billing.claim().texts == ["Two"]


class TestJobs:
    def test_a_job_carries_its_input_in_and_its_result_out(self, hub):
        value = {"rows": [1, 2.5, None, "é\u0000"], "big": 2**63}
        created = job(hub, input=value)
        lease = hub.agent.claim()
        assert (lease.id, lease.task["input"], lease.claim["messages"]) == (created["id"], value, [])
        assert lease.cannot_reply()["code"] == "cannot_reply"
        lease.do("complete", result=value)
        assert hub.task(lease.id)["result"] == value

    def test_jobs_are_claimed_in_order_and_run_side_by_side(self, hub):
        ids = [job(hub)["id"] for _ in range(3)]
        assert [hub.agent.claim().id for _ in ids] == ids

    def test_a_key_makes_creating_one_safe_to_repeat(self, hub):
        first, again = (hub.agent.request("POST", "/tasks", {"title": "A"}, key="k") for _ in range(2))
        assert (first.status_code, again.status_code, first.json()) == (201, 200, again.json())
        assert hub.agent.refused("POST", "/tasks", {"title": "B"}, key="k")["code"] == "idempotency_key_reused"

    def test_a_task_token_makes_a_bounded_number_of_follow_ons_for_its_own_agent(self, hub):
        hub.add_agent("billing")
        lease = hub.take()
        assert lease.refused("POST", "/tasks", {"agent": "billing"})["status"] == 403
        assert {lease.post("/tasks", {})["parent"] for _ in range(20)} == {lease.id}
        assert lease.refused("POST", "/tasks", {})["code"] == "limit_reached"

    def test_follow_ons_end_at_a_depth(self, hub):
        lease = hub.take()
        for _ in range(3):
            lease.post("/tasks", {})
            lease = hub.agent.claim()
        assert lease.refused("POST", "/tasks", {})["code"] == "limit_reached"
