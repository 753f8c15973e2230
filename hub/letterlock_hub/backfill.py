"""Give digests to the messages and notes of a release that kept none, as soon as this one finds them.

They go into the chain, in events that belong to no workspace. `verify` believes only the first that covers an event, so
nothing is gained by making this run again.
"""

from contextlib import suppress
from dataclasses import dataclass

import sqlalchemy as sa

from letterlock_hub import ledger
from letterlock_hub.conversations import digests
from letterlock_hub.conversations.messages import Message, messages
from letterlock_hub.ledger import Event, events
from letterlock_hub.store import Query, Statement, Store, Table, Transaction, is_in, param
from letterlock_hub.tasks.notes import Note, notes
from letterlock_hub.vault import Vault

TYPE = "backfill"
EVENTS_AT_ONCE = 1000
UNREADABLE = (ValueError, TypeError, KeyError)
"""What a row raises when its columns hold the wrong kind of value."""


@dataclass
class Cursor:
    """How far the chain has been searched for events that lack digests. It saves time, and proves nothing."""

    id: int
    position: int


cursors = Table("backfill_cursor", Cursor)


@dataclass
class _TheLedger:
    id: str = "ledger"
    workspace_id: str = ""


_e = events.c
_LACKING = Query(
    sa.select(events.sql)
    .where(ledger.IS_SEQUENCED, _e.position > param("after"), _e.position <= param("last"), ledger.HAS_NO_DIGESTS)
    .order_by(_e.position)
    .limit(param("most")),
    events.load,
)
IS_BACKFILL = sa.and_(ledger.IS_SEQUENCED, is_in(_e.scope_id, _TheLedger.id))
_LATEST = events.query(IS_BACKFILL, order_by=[_e.position.desc()], limit=1)
_CURSOR = Statement(sa.select(cursors.c.position))


def begin(store: Store, keys: Vault) -> None:
    """For whoever opens a hub. Once this returns, all that is stored has its digests, and new rows get theirs."""
    store.digest = keys.digest
    while store.submit_read(_is_due_at_a_start).result():
        if not store.submit_write(lambda tx: sequence(tx, keys, wait=False)).result():
            break


def sequence(tx: Transaction, keys: Vault, *, wait: bool = True) -> bool:
    """As `ledger.sequence`, and then backfill the events that any release has sequenced."""
    if tx.digest is None:
        return ledger.sequence(tx, keys)
    return ledger.sequence(tx, keys, wait=wait) or _fill(tx, keys)


def is_due(tx: Transaction) -> bool:
    return ledger.has_unsequenced(tx) or (tx.digest is not None and _is_behind(tx))


def position(tx: Transaction) -> int:
    return tx.scalar(_CURSOR) or 0


def row_id(event: Event) -> str:
    """Of what an event wrote or reworded."""
    return str(event.data.get("note")) if event.type == ledger.NOTED else event.subject_id


def row_of(tx: Transaction, event: Event) -> Message | Note | None:
    return notes.get(tx, row_id(event)) if event.type == ledger.NOTED else messages.get(tx, row_id(event))


def _is_behind(tx: Transaction) -> bool:
    return position(tx) < ledger.last_position(tx)


def _is_due_at_a_start(tx: Transaction) -> bool:
    """A start leaves this release's own events for the sweeps to sequence."""
    return _is_behind(tx) or ledger.has_unsequenced_without_digests(tx)


def _fill(tx: Transaction, keys: Vault) -> bool:
    tx.read_ahead(_LATEST)
    cursors.read_ahead(tx, 1)
    through, latest, cursor = ledger.last_position(tx), tx.first(_LATEST), cursors.get(tx, 1)
    after = max(cursor.position if cursor else 0, through_of(latest) if latest else 0)
    found = tx.all(_LACKING, after=after, last=through, most=EVENTS_AT_ONCE)
    if more := len(found) == EVENTS_AT_ONCE:
        through = found[-1].position or 0
    if lacking := [event for event in found if ledger.lacks_digests(event)]:
        made = [line for event in lacking if event.type not in ledger.REMOVALS and (line := _line(tx, keys, event))]
        ledger.record(tx, TYPE, _TheLedger(), through=through, made=made)
        while ledger.sequence(tx, keys, wait=True):  # Outside the chain, it could be deleted.
            pass
    if cursor:
        cursors.update(tx, cursor, position=through)
    else:
        cursors.insert(tx, Cursor(1, through))
    return more or bool(lacking)


def _line(tx: Transaction, keys: Vault, event: Event) -> str | None:
    """A row that cannot be read gets no digests, so that `verify` names it and the hub still starts."""
    with suppress(*UNREADABLE):
        if row := row_of(tx, event):
            return " ".join([str(event.number), *digests.of(keys.digest, event.type, event.number, row)])
    return None


def through_of(backfill: Event) -> int:
    """The position of the last event that it covers."""
    through = backfill.data.get("through")
    return through if isinstance(through, int) else 0


def made_by(backfill: Event) -> dict[str, list[str]]:
    """Its digests, by the number of their event."""
    made = backfill.data.get("made")
    lines = (str(each).split(" ") for each in (made if isinstance(made, list) else ()))
    return {number: parts for number, *parts in lines}
