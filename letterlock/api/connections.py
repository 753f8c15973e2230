"""Routes for connections and their credentials."""

from typing import Annotated

from letterlock.api.guard import as_for, guarded_router
from letterlock_client import models as wire
from letterlock_service.connections import managing
from letterlock_service.runtime.hub import Call

router = guarded_router("connections")


@router.post("/connections", status_code=201)
async def add_connection(call: Annotated[Call, as_for(managing.add)], body: wire.NewConnection) -> wire.Connection:
    """Its agents can then call the service at `/v1/via/NAME/PATH`, with a task token where the key would go."""
    return await managing.add(call, body)
