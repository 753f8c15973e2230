"""The SDK's web client, made to try each call once, to log nothing, and to fail only with a `SlackFault`."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

import aiohttp
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from letterlock_connectors.contract import Credentials, Pool
from letterlock_connectors.slack import faults
from letterlock_connectors.slack.faults import SlackFault
from letterlock_connectors.slack.settings import SlackSettings
from letterlock_connectors.support.keeping import give_back

CALL_TIMEOUT = aiohttp.ClientTimeout(total=30, connect=10)
PAGE_SIZE = 200
LONG_PAGE = 999
"""The most that Slack gives of history in one call."""

# The SDK logs whole messages, and the socket's URL with its ticket when it cannot connect.
SILENT = logging.Logger("slack_sdk")
SILENT.disabled = True

Method = Callable[..., Awaitable[AsyncSlackResponse]]


class Api:
    def __init__(self, settings: SlackSettings, token: str) -> None:
        self.settings, self.token = settings, token
        self.has_connected = False
        """While this is false, nothing can have left."""
        trace = aiohttp.TraceConfig()
        trace.on_connection_create_end.append(self._note_connection)
        trace.on_connection_reuseconn.append(self._note_connection)
        self.session = aiohttp.ClientSession(timeout=CALL_TIMEOUT, trace_configs=[trace])
        # By default the SDK repeats a POST whose connection dropped, and so posts twice.
        self.web = AsyncWebClient(token, settings.api_url, session=self.session, retry_handlers=[], logger=SILENT)
        if settings.is_local:
            self.web.proxy = None  # The SDK takes one from the environment, whatever the host.

    async def call(self, method: Method, **arguments: Any) -> AsyncSlackResponse:
        try:
            return await method(**arguments)
        except SlackApiError as error:
            answer = error.response  # It is aiohttp's own response if the JSON was broken.
            status = getattr(answer, "status_code", None) or answer.status
            fault = faults.of_answer(status, answer.headers, getattr(answer, "data", None))
        except Exception:  # The SDK also trips over a body that is not an object.
            fault = faults.unanswered() if self.has_connected else faults.unreachable()
        raise fault

    async def pages(
        self, method: Method, *, patient: bool, limit: int = PAGE_SIZE, **arguments: Any
    ) -> AsyncIterator[AsyncSlackResponse]:
        """If `patient`, wait out a throttle and go on from the same page."""
        cursor = None
        while True:
            try:
                page = await self.call(method, cursor=cursor, limit=limit, **arguments)
            except SlackFault as fault:
                if not patient or fault.nature != "throttled":
                    raise
                await asyncio.sleep(fault.retry_after or 0)
                continue
            yield page
            if not (cursor := (page.get("response_metadata") or {}).get("next_cursor")):
                return

    async def aclose(self) -> None:
        await self.session.close()

    async def _note_connection(self, *_: object) -> None:
        self.has_connected = True


@asynccontextmanager
async def connect(settings: SlackSettings, credentials: Credentials, pool: Pool | None = None) -> AsyncIterator[Api]:
    token, pool = (await credentials.get("bot_token") or "").strip(), pool or Pool()
    if not (token.isascii() and token.isprintable()):
        raise faults.bad_token("bot_token")
    api: Api = await pool.take((settings, token)) or Api(settings, token)
    api.has_connected = is_sound = False
    try:
        yield api
        is_sound = True
    finally:
        await give_back(pool, (settings, token), api, is_sound=is_sound)
