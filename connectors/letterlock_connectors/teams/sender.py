"""Make one attempt at one part.

Teams neither recognises a repeat nor lets a bot look a message up, so an attempt in doubt stays in doubt.
"""

import json
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import quote

import httpx
from microsoft_teams.api.activities import TypingActivityInput
from microsoft_teams.api.activities.message import MessageActivityInput
from microsoft_teams.api.clients.conversation import ConversationActivityClient
from microsoft_teams.api.models import Attachment

from letterlock_connectors.chat.buttons import buttons_of
from letterlock_connectors.contract import (
    Accepted,
    ChannelFault,
    Credentials,
    Deferred,
    KeepsConnections,
    Outcome,
    Outgoing,
    Part,
    Refused,
    Unknown,
)
from letterlock_connectors.support.reading import json_object
from letterlock_connectors.support.stopping import unsent_if_cancelled
from letterlock_connectors.teams import cards, login, places
from letterlock_connectors.teams.api import Api
from letterlock_connectors.teams.ids import ACTIVITY, activity_of, in_thread, key_of
from letterlock_connectors.teams.places import Place
from letterlock_connectors.teams.settings import TeamsSettings

REST_SECONDS = 0.5
"""Sixty messages in 30 seconds."""

_NOWHERE = Refused(
    "no_service_url",
    "Teams has not yet told the hub where this chat is. Have the app installed there, or the bot written to, first.",
)
_UNNAMED = Refused("message_unnamed", "Teams never gave this message's id, so it cannot be changed.")
_GONE = Refused("message_gone", "The message is no longer in the chat.")
_TOKEN_REFUSED = Deferred(
    "auth_failed",
    "Teams refused the bot's token. If this lasts, check that the Azure Bot has this app's id and tenant.",
    retry_after=10,
    whole_channel=True,
)

_LONGEST_WAIT = 3600
_CODE = re.compile(r"[A-Za-z ]{1,60}")
_CURES = {
    "BotNotInConversationRoster": "The app has been removed from this chat. Have it added again.",
    "ConversationBlockedByUser": "The bot is blocked in this chat.",
    "MessageWritesBlocked": "This person has blocked or removed the app.",
    "BotDisabledByAdmin": "The tenant's administrator has blocked the app.",
}
_SDK_ERRORS = (httpx.HTTPError, httpx.InvalidURL, ValueError, LookupError, AttributeError, TypeError)

Call = Callable[[ConversationActivityClient, str], Awaitable[object]]
"""It is given the conversation's id, fit for a URL."""


class TeamsSender(KeepsConnections):
    def __init__(self, settings: TeamsSettings, credentials: Credentials) -> None:
        self._settings, self._credentials = settings, credentials

    async def send(self, message: Outgoing, part: Part) -> Outcome:
        if (place := await self._place(message.to)) is None:
            return _NOWHERE
        conversation = _conversation(place, message.to, message.context)
        outcome = await self._try(place, conversation, lambda client, to: client.create(to, _text(part)))
        if not isinstance(outcome, Accepted):
            return outcome
        thread: str | None = conversation
        if place.is_channel and conversation == place.room:  # The post has begun a thread.
            thread = in_thread(conversation, outcome.ids[0]) if outcome.ids else None
        return Accepted(tuple(key_of(conversation, each) for each in outcome.ids), thread=thread, rest=REST_SECONDS)

    async def edit(self, message: Outgoing, part: Part, ids: tuple[str, ...]) -> Outcome:
        return await self._amend(message, ids, lambda client, to: client.update(to, _in_url(ids), _text(part)))

    async def remove(self, message: Outgoing, ids: tuple[str, ...]) -> Outcome:
        outcome = await self._amend(message, ids, lambda client, to: client.delete(to, _in_url(ids)))
        return Accepted(ids, rest=REST_SECONDS) if outcome == _GONE else outcome

    async def show_typing(self, to: tuple[str, ...], context: dict[str, Any]) -> None:
        # A channel shows no such sign.
        if (place := await self._place(to)) and not place.is_channel:
            await self._try(place, place.room, lambda client, to: client.create(to, TypingActivityInput()))

    async def _amend(self, message: Outgoing, ids: tuple[str, ...], call: Call) -> Outcome:
        if not ids:
            return _UNNAMED
        if (place := await self._place(message.to)) is None:
            return _NOWHERE
        outcome = await self._try(place, _conversation(place, message.to, message.context), call)
        return replace(outcome, ids=ids, rest=REST_SECONDS) if isinstance(outcome, Accepted) else outcome

    async def _place(self, to: tuple[str, ...]) -> Place | None:
        with unsent_if_cancelled(lambda: False):
            return await places.find(self._settings, self._credentials, to[0])

    async def _try(self, place: Place, conversation: str, call: Call) -> Outcome:
        api = Api(place.service_url, self.pool)
        try:
            with unsent_if_cancelled(lambda: api.may_have_left):
                token = await login.access_token(self._settings, self._credentials)
                async with api:
                    api.sdk.token = token
                    client = ConversationActivityClient(place.service_url, api.sdk)
                    # The SDK also raises for a success that has no body, so the outcome is read from the answer itself.
                    with suppress(*_SDK_ERRORS):
                        await call(client, quote(conversation, safe=""))
        except ChannelFault as fault:
            return Deferred(fault.reason, fault.detail, fault.retry_after, whole_channel=fault.retry_after is not None)
        if (outcome := _outcome_of(api)) == _TOKEN_REFUSED:
            await login.forget(self._credentials, token)
        return outcome


def _conversation(place: Place, to: tuple[str, ...], context: dict[str, Any]) -> str:
    if not place.is_channel:
        return place.room
    return in_thread(to[0], context["root"]) if "root" in context else to[0]


def _text(part: Part) -> MessageActivityInput:
    if "card" not in part.payload:
        return MessageActivityInput(text=part.payload["text"], text_format="markdown")
    blocks = json.loads(part.payload["card"])
    card = Attachment(content_type=cards.CONTENT_TYPE, content=cards.card_of(blocks, buttons_of(part)))
    return MessageActivityInput(attachments=[card], summary=cards.summary_of(blocks))


def _in_url(ids: tuple[str, ...]) -> str:
    return quote(activity_of(ids[0]), safe="")


def _outcome_of(api: Api) -> Outcome:
    """An `Accepted` holds the activity's bare id, if Teams gave one.

    Microsoft advises repeating after a 5xx, but such a post may have been delivered.
    """
    if (answer := api.answer) is None:
        if api.may_have_left:
            return _doubt("no_answer", "did not answer")
        return Deferred("connect_failed", "Teams could not be reached. If this lasts, check the network.")
    status = answer.status_code
    if answer.is_success:
        return _accepted(answer)
    if status == 401:
        return _TOKEN_REFUSED
    if status == 429:
        wait = answer.headers.get("retry-after", "")
        seconds = min(int(wait), _LONGEST_WAIT) if re.fullmatch(r"[0-9]{1,9}", wait) else None
        return Deferred("throttled", "Teams asks the bot to slow down.", seconds)
    if status == 412:
        return Deferred("busy", "Teams was changing this conversation at the same time.")
    if status in (400, 403, 404, 405, 413):
        return _refused(answer)
    return _doubt("provider_error", f"answered with status {status}")


def _accepted(answer: httpx.Response) -> Accepted | Unknown:
    match json_object(answer.content) if answer.content else {}:
        case {"id": str(name)} if ACTIVITY.fullmatch(name):
            return Accepted((name,))
        case dict():
            return Accepted()
    return _doubt("provider_error", "gave an answer that could not be read")


def _refused(answer: httpx.Response) -> Refused:
    match json_object(answer.content):
        case {"error": {"code": "ActivityNotFoundInConversation"}}:
            return _GONE
        case {"error": {"code": str(code)}} if _CODE.fullmatch(code):
            detail = _CURES.get(code, f"Teams said: {code}.")
        case {"errorCode": 209}:  # This one names its code only in a text within.
            detail = _CURES["MessageWritesBlocked"]
        case _:
            detail = f"Teams answered with status {answer.status_code}."
    return Refused({403: "forbidden", 413: "too_large"}.get(answer.status_code, "message_refused"), detail)


def _doubt(reason: str, what: str) -> Unknown:
    return Unknown(reason, f"Teams {what}, and may have posted the message. Look in the chat.")
