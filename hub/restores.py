"""A backup knows nothing of what was done after it. So work from before a restore may have been done already."""

from dataclasses import dataclass
from datetime import UTC, datetime

import sqlalchemy as sa

from connectors.durations import HOUR
from hub import attention, ledger
from hub.channels import health
from hub.channels.table import Channel, channels, every_channel
from hub.conversations import messages
from hub.conversations.messages import Message
from hub.holds import holds
from hub.identity import workspaces
from hub.identity.sign_ins import sign_ins
from hub.plugins import node_plugins
from hub.store import Statement, Table, Transaction, is_in, param
from hub.tasks import endings, table
from hub.tasks.table import Task, tasks

REASON = "restored"
HOLD_SECONDS = 72 * HOUR
TO_REPEAT = (
    "Whatever was changed since then is undone. Revoke again each token, share link and password that was revoked, "
    "and repeat each erasure."
)


@dataclass
class Restore:
    restored_at: float
    backup_made_at: float


@dataclass
class RestoreHold:
    """The latest restore, as one workspace stands to it. The keys that made outreach safe to repeat may be lost."""

    id: str
    """The workspace's."""
    workspace_id: str
    restored_at: float
    backup_made_at: float
    lifted_at: float | None = None

    @property
    def ends_at(self) -> float:
        return self.restored_at + HOLD_SECONDS

    def is_active(self, now: float) -> bool:
        return self.lifted_at is None and now < self.ends_at


restores = Table("restores", Restore, key=["restored_at"])
restore_holds = Table("restore_holds", RestoreHold)

_LATEST = restores.query(order_by=[restores.c.restored_at.desc()], limit=1)
_IS_RUNNING = is_in(tasks.c.state, "running")
_RUNNING = Statement(sa.select(tasks.c.id).where(_IS_RUNNING))
_HELD_BY = tasks.query(_IS_RUNNING, tasks.c.workspace_id == param("workspace"), tasks.c.agent == param("agent"))
_m = messages.messages.c
_NEWEST_EARLIER = Statement(
    sa.select(sa.func.max(_m.position)).where(
        _m.conversation_id == param("conversation"),
        _m.position.between(param("first"), param("last")),
        _m.task_id == param("task"),
        is_in(_m.direction, "in"),
        _m.provider_time < param("before"),
    )
)


def begin(tx: Transaction, backup_made_at: float) -> dict[str, str]:
    """Take back whatever the lost hub had handed out. Return what cannot be fetched again, by channel."""
    if restores.get(tx, tx.now) is None:
        restores.insert(tx, Restore(tx.now, backup_made_at))
    for each in (holds, node_plugins, sign_ins, restore_holds):
        tx.run(Statement(sa.delete(each.sql)))
    for workspace in workspaces.live(tx):
        restore_holds.insert(tx, RestoreHold(workspace.id, workspace.id, tx.now, backup_made_at))
        ledger.record(tx, "workspace.restored", workspace, backup_made_at=int(backup_made_at))
    gaps = {}
    for channel in every_channel(tx):
        channels.update(tx, channel, restored_at=tx.now)
        if missing := channel.connector.beyond_catch_up(channel.settings):
            health.gap(tx, channel, REASON, f"The hub was restored. Since its backup, it lacks {missing}.")
            gaps[f"{workspaces.name_of(tx, channel.workspace_id)}/{channel.name}"] = missing
    for (task_id,) in tx.tuples(_RUNNING):
        endings.requeue(tx, *table.lock_by_id(tx, task_id), "task.revoked", REASON, 0)
    return gaps


def cover(tx: Transaction, new: Channel) -> None:
    """A channel that is added after a restore may be one that the lost hub had, and so may its workspace."""
    if (latest := tx.first(_LATEST)) is None:
        return
    new.restored_at = latest.restored_at
    hold = RestoreHold(new.workspace_id, new.workspace_id, latest.restored_at, latest.backup_made_at)
    if hold.is_active(tx.now) and restore_holds.get(tx, hold.id) is None:
        restore_holds.insert(tx, hold)


def active_hold(tx: Transaction, workspace_id: str) -> RestoreHold | None:
    hold = restore_holds.get(tx, workspace_id)
    return hold if hold and hold.is_active(tx.now) else None


def lift(tx: Transaction, workspace_id: str) -> None:
    """What is held already stays so: nobody has looked at it yet."""
    tx.exclude_others(f"restore hold of {workspace_id}")
    if hold := active_hold(tx, workspace_id):
        restore_holds.update(tx, hold, lifted_at=tx.now)
        ledger.record(tx, "workspace.hold_lifted", hold)


def minute(moment: float) -> str:
    return f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%d %H:%M} UTC"


def held_until(ends_at: float) -> str:
    return (
        f"New outreach is held until {minute(ends_at)}, since it may repeat what was sent after the backup. "
        "An owner can end that sooner, with `letterlock restore-hold lift`."
    )


def _advice(tx: Transaction, workspace_id: str) -> str:
    hold = restore_holds.must_get(tx, workspace_id)
    said = f"The hub was restored from a backup of {minute(hold.backup_made_at)}. {TO_REPEAT} Then dismiss this."
    return f"{said} {held_until(hold.ends_at)}" if hold.is_active(tx.now) else said


ATTENTION = attention.Source(
    "hub_restored", _advice, restore_holds, since=restore_holds.c.restored_at, where=sa.true(), reason=sa.null()
)


def came_before(channel: Channel, message: Message) -> bool:
    return message.provider_time < channel.restored_at


def divides(tx: Transaction, channel: Channel, message: Message) -> bool:
    """Whether a restore lies between a message that is not yet accepted and the one before it."""
    earlier = messages.latest_inbound(tx, message.conversation_id) if channel.restored_at else []
    return any(came_before(channel, each) != came_before(channel, message) for each in earlier)


def newest_earlier(tx: Transaction, channel: Channel, task: Task) -> int | None:
    """The position of a task's newest message from before the restore. A wait can bring later ones to the same task."""
    whose = {"conversation": task.conversation_id, "task": task.id, "first": task.turn, "last": task.newest}
    position: int | None = tx.scalar(_NEWEST_EARLIER, before=channel.restored_at, **whose)
    return position


def may_be_repeating(tx: Transaction, channel: Channel, agent: str) -> bool:
    """Whether an agent holds a task that the lost hub may have handed out, or one that such a task made.

    Such a task can outlast the hold on all outreach, as when an owner lifts that at once.
    """
    held = tx.all(_HELD_BY, workspace=channel.workspace_id, agent=agent) if channel.restored_at else []
    return any(_is_earlier_work(tx, channel, task) for task in held)


def _is_earlier_work(tx: Transaction, channel: Channel, task: Task | None) -> bool:
    while task:
        if newest_earlier(tx, channel, task) if task.conversation_id else task.created_at < channel.restored_at:
            return True
        task = tasks.get(tx, maker) if (maker := task.parent_id or task.undoes_id) else None
    return False
