"""Post to Slack, one try for each part.

Slack deduplicates nothing. So a text carries a marker in its metadata, and a file's id is committed before it is
shared; finding either in history proves the send.
"""

import warnings
from collections.abc import Awaitable, Callable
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
from letterlock_connectors.slack import faults, files
from letterlock_connectors.slack.api import Api, connect
from letterlock_connectors.slack.buttons import blocks_of
from letterlock_connectors.slack.directory import known_bot
from letterlock_connectors.slack.faults import SlackFault
from letterlock_connectors.slack.ids import FILE_PREFIX, conversation_of, is_direct, is_user, key_of, root_of, ts_at
from letterlock_connectors.slack.settings import SlackSettings
from letterlock_connectors.support.stopping import unsent_if_cancelled

EVENT_TYPE = "letterlock_part"
"""With a dot in it, Slack would drop the metadata and only warn."""
REST_SECONDS = 1.0
SEARCH_BACK_SECONDS = 300.0
SEARCH_MESSAGES = 2000
STATUS = "is working on it…"
"""Slack puts the app's name before it."""

_GONE = ("message_not_found", "file_not_found", "file_deleted")
# Without these, Slack turns a bare `@channel` into a mention.
_AS_WRITTEN = {"parse": "none", "link_names": False}

# The method that the SDK advises instead needs an app that is declared as an agent.
warnings.filterwarnings("ignore", r"assistant\.threads\.setStatus is deprecated")


class SlackSender(KeepsConnections):
    def __init__(self, settings: SlackSettings, credentials: Credentials) -> None:
        self._settings, self._credentials = settings, credentials

    async def prepare(self, message: Outgoing, part: Part) -> Part | Deferred | Refused:
        """Find the direct chat of a user, whose id names no history to search, and upload a file."""
        payload = dict(part.payload)
        needs_room, needs_upload = is_user(_room(message, part)), "file" in payload and "file_id" not in payload
        if not (needs_room or needs_upload):
            return part
        try:
            # An upload goes to another host, and the connection to the API would lie idle meanwhile.
            async with connect(self._settings, self._credentials, None if needs_upload else self.pool) as api:
                if needs_room:
                    payload["room"] = (await api.call(api.web.conversations_open, users=message.to[0]))["channel"]["id"]
                if needs_upload:
                    payload["file_id"] = await files.upload(api, message.files[payload["file"]])
        except SlackFault as fault:
            return fault.unpublished()
        return replace(part, payload=payload)

    async def send(self, message: Outgoing, part: Part) -> Outcome:
        room, thread_ts = _room(message, part), message.context.get("thread_ts")

        async def share(api: Api) -> Accepted:
            shared = [{"id": part.payload["file_id"], "title": message.files[part.payload["file"]].filename or None}]
            await api.call(api.web.files_completeUploadExternal, files=shared, channel_id=room, thread_ts=thread_ts)
            return _accepted(message, part, room, None)

        async def post(api: Api) -> Accepted:
            answer = await api.call(
                api.web.chat_postMessage,
                channel=room,
                thread_ts=thread_ts,
                text=part.payload["text"],
                blocks=blocks_of(part) or None,
                metadata=_metadata(part),
                unfurl_links=False,
                unfurl_media=False,
                **_AS_WRITTEN,
            )
            if not isinstance(answer.get("ts"), str):
                raise faults.unanswered()
            return _accepted(message, part, answer.get("channel") or room, answer["ts"])

        return await self._once(share if "file" in part.payload else post)

    async def edit(self, message: Outgoing, part: Part, ids: tuple[str, ...]) -> Outcome:
        async def update(api: Api) -> Accepted:
            room, _, ts = ids[0].partition(":")
            text, blocks = part.payload["text"], blocks_of(part)  # An empty list removes the buttons that it had.
            await api.call(api.web.chat_update, channel=room, ts=ts, text=text, blocks=blocks, **_AS_WRITTEN)
            return Accepted(ids)

        return await self._once(update)

    async def remove(self, message: Outgoing, ids: tuple[str, ...]) -> Outcome:
        async def delete(api: Api) -> Accepted:
            for each in ids:
                room, _, name = each.partition(":")
                try:
                    if each.startswith(FILE_PREFIX):
                        await api.call(api.web.files_delete, file=name)
                    else:
                        await api.call(api.web.chat_delete, channel=room, ts=name)
                except SlackFault as fault:
                    if fault.reason not in _GONE:
                        raise
            return Accepted(ids)

        return await self._once(delete)

    async def reconcile(self, doubt: Doubt) -> Accepted | None:
        try:
            async with connect(self._settings, self._credentials, self.pool) as api:
                return await _search(api, doubt)
        except SlackFault:
            return None

    async def show_typing(self, to: tuple[str, ...], context: dict[str, Any]) -> None:
        await self._set_status(to[0], context, STATUS)

    async def clear_typing(self, to: tuple[str, ...], context: dict[str, Any]) -> None:
        await self._set_status(to[0], context, "")

    async def _set_status(self, room: str, context: dict[str, Any], status: str) -> None:
        if ts := context.get("thread_ts") or context.get("status_ts"):
            async with connect(self._settings, self._credentials, self.pool) as api:
                await api.call(api.web.assistant_threads_setStatus, channel_id=room, thread_ts=ts, status=status)

    async def _once(self, work: Callable[[Api], Awaitable[Accepted]]) -> Outcome:
        api: Api | None = None
        try:
            with unsent_if_cancelled(lambda: api is not None and api.has_connected):
                async with connect(self._settings, self._credentials, self.pool) as api:
                    return await work(api)
        except SlackFault as fault:
            return fault.outcome()


async def _search(api: Api, doubt: Doubt) -> Accepted | None:
    message, part, bot = doubt.message, doubt.part, await known_bot(api)
    room, thread_ts = _room(message, part), message.context.get("thread_ts")
    oldest = ts_at(min(doubt.began_at, message.at or doubt.began_at) - SEARCH_BACK_SECONDS)
    method = api.web.conversations_replies if thread_ts else api.web.conversations_history
    where: dict[str, Any] = {"channel": room, "oldest": oldest} | ({"ts": thread_ts} if thread_ts else {})
    searched = 0
    async for page in api.pages(method, patient=False, include_all_metadata=True, **where):
        for found in page["messages"]:
            # Anyone in the workspace can read a marker, and copy it.
            if bot.wrote(found.get("user"), found.get("bot_id")) and _is_part(found, part):
                return _accepted(message, part, room, found["ts"])
        if (searched := searched + len(page["messages"])) >= SEARCH_MESSAGES:
            break
    return None


def _is_part(found: dict[str, Any], part: Part) -> bool:
    if "file" in part.payload:
        return any(file.get("id") == part.payload.get("file_id", "") for file in found.get("files", ()))
    return bool(found.get("metadata", {}).get("event_payload") == _metadata(part)["event_payload"])


def _metadata(part: Part) -> dict[str, Any]:
    return {"event_type": EVENT_TYPE, "event_payload": {"marker": part.payload["marker"]}}


def _room(message: Outgoing, part: Part) -> str:
    return str(part.payload.get("room") or message.to[0])


def _accepted(message: Outgoing, part: Part, room: str, ts: str | None) -> Accepted:
    name = FILE_PREFIX + part.payload["file_id"] if "file" in part.payload else key_of(room, ts or "")
    thread = None
    if not message.context and (ts or is_direct(room)):
        thread = conversation_of(room, root_of(room, ts or "", None))
    return Accepted((name,), thread=thread, rest=REST_SECONDS)
