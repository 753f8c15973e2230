"""Carry one request of the asynchronous connection. A failure on the way is an `ApiError`."""

from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple, Protocol

from letterlock_client.calls import Address

if TYPE_CHECKING:
    import httpx

KEEP_ALIVE_SECONDS = 4.0
"""Less than the hub's, so that no request meets a socket that the hub is closing."""


class Request(NamedTuple):
    method: str
    url: str
    headers: dict[str, str]
    content: bytes | None
    timeout: float
    """For each wait, and not for the whole."""
    sink: Callable[[bytes], Awaitable[None]] | None = None
    """It gets the body of a successful answer piece by piece, in place of `Response.content`."""


class Response(NamedTuple):
    status_code: int
    headers: Mapping[str, str]
    content: bytes


class Transport(Protocol):
    async def send(self, request: Request) -> Response: ...

    async def close(self) -> None: ...


class OverHttpx:
    """Through the environment's proxy, by the same rules as the other clients here, or into an app in this process."""

    def __init__(self, hub: Address, in_process: "httpx.AsyncBaseTransport | None") -> None:
        import httpx

        # Without a bound, so that long polls cannot keep a heartbeat waiting for a connection.
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=20, keepalive_expiry=KEEP_ALIVE_SECONDS)
        self._hub, self._http = hub, httpx.AsyncClient(transport=in_process, limits=limits, **hub.http_options)

    async def send(self, request: Request) -> Response:
        method, url, headers, content, timeout, sink = request
        with self._hub.reaching():
            async with self._http.stream(method, url, headers=headers, content=content, timeout=timeout) as answer:
                if not (sink and answer.is_success):
                    return Response(answer.status_code, answer.headers, await answer.aread())
                async for chunk in answer.aiter_bytes():
                    await sink(chunk)
                return Response(answer.status_code, answer.headers, b"")

    async def close(self) -> None:
        await self._http.aclose()
