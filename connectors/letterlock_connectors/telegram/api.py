"""A connection to the Bot API on which the SDK never learns the token.

Telegram wants the token in each URL, and both the SDK and httpx print URLs in logs and exceptions. So they are given
a placeholder, and the transport beneath them swaps it on the way out.
"""

import re
import ssl
import warnings
from contextlib import suppress
from typing import Self

import httpx
from telegram import Bot
from telegram.error import InvalidToken
from telegram.request import HTTPXRequest
from telegram.warnings import PTBUserWarning

from letterlock_connectors.contract import Credentials, Pool
from letterlock_connectors.support.keeping import give_back
from letterlock_connectors.support.transport import RequestTracker, read_body
from letterlock_connectors.support.trust import trust_for
from letterlock_connectors.telegram.settings import TelegramSettings

LARGEST_DOWNLOAD = 20 * 2**20
"""Telegram's own limit for a file. No answer of any kind is read beyond it."""

_TOKEN = re.compile(r"([0-9]{1,18}):([A-Za-z0-9_-]{16,200})")
_STAND_IN = "TOKEN"
_ADVICE = r"Please use 'Bot\.|.*attribute `retry_after` will be of type"


class Api(RequestTracker):
    """Entering it touches no network. It raises `InvalidToken` for what cannot be a token."""

    bot: Bot
    bot_id: int

    def __init__(self, settings: TelegramSettings, credentials: Credentials, pool: Pool | None = None) -> None:
        self._url, self._credentials, self._pool = settings.api_url, credentials, pool or Pool()
        self.status: int | None = None
        """Of the answer to the latest request."""

    async def __aenter__(self) -> Self:
        token = _TOKEN.fullmatch((await self._credentials.get("bot_token") or "").strip())
        if token is None:
            raise InvalidToken
        self._key = self._url, token[0]
        kept: _Link | None = await self._pool.take(self._key)
        self._link = kept or _Link(self._url, _TokenTransport(await trust_for(self._url), token[1], token[2], self))
        self._link.transport.api, self.bot, self.bot_id = self, self._link.bot, int(token[1])
        return self

    async def __aexit__(self, error: object, *_: object) -> None:
        await give_back(self._pool, self._key, self._link, is_sound=error is None)


class _Link:
    def __init__(self, url: str, transport: "_TokenTransport") -> None:
        # Each timeout that runs out after the request has left is a send in doubt, so these are long.
        request = HTTPXRequest(
            connect_timeout=10,
            read_timeout=60,
            write_timeout=30,
            media_write_timeout=60,
            httpx_kwargs={"transport": transport},
        )
        warnings.filterwarnings("ignore", _ADVICE, PTBUserWarning)
        self.transport = transport
        self.bot = Bot(_STAND_IN, f"{url}/bot", f"{url}/file/bot", request, get_updates_request=request)

    async def aclose(self) -> None:
        await self.bot.request.shutdown()


class _TokenTransport(httpx.AsyncHTTPTransport):
    def __init__(self, trust: ssl.SSLContext, bot: str, secret: str, api: Api) -> None:
        super().__init__(verify=trust)
        self._bot, self._secret, self.api = bot, secret, api

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        with suppress(httpx.RemoteProtocolError):  # It quotes a broken answer, which may quote the URL.
            return await self._exchange(request)
        raise httpx.RemoteProtocolError("the answer is broken or missing")

    async def _exchange(self, request: httpx.Request) -> httpx.Response:
        self.api.may_have_left, self.api.status = False, None
        path = request.url.raw_path.replace(_STAND_IN.encode(), f"{self._bot}:{self._secret}".encode(), 1)
        signed = httpx.Request(
            request.method,
            request.url.copy_with(raw_path=path),
            headers=request.headers,
            stream=request.stream,
            extensions={**request.extensions, "trace": self.api.trace},
        )
        response = await super().handle_async_request(signed)
        self.api.status = response.status_code
        body = await read_body(response, LARGEST_DOWNLOAD)
        if not (request.method == "GET" and response.is_success):
            # A proxy's error page may quote the URL. The length is kept, since entities count characters.
            body = body.replace(self._secret.encode(), b"*" * len(self._secret))
        return httpx.Response(response.status_code, content=body)
