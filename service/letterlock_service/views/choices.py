"""The names of a workspace, and of its agents, people and channels."""

from typing import Any

from letterlock_hub import ledger
from letterlock_hub.channels import table
from letterlock_hub.identity import principals, workspaces
from letterlock_hub.identity.caller import OWNERS, Caller
from letterlock_hub.store import Transaction
from letterlock_service import serializers
from letterlock_service.roles import requires


def of(tx: Transaction, caller: Caller) -> dict[str, Any]:
    """What a reassignment offers. Every operator sees these names on tasks and messages anyway."""
    everyone = principals.everyone(tx, caller.workspace_id)
    return {
        "agents": sorted(each.name for each in everyone if each.kind == "agent"),
        "channels": sorted(each.name for each in table.of_workspace(tx, caller.workspace_id)),
    }


def for_mail(tx: Transaction, caller: Caller) -> dict[str, Any]:
    """What a new mail offers."""
    channels = table.of_workspace(tx, caller.workspace_id)
    return of(tx, caller) | {"channels": sorted(each.name for each in channels if each.connector.limits.is_mail)}


def for_filters(tx: Transaction, caller: Caller) -> dict[str, Any]:
    """Values and their labels. What was deleted comes last, since its tasks and messages are still there."""
    offered = of(tx, caller)
    for plural, kind, prefix in (("agents", "agent", "agt"), ("channels", "channel", "chn")):
        gone = ledger.deleted_names(tx, caller.workspace_id, kind, prefix) - set(offered[plural])
        offered[plural] = [
            *((name, name) for name in offered[plural]),
            *((name, f"{name} (deleted)") for name in sorted(gone)),
        ]
    return offered


@requires(OWNERS)
def people(tx: Transaction, caller: Caller) -> dict[str, Any]:
    return {"everyone": principals.everyone(tx, caller.workspace_id), "timezone": timezone(tx, caller)}


def timezone(tx: Transaction, caller: Caller) -> str:
    return serializers.workspace(workspaces.workspaces.must_get(tx, caller.workspace_id)).timezone


@requires(OWNERS)
def agent(tx: Transaction, caller: Caller, name: str) -> principals.Principal:
    return principals.find(tx, caller.workspace_id, "agent", name)


def workspace_name(tx: Transaction, caller: Caller) -> str:
    return workspaces.name_of(tx, caller.workspace_id)
