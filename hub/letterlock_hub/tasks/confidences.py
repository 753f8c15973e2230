"""What a claim tells the gate to keep from every reply under its lease: secrets, and the agent's instructions.

They are encrypted in the vault, once for all claims that name the same, and lapse soon after the last such lease.
"""

from dataclasses import dataclass, field

import sqlalchemy as sa
from pydantic_core import from_json, to_json

from letterlock_client.models import ClaimRequest
from letterlock_client.units import HOUR
from letterlock_hub import vault
from letterlock_hub.store import Statement, Transaction, param
from letterlock_hub.tasks.leases import Lease, leases
from letterlock_hub.vault import Vault, secrets

OWNER = "claims"

_HAS_LAPSED = (secrets.c.owner_id == sa.literal(OWNER), secrets.c.expires_at <= param("now"))
LAPSED = secrets.query(*_HAS_LAPSED, limit=1)
_DROP = Statement(sa.delete(secrets.sql).where(*_HAS_LAPSED))


@dataclass(frozen=True)
class Confided:
    secrets: list[str] = field(default_factory=list, repr=False)
    instructions: str = ""


def keep(tx: Transaction, keys: Vault, granted: list[Lease], wanted: ClaimRequest) -> None:
    if not (wanted.secrets or wanted.instructions):
        return
    workspace_id, deadline = granted[0].workspace_id, max(lease.deadline for lease in granted)
    value = to_json([wanted.secrets, wanted.instructions]).decode()
    name = keys.digest(OWNER, value)
    stored = secrets.get(tx, workspace_id, OWNER, name)
    if stored is None or (stored.expires_at or 0) < deadline:
        keys.put(tx, workspace_id, OWNER, name, value, expires_at=deadline + HOUR, for_gate=False)
    with tx.in_sets(len(granted)):
        for lease in granted:
            leases.update(tx, lease, confided=name)


def of(tx: Transaction, keys: Vault, lease_id: str | None) -> Confided:
    lease = leases.get(tx, lease_id) if lease_id else None
    value = keys.get(tx, lease.workspace_id, OWNER, lease.confided) if lease and lease.confided else None
    return Confided(*from_json(value)) if value else Confided()


def lapsed(tx: Transaction) -> bool:
    return tx.first(LAPSED, now=tx.now) is not None


def drop_lapsed(tx: Transaction) -> None:
    vault.lock(tx)
    tx.run(_DROP, now=tx.now)
