"""One link's notification of one matter: an item of the attention list, as it stood when the operator was told."""

from dataclasses import dataclass

import sqlalchemy as sa

from letterlock_hub.store import NOW, Table, Transaction, param, partial_index

DUE = "notifications"
"""The topic that is woken when a notification has to be sent or updated."""
SUMMARY = ""
"""The `subject_id` of a notification that stands for many."""
BATCH = 100


@dataclass
class Notification:
    id: str
    workspace_id: str
    link_id: str
    kind: str
    subject_id: str
    created_at: float
    due_at: float | None
    """When it is to be sent or, once it has been, updated."""
    action_id: str | None = None
    """The action that carries it."""
    conversation_id: str | None = None
    """Its subject's, once that action holds words from there."""
    summary_id: str | None = None
    """The summary that counts it, in place of an action of its own."""
    told_at: float | None = None
    version: str = ""
    """What it showed of a held action. A decision counts only while the action still has this version."""
    code: str | None = None
    """Set if it offers a decision. A typed decision names the notification by this."""
    is_open: bool = True
    outcome: str = ""
    """The sentence that says what became of it, or a summary's count."""
    shown_outcome: str = ""
    is_asked_for: bool = False
    """The operator is at the chat and waits for it, so it is no part of a flood."""
    decided_here: bool = False


notifications = Table(
    "notifications",
    Notification,
    sa.Index("notifications_of_subject", "subject_id", "link_id"),
    partial_index("notifications_due", "due_at", where="due_at IS NOT NULL"),
    partial_index("notifications_told", "link_id", "told_at", where="told_at IS NOT NULL"),
    partial_index("notifications_by_action", "action_id", where="action_id IS NOT NULL"),
    partial_index("notifications_quoting", "conversation_id", where="conversation_id IS NOT NULL"),
    partial_index("notifications_summed_up", "summary_id", where="summary_id IS NOT NULL"),
)

_c = notifications.c
_OF_LINK = _c.link_id == param("link")
_ABOUT = notifications.query(_c.subject_id == param("subject"), _OF_LINK, order_by=[_c.id])
_DUE = notifications.query(_c.due_at <= NOW, order_by=[_c.due_at, _c.id], limit=BATCH)
_TOLD = notifications.query(_OF_LINK, _c.told_at > sa.cast(param("since"), sa.Double), order_by=[_c.told_at, _c.id])
_CARRIED_BY = notifications.query(_c.action_id == param("action"))
_QUOTING = notifications.query(_c.conversation_id == param("conversation"))
_WITH_CODE = notifications.query(_OF_LINK, _c.told_at.is_not(None), _c.code == sa.cast(param("code"), sa.Text))


def about(tx: Transaction, link_id: str, subject_id: str) -> list[Notification]:
    """Oldest first."""
    return tx.all(_ABOUT, link=link_id, subject=subject_id)


def due(tx: Transaction) -> list[Notification]:
    return tx.all(_DUE, now=tx.now)


def told_since(tx: Transaction, link_id: str, since: float) -> list[Notification]:
    return tx.all(_TOLD, link=link_id, since=since)


def carried_by(tx: Transaction, action_id: str) -> Notification | None:
    return tx.first(_CARRIED_BY, action=action_id)


def quoting(tx: Transaction, conversation_id: str) -> list[Notification]:
    return tx.all(_QUOTING, conversation=conversation_id)


def with_code(tx: Transaction, link_id: str, code: str) -> Notification | None:
    return tx.first(_WITH_CODE, link=link_id, code=code)


def make_due(tx: Transaction, notification: Notification, **changes: object) -> None:
    notifications.update(tx, notification, due_at=tx.now, **changes)
    tx.wake(DUE)
