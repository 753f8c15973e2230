"""Discord as a kind of channel. Importing it does not load discord.py."""

import hashlib
from typing import Any

from letterlock_connectors.chat.buttons import MOST_BUTTONS, with_buttons
from letterlock_connectors.chat.kind import ChatKind, chat_limits
from letterlock_connectors.contract import Check, Credentials, Outgoing, Part, Receiver, Sender, Sink
from letterlock_connectors.discord import snowflakes
from letterlock_connectors.discord.dialect import DiscordDialect
from letterlock_connectors.discord.settings import GUIDE, DiscordSettings
from letterlock_connectors.discord.snowflakes import USER
from letterlock_connectors.support.patterns import of_ids

_FILES_PER_MESSAGE = 10
_NONCE_CHARACTERS = 25


class DiscordKind(ChatKind):
    name = "discord"
    contract = 1
    settings = DiscordSettings
    guide = GUIDE
    secrets = frozenset({"bot_token"})
    dialect = DiscordDialect()
    limits = chat_limits(
        has_global_ids=True,
        send_seconds=60,
        attachment_bytes=10 * 2**20,
        typing_seconds=8,
        longest_backoff=300,  # At most 320 starts a day, of the 1,000 logins that Discord allows.
        buttons=MOST_BUTTONS,
    )

    def check_secrets(self, settings: DiscordSettings, names: frozenset[str]) -> None:
        if "bot_token" not in names:
            raise ValueError("set the `bot_token` secret, from the Bot page of Discord's Developer Portal")

    def recipient(self, text: str) -> str:
        try:
            snowflakes.checked(text.strip().removeprefix(USER))
        except ValueError:
            raise ValueError("give the id of a Discord channel or thread, or `user:ID` for a direct chat") from None
        return text.strip()

    def patterns(self, text: str) -> list[str]:
        cure = "give the numeric id of a Discord user or channel"
        return of_ids(text, r"[1-9][0-9]{0,19}", cure, rf"<(?:@!?|#)(\d+)>|{USER}(\d+)")

    def thread_of(self, to: tuple[str, ...]) -> str | None:
        if len(to) != 1:
            raise ValueError("a Discord message goes to one channel or one user")
        return None if to[0].startswith(USER) else to[0]

    def person_of(self, to: tuple[str, ...]) -> str | None:
        return to[0].removeprefix(USER) if to[0].startswith(USER) else None

    def context_after(self, message: Outgoing, ids: tuple[str, ...]) -> dict[str, Any]:
        return {}

    def split(self, settings: DiscordSettings, message: Outgoing) -> list[Part]:
        payloads = with_buttons([{"text": piece.text} for piece in self.pieces_of(message)], message)
        numbers = list(range(len(message.files)))
        payloads += [{"files": numbers[at : at + _FILES_PER_MESSAGE]} for at in numbers[::_FILES_PER_MESSAGE]]
        if payloads and "answers" in message.context:
            payloads[0]["answers"] = message.context["answers"]
        return [
            Part({**payload, "nonce": _nonce(message, number, payload)}, is_text="text" in payload)
            for number, payload in enumerate(payloads)
        ]

    def sender(self, settings: DiscordSettings, credentials: Credentials) -> Sender:
        from letterlock_connectors.discord.sender import DiscordSender

        # The sender gives up first, since only it knows whether the request had begun to leave.
        return DiscordSender(settings, credentials, seconds=self.limits.send_seconds - 10)

    def beyond_catch_up(self, settings: DiscordSettings) -> str:
        return "direct messages from people who had never written, since a bot cannot list its direct chats"

    def receiver(self, settings: DiscordSettings, credentials: Credentials, sink: Sink) -> Receiver:
        from letterlock_connectors.discord.receiver import DiscordReceiver

        return DiscordReceiver(settings, credentials, sink)

    async def check(self, settings: DiscordSettings, credentials: Credentials) -> list[Check]:
        from letterlock_connectors.discord.check import check

        return await check(settings, credentials)


def _nonce(message: Outgoing, number: int, payload: dict[str, Any]) -> str:
    """The same on every attempt. It covers the content, since an edit may put a new part where another was."""
    return hashlib.sha256(ascii((message.id, number, payload)).encode()).hexdigest()[:_NONCE_CHARACTERS]
