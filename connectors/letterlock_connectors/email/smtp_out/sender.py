"""Try once to hand a mail to the channel's SMTP server. It always answers with an outcome, within its time."""

import asyncio
from dataclasses import dataclass, replace

import structlog

from letterlock_connectors.contract import (
    Accepted,
    Credentials,
    Deferred,
    KeepsConnections,
    Outcome,
    Outgoing,
    Part,
    Refused,
)
from letterlock_connectors.email.address import is_fit
from letterlock_connectors.email.settings import EmailSettings
from letterlock_connectors.email.smtp_out.attempt import Attempt
from letterlock_connectors.email.smtp_out.compose import compose
from letterlock_connectors.email.smtp_out.explain import explain
from letterlock_connectors.email.smtp_out.postmark import KEEP_ID, POSTMARK, CannotTell, Postmark
from letterlock_connectors.email.smtp_out.submission import Submission

log = structlog.get_logger(__name__)

QUICK_CHARACTERS, QUICK_MARKS = 2000, 60


@dataclass(repr=False)
class SmtpSender(KeepsConnections):
    settings: EmailSettings
    credentials: Credentials
    total_seconds: float
    command_seconds: float = 60
    body_seconds: float = 600  # RFC 5321, section 4.5.3.2.6.
    postmark: Postmark = POSTMARK

    async def send(self, message: Outgoing, part: Part) -> Outcome:
        server = self.settings.server
        if server is None:
            return Deferred("smtp_not_set", explain("smtp_not_set"))
        if not is_fit(message.mailbox):
            return Refused("bad_sender", explain("bad_sender"))
        recipients: list[str] = part.payload["recipients"]
        if not any(map(is_fit, recipients)):
            return Refused("bad_recipient", explain("bad_recipient"))

        deadline = asyncio.get_running_loop().time() + self.total_seconds
        try:
            mail = _prepare(message) if _is_quick(message) else await asyncio.to_thread(_prepare, message)
        except Exception as error:
            return Refused("compose_failed", explain("compose_failed", type(error).__name__))

        attempt = Attempt(self.settings, self.credentials, server, deadline, self.command_seconds, self.pool)
        outcome, _ = await attempt.carry_out(message.mailbox, lambda each: self._submit(each, mail, recipients))
        return outcome

    async def _submit(self, submission: Submission, mail: bytes, recipients: list[str]) -> Outcome:
        if submission.server.host != self.postmark.host:
            return await submission.submit(mail, recipients, self.body_seconds)
        try:
            suppressed = await self.postmark.suppressed(submission.login, recipients)
        except CannotTell as why:  # Nearly all mail will arrive, so it is not held up for this.
            log.warning("postmark.suppressions_unknown", why=str(why))
            suppressed = []
        if not any(map(is_fit, others := [each for each in recipients if each not in suppressed])):
            return Refused("recipient_suppressed", explain("recipient_suppressed"))
        outcome = await submission.submit(KEEP_ID + mail, others, self.body_seconds)
        return replace(outcome, refused=(*outcome.refused, *suppressed)) if isinstance(outcome, Accepted) else outcome


def _is_quick(message: Outgoing) -> bool:
    """Whether composing it costs about as much as handing it to a thread. Markdown's marks are slow to parse."""
    text = message.text
    is_short = len(text) + len(message.signature) <= QUICK_CHARACTERS and not message.files
    return is_short and sum(map(text.count, "[\\*_`<|\n")) <= QUICK_MARKS


def _prepare(message: Outgoing) -> bytes:
    """Return the mail as DATA carries it: leading dots doubled, and a lone dot at the end."""
    return compose(message).replace(b"\r\n.", b"\r\n..") + b".\r\n"
