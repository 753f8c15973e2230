"""What an index is to take in next: first every stored message, then whatever the ledger says has changed."""

from dataclasses import dataclass, replace

import sqlalchemy as sa

from letterlock_hub import ledger
from letterlock_hub.conversations.messages import messages
from letterlock_hub.ledger import events
from letterlock_hub.search.index import FORMAT, Damaged, Entry, Mark, Older
from letterlock_hub.search.words import SEARCHED, searched_text, tags, tokens_of
from letterlock_hub.store import Statement, Transaction, among, is_in, packed, param

MESSAGES_AT_ONCE = 250
READ_AT_ONCE = 50
EVENTS_AT_ONCE = 2000
CHARACTERS_AT_ONCE = 1_000_000

_CHANGES = [
    f"message.{what}" for what in ("received", "sent", "observed", "edited", "deleted", "erased", "readdressed")
]

_c, _e = messages.c, events.c
_FILTERED = (_c.workspace_id, _c.channel, _c.direction, _c.sender_address, _c.status)
_ENTRIES = Statement(
    sa.select(_c.id, _c.conversation_id, _c.received_at, *_FILTERED, *SEARCHED).where(among(_c.id, "ids"))
)
_STORED = Statement(sa.select(_c.id).where(_c.id > param("after")).order_by(_c.id).limit(param("most")))
_LAST = Statement(sa.select(_e.position, _e.link).where(ledger.IS_SEQUENCED).order_by(_e.position.desc()).limit(1))
_CHANGED = Statement(
    sa.select(_e.position, _e.subject_id)
    .where(ledger.IS_SEQUENCED, _e.position > param("after"), _e.position <= param("last"), is_in(_e.type, *_CHANGES))
    .order_by(_e.position)
)


@dataclass(frozen=True)
class Batch:
    entries: list[Entry]
    mark: Mark
    is_last: bool


def tags_for(
    workspace_id: str, channel: str | None, direction: str | None, sender: str | None, status: str | None
) -> list[str]:
    """A message's, or those that a filter asks for. An accepted message is never set aside, so no tag comes later."""
    aside = None if status in (None, "accepted") else "yes"
    return tags(sender=sender and sender.lower(), aside=aside, channel=channel, direction=direction, of=workspace_id)


def first_mark(tx: Transaction) -> Mark:
    position, link = (tx.tuples(_LAST) or [(0, None)])[0]
    return Mark(position, link, "" if tx.tuples(_STORED, after="", most=1) else None)


def next_batch(tx: Transaction, mark: Mark) -> Batch:
    """Only reads, so that the costly part holds up no writer."""
    if mark.format < FORMAT:
        raise Older
    if mark.format != FORMAT or _link_at(tx, mark.position) != mark.link:
        raise Damaged("outdated")
    if mark.built_through is not None:
        stored = [each for (each,) in tx.tuples(_STORED, after=mark.built_through, most=MESSAGES_AT_ONCE)]
        entries = _entries(tx, stored)
        is_built = len(entries) == len(stored) < MESSAGES_AT_ONCE
        return Batch(entries, replace(mark, built_through=None if is_built else entries[-1].id), False)
    last, is_last = ledger.stretch_after(tx, mark.position, EVENTS_AT_ONCE)
    if last == mark.position:
        return Batch([], mark, True)
    changed = tx.tuples(_CHANGED, after=mark.position, last=last)
    entries = _entries(tx, [message_id for _, message_id in changed])
    if len(entries) < len(changed):
        last, is_last = changed[len(entries) - 1][0], False
    return Batch(entries, Mark(last, _link_at(tx, last), None), is_last)


def _link_at(tx: Transaction, position: int) -> str | None:
    return event.link if (event := ledger.at(tx, position)) else None


def _entries(tx: Transaction, ids: list[str]) -> list[Entry]:
    """Of as many, from the first, as there is room for."""
    entries, room = list[Entry](), CHARACTERS_AT_ONCE
    while room > 0 and (some := ids[len(entries) : len(entries) + READ_AT_ONCE]):
        found = {}
        for row in tx.tuples(_ENTRIES, ids=packed(some)):
            tokens = tokens_of(searched_text(*row[8:]), tags_for(*row[3:8]))
            found[row[0]] = Entry(row[0], row[1], row[2], tokens)
            room -= len(tokens)
        entries += [found.get(each) or Entry(each, "", 0, None) for each in some]
    return entries
