"""The route for Prometheus. Its library is loaded for the first caller."""

import asyncio
from pkgutil import resolve_name

from fastapi import Request, Response

from letterlock.api.guard import token_of
from letterlock.api.routing import Router
from letterlock_hub.errors import Forbidden
from letterlock_ops.telemetry.readings import Meter
from letterlock_service.runtime.hub import Hub

MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"

router = Router()


@router.get("/metrics")
async def get_metrics(request: Request) -> Response:
    """Without a token, the hub's totals. With an operator's, its workspace's figures by agent and channel."""
    hub: Hub = request.app.state.hub
    workspace_id = None
    if "authorization" in request.headers:
        caller = (await hub.call_as(token_of(request))).caller
        if not caller.is_operator:
            raise Forbidden(f"This token's role is {caller.role}. Use an operator's, or none for the hub's totals.")
        workspace_id = caller.workspace_id
    if not hasattr(state := request.app.state, "meter"):
        state.meter = Meter()
    reading = await state.meter.reading(hub.store, workspace_id)

    def page() -> object:
        return resolve_name("letterlock_ops.telemetry.metrics:page")(reading, with_names=workspace_id is not None)

    return Response(await asyncio.to_thread(page), media_type=MEDIA_TYPE, headers={"Cache-Control": "no-store"})
