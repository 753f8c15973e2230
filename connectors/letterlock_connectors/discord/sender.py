"""Try one part once, and say what became of it.

Every attempt of a part carries the same nonce, by which Discord drops a repeat for a few minutes. After that only the
history can prove a send, and not finding the message there proves nothing.
"""

import io
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import discord
from discord.http import HTTPClient, handle_message_parameters

from letterlock_connectors.chat.buttons import buttons_of
from letterlock_connectors.contract import Accepted, Credentials, Doubt, KeepsConnections, Outcome, Outgoing, Part
from letterlock_connectors.discord import faults, snowflakes
from letterlock_connectors.discord.clicks import view_of
from letterlock_connectors.discord.rest import Json, Rejected, Rest, Unanswered, opened
from letterlock_connectors.discord.settings import DiscordSettings
from letterlock_connectors.discord.snowflakes import USER
from letterlock_connectors.support.stopping import unsent_if_cancelled

NONCE_SECONDS = 60.0
"""Discord promises "a few minutes", and the repeat itself may be slow."""
_CLOCK_SKEW = 10.0
_LATEST_ARRIVAL = 300.0
_PAGE, _PAGES = 100, 5


class DiscordSender(KeepsConnections):
    def __init__(self, settings: DiscordSettings, credentials: Credentials, *, seconds: float) -> None:
        self._settings, self._credentials, self._seconds = settings, credentials, seconds

    async def send(self, message: Outgoing, part: Part) -> Outcome:
        async def post(rest: Rest, channel: str) -> Accepted:
            try:
                created = await create(rest, channel, message, part)
            except Rejected as error:
                if error.code != faults.UNKNOWN_MESSAGE:
                    raise
                return Accepted(thread=channel)  # The nonce names a message that was sent, and deleted since.
            if not (isinstance(created, dict) and created.get("id")):
                raise Unanswered("NoMessageId")
            return Accepted((str(created["id"]),), thread=channel, rest=rest.rest)

        return await self._try(message.to, post)

    async def edit(self, message: Outgoing, part: Part, ids: tuple[str, ...]) -> Outcome:
        async def change(rest: Rest, channel: str) -> Accepted:
            if not ids:
                raise Rejected(404, faults.UNKNOWN_MESSAGE)
            await rewrite(rest, channel, ids[0], part)
            return Accepted(ids, rest=rest.rest)

        return await self._try(message.to, change)

    async def remove(self, message: Outgoing, ids: tuple[str, ...]) -> Outcome:
        async def delete(rest: Rest, channel: str) -> Accepted:
            for message_id in ids:
                try:
                    await rest.delete_message(channel, message_id)
                except Rejected as error:
                    if error.code not in (faults.UNKNOWN_MESSAGE, faults.UNKNOWN_CHANNEL):
                        raise
            return Accepted(ids, rest=rest.rest)

        return await self._try(message.to, delete)

    async def show_typing(self, to: tuple[str, ...], context: dict[str, Any]) -> None:
        with suppress(Rejected, Unanswered):
            async with opened(self._settings.api_url, self._credentials, self._seconds, self.pool) as rest:
                await rest.send_typing(await channel_of(rest, to))

    async def reconcile(self, doubt: Doubt) -> Accepted | None:
        if doubt.age < NONCE_SECONDS and isinstance(outcome := await self.send(doubt.message, doubt.part), Accepted):
            return outcome
        with suppress(Rejected, Unanswered):
            async with opened(self._settings.api_url, self._credentials, self._seconds, self.pool) as rest:
                return await _find(rest, await channel_of(rest, doubt.message.to), doubt)
        return None

    async def _try(self, to: tuple[str, ...], call: Callable[[Rest, str], Awaitable[Accepted]]) -> Outcome:
        calling: Rest | None = None

        def has_left() -> bool:
            return calling is not None and calling.has_left

        try:
            with unsent_if_cancelled(has_left):
                async with opened(self._settings.api_url, self._credentials, self._seconds, self.pool) as rest:
                    channel = await channel_of(rest, to)
                    calling = rest
                    return await call(rest, channel)
        except (Rejected, Unanswered) as error:
            return faults.of_send(error, has_left=has_left())


async def channel_of(http: HTTPClient, to: tuple[str, ...]) -> str:
    """Opening a direct chat shows nothing to its user, and gives the same id every time."""
    if to[0].startswith(USER):
        return str((await http.start_private_message(to[0].removeprefix(USER)))["id"])
    return to[0]


async def create(http: HTTPClient, channel: str, message: Outgoing, part: Part, *, as_reply: bool = True) -> Any:
    options = _quiet()
    if as_reply and "answers" in part.payload:
        options["message_reference"] = {"message_id": part.payload["answers"], "fail_if_not_exists": False}
    if view := view_of(buttons_of(part)):
        options["view"] = view
    if files := [message.files[number] for number in part.payload.get("files", ())]:
        options["files"] = [discord.File(io.BytesIO(file.content), file.filename or "file") for file in files]
    with handle_message_parameters(part.payload.get("text", ""), nonce=part.payload["nonce"], **options) as params:
        try:
            return await http.send_message(channel, params=params)
        except Rejected as error:
            if not (as_reply and error.code == faults.REPLY_NEEDS_HISTORY):
                raise
    return await create(http, channel, message, part, as_reply=False)


async def rewrite(http: HTTPClient, channel: str, message_id: str, part: Part) -> None:
    # A view of None removes the buttons that it had.
    with handle_message_parameters(part.payload["text"], view=view_of(buttons_of(part)), **_quiet()) as params:
        await http.edit_message(channel, message_id, params=params)


def _quiet() -> dict[str, Any]:
    """Notify nobody, and preview no link."""
    return {"allowed_mentions": discord.AllowedMentions.none(), "flags": discord.MessageFlags(suppress_embeds=True)}


async def _find(rest: Rest, channel: str, doubt: Doubt) -> Accepted | None:
    if any(_looks(rival) == _looks(doubt.part) for rival in doubt.rivals):
        return None
    us = (await rest.whoami())["id"]
    after = snowflakes.first_at(doubt.began_at - _CLOCK_SKEW)
    for _ in range(_PAGES):
        page: list[Any] = await rest.logs_from(channel, _PAGE, after=after)
        for found in sorted(page, key=lambda found: int(found["id"])):
            after = int(found["id"])
            if snowflakes.time_of(after) > doubt.began_at + _LATEST_ARRIVAL:
                return None
            if found["author"]["id"] == us and found["id"] not in doubt.claimed and _is_the_part(found, doubt):
                return Accepted((found["id"],), thread=channel)
        if len(page) < _PAGE:
            break
    return None


def _looks(part: Part) -> tuple[str, int]:
    return part.payload.get("text", "").strip(), len(part.payload.get("files", ()))


def _is_the_part(found: Json, doubt: Doubt) -> bool:
    """Files are told by their sizes, since Discord rewrites their names. It also trims text."""
    payload = doubt.part.payload
    sizes = [len(doubt.message.files[number].content) for number in payload.get("files", ())]
    return (
        found["content"] == payload.get("text", "").strip()
        and [file["size"] for file in found["attachments"]] == sizes
        and (found.get("message_reference") or {}).get("message_id") in (None, payload.get("answers"))
    )
