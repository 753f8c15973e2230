"""What the holder of a task token does with its task."""

import asyncio
from collections.abc import Callable

from letterlock_client.models import (
    Escalation,
    Expectation,
    Failure,
    Heartbeat,
    NewNote,
    Release,
    StepBeginning,
    StepEnd,
    Wait,
)
from letterlock_hub.conversations.table import Conversation
from letterlock_hub.errors import LeaseLost, NotFound, Refusal
from letterlock_hub.identity.caller import Caller
from letterlock_hub.store import Transaction
from letterlock_hub.tasks import bursts, corrections, endings, expectations, leases, links, notes, steps, waits
from letterlock_hub.tasks.notes import Note
from letterlock_hub.tasks.steps import Step
from letterlock_hub.tasks.table import Task
from letterlock_hub.vault import Vault
from letterlock_outbox.actions import following
from letterlock_outbox.review import pausing
from letterlock_outbox.writing import notices
from letterlock_service import serializers
from letterlock_service.runtime.hub import Call

_Ending = Callable[[Task, Conversation | None], None]
_CALLS = {Failure: "fail", Release: "release", Escalation: "escalate"}


def heartbeat(tx: Transaction, caller: Caller, task_id: str) -> Heartbeat:
    task, _ = _lock_own(tx, caller, task_id)
    leases.renew(tx, task)
    newer = [serializers.message(each) for each in corrections.newer(tx, task)]
    return Heartbeat(**dict(serializers.task(task)), newer=newer)


def add_note(tx: Transaction, caller: Caller, task_id: str, new: NewNote) -> Note:
    return notes.add(tx, _lock_own(tx, caller, task_id)[0], new.text, new.audience)


async def begin_step(call: Call, task_id: str, name: str, how: StepBeginning) -> Step:
    def attempt(tx: Transaction, caller: Caller, waited_after: int) -> Step | bursts.Pause | Refusal:
        task, conversation = _lock_own(tx, caller, task_id)
        if channel := bursts.channel_if_open(tx, task, conversation):
            if pause := bursts.pause(tx, channel, task, waited_after):
                return pause
            if corrections.take_in_unread(tx, channel, task):
                endings.restart(tx, task, conversation)
                return Refusal(LeaseLost(corrections.RESTARTED))
        return steps.begin(tx, task, name, how)

    outcome = await call.write(attempt, 0)
    while isinstance(outcome, bursts.Pause):
        await asyncio.sleep(outcome.seconds)
        outcome = await call.write(attempt, outcome.after)
    if isinstance(outcome, Refusal):
        raise outcome.error
    return outcome


def put_step(tx: Transaction, caller: Caller, task_id: str, name: str, end: StepEnd) -> Step:
    return steps.put(tx, _lock_own(tx, caller, task_id)[0], name, end)


def wait(tx: Transaction, caller: Caller, task_id: str, how: Wait) -> Task:
    def ending(task: Task, conversation: Conversation | None) -> None:
        if corrections.was_just_refused(task):  # It might wait for the answer to a question that was never sent.
            endings.restart(tx, task, conversation)
        else:
            came = None if how.call is None else following.come_already(tx, task, how.call)
            waits.begin(tx, task, conversation, how, links.lock_needed(tx, caller, how.tasks), came)

    if how.tasks:
        links.lock_graph(tx, caller)
    return _end(tx, caller, task_id, "wait", ending)


def expect(tx: Transaction, caller: Caller, task_id: str, how: Expectation) -> Task:
    def ending(task: Task, conversation: Conversation | None) -> None:
        if corrections.was_just_refused(task):
            endings.restart(tx, task, conversation)
        else:
            expectations.begin(tx, task, conversation, how)

    expectations.lock(tx, caller.workspace_id)
    return _end(tx, caller, task_id, "expect", ending)


def hand_back(tx: Transaction, caller: Caller, keys: Vault, task_id: str, how: Failure | Release | Escalation) -> Task:
    """End an attempt that has not done its task."""

    def ending(task: Task, conversation: Conversation | None) -> None:
        match how:
            case Failure():
                endings.fail(tx, task, conversation, how)
            case Release():
                endings.release(tx, task, conversation, how)
            case Escalation():
                pausing.escalate(tx, task, conversation, how.reason, pause=how.pause)
        notices.after_attempt(tx, keys, task, conversation)

    return _end(tx, caller, task_id, _CALLS[type(how)], ending)


def _end(tx: Transaction, caller: Caller, task_id: str, call: str, ending: _Ending) -> Task:
    try:
        task, conversation = _lock_own(tx, caller, task_id)
    except LeaseLost:
        return leases.first_answer(tx, caller, call)
    ending(task, conversation)
    leases.close(tx, leases.leases.must_get(tx, caller.lease_id), call, task)
    return task


def _lock_own(tx: Transaction, caller: Caller, task_id: str) -> tuple[Task, Conversation | None]:
    if task_id != caller.task_id:
        raise NotFound("task")
    return leases.require_lease(tx, caller)
