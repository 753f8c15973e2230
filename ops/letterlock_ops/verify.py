"""Check the chain of the ledger and the invariants of the six promises, in one snapshot and changing nothing."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

import sqlalchemy as sa

from letterlock_hub import ledger
from letterlock_hub.conversations import files
from letterlock_hub.ledger import events
from letterlock_hub.store import Query, Statement, Table, Transaction, param
from letterlock_hub.vault import Vault
from letterlock_ops import contents
from letterlock_ops.invariants import INVARIANTS
from letterlock_outbox.actions.table import actions
from letterlock_outbox.via import holding
from letterlock_outbox.writing import submit

BATCH = 500
SMALL_BYTES = 2**16
"""A larger file is read by itself."""
MOST_FAULTS = 20
"""Of each check."""


@dataclass(frozen=True)
class Fault:
    check: str
    place: str
    problem: str

    def __str__(self) -> str:
        return f"Fault in {self.check}, at {self.place}: {self.problem}."


class Head(NamedTuple):
    position: int
    link: str

    @classmethod
    def parse(cls, text: str) -> "Head":
        if (found := re.fullmatch(r"([0-9]{1,18}):([0-9a-f]{64})", text.strip().lower())) is None:
            raise ValueError("must be a number, a colon and 64 hex digits, as `letterlock verify` prints it")
        return cls(int(found[1]), found[2])


@dataclass
class Report:
    events: int = 0
    unsealed: int = 0
    """Events too new to be in the chain."""
    head: str | None = None
    faults: list[Fault] = field(default_factory=list)


_POSITION = events.c.position
# As stored, since tampering may have left a row that cannot be loaded.
_SEQUENCED_AFTER = Statement(
    sa.select(events.sql).where(_POSITION.is_not(None), param("after") < _POSITION).order_by(_POSITION).limit(BATCH)
)
_BLOB_KEY = (files.blobs.c.workspace_id, files.blobs.c.digest)
_BLOBS_AFTER = Statement(
    sa.select(*_BLOB_KEY, sa.case((sa.func.length(files.blobs.c.content) <= SMALL_BYTES, files.blobs.c.content)))
    .where(sa.tuple_(*_BLOB_KEY) > sa.tuple_(param("workspace"), param("digest")))
    .order_by(*_BLOB_KEY)
    .limit(BATCH // 5)
)
_UNSEQUENCED = Statement(sa.select(sa.func.count()).where(_POSITION.is_(None)))
_BEFORE_THE_FIRST = Statement(sa.select(sa.func.min(_POSITION)).where(_POSITION < 1))


def verify(tx: Transaction, keys: Vault, kept_head: Head | None = None) -> Report:
    report = Report(unsealed=tx.scalar(_UNSEQUENCED))
    chain = _chain_faults(tx, keys, report)
    report.faults += islice(chain, MOST_FAULTS)
    for _ in chain:  # The count and the head still need the rest.
        pass
    if kept_head is not None:
        report.faults += _head_faults(tx, kept_head, report)
    for invariant in INVARIANTS:
        for (subject_id,) in tx.tuples(Statement(invariant.offenders.limit(MOST_FAULTS))):
            report.faults.append(Fault(f"promise {invariant.promise}", subject_id, invariant.problem))
    report.faults += islice(_altered_actions(tx, keys), MOST_FAULTS)
    for subject_id, problem in islice(contents.problems(tx, keys), MOST_FAULTS):
        report.faults.append(Fault("promise 6", subject_id, problem))
    for workspace_id, digest in islice(_altered_blobs(tx), MOST_FAULTS):
        report.faults.append(Fault("promise 1", f"file {digest} of {workspace_id}", "its bytes have changed"))
    return report


def _altered_actions(tx: Transaction, keys: Vault) -> Iterator[Fault]:
    for action in _every(tx, actions):
        if action.is_call and not holding.is_as_held(tx, keys, action):
            yield Fault("promise 5", action.id, "its request does not match its digest")
        elif not action.is_call and action.digest != submit.digest(keys, action):
            yield Fault("promise 5", action.id, "its text, files or recipients do not match its digest")


def _chain_faults(tx: Transaction, keys: Vault, report: Report) -> Iterator[Fault]:
    if (stray := tx.scalar(_BEFORE_THE_FIRST)) is not None:
        yield Fault("ledger", f"position {stray}", "it stands before the first event")
    last, previous_link = 0, None
    while rows := tx.tuples(_SEQUENCED_AFTER, after=last):
        for row in rows:
            stored = dict(zip(events.c.keys(), row, strict=True))
            position, link = stored["position"], stored["link"]
            is_linked = link is not None and link == _expected_link(keys, row, previous_link)
            if not is_linked and position != last + 1:  # A restore skips positions too, but keeps the chain.
                through = "" if position == last + 2 else f", through {ledger.id_at(position - 1)}"
                yield Fault("ledger", ledger.id_at(last + 1), f"it has been removed{through}")
            elif not is_linked:
                yield Fault("ledger", ledger.id_at(position), "it has been changed, moved or inserted")
            last, previous_link = position, link
            report.events += 1
            report.head = f"{position}:{link}"
    if (head := ledger.authentic_head(tx, keys)) is None:
        yield Fault("ledger", "its head", "it has been removed or changed")
    elif head.position > last:
        yield Fault("ledger", ledger.id_at(last + 1), f"it has been cut off, through {ledger.id_at(head.position)}")


def _expected_link(keys: Vault, row: tuple[Any, ...], previous_link: str | None) -> str | None:
    try:
        return ledger.link_of(keys, events.load(row), previous_link)
    except (ValueError, TypeError):
        return None


def _head_faults(tx: Transaction, kept_head: Head, report: Report) -> Iterator[Fault]:
    position, link = kept_head
    stored = tx.scalar(Statement(sa.select(events.c.link).where(sa.literal(position, sa.BigInteger) == _POSITION)))
    if stored is None:
        yield Fault("ledger", ledger.id_at(position), f"the kept head is gone, and {report.events} events are left")
    elif stored != link:
        yield Fault("ledger", ledger.id_at(position), "it is not the event that the kept head was made from")


def _altered_blobs(tx: Transaction) -> Iterator[tuple[str, str]]:
    key = ("", "")
    while rows := tx.tuples(_BLOBS_AFTER, workspace=key[0], digest=key[1]):
        for workspace_id, digest, small in rows:
            key = (workspace_id, digest)
            if hashlib.sha256(small or files.content_of(tx, *key)).hexdigest() != digest:
                yield key


def _every(tx: Transaction, table: Table[Any]) -> Iterator[Any]:
    following: Query[Any] = table.query(table.c.id > param("after"), order_by=[table.c.id], limit=BATCH // 10)
    after = ""
    while rows := tx.all(following, after=after):
        yield from rows
        after = rows[-1].id
