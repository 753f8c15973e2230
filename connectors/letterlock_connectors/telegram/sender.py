"""Make one attempt at one part.

Telegram neither recognises a repeat nor lets a bot look a message up, so an attempt in doubt stays in doubt.
"""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from http import HTTPStatus
from typing import Any

from telegram import InputFile, LinkPreviewOptions, MessageEntity, ReplyParameters
from telegram.constants import ChatAction
from telegram.error import BadRequest, ChatMigrated, Forbidden, InvalidToken, RetryAfter, TelegramError

from letterlock_connectors.chat.buttons import buttons_of
from letterlock_connectors.contract import (
    Accepted,
    Credentials,
    Deferred,
    KeepsConnections,
    Outcome,
    Outgoing,
    Part,
    Refused,
    Unknown,
)
from letterlock_connectors.support.stopping import unsent_if_cancelled
from letterlock_connectors.support.text import one_line
from letterlock_connectors.telegram.api import Api
from letterlock_connectors.telegram.clicks import keyboard
from letterlock_connectors.telegram.faults import fault_of
from letterlock_connectors.telegram.keys import Key
from letterlock_connectors.telegram.settings import TelegramSettings

CHAT_REST_SECONDS = 1.0
GROUP_REST_SECONDS = 3.0
"""Twenty messages a minute."""

_NO_PREVIEW = LinkPreviewOptions(is_disabled=True)
_ALREADY_SO = ("message is not modified", "message to delete not found")


class TelegramSender(KeepsConnections):
    def __init__(self, settings: TelegramSettings, credentials: Credentials, *, total_seconds: float) -> None:
        self._settings, self._credentials, self._total_seconds = settings, credentials, total_seconds

    async def send(self, message: Outgoing, part: Part) -> Outcome:
        async def post(api: Api) -> Outcome:
            try:
                return await _post(api, int(message.to[0]), message, part)
            except ChatMigrated as moved:  # A refusal, so nothing is repeated.
                return await _post(api, moved.new_chat_id, message, part)

        return await self._try(post)

    async def edit(self, message: Outgoing, part: Part, ids: tuple[str, ...]) -> Outcome:
        async def change(api: Api, key: Key) -> object:
            return await api.bot.edit_message_text(chat_id=key.chat, message_id=key.message, **_text(part))

        return await self._try(partial(_amend, change, ids))

    async def remove(self, message: Outgoing, ids: tuple[str, ...]) -> Outcome:
        return await self._try(partial(_amend, lambda api, key: api.bot.delete_message(key.chat, key.message), ids))

    async def show_typing(self, to: tuple[str, ...], context: dict[str, Any]) -> None:
        async def show(api: Api) -> Outcome:
            await api.bot.send_chat_action(int(to[0]), ChatAction.TYPING, context.get("topic"))
            return Accepted()

        await self._try(show)

    async def _try(self, work: Callable[[Api], Awaitable[Outcome]]) -> Outcome:
        api = Api(self._settings, self._credentials, self.pool)
        try:
            with unsent_if_cancelled(lambda: api.may_have_left):
                async with api, asyncio.timeout(self._total_seconds):
                    return await work(api)
        except TelegramError as error:
            return _outcome_of(error, api)
        except TimeoutError:
            return _outcome_of(TelegramError("Timed out"), api)


async def _post(api: Api, chat: int, message: Outgoing, part: Part) -> Accepted:
    topic = message.context.get("topic")
    if part.is_text:
        answers = _answered(api, chat, message) if part.payload["first"] else None
        sent = await api.bot.send_message(chat, message_thread_id=topic, reply_parameters=answers, **_text(part))
    else:
        file = message.files[part.payload["file"]]
        document = InputFile(file.content, file.filename or "unnamed")
        sent = await api.bot.send_document(chat, document, message_thread_id=topic)
    # One that Telegram has put off has the number 0.
    ids = (str(Key(api.bot_id, chat, sent.message_id)),) if sent.message_id else ()
    return Accepted(ids, rest=_rest(chat))


def _text(part: Part) -> dict[str, Any]:
    return {
        "text": part.payload["text"],
        "entities": MessageEntity.de_list(part.payload["entities"]) or None,
        "link_preview_options": _NO_PREVIEW,
        "reply_markup": keyboard(buttons_of(part)),  # An edit that has none removes them.
    }


def _answered(api: Api, chat: int, message: Outgoing) -> ReplyParameters | None:
    """Under another bot, or in a group that has moved, the number would be that of some other message."""
    key = Key.parse(message.context["answers"]) if "answers" in message.context else None
    if key is None or (key.bot, key.chat) != (api.bot_id, chat):
        return None
    return ReplyParameters(key.message, allow_sending_without_reply=True)


async def _amend(change: Callable[[Api, Key], Awaitable[object]], ids: tuple[str, ...], api: Api) -> Outcome:
    if not ids:
        return Refused("message_unnamed", "Telegram never gave this message's number. Change it in Telegram.")
    key = Key.parse(ids[0])
    if key.bot != api.bot_id:
        return Refused("other_bot", "This was sent by the bot that the channel had before its token was changed.")
    try:
        await change(api, key)
    except BadRequest as error:
        if not error.message.lower().startswith(_ALREADY_SO):
            raise
    return Accepted(ids, rest=_rest(key.chat))


def _rest(chat: int) -> float:
    return GROUP_REST_SECONDS if chat < 0 else CHAT_REST_SECONDS


def _outcome_of(error: TelegramError, api: Api) -> Outcome:
    fault = fault_of(error)
    if isinstance(error, InvalidToken):
        return Deferred(fault.reason, fault.detail, fault.retry_after, whole_channel=True)
    if isinstance(error, RetryAfter) or api.status == HTTPStatus.TOO_MANY_REQUESTS:
        return Deferred("throttled", "Telegram asks the bot to slow down.", fault.retry_after)
    if isinstance(error, Forbidden | BadRequest | ChatMigrated):
        reason = "forbidden" if isinstance(error, Forbidden) else "message_refused"
        return Refused(reason, f"Telegram said: {one_line(error.message)[:200]}")
    if api.status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
        return Refused("too_large", "Telegram does not take a file of this size.")
    if not api.may_have_left:
        return Deferred("connect_failed", fault.detail)
    reason = "provider_error" if api.status else "no_answer"
    what = f"answered with status {api.status}" if api.status else "did not answer"
    return Unknown(reason, f"Telegram {what}, and may have posted the message. Look in the chat.")
