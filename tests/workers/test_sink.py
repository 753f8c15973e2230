"""What any receiver gets from the hub: cursors, proofs, bounces, a person's answers, and renewable secrets."""

from dataclasses import replace

import pytest

from letterlock_connectors.contract import (
    Accepted,
    Arrived,
    Bounce,
    ChannelFault,
    Cursor,
    Expiring,
    File,
    Incoming,
    Person,
    ReplyPath,
    Unknown,
)
from letterlock_hub.channels import table
from letterlock_hub.store.transaction import LARGE_BYTES
from letterlock_ops.verify import verify
from letterlock_outbox.delivery import attempts
from letterlock_workers.sink import ChannelSink, Superseded

BOX, ADA = "help@hub.test", "ada@customer.test"


def channel(hub):
    return hub.run(hub.store.read(table.every_channel))[0]


@pytest.fixture
def sink(hub):
    yield ChannelSink(hub.services, channel(hub))
    hub.sweep()
    assert hub.run(hub.store.read(verify, hub.vault)).faults == []


def message(name, sender=ADA, **fields):
    fields = {"ids": (f"<{name}>",), "to": (BOX,), "reply": ReplyPath((sender,)), **fields}
    return Incoming(name.encode(), name, Person(sender), text=name, fresh_text=name, **fields)


def persons_answer(to=ADA, cites=("<question>",), **fields):
    return message("answer", BOX, to=(to,), cites=cites, **fields)


def outcomes(hub):
    return [(task["state"], task["reason"]) for task in hub.owner.items("/tasks")]


def state(hub, action):
    found = hub.action(action)
    return found["state"], found["reason"]


def own_id(action):
    return f"<{action['id']}@hub.test>"


def test_a_cursor_moves_only_with_its_message_and_a_replaced_receiver_moves_nothing(hub, sink):
    hub.run(sink.take(BOX, message("one"), Cursor("inbox", {"uid": 1})))
    hub.owner.patch("/channels/support", {"settings": {"verify_sender": True}})
    with pytest.raises(Superseded):
        hub.run(sink.take(BOX, message("two"), Cursor("inbox", {"uid": 2})))
    assert (hub.run(sink.position("inbox")), len(hub.owner.items("/messages"))) == ({"uid": 1}, 1)


def test_a_backlog_is_one_commit_with_its_cursor_and_stops_at_a_message_that_fails(hub, sink):
    commits = []
    sink.on_commit = lambda: commits.append(None)
    mails = [message("one"), message("two", cites=("<one>",)), message("one"), message("three")]
    chats = [message(f"chat {number}", thread=str(number % 2)) for number in range(4)]
    for uid, backlog in enumerate((mails, chats[:2], chats), 1):
        hub.run(sink.take_all([Arrived(BOX, each) for each in backlog], Cursor("inbox", {"uid": uid})))
    assert (len(commits), len(outcomes(hub))) == (3, 4)

    backlog = [message("before"), message("bad", origin={"unstorable": object()}), message("behind")]
    with pytest.raises(ValueError, match="serialize"):
        hub.run(sink.take_all([Arrived(BOX, each) for each in backlog], Cursor("inbox", {"uid": 4})))
    stored = [each["text"] for each in hub.owner.items("/messages")]
    assert stored == ["one", "two", "three", *(each.text for each in chats), "before"]
    assert hub.run(sink.position("inbox")) == {"uid": 3}


def test_a_backlog_with_much_in_its_answers_or_files_is_committed_one_by_one(hub, sink):
    commits, much = [], b"x" * (LARGE_BYTES + 1)
    sink.on_commit = lambda: commits.append(hub.services.large_work.locked())
    answered = Arrived(BOX, message("question"), [replace(persons_answer(), raw=much)])
    with_a_file = Arrived(BOX, message("scan", files=(File("scan.png", "image/png", much),)))
    for number, large in enumerate((answered, with_a_file)):
        hub.run(sink.take_all([large, Arrived(BOX, message(f"small {number}"))]))
    assert (commits[::2], len(commits), len(hub.owner.items("/messages"))) == ([True, True], 4, 5)


def test_an_empty_backlog_moves_its_cursor(hub, sink):
    hub.run(sink.take_all([], Cursor("inbox", {"uid": 7})))
    assert hub.run(sink.position("inbox")) == {"uid": 7}


class TestAPersonsAnswer:
    def test_it_joins_once_overtakes_the_agent_and_is_history(self, hub, sink):
        hub.run(sink.take(BOX, message("question")))
        lease = hub.agent.claim()
        unsent = lease.reply("One moment.", interim=True)
        for _ in range(2):
            hub.run(sink.observe(BOX, persons_answer()))

        assert lease.cannot_reply()["code"] == "overtaken"
        lease.do("complete")
        assert (state(hub, unsent), hub.deliver(), hub.attention()) == (("cancelled", "overtaken"), [], [])
        assert hub.owner.get(f"/why/{lease.id}")["sent"] is True
        hub.run(sink.take(BOX, message("thanks", cites=("<answer>",))))
        assert [each["text"] for each in hub.agent.claim().claim["history"]] == ["question", "answer"]

    def test_a_mail_that_was_answered_during_downtime_is_never_offered(self, hub, sink):
        hub.run(sink.take(BOX, message("question"), answers=[persons_answer()]))
        assert outcomes(hub) == [("done", "answered_elsewhere")]

    def test_in_a_backlog_it_settles_each_mail_that_it_comes_with(self, hub, sink):
        answer = persons_answer(cites=("<more>", "<question>"))
        hub.run(sink.take(BOX, message("question"), answers=[answer]))
        hub.run(sink.take(BOX, message("more", cites=("<question>",)), answers=[answer]))
        assert outcomes(hub) == [("done", "answered_elsewhere")] * 2
        assert len(hub.owner.items("/messages", direction="out")) == 1

    def test_it_counts_although_its_copy_to_the_mailbox_came_in_first(self, hub, sink):
        hub.run(sink.take(BOX, message("question")))
        hub.run(sink.take(BOX, persons_answer(kind="auto_reply")))
        hub.run(sink.observe(BOX, persons_answer()))
        assert outcomes(hub) == [("done", "answered_elsewhere")]

    def test_it_does_not_close_a_mail_that_came_after_it(self, hub, sink):
        hub.owner.patch("/channels/support", {"on_new_message": "queue"})
        now = hub.clock.now
        hub.run(sink.take(BOX, message("question", provider_time=now)))
        hub.agent.claim().do("release")
        hub.run(sink.take(BOX, message("later", cites=("<question>",), provider_time=now + 20)))
        hub.run(sink.observe(BOX, persons_answer(provider_time=now + 10)))
        assert hub.agent.claim().texts == ["later"]

    @pytest.mark.parametrize(
        "sent", [persons_answer(to="colleague@hub.test"), persons_answer(kind="auto_reply"), persons_answer(cites=())]
    )
    def test_a_forward_a_vacation_notice_and_other_mail_are_not_kept(self, hub, sink, sent):
        hub.run(sink.take(BOX, message("question", cc=("colleague@hub.test",))))
        hub.run(sink.observe(BOX, sent))
        assert (outcomes(hub), len(hub.owner.items("/messages"))) == ([("ready", None)], 1)


class TestProof:
    def test_the_providers_copy_proves_a_send_and_teaches_its_new_id(self, hub, sink):
        action = hub.take().reply()
        hub.provider.hang_up("stored")
        hub.deliver()
        hub.run(sink.observe(BOX, message("copy", BOX, ids=("<replaced>", own_id(action)))))
        hub.run(sink.take(BOX, message("thanks", cites=("<replaced>",))))
        assert (state(hub, action), len(hub.owner.items("/conversations"))) == (("sent", "found"), 1)

    def test_proof_that_comes_while_the_try_is_in_flight_is_not_lost(self, hub, sink):
        action = hub.take().reply()
        attempt = hub.run(hub.store.write(attempts.begin, action["id"], "node"))
        hub.run(sink.observe(BOX, message("copy", BOX, ids=(own_id(action),))))
        hub.run(hub.store.write(attempts.finish, attempt, Unknown("silence")))
        assert state(hub, action) == ("sent", "found")


class TestBounces:
    def bounce(self, hub, sink, action, *recipients):
        failure = Bounce((own_id(action),), recipients, "550 No such user")
        hub.run(sink.take(BOX, message(f"bounce{recipients}", "mailer-daemon@x.test", kind="bounce", bounce=failure)))

    def test_one_fails_the_action_only_if_it_names_whom_it_was_for(self, hub, sink):
        hub.run(sink.take(BOX, message("question", cc=(bob := ("bob@customer.test",)), reply=ReplyPath((ADA,), bob))))
        lease = hub.agent.claim()
        action = lease.reply(reply_all=True)
        lease.do("complete")
        hub.deliver()
        self.bounce(hub, sink, action, "stranger@x.test")
        assert state(hub, action) == ("sent", None)
        self.bounce(hub, sink, action, "bob@customer.test")
        assert state(hub, action) == ("sent", "partly_refused")
        self.bounce(hub, sink, action, ADA)
        assert (state(hub, action), hub.action(action)["detail"]) == (("failed", "bounced"), "550 No such user")
        assert set(hub.attention()) == {("action_failed", action["id"]), ("task_unanswered", lease.id)}

    @pytest.mark.parametrize("outcome", [Accepted(), Unknown("silence")])
    def test_one_that_comes_before_the_outcome_still_fails_it(self, hub, sink, outcome):
        action = hub.take().reply()
        attempt = hub.run(hub.store.write(attempts.begin, action["id"], "node"))
        self.bounce(hub, sink, action)
        for _ in range(2):
            hub.run(hub.store.write(attempts.finish, attempt, outcome))
        assert state(hub, action) == ("failed", "bounced")


class TestCredentials:
    @pytest.fixture
    def credentials(self, hub):
        hub.owner.patch("/channels/support", {"secrets": {"password": "the first secret"}})
        return hub.services.credentials.of(channel(hub))

    def test_a_connectors_own_token_expires_is_unlisted_and_is_known_to_the_gate(self, hub, credentials):
        assert hub.run(credentials.put({}, {"access": Expiring("an-access-token-0123", 60)}, provided={}))
        assert hub.owner.get("/channels/support")["secrets"] == ["password"]
        assert hub.take().cannot_reply("an-access-token-0123")["rule"] == "vault_secret"
        assert hub.run(credentials.get("access"))
        hub.clock.advance(60)
        assert hub.run(credentials.get("access")) is None

    def test_a_renewal_or_a_revocation_does_not_undo_what_an_owner_set_meanwhile(self, hub, credentials):
        hub.owner.patch("/channels/support", {"secrets": {"password": "the owner's secret"}})
        stale = {"password": "the first secret"}
        assert not hub.run(credentials.put({"password": "rotated"}, {}, provided=stale))
        hub.run(credentials.revoked(ChannelFault("revoked", "Consent again."), provided=stale))
        assert (hub.run(credentials.get("password")), hub.attention()) == ("the owner's secret", [])

    def test_a_revoked_channel_keeps_its_queue_for_as_long_as_it_takes(self, hub, credentials):
        lease = hub.take()
        lease.reply()
        lease.do("complete")
        hub.run(credentials.revoked(ChannelFault("revoked", "Consent again."), provided={}))
        hub.after(30 * 86_400)
        assert (hub.deliver(), hub.owner.get("/channels/support")["paused"]) == ([], True)
        assert "channel_failing" in dict(hub.attention())

        hub.owner.patch("/channels/support", {"secrets": {"password": None}})
        hub.sweep()
        assert (len(hub.deliver()), hub.attention()) == (1, [])
