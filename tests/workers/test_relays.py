"""Connections to a relay are kept, and their number follows what the relay takes."""

import asyncio

import pytest

from letterlock_connectors.contract import Accepted, Deferred, Pool, Relay
from letterlock_connectors.email.smtp_out import attempt, submission
from letterlock_hub.channels import table
from letterlock_outbox.actions.table import actions
from letterlock_outbox.delivery import attempts, schedule
from letterlock_workers.delivery import DeliveryWorker
from letterlock_workers.windows import FORGET_SECONDS, Window, Windows
from tests.support.mail import mail
from tests.support.waiting import until

AT_MICROSOFT = {"oauth": {"provider": "microsoft", "client_id": "app"}, "smtp_login": False, "username": "desk"}
TOO_MANY = Deferred("server_busy", too_many=True)
WIDE = Relay("relay", 32)


@pytest.fixture
def hub(sqlite_hub):
    return sqlite_hub


def queue(hub, count=1, to="help@hub.test"):
    for _ in range(count):
        hub.receive(mail(to=to), to=[to])
    return [hub.agent.claim().reply() for _ in range(count)]


def send(hub, to="help@hub.test"):
    (reply,) = queue(hub, to=to)
    hub.deliver()
    return hub.action(reply)["state"], hub.action(reply)["tries"]


def due(hub, windows=None):
    return hub.run(hub.store.read(schedule.due, windows or {})).actions


class TestAKeptConnection:
    def test_it_carries_the_mail_of_one_login_until_the_password_changes(self, hub):
        for number, password in enumerate(["the-first-password", "the-second-password"], 1):
            hub.provider.login = "help@hub.test", password
            hub.owner.patch("/channels/support", {"secrets": {"password": password}})
            assert (send(hub), send(hub)) == (("sent", 1), ("sent", 1))
            assert (hub.provider.connections, len(hub.provider.logins)) == (number, number)

    def test_one_that_is_dead_or_spent_is_replaced_within_the_attempt(self, hub):
        relay = hub.provider
        faults = [
            lambda: (relay.stop(), relay.start()),
            *(lambda stage=stage: relay.hang_up(stage) for stage in ("mail", "rcpt", "data")),
            lambda: relay.refuse("mail", "554 5.7.1 That will do"),
            lambda: relay.refuse("rcpt", "550 Too many messages in this session"),
            lambda: relay.refuse("data", "421 4.4.2 Closing"),
        ]
        send(hub)
        for count, fault in enumerate(faults, 2):
            fault()
            assert (send(hub), relay.connections, len(relay.received)) == (("sent", 1), count, count)

    def test_one_that_has_died_in_silence_is_not_waited_for(self, hub, monkeypatch):
        monkeypatch.setattr(submission, "SIGN_OF_LIFE_SECONDS", 0.1)
        send(hub)
        silence = hub.provider.stall("mail")
        (reply,) = queue(hub)
        hub.start(hub.delivery_worker.drain()).result(20)
        silence.release()
        assert (hub.action(reply)["state"], hub.action(reply)["tries"]) == ("sent", 1)
        assert (hub.provider.connections, len(hub.provider.received)) == (2, 2)

    def test_one_that_breaks_after_the_mail_is_handed_over_is_still_a_doubt(self, hub):
        send(hub)
        hub.provider.hang_up("stored")
        assert (send(hub), len(hub.provider.received)) == (("unknown", 1), 2)

    @pytest.mark.parametrize(("module", "limit"), [(attempt, "IDLE_SECONDS"), (submission, "MOST_MAILS")])
    def test_it_ends_when_it_is_idle_or_worn(self, hub, monkeypatch, module, limit):
        monkeypatch.setattr(module, limit, 0)
        send(hub)
        until(lambda: not hub.provider.open_connections, seconds=3)


def test_a_relay_that_turns_connections_away_costs_no_reply_a_wait(hub):
    hub.provider.most_greeted = 2
    replies = queue(hub, 5)
    assert len(hub.deliver()) == len(replies)  # The clock has not moved.
    assert {hub.run(hub.store.read(actions.must_get, each["id"])).deferrals for each in replies} == {0}
    assert (max(hub.action(each)["tries"] for each in replies) > 1, hub.attention()) == (True, [])


def test_a_relay_that_turns_away_even_one_connection_is_left_alone_for_a_while(hub):
    hub.provider.refuse("connect", "421 4.7.0 Try again later")
    assert (send(hub), hub.provider.connections) == (("queued", 1), 1)


def test_a_relay_that_throttles_for_ever_is_tried_ever_less(hub):
    for _ in range(100):
        hub.provider.refuse("mail", "421 4.7.0 Slow down")
    replies = queue(hub, 6)
    hub.deliver()
    assert {hub.run(hub.store.read(actions.must_get, each["id"])).deferrals for each in replies} == {1}
    assert hub.provider.connections < 3 * len(replies)


def test_a_backlog_opens_more_connections_and_uses_them_again(hub):
    queue(hub, 9)
    first, second = ([hub.provider.stall("stored") for _ in range(count)] for count in (4, 5))
    sending = hub.start(hub.delivery_worker.run())
    for stalls in (first, second):
        until(lambda stalls=stalls: all(stall.reached.is_set() for stall in stalls))
        assert hub.provider.connections == len(stalls)
        for stall in stalls:
            stall.release()
    sending.cancel()


def test_the_channels_of_a_microsoft_mailbox_have_three_sends_in_turn_on_all_nodes_together(hub):
    one, two = (hub.add_channel(name, f"{name}@hub.test", settings=AT_MICROSOFT)["id"] for name in ("one", "two"))
    queued = [*queue(hub, 3, "one@hub.test"), *queue(hub, 1, "two@hub.test")]
    assert sorted(channel for channel, _ in due(hub)) == [one, one, two]
    begun = [hub.run(hub.store.write(attempts.begin, each["id"], each["id"])) for each in queued]
    assert ([each and each.alongside for each in begun], due(hub)) == ([0, 1, 2, None], [])


@pytest.mark.parametrize(("limit", "sent"), [(None, 1), (4, 0)])
def test_a_silent_nodes_sends_hold_up_others_only_where_connections_are_limited(hub, limit, sent):
    hub.owner.patch("/channels/support", {"settings": {"smtp_connections": limit}})
    for reply in queue(hub, 5)[:4]:
        assert hub.run(hub.store.write(attempts.begin, reply["id"], "frozen"))
    assert due(hub) == []
    worker = DeliveryWorker(hub.store, hub.services.credentials, "node", silent=lambda: {"frozen"})
    hub.run(worker.drain())
    hub.run(worker.stop())
    assert len(hub.provider.received) == sent


def test_beside_other_nodes_no_idle_connection_takes_one_of_a_providers_few(hub):
    hub.owner.patch("/channels/support", {"settings": {"smtp_connections": 2}})
    worker = DeliveryWorker(hub.store, hub.services.credentials, "node", is_alone=lambda: False)
    for reply in queue(hub, 2):
        hub.run(worker.deliver(reply["id"]))
    assert (len(hub.provider.received), hub.provider.connections) == (2, 2)


def test_only_four_sends_hold_files_in_memory_and_the_others_pass_them(hub):
    for lease in [hub.take() for _ in range(5)]:
        lease.reply(attachments=[lease.upload("a.txt", b"A label")["id"]])
    (plain,), wide = queue(hub), {window_of(hub, Windows(lambda: True)).relay.name: 32}
    found = [action for _, action in due(hub, wide)]
    assert (len(found), plain["id"] in found) == (5, True)


def window_of(hub, windows):
    return windows.of(hub.run(hub.store.read(table.every_channel))[0])


class TestAWindow:
    def sizes(self, window, count):
        """After each of so many sends that are accepted while it is full."""
        return [window.learn(Accepted(), window.size - 1) and window.size for _ in range(count)]

    def test_it_grows_only_while_it_is_used_and_never_past_the_limit(self):
        window = Window(Relay("relay", 7), lambda: True)
        window.learn(Accepted(), 0)
        assert (window.size, self.sizes(window, 5)) == (4, [5, 6, 7, 7, 7])

    def test_it_shrinks_to_what_the_relay_took_and_then_grows_slowly(self):
        window = Window(WIDE, lambda: True)
        self.sizes(window, 10)
        assert (window.learn(TOO_MANY, 5), window.size) == (TOO_MANY, 5)
        assert self.sizes(window, 51) == [5] * 49 + [6, 6]

    def test_it_starts_afresh_after_a_quiet_minute(self, hub):
        windows = Windows(lambda: True, hub.clock)
        window_of(hub, windows).learn(TOO_MANY, 0)
        assert list(windows.sizes().values()) == [1]
        hub.clock.advance(FORGET_SECONDS + 1)
        assert windows.sizes() == {}


async def test_a_pool_closes_another_logins_connection_only_to_make_room():
    class Connection(asyncio.Event):
        async def aclose(self):
            self.set()

    pool, ann, bob = Pool(lambda: 2), Connection(), Connection()
    assert (pool.keep("ann", ann, 60), await pool.take("bob"), ann.is_set()) == (True, None, False)
    assert (pool.keep("bob", bob, 60), pool.keep("cat", Connection(), 60)) == (True, False)
    assert (await pool.take("cat"), ann.is_set(), await pool.take("bob"), bob.is_set()) == (None, True, bob, False)
