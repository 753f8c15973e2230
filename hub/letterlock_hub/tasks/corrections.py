"""What a task's senders write after its agent has read it, and what that does to the task and its reply.

Each write takes the conversation and the task locked.
"""

from itertools import groupby
from typing import Any

import sqlalchemy as sa

from letterlock_client.models import NewAction, RefusedReply
from letterlock_hub import ledger
from letterlock_hub.channels.table import Channel, channels
from letterlock_hub.conversations.messages import IS_ACCEPTED, Message, messages
from letterlock_hub.conversations.table import Conversation, conversations
from letterlock_hub.errors import LeaseLost, NewerMessage, Refusal
from letterlock_hub.store import Statement, Transaction, is_in, paging, param
from letterlock_hub.tasks import queueing, regrouping, steps, task_messages
from letterlock_hub.tasks.table import Correction, Task, tasks
from letterlock_hub.tasks.task_messages import IS_UNREAD, of_task, span

MOST_CORRECTIONS = 3
"""In one round, so that a talkative person still gets an answer."""
LONGEST_REFUSED_TEXT = 20_000

_JOINED = "They are part of this task now. Send one reply that answers them all, or the same one with `anyway`."
RESTARTED = "The sender has written again, so the task starts again. Stop working on it, and claim."
_KEPT = "They are not this task's to answer. Send this task's reply again, and change it if they call for that."

_c = messages.c
_own = messages.sql.alias("own").c
_t = tasks.c
_HAS_DONE_NOTHING = sa.and_(
    is_in(_t.state, "ready", "blocked"),
    _t.reason.is_(None) | ~is_in(_t.reason, "escalated"),
    ~(_t.replied | _t.under_way | _t.overtaken | _t.has_notes),
    _t.corrections == "[]",
    _t.sent_back == "[]",
    _t.children == 0,
    _t.schedule_id.is_(None),
)
"""The task has not run, or has only failed. So another task can answer its messages instead."""
_IF_IT_HAS_DONE_NOTHING = tasks.query(_t.id == param("task"), _HAS_DONE_NOTHING, ~_t.has_dependents, lock=True)
_FAILING_EARLIER = Statement(
    sa.select(_t.id)
    .where(_t.conversation_id == param("conversation"), is_in(_t.state, "blocked"), _t.turn < param("first"))
    .where(_t.retrying_since.is_not(None))
    .order_by(_t.turn.desc())
)
_SENDERS = sa.select(_own.sender_address).where(
    _own.conversation_id == param("conversation"),
    _own.position.between(param("first"), param("last")),
    _own.task_id == param("task"),
    is_in(_own.direction, "in"),
)
_DISTINCT_SENDERS = Statement(_SENDERS.distinct())
_UNANSWERED_ELSEWHERE = messages.query(
    _c.conversation_id == param("conversation"),
    _c.position > param("after"),
    _c.task_id != param("task"),
    is_in(_c.direction, "in"),
    IS_ACCEPTED,
    _c.deleted_at.is_(None),
    _c.sender_address.in_(_SENDERS),
    IS_UNREAD | sa.exists().where(tasks.c.id == _c.task_id, _HAS_DONE_NOTHING),
    order_by=[_c.position],
    limit=queueing.MOST_MESSAGES,
)
_OPEN_BETWEEN = Statement(
    sa.select(_c.id)
    .where(_c.conversation_id == param("conversation"), _c.position > param("last"), _c.position < param("position"))
    .where(is_in(_c.direction, "in"), _c.deleted_at.is_(None), _c.sender_address.in_(_SENDERS))
    .where(sa.exists().where(tasks.c.id == _c.task_id, is_in(tasks.c.state, "ready", "blocked")))
    .limit(1)
)


def senders(tx: Transaction, task: Task) -> set[str]:
    return {address for (address,) in tx.tuples(_DISTINCT_SENDERS, **span(task))}


def newer(tx: Transaction, task: Task, channel: Channel | None = None, *, after: int = 0) -> list[Message]:
    """Its senders' later messages that no task has begun to answer, and its own that were edited. Oldest first."""
    if not task.conversation_id or not listens(channel or channels.get(tx, task.channel_id)):
        return []
    edited = [messages.must_get(tx, each) for each in task.edited]
    if later := tx.all(_UNANSWERED_ELSEWHERE, after=max(task.turn, after), **span(task)):
        conversation, sight = conversations.must_get(tx, task.conversation_id), task_messages.sight_of(tx, task)
        later = [
            each for each in later if sight.shows(each) and not task_messages.is_after_new(conversation, task, each)
        ]
    found = sorted([*(each for each in edited if not each.deleted_at), *later], key=lambda each: each.position)
    return found[: paging.fitting([each.characters for each in found], queueing.MOST_CHARACTERS)]


def listens(channel: Channel | None) -> bool:
    return channel is not None and channel.rules.on_new_message != "queue"


def review_reply(
    tx: Transaction, channel: Channel, conversation: Conversation, task: Task, reply: NewAction, call: str
) -> Refusal | None:
    """Refuse a final reply if a newer message has come.

    The error is `LeaseLost` if the agent keeps ignoring that. The caller must then restart the task.
    """
    may_have_news = task.edited or conversation.position > task.turn
    untold = newer(tx, task, channel, after=task.told_through) if may_have_news else []
    if not reply.anyway and (refusal := _refusal(tx, channel, task, reply, call, untold)):
        return refusal
    if was_just_refused(task):
        task.corrections[-1]["lease"] = None
    _note_told(tx, task, untold, replied=True)
    return None


def was_just_refused(task: Task) -> bool:
    """Whether the running attempt's last final reply got `newer_message`."""
    return bool(task.corrections) and task.lease_id is not None and task.corrections[-1]["lease"] == task.lease_id


def refused(task: Task) -> list[RefusedReply]:
    return [RefusedReply.model_validate(each) for each in task.corrections if each["text"] is not None]


def can_take_in(tx: Transaction, channel: Channel, task: Task) -> bool:
    """Whether its next attempt can answer further messages as though they had been there from the start.

    A step that has only begun may have taken effect, and running it for other words under its old key would hide that.
    """
    is_set_apart = task.replied or task.overtaken or task.retrying_since is not None
    return not (is_set_apart or _is_from_before_a_restore(channel, task) or steps.standing(tx, task))


def would_overtake(tx: Transaction, task: Task, position: int) -> bool:
    """Whether a message of its senders from before this position is still another task's to answer."""
    return tx.scalar(_OPEN_BETWEEN, position=position, **span(task)) is not None


def gather(tx: Transaction, task: Task) -> None:
    """Before a task runs again, take in its senders' newer messages. The caller then calls `queueing.promote`."""
    if task.conversation_id and (channel := channels.get(tx, task.channel_id)) and can_take_in(tx, channel, task):
        _take_in(tx, task, newer(tx, task, channel, after=task.told_through))
        if (task.failures or task.put_offs) and listens(channel):
            _take_over_earlier(tx, channel, task)


def take_in_unread(tx: Transaction, channel: Channel, task: Task) -> bool:
    """Return whether messages have joined that its agent was not told of. The caller must then restart the task."""
    before = task.message_count
    if len(_of_this_round(task)) < MOST_CORRECTIONS:
        _take_in(tx, task, newer(tx, task, channel, after=task.told_through))
    return task.message_count > before and count_interruption(tx, task)


def count_interruption(tx: Transaction, task: Task) -> bool:
    """Return False, and count nothing, if the task has been corrected as often as it may be."""
    if may := len(_of_this_round(task)) < MOST_CORRECTIONS:
        _count(tx, task)
    return may


def _refusal(
    tx: Transaction, channel: Channel, task: Task, reply: NewAction, call: str, untold: list[Message]
) -> Refusal | None:
    so_far, unheeded = _of_this_round(task), _unheeded(task, reply, call)
    missed = [messages.must_get(tx, each) for each in unheeded["messages"]] if unheeded else []
    has_steps = bool(untold) and steps.any_finished(tx, task)
    is_used_up = len(so_far) >= MOST_CORRECTIONS or (has_steps and any(each["after_steps"] for each in so_far))
    if not untold or is_used_up:
        # Even the last refusal is given again: its messages have joined, and no other task would answer them.
        return _refuse_again(tx, task, unheeded, missed) if unheeded else None
    if not (has_steps or _is_from_before_a_restore(channel, task)):
        _take_in(tx, task, untold)
    shown = list({message.id: message for message in (*missed, *untold)}.values())
    facts = {"text": reply.text[:LONGEST_REFUSED_TEXT], "follow_up": reply.follow_up, "after_steps": has_steps}
    _count(tx, task, **facts, call=call, messages=[message.id for message in shown])
    _note_told(tx, task, untold, read_through=task.newest)
    ledger.record(tx, "action.refused", task, rule=NewerMessage.code, correction=len(task.corrections))
    return _newer_message(task, shown)


def _refuse_again(tx: Transaction, task: Task, unheeded: Correction, missed: list[Message]) -> Refusal:
    if unheeded["repeated"]:
        return Refusal(LeaseLost(RESTARTED))
    unheeded["repeated"] = True
    tasks.update(tx, task, corrections=task.corrections)
    return _newer_message(task, missed)


def _unheeded(task: Task, reply: NewAction, call: str) -> Correction | None:
    """The latest refusal, if its answer was lost or ignored: this repeats that call, or follows up on its reply."""
    if not was_just_refused(task):
        return None
    last = task.corrections[-1]
    is_repeat = last["call"] == call and not last["after_steps"]  # After steps, the same reply may well be right.
    return last if is_repeat or (reply.follow_up and not (last["follow_up"] or task.replied)) else None


def _newer_message(task: Task, shown: list[Message]) -> Refusal:
    return Refusal(NewerMessage(_JOINED if all(message.task_id == task.id for message in shown) else _KEPT, shown))


def _take_in(tx: Transaction, task: Task, wanted: list[Message]) -> None:
    """Messages stay where they are if another task has asked for them, or is another agent's, or is waited for."""
    for source_id, group in groupby(wanted, key=lambda message: message.task_id):
        if source_id == task.id or (source := _giving_up(tx, source_id, task)) is None:
            continue
        moved = list(group)
        if would_overtake(tx, task, moved[0].position) or not _can_hold(tx, task, moved):
            return
        regrouping.transfer(tx, moved, source, task, corrects=True)


def _take_over_earlier(tx: Transaction, channel: Channel, task: Task) -> None:
    """The task overtook one that keeps failing, and has failed too. So the cause is an outage, not one bad message."""
    for (source_id,) in tx.tuples(_FAILING_EARLIER, conversation=task.conversation_id, first=task.turn):
        source = _giving_up(tx, source_id, task)
        if source is None or _is_from_before_a_restore(channel, source) or not senders(tx, source) <= senders(tx, task):
            continue
        if _can_hold(tx, task, moved := of_task(tx, source)):
            # Or someone who keeps writing would never hear that it has failed.
            counts = {"failures": max(task.failures, source.failures), "put_offs": max(task.put_offs, source.put_offs)}
            tasks.update(tx, task, retrying_since=source.retrying_since, **counts)
            regrouping.transfer(tx, moved, source, task, corrects=True)


def _can_hold(tx: Transaction, task: Task, more: list[Message]) -> bool:
    has_room = queueing.has_room(task, sum(message.characters for message in more), len(more))
    return has_room and task_messages.may_join(tx, conversations.must_get(tx, task.conversation_id), task, more)


def _giving_up(tx: Transaction, source_id: str | None, task: Task) -> Task | None:
    """The other task, locked, if its messages may move to this one."""
    source = tx.first(_IF_IT_HAS_DONE_NOTHING, task=source_id)
    return source if source and source.agent == task.agent else None


def _is_from_before_a_restore(channel: Channel, task: Task) -> bool:
    """The task may have been answered before the restore, so no other message may join it."""
    return task.created_at < channel.restored_at


def _count(tx: Transaction, task: Task, **of_the_reply: Any) -> None:
    flags = {"follow_up": False, "after_steps": False, "repeated": False}
    no_reply: dict[str, Any] = {"text": None, "call": None, "messages": [], **flags}
    correction = {"round": task.round, "at": tx.now, "lease": task.lease_id, **no_reply, **of_the_reply}
    tasks.update(tx, task, corrections=[*task.corrections, correction])


def _note_told(tx: Transaction, task: Task, shown: list[Message], **changes: object) -> None:
    through = max([task.told_through, *(message.position for message in shown)])
    tasks.update(tx, task, told_through=through, edited=[], corrections=task.corrections, **changes)


def _of_this_round(task: Task) -> list[Correction]:
    return [each for each in task.corrections if each["round"] == task.round]
