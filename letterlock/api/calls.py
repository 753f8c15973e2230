"""Routes for the record of calls through connections, and for those that are held."""

from typing import Annotated

from fastapi import Query

from letterlock.api.guard import as_for, guarded_router
from letterlock_client import models as wire
from letterlock_service import calls
from letterlock_service.runtime.hub import Call

router = guarded_router("calls")


@router.get("/calls")
async def list_calls(
    call: Annotated[Call, as_for(calls.page)], wanted: Annotated[wire.CallFilter, Query()]
) -> wire.Page[wire.Call]:
    """Calls through connections, without their headers and bodies. An agent sees those of its own tasks."""
    return await call.read(calls.page, wanted)


@router.get("/calls/{id}")
async def get_call(call: Annotated[Call, as_for(calls.get)], id: str) -> wire.Call:
    """An operator, or the call's own task, also gets a held call's headers, body and answer."""
    return await call.read(calls.get, id)


@router.post("/calls/{id}/approve")
async def approve_call(call: Annotated[Call, as_for(calls.approve)], id: str, body: wire.Approval) -> wire.Call:
    """The hub makes exactly the request that the digest covers, once. A push passes when its task repeats it."""
    return await call.write(calls.approve, id, body)


@router.post("/calls/{id}/reject")
async def reject_call(
    call: Annotated[Call, as_for(calls.reject)], id: str, body: wire.CallRejection | None = None
) -> wire.Call:
    """Cancel a held call. If its task repeats the request, it gets the reason."""
    return await call.write(calls.reject, id, body or wire.CallRejection())


@router.post("/calls/{id}/resolve")
async def resolve_call(call: Annotated[Call, as_for(calls.resolve)], id: str, body: wire.Resolution) -> wire.Call:
    """Say what is to become of an approved call whose outcome is unknown. `resend` may do it twice."""
    return await call.write(calls.resolve, id, body)


@router.post("/calls/{id}/cancel")
async def cancel_call(
    call: Annotated[Call, as_for(calls.cancel)], id: str, body: wire.Nothing | None = None
) -> wire.Call:
    """For its task, its agent or a reviewer, while it is held or queued. A repeat of the request is held anew."""
    return await call.write(calls.cancel, id)
