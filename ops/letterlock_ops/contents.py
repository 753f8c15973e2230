"""Compare messages and notes with the digests in the ledger. That the ledger itself is whole is checked elsewhere.

Anyone who can write to the database can add an event for the hub to chain. So a rewording or a removal counts only if
it has its digests, or if a release that kept none was at work: that shows as an event which it chained without them.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any

import sqlalchemy as sa

from letterlock_hub import backfill, ledger
from letterlock_hub.conversations import digests, files
from letterlock_hub.conversations.digests import FILES, HEADING, WORDS
from letterlock_hub.conversations.messages import Message, messages
from letterlock_hub.ledger import Event, events
from letterlock_hub.store import Statement, Transaction, among, is_in, packed, param
from letterlock_hub.tasks.notes import Note, notes
from letterlock_hub.tasks.table import tasks
from letterlock_hub.vault import Vault

BATCH = 200
SHORT_CHARACTERS = 20_000

Problem = tuple[str, str]
"""An id, and what is wrong there."""

_OF_A_MESSAGE = {HEADING: "subject or sender", FILES: "list of files", WORDS: "text"}
_OF_A_NOTE = {HEADING: "author, audience or task", WORDS: "text"}
_FORGED = "the ledger has its edit or removal, but the hub did not write that"

_e = events.c
_BEARS = is_in(_e.type, *ledger.DIGESTED, backfill.TYPE)


def _after(column: sa.Column[int], *where: sa.ColumnElement[bool], limit: int = BATCH) -> Statement:
    return Statement(sa.select(events.sql).where(*where, column > param("after")).order_by(column).limit(limit))


_SEQUENCED = _after(_e.position, ledger.IS_SEQUENCED, _BEARS)
_UNSEQUENCED = _after(_e.number, _e.position.is_(None), _BEARS)
_BACKFILLS = _after(_e.position, backfill.IS_BACKFILL, limit=1)
_SHORT = Statement(
    sa.select(messages.sql).where(among(messages.c.id, "ids"), messages.c.characters <= SHORT_CHARACTERS)
)
_NOTE_IDS = Statement(sa.select(notes.c.id).where(notes.c.id > param("after")).order_by(notes.c.id).limit(BATCH))


@dataclass(frozen=True)
class _Record:
    """An event, and what it says that its row held."""

    event: Event
    occasion: str | int
    digests: list[str] | None
    """None for what an older release wrote after this one last opened the hub."""
    is_forged: bool = False

    def differing(self, keys: Vault, row: Message | Note) -> set[int]:
        if self.digests is None:
            return set()
        found = digests.of(keys.digest, self.event.type, self.occasion, row)
        return {part for part, digest in enumerate(found) if self.digests[part : part + 1] != [digest]}


def problems(tx: Transaction, keys: Vault) -> Iterator[Problem]:
    changes: dict[str, list[_Record]] = {}
    for record in _records(tx, keys):
        subject_id = record.event.subject_id
        if record.is_forged:
            yield subject_id, _FORGED
        elif record.event.type in (ledger.EDITED, ledger.DELETED):
            if any(record.occasion == earlier.occasion for earlier in changes.setdefault(subject_id, [])):
                yield subject_id, _FORGED  # A copy of an earlier edit, to bring its words back.
            changes[subject_id].append(record)
    noted = set()
    for record, stored in _writings(tx, keys):
        row_id = backfill.row_id(event := record.event)
        if event.type == ledger.NOTED:
            noted.add(row_id)
        try:
            row = messages.load(stored) if stored else backfill.row_of(tx, event)
            found = _faults(tx, keys, row, record, changes.get(row_id, []))
        except backfill.UNREADABLE:
            found = ["it can no longer be read"]
        yield from ((row_id, problem) for problem in found)
    after = ""
    while some := tx.tuples(_NOTE_IDS, after=after):
        yield from ((note_id, "the ledger does not have it") for (note_id,) in some if note_id not in noted)
        after = some[-1][0]


def _writings(tx: Transaction, keys: Vault) -> Iterator[tuple[_Record, tuple[Any, ...] | None]]:
    """Each with its row as stored, if that is a short message. Those are read together."""
    records = (record for record in _records(tx, keys) if record.event.type in ledger.WRITINGS)
    while some := list(islice(records, BATCH)):
        short = {row[0]: row for row in tx.tuples(_SHORT, ids=packed(each.event.subject_id for each in some))}
        yield from ((each, short.get(each.event.subject_id)) for each in some)


def _faults(
    tx: Transaction, keys: Vault, row: Message | Note | None, written: _Record, changes: list[_Record]
) -> list[str]:
    if isinstance(row, Message):
        parts, names = _changed(tx, keys, row, written, changes), _OF_A_MESSAGE
    elif row:
        parts, names = written.differing(keys, row), _OF_A_NOTE
    else:  # A note is erased only with its task. That a task or a message is gone, the invariants tell.
        is_lost = written.event.type == ledger.NOTED and tasks.get(tx, written.event.subject_id)
        return ["the ledger has it, and it is gone"] if is_lost else []
    return [f"its {name} has been changed" for part, name in names.items() if part in parts]


def _changed(tx: Transaction, keys: Vault, message: Message, written: _Record, changes: list[_Record]) -> set[int]:
    parts = written.differing(keys, message)
    if any(change.event.type == ledger.DELETED for change in changes):
        parts = parts - {FILES} | ({FILES} if message.attachments else set())
    if changes and changes[-1].event.type == ledger.DELETED:
        parts = parts - {WORDS} | ({WORDS} if message.text or message.fresh_text else set())
    elif changes:
        parts = parts - {WORDS} | (changes[-1].differing(keys, message) & {WORDS})
    if FILES not in parts:  # A download follows the file's own row, not the list.
        for file in message.attachments:
            row = files.attachments.get(tx, file["id"])
            if row is None or (files.listed(row), row.message_id) != (file, message.id):
                parts.add(FILES)
    return parts


def _records(tx: Transaction, keys: Vault) -> Iterator[_Record]:
    backfills, through, made = _scan(tx, _BACKFILLS, "position"), 0, dict[str, list[str]]()
    searched, older_at_work = backfill.position(tx), True
    for event in chain(_scan(tx, _SEQUENCED, "position"), _scan(tx, _UNSEQUENCED, "number")):
        if event.type == backfill.TYPE:
            older_at_work = False
        elif ledger.lacks_digests(event):
            older_at_work = older_at_work or not (event.position is None or ledger.LATE in event.data)
            while through < (event.position or 0) and (covering := next(backfills, None)):
                through, made = backfill.through_of(covering), backfill.made_by(covering)
            is_new = event.position is None or event.position > max(through, searched)
            is_forged = event.type not in ledger.WRITINGS and not older_at_work
            yield _Record(event, event.number, None if is_new else made.get(str(event.number), []), is_forged)
        elif ledger.DIGESTS in event.data:
            older_at_work, own = False, event.data[ledger.DIGESTS]
            occasion, *parts = map(str, own) if own and isinstance(own, list) else [""]
            if event.type in ledger.REMOVALS:
                yield _Record(event, event.number, [], own != ledger.removal(keys.digest, event.type, event.subject_id))
            else:
                yield _Record(event, occasion, parts)


def _scan(tx: Transaction, following: Statement, column: str) -> Iterator[Event]:
    after, place = 0, events.c.keys().index(column)
    while rows := tx.tuples(following, after=after):
        for row in rows:
            yield _loaded(row)
        after = rows[-1][place]


def _loaded(row: tuple[Any, ...]) -> Event:
    """An event that tampering has made unreadable gets digests that nothing matches."""
    with suppress(ValueError, TypeError):
        if isinstance((event := events.load(row)).data, dict):
            return event
    return replace(Event(*row), data={ledger.DIGESTS: None})
