"""Email as a kind of channel. Importing it loads no client for SMTP, IMAP or OAuth, and no Markdown parser."""

from typing import Any

from letterlock_client.units import HOUR
from letterlock_connectors.contract import (
    Check,
    Credentials,
    Invitation,
    Limits,
    Outgoing,
    Part,
    Receiver,
    Relay,
    Sender,
    Sink,
)
from letterlock_connectors.email import patterns
from letterlock_connectors.email.address import stored_form
from letterlock_connectors.email.settings import GUIDE, EmailSettings
from letterlock_connectors.email.smtp_out.relays import relay_for
from letterlock_connectors.email.smtp_out.threads import message_id


class EmailKind:
    name = "email"
    contract = 1
    settings = EmailSettings
    guide = GUIDE
    secrets = frozenset({"password", "smtp_password", "client_secret", "refresh_token"})
    limits = Limits(
        settle=0,
        expires_in=72 * HOUR,
        max_replies_per_hour=30,
        send_seconds=900,
        attachment_bytes=18 * 2**20,
        is_chat=False,
        is_mail=True,
        has_global_ids=True,
    )

    def account(self, settings: EmailSettings) -> str:
        return settings.address

    def check_secrets(self, settings: EmailSettings, names: frozenset[str]) -> None:
        """OAuth needs none at first, since consent comes after the channel is made."""
        if settings.oauth is None and "password" not in names:
            if settings.imap:
                raise ValueError("`imap` needs a login: set the `password` secret, or `oauth` in the settings")
            if settings.smtp_username and "smtp_password" not in names:
                raise ValueError("`smtp_username` needs the `smtp_password` secret: set that, or leave it out")
            if settings.username and "smtp_password" not in names:
                raise ValueError("`username` needs the `password` secret: set that, or leave `username` out")
        needs_account = settings.imap or (settings.oauth and not settings.smtp_username)
        if settings.address.startswith("*@") and needs_account and not settings.username:
            raise ValueError("a `*@domain` address names no account to log in to: set `username` in the settings")

    def trusts_senders(self, settings: EmailSettings) -> bool:
        return not settings.verify_sender

    def recipient(self, text: str) -> str:
        return stored_form(text)

    def patterns(self, text: str) -> list[str]:
        return patterns.read(text)

    def thread_of(self, to: tuple[str, ...]) -> None:
        return None

    def person_of(self, to: tuple[str, ...]) -> None:
        return None

    def split(self, settings: EmailSettings, message: Outgoing) -> list[Part]:
        recipients = list(dict.fromkeys((*message.to, *message.cc, *message.bcc)))
        return [Part({"recipients": recipients}, ids=(message_id(message),))]

    def as_shown(self, text: str) -> str:
        from letterlock_connectors.email.smtp_out.render import render

        return render(text) or text

    def context_after(self, message: Outgoing, ids: tuple[str, ...]) -> dict[str, Any]:
        return {"parent": message_id(message), "references": [message_id(message)]}

    def files_copies(self, settings: EmailSettings) -> bool:
        return settings.imap is not None and settings.file_sent != "never"

    def beyond_catch_up(self, settings: EmailSettings) -> str | None:
        return None if settings.imap else "the mail that its listener accepted, which no sender will send again"

    def receiver(self, settings: EmailSettings, credentials: Credentials, sink: Sink) -> Receiver | None:
        if settings.imap is None:
            return None
        from letterlock_connectors.email.imap.receiver import ImapReceiver

        return ImapReceiver(settings, credentials, sink)

    async def check(self, settings: EmailSettings, credentials: Credentials) -> list[Check]:
        from letterlock_connectors.email.smtp_out.smtp_check import check_sending

        if settings.imap is None:
            return await check_sending(settings, credentials)
        from letterlock_connectors.email.imap.check import check_reading

        return [*await check_reading(settings, credentials), *await check_sending(settings, credentials)]

    async def invite(self, settings: EmailSettings, credentials: Credentials, port: int) -> Invitation:
        from letterlock_connectors.oauth import consent

        return await consent.invite(settings.oauth, credentials, port)

    async def take_consent(self, settings: EmailSettings, credentials: Credentials, redirected_to: str) -> None:
        from letterlock_connectors.oauth import consent

        await consent.take(settings.oauth, credentials, redirected_to)

    def relay(self, settings: EmailSettings) -> Relay | None:
        return relay_for(settings)

    def sender(self, settings: EmailSettings, credentials: Credentials) -> Sender:
        from letterlock_connectors.email.smtp_out.sender import SmtpSender

        # The sender gives up first, since only it knows whether the mail had begun to leave.
        return SmtpSender(settings, credentials, total_seconds=self.limits.send_seconds - 30)
