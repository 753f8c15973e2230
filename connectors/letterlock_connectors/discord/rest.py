"""discord.py's HTTP client, bound to one host and making one attempt per call.

The stock client has one base URL for the whole process, repeats a request after a 5xx, and sleeps through rate limits.
Here every call that fails raises `Rejected` or `Unanswered` at once. Neither holds the request, and so the token.
"""

import asyncio
import json
import math
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

import aiohttp
from discord.http import HTTPClient, Ratelimit, Route

from letterlock_connectors.contract import Credentials, Pool
from letterlock_connectors.support.keeping import give_back
from letterlock_connectors.support.reading import json_object

Json = dict[str, Any]

_LONGEST_WAIT = 3600.0


class Rejected(Exception):
    """An answer other than 2xx."""

    def __init__(self, status: int, code: int = 0, retry_after: float = 0.0, is_global: bool = False) -> None:
        super().__init__(f"HTTP {status}, code {code}")
        self.status, self.code, self.retry_after, self.is_global = status, code, retry_after, is_global


class Unanswered(Exception):
    """No answer, or none that could be read."""


class Rest(HTTPClient):
    def __init__(self, api_url: str, seconds: float) -> None:
        trace = aiohttp.TraceConfig()
        trace.on_request_headers_sent.append(self._leaving)
        trace.on_request_start.append(self._starting)
        trace.on_request_end.append(self._answered)
        super().__init__(asyncio.get_running_loop(), http_trace=trace)
        self._api_url, self._seconds = api_url.rstrip("/"), seconds
        self._is_open = False
        self.has_left = False
        """Whether any of the latest request may have reached Discord."""
        self.rest = 0.0
        """Seconds until the latest request's bucket has room again."""

    async def open(self, token: str) -> None:
        if not self._is_open:
            await self.static_login(token)  # The only way to a session. Its own request is not made.
        self._is_open, self.has_left, self.rest = True, False, 0.0

    async def aclose(self) -> None:
        await self.close()

    async def request(self, route: Route, **options: Any) -> Any:
        if not self._is_open:
            return None
        route.url = self._api_url + route.url.removeprefix(Route.BASE)
        self.has_left, self.rest = False, 0.0
        try:
            async with asyncio.timeout(self._seconds):
                answer = await super().request(route, allow_redirects=False, trace_request_ctx={}, **options)
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise Unanswered(type(error).__name__) from None
        if isinstance(answer, str) and answer:  # The SDK reads no JSON whose type has a charset, as a proxy's may.
            try:
                return json.loads(answer)
            except ValueError:
                raise Unanswered("NotJson") from None
        return answer

    async def whoami(self) -> Json:
        return dict(await self.request(Route("GET", "/users/@me")))

    def get_ratelimit(self, key: str) -> Ratelimit:
        return _NeverFull(None)

    async def _starting(self, _: object, context: Any, __: object) -> None:
        if (call := context.trace_request_ctx) is not None:
            if call:  # On macOS and Windows the SDK tries again after a reset.
                raise Unanswered("ConnectionResetError")
            call["started"] = True

    async def _leaving(self, *_: object) -> None:
        self.has_left = True

    async def _answered(self, _: object, context: Any, ended: aiohttp.TraceRequestEndParams) -> None:
        if context.trace_request_ctx is None:  # The gateway's handshake.
            return
        response = ended.response
        if response.headers.get("X-RateLimit-Remaining") == "0":
            self.rest = _seconds(response.headers.get("X-RateLimit-Reset-After"))
        if response.status >= 300:
            raise _rejection(response.status, response.headers, await response.read())


class _NeverFull(Ratelimit):
    def update(self, response: aiohttp.ClientResponse, *, use_clock: bool = False) -> None:
        """Learn nothing, so as never to sleep: the caller has `rest`."""


@asynccontextmanager
async def opened(
    api_url: str, credentials: Credentials, seconds: float = 30.0, pool: Pool | None = None
) -> AsyncIterator[Rest]:
    token = (await credentials.get("bot_token") or "").strip()
    if not (token and token.isascii() and token.isprintable()):
        raise Rejected(401)
    key, pool = (api_url, token, seconds), pool or Pool()
    rest: Rest = await pool.take(key) or Rest(api_url, seconds)
    is_sound = False
    try:
        await rest.open(token)
        yield rest
        is_sound = True
    finally:
        await give_back(pool, key, rest, is_sound=is_sound)


def _rejection(status: int, headers: Mapping[str, str], content: bytes) -> Rejected:
    body = json_object(content) or {}
    code = body.get("code")
    wait = _seconds(body.get("retry_after")) or _seconds(headers.get("Retry-After"))
    # A 429 without Discord's JSON is Cloudflare's ban of the whole address.
    is_global = status == 429 and (not body or bool(body.get("global")))
    return Rejected(status, code if isinstance(code, int) else 0, wait, is_global)


def _seconds(value: Any) -> float:
    with suppress(TypeError, ValueError):
        if math.isfinite(seconds := float(value)):
            return min(max(seconds, 0.0), _LONGEST_WAIT)
    return 0.0
