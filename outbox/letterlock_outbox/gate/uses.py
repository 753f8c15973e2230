"""Who has used which details. A row keeps only the first few uses, so a look-up costs the same at any size.

Details and people stand in it as keyed fingerprints. Adding uses in any order, or twice, gives the same rows.
"""

import struct
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from hashlib import blake2b
from typing import Literal, NamedTuple, get_args

import sqlalchemy as sa

from letterlock_hub.store import Statement, Table, Transaction, Upsert
from letterlock_hub.store.sets import among, packed

MOST_USES = 8
_MOST_NOTED = 2
"""Of those. More would leave no room to learn that the words have been sent."""

Role = Literal["claimed", "written", "given", "sent", "noted"]
"""A person wrote it as their own, or just wrote it. We sent it as theirs, or just sent it. A note or a job holds it."""


class Use(NamedTuple):
    position: int
    """Of the event that first brought it."""
    role: Role
    person: bytes
    conversation: bytes
    source_ids: list[str]
    """The first and the latest, so that it outlives the erasure of one conversation and the age of another."""

    @property
    def source_id(self) -> str:
        return self.source_ids[-1]

    def is_related_to(self, other: "Use") -> bool:
        return self.person == other.person or self.conversation == other.conversation


@dataclass
class DetailUses:
    fingerprint: int
    uses: bytes
    """Each is `_USE`, and then its sources' ids."""


detail_uses = Table("detail_uses", DetailUses, key=["fingerprint"])

_ROLES: tuple[Role, ...] = get_args(Role)
_USE = struct.Struct("<QB5s5sB")
"""With the role's number, and the length of the ids."""
_LOOKUP = Statement(sa.select(detail_uses.sql).where(among(detail_uses.c.fingerprint, "wanted")))
_PUT = Statement(Upsert(detail_uses.sql, "uses"))


def fingerprint(text: str, key: bytes) -> int:
    return int.from_bytes(blake2b(key + text.encode(), digest_size=8).digest(), signed=True)


def party(name: str, key: bytes) -> bytes:
    """Short, since a person or a conversation is compared only with the few of one row."""
    return blake2b(key + name.encode(), digest_size=5).digest()


def look_up(tx: Transaction, wanted: Collection[int]) -> dict[int, list[Use]]:
    rows = tx.tuples(_LOOKUP, wanted=packed(wanted)) if wanted else []
    return {each: _unpacked(uses) for each, uses in rows}


def add(tx: Transaction, new: Mapping[int, list[Use]]) -> None:
    stored = look_up(tx, new)
    rows = []
    for each, uses in new.items():
        if (known := stored.get(each)) or len(uses) > 1:
            uses = _merged([*(known or ()), *uses])
        if uses != known:
            rows.append(_row(each, uses))
    if rows:
        tx.run_many(_PUT, rows)


def forget(tx: Transaction, fingerprints: Collection[int], source_id: str) -> None:
    for each, uses in look_up(tx, fingerprints).items():
        without = (use._replace(source_ids=[other for other in use.source_ids if other != source_id]) for use in uses)
        if not (kept := [use for use in without if use.source_ids]):
            detail_uses.delete(tx, DetailUses(each, b""))
        elif kept != uses:
            tx.run(_PUT, **_row(each, kept))


def _merged(uses: list[Use]) -> list[Use]:
    merged: dict[tuple[bytes, Role], Use] = {}
    for use in sorted(uses):
        if (first := merged.setdefault((use.person, use.role), use)) is not use:
            ids = [*first.source_ids, *use.source_ids]
            merged[use.person, use.role] = first._replace(source_ids=sorted({min(ids), max(ids)}))
    surplus = [use for use in merged.values() if use.role == "noted"][_MOST_NOTED:]
    return [use for use in merged.values() if use not in surplus][:MOST_USES]


def _row(fingerprint: int, uses: list[Use]) -> dict[str, object]:
    data = b""
    for position, role, person, conversation, source_ids in uses:
        ids = " ".join(source_ids).encode()
        data += _USE.pack(position, _ROLES.index(role), person, conversation, len(ids)) + ids
    return {"fingerprint": fingerprint, "uses": data}


def _unpacked(data: bytes) -> list[Use]:
    uses, end = list[Use](), 0
    while end < len(data):
        position, role, person, conversation, length = _USE.unpack_from(data, end)
        end += _USE.size + length
        uses.append(Use(position, _ROLES[role], person, conversation, data[end - length : end].decode().split()))
    return uses
