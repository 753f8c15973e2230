"""The service that the benchmark of connections calls. It runs as a process, and prints its port."""

import asyncio
import socket

from aiohttp import web

SECRET = "bench-7Kq2Lm9Xc4Tz8RbW5vN3"
BLOCK = (bytes(range(256)) * 4000)[: 10**6 - len(SECRET)] + SECRET.encode()
EVENT = b'data: {"choices": [{"delta": {"content": "word "}}]}\n\n'
EVENTS = 20
COMPLETION = {
    "model": "gpt-4o-mini",
    "choices": [{"message": {"role": "assistant", "content": "word " * 100}}],
    "usage": {"prompt_tokens": 200, "completion_tokens": 100},
}

_release = asyncio.Event()


async def _answer(request: web.Request) -> web.StreamResponse:
    if request.headers.get("authorization") != f"Bearer {SECRET}":
        raise web.HTTPUnauthorized
    await request.read()
    if request.path == "/release":
        _release.set()
        _release.clear()
    if "stream" in request.query:
        await (response := web.StreamResponse(headers={"Content-Type": "text/event-stream"})).prepare(request)
        released = asyncio.ensure_future(_release.wait())
        await response.write(EVENT)
        await released  # So a first chunk that was held back would never arrive.
        for _ in range(EVENTS - 1):
            await response.write(EVENT)
            await asyncio.sleep(float(request.query["stream"]))
        return response
    if blocks := int(request.query.get("megabytes", 0)):
        await (response := web.StreamResponse(headers={"Content-Length": str(blocks * len(BLOCK))})).prepare(request)
        for _ in range(blocks):
            await response.write(BLOCK)
        return response
    return web.json_response(COMPLETION)


if __name__ == "__main__":
    app = web.Application(client_max_size=2**24)
    app.router.add_route("*", "/{path:.*}", _answer)
    listening = socket.create_server(("127.0.0.1", 0), backlog=512)
    print(listening.getsockname()[1], flush=True)
    web.run_app(app, sock=listening, print=None, access_log=None, backlog=512)
