"""A connection to the Bot API on which the SDK never learns the token.

Telegram wants the token in each URL, and the SDK prints URLs in logs and exceptions. So it is given a placeholder, and
the transport beneath it swaps it on the way out.
"""

import asyncio
import re
import ssl
import warnings
from collections.abc import AsyncIterator
from typing import Self

import aiohttp
import httpx
from telegram import Bot
from telegram.error import InvalidToken, NetworkError
from telegram.request import BaseRequest, RequestData
from telegram.warnings import PTBUserWarning

from letterlock_connectors.contract import Credentials, Pool
from letterlock_connectors.support.keeping import give_back
from letterlock_connectors.support.reading import read_at_most
from letterlock_connectors.support.trust import trust_for
from letterlock_connectors.telegram.settings import TelegramSettings

LARGEST_DOWNLOAD = 20 * 2**20
"""Telegram's own limit for a file. No answer of any kind is read beyond it."""
CONNECT_SECONDS, READ_SECONDS = 10, 60
"""A timeout that runs out after the request has left is a send in doubt, so these are long."""
WATCH_SECONDS = 0.5

_TOKEN = re.compile(r"([0-9]{1,18}):([A-Za-z0-9_-]{16,200})")
_STAND_IN = "TOKEN"
_ADVICE = r"Please use 'Bot\.|.*attribute `retry_after` will be of type"


class Api:
    """Entering it touches no network. It raises `InvalidToken` for what cannot be a token."""

    bot: Bot
    bot_id: int

    def __init__(self, settings: TelegramSettings, credentials: Credentials, pool: Pool | None = None) -> None:
        self._url, self._credentials, self._pool = settings.api_url, credentials, pool or Pool()
        self.may_have_left = False
        self.status: int | None = None
        """Of the answer to the latest request."""

    async def __aenter__(self) -> Self:
        token = _TOKEN.fullmatch((await self._credentials.get("bot_token") or "").strip())
        if token is None:
            raise InvalidToken
        self._key = self._url, token[0]
        kept: _Link | None = await self._pool.take(self._key)
        self._link = kept or _Link(self._url, await trust_for(self._url), token[1], token[2], self)
        self._link.api, self.bot, self.bot_id = self, self._link.bot, int(token[1])
        return self

    async def __aexit__(self, error: object, *_: object) -> None:
        await give_back(self._pool, self._key, self._link, is_sound=error is None)


class _Link(BaseRequest):
    """The SDK's requests go through aiohttp, which takes a quarter of the CPU that its own httpx does."""

    read_timeout = READ_SECONDS

    def __init__(self, url: str, trust: ssl.SSLContext, bot: str, secret: str, api: Api) -> None:
        self._bot, self._secret, self.api = bot, secret, api
        tracing = aiohttp.TraceConfig()
        tracing.on_connection_create_end.append(self._connected)
        tracing.on_connection_reuseconn.append(self._connected)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=trust, resolver=aiohttp.ThreadedResolver()),
            headers={"User-Agent": self.USER_AGENT, "Accept-Encoding": "identity"},
            auto_decompress=False,
            cookie_jar=aiohttp.DummyCookieJar(),
            trace_configs=[tracing],
        )
        warnings.filterwarnings("ignore", _ADVICE, PTBUserWarning)
        self.bot = Bot(_STAND_IN, f"{url}/bot", f"{url}/file/bot", self, get_updates_request=self)

    async def initialize(self) -> None:
        return

    async def shutdown(self) -> None:
        await self._session.close()

    aclose = shutdown

    async def do_request(
        self,
        url: str,
        method: str,
        request_data: RequestData | None = None,
        read_timeout: object = None,
        write_timeout: object = None,
        connect_timeout: object = None,
        pool_timeout: object = None,
    ) -> tuple[int, bytes]:
        self.api.may_have_left, self.api.status = False, None
        signed = url.replace(f"/bot{_STAND_IN}/", f"/bot{self._bot}:{self._secret}/", 1)
        seconds = read_timeout if isinstance(read_timeout, int | float) else READ_SECONDS
        connect = connect_timeout if isinstance(connect_timeout, int | float) else CONNECT_SECONDS
        timeout = aiohttp.ClientTimeout(connect=connect, sock_read=seconds)  # An upload has its sender's limit.
        body, headers = _encoded(request_data) if request_data else (None, {})
        try:
            async with self._session.request(
                method, signed, data=body, headers=headers, timeout=timeout, allow_redirects=False
            ) as response:
                self.api.status = response.status
                content = await read_at_most(_pieces(response), LARGEST_DOWNLOAD)
        except aiohttp.ClientConnectorCertificateError as error:
            failure, cause = NetworkError("the certificate is not trusted"), error.certificate_error
        except Exception as error:  # It may quote the URL, so it is raised without.
            failure, cause = NetworkError(type(error).__name__), None
        else:
            if not (method == "GET" and 200 <= response.status < 300):
                # A proxy's error page may quote the URL. The length is kept, since entities count characters.
                content = content.replace(self._secret.encode(), b"*" * len(self._secret))
            return response.status, content
        raise failure from cause

    async def _connected(self, *_: object) -> None:
        self.api.may_have_left = True


async def _pieces(response: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
    """aiohttp tells only the connection of a broken chunk. It stops timing then, and lets the body's reader wait."""
    protocol = response.connection.protocol if response.connection else None
    while not response.content.at_eof():
        try:
            async with asyncio.timeout(WATCH_SECONDS) as watch:
                piece = await response.content.readany()
        except TimeoutError:
            if not watch.expired() or protocol is None or protocol.exception():
                raise
        else:
            yield piece


def _encoded(data: RequestData) -> tuple[object, dict[str, str]]:
    if not data.contains_files:
        return data.url_encoded_parameters().encode(), {"Content-Type": "application/x-www-form-urlencoded"}
    # aiohttp would percent-encode a file's name.
    form = httpx.Request("POST", "/", data=data.json_parameters, files=data.multipart_data)
    return form.stream, {name: form.headers[name] for name in ("Content-Type", "Content-Length")}
