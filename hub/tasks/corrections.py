"""What a task's senders write after its agent has read it, and what that does to the task and its reply.

Each write takes the conversation and the task locked.
"""

from itertools import groupby

import sqlalchemy as sa

from hub import ledger
from hub.channels.table import Channel, channels
from hub.conversations.messages import IS_ACCEPTED, IS_UNREAD, Message, messages
from hub.errors import NewerMessage
from hub.store import Statement, Transaction, is_in, paging, param
from hub.tasks import regrouping, steps, turns
from hub.tasks.table import Correction, Task, tasks
from letterlock_client.models import RefusedReply

MOST_CORRECTIONS = 3
"""In one round, so that a talkative person still gets an answer."""
LONGEST_REFUSED_TEXT = 20_000

_JOINED = "They are part of this task now. Send one reply that answers all of its messages."
_KEPT = "They keep a task of their own. Send this task's reply again, and change it if they call for that."

_c = messages.c
_own = messages.sql.alias("own").c
_SENDERS = sa.select(_own.sender_address).where(
    _own.conversation_id == param("conversation"),
    _own.position.between(param("first"), param("last")),
    _own.task_id == param("task"),
    is_in(_own.direction, "in"),
)
_DISTINCT_SENDERS = Statement(_SENDERS.distinct())
_UNREAD_ELSEWHERE = messages.query(
    _c.conversation_id == param("conversation"),
    _c.position > param("after"),
    _c.task_id != param("task"),
    is_in(_c.direction, "in"),
    IS_ACCEPTED,
    _c.deleted_at.is_(None),
    _c.sender_address.in_(_SENDERS),
    IS_UNREAD,
    order_by=[_c.position],
    limit=turns.MOST_MESSAGES,
)
_OPEN_BETWEEN = Statement(
    sa.select(_c.id)
    .where(_c.conversation_id == param("conversation"), _c.position > param("last"), _c.position < param("position"))
    .where(is_in(_c.direction, "in"), _c.deleted_at.is_(None), _c.sender_address.in_(_SENDERS))
    .where(sa.exists().where(tasks.c.id == _c.task_id, is_in(tasks.c.state, "ready", "blocked")))
    .limit(1)
)


def senders(tx: Transaction, task: Task) -> set[str]:
    return {address for (address,) in tx.tuples(_DISTINCT_SENDERS, **_span(task))}


def newer(tx: Transaction, task: Task, channel: Channel | None = None, *, after: int = 0) -> list[Message]:
    """Its senders' messages that no agent has read, and its own that were edited. Oldest first."""
    if not task.conversation_id or not listens(channel or channels.get(tx, task.channel_id)):
        return []
    edited = [messages.must_get(tx, each) for each in task.edited]
    unread = tx.all(_UNREAD_ELSEWHERE, after=max(task.turn, after), **_span(task))
    found = sorted([*(each for each in edited if not each.deleted_at), *unread], key=lambda each: each.position)
    return found[: paging.fitting([each.characters for each in found], turns.MOST_CHARACTERS)]


def listens(channel: Channel | None) -> bool:
    return channel is not None and channel.rules.on_new_message != "queue"


def review_reply(
    tx: Transaction, channel: Channel, task: Task, text: str, call: str, *, anyway: bool
) -> NewerMessage | None:
    """For a final reply. Return a refusal that has been recorded, or None if the reply is to be stored."""
    untold, so_far = newer(tx, task, channel, after=task.told_through), _of_this_round(task)
    if not anyway and len(so_far) < MOST_CORRECTIONS:
        # The first answer may have been lost, and with it the messages.
        if not untold and was_just_refused(task) and so_far[-1]["call"] == call:
            return _refusal(task, [messages.must_get(tx, each) for each in so_far[-1]["messages"]])
        has_steps = bool(untold) and steps.any_finished(tx, task)
        if untold and not (has_steps and any(each["after_steps"] for each in so_far)):
            if not (has_steps or _is_from_before_a_restore(channel, task)):
                _take_in(tx, task, untold)
            return _refuse(tx, task, untold, text, call, has_steps=has_steps)
    if was_just_refused(task):
        task.corrections[-1]["lease"] = None
    _note_told(tx, task, untold, replied=True, corrections=task.corrections)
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
    return tx.scalar(_OPEN_BETWEEN, position=position, **_span(task)) is not None


def gather(tx: Transaction, task: Task) -> None:
    """Before a task is offered again. Passing on a turn that this frees is left to the caller."""
    if task.conversation_id and (channel := channels.get(tx, task.channel_id)) and can_take_in(tx, channel, task):
        _take_in(tx, task, newer(tx, task, channel, after=task.told_through))


def count_interruption(tx: Transaction, task: Task) -> bool:
    """Return False, and count nothing, if the task has been corrected as often as it may be."""
    if may := len(_of_this_round(task)) < MOST_CORRECTIONS:
        _count(tx, task, [])
    return may


def _refuse(
    tx: Transaction, task: Task, untold: list[Message], text: str, call: str, *, has_steps: bool
) -> NewerMessage:
    _count(tx, task, untold, text[:LONGEST_REFUSED_TEXT], None if has_steps else call, after_steps=has_steps)
    _note_told(tx, task, untold, read_through=task.newest)
    ledger.record(tx, "action.refused", task, rule=NewerMessage.code, correction=len(task.corrections))
    return _refusal(task, untold)


def _refusal(task: Task, shown: list[Message]) -> NewerMessage:
    return NewerMessage(_JOINED if all(message.task_id == task.id for message in shown) else _KEPT, shown)


def _take_in(tx: Transaction, task: Task, wanted: list[Message]) -> None:
    """Messages stay where they are if another task has asked for them, or is another agent's, or is waited for."""
    for source_id, group in groupby(wanted, key=lambda message: message.task_id):
        source, moved = tasks.lock(tx, source_id), list(group)
        if source.id == task.id or source.claims or source.has_dependents or source.agent != task.agent:
            continue
        if would_overtake(tx, task, moved[0].position):
            return
        if not turns.has_room(task, sum(message.characters for message in moved), len(moved)):
            return
        regrouping.transfer(tx, moved, source, task, corrects=True)


def _is_from_before_a_restore(channel: Channel, task: Task) -> bool:
    """The lost hub may have answered it as it stood, so it stays apart from other messages."""
    return task.created_at < channel.restored_at


def _count(
    tx: Transaction,
    task: Task,
    shown: list[Message],
    text: str | None = None,
    call: str | None = None,
    *,
    after_steps: bool = False,
) -> None:
    correction = Correction(
        round=task.round,
        at=tx.now,
        text=text,
        lease=task.lease_id,
        call=call,
        messages=[message.id for message in shown],
        after_steps=after_steps,
    )
    tasks.update(tx, task, corrections=[*task.corrections, correction])


def _note_told(tx: Transaction, task: Task, shown: list[Message], **changes: object) -> None:
    through = max([task.told_through, *(message.position for message in shown)])
    tasks.update(tx, task, told_through=through, edited=[], **changes)


def _of_this_round(task: Task) -> list[Correction]:
    return [each for each in task.corrections if each["round"] == task.round]


def _span(task: Task) -> dict[str, object]:
    return {"conversation": task.conversation_id, "task": task.id, "first": task.turn, "last": task.newest}
