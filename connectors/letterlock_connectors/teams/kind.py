"""Microsoft Teams as a kind of channel. Importing it loads no SDK."""

from collections.abc import Mapping
from importlib.metadata import PackageNotFoundError, distribution
from typing import Any

from letterlock_connectors.chat.buttons import MOST_BUTTONS, with_buttons
from letterlock_connectors.chat.kind import ChatKind, chat_limits
from letterlock_connectors.contract import (
    Check,
    Credentials,
    HookRequest,
    HookResponse,
    NotInstalled,
    Outgoing,
    Part,
    Receiver,
    Sender,
    Sink,
)
from letterlock_connectors.support.patterns import of_ids
from letterlock_connectors.teams.cards import CardDialect
from letterlock_connectors.teams.dialect import TeamsDialect
from letterlock_connectors.teams.ids import CONVERSATION, PERSON, activity_of, may_be_channel
from letterlock_connectors.teams.settings import GUIDE, TeamsSettings


class TeamsKind(ChatKind):
    name = "teams"
    contract = 1
    settings = TeamsSettings
    guide = GUIDE
    secrets = frozenset({"client_secret"})
    dialect = TeamsDialect()
    dialect_with_buttons = CardDialect()
    limits = chat_limits(
        has_global_ids=True,
        send_seconds=120,
        attachment_bytes=0,  # A bot's file needs its reader's consent, or Microsoft Graph.
        typing_seconds=4,
        buttons=MOST_BUTTONS,
    )

    def __init__(self) -> None:
        try:
            distribution("microsoft-teams-apps")
        except PackageNotFoundError:
            raise NotInstalled("Install Letterlock with its `teams` extra, and restart the hub.") from None

    def exclusive_key(self, settings: TeamsSettings, secrets: Mapping[str, str]) -> str:
        return settings.client_id

    def check_secrets(self, settings: TeamsSettings, names: frozenset[str]) -> None:
        if "client_secret" not in names:
            raise ValueError("set the `client_secret` secret to the Value of one of the app's client secrets")

    def recipient(self, text: str) -> str:
        text = text.strip()
        if ":" not in text:
            text = text.lower()
        if not (CONVERSATION.fullmatch(text) or PERSON.fullmatch(text)):
            raise ValueError("give a person's Entra object id, or the id of a Teams chat or channel, and not a name")
        return text

    def patterns(self, text: str) -> list[str]:
        cure = "give a person's Entra object id, or the id of a Teams chat or channel"
        return of_ids(text, rf"{PERSON.pattern}|(?:a|19|28):[\w.:@=+-]{{1,400}}", cure)

    def thread_of(self, to: tuple[str, ...]) -> str | None:
        if len(to) != 1:
            raise ValueError("a Teams message goes to one person, chat or channel")
        return None if self.person_of(to) or may_be_channel(to[0]) else to[0]

    def person_of(self, to: tuple[str, ...]) -> str | None:
        return to[0] if PERSON.fullmatch(to[0]) else None

    def context_after(self, message: Outgoing, ids: tuple[str, ...]) -> dict[str, Any]:
        return {"root": activity_of(ids[0])} if ids and not message.context else message.context

    def split(self, settings: TeamsSettings, message: Outgoing) -> list[Part]:
        texts = [{"card" if message.buttons else "text": piece.text} for piece in self.pieces_of(message)]
        return [*map(Part, with_buttons(texts, message))]

    def sender(self, settings: TeamsSettings, credentials: Credentials) -> Sender:
        from letterlock_connectors.teams.sender import TeamsSender

        return TeamsSender(settings, credentials)

    def beyond_catch_up(self, settings: TeamsSettings) -> str:
        return "the messages that it had taken, since Teams has no history for bots"

    def receiver(self, settings: TeamsSettings, credentials: Credentials, sink: Sink) -> Receiver:
        from letterlock_connectors.teams.receiver import TeamsReceiver

        return TeamsReceiver(settings, credentials, sink)

    async def hook(
        self, settings: TeamsSettings, credentials: Credentials, sink: Sink, request: HookRequest
    ) -> HookResponse:
        from letterlock_connectors.teams.hook import take_hook

        return await take_hook(settings, sink, request)

    async def check(self, settings: TeamsSettings, credentials: Credentials) -> list[Check]:
        from letterlock_connectors.teams.check import check_app

        return await check_app(settings, credentials)
