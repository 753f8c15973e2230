"""How an attempt ends, and is retried. Each function takes a running task and its conversation, both locked."""

from collections.abc import Sequence
from random import random
from typing import Any

from letterlock_client.backoff import backoff, jittered
from letterlock_client.models import Completion, Failure, Release
from letterlock_hub.conversations.table import Conversation
from letterlock_hub.errors import ReplyOwed
from letterlock_hub.identity import principals
from letterlock_hub.store import Transaction, is_in, param
from letterlock_hub.tasks import corrections, lifecycle, queueing, table, takeover, usage
from letterlock_hub.tasks.leases import held_by, leases
from letterlock_hub.tasks.states import Blocker, Cause, Reason
from letterlock_hub.tasks.table import Task, tasks
from letterlock_hub.tasks.transitions import move, offer

FREE_RELEASES = 10
CLAIMS_IN_PLACE = 100
"""After so many claims `keep_place` acts as `back_off`, or one task could hold the head of its queue for ever."""
SWEEP_BATCH = 100

_RUNNING = is_in(tasks.c.state, "running")
EXPIRED = tasks.query(
    _RUNNING, tasks.c.lease_expires_at <= param("now"), order_by=[tasks.c.lease_expires_at], limit=SWEEP_BATCH
)

JOB_RETRY_SECONDS = (1, 2, 4, 8)
MESSAGE_RETRY_SECONDS = (1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024)
"""Twelve attempts in 34 minutes, which outlasts most outages of a model."""
WORRYING = 5
"""From this failure in a row, a person is told and the task no longer holds up its conversation."""
LONGEST_PUT_OFF_SECONDS = 60.0


def complete(
    tx: Transaction, task: Task, conversation: Conversation | None, how: Completion, *, answered: bool
) -> None:
    reason = reason_to_complete(task, how, answered=answered)
    lifecycle.end(tx, task, "complete", reason, detail=how.no_reply, result=how.result)
    queueing.promote(tx, conversation)


def reason_to_complete(task: Task, how: Completion, *, answered: bool) -> Reason | None:
    """A job needs no reason, nor does a firing. Raises `ReplyOwed` if a task made of messages has none."""
    if task.conversation_id is None:
        return None
    if task.overtaken:
        return "answered_elsewhere"
    if answered:
        return "replied"
    if how.no_reply is not None or task.is_unprompted:
        return "no_reply"
    raise ReplyOwed


def fail(tx: Transaction, task: Task, conversation: Conversation | None, how: Failure) -> None:
    _spend_attempt(tx, task, conversation, "error", how.error, retry=how.retry)


def release(tx: Transaction, task: Task, conversation: Conversation | None, how: Release) -> None:
    if how.unstarted and task.started_at == leases.must_get(tx, task.lease_id).claimed_at:
        tasks.update(tx, task, started_at=None)
    if how.back_off and _end_over_budget(tx, task, conversation, task.detail, may_wait=True):
        return
    if how.back_off or (how.keep_place and task.claims > CLAIMS_IN_PLACE):
        put_offs = task.put_offs + 1
        delay = max(how.delay, backoff(put_offs, 1, LONGEST_PUT_OFF_SECONDS, random()))
        since = _retrying_since(tx, task, put_offs)
        requeue(tx, task, conversation, "task.released", "put_off", delay, put_offs=put_offs, retrying_since=since)
    elif how.keep_place:
        requeue(tx, task, conversation, "task.released", "released", how.delay or task.due_at - tx.now)
    elif task.releases < FREE_RELEASES:
        requeue(tx, task, conversation, "task.released", "released", how.delay, releases=task.releases + 1)
    else:
        _spend_attempt(tx, task, conversation, "released_too_often", task.detail, delay=how.delay)


def restart(tx: Transaction, task: Task, conversation: Conversation | None) -> None:
    """After `newer_message`: offer the task again at once, without counting a failure."""
    requeue(tx, task, conversation, "task.restarted", "newer_message", 0)


def escalate(tx: Transaction, task: Task, conversation: Conversation | None, why: str, *, pause: bool) -> None:
    """Set the task aside for a person. Without a `pause`, its conversation's other tasks go on."""
    pauses = bool(pause and conversation and not conversation.paused)
    changes: dict[str, Any] = {"was_escalated": True, "paused_conversation": pauses, "asked_for_no_pause": not pause}
    move(tx, task, "escalate", "escalated", detail=why, **changes)
    if conversation and pause:
        takeover.pause(tx, conversation)
    queueing.promote(tx, conversation)


def expired(tx: Transaction) -> list[Task]:
    return tx.all(EXPIRED, now=tx.now)


def expire(tx: Transaction, task: Task, conversation: Conversation | None) -> None:
    """End a lease that ran out, unless it was renewed or ended since it was seen."""
    if task.lease_expires_at is not None and task.lease_expires_at <= tx.now:
        out_of_time = task.lease_expires_at >= leases.must_get(tx, task.lease_id).deadline
        _spend_attempt(tx, task, conversation, "time_limit" if out_of_time else "lease_expired", task.detail)


def revoke_all(tx: Transaction, workspace_id: str, agent: str) -> None:
    """Take back every task that an agent is working on, without counting a failure."""
    for seen in held_by(tx, workspace_id, agent):
        task, conversation = table.lock(tx, seen.id, seen.conversation_id)
        if task.lease_id == seen.lease_id:
            requeue(tx, task, conversation, "task.revoked", "lease_revoked", 0)


def requeue(
    tx: Transaction,
    task: Task,
    conversation: Conversation | None,
    cause: Cause,
    reason: Reason,
    delay: float,
    **changes: Any,
) -> None:
    """Offer a running task again, with what its senders have written since. End it if a person has answered it."""
    if task.overtaken and not task.under_way:
        lifecycle.end(tx, task, "requeue_answered", "answered_elsewhere", cause=cause, **changes)
    else:
        blocker: Blocker | None = "paused" if conversation and conversation.paused else None
        offer(tx, task, "requeue", reason, blocker=blocker, cause=cause, due_at=tx.now + delay, **changes)
        corrections.gather(tx, task)
    queueing.promote(tx, conversation)


def _spend_attempt(
    tx: Transaction,
    task: Task,
    conversation: Conversation | None,
    reason: Reason,
    detail: str | None,
    *,
    retry: bool = True,
    delay: float = 0,
) -> None:
    failures, waits = task.failures + 1, _retry_schedule(task, agents_retry(tx, task)) if retry else ()
    if corrections.was_just_refused(task):  # A program that knows nothing of `newer_message` takes it for an error.
        restart(tx, task, conversation)
    elif _end_over_budget(tx, task, conversation, detail, may_wait=bool(waits)):
        return
    elif (in_a_row := failures - task.forgiven) <= len(waits):
        changes = {"failures": failures, "detail": detail, "retrying_since": _retrying_since(tx, task, in_a_row)}
        delay = max(delay, jittered(waits[in_a_row - 1], random()))
        requeue(tx, task, conversation, "task.attempt_failed", reason, delay, **changes)
    else:
        lifecycle.end(tx, task, "fail", reason, failures=failures, detail=detail)
        queueing.promote(tx, conversation)


def _end_over_budget(
    tx: Transaction, task: Task, conversation: Conversation | None, detail: str | None, *, may_wait: bool
) -> bool:
    """Return whether a budget refused this attempt and has decided what follows, since more would be refused too."""
    if (refusal := usage.refusal_of_attempt(tx, task)) is None or (refusal.refused_until and not may_wait):
        return False
    if refusal.refused_until:
        delay = max(0, refusal.refused_until - tx.now)
        requeue(tx, task, conversation, "task.released", "over_budget", delay, detail=detail)
    else:
        lifecycle.end(tx, task, "fail", "over_budget", failures=task.failures + 1, detail=detail)
        queueing.promote(tx, conversation)
    return True


def agents_retry(tx: Transaction, task: Task) -> list[float] | None:
    agent = principals.named(tx, task.workspace_id, "agent", task.agent)
    return agent.retry if agent else None


def is_last_attempt(task: Task, of_agent: list[float] | None) -> bool:
    return task.failures - task.forgiven >= len(_retry_schedule(task, of_agent))


def _retry_schedule(task: Task, of_agent: list[float] | None) -> Sequence[float]:
    """The seconds to wait after each failure in a row. The failure after the last of them is final."""
    usual = MESSAGE_RETRY_SECONDS if task.conversation_id else JOB_RETRY_SECONDS
    chosen: Sequence[float] | None = of_agent if task.retry is None else task.retry
    return usual if chosen is None else chosen


def _retrying_since(tx: Transaction, task: Task, in_a_row: int) -> float | None:
    return task.retrying_since or (tx.now if in_a_row >= WORRYING else None)
