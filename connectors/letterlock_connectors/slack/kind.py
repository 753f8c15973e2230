"""Slack as a kind of channel. Importing it loads no SDK."""

from typing import Any

from letterlock_connectors.chat.buttons import MOST_BUTTONS, with_buttons
from letterlock_connectors.chat.kind import ChatKind, chat_limits
from letterlock_connectors.contract import (
    Check,
    Credentials,
    HookRequest,
    HookResponse,
    Outgoing,
    Part,
    Receiver,
    Sender,
    Sink,
)
from letterlock_connectors.slack.buttons import SectionDialect
from letterlock_connectors.slack.dialect import SlackDialect
from letterlock_connectors.slack.ids import DESTINATION, FILE_PREFIX, SLACKBOT, is_direct, is_user, root_of
from letterlock_connectors.slack.settings import GUIDE, SlackSettings
from letterlock_connectors.support.patterns import of_ids


class SlackKind(ChatKind):
    name = "slack"
    contract = 1
    settings = SlackSettings
    guide = GUIDE
    secrets = frozenset({"bot_token", "app_token", "signing_secret"})
    dialect = SlackDialect()
    dialect_with_buttons = SectionDialect()
    limits = chat_limits(
        send_seconds=120,
        attachment_bytes=20 * 2**20,
        typing_seconds=30,  # The status line lasts for two minutes, but an interim reply ends it.
        buttons=MOST_BUTTONS,
    )

    def check_secrets(self, settings: SlackSettings, names: frozenset[str]) -> None:
        if "bot_token" not in names:
            raise ValueError("set the `bot_token` secret to the app's Bot User OAuth Token")
        if not names & {"app_token", "signing_secret"}:
            raise ValueError("set the `app_token` secret for Socket Mode, or `signing_secret` for events over HTTP")

    def recipient(self, text: str) -> str:
        if not DESTINATION.fullmatch(text := text.strip()):
            raise ValueError("give the id of a Slack channel or user, such as C0123456789, and not its name")
        return text

    def patterns(self, text: str) -> list[str]:
        cure = "give the id of a Slack user or channel, such as U0123456789"
        return of_ids(text, rf"(?=.*[0-9])[BCDGUW][A-Z0-9]{{2,30}}|{SLACKBOT}", cure, r"<[@#](\w+)(?:\|.*)?>")

    def thread_of(self, to: tuple[str, ...]) -> str | None:
        if len(to) != 1:
            raise ValueError("a Slack message goes to one channel or user")
        return to[0] if is_direct(to[0]) else None

    def person_of(self, to: tuple[str, ...]) -> str | None:
        return to[0] if is_user(to[0]) else None

    def context_after(self, message: Outgoing, ids: tuple[str, ...]) -> dict[str, Any]:
        if message.context or not ids or ids[0].startswith(FILE_PREFIX):
            return message.context
        room, _, ts = ids[0].partition(":")
        return {"thread_ts": root_of(room, ts, None)}

    def split(self, settings: SlackSettings, message: Outgoing) -> list[Part]:
        texts = [
            {"text": piece.text, "marker": f"{message.id}-{number}"}
            | ({"elements": list(piece.entities)} if piece.entities else {})
            for number, piece in enumerate(self.pieces_of(message), 1)
        ]
        files = [Part({"file": index}, is_text=False) for index in range(len(message.files))]
        return [*map(Part, with_buttons(texts, message)), *files]

    def sender(self, settings: SlackSettings, credentials: Credentials) -> Sender:
        from letterlock_connectors.slack.sender import SlackSender

        return SlackSender(settings, credentials)

    def receiver(self, settings: SlackSettings, credentials: Credentials, sink: Sink) -> Receiver:
        from letterlock_connectors.slack.receiver import SlackReceiver

        return SlackReceiver(settings, credentials, sink)

    async def hook(
        self, settings: SlackSettings, credentials: Credentials, sink: Sink, request: HookRequest
    ) -> HookResponse:
        from letterlock_connectors.slack.events import take_hook

        return await take_hook(settings, credentials, sink, request)

    async def check(self, settings: SlackSettings, credentials: Credentials) -> list[Check]:
        from letterlock_connectors.slack.check import check_app

        return await check_app(settings, credentials)
