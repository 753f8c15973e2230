"""Routes for workspaces, operators and agents."""

from typing import Annotated

from fastapi import Query, Request

from letterlock.api.guard import AsAnyone, AsOwner, Paging, as_for, guarded_router
from letterlock_client import models as wire
from letterlock_hub.channels import mailboxes
from letterlock_hub.identity import principals, workspaces
from letterlock_hub.identity.principals import PrincipalKind
from letterlock_hub.store import Transaction
from letterlock_hub.tasks import leases
from letterlock_service import dependents, erasing, serializers, setup
from letterlock_service.runtime.hub import Call

router = guarded_router("identity")


@router.get("/me")
async def get_identity(call: AsAnyone, request: Request) -> wire.Identity:
    """It answers a dead task token too, whose holder needs its task's id to repeat the call that ended it."""
    caller = call.caller

    def read(tx: Transaction) -> tuple[str, str | None, list[wire.AgentChannel]]:
        agent = principals.principals.get(tx, caller.principal_id) if caller.role == "agent" else None
        channels = mailboxes.channels_of(tx, agent) if agent else []
        return workspaces.name_of(tx, caller.workspace_id), leases.ended_by(tx, caller), channels

    workspace, ended_by, channels = await call.hub.store.read(read)
    return wire.Identity(
        workspace=workspace,
        name=caller.name,
        role=caller.role,
        task=caller.task_id,
        ended_by=ended_by,
        private_paths=request.app.state.private_paths if caller.role == "agent" else None,
        addresses=[address for channel in channels for address in channel.addresses],
        channels=channels,
    )


@router.post("/agents", status_code=201)
async def create_agent(call: Annotated[Call, as_for(setup.add_agent)], body: wire.NewAgent) -> wire.Issued:
    return await call.write(setup.add_agent, body)


@router.get("/agents")
async def list_agents(call: AsOwner, wanted: Paging) -> wire.Page[wire.Principal]:
    return await _principals(call, "agent", wanted)


@router.patch("/agents/{name}")
async def change_agent(
    call: Annotated[Call, as_for(setup.change_agent)], name: str, body: wire.AgentChange
) -> wire.Principal:
    return serializers.principal(await call.write(setup.change_agent, name, body))


@router.post("/agents/{name}/rotate")
async def rotate_agent(
    call: Annotated[Call, as_for(setup.rotate)], name: str, body: wire.Nothing | None = None
) -> wire.Issued:
    """The old token ends at once, with the task tokens that were claimed with it. Their tasks are offered again."""
    return await call.write(setup.rotate, "agent", name)


@router.get("/agents/{name}/dependents")
async def get_agent_dependents(call: Annotated[Call, as_for(dependents.of_agent)], name: str) -> wire.Dependents:
    """Show what deleting it would leave without an agent."""
    return await call.read(dependents.of_agent, name)


@router.post("/agents/{name}/hand-over")
async def hand_over(
    call: Annotated[Call, as_for(dependents.hand_over)], name: str, body: wire.HandOver
) -> wire.Dependents:
    """Give its channels, routes, conversations and tasks to another, and show what moved. It may be deleted already."""
    return await call.write(dependents.hand_over, name, body)


@router.delete("/agents/{name}", status_code=204)
async def delete_agent(
    call: Annotated[Call, as_for(setup.remove)], name: str, wanted: Annotated[wire.AgentRemoval, Query()]
) -> None:
    """Its tokens end, and its unsent actions fail. Channels and tasks that still name it go on the attention list."""
    await call.write(setup.remove, "agent", name, wanted.hand_over_to)


@router.post("/operators", status_code=201)
async def create_operator(call: Annotated[Call, as_for(setup.add_operator)], body: wire.NewOperator) -> wire.Issued:
    return await call.write(setup.add_operator, body)


@router.get("/operators")
async def list_operators(call: AsOwner, wanted: Paging) -> wire.Page[wire.Principal]:
    return await _principals(call, "operator", wanted)


@router.post("/operators/{name}/rotate")
async def rotate_operator(
    call: Annotated[Call, as_for(setup.rotate)], name: str, body: wire.Nothing | None = None
) -> wire.Issued:
    return await call.write(setup.rotate, "operator", name)


@router.delete("/operators/{name}", status_code=204)
async def delete_operator(call: Annotated[Call, as_for(setup.remove)], name: str) -> None:
    await call.write(setup.remove, "operator", name)


@router.post("/workspaces", status_code=201)
async def create_workspace(call: AsOwner, body: wire.NewWorkspace) -> wire.Issued:
    """For owners of the default workspace. The token is that of the new workspace's first owner."""
    return await call.write(workspaces.create, body.name)


@router.get("/workspaces")
async def list_workspaces(call: AsOwner, wanted: Paging) -> wire.Page[wire.Workspace]:
    return serializers.page(await call.read(workspaces.listing, wanted), serializers.workspace)


@router.patch("/workspaces/{name}")
async def change_workspace(
    call: Annotated[Call, as_for(setup.change_workspace)], name: str, body: wire.WorkspaceChange
) -> wire.Workspace:
    """For its own owners, and those of the default workspace."""
    return await call.write(setup.change_workspace, name, body)


@router.post("/workspaces/{name}/rotate")
async def rotate_workspace(call: AsOwner, name: str, body: wire.Nothing | None = None) -> wire.Issued:
    """For owners of the default workspace. Gives the workspace's longest-standing owner a new token."""
    return await call.write(lambda tx, caller: workspaces.rotate(tx, workspaces.find(tx, caller, name)))


@router.delete("/workspaces/{name}", status_code=204)
async def delete_workspace(call: AsOwner, name: str) -> None:
    """For owners of the default workspace. Ends its tokens and channels, and begins to erase what it stored."""
    await call.write(erasing.delete_workspace, name)


async def _principals(call: Call, kind: PrincipalKind, wanted: wire.Paging) -> wire.Page[wire.Principal]:
    found = await call.read(lambda tx, caller: principals.listing(tx, caller.workspace_id, kind, wanted))
    return serializers.page(found, serializers.principal)
