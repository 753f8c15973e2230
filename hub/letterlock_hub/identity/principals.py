"""Operators and agents, each with one token.

Tasks and channels refer to an agent by name, so an agent that is deleted and made again finds its work waiting.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

import sqlalchemy as sa

from letterlock_client.models import Issued, Page, Paging
from letterlock_hub import attention, ledger
from letterlock_hub.errors import AlreadyExists, Conflict, Invalid, NotFound, Unauthenticated
from letterlock_hub.identity import operator_links, tokens
from letterlock_hub.identity.caller import Caller
from letterlock_hub.ids import new_id
from letterlock_hub.store import Statement, Table, Transaction, is_in, paging, param

PrincipalKind = Literal["operator", "agent"]
PrincipalRole = Literal["owner", "reviewer", "viewer", "agent"]
StoredContacts = dict[str, dict[str, str]]
"""By name, the fields of each `Contact`."""


@dataclass
class Principal:
    id: str
    workspace_id: str
    kind: PrincipalKind
    name: str
    role: PrincipalRole
    token_hash: str
    created_at: float
    outreach_per_day: int | None = None
    secret_refused_at: float | None = None
    """When the gate last found a vault secret in this agent's outreach, where there is no task to escalate."""
    retry: Any = None
    """An agent's own list of the seconds between attempts."""
    policy: dict[str, str] = field(default_factory=dict)
    """An agent's `reply` and `outreach`, where they are not `allow`."""
    priority: int | None = None
    """Of an agent's conversations, among its jobs."""
    display_name: str | None = None
    signature: str | None = None
    """Each is an agent's own, for its mail. None leaves it to the channel."""
    contacts: StoredContacts = field(default_factory=dict)


principals = Table(
    "principals",
    Principal,
    sa.Index("principals_by_name", "workspace_id", "kind", "name", unique=True),
    sa.Index("principals_by_token", "token_hash", unique=True),
    added_from="retry",
)

_c = principals.c
_IN_WORKSPACE = _c.workspace_id == param("workspace")
_BY_NAME = principals.query(_IN_WORKSPACE, _c.kind == param("kind"), _c.name == param("name"))
_PRIORITY = Statement(sa.select(_c.priority).where(_IN_WORKSPACE, is_in(_c.kind, "agent"), _c.name == param("name")))
_BY_TOKEN = principals.query(_c.token_hash == param("hash"))
_CURRENT = Statement(sa.select(_c.id).where(_c.token_hash == param("hash")))
_HOLD = Statement(sa.select(_c.id).where(_c.token_hash == param("hash")).with_for_update(read=True))
_ALL = principals.query(_IN_WORKSPACE, order_by=[_c.id])


ATTENTION = attention.Source(
    attention.Kind(
        "secret_refused",
        "mend",
        "An agent tried to send a secret",
        "Nothing was sent. Change the secret, and the agent's token.",
    ),
    "This agent tried to send a secret from the vault, or guessed one. Change the secret and rotate the agent.",
    principals,
    since=_c.secret_refused_at,
    where=_c.secret_refused_at.is_not(None),
    reason=sa.literal("vault_secret"),
)


def add(
    tx: Transaction,
    workspace_id: str,
    name: str,
    role: PrincipalRole,
    outreach_per_day: int | None = None,
    retry: list[float] | None = None,
    policy: dict[str, str] | None = None,
    priority: int | None = None,
    display_name: str | None = None,
    signature: str | None = None,
) -> Issued:
    kind: PrincipalKind = "agent" if role == "agent" else "operator"
    if named(tx, workspace_id, kind, name):
        raise AlreadyExists(f"There is already an {kind} named {name}. Choose another name, or rotate its token.")
    token = tokens.mint(kind)
    principal_id = new_id("agt" if kind == "agent" else "opr")
    principal = Principal(
        principal_id, workspace_id, kind, name, role, tokens.fingerprint(token), tx.now, outreach_per_day, retry=retry
    )
    principal.policy, principal.priority = policy or {}, priority
    principal.display_name, principal.signature = display_name, signature
    principals.insert(tx, principal)
    ledger.record(tx, f"{kind}.created", principal, name=name, role=role)
    return Issued(id=principal.id, name=name, role=role, token=token)


def rotate(tx: Transaction, principal: Principal, event: Literal["rotated", "recovered"] = "rotated") -> Issued:
    token = tokens.mint(principal.kind)
    principals.update(tx, principal, token_hash=tokens.fingerprint(token))
    ledger.record(tx, f"{principal.kind}.{event}", principal, name=principal.name)
    operator_links.end_all_of(tx, principal.id)
    tx.wake(token_topic(principal.id))
    return Issued(id=principal.id, name=principal.name, role=principal.role, token=token)


def change(tx: Transaction, agent: Principal, settings: dict[str, Any]) -> bool:
    """Return whether any of them differed."""
    if changed := {name: value for name, value in settings.items() if getattr(agent, name) != value}:
        principals.update(tx, agent, **changed)
        # The ledger is never erased, and these may name a person.
        hidden = {name: "changed" for name in ("display_name", "signature", "contacts") if name in changed}
        ledger.record(tx, "agent.changed", agent, **changed | hidden)
    return bool(changed)


def flag_secret(tx: Transaction, workspace_id: str, agent: str) -> None:
    principals.update(tx, find(tx, workspace_id, "agent", agent), secret_refused_at=tx.now)


def remove(tx: Transaction, principal: Principal, *, even_the_last_owner: bool = False) -> None:
    if principal.role == "owner" and not even_the_last_owner:
        tx.exclude_others(f"owners of {principal.workspace_id}")
        if not any(
            other.role == "owner" and other.id != principal.id for other in everyone(tx, principal.workspace_id)
        ):
            raise Conflict("This is the workspace's last owner. Add another owner first, or rotate this one's token.")
    operator_links.end_all_of(tx, principal.id)
    principals.delete(tx, principal)
    tx.wake(token_topic(principal.id))
    ledger.record(tx, f"{principal.kind}.deleted", principal, name=principal.name)


def named(tx: Transaction, workspace_id: str, kind: PrincipalKind, name: str) -> Principal | None:
    return tx.first(_BY_NAME, workspace=workspace_id, kind=kind, name=name)


def priority_of(tx: Transaction, workspace_id: str, agent: str) -> int | None:
    priority: int | None = tx.scalar(_PRIORITY, workspace=workspace_id, name=agent)
    return priority


def find(tx: Transaction, workspace_id: str, kind: PrincipalKind, name: str) -> Principal:
    if (principal := named(tx, workspace_id, kind, name)) is None:
        raise NotFound(kind)
    return principal


def require_agent(tx: Transaction, workspace_id: str, name: str, *, field: str = "agent") -> None:
    if named(tx, workspace_id, "agent", name) is None:
        raise Invalid((field, "names no agent of this workspace; check the spelling, or create the agent first"))


def everyone(tx: Transaction, workspace_id: str) -> list[Principal]:
    return tx.all(_ALL, workspace=workspace_id)


def listing(tx: Transaction, workspace_id: str, kind: PrincipalKind, wanted: Paging) -> Page[Any]:
    return paging.page(tx, principals, wanted, _c.workspace_id == workspace_id, _c.kind == kind)


def lock_principal(tx: Transaction, caller: Caller) -> None:
    """Keep the caller's token from being rotated or deleted until this transaction ends."""
    if tx.scalar(_HOLD, hash=caller.token_hash) is None:
        raise Unauthenticated


def token_topic(principal_id: str) -> str:
    """The topic that is woken when its token is rotated or deleted."""
    return f"token:{principal_id}"


def require_current(tx: Transaction, caller: Caller) -> None:
    """The token may have been revoked during a long poll or a slow upload."""
    require_current_later(tx, caller)()


def require_current_later(tx: Transaction, caller: Caller) -> Callable[[], None]:
    """Ask now, through `Transaction.later`. The result raises."""
    found = tx.later(_CURRENT, hash=caller.token_hash)

    def require() -> None:
        if not found():
            raise Unauthenticated

    return require


def link_stands(tx: Transaction, link_id: str) -> bool:
    """Release 0.1.0 rotates a token without ending its links."""
    link = operator_links.operator_links.get(tx, link_id)
    return link is not None and tx.scalar(_CURRENT, hash=link.token_hash) is not None


def authenticate(tx: Transaction, token_hash: str) -> Caller | None:
    found = tx.first(_BY_TOKEN, hash=token_hash)
    return Caller(found.workspace_id, found.role, found.name, found.id, token_hash) if found else None
