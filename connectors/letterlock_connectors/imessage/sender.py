"""Try one part once, and say what became of it.

BlueBubbles recognises no repeat once a send has ended. So the database's newest row is noted before each attempt,
and only a later message with the same content can prove an attempt that is in doubt.
"""

import asyncio
import time
import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from letterlock_connectors.contract import (
    Accepted,
    Credentials,
    Deferred,
    Doubt,
    KeepsConnections,
    Outcome,
    Outgoing,
    Part,
    Refused,
)
from letterlock_connectors.imessage import faults, likeness, routing
from letterlock_connectors.imessage.api import Api, Failure, Rejected
from letterlock_connectors.imessage.files import name_for_sending
from letterlock_connectors.imessage.history import History, parsed
from letterlock_connectors.imessage.settings import IMessageSettings
from letterlock_connectors.imessage.wire import Message, Row
from letterlock_connectors.support.stopping import unsent_if_cancelled

_PREPARE_SECONDS, _SEND_SECONDS = 50.0, 150.0
"""Together less than the kind's limit: only the sender knows whether the request had begun to leave."""
_CLOCK_SKEW = 300.0
_LATEST_ARRIVAL = 1800.0
_AMEND_SECONDS = 60.0
_MINUTES_TO = {"edit": 15, "unsend": 2}


class IMessageSender(KeepsConnections):
    def __init__(self, settings: IMessageSettings, credentials: Credentials) -> None:
        self._settings, self._credentials = settings, credentials

    async def prepare(self, message: Outgoing, part: Part) -> Part | Deferred | Refused:
        if not (part.is_text or message.files[part.payload["file"]].content):
            return Refused("message_refused", "Messages does not send an empty file.")
        try:
            async with self._api() as api, asyncio.timeout(_PREPARE_SECONDS):
                route = await routing.route_to(History(api), message.to[0])
        except Failure as failure:
            return faults.unsent(failure)
        except TimeoutError:
            return faults.unsent(Failure())
        return route if isinstance(route, Refused) else replace(part, payload={**part.payload, **route})

    async def send(self, message: Outgoing, part: Part) -> Outcome:
        async def post(api: Api) -> Outcome:
            for chat in routing.guids_for(message.to[0], part.payload["chat"]):
                began = time.monotonic()
                try:
                    return _outcome_of(await _post(api, message, part, chat), part) or faults.in_doubt()
                except Rejected as error:
                    if isinstance(outcome := _outcome_of(error.data, part), Refused):
                        return outcome
                    by_script = part.payload["method"] == "apple-script"
                    if not (by_script and faults.is_script_refused(error, time.monotonic() - began)):
                        raise
            return faults.SCRIPT_FAILED

        return await self._try(post)

    async def reconcile(self, doubt: Doubt) -> Accepted | None:
        # A part that a restored hub had never tried has no row noted, and may have gone out at any time since.
        after = doubt.part.payload.get("after")
        earliest = doubt.began_at - (0 if after is None else _CLOCK_SKEW)
        latest = time.time() + _CLOCK_SKEW if after is None else doubt.began_at + _LATEST_ARRIVAL
        with suppress(Failure):
            async with self._api() as api:
                for found in await History(api).sent(doubt.message.to[0], after or 0, earliest):
                    if found.at <= latest and likeness.proves(found, doubt):
                        return Accepted((found.guid,))
        return None

    async def edit(self, message: Outgoing, part: Part, ids: tuple[str, ...]) -> Outcome:
        text = part.payload["text"]
        fields = {"editedMessage": text, "backwardsCompatibilityMessage": f"Edited to: {text}"}
        return await self._try(lambda api: _amend(api, ids, "edit", fields, lambda found: found.reads(text)))

    async def remove(self, message: Outgoing, ids: tuple[str, ...]) -> Outcome:
        return await self._try(lambda api: _amend(api, ids, "unsend", {}, lambda found: found.is_unsent))

    async def show_typing(self, to: tuple[str, ...], context: dict[str, Any]) -> None:
        if chat := context.get("typing_in"):
            with suppress(Failure):
                async with self._api() as api:
                    await api.post("chat", chat, "typing")

    def _api(self) -> Api:
        return Api(self._settings, self._credentials, self.pool)

    async def _try(self, work: Callable[[Api], Awaitable[Outcome]]) -> Outcome:
        api = self._api()
        try:
            with unsent_if_cancelled(lambda: api.may_have_left):
                async with api:
                    return await work(api)
        except Failure as failure:
            return faults.of_send(failure, has_left=api.may_have_left)


async def _post(api: Api, message: Outgoing, part: Part, chat: str) -> Any:
    payload = part.payload
    # By this the server refuses a second attempt while it is still busy with the first.
    temporary = uuid.uuid5(uuid.NAMESPACE_OID, ascii((message.id, payload.get("text"), payload.get("file"))))
    fields = {"chatGuid": chat, "method": payload["method"], "tempGuid": str(temporary)}
    if part.is_text:
        return await api.post("message", "text", seconds=_SEND_SECONDS, json={**fields, "message": payload["text"]})
    file = message.files[payload["file"]]
    name = name_for_sending(file)
    upload = {"attachment": (name, file.content, file.content_type)}
    return await api.post("message", "attachment", seconds=_SEND_SECONDS, data={**fields, "name": name}, files=upload)


def _outcome_of(fields: Any, part: Part) -> Accepted | Refused | None:
    """After AppleScript the server finds the message by its words, and may take an earlier one for it."""
    if (row := parsed(Row, fields)) is None or row.number <= part.payload["after"]:
        return None
    return Refused("not_delivered", faults.not_delivered(row.error)) if row.error else Accepted((row.guid,))


async def _amend(
    api: Api, ids: tuple[str, ...], verb: str, fields: dict[str, Any], is_done: Callable[[Message], bool]
) -> Outcome:
    """Edit or unsend, which takes the Private API. It looks at the message first, and so is safe to repeat.

    The server answers 200 even if Messages did nothing, so only the message that it returns shows success.
    """
    history, minutes = History(api), _MINUTES_TO[verb]
    message = parsed(Message, await history.named(ids[0])) if ids else None
    if message is None or not message.chats:
        return Refused(
            "message_not_found", "The hub cannot find this message on the Mac. Its reader may still have it."
        )
    if is_done(message):
        return Accepted(ids)
    if not (server := await history.server()).can_amend:
        detail = f"To {verb} a message, BlueBubbles needs its Private API, and macOS 13 or later."
        return Refused("private_api_needed", detail)
    if not message.is_imessage:
        return Refused("not_amendable", f"Messages cannot {verb} an SMS.")
    if time.time() - message.at > minutes * 60:
        return Refused("too_late", f"Messages can {verb} a message for only {minutes} minutes.")
    if not server.helper_connected:
        return faults.NO_HELPER
    answer = await api.post("message", message.guid, verb, seconds=_AMEND_SECONDS, json={**fields, "partIndex": 0})
    if (changed := parsed(Message, answer)) is None:
        return faults.in_doubt()
    if not is_done(changed):
        return Refused("not_amendable", f"Messages did not {verb} it. One message can be edited five times.")
    return Accepted(ids)
