"""The route of the MCP server. Its SDK is slow to import and large, so it is loaded for the first caller let in."""

import asyncio
from pkgutil import resolve_name

from fastapi import Request, Response

from letterlock.api.guard import AsAgentOrTask, GuardedRoute, token_of
from letterlock.api.routing import Router

router = Router(route_class=GuardedRoute)


@router.post("/mcp")
async def serve_mcp(call: AsAgentOrTask, request: Request) -> Response:
    await request.json()  # For the limits on size and nesting that every route has.
    answer = await asyncio.to_thread(resolve_name, "letterlock.mcp.http:answer")
    response: Response = await answer(request, token_of(request), call.caller.task_id)
    return response
