"""Tell which work is from before a restore, and so may have been done already."""

import sqlalchemy as sa

from letterlock_hub.channels.table import Channel
from letterlock_hub.conversations import messages
from letterlock_hub.conversations.messages import Message
from letterlock_hub.store import Statement, Transaction, param
from letterlock_hub.tasks import leases
from letterlock_hub.tasks.table import Task, tasks
from letterlock_hub.tasks.task_messages import IN_TASK, span, still_stored

_m = messages.messages.c
_NEWEST_EARLIER = Statement(sa.select(sa.func.max(_m.position)).where(*IN_TASK, _m.provider_time < param("before")))


def came_before(channel: Channel, message: Message) -> bool:
    return message.provider_time < channel.restored_at


def divides(tx: Transaction, channel: Channel, message: Message) -> bool:
    """Whether a restore lies between a message that is not yet accepted and the one before it."""
    earlier = messages.latest_inbound(tx, message.conversation_id) if channel.restored_at else []
    return any(came_before(channel, each) != came_before(channel, message) for each in earlier)


def newest_earlier(tx: Transaction, channel: Channel, task: Task) -> int | None:
    """The position of a task's newest message from before the restore. A wait can bring later ones to the same task."""
    position: int | None = tx.scalar(_NEWEST_EARLIER, before=channel.restored_at, **span(task))
    return position


def may_have_fired(tx: Transaction, channel: Channel, task: Task) -> bool:
    """Whether the lost hub may have made this firing too.

    It may if the firing was due before the restore, or if it is that of a single time which an old message has asked
    for anew, as "in an hour" would.
    """
    if not task.firing:
        return False
    asked = still_stored(tx, task.firing["asked_in"]) if task.firing["delayed_at"] >= channel.restored_at else []
    return task.firing["due_at"] < channel.restored_at or (bool(asked) and came_before(channel, asked[-1]))


def may_be_repeating(tx: Transaction, channel: Channel, agent: str) -> bool:
    """Whether an agent holds a task that may have run before the restore, or a task that such a task made.

    Such a task can outlast the hold on all outreach, as when an owner lifts that at once.
    """
    held = leases.held_by(tx, channel.workspace_id, agent) if channel.restored_at else []
    return any(_is_earlier_work(tx, channel, task) for task in held)


def _is_earlier_work(tx: Transaction, channel: Channel, task: Task | None) -> bool:
    while task:
        if may_have_fired(tx, channel, task):
            return True
        if newest_earlier(tx, channel, task) if task.conversation_id else task.created_at < channel.restored_at:
            return True
        task = tasks.get(tx, maker) if (maker := task.parent_id or task.undoes_id) else None
    return False
