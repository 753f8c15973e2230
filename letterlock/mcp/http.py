"""Answer one request to /mcp. Nothing is kept between requests, so a client outlives a restart of the hub."""

import asyncio
from functools import partial

import httpx
from fastapi import Request, Response
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from letterlock.api.protocol import HANG_UP
from letterlock.mcp.calling import MOST_BYTES
from letterlock.mcp.server import server_for
from letterlock.mcp.tool import Session
from letterlock_client.calls import DEFAULT_URL
from letterlock_client.connection import AsyncConnection


async def answer(request: Request, token: str, task_id: str | None) -> Response:
    """The body has been read. A client that leaves is given no task: its call is cancelled."""
    working = asyncio.ensure_future(_exchange(request, token, task_id))
    gone = asyncio.ensure_future(request.receive())
    gone.add_done_callback(lambda _: working.cancel())
    try:
        await asyncio.wait([working])
    finally:
        gone.cancel()
    return Response(status_code=204) if working.cancelled() else working.result()


async def _exchange(request: Request, token: str, task_id: str | None) -> Response:
    incoming: asyncio.Queue[Message] = asyncio.Queue()
    incoming.put_nowait({"type": "http.request", "body": await request.body()})
    sent: list[Message] = []

    async def send(message: Message) -> None:
        sent.append(message)

    # The tools call the API within this process, so the URL is never dialled.
    transport = httpx.ASGITransport(partial(_in_process, request.app), client=request.client or ("", 0))
    async with AsyncConnection(DEFAULT_URL, token, transport=transport) as hub:
        # Host and Origin go unchecked: a page that rebinds its name to the hub still has no token.
        manager = StreamableHTTPSessionManager(server_for(Session(hub, task_id)), json_response=True, stateless=True)
        async with manager.run():
            await manager.handle_request(request.scope, incoming.get, send)
    start, *parts = sent
    headers = {name.decode(): value.decode() for name, value in start["headers"]}
    return Response(b"".join(part.get("body", b"") for part in parts), start["status"], headers)


async def _in_process(app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
    """httpx keeps a whole answer in memory, so a service's is ended where the tool would stop reading."""
    left = MOST_BYTES

    async def send_some(message: Message) -> None:
        nonlocal left
        if left >= 0:
            left -= len(message.get("body", b""))
            await send(message if left >= 0 else {**message, "more_body": False})

    def hang_up() -> None:
        if left >= 0:
            raise httpx.ReadError("The answer broke off.")

    if scope["path"].startswith("/v1/via/"):
        await app({**scope, "extensions": {HANG_UP: {"call": hang_up}}}, receive, send_some)
    else:
        await app(scope, receive, send)
