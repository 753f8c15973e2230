"""Buttons under a message, and the answer to each press, which Discord wants within three seconds."""

import asyncio
from contextlib import suppress
from typing import Any

import discord
from discord.http import Route

from letterlock_connectors.chat.buttons import OURS, click_on, line_for, start
from letterlock_connectors.chat.runs import Run
from letterlock_connectors.contract import Button, Click, Sink
from letterlock_connectors.discord import snowflakes
from letterlock_connectors.discord.dialect import DiscordDialect
from letterlock_connectors.discord.directory import Place
from letterlock_connectors.discord.reading import MISSHAPEN, Reader
from letterlock_connectors.discord.rest import Json, Rejected, Rest, Unanswered

ACKNOWLEDGE_SECONDS = 2.0

_STYLES = {
    "plain": discord.ButtonStyle.secondary,
    "primary": discord.ButtonStyle.primary,
    "danger": discord.ButtonStyle.danger,
}
_WITH_A_LINE = discord.InteractionResponseType.channel_message.value
_SILENTLY = discord.InteractionResponseType.deferred_message_update.value
_PRIVATE = discord.MessageFlags(ephemeral=True, suppress_embeds=True).value


def view_of(buttons: list[Button]) -> discord.ui.View | None:
    if not buttons:
        return None
    view = discord.ui.View(timeout=None)
    for each in buttons:
        view.add_item(discord.ui.Button(label=each.label, custom_id=OURS + each.value, style=_STYLES[each.style]))
    return view


class Clicks:
    """Each press has a task of its own, so that it waits for no other event."""

    def __init__(self, rest: Rest, reader: Reader, sink: Sink) -> None:
        self._rest, self._reader, self._sink = rest, reader, sink
        self._presses: asyncio.Queue[tuple[Any, bool]] = asyncio.Queue()

    def put(self, data: Any, *, is_replayed: bool) -> None:
        self._presses.put_nowait((data, is_replayed))

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            while True:
                tasks.create_task(self._take(*await self._presses.get()))

    async def _take(self, data: Any, is_replayed: bool) -> None:
        try:
            if (click := await self._read(data)) is None:
                return
            where = {"id": data["id"], "app": snowflakes.checked(data["application_id"]), "token": str(data["token"])}
            callback = Route("POST", "/interactions/{id}/{token}/callback", **where)
        except MISSHAPEN:
            return
        with suppress(Rejected, Unanswered):
            if is_replayed:
                # Discord refuses this if it has told the clicker that the press failed. It must then have no effect.
                await self._rest.request(callback, json={"type": _SILENTLY})
                line = await line_for(self._sink, click)
            else:
                work = await start(line_for(self._sink, click), ACKNOWLEDGE_SECONDS)
                if work.done() and work.result():
                    await self._rest.request(callback, json={"type": _WITH_A_LINE, "data": _private(work.result())})
                    return
                await self._rest.request(callback, json={"type": _SILENTLY})
                line = await work
            if line:
                await self._rest.request(Route("POST", "/webhooks/{app}/{token}", **where), json=_private(line))

    async def _read(self, data: Json) -> Click | None:
        """Return None for a command, or a button of another program's."""
        if data["type"] != discord.InteractionType.component.value or not data["data"]["custom_id"].startswith(OURS):
            return None
        member, channel = data.get("member"), {**data["channel"], "guild_id": data.get("guild_id")}
        snowflakes.checked(channel["id"])
        author = member["user"] if member else data["user"]
        typed = {"id": data["message"]["id"], "type": 0, "content": "", "author": author, "member": member}
        said = await self._reader.read(typed, Place.of(channel))
        value = data["data"]["custom_id"].removeprefix(OURS)
        return click_on(said.message, value, snowflakes.checked(data["id"])) if said else None


def _private(line: str) -> Json:
    return {"content": DiscordDialect().render([Run(line)]).text, "flags": _PRIVATE, "allowed_mentions": {"parse": []}}
