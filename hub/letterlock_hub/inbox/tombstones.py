"""All that is left of an erased message or send: a keyed digest, by which a repeat of it is known.

Without the hub's key, nobody can test a guess against one. They outlive any rotation of the vault key.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import sqlalchemy as sa

from letterlock_hub.conversations.messages import messages
from letterlock_hub.conversations.threads import DIGEST_BYTES
from letterlock_hub.store import Statement, Table, Transaction, Upsert, among, among_digests, packed, param
from letterlock_hub.vault import Vault

ERASED = "erased"
"""What `known_as` returns in place of an erased message's id."""


@dataclass
class Tombstone:
    digest: str


tombstones = Table("tombstones", Tombstone, key=["digest"])

_ADD = Statement(Upsert(tombstones.sql).values(digest=param("digest")))
# One statement, so that it costs no second trip, and an erasure cannot commit between the two looks.
_KNOWN = Statement(
    sa.union_all(
        sa.select(messages.c.id).where(messages.c.fingerprint == param("fingerprint")),
        sa.select(sa.literal_column(f"'{ERASED}'", sa.Text)).where(tombstones.c.digest == param("digest")),
    )
)
_ANY_KNOWN = Statement(
    sa.union_all(
        sa.select(messages.c.fingerprint, sa.null()).where(
            among_digests(messages.c.fingerprint, "fingerprints", DIGEST_BYTES)
        ),
        sa.select(sa.null(), tombstones.c.digest).where(among(tombstones.c.digest, "digests")),
    )
)
_TABLE = messages.sql.name


def look_ahead(tx: Transaction, keys: Vault, fingerprints: Iterable[bytes]) -> None:
    """For a batch. One query spares `known_as` its first look for each message that is new."""
    digests = {fingerprint: _of_message(keys, fingerprint) for fingerprint in fingerprints}
    rows = tx.tuples(_ANY_KNOWN, fingerprints=b"".join(digests), digests=packed(digests.values()))
    known = {stored or erased for stored, erased in rows}
    tx.absent.update((_TABLE, each) for each, digest in digests.items() if known.isdisjoint((each, digest)))


def known_as(tx: Transaction, keys: Vault, fingerprint: bytes) -> str | None:
    """The id of the stored message with this fingerprint, or `ERASED`. None if it has never come."""
    if (_TABLE, fingerprint) in tx.absent:
        tx.absent.remove((_TABLE, fingerprint))  # It may be stored next, and come again in the same batch.
        return None
    found: str | None = tx.scalar(_KNOWN, fingerprint=fingerprint, digest=_of_message(keys, fingerprint))
    return found


def add_message(tx: Transaction, keys: Vault, fingerprint: bytes) -> None:
    tx.run(_ADD, digest=_of_message(keys, fingerprint))
    tx.absent.discard((_TABLE, fingerprint))


def add_key(tx: Transaction, keys: Vault, scope_id: str, key_digest: str) -> None:
    tx.run(_ADD, digest=_of_key(keys, scope_id, key_digest))


def has_key(tx: Transaction, keys: Vault, scope_id: str, key_digest: str) -> bool:
    """Whether this idempotency key made an action that has been erased."""
    return tombstones.get(tx, _of_key(keys, scope_id, key_digest)) is not None


def _of_message(keys: Vault, fingerprint: bytes) -> str:
    """Stored tombstones depend on this recipe and the next, so they never change."""
    return keys.digest("erased message", fingerprint.hex())[:40]


def _of_key(keys: Vault, scope_id: str, key_digest: str) -> str:
    return keys.digest("erased key", scope_id, key_digest)[:40]
