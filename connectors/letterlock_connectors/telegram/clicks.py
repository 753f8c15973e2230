"""Buttons under a message, and the answer to each press."""

import asyncio
from contextlib import suppress
from typing import Any

from telegram import Bot, InlineKeyboardButton, InlineKeyboardMarkup, User
from telegram.error import TelegramError

from letterlock_connectors.chat.buttons import line_for
from letterlock_connectors.contract import Button, Sink
from letterlock_connectors.telegram import updates

GONE = "This button no longer works."

_ROW_CHARACTERS = 30
"""A phone shows about so many in a row of buttons, and cuts off the rest."""
_MOST_IN_A_ROW = 3
_LONGEST_TOAST = 60
"""A longer line would vanish before it is read, so it is shown as an alert."""
_ANSWER_SECONDS = 5


def keyboard(buttons: list[Button]) -> InlineKeyboardMarkup | None:
    if not buttons:
        return None
    keys = [
        InlineKeyboardButton(each.label, callback_data=each.value, style=None if each.style == "plain" else each.style)
        for each in buttons
    ]
    width = min(max(_ROW_CHARACTERS // max(len(each.label) for each in buttons), 1), _MOST_IN_A_ROW)
    return InlineKeyboardMarkup([keys[at : at + width] for at in range(0, len(keys), width)])


class Clicks:
    def __init__(self, bot: Bot, me: User, sink: Sink) -> None:
        self._bot, self._me, self._sink = bot, me, sink
        self._answers: dict[int, asyncio.Task[None]] = {}
        """By update. A press that is answered ahead of its turn comes again in its turn."""

    def begin(self, update: dict[str, Any]) -> None:
        if "callback_query" in update and update["update_id"] not in self._answers:
            self._answers[update["update_id"]] = asyncio.create_task(self._answer(update["callback_query"]))

    async def take(self, update: dict[str, Any]) -> None:
        """Return once the update may be confirmed, if it is a press."""
        self.begin(update)
        if answer := self._answers.get(update["update_id"]):
            await answer

    def forget(self, batch: list[dict[str, Any]]) -> None:
        """Call it once no poll can bring these again."""
        for update in batch:
            self._answers.pop(update["update_id"], None)

    def cancel(self) -> None:
        for answer in self._answers.values():
            answer.cancel()

    async def _answer(self, query: Any) -> None:
        click = updates.read_click(query, self._me)
        line = await line_for(self._sink, click) if click else GONE
        with suppress(TelegramError, KeyError, TypeError):
            await self._bot.answer_callback_query(
                query["id"],
                line or None,
                show_alert=len(line) > _LONGEST_TOAST,
                connect_timeout=_ANSWER_SECONDS,
                read_timeout=_ANSWER_SECONDS,
            )
