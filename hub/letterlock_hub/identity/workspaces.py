"""Workspaces, the isolation boundary.

The owners of `default` run the hub: only they make, rotate and delete other workspaces, and erase a deleted one.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import sqlalchemy as sa
from pydantic_core import from_json

from letterlock_client.models import Issued, Page, Paging
from letterlock_hub import ledger
from letterlock_hub.errors import AlreadyExists, Conflict, Forbidden, Invalid, NotFound, Unauthenticated
from letterlock_hub.identity import principals
from letterlock_hub.identity.caller import Caller
from letterlock_hub.ids import new_id
from letterlock_hub.store import Statement, Table, Transaction, paging, param, partial_index

DEFAULT = "default"
FIRST_OWNER = "owner"


@dataclass
class Workspace:
    id: str
    name: str
    created_at: float
    deleted_at: float | None = None
    timezone: str = "UTC"
    has_timezone: bool = False
    """Somebody chose it. Otherwise UTC serves to tell the time, but not to read one."""

    @property
    def workspace_id(self) -> str:
        return self.id


class Terms(NamedTuple):
    """The settings under which an agent works."""

    timezone: str
    retry: list[float] | None
    contacts: principals.StoredContacts
    may_have_connections: bool = True


workspaces = Table(
    "workspaces",
    Workspace,
    partial_index("workspaces_by_name", "name", where="deleted_at IS NULL", unique=True),
    added_from="timezone",
)

_LIVE = workspaces.c.deleted_at.is_(None)
_ALL = workspaces.query(_LIVE)
_DELETED = workspaces.query(~_LIVE, order_by=[workspaces.c.id])
_BY_NAME = workspaces.query(_LIVE, workspaces.c.name == param("name"))
_p = principals.principals.c
_connections = sa.table("connections", sa.column("workspace_id"))  # Their own folder imports this one.
_TERMS_OF_TOKEN = Statement(
    sa.select(
        workspaces.c.timezone, _p.retry, _p.contacts, sa.exists().where(_connections.c.workspace_id == workspaces.c.id)
    )
    .where(workspaces.c.id == _p.workspace_id, _p.token_hash == param("hash"))
    .with_for_update(read=True, of=principals.principals.sql)
)


def initialise(tx: Transaction) -> Issued | None:
    """Make the default workspace and its owner, unless that was done before."""
    return None if tx.first(_BY_NAME, name=DEFAULT) else _create(tx, DEFAULT)


def create(tx: Transaction, caller: Caller, name: str) -> Issued:
    require_host(tx, caller, "workspaces")
    if tx.first(_BY_NAME, name=name):
        raise AlreadyExists(f"There is already a workspace named {name}. Choose another name.")
    return _create(tx, name)


def find(tx: Transaction, caller: Caller, name: str) -> Workspace:
    require_host(tx, caller, "workspaces")
    return named(tx, name)


def named(tx: Transaction, name: str) -> Workspace:
    if (workspace := tx.first(_BY_NAME, name=name)) is None:
        raise NotFound("workspace")
    return workspace


def own_or_hosted(tx: Transaction, caller: Caller, name: str) -> Workspace:
    own = workspaces.must_get(tx, caller.workspace_id)
    return own if own.name == name else find(tx, caller, name)


def set_timezone(tx: Transaction, workspace: Workspace, timezone: str) -> bool:
    """Return whether that changed it."""
    if changed := workspace.timezone != timezone or not workspace.has_timezone:
        workspaces.update(tx, workspace, timezone=timezone, has_timezone=True)
        ledger.record(tx, "workspace.changed", workspace, timezone=timezone)
    return changed


def moment(tx: Transaction, workspace_id: str, time: datetime, field: str, tz: str | None = None) -> float:
    """Read a given time. One without an offset is in `tz`, or else in the workspace's zone, which must have been set.

    A time that the clocks repeat is the first of the two. One that they skip is as much later as they skip.
    """
    if time.tzinfo is None:
        if tz is None and not (workspace := workspaces.must_get(tx, workspace_id)).has_timezone:
            raise Invalid((field, "has no offset, and the workspace has no time zone; add one, such as Z or +01:00"))
        time = time.replace(tzinfo=ZoneInfo(tz or workspace.timezone))
    return time.timestamp()


def terms_holding(tx: Transaction, caller: Caller) -> Callable[[], Terms]:
    """As `principals.lock_principal`, and ask for the caller's terms: one statement, through `Transaction.later`."""
    rows = tx.later(_TERMS_OF_TOKEN, hash=caller.token_hash)

    def terms() -> Terms:
        for timezone, retry, contacts, has_connections in rows():
            return Terms(timezone, from_json(retry or "null"), from_json(contacts), bool(has_connections))
        raise Unauthenticated

    return terms


def rotate(tx: Transaction, workspace: Workspace) -> Issued:
    """Give the workspace's longest-standing owner a new token."""
    owner = next(principal for principal in principals.everyone(tx, workspace.id) if principal.role == "owner")
    return _issued(workspace, principals.rotate(tx, owner))


def close(tx: Transaction, workspace: Workspace) -> None:
    if workspace.name == DEFAULT:
        raise Conflict("The default workspace cannot be deleted: its owners manage the others.")
    workspaces.update(tx, workspace, deleted_at=tx.now)
    ledger.record(tx, "workspace.deleted", workspace, name=workspace.name)


def listing(tx: Transaction, caller: Caller, wanted: Paging) -> Page[Any]:
    own = [] if _is_host(tx, caller) else [workspaces.c.id == caller.workspace_id]
    return paging.page(tx, workspaces, wanted, _LIVE, *own)


def name_of(tx: Transaction, workspace_id: str) -> str:
    return workspaces.must_get(tx, workspace_id).name


def live(tx: Transaction) -> list[Workspace]:
    return tx.all(_ALL)


def deleted(tx: Transaction) -> list[Workspace]:
    return tx.all(_DELETED)


def find_deleted(tx: Transaction, caller: Caller, name_or_id: str) -> Workspace:
    require_host(tx, caller, "workspaces")
    found = [each for each in deleted(tx) if name_or_id in (each.id, each.name)]
    if len(found) > 1:
        ids = ", ".join(each.id for each in found)
        raise Conflict(f"Several deleted workspaces had that name. Name one by its id, the oldest first: {ids}.")
    if not found and any(name_or_id in (each.id, each.name) for each in live(tx)):
        raise Conflict(
            "That workspace has not been deleted. Delete it first, or erase in it with its own owner's token."
        )
    if not found:
        raise NotFound("deleted workspace")
    return found[0]


def reached_by(tx: Transaction, caller: Caller) -> list[str]:
    """The ids of those that an owner can erase in."""
    return [caller.workspace_id, *(each.id for each in (deleted(tx) if _is_host(tx, caller) else ()))]


def live_ids(tx: Transaction) -> list[str]:
    return [workspace.id for workspace in live(tx)]


def _create(tx: Transaction, name: str) -> Issued:
    workspace = workspaces.insert(tx, Workspace(new_id("wsp"), name, tx.now))
    ledger.record(tx, "workspace.created", workspace, name=name)
    return _issued(workspace, principals.add(tx, workspace.id, FIRST_OWNER, "owner"))


def _issued(workspace: Workspace, owner: Issued) -> Issued:
    return Issued(id=workspace.id, name=workspace.name, role="owner", token=owner.token)


def _is_host(tx: Transaction, caller: Caller) -> bool:
    return name_of(tx, caller.workspace_id) == DEFAULT


def require_host(tx: Transaction, caller: Caller, what: str) -> None:
    if not _is_host(tx, caller):
        raise Forbidden(f"Only an owner of the default workspace manages {what}. Use that token.")
