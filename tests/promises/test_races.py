"""The promises hold when callers come at the same time."""

import threading
from collections import defaultdict
from functools import partial

import pytest

from tests.promises.overlap import overlapping, together
from tests.support.mail import answer, mail

either_first = pytest.mark.parametrize("order", [1, -1], ids=["as written", "reversed"])


def race(hub, order, *calls):
    return overlapping(hub, *calls[::order])[::order]


def states(hub):
    return [task["state"] for task in hub.owner.items("/tasks")]


def work_off(hub):
    """Complete all that is offered, and return each claim's texts."""
    shown = []
    while lease := hub.agent.claim():
        shown.append(lease.texts)
        lease.do("complete", no_reply="Read.")
    return shown


def test_many_claimers_get_each_task_once_and_a_conversation_in_order(hub):
    hub.owner.patch("/channels/support", {"on_new_message": "queue"})
    threads = [hub.receive(mail(f"{number}.0")) for number in range(4)]
    for turn in range(1, 4):  # A mail opens a task of its own once the one before has been claimed.
        leases = [hub.agent.claim() for _ in threads]
        for number, first in enumerate(threads):
            hub.receive(answer(first, f"{number}.{turn}"))
        for lease in leases:
            lease.do("complete", no_reply="Read.")
    for task in hub.owner.items("/tasks", state="done"):
        hub.owner.post(f"/tasks/{task['id']}/retry")
    seen = defaultdict(list)

    def work():
        while lease := hub.agent.claim():
            seen[lease.conversation].append(("begin", *lease.texts))
            lease.do("heartbeat")
            seen[lease.conversation].append(("end", *lease.texts))
            lease.do("complete", no_reply="Read.")

    together(*[work] * 8)

    assert sorted(seen.values()) == [
        [(edge, f"{number}.{turn}") for turn in range(4) for edge in ("begin", "end")] for number in range(4)
    ]
    assert states(hub) == ["done"] * 16


def test_one_task_goes_to_one_of_those_who_claim_it_at_once(hub):
    hub.receive()

    leases = overlapping(hub, *[hub.agent.claim] * 4)

    (winner,) = filter(None, leases)
    assert winner.do("heartbeat")["attempt"] == 1


@pytest.mark.parametrize("follows", [False, True], ids=["first", "follow-up"])
def test_a_mail_on_several_connections_at_once_is_stored_once(hub, follows):
    message = answer(hub.receive(mail("Earlier")), "Again") if follows else mail("Again")

    overlapping(hub, *[partial(hub.receive, message)] * 4)

    expected = ["Earlier", "Again"] if follows else ["Again"]
    assert [stored["text"].strip() for stored in hub.owner.items("/messages")] == expected
    assert len(hub.owner.items("/conversations")) == 1
    assert work_off(hub) == [expected]


def test_mails_that_come_at_once_behind_a_running_task_share_the_next(hub):
    first = mail()
    lease = hub.take(first)

    overlapping(hub, *(partial(hub.receive, answer(first, text)) for text in "abcd"))

    assert states(hub) == ["running", "blocked"]
    lease.do("complete", no_reply="Read.")
    assert [sorted(texts) for texts in work_off(hub)] == [list("abcd")]


@either_first
def test_a_mail_that_meets_a_claim_is_shown_by_exactly_one_claim(hub, order):
    first = hub.receive(mail("First"))

    lease, _ = race(hub, order, hub.agent.claim, partial(hub.receive, answer(first, "Second")))

    lease = lease or hub.agent.claim()  # A claim may pass over a task that is being joined.
    lease.do("complete", no_reply="Read.")
    assert [lease.texts, *work_off(hub)] in ([["First", "Second"]], [["First"], ["Second"]])
    assert set(states(hub)) == {"done"}


@either_first
@pytest.mark.parametrize("ending", ["complete", "fail", "cancel"])
def test_a_mail_that_meets_the_end_of_a_task_gets_the_turn(hub, ending, order):
    first = mail("First")
    lease = hub.take(first)
    end = {
        "complete": partial(lease.do, "complete", no_reply="Read."),
        "fail": partial(lease.do, "fail", error="No such order.", retry=False),
        "cancel": partial(hub.owner.post, f"{lease.path}/cancel"),
    }[ending]

    race(hub, order, end, partial(hub.receive, answer(first, "Second")))

    assert work_off(hub) == [["Second"]]


def test_one_key_at_once_makes_one_action(hub):
    lease = hub.take()
    submit = partial(lease.request, "POST", "/outbox", {"text": "It ships today.", "follow_up": True}, key="one")

    answers = overlapping(hub, *[submit] * 4, at="actions")

    assert sorted(each.status_code for each in answers) == [200, 200, 200, 201]
    assert len({each.json()["id"] for each in answers}) == 1
    assert len(hub.deliver()) == 1


def test_one_key_at_once_makes_one_job(hub):
    answers = overlapping(hub, *[partial(hub.agent.request, "POST", "/tasks", {"title": "Report"}, key="one")] * 4)

    assert sorted(each.status_code for each in answers) == [200, 200, 200, 201]
    assert {each.json()["id"] for each in answers} == {task["id"] for task in hub.owner.items("/tasks")}
    assert states(hub) == ["ready"]


def test_of_two_different_replies_at_once_one_is_already_replied(hub):
    lease = hub.take()

    replies = (partial(lease.request, "POST", "/outbox", {"text": text}, key=text) for text in "ab")
    answers = overlapping(hub, *replies, at="actions")

    made, refused = sorted(answers, key=lambda each: each.status_code)
    assert (made.status_code, refused.json().get("code")) == (201, "already_replied")
    assert [sent.text.strip() for sent in hub.deliver()] == [made.json()["text"]]


def test_couriers_that_take_one_action_at_once_send_it_once(hub):
    action = hub.take().reply()

    overlapping(hub, *[lambda: hub.run(hub.delivery_worker.deliver(action["id"]))] * 4)

    assert len(hub.provider.received) == 1
    assert (hub.action(action)["state"], hub.action(action)["tries"]) == ("sent", 1)


def test_two_people_who_choose_resend_at_once_cause_one_resend(hub):
    action = hub.take().reply()
    hub.provider.hang_up("stored")
    hub.deliver()
    resend = partial(hub.owner.request, "POST", f"/outbox/{action['id']}/resolve", {"outcome": "resend"})

    answers = overlapping(hub, resend, resend)

    assert sorted(each.status_code for each in answers) == [200, 409]
    assert len(hub.deliver()) == 2


@either_first
def test_a_claim_that_meets_a_pause_keeps_its_lease_or_gets_nothing(hub, order):
    hub.receive()
    (task,) = hub.owner.items("/tasks")
    pause = partial(hub.owner.patch, f"/conversations/{task['conversation']}", {"paused": True})

    lease, _ = race(hub, order, hub.agent.claim, pause)

    assert states(hub) == ["running" if lease else "blocked"]
    if lease:
        assert lease.do("release")["state"] == "blocked"
    assert hub.agent.claim() is None


@either_first
def test_a_reply_that_meets_a_pause_is_held(hub, order):
    lease = hub.take()
    pause = partial(hub.owner.patch, f"/conversations/{lease.conversation}", {"paused": True})

    action, _ = race(hub, order, lease.reply, pause)

    assert hub.action(action)["state"] == "held"
    assert hub.deliver() == []


@either_first
@pytest.mark.parametrize("verb", ["complete", "heartbeat"])
def test_a_call_that_meets_the_end_of_its_lease_wins_or_is_told_that_it_lost(hub, verb, order):
    lease = hub.take(lease=60)
    lease.reply()
    hub.clock.advance(59)

    response, _ = race(hub, order, partial(lease.request, "POST", f"{lease.path}/{verb}"), partial(hub.after, 1))

    won = {"complete": "done", "heartbeat": "running"}[verb]
    assert (response.json().get("code"), *states(hub)) in [(None, won), ("lease_lost", "ready")]


def test_sweeps_at_once_spend_one_attempt(hub):
    hub.take(lease=60)
    hub.clock.advance(60)

    overlapping(hub, hub.sweep, hub.sweep)

    hub.clock.advance(60)
    assert hub.agent.claim().task["attempt"] == 2


@either_first
def test_a_claim_that_meets_the_rotation_of_its_token_keeps_no_lease(hub, order):
    hub.receive()
    claim = partial(hub.agent.request, "POST", "/tasks/claim")

    race(hub, order, claim, partial(hub.owner.post, "/agents/triage/rotate"))

    assert states(hub) == ["ready"]


class Reader:
    def __init__(self, hub):
        self.hub, self.seen = hub, []

    def read_on(self):
        while page := self.hub.owner.items("/events", **({"after": self.seen[-1]["id"]} if self.seen else {})):
            self.seen += page

    def jobs(self):
        return sorted(event["subject"] for event in self.seen if event["type"] == "task.created")


def test_a_cursor_does_not_skip_a_slow_transaction(hub):
    reader = Reader(hub)

    def quick():
        job = hub.agent.post("/tasks", {})
        reader.read_on()
        return job

    # A job's key is stored after its event, so the first call is held with an event written.
    jobs = overlapping(hub, partial(hub.agent.post, "/tasks", {}, key="slow"), quick, at="idempotency_keys")

    reader.read_on()
    assert reader.jobs() == sorted(job["id"] for job in jobs)


def test_cursors_skip_and_repeat_nothing_while_writers_run(hub):
    readers, finished = [Reader(hub), Reader(hub)], threading.Event()

    def write():
        try:
            return together(*[lambda: [hub.agent.post("/tasks", {})["id"] for _ in range(15)]] * 4)
        finally:
            finished.set()

    def follow(reader):
        while not finished.is_set():
            reader.read_on()
        reader.read_on()

    made, *_ = together(write, *(partial(follow, reader) for reader in readers))

    for reader in readers:
        assert reader.jobs() == sorted(job for jobs in made for job in jobs)
        assert reader.seen == hub.owner.items("/events", limit=1000)
