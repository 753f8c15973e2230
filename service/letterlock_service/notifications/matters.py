"""What a link has to be told, found by following the ledger and asking the attention list.

An event only names a subject to look at. What is told comes from the subject's state, so looking twice does no harm.
"""

from collections.abc import Iterable
from functools import cache

import sqlalchemy as sa

from letterlock_client.models import NotificationKind
from letterlock_client.units import HOUR
from letterlock_hub import ledger
from letterlock_hub.attention import Source, undismissed
from letterlock_hub.identity.operator_links import OperatorLink, operator_links
from letterlock_hub.ids import new_id
from letterlock_hub.ledger import events
from letterlock_hub.store import Statement, Transaction, is_in, paging, param
from letterlock_outbox.actions.table import Action, actions
from letterlock_outbox.notifications import table
from letterlock_outbox.notifications.table import Notification, notifications
from letterlock_outbox.review import staleness
from letterlock_service import attention
from letterlock_service.notifications import outcomes

HELD = "action_held"
BATCH = 200
UNRECORDED_EVENTS = 1000
"""A link's position is stored only this often while nothing concerns it, since each write costs a sync."""
FIRST_REPEAT_SECONDS, LONGEST_REPEAT_SECONDS = 10, 900

_ITEMS: dict[NotificationKind, tuple[str | tuple[str, ...], tuple[str, ...]]] = {
    "action_held": (("act", "cal"), ("action_held", "call_held")),
    "action_unknown": (("act", "cal"), ("action_unknown", "call_unknown")),
    "task_escalated": ("tsk", ("task_escalated",)),
    "task_failed": ("tsk", ("task_failed", "undo_failed")),
    "channel_failing": ("chn", ("channel_failing", "channel_cannot_send")),
    "over_budget": (("tsk", "con"), ("over_budget",)),
    "model_unpriced": ("con", ("model_unpriced",)),
    "consent_revoked": ("lap", ("consent_revoked",)),
}
"""The prefixes of its subjects' ids, and the kinds of attention item that it covers."""
_GRACE_SECONDS = {"action_unknown": 10, "channel_failing": 30}
"""Most of these mend themselves within that time."""
_MAY_BEGIN_ONE = (
    *("action.held", "action.edited", "action.unknown", "task.escalated", "task.failed"),
    *("channel.health_changed", "channel.sending_changed"),
    *("task.over_budget", "connection.over_budget", "connection.model_unpriced"),
    *("call.held", "call.unknown", "connection.consent_lapsed"),
)

_e, _n = events.c, notifications.c
_IS_KNOWN = sa.exists().where(_n.subject_id == _e.subject_id, _n.link_id == param("link"))
# The ledger calls a draft stale only once, and each further message outdates its notification again.
_MAY_OUTDATE = is_in(_e.type, "message.received", "message.admitted", "message.edited") & sa.exists().where(
    _n.conversation_id == _e.scope_id, _n.link_id == param("link"), _n.is_open
)
_NEWS = Statement(
    sa.select(_e.position, _e.subject_id, _e.scope_id)
    .where(ledger.IS_SEQUENCED, _e.workspace_id == param("workspace"))
    .where(_e.position > param("after"), _e.position <= param("through"))
    .where(is_in(_e.type, *_MAY_BEGIN_ONE) | _IS_KNOWN | _MAY_OUTDATE)
    .order_by(_e.position)
    .limit(sa.literal_column(str(BATCH)))
)


def has_news(tx: Transaction, link: OperatorLink) -> bool:
    subjects, through = _news(tx, link)
    return bool(subjects) or through - link.read_through > UNRECORDED_EVENTS


def follow(tx: Transaction, link: OperatorLink) -> None:
    subjects, through = _news(tx, link)
    for subject_id in subjects:
        look_at(tx, link, subject_id)
    operator_links.update(tx, link, read_through=through)


def add_waiting(tx: Transaction, link: OperatorLink, kinds: Iterable[str]) -> None:
    """For a link that begins to want these kinds: what already waits for a decision."""
    for kind in (each for each in _ITEMS if each in kinds):
        for source in (each for each in _sources(kind) if each.kind.group == "decide"):
            for _, subject_id, _ in sorted(tx.tuples(_listed(source), workspace=link.workspace_id, now=tx.now)):
                look_at(tx, link, subject_id)


def look_at(tx: Transaction, link: OperatorLink, subject_id: str) -> None:
    """Close what the link was told of a subject, if that no longer holds, and plan to tell it what is new."""
    earlier = table.about(tx, link.id, subject_id)
    for kind in (each for each, (prefix, _) in _ITEMS.items() if subject_id.startswith(prefix)):
        known = [each for each in earlier if each.kind == kind]
        latest, version = next(reversed(known), None), version_of(tx, kind, subject_id)
        if latest and latest.is_open:
            if version is not None and (latest.action_id is None or latest.version == version):
                continue
            _close(tx, latest, outcomes.changed(latest) if version is not None else outcomes.of(tx, latest))
        elif latest and latest.action_id and version is None and outcomes.may_change(latest):
            _close(tx, latest, outcomes.of(tx, latest))
        if version is not None and kind in link.kinds and not (latest and latest.is_open):
            due_at = tx.now + _GRACE_SECONDS.get(kind, 0) + _pause(tx, known)
            notifications.insert(
                tx, Notification(new_id("ntf"), link.workspace_id, link.id, kind, subject_id, tx.now, due_at)
            )


def version_of(tx: Transaction, kind: str, subject_id: str) -> str | None:
    """None if the subject does not need a person for this reason, or no longer."""
    if not (items := [row for each in _sources(kind) for row in tx.tuples(_one(each), subject=subject_id, now=tx.now)]):
        return None
    if subject_id.startswith("con_"):  # No event ends a day, so only the item's time tells the next day's from it.
        return str(items[0][0])
    return version_of_held(actions.must_get(tx, subject_id)) if kind == HELD else ""


def version_of_held(action: Action) -> str | None:
    """The digest covers neither the time of sending nor the reason, which a restore changes."""
    is_undecided = action.state == "held" and action.approver_id is None
    return f"{staleness.digest(action)} {action.reason} {action.send_at}" if is_undecided else None


def _close(tx: Transaction, notification: Notification, outcome: str | None) -> None:
    """Without an `outcome`, the event that says who decided is still to come, and brings this subject up again."""
    if notification.action_id is None:
        notifications.delete(tx, notification)
        notification.is_open = False
        if summary := notifications.get(tx, notification.summary_id or ""):
            recount(tx, summary)
    elif outcome is not None and outcome != notification.outcome:
        table.make_due(tx, notification, is_open=False, outcome=outcome)


def recount(tx: Transaction, summary: Notification) -> None:
    """After a pause, so that a flood does not become a flood of edits."""
    if summary.due_at is None:
        notifications.update(tx, summary, due_at=tx.now + FIRST_REPEAT_SECONDS)


def _pause(tx: Transaction, known: list[Notification]) -> float:
    """A customer who keeps writing, or a channel that keeps failing, is told of less and less often."""
    repeats = sum((each.told_at or 0) > tx.now - HOUR for each in known)
    return min(FIRST_REPEAT_SECONDS * 3.0 ** (repeats - 2), LONGEST_REPEAT_SECONDS) if repeats > 1 else 0


def _news(tx: Transaction, link: OperatorLink) -> tuple[list[str], int]:
    through = ledger.latest_position(tx, link.workspace_id)
    rows = tx.tuples(_NEWS, workspace=link.workspace_id, link=link.id, after=link.read_through, through=through)
    subjects = [subject for _, subject, _ in rows if not subject.startswith("msg_")]
    for scope_id in {scope for _, subject, scope in rows if subject.startswith("msg_")}:
        subjects += [each.subject_id for each in table.quoting(tx, scope_id) if each.is_open]
    return list(dict.fromkeys(subjects)), rows[-1][0] if len(rows) == BATCH else through


@cache
def _sources(kind: NotificationKind) -> list[Source]:
    return [source for source in attention.SOURCES if source.kind.name in _ITEMS[kind][1]]


@cache
def _one(source: Source) -> Statement:
    return Statement(undismissed(source).where(source.table.c.id == param("subject")))


@cache
def _listed(source: Source) -> Statement:
    return Statement(undismissed(source).where(paging.broad(source.table.c.workspace_id == param("workspace"))))
