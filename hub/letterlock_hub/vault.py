"""Secrets, encrypted under a key that the database never holds.

Operators write them and learn only their names. Values come out for the channel, connection or webhook that owns
them and for the gate, never for a route.
"""

import base64
import hmac
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from pydantic_core import to_json

from letterlock_hub.errors import Unavailable
from letterlock_hub.store import Table, Transaction, param
from letterlock_hub.vault_keys import VaultKeys

KEY_BYTES = 32
SHORTEST_MATCHED = 12
SHORTEST_HELD = 6
"""The gate finds a secret under the first length only as a whole word. Under the second, it does not look."""


class WrongKey(Unavailable):
    advice = "This node lacks the vault key in use. Repeat the call on another, and give this one the key."


class Damaged(Exception):
    """The key in use does not open a secret."""


@dataclass
class Secret:
    workspace_id: str
    owner_id: str
    name: str
    sealed: bytes
    expires_at: float | None = None
    """Set on those that a connector keeps for itself, such as an access token."""
    for_gate: bool = True
    """Whether the gate refuses an action that holds it."""

    @property
    def place(self) -> str:
        return f"{self.workspace_id}/{self.owner_id}/{self.name}"


@dataclass
class HubKey:
    """A key that must outlive any one vault key, and so is stored under it."""

    name: str
    sealed: bytes

    @property
    def place(self) -> str:
        return self.name


secrets = Table("secrets", Secret, key=["workspace_id", "owner_id", "name"])
hub_keys = Table("hub_keys", HubKey, key=["name"])

_FOR_GATE = secrets.query(secrets.c.workspace_id == param("workspace"), secrets.c.for_gate)
_OF_OWNER = secrets.query(
    secrets.c.workspace_id == param("workspace"), secrets.c.owner_id == param("owner"), order_by=[secrets.c.name]
)


@dataclass(frozen=True)
class Vault:
    ring: VaultKeys = field(repr=False)
    _digest_key: bytes = field(repr=False)
    settings: Sequence[str] = field(default=(), repr=False)
    """The secrets in this node's settings, for the gate."""

    def digest(self, *parts: object, in_pieces: bool = False) -> str:
        """A digest of JSON values that nobody without the key can forge, or test a guess against.

        `in_pieces` gives the same digest, without copies of a long text.
        """
        keyed = self._keyed.copy()
        for piece in _json_pieces(parts) if in_pieces else (to_json(parts),):
            keyed.update(piece)
        return keyed.hexdigest()

    @cached_property
    def _keyed(self) -> hmac.HMAC:
        """A copy of it costs less than setting up the key again, which also gives up the GIL."""
        return hmac.new(self._digest_key, digestmod="sha256")

    def key_in_use(self, tx: Transaction) -> str:
        """Its fingerprint. The key in use is the one that the digest key is encrypted under."""
        return _open_digest_key(tx, self.ring)[0]

    def put(
        self,
        tx: Transaction,
        workspace_id: str,
        owner_id: str,
        name: str,
        value: str,
        *,
        expires_at: float | None = None,
        for_gate: bool = True,
    ) -> None:
        lock(tx)
        row = Secret(workspace_id, owner_id, name, b"", expires_at, for_gate)
        row.sealed = self.ring.encrypt(self.key_in_use(tx), value.encode(), row.place)
        if stored := secrets.get(tx, workspace_id, owner_id, name):
            secrets.update(tx, stored, sealed=row.sealed, expires_at=expires_at, for_gate=for_gate)
        else:
            secrets.insert(tx, row)

    def get(self, tx: Transaction, workspace_id: str, owner_id: str, name: str) -> str | None:
        row = secrets.get(tx, workspace_id, owner_id, name)
        return self._open(tx, row) if row and (row.expires_at is None or row.expires_at > tx.now) else None

    def reveal(
        self, tx: Transaction, workspace_id: str, owner_id: str, *, with_expiring: bool = False
    ) -> dict[str, str]:
        return {
            row.name: self._open(tx, row)
            for row in tx.all(_OF_OWNER, workspace=workspace_id, owner=owner_id)
            if row.expires_at is None or (with_expiring and row.expires_at > tx.now)
        }

    def reveal_all(self, tx: Transaction, workspace_id: str) -> list[str]:
        """For the gate, which must know a secret to stop it."""
        return [self._open(tx, row) for row in tx.all(_FOR_GATE, workspace=workspace_id)]

    def _open(self, tx: Transaction, row: Secret) -> str:
        if opened := self.ring.decrypt(row.sealed, row.place):
            return opened[1].decode()
        self.key_in_use(tx)  # If this node lacks it, the fault is not the secret's.
        raise Damaged


def lock(tx: Transaction, *, to_rotate: bool = False) -> None:
    """Keep the key in use from changing until this transaction ends. Call it before changing any secret."""
    tx.exclude_others("vault key", shared=not to_rotate)


def names(tx: Transaction, workspace_id: str, owner_id: str) -> list[str]:
    return [row.name for row in tx.all(_OF_OWNER, workspace=workspace_id, owner=owner_id) if row.expires_at is None]


def forget(tx: Transaction, workspace_id: str, owner_id: str, name: str) -> None:
    lock(tx)
    if stored := secrets.get(tx, workspace_id, owner_id, name):
        secrets.delete(tx, stored)


def forget_all(tx: Transaction, workspace_id: str, owner_id: str, *, only_expiring: bool = False) -> None:
    lock(tx)
    for row in tx.all(_OF_OWNER, workspace=workspace_id, owner=owner_id):
        if row.expires_at is not None or not only_expiring:
            secrets.delete(tx, row)


def warnings(owner: str, values: Mapping[str, str | None]) -> list[str]:
    return [
        f"The secret {name} of {owner} is under {SHORTEST_MATCHED} characters, so the gate "
        + (
            "cannot look for it."
            if len(value) < SHORTEST_HELD
            else "finds it only as a whole word, and holds the reply."
        )
        for name, value in values.items()
        if value is not None and len(value) < SHORTEST_MATCHED
    ]


def new_key() -> str:
    return key_text(os.urandom(KEY_BYTES))


def key_text(key: bytes) -> str:
    return base64.b64encode(key).decode()


def parse_key(text: str) -> bytes:
    try:
        key = base64.b64decode(text.strip(), altchars=b"-_")
    except ValueError:
        key = b""
    if len(key) != KEY_BYTES:
        raise ValueError(f"is not {KEY_BYTES} bytes in base64")
    return key


def has_key(tx: Transaction) -> bool:
    return hub_keys.get(tx, "digest") is not None


def unlock(tx: Transaction, key: bytes | VaultKeys) -> Vault:
    """Open the vault. The first key to do so becomes the key in use."""
    ring = VaultKeys([key]) if isinstance(key, bytes) else key
    if not has_key(tx):
        hub_keys.insert(tx, HubKey("digest", ring.encrypt(ring.first, os.urandom(KEY_BYTES), "digest")))
    return Vault(ring, _open_digest_key(tx, ring)[1])


def _open_digest_key(tx: Transaction, ring: VaultKeys) -> tuple[str, bytes]:
    stored = hub_keys.must_get(tx, "digest")
    if (opened := ring.decrypt(stored.sealed, stored.place)) is None:
        raise WrongKey
    return opened


def _json_pieces(value: object, characters: int = 2**18) -> Iterator[bytes]:
    if isinstance(value, tuple):
        yield b"["
        for number, item in enumerate(value):
            yield b"," if number else b""
            yield from _json_pieces(item)
        yield b"]"
    elif isinstance(value, str):
        yield b'"'
        yield from (to_json(value[at : at + characters])[1:-1] for at in range(0, len(value), characters))
        yield b'"'
    else:
        yield to_json(value)
