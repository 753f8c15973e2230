"""Requests that go straight to the hub. aiohttp takes far less CPU than httpx for each."""

import asyncio
import io
import ssl
import weakref

import aiohttp
from aiohttp.http_exceptions import HttpProcessingError

from letterlock_client.calls import TIMEOUT_SECONDS, Address
from letterlock_client.transport import KEEP_ALIVE_SECONDS, Request, Response

LARGE_BYTES = 64 * 1024
SLOWEST_BYTES_A_SECOND = 10_000

_Sessions = dict[asyncio.AbstractEventLoop, aiohttp.ClientSession]


class _Connector(aiohttp.TCPConnector):
    def __del__(self, _warnings: object = None) -> None:
        """A script need not close its client, so that is not logged as an error."""


class Direct:
    def __init__(self, hub: Address) -> None:
        self._hub, self._is_closed = hub, False
        self._tls = _tls_context() if hub.is_https else None
        self._sessions: _Sessions = {}
        weakref.finalize(self, _abandon, self._sessions)

    async def send(self, request: Request) -> Response:
        method, url, headers, content, seconds, sink = request
        body: bytes | io.BytesIO | None = content
        total = None
        if content and len(content) > LARGE_BYTES:
            # It may not fit in the socket's buffer, and aiohttp puts no limit on a write.
            body, total = io.BytesIO(content), 2 * seconds + len(content) / SLOWEST_BYTES_A_SECOND
        timeout = aiohttp.ClientTimeout(total=total, connect=min(seconds, TIMEOUT_SECONDS), sock_read=seconds)
        once = (_once,) if method.upper() in ("PUT", "DELETE") else ()
        try:
            async with self._session().request(
                method, url, headers=headers, data=body, timeout=timeout, allow_redirects=False, middlewares=once
            ) as answer:
                if not (sink and 200 <= answer.status < 300):
                    return Response(answer.status, answer.headers, await answer.read())
                async for chunk in answer.content.iter_any():
                    await sink(chunk)
                return Response(answer.status, answer.headers, b"")
        # None is kept as the cause, since some hold the request with its token.
        except aiohttp.ClientConnectorError as error:
            raise self._hub.unreachable(error.__cause__ or error) from None
        except aiohttp.ConnectionTimeoutError:
            raise self._hub.unreachable("timed out") from None
        except (aiohttp.ClientError, HttpProcessingError, TimeoutError) as error:
            raise self._hub.no_answer(error) from None

    async def close(self) -> None:
        self._is_closed = True
        if session := self._sessions.pop(asyncio.get_running_loop(), None):
            await session.close()

    def _session(self) -> aiohttp.ClientSession:
        """A client may be made outside any event loop, and outlive one."""
        if session := self._sessions.get(loop := asyncio.get_running_loop()):
            return session
        if self._is_closed:
            raise RuntimeError("This client has been closed.")
        # Without a bound, so that long polls cannot keep a heartbeat waiting for a connection.
        connector = _Connector(limit=0, keepalive_timeout=KEEP_ALIVE_SECONDS, ssl=self._tls or True)
        # A load balancer's cookie keeps a worker on one node, also where the hub is named by its address.
        session = aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.CookieJar(unsafe=True))
        _abandon({each: self._sessions.pop(each) for each in list(self._sessions) if each.is_closed()})
        self._sessions[loop] = session
        return session


async def _once(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """After these errors aiohttp would repeat the request unasked, and a deletion that worked would be `not_found`."""
    try:
        return await send(request)
    except aiohttp.ClientConnectorError:
        raise
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError):
        raise aiohttp.ClientConnectionError from None


def _abandon(sessions: _Sessions) -> None:
    """For those that nobody can close any more, of which aiohttp would log an error."""
    for session in sessions.values():
        session.detach()


def _tls_context() -> ssl.SSLContext:
    """httpx's, so that every way to the hub trusts the same authorities."""
    import httpx

    return httpx.create_ssl_context()
