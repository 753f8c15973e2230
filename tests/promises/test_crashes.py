"""Kill a real server, or take its database away, and audit it against the senders' and the provider's own records."""

import itertools
import random
import select
import signal
import smtplib
import sqlite3
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import httpx
import psycopg
import pytest

from tests.support.mail import answer, mail
from tests.support.postgres import Postgres
from tests.support.process import HubProcess
from tests.support.waiting import until

pytestmark = pytest.mark.slow


@pytest.fixture
def server(tmp_path, database_url, provider):
    with HubProcess(tmp_path, provider, database_url=database_url) as process:
        yield process.furnish()


@contextmanager
def writes_blocked(server):
    """Hold the database as a careless administrator might. Reads go on."""
    if url := server.settings["database_url"]:
        with closing(psycopg.connect(url)) as connection:
            connection.execute("LOCK TABLE events IN EXCLUSIVE MODE")  # Every change writes there.
            yield
    else:
        with closing(sqlite3.connect(server.home / "letterlock.db", timeout=30)) as connection:
            connection.execute("BEGIN IMMEDIATE")
            yield


@contextmanager
def unanswered(server, message):
    """Send a whole mail, and leave the hub's answer unread."""
    with closing(smtplib.SMTP(*server.smtp_address, local_hostname="customer.test", timeout=60)) as smtp:
        smtp.ehlo()
        smtp.mail("ada@customer.test")
        smtp.rcpt("help@hub.test")
        assert smtp.docmd("DATA")[0] == 354
        smtp.send(message.as_bytes() + b".\r\n")
        server.owner.get("/channels")  # By the time this is answered, the hub has read the mail.
        yield smtp


def stored(server):
    return [message["text"].strip() for message in server.everything("/messages", direction="in")]


def sent(provider):
    return [received.text.strip() for received in provider.received]


def reply_to_new_mail(server, text):
    server.receive()
    lease = server.agent.claim()
    action = lease.reply(text)
    lease.do("complete")
    return action


def assert_stored_once(server, text):
    assert stored(server) == [text]
    assert server.agent.claim().texts == [text]
    assert server.agent.claim() is None
    assert len(server.everything("/tasks")) == len(server.everything("/events", type="message.received")) == 1


def sessions(url, column="pid", where="application_name = 'letterlock write'"):
    with psycopg.connect(url, autocommit=True) as watcher:
        query = f"SELECT {column} FROM pg_stat_activity WHERE datname = current_database() AND {where}"
        return watcher.execute(query).fetchall()


@contextmanager
def killed_while_storing(server, message):
    """The database is still held inside."""
    with writes_blocked(server), unanswered(server, message) as smtp:
        if url := server.settings["database_url"]:
            until(lambda: sessions(url, where="wait_event = 'relation' AND query ^@ 'INSERT'"))
        server.kill()
        with pytest.raises(smtplib.SMTPServerDisconnected):
            smtp.getreply()
        yield


def test_a_kill_before_the_commit_acknowledges_nothing_and_leaves_nothing(server):
    message = mail("Before the commit")
    with killed_while_storing(server, message):
        if url := server.settings["database_url"]:  # The COMMIT travels with the last changes, and must not be reached.
            assert sessions(url, "pg_terminate_backend(pid, 10000)")
    server.start()

    assert stored(server) == server.everything("/tasks") == server.everything("/conversations") == []
    server.receive(message)
    assert_stored_once(server, "Before the commit")


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_a_commit_that_outlives_its_hub_leaves_all_or_nothing_and_the_mail_is_stored_once(server, database_url):
    message = mail("On its way")
    with killed_while_storing(server, message):
        assert sessions(database_url)
    until(lambda: not sessions(database_url))
    server.start()

    assert len(stored(server)) == len(server.everything("/tasks")) == len(server.everything("/conversations"))
    server.receive(message)
    assert_stored_once(server, "On its way")


def test_a_mail_committed_but_not_seen_acknowledged_is_stored_once_when_it_comes_again(server):
    message = mail("Committed")
    with unanswered(server, message):
        until(lambda: stored(server))
        server.crash()

    server.receive(b"Received: from a.test by b.test; Mon, 05 Jan 2026 10:05:00 +0000\r\n" + message.as_bytes())

    assert_stored_once(server, "Committed")


def test_an_acknowledged_mail_outlives_a_kill(server):
    message = mail("Acknowledged")
    with unanswered(server, message) as smtp:
        assert smtp.getreply()[0] == 250
        server.crash()

    assert_stored_once(server, "Acknowledged")
    (kept,) = server.everything("/messages")
    assert server.owner.request("GET", f"/messages/{kept['id']}/raw").content == message.as_bytes()


def test_a_lease_and_its_idempotency_keys_outlive_a_kill(server, provider):
    question = server.receive()
    lease = server.agent.claim(lease=600)
    action = server.settled(lease.reply("Once", key="first"), "sent")
    server.receive(answer(question))

    server.crash()

    assert server.agent.claim() is None
    assert lease.reply("Once", key="first")["id"] == action["id"]
    assert lease.do("complete")["state"] == "done"
    assert server.agent.claim().texts == ["And another thing."]
    assert sent(provider) == ["Once"]


def test_a_lease_that_nobody_renews_across_a_kill_passes_on_and_can_do_nothing(server):
    server.receive()
    lost = server.agent.claim(lease=0.5)

    server.crash()

    again = server.agent.claim(wait=30)
    assert (again.id, again.task["attempt"]) == (lost.id, 2)
    assert lost.cannot_reply()["code"] == "lease_lost"


def test_a_reply_queued_while_the_provider_is_down_is_sent_once_after_a_kill(server, provider):
    provider.stop()
    action = reply_to_new_mail(server, "Queued")
    # The third failure is followed by four seconds without a try, in which the kill falls.
    until(lambda: (now := server.action(action))["tries"] >= 3 and now["state"] == "queued")

    server.kill()
    provider.start()
    server.start()

    server.settled(action, "sent")
    assert sent(provider) == ["Queued"]
    assert server.attention() == []


@pytest.mark.parametrize(
    ("stage", "taken", "outcome"), [("body", [], "resend"), ("stored", ["In doubt"], "sent")], ids=["before", "after"]
)
def test_a_kill_as_the_provider_takes_a_reply_leaves_it_unknown_until_resolved(server, provider, stage, taken, outcome):
    stall = provider.stall(stage)
    action = reply_to_new_mail(server, "In doubt")
    assert stall.reached.wait(30)

    server.crash()

    doubtful = server.action(action)
    assert (doubtful["state"], doubtful["reason"]) == ("unknown", "sender_died")
    assert f'"in_flight": ["{action["id"]}"], "event": "node.died"' in server.log
    assert server.attention() == [("action_unknown", action["id"])]

    server.crash()
    server.settled(reply_to_new_mail(server, "Later"), "sent")  # So the courier has had its chance.
    assert server.action(action) == doubtful
    assert sent(provider) == [*taken, "Later"]

    server.owner.post(f"/outbox/{action['id']}/resolve", {"outcome": outcome})
    server.settled(action, "sent")
    assert sorted(sent(provider)) == ["In doubt", "Later"]
    assert server.attention() == []


class Traffic:
    """Customers who repeat a mail until it is acknowledged, and agents who answer each task, through any outage."""

    def __init__(self, server):
        self.server = server
        self.up, self.mail_ends, self.work_ends = threading.Event(), threading.Event(), threading.Event()
        self.acknowledged, self.replies, self.interruptions = [], {}, []

    def insist(self, call, *arguments, **options):
        while True:
            assert self.up.wait(60)
            try:
                return call(*arguments, **options)
            except smtplib.SMTPResponseException as error:
                if error.smtp_code != -1:  # The hub itself has no reason to refuse.
                    raise
            except (OSError, httpx.TransportError) as error:
                self.interruptions.append(error)

    def write(self, name):
        previous = None
        for number in itertools.count():
            if self.mail_ends.is_set():
                return
            text, sender = f"{name} {number}", f"{name}@customer.test"
            previous = answer(previous, text, sender=sender) if number % 3 else mail(text, sender=sender)
            self.insist(self.server.receive, previous, sender=sender)
            self.acknowledged.append(text)
            # Staying a little ahead of the agents keeps every stage busy, and the backlog short.
            until(lambda: self.mail_ends.is_set() or len(self.acknowledged) < 3 * len(self.replies) + 30)

    def work(self):
        while not self.work_ends.is_set():
            if lease := self.insist(self.server.agent.claim, wait=0.2, lease=4):
                body = {"text": "\n".join([lease.id, *lease.texts])}
                reply = self.insist(lease.request, "POST", "/outbox", body, key="the-answer")
                if reply.is_success:
                    assert self.replies.setdefault(lease.id, reply.json()["id"]) == reply.json()["id"]
                    reply = self.insist(lease.request, "POST", f"{lease.path}/complete", {})
                elif reply.json()["code"] == "newer_message":
                    reply = self.insist(lease.request, "POST", f"{lease.path}/fail", {"error": "Refused."})
                assert reply.is_success or reply.json()["code"] == "lease_lost", reply.text


@pytest.mark.parametrize("seed", [1, 2])
def test_kills_at_random_moments_lose_nothing_and_repeat_nothing(server, provider, seed):
    chance, traffic = random.Random(seed), Traffic(server)
    with ThreadPoolExecutor(6) as pool:
        customers = [pool.submit(traffic.write, name) for name in ("ada", "bob", "cy", "dee")]
        agents = [pool.submit(traffic.work) for _ in range(2)]
        try:
            for _ in range(5):
                traffic.up.set()
                provider.wait_for(len(provider.received) + chance.randint(1, 15), timeout=60)
                threading.Event().wait(chance.uniform(0, 0.05))  # The moment, which no result depends on.
                traffic.up.clear()
                server.crash()
            traffic.up.set()
            traffic.mail_ends.set()
            for customer in customers:
                customer.result()
            until(lambda: all(task["reason"] in ("replied", "merged") for task in server.everything("/tasks")), 120)
        finally:
            for event in (traffic.up, traffic.mail_ends, traffic.work_ends):
                event.set()
            for agent in agents:
                agent.result()
    until(lambda: all(action["state"] in ("sent", "unknown") for action in server.everything("/outbox")), 120)

    assert traffic.interruptions
    assert Counter(stored(server)) == Counter(traffic.acknowledged)
    actions = server.everything("/outbox")
    assert sorted((action["task"], action["id"]) for action in actions) == sorted(traffic.replies.items())
    copies = Counter(sent(provider))
    assert set(copies.values()) == {1}
    assert {action["text"] for action in actions if action["state"] == "sent"} <= set(copies)
    doubtful = [action for action in actions if action["state"] == "unknown"]
    listed = [(item["kind"], item["subject"]) for item in server.everything("/attention")]
    assert sorted(listed) == [("action_unknown", action["id"]) for action in doubtful]

    for action in doubtful:
        outcome = "sent" if action["text"] in copies else "resend"
        server.owner.post(f"/outbox/{action['id']}/resolve", {"outcome": outcome})
        server.settled(action, "sent")
    answered = [line for text in sent(provider) for line in text.splitlines()[1:]]
    assert Counter(answered) == Counter(traffic.acknowledged)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=["SIGTERM", "SIGINT"])
def test_a_stop_ends_a_long_poll_and_an_idle_mail_session_and_exits_with_zero(server, number):
    idle = smtplib.SMTP(*server.smtp_address, local_hostname="customer.test", timeout=60)
    asked = threading.Event()

    def trace(step, _):
        if step == "http11.send_request_body.complete":
            asked.set()

    with closing(idle), ThreadPoolExecutor(1) as pool:
        poll = pool.submit(server.agent.request, "POST", "/tasks/claim", {"wait": 300}, extensions={"trace": trace})
        assert asked.wait(30)
        server.owner.get("/channels")

        assert server.stop(number) == 0

        assert poll.result().status_code == 204  # A poll that held up the stop would have been cut off instead.
        assert idle.getreply()[0] == 421
    assert '"level": "error"' not in server.log


def test_a_stop_lets_a_send_in_flight_finish(server, provider):
    stall = provider.stall("stored")
    action = reply_to_new_mail(server, "In flight")
    assert stall.reached.wait(30)

    with closing(smtplib.SMTP(*server.smtp_address, local_hostname="customer.test", timeout=60)) as idle:
        server.process.terminate()
        assert idle.getreply()[0] == 421  # The doors are shut, and only the workers are left.
    stall.release()
    assert server.ended() == 0
    server.start()

    assert server.action(action)["state"] == "sent"
    assert sent(provider) == ["In flight"]


def assert_unavailable(response):
    assert (response.status_code, response.json()["code"]) == (503, "unavailable")
    assert int(response.headers["Retry-After"]) > 0


def test_a_locked_database_defers_mail_and_calls_and_the_hub_recovers(server):
    message = mail("Deferred")
    with writes_blocked(server), unanswered(server, message) as smtp:
        assert not select.select([smtp.sock], [], [], 0)[0]
        assert_unavailable(server.owner.request("POST", "/agents", {"name": "second"}))
        assert smtp.getreply()[0] == 451

    assert stored(server) == []
    server.receive(message)
    assert_stored_once(server, "Deferred")


def test_a_stopped_database_defers_mail_and_calls_and_forgets_no_send(tmp_path, provider):
    with Postgres() as postgres, postgres.database() as url, HubProcess(tmp_path, provider, database_url=url) as server:
        stall = provider.stall("stored")
        action = reply_to_new_mail(server.furnish(), "During the outage")
        assert stall.reached.wait(30)
        with closing(smtplib.SMTP(*server.smtp_address, local_hostname="customer.test", timeout=60)) as smtp:
            smtp.ehlo()
            smtp.mail("ada@customer.test")
            smtp.rcpt("help@hub.test")
            postgres.stop()
            try:
                stall.release()
                assert smtp.data(mail("Deferred").as_bytes())[0] == 451
                smtp.mail("ada@customer.test")
                assert smtp.rcpt("help@hub.test")[0] == 451
                assert_unavailable(server.agent.request("POST", "/tasks/claim", {}))
                assert_unavailable(server.http.get("/readyz"))
                assert server.http.get("/healthz").status_code == 200
                until(lambda: "database.unavailable" in server.log)
            finally:
                postgres.start()

        assert server.http.get("/readyz").status_code == 200
        server.settled(action, "sent")
        server.settled(reply_to_new_mail(server, "After it"), "sent")
        assert sent(provider) == ["During the outage", "After it"]
        assert "Deferred" not in stored(server)
        until(lambda: "database.available" in server.log)
        assert (server.log.count("database.unavailable"), server.log.count("worker.restarting")) == (1, 0)
