"""Who first wrote which words, and who has used which details.

The index follows the ledger, off the path of ingest, and can be rebuilt from it.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import repeat

from letterlock_hub import ledger
from letterlock_hub.conversations import texts
from letterlock_hub.conversations.messages import Message
from letterlock_hub.ledger import Event
from letterlock_hub.store import Table, Transaction
from letterlock_hub.tasks.table import Task
from letterlock_hub.vault import Vault
from letterlock_outbox.gate import fingerprints, sources, uses, writers
from letterlock_outbox.gate.sources import WORDINGS, Source
from letterlock_outbox.gate.uses import Use

EVENTS_IN_A_BATCH = 500
ROWS_IN_A_BATCH = 12_000
FEW_EVENTS = 200
FEW_CHARACTERS = 20_000


@dataclass
class IndexCursor:
    workspace_id: str
    position: int = 0
    """How far 0.1.0 has come with its own index. If the hub goes back, that release goes on from here."""
    complete_through: int = 0
    """Up to `front`, only the older index may have the events after this. They are read again, and no reply waits."""
    indexed_through: int = 0
    purged_through: int = 0
    """What 0.1.0 erased up to here is out of this index."""

    @property
    def front(self) -> int:
        return max(self.indexed_through, self.position)

    @property
    def has_backlog(self) -> bool:
        return self.complete_through < self.front


cursors = Table("first_use_cursors", IndexCursor, key=["workspace_id"], added_from="complete_through")


@dataclass
class Batch:
    workspace_id: str
    key: bytes = field(repr=False)
    after: int
    through: int
    purge_through: int = 0
    """The ledger's end when the batch was read, if it has an erasure by 0.1.0."""
    passages: list[tuple[int, list[int]]] = field(default_factory=list)
    """The position and the fingerprints of each source."""
    uses: defaultdict[int, list[Use]] = field(default_factory=lambda: defaultdict(list))

    def fill(self, found: Iterable[tuple[Source, int]], *, room: float = math.inf, with_details: bool = True) -> bool:
        """Return whether it took them all. If their characters are more than `room`, the batch is of no use."""
        rows = 0
        for source, position in found:
            if (room := room - len(source.text)) < 0:
                return False
            kept = fingerprints.of(source.letters, fingerprints.kept(source.letters), self.key)
            self.passages.append((position, kept))
            if with_details:
                self._add_details(source, position)
            if (rows := rows + len(kept)) + len(self.uses) >= ROWS_IN_A_BATCH:
                return False
        return True

    def first_positions(self) -> dict[int, int]:
        first: dict[int, int] = {}
        for position, kept in sorted(self.passages, reverse=True):
            first.update(zip(kept, repeat(position)))
        return first

    def _add_details(self, source: Source, position: int) -> None:
        if found := {(role, detail.key) for role, detail in source.details()}:
            who = uses.party(source.person, self.key), uses.party(source.conversation_id, self.key)
            for role, detail in found:
                self.uses[uses.fingerprint(detail, self.key)].append(Use(position, role, *who, [source.row.id]))


def key_of(keys: Vault, workspace_id: str) -> bytes:
    return bytes.fromhex(keys.digest("passages", workspace_id))


def cursor_of(tx: Transaction, workspace_id: str) -> IndexCursor:
    return cursors.get(tx, workspace_id) or IndexCursor(workspace_id)


def next_batch(tx: Transaction, keys: Vault, workspace_id: str, *, of_backlog: bool = False) -> Batch | None:
    """Only reads, so that the costly part holds up no writer."""
    cursor = cursor_of(tx, workspace_id)
    after = cursor.complete_through if of_backlog else cursor.front
    batch = Batch(workspace_id, key_of(keys, workspace_id), after, after)
    following = ledger.following(tx, workspace_id, after, EVENTS_IN_A_BATCH)
    batch.fill(_sources(tx, batch, following))
    return batch if following else None


def add_if_little(tx: Transaction, keys: Vault, workspace_id: str) -> bool:
    """Index the newest events in the caller's write, unless that would hold up others. Return whether it is done."""
    after = cursor_of(tx, workspace_id).front
    if not (following := ledger.following(tx, workspace_id, after, FEW_EVENTS)):
        return True
    batch = Batch(workspace_id, key_of(keys, workspace_id), after, after)
    if is_done := len(following) < FEW_EVENTS and batch.fill(_sources(tx, batch, following), room=FEW_CHARACTERS):
        store(tx, batch)
    return is_done


def add_again(tx: Transaction, keys: Vault, workspace_id: str, conversation_id: str, after: int) -> int | None:
    """Give words that `forget` has freed to whoever else wrote them in a conversation, as in a quotation.

    Return the position to go on from, or None at the end. An agent that repeated them does not make them standard.
    """
    if not (following := ledger.following_in(tx, conversation_id, after, EVENTS_IN_A_BATCH)):
        return None
    batch = Batch(workspace_id, key_of(keys, workspace_id), after, after)
    batch.fill((each for each in _sources(tx, batch, following) if each[0].is_private), with_details=False)
    _lock(tx, workspace_id)
    writers.add(tx, batch.first_positions())
    return batch.through


def _sources(tx: Transaction, batch: Batch, following: list[Event]) -> Iterator[tuple[Source, int]]:
    """What the events bring, and when it was written. The batch's `through` keeps up."""
    jobs = sources.small_jobs(tx, following)
    for event in following:
        assert event.position is not None
        batch.through = event.position
        if event.type in writers.ERASURES and not batch.purge_through and ledger.lacks_digests(event):
            batch.purge_through = ledger.latest_position(tx, batch.workspace_id)
        if (writing := _writing(tx, event)) and writing.position and (source := sources.of_event(tx, writing, jobs)):
            yield source, writing.position


def _writing(tx: Transaction, event: Event) -> Event | None:
    """The event at which the words that this one brings were written.

    An action's words count only once they are sent, and can no longer change. They then count from when they
    passed the gate, so that a note made while they waited does not come first.
    """
    if event.type in ("message.sent", "message.edited") and "action" in event.data:
        return ledger.latest(tx, event.scope_id, event.data["action"], WORDINGS)
    return None if event.type in WORDINGS else event


def store(tx: Transaction, batch: Batch) -> None:
    _lock(tx, batch.workspace_id)
    cursor = cursors.get(tx, batch.workspace_id) or cursors.insert(tx, IndexCursor(batch.workspace_id))
    complete = max(batch.through if batch.after <= cursor.complete_through else 0, cursor.complete_through)
    if batch.through <= cursor.front and complete == cursor.complete_through:
        return
    if 0 < cursor.indexed_through < cursor.position:  # The front leaps over what 0.1.0 did after going back.
        writers.purge(tx, batch.workspace_id, max(cursor.indexed_through, cursor.purged_through))
    # What was erased before the front had come so far was never in this index.
    if batch.purge_through and batch.through > max(cursor.front, cursor.purged_through):
        writers.purge(tx, batch.workspace_id, max(cursor.front, cursor.purged_through))
        cursors.update(tx, cursor, purged_through=batch.purge_through)
    writers.add(tx, batch.first_positions())
    uses.add(tx, batch.uses)
    cursors.update(tx, cursor, indexed_through=max(batch.through, cursor.front), complete_through=complete)


def forget(tx: Transaction, keys: Vault, row: sources.Row, subject: ledger.Subject | None = None) -> int:
    """For what is being erased, or whoever wrote it next could never count as the first. Return its length.

    A note's `subject` is its task.
    """
    found = sources.of_job(row) if isinstance(row, Task) else [sources.of(tx, row)]
    return sum(_forget(tx, key_of(keys, row.workspace_id), source, subject or row) for source in found if source.text)


def forget_files(tx: Transaction, keys: Vault, message: Message) -> int:
    """The same for what its files were read as. A message that was deleted in its chat no longer lists them."""
    found = sources.of_files(tx, message) if message.attachments or message.deleted_at else ()
    return sum(_forget(tx, key_of(keys, message.workspace_id), source, message) for source in found)


def forget_a_part(tx: Transaction, keys: Vault, message: Message) -> int:
    """So that a long text can go over many transactions. Return 0 once only the last is left for `forget_files`."""
    read = texts.of_message(tx, message.id) if message.attachments or message.deleted_at else []
    if sum(len(each.given) for each in read) < 2:
        return 0
    source, first = next(sources.of_files(tx, message)), next(each for each in read if each.given)
    texts.file_texts.update(tx, first, given=first.given[1:])
    return _forget(tx, key_of(keys, message.workspace_id), source, message)


def _forget(tx: Transaction, key: bytes, source: Source, subject: ledger.Subject) -> int:
    # What an agent sent stays known as a standard answer, or the next customer to quote it would own it.
    if source.is_private and (offsets := fingerprints.sought(source.letters)):  # An edit may have moved those kept.
        known = {writers.CURRENT: fingerprints.of(source.letters, offsets, key)}
        if cursor_of(tx, subject.workspace_id).position:
            known[writers.OLDER] = list(fingerprints.of_older_index(source.letters, key).values())
        writers.forget(tx, known, subject.id)
    if used := {uses.fingerprint(detail.key, key) for _, detail in source.details()}:
        _lock(tx, subject.workspace_id)
        uses.forget(tx, used, source.row.id)
    return len(source.text)


def _lock(tx: Transaction, workspace_id: str) -> None:
    tx.exclude_others(f"first uses of {workspace_id}")
