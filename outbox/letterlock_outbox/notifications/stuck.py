"""The links whose operator is not being told. No notification is ever made of this."""

import sqlalchemy as sa

from letterlock_hub.attention import Kind, Source
from letterlock_hub.identity.operator_links import operator_links
from letterlock_hub.identity.principals import principals
from letterlock_hub.store import Transaction, is_in
from letterlock_outbox.actions.table import actions

_c = actions.c
_DID_NOT_ARRIVE = is_in(_c.state, "failed") | is_in(_c.reason, "dropped")


def _of_the_latest(value: sa.ColumnElement[object]) -> sa.ColumnElement[object]:
    """Of the link's latest notification that has ended, if that one did not arrive. Otherwise null."""
    return (
        sa.select(sa.case((_DID_NOT_ARRIVE, value)))
        .where(_c.author_id == operator_links.c.id, _c.task_id.is_(None), is_in(_c.operation, "send"))
        .where(_DID_NOT_ARRIVE | is_in(_c.state, "sent"))
        .order_by(_c.due_at.desc(), _c.position.desc())
        .limit(sa.literal_column("1"))
        .correlate(operator_links.sql)
        .scalar_subquery()
    )


def _advice(tx: Transaction, link_id: str) -> str:
    link = operator_links.must_get(tx, link_id)
    name = principals.must_get(tx, link.operator_id).name
    return f"The latest notification to {name} at {link.address} may not have arrived. Check the link, or end it."


SOURCE = Source(
    Kind(
        "notification_failed",
        "mend",
        "An operator is not being notified",
        "They may have blocked the bot, or the address may be wrong. This goes once a notification arrives.",
    ),
    _advice,
    operator_links,
    since=_of_the_latest(_c.changed_at),
    where=_of_the_latest(_c.changed_at).is_not(None),
    reason=_of_the_latest(_c.reason),
)
