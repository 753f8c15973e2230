"""Take Slack's events and clicks through Bolt, over HTTP or the socket. An event gets 200 only once it is committed."""

import json
import re
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from typing import Any
from urllib.parse import unquote_plus

from slack_bolt import BoltResponse
from slack_bolt.async_app import AsyncAck, AsyncApp, AsyncBoltContext, AsyncBoltRequest
from slack_bolt.authorization import AuthorizeResult
from slack_bolt.middleware.async_middleware import AsyncMiddleware

from letterlock_connectors.chat.buttons import OURS, start
from letterlock_connectors.contract import Credentials, HookRequest, HookResponse, Sink
from letterlock_connectors.slack import clicks, wire
from letterlock_connectors.slack.api import SILENT, connect
from letterlock_connectors.slack.directory import known_bot
from letterlock_connectors.slack.reader import Reader
from letterlock_connectors.slack.settings import SlackSettings

_SIGNATURE = ("x-slack-signature", "x-slack-request-timestamp")
"""Bolt gets no other header, since an unsigned one can make it skip its listeners."""
_INTERACTION = "payload="
"""Over HTTP, an interaction is a form with this one field."""


class Events:
    """`commit` also gets what Bolt cannot route, so that it is kept as unreadable. What it raises is raised here."""

    def __init__(
        self,
        commit: Callable[[Any], Awaitable[None]],
        take_click: Callable[[Any], Coroutine[Any, Any, None]],
        signing_secret: str = "",
    ) -> None:
        self._commit, self._take_click = commit, take_click
        self._app = AsyncApp(
            name="letterlock",
            logger=SILENT,
            process_before_response=True,
            signing_secret=signing_secret,
            before_authorize=_NoteTrust(),
            authorize=_fixed_identity,
            ignoring_self_events_enabled=False,  # The echo of a send is proof that it went out.
            attaching_conversation_kwargs_enabled=False,
        )
        self._app.event(re.compile(".*"))(self._listen)
        self._app.block_action(re.compile(f"^{OURS}"))(self._listen_for_click)

    async def from_socket(self, payload: Any, *, is_event: bool = True) -> None:
        await self._dispatch(payload, "socket_mode", is_event=is_event)

    async def from_http(self, body: str, headers: Mapping[str, str]) -> BoltResponse:
        is_event = not body.startswith(_INTERACTION)
        try:
            payload = json.loads(body if is_event else unquote_plus(body.removeprefix(_INTERACTION)))
        except (ValueError, RecursionError):
            payload = {"ssl_check": "1"} if body.startswith("ssl_check=") else body
        signature = {name: headers.get(name, "") for name in _SIGNATURE}
        return await self._dispatch(payload, "http", body, signature, is_event=is_event)

    async def _dispatch(
        self, payload: Any, mode: str, body: str = "", headers: Any = None, *, is_event: bool
    ) -> BoltResponse:
        try:
            request = AsyncBoltRequest(body=payload if isinstance(payload, dict) else {}, mode="socket_mode")
        except (AttributeError, LookupError, TypeError, RecursionError):  # Bolt trusts the shape of an event.
            request = AsyncBoltRequest(body={}, mode="socket_mode")
        request.mode, request.raw_body = mode, body
        request.headers = {name: [value] for name, value in (headers or {}).items()}
        response = await self._app.async_dispatch(request)
        if failure := request.context.get("failure"):
            raise failure
        if response.status == 200:
            return response
        if not request.context.get("is_trusted"):
            return BoltResponse(status=401, body="The signature is wrong, or more than five minutes old.")
        if is_event:  # Any other interaction is not ours, and holds nothing that a person wrote.
            await self._commit(payload)
        return BoltResponse(status=200)

    async def _listen(self, body: dict[str, Any], context: AsyncBoltContext) -> None:
        try:
            await self._commit(body)
        except Exception as error:
            context["failure"] = error  # Bolt would swallow it.
            raise

    async def _listen_for_click(self, body: dict[str, Any], context: AsyncBoltContext, ack: AsyncAck) -> None:
        work = await start(self._take_click(body), clicks.ACKNOWLEDGE_SECONDS)
        if work.done():
            context["failure"] = work.exception()
        await ack()


async def take_hook(
    settings: SlackSettings, credentials: Credentials, sink: Sink, request: HookRequest
) -> HookResponse:
    """Nothing is stored before its signature is checked, or answered before it is stored."""

    async def commit(payload: Any) -> None:
        async with connect(settings, credentials) as api:
            reader = Reader(api, await known_bot(api), sink)
            if isinstance(payload, str):
                await reader.unreadable(wire.without_tokens(payload).encode(errors="replace"))
            else:
                await reader.event(payload)

    async def take_click(payload: Any) -> None:
        async with connect(settings, credentials) as api:
            await clicks.take(api, sink, payload)

    if not (secret := (await credentials.get("signing_secret") or "").strip()):
        return HookResponse(401, b"This channel has no signing secret.")
    answer = await Events(commit, take_click, secret).from_http(request.body.decode(errors="replace"), request.headers)
    return HookResponse(answer.status, answer.body.encode(), answer.first_headers()["content-type"])


class _NoteTrust(AsyncMiddleware):
    """Bolt runs this once the signature is checked. A plain function would first have the event taken apart."""

    async def async_process(
        self, *, req: AsyncBoltRequest, resp: BoltResponse, next: Callable[[], Awaitable[BoltResponse]]
    ) -> BoltResponse:
        req.context["is_trusted"] = True
        return await next()


async def _fixed_identity() -> AuthorizeResult:
    """A channel is one installation, and its listener uses none of Bolt's clients."""
    return AuthorizeResult(enterprise_id=None, team_id=None)
