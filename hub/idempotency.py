"""Make a repeated call return what the first one made.

A key is stored in the transaction that makes its subject, so a refusal uses up no key. Keys do not expire.
"""

import hashlib
import json
from dataclasses import dataclass

from pydantic import BaseModel

from hub.errors import KeyRequired, KeyReused
from hub.store import Table, Transaction

LONGEST_KEY = 255


@dataclass
class UsedKey:
    scope_id: str
    key_digest: str
    body_digest: str
    subject_id: str


used_keys = Table("idempotency_keys", UsedKey, key=["scope_id", "key_digest"])


@dataclass(frozen=True)
class Key:
    scope_id: str
    key_digest: str
    body_digest: str

    @classmethod
    def of(cls, scope_id: str, header: str | None, body: BaseModel) -> "Key":
        key = (header or "").strip()
        if len(key) > 1 and key[0] == key[-1] == '"':  # The IETF draft quotes its keys; most clients do not.
            key = key[1:-1]
        if not 0 < len(key) <= LONGEST_KEY:
            raise KeyRequired
        # Leaving out defaults keeps a stored digest valid when a later version adds a field.
        canonical = json.dumps(body.model_dump(mode="json", exclude_defaults=True), sort_keys=True)
        return cls(scope_id, _digest(f"{type(body).__name__}:{key}"), _digest(canonical))

    def earlier_subject(self, tx: Transaction) -> str | None:
        used = used_keys.get(tx, self.scope_id, self.key_digest)
        if used and used.body_digest != self.body_digest:
            raise KeyReused
        return used.subject_id if used else None

    def same_call(self, tx: Transaction) -> str | None:
        """As `earlier_subject`, but another body is simply another call."""
        used = used_keys.get(tx, self.scope_id, self.key_digest)
        return used.subject_id if used and used.body_digest == self.body_digest else None

    def use(self, tx: Transaction, subject_id: str) -> None:
        used_keys.insert(tx, UsedKey(self.scope_id, self.key_digest, self.body_digest, subject_id))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
