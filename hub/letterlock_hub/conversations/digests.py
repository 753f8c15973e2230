"""Keyed digests of what messages and notes say, for the event that writes or rewords one.

They are in the chain, so none can be blanked, removed or moved unseen. Each is bound to its row's id, so equal words
leave nothing equal behind. Stored ledgers depend on these recipes, so they never change.
"""

import os
from typing import Protocol

from letterlock_hub import ledger
from letterlock_hub.conversations.messages import Message
from letterlock_hub.store import Digest, Transaction

HEADING, FILES, WORDS = range(3)
"""Each part has its own digest, so that an honest edit of the words vouches for nothing else."""
_LENGTH = 20
_LONG_CHARACTERS = 2**20


class Note(Protocol):
    id: str
    task_id: str
    author: str
    text: str

    @property
    def audience(self) -> str: ...


def record(tx: Transaction, type: str, message: Message, /, **data: str | None) -> None:
    """Record an event that has written this message or reworded it."""
    ledger.record(tx, type, message, **data, digests=for_event(tx, type, message))


def of(digest: Digest, type: str, occasion: str | int, row: Message | Note) -> list[str]:
    """The `occasion` keeps one event's digests from serving another: a random text, or in a backfill its number."""
    parts: list[tuple[object, ...]]
    if isinstance(row, Message):
        sender = (row.sender_address, row.sender_name, row.sender_verified)
        heading = (row.conversation_id, row.direction, row.raw_blob, row.subject, *sender)
        # The raw bytes' hash goes with an erasure. After that, not even the key tests a guess at what someone wrote.
        parts = [heading, (row.raw_blob, row.attachments), (row.raw_blob, row.text, row.fresh_text)]
    else:
        parts = [(row.task_id, row.author, row.audience), (), (row.text,)]
    is_long = len(row.text) > _LONG_CHARACTERS
    return [
        digest("contents", type, occasion, row.id, number, part, in_pieces=is_long)[:_LENGTH]
        for number, part in enumerate(parts)
    ]


def for_event(tx: Transaction, type: str, row: Message | Note) -> list[str] | None:
    """The occasion, and then the digests."""
    occasion = os.urandom(6).hex()
    return [occasion, *of(tx.digest, type, occasion, row)] if tx.digest else None
