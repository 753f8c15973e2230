"""Routes for connections and their credentials."""

from typing import Annotated

from letterlock.api.guard import Paging, as_for, guarded_router
from letterlock_client import models as wire
from letterlock_service.connections import consent, managing
from letterlock_service.runtime.hub import Call

router = guarded_router("connections")


@router.post("/connections", status_code=201)
async def add_connection(call: Annotated[Call, as_for(managing.add)], body: wire.NewConnection) -> wire.Connection:
    """Its agents can then call the service at `/v1/via/NAME/PATH`, with a task token where the key would go."""
    return await managing.add(call, body)


@router.get("/connections")
async def list_connections(
    call: Annotated[Call, as_for(managing.listing)], wanted: Paging
) -> wire.Page[wire.Connection | wire.UsableConnection]:
    """An agent or a task gets only those that it may use, and only their names, presets and URLs."""
    return await call.read(managing.listing, wanted)


@router.get("/connections/{name}")
async def get_connection(
    call: Annotated[Call, as_for(managing.get)], name: str
) -> wire.Connection | wire.UsableConnection:
    return await call.read(managing.get, name)


@router.patch("/connections/{name}")
async def change_connection(
    call: Annotated[Call, as_for(managing.change)], name: str, body: wire.ConnectionChange
) -> wire.Connection:
    """A URL on another host drops the operators' credentials, and needs the shared `secret` again."""
    return await managing.change(call, name, body)


@router.delete("/connections/{name}", status_code=204)
async def delete_connection(call: Annotated[Call, as_for(managing.remove)], name: str) -> None:
    """All of its credentials go with it. The record of its calls stays."""
    await call.write(managing.remove, name)


@router.put("/connections/{name}/credentials/{operator}")
async def set_credential(
    call: Annotated[Call, as_for(managing.set_credential)], name: str, operator: str, body: wire.NewCredential
) -> wire.Connection:
    """It is lent to the tasks for which that operator is responsible. Only they, or an owner, may set it."""
    return await call.write(managing.set_credential, call.hub.vault, name, operator, body)


@router.delete("/connections/{name}/credentials/{operator}", status_code=204)
async def revoke_credential(
    call: Annotated[Call, as_for(managing.revoke_credential)], name: str, operator: str
) -> None:
    """The hub forgets it at once. It stays valid at the service until you end it there."""
    await call.write(managing.revoke_credential, name, operator)


@router.post("/connections/{name}/authorize")
async def authorize_connection(
    call: Annotated[Call, as_for(consent.begin)], name: str, body: wire.ConnectionConsentRequest
) -> wire.Invitation:
    """Begin an OAuth consent. Only an owner may do so for the shared credential, or for another operator's."""
    return await consent.begin(call, name, body)


@router.post("/connections/{name}/consent")
async def consent_to_connection(
    call: Annotated[Call, as_for(consent.finish)], name: str, body: wire.ConnectionConsent
) -> wire.Connection:
    """Finish it. The hub redeems the code, and the tokens take the place of that holder's credential."""
    return await consent.finish(call, name, body)
