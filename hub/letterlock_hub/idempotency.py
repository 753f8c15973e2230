"""Make a repeated call return what the first one made.

A key is stored in the transaction that makes its subject, so a refusal uses up no key. Keys do not expire, but for
those that `keys.for_a_day` makes from what is said.
"""

import hashlib
import json
from dataclasses import dataclass
from typing import NamedTuple

import sqlalchemy as sa
from pydantic import BaseModel

from letterlock_client.keys import LAPSING
from letterlock_client.units import DAY
from letterlock_hub.errors import Erased, KeyRequired, KeyReused
from letterlock_hub.store import Statement, Table, Transaction, param
from letterlock_hub.store.sets import packed, stored_among

LONGEST_KEY = 255

_sorted_json = json.JSONEncoder(sort_keys=True, check_circular=False).encode


@dataclass
class UsedKey:
    scope_id: str
    key_digest: str
    body_digest: str
    """Empty once some of the jobs that the call made have been erased."""
    subject_id: str
    lapses_at: float | None = None


used_keys = Table("idempotency_keys", UsedKey, key=["scope_id", "key_digest"], added_from="lapses_at", in_sets=True)

_c = used_keys.c
_USED = stored_among(_c.key_digest, "keys", _c.scope_id == param("scope"))
# Of two calls at once, the second deletes nothing, and so its insert meets the first one's row.
_FORGET_LAPSED = Statement(
    sa.delete(used_keys.sql).where(
        _c.scope_id == param("scope"), _c.key_digest == param("key"), _c.lapses_at <= param("now")
    )
)
# "0" follows "/", so the range holds the scopes that start with a task's id and a slash.
_FORGET_IN_TASK = Statement(
    sa.delete(used_keys.sql).where(
        _c.scope_id > param("first"), _c.scope_id < param("last"), _c.subject_id == param("subject")
    )
)


class Key(NamedTuple):
    scope_id: str
    key_digest: str
    body_digest: str
    lapses: bool = False

    @classmethod
    def of(cls, scope_id: str, header: str | None, body: BaseModel) -> "Key":
        key = (header or "").strip()
        if len(key) > 1 and key[0] == key[-1] == '"':  # The IETF draft quotes its keys; most clients do not.
            key = key[1:-1]
        if not 0 < len(key) <= LONGEST_KEY:
            raise KeyRequired
        # Leaving out defaults keeps a stored digest valid when a later version adds a field.
        canonical = _sorted_json(body.model_dump(mode="json", exclude_defaults=True))
        return cls(scope_id, _digest(f"{type(body).__name__}:{key}"), _digest(canonical), bool(LAPSING.fullmatch(key)))

    def earlier_subject(self, tx: Transaction) -> str | None:
        return UsedKeys(tx, self.scope_id, [self]).earlier_subject(self)

    def same_call(self, tx: Transaction) -> str | None:
        """As `earlier_subject`, but another body is simply another call."""
        used = self._used(tx)
        return used.subject_id if used and used.body_digest == self.body_digest else None

    def other_call(self, tx: Transaction) -> str | None:
        """What the key made from another body."""
        used = self._used(tx)
        return used.subject_id if used and used.body_digest != self.body_digest else None

    def forget(self, tx: Transaction) -> None:
        if used := used_keys.get(tx, self.scope_id, self.key_digest):
            used_keys.delete(tx, used)

    def use(self, tx: Transaction, subject_id: str) -> UsedKey:
        if self.lapses:
            tx.run(_FORGET_LAPSED, scope=self.scope_id, key=self.key_digest, now=tx.now)
        lapses_at = tx.now + DAY if self.lapses else None
        return used_keys.insert(tx, UsedKey(self.scope_id, self.key_digest, self.body_digest, subject_id, lapses_at))

    def _used(self, tx: Transaction) -> UsedKey | None:
        return UsedKeys(tx, self.scope_id, [self]).get(self)


class UsedKeys:
    """What is stored under some keys of one scope, read with one query if all are new."""

    def __init__(self, tx: Transaction, scope_id: str, keys: list[Key]) -> None:
        digests = [key.key_digest for key in keys]
        if len(digests) > 1:
            digests = [digest for (digest,) in tx.tuples(_USED, scope=scope_id, keys=packed(digests))]
        rows = [row for digest in digests if (row := used_keys.get(tx, scope_id, digest))]
        self._tx, self._rows = tx, {row.key_digest: row for row in rows}

    def get(self, key: Key) -> UsedKey | None:
        tx, used = self._tx, self._rows.get(key.key_digest)
        if used and key.lapses and used.lapses_at is None:  # An older node stored it, at a time that is not known.
            used_keys.update(tx, used, lapses_at=tx.now + DAY)
        return used if used and (used.lapses_at is None or tx.now < used.lapses_at) else None

    def earlier_subject(self, key: Key) -> str | None:
        used = self.get(key)
        if used and used.body_digest != key.body_digest:
            raise KeyReused if used.body_digest else Erased
        return used.subject_id if used else None

    def add(self, key: Key, subject_id: str) -> None:
        self._rows[key.key_digest] = key.use(self._tx, subject_id)


def forget(tx: Transaction, task_id: str, subject_id: str) -> None:
    """Free the key under which a task made something, so that the same call makes another."""
    tx.run(_FORGET_IN_TASK, first=f"{task_id}/", last=f"{task_id}0", subject=subject_id)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
