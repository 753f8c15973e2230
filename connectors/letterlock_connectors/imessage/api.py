"""Calls to a BlueBubbles server, which takes its password only in the URL.

No URL or word of the server's leaves this module in an error. It uses httpx's transport without a client, since the
client is what logs URLs and follows redirects.
"""

import asyncio
from contextlib import aclosing, suppress
from http import HTTPStatus
from typing import Any, Self
from urllib.parse import quote, urlencode

import httpx

from letterlock_connectors.contract import Credentials, Pool
from letterlock_connectors.imessage.settings import IMessageSettings
from letterlock_connectors.support.keeping import give_back
from letterlock_connectors.support.reading import TooLarge, json_object, read_at_most
from letterlock_connectors.support.transport import RequestTracker
from letterlock_connectors.support.trust import is_untrusted, trust_for

CALL_SECONDS = 30.0
LARGEST_ANSWER = 32 * 2**20

_CONNECT_SECONDS = 10.0
# The server drops a connection that is idle for five seconds, and a request that meets that is in doubt.
_LIMITS = httpx.Limits(keepalive_expiry=2)


class Failure(Exception):
    """A call that did not give what was asked for."""


class Unanswered(Failure):
    """There was no answer, or none that BlueBubbles would give."""


class Untrusted(Unanswered):
    """The server's certificate is not trusted."""


class Rejected(Failure):
    def __init__(self, status: int, content: bytes, retry_after: float | None) -> None:
        super().__init__(status)
        self.status, self.retry_after = status, retry_after
        body = json_object(content) or {}
        self.data, self._error = body.get("data"), str(body.get("error"))

    def says(self, words: str) -> bool:
        return words in self._error


class Api(RequestTracker):
    """Entering it touches no network."""

    def __init__(self, settings: IMessageSettings, credentials: Credentials, pool: Pool | None = None) -> None:
        self._url, self._credentials, self._pool = settings.api_url, credentials, pool or Pool()

    async def __aenter__(self) -> Self:
        self._password = (await self._credentials.get("password") or "").strip()
        kept: httpx.AsyncHTTPTransport | None = await self._pool.take(self._url)
        self._transport = kept or httpx.AsyncHTTPTransport(verify=await trust_for(self._url), limits=_LIMITS)
        return self

    async def __aexit__(self, error: object, *_: object) -> None:
        await give_back(self._pool, self._url, self._transport, is_sound=error is None)

    async def get(self, *path: str, query: dict[str, str] | None = None) -> Any:
        return await self._data("GET", path, query or {}, CALL_SECONDS)

    async def post(self, *path: str, seconds: float = CALL_SECONDS, **body: Any) -> Any:
        """`body` is httpx's `json`, or its `data` and `files`."""
        return await self._data("POST", path, {}, seconds, **body)

    async def download(self, *path: str, most: int) -> tuple[str, bytes]:
        """Return the content's type and the content, or raise `TooLarge`. The caller limits the time."""
        return await self._call("GET", path, {}, None, most)

    async def _data(
        self, method: str, path: tuple[str, ...], query: dict[str, str], seconds: float, **body: Any
    ) -> Any:
        with suppress(TooLarge):
            _, content = await self._call(method, path, query, seconds, LARGEST_ANSWER, **body)
            if (answer := json_object(content)) and answer.get("status") == HTTPStatus.OK:
                return answer.get("data")
        raise Unanswered

    async def _call(
        self, method: str, path: tuple[str, ...], query: dict[str, str], seconds: float | None, most: int, **body: Any
    ) -> tuple[str, bytes]:
        self.may_have_left = False
        steps = "/".join(quote(step, safe="") for step in path)
        signed = urlencode({**query, "password": self._password}, quote_via=quote)
        extensions = {"trace": self.trace, "timeout": {"connect": _CONNECT_SECONDS}}
        try:
            request = httpx.Request(method, f"{self._url}/api/v1/{steps}?{signed}", extensions=extensions, **body)
            async with (
                asyncio.timeout(seconds),
                aclosing(await self._transport.handle_async_request(request)) as response,
            ):
                content = await read_at_most(response.aiter_raw(), most if response.is_success else LARGEST_ANSWER)
        except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
            failure = Untrusted if is_untrusted(error) else Unanswered
        else:
            if response.status_code == HTTPStatus.OK:
                return response.headers.get("content-type", ""), content
            wait = response.headers.get("retry-after", "")
            raise Rejected(response.status_code, content, min(float(wait), 3600) if wait.isdecimal() else None)
        raise failure  # Out here it has no context, which might quote the URL.
