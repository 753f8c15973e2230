"""iMessage as a kind of channel."""

import hmac
from collections.abc import Mapping
from http import HTTPStatus
from urllib.parse import urlsplit

from letterlock_client.loopback import is_loopback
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
from letterlock_connectors.imessage import names
from letterlock_connectors.imessage.dialect import PlainDialect
from letterlock_connectors.imessage.settings import GUIDE, IMessageSettings
from letterlock_connectors.support.patterns import split


class IMessageKind(ChatKind):
    name = "imessage"
    contract = 1
    settings = IMessageSettings
    guide = GUIDE
    secrets = frozenset({"password", "hook_secret"})
    dialect = PlainDialect()
    limits = chat_limits(
        has_global_ids=True,
        send_seconds=210,  # BlueBubbles itself waits two minutes for a text.
        attachment_bytes=50 * 10**6,
        typing_seconds=30,
        silence_seconds=300,
    )

    def check_secrets(self, settings: IMessageSettings, names: frozenset[str]) -> None:
        if "password" not in names:
            raise ValueError("set the `password` secret to the BlueBubbles server's password")

    def exclusive_key(self, settings: IMessageSettings, secrets: Mapping[str, str]) -> str:
        url = urlsplit(settings.api_url)
        host = (url.hostname or "").rstrip(".")
        port = url.port or (443 if url.scheme == "https" else 80)
        return f"{'localhost' if is_loopback(host) else host}:{port}{url.path}"

    def trusts_senders(self, settings: IMessageSettings) -> bool:
        return settings.trust_sms

    def recipient(self, text: str) -> str:
        return names.checked_chat(text)

    def patterns(self, text: str) -> list[str]:
        return split(text, names.checked_pattern, is_whole=lambda word: word[0] == "+" or "@" in word.strip("@"))

    def thread_of(self, to: tuple[str, ...]) -> str:
        if len(to) != 1:
            raise ValueError("a message goes to one person, or to one group that exists")
        return to[0]

    def person_of(self, to: tuple[str, ...]) -> str | None:
        return None if to[0].startswith(names.GROUP) else names.bare(to[0])

    def split(self, settings: IMessageSettings, message: Outgoing) -> list[Part]:
        texts = [Part({"text": piece.text}) for piece in self.pieces_of(message)]
        return [*texts, *(Part({"file": number}, is_text=False) for number in range(len(message.files)))]

    def sender(self, settings: IMessageSettings, credentials: Credentials) -> Sender:
        from letterlock_connectors.imessage.sender import IMessageSender

        return IMessageSender(settings, credentials)

    def receiver(self, settings: IMessageSettings, credentials: Credentials, sink: Sink) -> Receiver:
        from letterlock_connectors.imessage.receiver import IMessageReceiver

        return IMessageReceiver(settings, credentials, sink)

    async def hook(
        self, settings: IMessageSettings, credentials: Credentials, sink: Sink, request: HookRequest
    ) -> HookResponse:
        """BlueBubbles signs nothing, so the body is not read. The password must not come to stand in a second URL."""
        secret, password = [(await credentials.get(name) or "").strip() for name in ("hook_secret", "password")]
        given = request.query.get("secret", "")
        if secret in ("", password) or not hmac.compare_digest(given.encode(errors="replace"), secret.encode()):
            cure = b"End the URL in ?secret= and the channel's hook_secret, which must not be its password."
            return HookResponse(HTTPStatus.UNAUTHORIZED, cure)
        await sink.wake()
        return HookResponse(HTTPStatus.OK)

    async def check(self, settings: IMessageSettings, credentials: Credentials) -> list[Check]:
        from letterlock_connectors.imessage.check import check_server

        return await check_server(settings, credentials)
