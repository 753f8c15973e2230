"""The append-only record of every change: ids, reason codes and keyed digests, never free text.

An event is written in the transaction that makes its change. Its place in the feed is given after that
commit, by `sequence`, so that a reader's cursor cannot skip a slow transaction. That also chains it to the event
before, with a keyed hash, so that tampering shows.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any, Protocol

import sqlalchemy as sa
from pydantic_core import to_json

from letterlock_client import models as wire
from letterlock_client.models import EventFilter, Page
from letterlock_hub.errors import Invalid
from letterlock_hub.store import (
    Digest,
    Query,
    RowWrite,
    Statement,
    Table,
    Transaction,
    is_in,
    paging,
    param,
    partial_index,
)
from letterlock_hub.vault import Vault

SEQUENCE_BATCH = 500
_YEAR_2026 = 1_767_225_600
SEQUENCED = "sealed"
"""The topic that is woken when any workspace's feed has grown."""
MACHINE = "machine"
"""The actor of a command that was run on the home, with the vault key instead of a token."""

NOTED, EDITED, DELETED = "task.noted", "message.edited", "message.deleted"
WRITINGS = ("message.received", "message.sent", "message.observed", NOTED)
REMOVALS = (DELETED, "message.erased", "task.erased")
DIGESTED = (*WRITINGS, EDITED, *REMOVALS)
"""These events vouch for what messages and notes hold: see `hub/letterlock_hub/conversations/digests.py`."""
DIGESTS = "digests"
LATE = "late"
"""In the data of such an event that came without digests, and that this release had to chain."""
WAIT_FOR_AN_OLDER_NODE = 5.0


@dataclass
class Event:
    number: int
    workspace_id: str
    type: str
    subject_id: str
    scope_id: str
    """The conversation that the subject belongs to, or else the subject itself."""
    actor: str
    data: dict[str, Any]
    at: float
    position: int | None
    link: str | None
    """A keyed hash of this event and of the link before it."""

    @property
    def id(self) -> str:
        return id_at(self.position or 0)


def id_at(position: int) -> str:
    return f"evt_{position:012d}"


def topic(workspace_id: str) -> str:
    return f"{SEQUENCED}:{workspace_id}"


def shown(event: Event) -> wire.Event:
    conversation = event.scope_id if event.scope_id.startswith("cnv_") else None
    more = {"id": event.id, "subject": event.subject_id, "conversation": conversation}
    data = {name: value for name, value in event.data.items() if name not in (DIGESTS, LATE)}
    return wire.Event.model_validate(vars(event) | more | {"data": data})


def is_of(type: str, pattern: str) -> bool:
    """A pattern is a type, a family such as `task.*`, or `*`."""
    return type.startswith(pattern[:-1]) if pattern.endswith("*") else type == pattern


events = Table(
    "events",
    Event,
    partial_index("events_unsealed", "number", where="position IS NULL"),
    partial_index("events_feed", "position", where="position IS NOT NULL", unique=True),
    partial_index("events_of_workspace", "workspace_id", "position", where="position IS NOT NULL"),
    partial_index("events_of_scope", "scope_id", "position", where="position IS NOT NULL"),
    key=["number"],
)


@dataclass
class Head:
    """Where the chain ends, with a keyed `mark`. No earlier head is kept, so cutting events off the end shows."""

    id: int
    position: int
    link: str | None
    mark: str


heads = Table("ledger_head", Head)

_WRITTEN = ("workspace_id", "type", "subject_id", "scope_id", "actor", "data", "at")
_RECORD = RowWrite(events.sql, _WRITTEN)
IS_SEQUENCED = events.c.position.is_not(None)
_UNSEQUENCED = events.query(events.c.position.is_(None), order_by=[events.c.number], limit=SEQUENCE_BATCH)
_ANY_UNSEQUENCED = events.query(events.c.position.is_(None), limit=1)
HAS_NO_DIGESTS = is_in(events.c.type, *DIGESTED) & ~events.c.data.contains(f'"{DIGESTS}":')
_ANY_LACKING = events.query(events.c.position.is_(None), HAS_NO_DIGESTS, limit=1)
_LAST_POSITION = Statement(sa.select(sa.func.max(events.c.position)).where(IS_SEQUENCED))
_NTH_AFTER = Statement(
    sa.select(events.c.position)
    .where(IS_SEQUENCED, events.c.position > param("position"))
    .order_by(events.c.position)
    .limit(1)
    .offset(param("skipped"))
)
_AT = events.query(IS_SEQUENCED, events.c.position == param("position"))
_IN_WORKSPACE = (IS_SEQUENCED, events.c.workspace_id == param("workspace"))
_LATEST = Statement(sa.select(sa.func.max(events.c.position)).where(*_IN_WORKSPACE))
_FIRST_SINCE = Statement(sa.select(sa.func.min(events.c.position)).where(*_IN_WORKSPACE, events.c.at >= param("at")))
_FOLLOWING, _FOLLOWING_IN_SCOPE = (
    Query(
        sa.select(events.sql)
        .where(*where, events.c.position > param("position"))
        .order_by(events.c.position)
        .limit(param("most")),
        events.load,
    )
    for where in (_IN_WORKSPACE, (IS_SEQUENCED, events.c.scope_id == param("scope")))
)
# Comparing an expression keeps the database on the index of scopes, and off that of the whole workspace.
_OF_A_KIND = events.query(
    IS_SEQUENCED,
    events.c.scope_id >= param("first"),
    events.c.scope_id <= param("last"),
    events.c.type == param("type"),
    events.c.workspace_id + "" == param("workspace"),
)
_SEQUENCE = RowWrite(events.sql, ["position", "link"], key=["number"])


class Subject(Protocol):
    @property
    def id(self) -> str: ...

    @property
    def workspace_id(self) -> str: ...


def record(tx: Transaction, type: str, subject: Subject, /, **data: str | int | bool | list[str] | None) -> None:
    if type in REMOVALS and tx.digest:
        data[DIGESTS] = removal(tx.digest, type, subject.id)
    row = {
        "workspace_id": subject.workspace_id,
        "type": type,
        "subject_id": subject.id,
        "scope_id": scope_of(subject),
        "actor": tx.actor,
        "data": to_json({name: value for name, value in data.items() if value is not None}).decode(),
        "at": tx.now,
    }
    tx.run_with(_RECORD, row)


def scope_of(subject: Subject) -> str:
    """What its events are read and exported with: its conversation, or the job that it names, or else itself."""
    return getattr(subject, "conversation_id", None) or getattr(subject, "scope_id", subject.id)


def removal(digest: Digest, type: str, subject_id: str) -> list[str]:
    """What shows that the hub itself recorded a removal. Stored ledgers depend on this recipe."""
    return [digest("removal", type, subject_id)[:20]]


def lacks_digests(event: Event) -> bool:
    """An edit that was withheld changed no words, and needs none."""
    if event.type not in DIGESTED or DIGESTS in event.data:
        return False
    return not (event.type == EDITED and "withheld" in event.data)


def has_unsequenced_without_digests(tx: Transaction) -> bool:
    return tx.first(_ANY_LACKING) is not None


def has_unsequenced(tx: Transaction) -> bool:
    return tx.first(_ANY_UNSEQUENCED) is not None


def sequence(tx: Transaction, keys: Vault, *, wait: bool = False) -> bool:
    """Give committed events their places and their links. Return whether more may be waiting.

    An edit or a removal without digests is an older node's, or forged. Only that node can vouch for it, by chaining it
    itself, and `wait` leaves it the time.
    """
    tx.exclude_others("ledger")
    heads.read_ahead(tx, 1)
    tx.read_ahead(_LAST_POSITION)
    waiting = tx.all(_UNSEQUENCED)
    lacking = {event.number: event for event in waiting if lacks_digests(event)}
    left = {number for number, event in lacking.items() if wait and _may_be_an_older_nodes(tx, event)}
    if not (batch := [event for event in waiting if event.number not in left]):
        return False
    head, last = authentic_head(tx, keys), tx.scalar(_LAST_POSITION) or 0
    # Without a head to trust, the chain goes on from a link that can never verify.
    position, link = (head.position, head.link) if head and head.position >= last else (last, "untrusted")
    for event in batch:
        if event.number in lacking:
            events.update(tx, event, data={**event.data, LATE: True})
        event.position = position = position + 1
        event.link = link = link_of(keys, event, link)
    _store_head(tx, keys, position, link)
    tx.run_set(_SEQUENCE, [{"key_number": each.number, "position": each.position, "link": each.link} for each in batch])
    for name in (SEQUENCED, *map(topic, {event.workspace_id for event in batch})):
        tx.wake(name)
    return len(waiting) == SEQUENCE_BATCH


def _may_be_an_older_nodes(tx: Transaction, event: Event) -> bool:
    return event.type not in WRITINGS and abs(tx.now - event.at) < WAIT_FOR_AN_OLDER_NODE


def begin(tx: Transaction, keys: Vault) -> None:
    """Start the chain of a new hub."""
    _store_head(tx, keys, 0, None)


def skip_ahead(tx: Transaction, keys: Vault) -> None:
    """After a restore, jump past every position that was given out since the backup, which readers may have kept.

    No hub sequences an event each millisecond for long, so a count of milliseconds is beyond them all.
    """
    while sequence(tx, keys):
        pass
    if head := authentic_head(tx, keys):
        _store_head(tx, keys, max(head.position, int((tx.now - _YEAR_2026) * 1000)), head.link)


def authentic_head(tx: Transaction, keys: Vault) -> Head | None:
    head = heads.get(tx, 1)
    return head if head and head.mark == keys.digest("head", head.position, head.link) else None


def _store_head(tx: Transaction, keys: Vault, position: int, link: str | None) -> None:
    mark = keys.digest("head", position, link)
    if stored := heads.get(tx, 1):
        heads.update(tx, stored, position=position, link=link, mark=mark)
    else:
        heads.insert(tx, Head(1, position, link, mark))


def link_of(keys: Vault, event: Event, previous_link: str | None) -> str:
    """Stored ledgers depend on this recipe, so it never changes."""
    where = (event.position, event.number, event.workspace_id, event.subject_id, event.scope_id)
    return keys.digest("ledger", previous_link, *where, event.type, event.actor, event.data, f"{event.at:.6f}")


def at(tx: Transaction, position: int) -> Event | None:
    return tx.first(_AT, position=position)


def following(tx: Transaction, workspace_id: str, position: int, most: int) -> list[Event]:
    return tx.all(_FOLLOWING, workspace=workspace_id, position=position, most=most)


def following_in(tx: Transaction, scope_id: str, position: int, most: int) -> list[Event]:
    return tx.all(_FOLLOWING_IN_SCOPE, scope=scope_id, position=position, most=most)


def latest_position(tx: Transaction, workspace_id: str) -> int:
    return tx.scalar(_LATEST, workspace=workspace_id) or 0


def last_position(tx: Transaction) -> int:
    """Of any workspace."""
    return tx.scalar(_LAST_POSITION) or 0


def stretch_after(tx: Transaction, position: int, most: int) -> tuple[int, bool]:
    """Where the next `most` events of any workspace end, and whether the feed ends there too."""
    end: int | None = tx.scalar(_NTH_AFTER, position=position, skipped=most - 1)
    return (max(position, last_position(tx)), True) if end is None else (end, False)


def position_before(tx: Transaction, workspace_id: str, time: float) -> int:
    """A cursor that every event from this time on follows."""
    first: int | None = tx.scalar(_FIRST_SINCE, workspace=workspace_id, at=time)
    return latest_position(tx, workspace_id) if first is None else first - 1


def feed(tx: Transaction, workspace_id: str, wanted: EventFilter, *only: sa.ColumnElement[bool]) -> Page[Any]:
    c = events.c
    after, order = paging.window(c.position, position_of(wanted.after), wanted)
    where = [
        IS_SEQUENCED,
        paging.broad(c.workspace_id == workspace_id),
        *_of_type(wanted.type),
        *paging.matching([(c.subject_id, wanted.subject), (c.scope_id, wanted.conversation)]),
        *paging.not_before(c.at, wanted.since),
        *after,
        *only,
    ]
    return paging.cut(tx.all(events.query(*where, order_by=[order], limit=wanted.limit + 1)), wanted)


def _of_type(pattern: str | None) -> paging.Conditions:
    if pattern and pattern.endswith("*"):
        return [sa.func.substr(events.c.type, 1, len(pattern) - 1) == pattern[:-1]]
    return paging.matching([(events.c.type, pattern)])


def deleted_names(tx: Transaction, workspace_id: str, kind: str, id_prefix: str) -> set[str]:
    """Of the workspace's deleted agents or channels, which only the ledger still lists."""
    scopes = {"first": f"{id_prefix}_", "last": f"{id_prefix}_~"}
    return {each.data["name"] for each in tx.all(_OF_A_KIND, workspace=workspace_id, type=f"{kind}.deleted", **scopes)}


def about(tx: Transaction, scope_id: str, subject_ids: list[str], most: int) -> list[Event]:
    """The latest events of some subjects that share a scope, oldest first."""
    subjects = events.c.subject_id.in_([sa.literal(each) for each in subject_ids])
    query = events.query(
        IS_SEQUENCED, events.c.scope_id == scope_id, subjects, order_by=[events.c.position.desc()], limit=most
    )
    return tx.all(query)[::-1]


def latest(tx: Transaction, scope_id: str, subject_id: str, types: tuple[str, ...]) -> Event | None:
    return tx.first(_latest_of(types), scope=scope_id, subject=subject_id)


@cache
def _latest_of(types: tuple[str, ...]) -> Query[Event]:
    c = events.c
    of_subject = (IS_SEQUENCED, c.scope_id == param("scope"), c.subject_id == param("subject"))
    return events.query(*of_subject, is_in(c.type, *types), order_by=[c.position.desc()], limit=1)


def position_of(event_id: str | None) -> int | None:
    if event_id is None:
        return None
    digits = event_id.removeprefix("evt_")
    if not (digits.isascii() and digits.isdigit() and len(digits) <= 18):
        raise Invalid(("after", "must be the id of an event"))
    return int(digits)
