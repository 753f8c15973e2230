"""Telegram as a kind of channel. Importing it loads no SDK."""

import re

from letterlock_connectors.chat.buttons import MOST_BUTTONS, with_buttons
from letterlock_connectors.chat.kind import ChatKind, chat_limits
from letterlock_connectors.contract import Check, Credentials, Outgoing, Part, Receiver, Sender, Sink
from letterlock_connectors.support.patterns import of_ids
from letterlock_connectors.telegram.dialect import TelegramDialect
from letterlock_connectors.telegram.settings import GUIDE, TelegramSettings

_CHAT_ID = re.compile(r"-?[1-9][0-9]{0,17}")


class TelegramKind(ChatKind):
    name = "telegram"
    contract = 1
    settings = TelegramSettings
    guide = GUIDE
    secrets = frozenset({"bot_token"})
    dialect = TelegramDialect()
    limits = chat_limits(
        has_global_ids=True,
        send_seconds=180,
        attachment_bytes=50 * 10**6,
        typing_seconds=4,  # The sign lasts for five.
        buttons=MOST_BUTTONS,
    )

    def check_secrets(self, settings: TelegramSettings, names: frozenset[str]) -> None:
        if "bot_token" not in names:
            raise ValueError("set the `bot_token` secret to the token that @BotFather gave")

    def recipient(self, text: str) -> str:
        if not _CHAT_ID.fullmatch(chat := text.strip()):
            raise ValueError("give a chat's numeric id, not its @name; a group's starts with a minus")
        return chat

    def patterns(self, text: str) -> list[str]:
        return of_ids(text, _CHAT_ID.pattern, "give the numeric id of a Telegram user or group")

    def thread_of(self, to: tuple[str, ...]) -> str:
        if len(to) != 1:
            raise ValueError("a Telegram message goes to exactly one chat")
        return to[0]

    def person_of(self, to: tuple[str, ...]) -> str | None:
        return to[0] if to[0].isdigit() else None

    def split(self, settings: TelegramSettings, message: Outgoing) -> list[Part]:
        texts = [
            {"text": piece.text, "entities": list(piece.entities), "first": number == 0}
            for number, piece in enumerate(self.pieces_of(message))
        ]
        files = [Part({"file": number}, is_text=False) for number in range(len(message.files))]
        return [*map(Part, with_buttons(texts, message)), *files]

    def sender(self, settings: TelegramSettings, credentials: Credentials) -> Sender:
        from letterlock_connectors.telegram.sender import TelegramSender

        # The sender gives up first, since only it knows whether the request had begun to leave.
        return TelegramSender(settings, credentials, total_seconds=self.limits.send_seconds - 10)

    def beyond_catch_up(self, settings: TelegramSettings) -> str:
        return "the messages that it had fetched, since Telegram has no history for bots"

    def receiver(self, settings: TelegramSettings, credentials: Credentials, sink: Sink) -> Receiver:
        from letterlock_connectors.telegram.receiver import TelegramReceiver

        return TelegramReceiver(settings, credentials, sink)

    async def check(self, settings: TelegramSettings, credentials: Credentials) -> list[Check]:
        from letterlock_connectors.telegram.check import check_bot

        return await check_bot(settings, credentials)
