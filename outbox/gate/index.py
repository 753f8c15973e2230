"""Who first wrote which words.

Each fingerprint names only the event that first brought it, so a look-up costs the same however much is stored
and however often a phrase recurs. The index follows the ledger, off the path of ingest, and can be rebuilt from it.
"""

from dataclasses import dataclass
from itertools import islice

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from hub import ledger
from hub.conversations.messages import CHATTER, messages
from hub.ledger import Event, events
from hub.store import Statement, Table, Transaction, param
from hub.tasks.notes import notes
from hub.vault import Vault
from outbox.gate import texts
from outbox.gate.fingerprints import fingerprints
from outbox.states import actions

EVENTS_IN_A_BATCH = 500
ROWS_IN_A_BATCH = 4000
_LOOKUP_SIZE = 32
_WORDINGS = ("action.created", "action.edited")


@dataclass
class FirstUse:
    fingerprint: int
    position: int


@dataclass
class IndexCursor:
    workspace_id: str
    position: int


first_uses = Table("first_uses", FirstUse, key=["fingerprint"])
cursors = Table("first_use_cursors", IndexCursor, key=["workspace_id"])

_NEW = insert(first_uses.sql).values(fingerprint=param("fingerprint"), position=param("position"))
_ADD = Statement(
    _NEW.on_conflict_do_update(
        index_elements=["fingerprint"],
        set_={"position": _NEW.excluded.position},
        where=_NEW.excluded.position < first_uses.c.position,
    )
)
_LOOKUP = Statement(
    sa.select(first_uses.sql).where(first_uses.c.fingerprint.in_([param(f"f{n}") for n in range(_LOOKUP_SIZE)]))
)
_BROUGHT_BY = sa.exists().where(
    events.c.position.is_not(None), events.c.position == first_uses.c.position, events.c.subject_id == param("subject")
)
_FORGET = Statement(sa.delete(first_uses.sql).where(first_uses.c.fingerprint == param("fingerprint"), _BROUGHT_BY))


@dataclass(frozen=True)
class Source:
    """Words that were written, folded to their letters."""

    id: str
    is_private: bool
    """False for what an agent wrote and sent."""
    letters: str


@dataclass(frozen=True)
class Batch:
    workspace_id: str
    first_uses: dict[int, int]
    through: int


def key_of(keys: Vault, workspace_id: str) -> bytes:
    return bytes.fromhex(keys.digest("passages", workspace_id))


def source_of(tx: Transaction, event: Event) -> Source | None:
    if event.type in ("message.received", "message.admitted", "message.observed", "message.edited"):
        message = messages.get(tx, event.subject_id)
        # Agents can read only accepted messages and chatter, and so can quote no others.
        if message and (event.data.get("status", message.status) == "accepted" or message.reason == CHATTER):
            return Source(message.id, True, texts.of_message(tx, message))
        return None
    if event.type == "task.noted":
        note = notes.get(tx, event.data["note"])
        return Source(note.id, True, texts.folded(tx, note.workspace_id, [note.text])) if note else None
    if event.type in _WORDINGS and (action := actions.get(tx, event.subject_id)) and action.sent_at:
        words = texts.folded(tx, action.workspace_id, [action.text], action.attachments)
        return Source(action.id, not action.automatic or action.edited_by_person, words)
    return None


def _writing(tx: Transaction, event: Event) -> Event | None:
    """The event at which the words that this one brings were written.

    An action's words count only once they are sent, and can no longer change. They then count from when they
    passed the gate, so that a note made while they waited does not come first.
    """
    if event.type in ("message.sent", "message.edited") and "action" in event.data:
        return ledger.latest(tx, event.scope_id, event.data["action"], _WORDINGS)
    return None if event.type in _WORDINGS else event


def position(tx: Transaction, workspace_id: str) -> int:
    cursor = cursors.get(tx, workspace_id)
    return cursor.position if cursor else 0


def next_batch(tx: Transaction, keys: Vault, workspace_id: str) -> Batch | None:
    """Only reads, so that the costly part holds up no writer."""
    key, found, through = key_of(keys, workspace_id), dict[int, int](), None
    for event in ledger.following(tx, workspace_id, position(tx, workspace_id), EVENTS_IN_A_BATCH):
        assert event.position is not None
        through = event.position
        if (writing := _writing(tx, event)) and writing.position and (source := source_of(tx, writing)):
            for _, fingerprint in fingerprints(source.letters, key):
                found[fingerprint] = min(writing.position, found.get(fingerprint, through))
        if len(found) >= ROWS_IN_A_BATCH:
            break
    return None if through is None else Batch(workspace_id, found, through)


def store(tx: Transaction, batch: Batch) -> None:
    tx.exclude_others(f"first uses of {batch.workspace_id}")
    cursor = cursors.get(tx, batch.workspace_id) or cursors.insert(tx, IndexCursor(batch.workspace_id, 0))
    if batch.through > cursor.position:
        rows = sorted(batch.first_uses.items())
        tx.run_many(_ADD, ({"fingerprint": fingerprint, "position": first} for fingerprint, first in rows))
        cursors.update(tx, cursor, position=batch.through)


def forget(tx: Transaction, keys: Vault, subject: ledger.Subject, letters: str) -> None:
    """For words that are being erased. Otherwise whoever wrote them next could never count as the first."""
    chosen = sorted({fingerprint for _, fingerprint in fingerprints(letters, key_of(keys, subject.workspace_id))})
    tx.run_many(_FORGET, ({"fingerprint": each, "subject": subject.id} for each in chosen))


def look_up(tx: Transaction, wanted: set[int]) -> dict[int, int]:
    """Map each known fingerprint to the position of the event that first brought it."""
    found: dict[int, int] = {}
    remaining = iter(wanted)
    while some := list(islice(remaining, _LOOKUP_SIZE)):
        found.update(tx.tuples(_LOOKUP, **{f"f{n}": some[n % len(some)] for n in range(_LOOKUP_SIZE)}))
    return found
