"""Steps and their undos, through a worker and a real hub."""

import asyncio
import threading
from datetime import date

import pytest

from letterlock_client import CannotUndo, GiveUp, PutOff
from tests.support.chat import connected, shown


@pytest.fixture
def hub(sqlite_hub):
    return sqlite_hub


@pytest.fixture
def job(hub):
    return hub.agent.post("/tasks", {})


@pytest.fixture
def chat(hub):
    yield from connected(hub, "telegram")


def broken(*_):
    raise OSError("It broke.")


def nothing(*_):
    pass


def test_a_step_runs_until_it_has_a_result_with_one_key_and_values_stay_the_same(hub, job, once, either):
    keys, seen = [], []

    def effect(key):
        keys.append(key)
        return broken() if len(keys) == 1 else (date(2026, 1, 5), {1: 2})

    @either
    def handler(work):
        values = [(yield work.now("now")), (yield work.random("dice")), (yield work.uuid("id"))]
        seen.append((values, (yield work.step("effect", effect))))
        return broken() if work.task.attempt == 2 else None

    for _ in range(3):
        task = once(handler)
        hub.after(10)

    assert (task["state"], keys) == ("done", [hub.owner.items(f"/tasks/{job['id']}/steps")[-1]["key"]] * 2)
    assert seen == [(seen[0][0], ["2026-01-05", {"1": 2}])] * 2


def test_a_plain_step_runs_in_the_handlers_thread_and_may_be_tried_again(job, once):
    def handler(work):
        with pytest.raises(OSError, match="broke"):
            work.step("thread", broken)
        return work.step("thread", lambda _: threading.get_ident()) == threading.get_ident()

    assert once(handler)["result"] is True


def test_async_steps_run_side_by_side_and_one_can_give_up(hub, job, once):
    barrier = asyncio.Barrier(2)

    async def refuse(_):
        raise GiveUp("No room.")

    async def handler(work):
        await asyncio.gather(*(work.step(name, lambda _: barrier.wait()) for name in "ab"))
        async with asyncio.TaskGroup() as group:
            group.create_task(work.step("c", refuse))

    task = once(handler)

    assert (task["state"], task["detail"]) == ("failed", "No room.")
    assert {step["result"] for step in hub.owner.items(f"/tasks/{job['id']}/steps")} == {0, 1, None}


MISUSES = {
    "'first' is used twice": lambda work: work.step("first", broken),
    "'first' is used twice in one run": lambda work: work.sleep("first", 1),
    "result of step 'a' cannot be stored: it must be at most": lambda work: work.step("a", lambda _: "x" * 300_000),
    "this object is not JSON": lambda work: work.step("a", lambda _: object()),
    "this str is not JSON": lambda work: work.step("a", lambda _: "\ud800"),
    "it holds a number": lambda work: work.step("a", lambda _: float("inf")),
    "input of step 'a'": lambda work: work.step("a", broken, input=object()),
    "'a/b' cannot name a step": lambda work: work.step("a/b", broken),
    "its undo 'typo' is not in": lambda work: work.step("a", broken, undo="typo"),
    "inside the step 'a'": lambda work: work.step("a", lambda _: work.sleep("b", 1)),
}


@pytest.mark.parametrize("cause", MISUSES)
def test_misuse_fails_the_task_at_once_and_names_the_cause(job, once, either, cause):
    @either
    def handler(work):
        yield work.step("first", nothing)
        yield MISUSES[cause](work)

    task = once(handler)

    assert task["state"] == "failed"
    assert cause in task["detail"]


def test_a_task_is_put_off_from_inside_a_step(hub, job, once, either):
    def throttled(_):
        raise PutOff(90)

    @either
    def handler(work):
        yield work.step("call", throttled)

    assert once(handler)["reason"] == "released"
    hub.after(89)
    assert hub.agent.claim() is None
    hub.after(1)
    assert hub.agent.claim().id == job["id"]


def three_steps(work):
    work.step("a", lambda _: 1, undo="back")
    work.step("plain", nothing)
    work.step("b", lambda _: 2, undo="back")
    with pytest.raises(OSError, match="broke"):
        work.step("c", broken, undo="back", input="half")
    raise GiveUp("No.")


def test_undos_run_last_first_and_once_each_and_need_no_checks(hub, job, once, either):
    undone = []

    @either
    def back(work, step, key):
        yield work.note(step.name)
        if (step.name, work.task.attempt) == ("b", 1):
            broken()
        undone.append((step.name, step.input, step.result, key != step.key))
        return object()

    for _ in range(3):
        undo = once(three_steps, undos={"back": back}, requires=["tests"])["undo"]
        hub.after(1)

    assert undone == [("c", "half", None, True), ("b", None, 2, True), ("a", None, 1, True)]
    assert [step["name"] for step in hub.owner.items(f"/tasks/{undo}/steps")] == ["c", "b", "a"]
    assert hub.task(undo)["state"] == "done"


def test_a_worker_without_the_undo_fails_the_undo_task_until_one_has_it(hub, job, once):
    undo = once(three_steps, undos={"back": nothing})["undo"]

    once(broken)
    assert "no undo named back" in hub.task(undo)["detail"]
    assert ("undo_failed", undo) in hub.attention()

    hub.owner.post(f"/tasks/{undo}/retry")
    once(broken, undos={"back": nothing})
    assert hub.task(undo)["state"] == "done"


def test_a_step_that_cannot_be_undone_holds_up_no_other(hub, job, once):
    undone = []

    def back(work, step, key):
        if step.name == "b":
            raise CannotUndo("It has shipped.")
        undone.append(step.name)

    for _ in range(2):
        undo = once(three_steps, undos={"back": back})["undo"]

    assert (undone, hub.task(undo)["detail"]) == (["c", "a"], "The step 'b' could not be undone. It has shipped.")
    assert hub.owner.post(f"/tasks/{job['id']}/retry")["state"] == "ready"
    assert hub.agent.claim().claim["steps"] == {"plain": None, "b": 2}


def announce(work):
    def say(_):
        work.reply(f"Booked, at attempt {work.task.attempt}.", interim=True)
        broken()

    work.step("announce", say, undo="retract")


def announced_and_cancelled(hub, once):
    for _ in range(2):
        task = once(announce)
        hub.after(1)
    return hub.owner.post(f"/tasks/{task['id']}/cancel")["undo"]


def test_a_chat_message_is_retracted_though_its_step_never_finished(hub, chat, once):
    chat.lease.do("release")
    undo = announced_and_cancelled(hub, once)
    assert len(shown(hub, chat)) == 1

    once(broken)

    assert (shown(hub, chat), hub.task(undo)["state"]) == ([], "done")


def test_a_retracted_answer_is_given_again_when_its_task_is_retried(hub, chat, once):
    chat.lease.do("release")
    failures = [GiveUp("No.")]

    def handler(work):
        work.step("answer", lambda _: work.reply("Booked.").id, undo="retract")
        if failures:
            raise failures.pop()

    task = once(handler)
    assert shown(hub, chat) == ["Booked."]
    once(handler)
    assert shown(hub, chat) == []
    hub.owner.post(f"/tasks/{task['id']}/retry")

    assert (once(handler)["state"], shown(hub, chat)) == ("done", ["Booked."])


def test_mail_is_cancelled_if_it_has_not_left(hub, once):
    hub.receive()
    undo = announced_and_cancelled(hub, once)

    once(broken)

    assert (hub.deliver(), hub.task(undo)["state"]) == ([], "done")


def test_mail_that_has_left_cannot_be_recalled_and_says_so(hub, once):
    hub.receive()
    undo = announced_and_cancelled(hub, once)
    assert len(hub.deliver()) == 1

    once(broken)

    assert "cannot be changed or recalled" in hub.task(undo)["detail"]
    assert ("undo_failed", undo) in hub.attention()


def test_a_retry_does_not_repeat_mail_that_could_not_be_recalled(hub, once):
    hub.receive()

    def handler(work):
        work.step("tell", lambda _: work.reply("Booked.", interim=True).id, undo="retract")
        if work.task.round == 1:
            raise GiveUp("No.")
        work.reply("Done.")

    task = once(handler)
    hub.deliver()
    once(handler)
    hub.owner.post(f"/tasks/{task['id']}/retry")

    assert once(handler)["state"] == "done"
    assert [received.text.split()[0] for received in hub.deliver()] == ["Booked.", "Done."]


@pytest.mark.parametrize("has_begun", [True, False])
def test_a_persons_answer_stops_a_handler_only_before_its_first_step(hub, once, either, has_begun):
    hub.receive()
    replies = []

    @either
    def handler(work):
        if has_begun:
            yield work.step("first half", nothing)
        hub.owner.post("/outbox", {"conversation": work.task.conversation, "text": "In hand."}, key="mine")
        replies.append((yield work.reply("Halfway.", interim=True)))
        yield work.sleep("nap", 0)
        yield work.step("second half", nothing)
        replies.append((yield work.reply("Done.")))
        return "Both halves."

    once(handler)
    task = once(handler)

    assert (task["reason"], task["result"]) == ("answered_elsewhere", "Both halves." if has_begun else None)
    assert [(reply.state, reply.reason) for reply in replies] == [("cancelled", "overtaken")] * 3 * has_begun
    assert [received.text.strip() for received in hub.deliver()] == ["In hand."]
