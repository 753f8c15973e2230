"""Read from Slack's history what no event brought: in every room that the bot is in, and in their threads.

History does not show deletions or when a reaction came. A thread is found by its root, so one whose root is older
than the look-back is read only if an event has shown it. After a long downtime that is a gap.
"""

import asyncio
import time
from typing import Any

from connectors.contract import ChannelFault, Cursor, Sink
from connectors.durations import DAY
from connectors.slack import cursors, faults
from connectors.slack.api import Api
from connectors.slack.faults import SlackFault
from connectors.slack.ids import exactly, ts_at
from connectors.slack.reader import Reader
from connectors.slack.wire import TS

LOOK_BACK_SECONDS = 7 * DAY
LOOK_BACK_MESSAGES = 1000
FOLLOW_SECONDS = 30 * DAY
RETRY_SECONDS = 360
"""How long Slack goes on offering an event."""
SKEW_SECONDS = 300
"""How far Slack's clock may be from ours."""
MOST_UNREAD = 5000
"""History comes newest first, so a room's unread messages are all held before the first is stored."""
ROOM_TYPES = "public_channel,private_channel,mpim,im"


class History:
    def __init__(self, api: Api, reader: Reader, sink: Sink) -> None:
        self._api, self._reader, self._sink = api, reader, sink
        self._caught_up: set[str] = set()
        """The rooms that have been read since this receiver started. Events cover their threads from then on."""

    async def catch_up(self) -> None:
        """Read every room. A room that fails holds up no other, and its fault is raised at the end."""
        failure = None
        for room in await self._rooms():
            try:
                await self._read_room(room)
            except SlackFault as fault:
                failure = fault
        if failure:
            raise failure

    async def between(
        self, room: str, root: str | None, after: str, before: str, *, seconds: float
    ) -> list[dict[str, Any]]:
        """What one conversation may have missed before a live message, oldest first. Only Slack is held to the time."""
        position = await self._sink.position(cursors.room(room)) or await self._first_position()
        read = position if root is None else await self._sink.position(cursors.thread(room, root)) or {}
        after = max(after, read.get("ts", "0"), position["start"], key=exactly)
        try:
            async with asyncio.timeout(seconds):
                if root is None:
                    method = self._api.web.conversations_history
                    pages = self._api.pages(method, patient=False, channel=room, oldest=after, latest=before)
                    found = [message async for page in pages for message in page["messages"]]
                else:
                    found = await self._thread(room, root, after, patient=False)
        except TimeoutError:
            raise faults.unanswered() from None
        missed = [each for each in found if exactly(after) < exactly(_ts(each)) < exactly(before)]
        return sorted(missed, key=lambda each: exactly(_ts(each)))

    async def _rooms(self) -> list[str]:
        began = time.time()
        pages = self._api.pages(self._api.web.users_conversations, patient=True, types=ROOM_TYPES)
        rooms = [room["id"] async for page in pages for room in page["channels"]]
        known = set(await cursors.under(self._sink, cursors.room()))
        first = await self._first_position()
        for room in set(rooms) - known:
            await self._sink.advance(Cursor(cursors.room(room), first))
        for room in known - set(rooms):
            await self._gap("room_left", f"The bot is no longer in {room}, so its last messages there cannot be read.")
            for root in await cursors.under(self._sink, cursors.thread(room)):
                await self._sink.drop(cursors.thread(room, root))
            await self._sink.drop(cursors.room(room))
        await self._sink.advance(Cursor(cursors.LISTED, {"at": began}))
        return rooms

    async def _first_position(self) -> dict[str, Any]:
        """A room that the last listing lacked was joined since, and what it said before is not for the bot."""
        listed = await self._sink.position(cursors.LISTED)
        start = max(self._sink.since, listed["at"] - SKEW_SECONDS if listed else 0)
        return {"start": ts_at(start), "ts": ts_at(start), "at": start}

    async def _read_room(self, room: str) -> None:
        name, began = cursors.room(room), time.time()
        position = await self._sink.position(name) or await self._first_position()
        try:
            messages = await self._recent(room, position)
        except SlackFault as fault:
            if fault.nature != "refused":
                raise
            if not position.get("refused"):
                detail = f"The history of {room} cannot be read. {fault.detail}"
                await self._gap("history_refused", detail, Cursor(name, position | {"refused": True}))
            return
        start, read = exactly(position["start"]), exactly(position["ts"])
        for message in messages:
            is_edited = float(_ts(message.get("edited"))) > position["at"] - SKEW_SECONDS
            if (at := exactly(_ts(message))) > read or (at > start and is_edited) or not at:
                await self._reader.past(room, message)
        await self._read_threads(room, messages, position["start"])
        if room not in self._caught_up and began - position["at"] > RETRY_SECONDS:
            await self._report_unread_threads(room, messages, position)
        self._caught_up.add(room)
        newest = max([position["ts"], *map(_ts, messages)], key=exactly)
        await self._sink.advance(Cursor(name, {"start": position["start"], "ts": newest, "at": began}))

    async def _report_unread_threads(self, room: str, messages: list[dict[str, Any]], position: dict[str, Any]) -> None:
        """Any message from before the look-back may have become a thread while no event could come."""
        before = _ts(messages[0]) if messages else ts_at(position["at"] - LOOK_BACK_SECONDS)
        older = await self._api.call(self._api.web.conversations_history, channel=room, latest=before, limit=1)
        if older["messages"]:
            detail = f"Replies to old messages in {room}, written while the hub was away, may be missing. Search Slack."
            await self._gap("old_threads", detail)

    async def _recent(self, room: str, position: dict[str, Any]) -> list[dict[str, Any]]:
        """Return, oldest first, what is unread and some way before it, where threads may have grown."""
        messages: list[dict[str, Any]] = []
        unread, oldest = 0, ts_at(position["at"] - LOOK_BACK_SECONDS)
        async for page in self._api.pages(
            self._api.web.conversations_history, patient=True, channel=room, oldest=oldest
        ):
            messages += page["messages"]
            unread += sum(exactly(_ts(each)) > exactly(position["ts"]) for each in page["messages"])
            if len(messages) - unread >= LOOK_BACK_MESSAGES:
                break
            if unread == len(messages) and (page.get("is_limited") or (unread >= MOST_UNREAD and page["has_more"])):
                detail = f"Only the newest {unread} of the messages missed in {room} could be read. See Slack itself."
                await self._gap("history_cut_short", detail)
                break
        return sorted(messages, key=lambda each: exactly(_ts(each)))

    async def _read_threads(self, room: str, messages: list[dict[str, Any]], start: str) -> None:
        prefix = cursors.thread(room)
        followed = {name.removeprefix(prefix): at for name, at in (await self._sink.positions(prefix)).items()}
        latest = {_ts(message): _ts(message, "latest_reply") for message in messages}
        for root in sorted(latest.keys() | followed.keys(), key=exactly):
            position, name = followed.get(root, {}), cursors.thread(room, root)
            read = position.get("ts", start)
            if root in latest and exactly(latest[root]) <= exactly(read):
                continue
            try:
                replies = [each for each in await self._thread(room, root, read, patient=True) if _ts(each) != root]
            except SlackFault as fault:
                if fault.nature != "refused":
                    raise
                if fault.reason != "thread_not_found" and not position.get("refused"):
                    detail = f"The thread {root} in {room} cannot be read. {fault.detail}"
                    refused = {"at": time.time()} | position | {"refused": True}
                    await self._gap("thread_refused", detail, Cursor(name, refused))
                replies = []
            for reply in replies:
                await self._reader.past(room, reply)
            if replies:
                await self._sink.advance(Cursor(name, {"ts": max(map(_ts, replies), key=exactly), "at": time.time()}))
            elif position and root not in latest and position["at"] < time.time() - FOLLOW_SECONDS:
                await self._sink.drop(name)

    async def _thread(self, room: str, root: str, after: str, *, patient: bool) -> list[dict[str, Any]]:
        """Slack gives the root too, whatever is asked for."""
        method = self._api.web.conversations_replies
        pages = self._api.pages(method, patient=patient, channel=room, ts=root, oldest=after)
        return sorted([each async for page in pages for each in page["messages"]], key=lambda each: exactly(_ts(each)))

    async def _gap(self, reason: str, detail: str, cursor: Cursor | None = None) -> None:
        await self._sink.gap(ChannelFault(reason, detail), cursor)


def _ts(holder: Any, field: str = "ts") -> str:
    """Return "0" for one that is missing or misshapen."""
    value = holder.get(field) if isinstance(holder, dict) else None
    return value if isinstance(value, str) and TS.fullmatch(value) else "0"
