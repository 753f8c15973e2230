"""Sending: in order, retried only when certainly unsent, and never repeated in doubt."""

import pytest

from letterlock_connectors.contract import Accepted, Deferred, Refused, Unknown
from letterlock_connectors.email.testing.smtp_server import LocalSmtpServer
from letterlock_outbox.delivery import attempts
from tests.support.mail import answer, mail

PAST_THE_DEADLINE = 1000


def texts(received):
    return [each.text.strip() for each in received]


def state(hub, action):
    found = hub.action(action)
    return found["state"], found["reason"]


def answered(hub, **body):
    lease = hub.take()
    action = lease.reply(**body)
    lease.do("complete")
    return action


def in_doubt(hub, stage="stored"):
    action = answered(hub)
    hub.provider.hang_up(stage)
    hub.deliver()
    return action


def begin(hub, action):
    return hub.run(hub.store.write(attempts.begin, action["id"], "another-node"))


def finish(hub, attempt, outcome):
    hub.run(hub.store.write(attempts.finish, attempt, outcome))


@pytest.mark.parametrize("reason", ["rejected", "dropped"])
def test_a_connectors_reason_never_passes_for_a_persons_decision(sqlite_hub, reason):
    action = answered(sqlite_hub)

    finish(sqlite_hub, begin(sqlite_hub, action), Refused(reason))

    assert state(sqlite_hub, action) == ("failed", f"provider_{reason}")


class TestRetries:
    def test_what_was_certainly_not_sent_is_retried_with_backoff(self, hub):
        action = answered(hub)
        for backoff in (1, 2, 4):
            hub.provider.refuse("body", "451 Try later")
            assert hub.deliver() == []
            assert hub.action(action)["state"] == "queued"
            hub.after(backoff - 0.5)
            assert hub.deliver() == []
            hub.after(0.5)
        assert len(hub.deliver()) == 1
        assert hub.action(action)["tries"] == 4

    def test_an_outage_of_two_days_loses_nothing_and_is_noticed(self, hub):
        action = answered(hub)
        hub.provider.stop()
        for _ in range(24):
            hub.deliver()
            hub.after(7200)
        assert state(hub, action) == ("queued", "connect_failed")
        assert hub.attention() == [("action_delayed", action["id"])]
        hub.provider.start()
        assert len(hub.deliver()) == 1
        assert hub.attention() == []

    def test_an_action_expires_and_its_task_is_then_unanswered(self, hub):
        action = answered(hub, expires_in=30)
        hub.provider.refuse("mail", "421 Busy")
        hub.deliver()
        hub.after(30)
        assert hub.deliver() == []
        assert state(hub, action) == ("failed", "expired")
        assert set(hub.attention()) == {("action_failed", action["id"]), ("task_unanswered", action["task"])}

        hub.owner.post(f"/tasks/{action['task']}/retry")
        again = hub.agent.claim()
        again.reply()
        again.do("complete")
        assert len(hub.deliver()) == 1
        assert hub.attention() == []

    def test_a_permanent_refusal_is_not_retried(self, hub):
        action = answered(hub)
        hub.provider.refuse("rcpt", "550 No such user")
        hub.deliver()
        hub.after(3600)
        assert hub.deliver() == []
        assert state(hub, action) == ("failed", "recipient_refused")
        assert "No such user" in hub.action(action)["detail"]

    def test_mending_a_wrong_password_sends_what_was_waiting(self, hub):
        with LocalSmtpServer(login=("help@hub.test", "the-right-password")) as provider:
            hub.owner.patch("/channels/support", {"settings": {"smtp": provider.url}, "secrets": {"password": "wrong"}})
            action = answered(hub)
            hub.deliver()
            assert state(hub, action) == ("queued", "auth_failed")
            hub.owner.patch("/channels/support", {"secrets": {"password": "the-right-password"}})
            hub.deliver()
            assert len(provider.received) == 1

    def test_each_recipient_gets_it_at_most_once_and_a_refused_one_is_noticed(self, hub):
        action = hub.take(mail(cc="later@customer.test, gone@customer.test")).reply(reply_all=True)
        hub.provider.refuse("rcpt", "450 Greylisted", recipient="later@customer.test")
        hub.provider.refuse("rcpt", "550 Gone", recipient="gone@customer.test")
        hub.deliver()
        hub.after(1)

        assert [list(each.recipients) for each in hub.deliver()] == [["ada@customer.test"], ["later@customer.test"]]
        assert hub.action(action)["refused"] == ["gone@customer.test"]
        assert hub.attention() == [("action_partly_refused", action["id"])]
        assert len(hub.owner.items("/messages", direction="out")) == 1

    @pytest.mark.parametrize("end", ["refused", "expired", "cancelled"])
    def test_a_reply_that_reached_its_customer_is_sent_whatever_becomes_of_a_copy(self, hub, end):
        lease = hub.take(mail(cc="typo@customer.test"))
        action = lease.reply("First", reply_all=True, expires_in=30)
        for _ in range(2):
            hub.provider.refuse("rcpt", "450 Domain not found", recipient="typo@customer.test")
        lease.reply("Second", follow_up=True)
        lease.do("complete")
        assert texts(hub.deliver()) == ["First", "Second"]
        hub.provider.refuse("rcpt", "550 Gone" if end == "refused" else "450 Later", recipient="typo@customer.test")
        if end == "cancelled":
            hub.owner.post(f"/outbox/{action['id']}/cancel")
        hub.after(30 if end == "expired" else 1)

        assert texts(hub.deliver()) == ["First", "Second"]
        assert (state(hub, action), hub.action(action)["refused"]) == (
            ("sent", "partly_refused"),
            ["typo@customer.test"],
        )
        assert hub.attention() == [("action_partly_refused", action["id"])]

    def test_a_wrong_password_is_tried_once_for_the_whole_queue_and_shows_in_the_health(self, hub):
        with LocalSmtpServer(login=("help@hub.test", "the-right-password")) as provider:
            hub.owner.patch("/channels/support", {"settings": {"smtp": provider.url}, "secrets": {"password": "wrong"}})
            actions = [answered(hub)]
            hub.deliver()
            actions += [answered(hub) for _ in range(5)]
            hub.deliver()
        assert sum(hub.action(action)["tries"] for action in actions) == 1
        assert "`password`" in hub.owner.get("/channels/support")["health"]["sending_detail"]
        assert [kind for kind, _ in hub.attention()] == ["channel_cannot_send"]

    def test_deleting_the_channel_fails_what_it_had_not_sent(self, hub):
        action = answered(hub)
        hub.owner.delete("/channels/support")
        assert hub.deliver() == []
        assert state(hub, action) == ("failed", "channel_deleted")


class TestOrder:
    def test_a_deferred_action_holds_up_its_conversation_and_no_other(self, hub):
        lease = hub.take()
        lease.reply("First", interim=True)
        hub.provider.refuse("data", "451 Try later")
        hub.deliver()
        lease.reply("Second")
        hub.take().reply("Elsewhere")

        assert texts(hub.deliver()) == ["Elsewhere"]
        hub.after(1)
        assert texts(hub.deliver()) == ["Elsewhere", "First", "Second"]

    def test_an_unknown_action_holds_up_none(self, hub):
        lease = hub.take()
        lease.reply("First", interim=True)
        lease.reply("Second")
        hub.provider.hang_up("body")
        assert texts(hub.deliver()) == ["Second"]

    def test_a_provider_that_hangs_holds_up_no_other_channel(self, hub):
        with LocalSmtpServer() as other:
            hub.add_channel("sales", "sales@hub.test", settings={"smtp": other.url})
            stalls = [hub.provider.stall("data") for _ in range(4)]
            for _ in range(6):
                answered(hub)
            hub.receive(to=["sales@hub.test"])
            hub.agent.claim().reply("From sales")

            draining = hub.start(hub.delivery_worker.drain())
            assert texts(other.wait_for(1)) == ["From sales"]
            for stall in stalls:
                stall.release()
            draining.result(30)
        assert len(hub.provider.received) == 6


class TestDoubt:
    @pytest.mark.parametrize(("stage", "copies"), [("body", 0), ("stored", 1)])
    def test_a_hang_up_after_the_body_is_unknown_and_never_repeated(self, hub, stage, copies):
        action = in_doubt(hub, stage)
        hub.after(30 * 86_400)
        assert len(hub.deliver()) == copies
        assert hub.action(action)["state"] == "unknown"
        assert hub.attention() == [("action_unknown", action["id"])]

    @pytest.mark.parametrize(
        ("outcome", "ends", "copies", "noticed"),
        [("sent", "sent", 1, []), ("resend", "sent", 2, []), ("drop", "cancelled", 1, ["task_unanswered"])],
    )
    def test_a_person_resolves_it(self, hub, outcome, ends, copies, noticed):
        action = in_doubt(hub)
        hub.after(30 * 86_400)
        path = f"/outbox/{action['id']}/resolve"
        hub.owner.post(path, {"outcome": outcome})

        assert len(hub.deliver()) == copies
        assert len({each.raw for each in hub.provider.received}) == 1
        assert hub.action(action)["state"] == ends
        assert [kind for kind, _ in hub.attention()] == noticed
        assert hub.owner.refused("POST", path, {"outcome": "resend"})["status"] == 409

    def test_the_recipients_answer_proves_it_but_a_strangers_does_not(self, hub):
        action = in_doubt(hub)
        ours = hub.provider.received[0].message
        hub.receive(answer(ours, sender="eve@evil.test"))
        assert hub.action(action)["state"] == "unknown"
        hub.receive(answer(ours))
        assert state(hub, action) == ("sent", "cited")

    def test_a_channel_that_opts_in_resends_once(self, hub):
        hub.owner.patch("/channels/support", {"on_unknown": "resend"})
        for _ in range(2):
            hub.provider.hang_up("stored")
        action = in_doubt(hub)
        assert len(hub.provider.received) == 2
        assert hub.action(action)["state"] == "unknown"

    def test_a_try_is_committed_first_so_a_second_caller_gets_none(self, hub):
        action = answered(hub)
        assert begin(hub, action).number == 1
        assert begin(hub, action) is None
        assert hub.deliver() == []

    def test_the_deadline_makes_it_unknown_and_a_late_acceptance_is_still_recorded(self, hub):
        attempt = begin(hub, action := answered(hub))
        hub.after(PAST_THE_DEADLINE)
        assert state(hub, action) == ("unknown", "deadline")
        for _ in range(2):
            finish(hub, attempt, Accepted())
        assert hub.action(action)["state"] == "sent"
        assert len(hub.owner.items("/messages", direction="out")) == 1

    @pytest.mark.parametrize("decision", ["resend", "drop"])
    def test_a_late_acceptance_overrules_a_persons_guess(self, hub, decision):
        attempt = begin(hub, action := answered(hub))
        hub.after(PAST_THE_DEADLINE)
        hub.owner.post(f"/outbox/{action['id']}/resolve", {"outcome": decision})
        finish(hub, attempt, Accepted())
        assert hub.deliver() == []
        assert hub.action(action)["state"] == "sent"

    @pytest.mark.parametrize("second_outcome", [Deferred("busy"), Unknown("silence"), Accepted()])
    def test_a_late_acceptance_settles_it_whatever_becomes_of_the_resend_in_flight(self, hub, second_outcome):
        first = begin(hub, action := answered(hub))
        hub.after(PAST_THE_DEADLINE)
        hub.owner.post(f"/outbox/{action['id']}/resolve", {"outcome": "resend"})
        second = begin(hub, action)
        finish(hub, first, Accepted())
        finish(hub, second, second_outcome)
        assert hub.action(action)["state"] == "sent"

    def test_a_late_failure_of_an_earlier_try_does_not_requeue_the_one_in_flight(self, hub):
        first = begin(hub, action := answered(hub))
        hub.after(PAST_THE_DEADLINE)
        hub.owner.post(f"/outbox/{action['id']}/resolve", {"outcome": "resend"})
        begin(hub, action)
        finish(hub, first, Deferred("busy"))
        assert hub.action(action)["state"] == "sending"

    @pytest.mark.parametrize(("stage", "ends"), [("connect", "queued"), ("data", "queued"), ("stored", "unknown")])
    def test_a_clean_stop_leaves_in_doubt_only_what_may_have_left(self, hub, stage, ends):
        action = answered(hub)
        stall = hub.provider.stall(stage)
        hub.start(hub.delivery_worker.drain())
        assert stall.reached.wait(30)
        hub.run(hub.delivery_worker.stop(seconds=0))
        assert state(hub, action) == (ends, "hub_stopped")

    def test_an_answer_proves_it_even_if_a_relay_replaced_its_id(self, hub):
        action = in_doubt(hub)
        ours = hub.provider.received[0].message
        hub.receive(mail(in_reply_to="<replaced@relay.test>", references=f"{ours['References']} <replaced@relay.test>"))
        assert state(hub, action) == ("sent", "cited")

    def test_a_restart_buries_only_its_own_sends(self, hub):
        begin(hub, action := answered(hub))
        hub.restart()
        assert hub.action(action)["state"] == "sending"
