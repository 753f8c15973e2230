"""One operation's connection to Microsoft. It repeats nothing, follows no redirect, and knows how far a request got."""

import logging
import ssl
from typing import Self

import httpx
from microsoft_teams.common import Client

from letterlock_connectors.contract import Pool
from letterlock_connectors.support.keeping import give_back
from letterlock_connectors.support.transport import RequestTracker, read_body
from letterlock_connectors.support.trust import trust_for

_LARGEST_ANSWER = 8 * 2**20
# A timeout that runs out after a post has left is a send in doubt, so that one is long.
_TIMEOUT = httpx.Timeout(10, read=60)


class Api(RequestTracker):
    """Entering it touches no network."""

    http: httpx.AsyncClient
    sdk: Client

    def __init__(self, url: str, pool: Pool | None = None) -> None:
        self._url, self._pool = url, pool or Pool()
        self.answer: httpx.Response | None = None
        """Set once it has been read whole. Do not use its `json`, which the SDK makes take any other text for `{}`."""

    async def __aenter__(self) -> Self:
        kept: _Link | None = await self._pool.take(self._url)
        self._link = kept or _Link(_RecordingTransport(await trust_for(self._url), self))
        self._link.transport.api, self.http, self.sdk = self, self._link.http, self._link.sdk
        return self

    async def __aexit__(self, error: object, *_: object) -> None:
        await give_back(self._pool, self._url, self._link, is_sound=error is None)


class _Link:
    def __init__(self, transport: "_RecordingTransport") -> None:
        self.transport = transport
        self.http = httpx.AsyncClient(transport=transport, timeout=_TIMEOUT, trust_env=False)
        # The SDK resets this logger, which would then print the URLs of every other connector.
        logger = logging.getLogger("httpx")
        level = logger.level
        self.sdk = Client(_http=self.http)
        logger.setLevel(level)

    async def aclose(self) -> None:
        await self.http.aclose()


class _RecordingTransport(httpx.AsyncHTTPTransport):
    def __init__(self, trust: ssl.SSLContext, api: Api) -> None:
        super().__init__(verify=trust)
        self.api = api

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        request.extensions["trace"] = self.api.trace
        response = await super().handle_async_request(request)
        body = await read_body(response, _LARGEST_ANSWER)
        kept = [(name, value) for name, value in response.headers.raw if name.lower() == b"retry-after"]
        self.api.answer = httpx.Response(response.status_code, headers=kept, content=body)
        return self.api.answer
