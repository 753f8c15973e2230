"""Take an activity. Nothing is read before its token is checked, or answered before it is stored."""

import json
from functools import partial
from typing import Any

import structlog

from letterlock_connectors.chat.buttons import line_for, start
from letterlock_connectors.chat.events import store
from letterlock_connectors.chat.urls import checked_url
from letterlock_connectors.contract import ChannelFault, HookRequest, HookResponse, Sink
from letterlock_connectors.support.text import storable_json
from letterlock_connectors.teams import activities, endpoint, files, places
from letterlock_connectors.teams.keys import TEAMS
from letterlock_connectors.teams.settings import TeamsSettings
from letterlock_connectors.teams.signature import Unsigned, signed_service_url

log = structlog.get_logger(__name__)

ANSWER_SECONDS = 8.0
"""After about ten, Teams tells the clicker that the press has failed."""
STILL_WORKING = "This is taking longer than usual. If nothing changes, please try again."


async def take_hook(settings: TeamsSettings, sink: Sink, request: HookRequest) -> HookResponse:
    if answer := endpoint.echo(settings, request):
        return answer
    try:
        service_url = await signed_service_url(settings, request.headers.get("authorization", ""))
    except Unsigned as error:
        return _refusal(settings, 401, str(error))
    except ChannelFault as fault:
        return _refusal(settings, 503, fault.detail)
    if (activity := _parsed(request.body)) is None:
        return _refusal(settings, 400, "The body is not an activity.")
    if str(activity.get("serviceUrl")).rstrip("/") != service_url:
        return _refusal(settings, 401, "The activity's serviceUrl is not the one that its token names.")
    if why := _why_foreign(settings, activity, service_url):
        return _refusal(settings, 403, why)
    if found := activities.place_of(activity, service_url):
        await places.note(settings, sink, *found)
    if activities.is_card_action(activity):
        await endpoint.heard_at(sink, request.url)  # First, since an error must mean that the press did nothing.
        return await _answer_card(sink, activity)
    for event in activities.read(activity):
        await store(sink, event, partial(files.with_files, service_url))
    await endpoint.heard_at(sink, request.url)
    return HookResponse(200)


async def _answer_card(sink: Sink, activity: dict[str, Any]) -> HookResponse:
    line = ""
    if click := activities.read_click(activity):
        work = await start(line_for(sink, click), ANSWER_SECONDS)
        line = work.result() if work.done() else STILL_WORKING
    answer = {"statusCode": 200, "type": "application/vnd.microsoft.activity.message", "value": line}
    return HookResponse(200, json.dumps(answer).encode(), "application/json")


def _parsed(body: bytes) -> dict[str, Any] | None:
    try:
        activity = json.loads(storable_json(json.loads(body)))
    except (ValueError, RecursionError):
        return None
    return activity if isinstance(activity, dict) else None


def _why_foreign(settings: TeamsSettings, activity: dict[str, Any], service_url: str) -> str | None:
    # The same keys sign for Web Chat, whose users say for themselves who they are.
    if activity.get("channelId") != TEAMS:
        return "The activity does not come from Teams."
    if activities.tenants_of(activity) != {settings.tenant_id}:
        return "The activity's tenant is not the channel's `tenant_id`."
    try:
        checked_url(service_url)
    except ValueError:
        return "The activity's serviceUrl is not one that a token may be sent to."
    return None


def _refusal(settings: TeamsSettings, status: int, why: str) -> HookResponse:
    # Teams shows its answer to nobody, so the log is the only sign of a wrong setting.
    log.info("teams.activity_refused", client_id=settings.client_id, status=status, why=why)
    return HookResponse(status, why.encode())
