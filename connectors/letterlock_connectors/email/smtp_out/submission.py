"""One connection to an SMTP server, taken stage by stage so that each failure can be judged. It can carry many mails.

Until the server's 354 nothing has left, so every failure is certain. After it, only the server's own answer
settles the matter, and anything else is `Unknown`. No login crosses an unencrypted link beyond loopback.
"""

import asyncio
import re
import ssl
import time
from collections.abc import Awaitable
from contextlib import suppress
from typing import Literal, Self, cast

from aiosmtplib import SMTP, SMTPException, SMTPHeloError, SMTPResponse, SMTPResponseException, SMTPServerDisconnected

from letterlock_client.loopback import is_loopback
from letterlock_connectors.contract import Accepted, ChannelFault, Deferred, Outcome, Part, Refused, Unknown
from letterlock_connectors.email.address import is_fit, wire_form
from letterlock_connectors.email.login import Login
from letterlock_connectors.email.settings import Server
from letterlock_connectors.email.smtp_out.explain import explain
from letterlock_connectors.support.faults import LOGIN_RETRY_SECONDS
from letterlock_connectors.support.trust import trust_anyone, trust_for_mail, trust_only

SHORT_REST_SECONDS = 60.0
QUOTA_REST_SECONDS = 3600.0
MOST_MAILS = 100
LONGEST_USE_SECONDS = 300.0
"""Of one connection, as in Postfix. A new one may reach a better server, and proves the login again."""
SIGN_OF_LIFE_SECONDS = 5.0
"""For a kept connection's first answer. Giving up on it too soon costs only a new connection."""

# After these, every other send of the channel would fare the same.
_CHANNEL_RESTS = {
    **dict.fromkeys(("auth_failed", "auth_required", "auth_unavailable"), LOGIN_RETRY_SECONDS),
    **dict.fromkeys(("oauth_unavailable", "token_rejected", "auth_deferred"), LOGIN_RETRY_SECONDS),
    **dict.fromkeys(("ca_file_unreadable", "tls_failed", "tls_unavailable"), SHORT_REST_SECONDS),
    "quota_reached": QUOTA_REST_SECONDS,
}
_LOGIN_CODES = (530, 534, 535)
_NO_ROOM = "4.3.2"  # Microsoft's, for one connection too many.
_TOO_MANY = re.compile(r"^4\.(3\.2|4\.5) |throttl|too many (\w+ ){0,2}connections", re.IGNORECASE)
_CONNECTION_SPENT = re.compile(r"(message|mail|transaction|recipient)s\b.{0,40}\b(connection|session)", re.IGNORECASE)
_LAPSED_TOKEN = re.compile(r"5\.7\.(0|3|8|57) .*(authentica|token|credential|expired)", re.IGNORECASE | re.DOTALL)
_OVER_QUOTA = re.compile(r"^5\.4\.5 .*(quota|limit)|SubmissionQuotaExceeded")  # Gmail's, and Microsoft's.
_SES_REPLY = re.compile(r"Ok ([0-9a-f]{16}-[0-9a-f-]{36}-[0-9]{6})")
_SES_HOST = re.compile(r"email-smtp(?:-fips)?\.([a-z0-9-]+)\.(?:vpce\.)?(?:amazonaws\.com|api\.aws)$")

Stage = Literal["connect", "login", "send"]


class Submission:
    """Each step returns an outcome if the attempt ends there."""

    def __init__(self, server: Server, mailbox: str, command_seconds: float, is_second_try: bool = False) -> None:
        self.server = server
        self.mailbox = mailbox
        self.login: Login | None = None
        self.stage: Stage = "connect"
        self.encrypted = server.implicit_tls
        self.is_stale = False
        """It was kept, and what ended the attempt says nothing of how a new connection would fare."""
        self._mails, self._opened_at = 0, time.monotonic()
        self._is_second_try = is_second_try
        self._if_broken = "connect_failed"
        self._body_pending = False
        self._transport: asyncio.BaseTransport | None = None
        self._client = SMTP(
            hostname=server.host,
            port=server.port,
            use_tls=server.implicit_tls,
            start_tls=False,
            local_hostname=mailbox.rpartition("@")[2],  # Left unset, it is looked up in DNS.
            timeout=command_seconds,
        )

    @property
    def can_carry_more(self) -> bool:
        is_worn = self._mails >= MOST_MAILS or time.monotonic() > self._opened_at + LONGEST_USE_SECONDS
        return self._client.is_connected and not is_worn

    def reused_for(self, mailbox: str) -> Self:
        self.mailbox, self._is_second_try = mailbox, False
        return self

    async def open(self, ca_file: str | None) -> Outcome | None:
        if self._mails:
            return None
        client = self._client
        self._if_broken = "ca_file_unreadable"
        trust = await asyncio.to_thread(trust_only, ca_file) if ca_file else None

        self._if_broken = "connect_failed"
        if self.server.implicit_tls:
            await client.connect(tls_context=trust or await asyncio.to_thread(trust_for_mail))
            await self._greet()
            return None
        await client.connect()
        await self._greet()

        # The name alone proves nothing, since a resolver can point "localhost" anywhere.
        local = is_loopback(self.server.host) and is_loopback(client.get_transport_info("peername")[0])
        optional = local and not ca_file
        if not client.supports_extension("starttls"):
            return None if optional else self._deferred("tls_unavailable", str(self.server))
        self._if_broken = "tls_failed"
        trust = trust or await asyncio.to_thread(trust_anyone if optional else trust_for_mail)
        try:
            await client.starttls(tls_context=trust)
        except SMTPResponseException:
            if not optional:
                raise
        else:
            self.encrypted = True
            await self._greet()
        return None

    async def log_in(self, wanted: Awaitable[Login | None]) -> Outcome | None:
        self.stage, self._if_broken = "login", "credentials_unavailable"
        former, login = self.login, await wanted
        self.login, self._if_broken = login, "connection_lost"
        if self._mails:
            self.is_stale = login != former or not self._client.is_connected
            return self._deferred("connection_lost", "") if self.is_stale else None
        if login is None:
            return None
        client = self._client
        # One mechanism only: `login` would try a wrong password with each in turn.
        by_password = {"plain": client.auth_plain, "login": client.auth_login, "cram-md5": client.auth_crammd5}
        mechanisms = {"xoauth2": client.auth_xoauth2} if login.is_token else by_password
        offered = [method for name, method in mechanisms.items() if name in client.server_auth_methods]
        if not offered:
            return self._deferred("oauth_unavailable" if login.is_token else "auth_unavailable", str(self.server))
        try:
            await offered[0](login.username, login.password)
        except SMTPResponseException as error:
            # Only a 5xx judges the login. Gmail answers 454 to a right password that is used too often.
            refused = "token_rejected" if login.is_token else "auth_failed"
            put_off = "server_busy" if error.message.startswith(_NO_ROOM) else "auth_deferred"
            said = f"{error.code} {error.message}"
            return self._deferred(refused if error.code >= 500 else put_off, said, too_many=put_off == "server_busy")
        return None

    async def run_trial(self) -> Outcome:
        """Offer a mail from the mailbox to itself, and withdraw it. `Accepted` says that it would have been taken."""
        self.stage = "send"
        utf8 = [] if self.mailbox.isascii() else ["SMTPUTF8"]
        reply = await self._command(f"MAIL FROM:<{self.mailbox}>", *utf8)
        if not _is_success(reply):
            return self._declined(reply, "sender_refused")
        reply = await self._command(f"RCPT TO:<{self.mailbox}>")
        if not _is_success(reply):
            return self._declined(reply, "recipient_refused")
        await self._command("RSET")
        return Accepted()

    async def submit(self, mail: bytes, recipients: list[str], body_seconds: float) -> Outcome:
        self.stage, client = "send", self._client
        options = [f"SIZE={len(mail)}"] if client.supports_extension("size") else []
        if not mail.isascii():
            if not client.supports_extension("smtputf8"):
                return Refused("smtputf8_unavailable", explain("smtputf8_unavailable"))
            options += ["SMTPUTF8", "BODY=8BITMIME"] if client.supports_extension("8bitmime") else ["SMTPUTF8"]
        async with asyncio.timeout(SIGN_OF_LIFE_SECONDS if self._mails else None):
            reply = await self._command(f"MAIL FROM:<{self.mailbox}>", *options)
        if not _is_success(reply):
            self.is_stale = self._mails > 0  # Relays end a connection's share of mails here, each in its own words.
            return self._declined(reply, "too_large" if reply.code == 552 else "sender_refused")

        declined: dict[str, SMTPResponse] = {}
        fit = list(filter(is_fit, recipients))
        for recipient in fit:
            reply = await self._command(f"RCPT TO:<{wire_form(recipient)}>")
            if reply.code == 421 or self._is_spent(reply) or self._of_the_account(reply):  # Not about this recipient.
                return self._declined(reply, "recipient_refused")
            if not _is_success(reply):
                declined[recipient] = reply
        later = [recipient for recipient, reply in declined.items() if not _is_permanent(reply)]
        never = [each for each in recipients if each not in later and (each in declined or each not in fit)]
        if len(declined) == len(fit):
            if later:
                return self._deferred("recipient_deferred", str(declined[later[0]]))
            return self._declined(reply, "recipient_refused")

        # `SMTP.data` raises the same errors before and after the 354, so its two halves are done apart.
        reply = await self._command("DATA")
        if reply.code != 354:
            return self._declined(reply, "message_refused")
        if client.protocol is None or not client.is_connected:
            raise SMTPServerDisconnected("Connection lost")
        self._body_pending = True
        client.protocol.write(mail)
        reply = await client.protocol.read_response(timeout=body_seconds)
        if _is_success(reply):
            self._body_pending, self._mails = False, self._mails + 1
            remainder = Part({"recipients": later}, recipients=tuple(later)) if later else None
            return Accepted(relay_ids(self.server.host, reply.message), tuple(never), remainder)
        if not 400 <= reply.code < 600:
            raise SMTPResponseException(reply.code, reply.message)
        too_large = reply.code == 552 and not reply.message.startswith("5.7")  # Gmail's 552 5.7.0 is about content.
        return self._declined(reply, "too_large" if too_large else "message_refused")

    def broken(self, error: Exception) -> Outcome:
        """Judge an error by how far the submission had come."""
        if isinstance(error, ChannelFault):
            return Deferred(error.reason, error.detail, error.retry_after, whole_channel=True)
        if self._if_broken == "credentials_unavailable":  # With no password to hide, the error cannot be quoted.
            return self._deferred(self._if_broken, type(error).__name__)
        said = f"{error.code} {error.message}" if isinstance(error, SMTPResponseException) else str(error)
        said = said or type(error).__name__
        if self._body_pending:
            return Unknown("no_answer", explain("no_answer", said, self.login))
        if self._if_broken == "connect_failed" and isinstance(error.__cause__, ssl.SSLError):
            return self._deferred("tls_failed", said)
        self.is_stale = self._mails > 0
        # A server that is full says so in its greeting, or hangs up without one.
        is_put_off = isinstance(error, SMTPResponseException) and 400 <= error.code < 500
        is_full = self.stage == "connect" and (is_put_off or isinstance(error.__cause__, SMTPServerDisconnected))
        return self._deferred(self._if_broken, said, too_many=is_full)

    async def aclose(self) -> None:
        """Say QUIT without waiting for the answer, as Postfix does."""
        if self._body_pending:
            # A plain close would go on uploading a mail that we have given up on.
            cast(asyncio.WriteTransport, self._transport).abort()
        elif self._client.protocol is not None:
            with suppress(SMTPException, OSError, RuntimeError):
                self._client.protocol.write(b"QUIT\r\n")
        self._client.close()

    async def _greet(self) -> None:
        self._transport = self._client.transport
        try:
            await self._client.ehlo()
        except SMTPHeloError as error:
            if error.code < 500:
                raise
            await self._client.helo()

    async def _command(self, *words: str) -> SMTPResponse:
        return await self._client.execute_command(*(word.encode() for word in words))

    def _declined(self, reply: SMTPResponse, reason: str) -> Deferred | Refused:
        self.is_stale |= self._is_spent(reply)
        if of_the_account := self._of_the_account(reply):
            return self._deferred(of_the_account, str(reply))
        if _is_permanent(reply):
            return Refused(reason, explain(reason, str(reply), self.login))
        too_many = reply.code == 421 or bool(_TOO_MANY.search(reply.message))
        return self._deferred("server_busy", str(reply), too_many=too_many)

    def _is_spent(self, reply: SMTPResponse) -> bool:
        """Whether the server refuses to take more on a connection that has carried mail."""
        is_refusal = self._mails > 0 and reply.code >= 400
        return is_refusal and (reply.code == 421 or bool(_CONNECTION_SPENT.search(reply.message)))

    def _of_the_account(self, reply: SMTPResponse) -> str | None:
        """Name the fault, if a refusal is about the login or the account and so no fault of this mail."""
        if not _is_permanent(reply):
            return None
        if _OVER_QUOTA.search(reply.message):
            return "quota_reached"
        if self.login is None or not self.login.is_token:
            return "auth_required" if reply.code in _LOGIN_CODES else None
        # A token that was just issued has not expired. Words alone then mean this mail, which must not stop the rest.
        sounds_lapsed = not self._is_second_try and _LAPSED_TOKEN.match(reply.message)
        return "token_rejected" if reply.code in _LOGIN_CODES or sounds_lapsed else None

    def _deferred(self, reason: str, evidence: str, *, too_many: bool = False) -> Deferred:
        rest = _CHANNEL_RESTS.get(reason)
        return Deferred(
            reason, explain(reason, evidence, self.login), rest, rest is not None, too_many and rest is None
        )


def _is_success(reply: SMTPResponse) -> bool:
    return 200 <= reply.code < 300


def _is_permanent(reply: SMTPResponse) -> bool:
    return 500 <= reply.code < 600


def relay_ids(host: str, reply: str) -> tuple[str, ...]:
    """Return the ids that Amazon SES may put in place of ours. Its reply leaves out their domain."""
    if not (accepted := _SES_REPLY.fullmatch(reply)):
        return ()
    return tuple(f"<{accepted[1]}@{name}.amazonses.com>" for name in (*_SES_HOST.findall(host), "email"))
