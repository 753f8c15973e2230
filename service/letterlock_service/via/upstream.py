"""The only code that calls a connection's service. It loads aiohttp, so import it when a call is due.

A write leaves at most once, no redirect is followed, and no answer comes out with the credential in it.
`CallFailed` means that the service changed nothing, and `CallUnknown` that it may have.
"""

import asyncio
import base64
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager

import aiohttp
from yarl import URL

from letterlock_connectors.support.trust import trust_the_system
from letterlock_hub.connections import rules
from letterlock_hub.connections.credentials import halves
from letterlock_hub.connections.table import Connection
from letterlock_hub.errors import CallFailed, CallUnknown
from letterlock_outbox.calls.request import READS, Request
from letterlock_service.runtime import addresses
from letterlock_service.runtime.services import Services
from letterlock_service.via import headers, sessions
from letterlock_service.via.blanking import Blanker
from letterlock_service.via.inflating import Inflater, Unreadable, is_encoded
from letterlock_service.via.ranges import Cut, Range

GIT_USER = "x-access-token"
CHUNK_BYTES = 32 * 1024
"""While an agent does not read, the hub holds several copies of one chunk."""

_BROKEN = (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError, Unreadable)


class Answer:
    def __init__(
        self, request: Request, response: aiohttp.ClientResponse, blanker: Blanker, part: Range | None
    ) -> None:
        self._request, self._response, self._blanker = request, response, blanker
        self.status = response.status
        self.headers = headers.of_answer(
            (blanker.blank(name), blanker.blank(text)) for name, text in response.raw_headers
        )
        """Those that may be handed on, with names in lower case. A `content-length` among them is right."""
        self._inflater: Inflater | None = None
        self._cut: Cut | None = None
        if not 200 <= self.status < 600 or response.headers.get("transfer-encoding", "chunked").lower() != "chunked":
            raise Unreadable
        if is_encoded(encoding := ",".join(response.headers.getall("content-encoding", ()))):
            if self.status == 206:
                raise Unreadable
            self._inflater = Inflater(encoding)
            self._set({"content-encoding": None, "content-length": None})
        elif part and self.status == 206:
            if (cut := part.within(response.headers.get("content-range", ""))) is None:
                raise Unreadable
            self._cut, self.status = cut, 206 if cut.length else 416
            self._set({"content-range": cut.content_range, "content-length": str(cut.length)})
        if self.status in (204, 304):
            self._set({"content-length": None})

    def header(self, name: str) -> str:
        return next((text for each, text in self.headers if each == name), "")

    async def chunks(self) -> AsyncGenerator[bytes, None]:
        """The body as it arrives, uncompressed."""
        position, cut = 0, self._cut
        try:
            async for chunk in self._blanked():
                start, position = position, position + len(chunk)
                if wanted := chunk[max(0, cut.skip - start) : max(0, cut.skip + cut.length - start)] if cut else chunk:
                    yield wanted
            if cut and position < cut.skip + cut.length:
                raise Unreadable
        except _BROKEN as error:
            raise _lost(self._request, error) from None

    async def _blanked(self) -> AsyncIterator[bytes]:
        while chunk := await self._response.content.read(CHUNK_BYTES):
            if self._inflater is None:
                yield self._blanker.feed(chunk)
                continue
            for piece in self._inflater.feed(chunk):
                yield self._blanker.feed(piece)
                await asyncio.sleep(0)
        if self._inflater:
            self._inflater.end()
        yield self._blanker.rest()

    def _set(self, changes: dict[str, str | None]) -> None:
        others = [(name, text) for name, text in self.headers if name not in changes]
        self.headers = others + [(name, text) for name, text in changes.items() if text is not None]


@asynccontextmanager
async def exchange(
    hub: Services,
    connection: Connection,
    request: Request,
    secret: str | None,
    *,
    stream: AsyncIterator[bytes] | None = None,
    length: int | None = None,
    may_repeat_a_read: bool = False,
) -> AsyncIterator[Answer]:
    """Make the request. Leaving the block early hangs up on the service.

    `stream` is the whole body of a request that holds only its beginning, and `length` is its size, if known.
    """
    credential, secrets = _credential(connection, request, secret) if secret else ({}, [])
    blanker = Blanker(secrets)
    sent = {**request.headers, **credential, "accept-encoding": "identity"}
    if stream and length is not None:
        sent["content-length"] = str(length)
    part = None
    if blanker.longest and "bytes" in sent.get("range", "").lower():
        wanted = sent.pop("range")
        if request.method == "GET" and (part := Range.of(wanted)):
            sent["range"] = part.widened(blanker.longest)
    is_repeatable = may_repeat_a_read and request.method in READS and not stream
    url = URL(request.url, encoded=True)
    try:
        session = await sessions.session_for(hub, connection, url.raw_host or "")
        response = await session.request(
            request.method,
            url,
            headers=sent,
            data=stream or (_in_pieces(request.body, sent) if request.body else None),
            allow_redirects=False,
            ssl=url.scheme == "http" or trust_the_system(),  # Plain HTTP needs no authorities loaded.
            middlewares=() if is_repeatable else (_only_once,),
        )
    except (addresses.Unresolved, addresses.Refused, _NotAgain, *_BROKEN) as error:
        cause = error.__cause__ if isinstance(error, _NotAgain) and error.__cause__ else error
        raise _unreached(connection, cause) or _lost(request, cause) from None
    try:
        try:
            answer = Answer(request, response, blanker, part)
        except Unreadable as error:
            raise _lost(request, error) from None
        yield answer
    finally:
        response.close()  # After a whole answer, its connection is already back in the pool.


def _credential(connection: Connection, request: Request, secret: str) -> tuple[dict[str, str], list[str]]:
    """The header that carries it, and each text that would give it away."""
    secret = secret.strip()
    is_for_git = rules.is_git(connection, request.path)
    if connection.auth == "basic" or (is_for_git and connection.preset == "github"):
        pair = secret if ":" in secret else f"{GIT_USER if connection.usual.serves_git else ''}:{secret}"
        encoded = base64.b64encode(pair.encode()).decode()
        return {"authorization": f"Basic {encoded}"}, [
            secret.rstrip(":"),
            *halves(secret).values(),
            encoded.rstrip("="),
        ]
    if not secret.isprintable():
        raise CallFailed(
            "bad_credential", f"The credential for {connection.name} has a line break in it. Set it again."
        )
    if connection.auth == "bearer":
        return {"authorization": f"Bearer {secret}"}, [secret]
    # The secret may begin with a scheme, as in `Token abc`.
    return {connection.auth.removeprefix("header:").lower(): secret}, [secret, secret.rpartition(" ")[2]]


def _in_pieces(body: bytes, sent: dict[str, str]) -> bytes | AsyncIterator[memoryview]:
    """The socket's buffer would otherwise take a second copy of a large body."""
    size = 256 * 1024

    async def pieces() -> AsyncIterator[memoryview]:
        for start in range(0, len(body), size):
            yield memoryview(body)[start : start + size]

    sent["content-length"] = str(len(body))
    return body if len(body) <= size else pieces()


class _NotAgain(Exception):
    """Hides its cause from aiohttp, which would repeat even a PUT or a DELETE after it."""


async def _only_once(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    try:
        return await send(request)
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        raise _NotAgain from error


def _unreached(connection: Connection, error: BaseException) -> CallFailed | None:
    """None unless it is certain that nothing left. The error's own text is never shown, since it may quote a header."""
    match error:
        case addresses.Unresolved():
            reason, why = "name_not_found", "its host name has no address"
        case addresses.Refused():
            reason, why = "address_refused", "its address is private. An owner can name the network in `allow_networks`"
        case aiohttp.ClientSSLError():
            reason, why = "tls_failed", "its TLS certificate or handshake was not accepted"
        case aiohttp.ClientConnectorError() | aiohttp.ConnectionTimeoutError():
            reason, why = "connection_failed", "it did not take the connection"
        case _:
            return None
    return CallFailed(reason, f"Nothing was sent to {connection.name}, since {why}.")


def _lost(request: Request, error: BaseException) -> CallFailed | CallUnknown:
    kind = CallFailed if request.method in READS else CallUnknown
    if isinstance(error, TimeoutError):
        return kind("timeout", f"The service sent nothing for {sessions.IDLE_SECONDS:.0f} seconds.")
    if isinstance(error, Unreadable):
        return kind("bad_answer", "The answer is damaged, or in an encoding that cannot be checked for the credential.")
    return kind("answer_lost", "The connection to the service broke before its answer was complete.")
