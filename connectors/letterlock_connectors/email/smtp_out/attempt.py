"""Do one thing on the channel's SMTP server within a deadline, on a kept connection or else on a new one.

It is done once more if a kept connection turns out to be stale, and once more with a fresh token if the server turns
one down, at whatever stage. That doubles nothing, since both are known only while the server cannot hold the mail.
"""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from letterlock_connectors.contract import Accepted, CancelledUnsent, Credentials, Deferred, Outcome, Pool
from letterlock_connectors.email.address import wire_form
from letterlock_connectors.email.login import Login, smtp_login_for
from letterlock_connectors.email.settings import EmailSettings, Server
from letterlock_connectors.email.smtp_out.submission import Submission
from letterlock_connectors.support.stopping import stoppable

Operation = Callable[[Submission], Awaitable[Outcome]]

IDLE_SECONDS = 5.0
"""An idle connection takes up a place at the relay, and a router may forget it in silence."""


@dataclass(frozen=True, slots=True)
class Attempt:
    settings: EmailSettings
    credentials: Credentials
    server: Server
    deadline: float
    """By the event loop's clock."""
    command_seconds: float
    pool: Pool = field(default_factory=Pool)

    async def carry_out(self, mailbox: str, operation: Operation) -> tuple[Outcome, Submission]:
        """Return what came of it, and the submission, which knows how far it got."""
        mailbox = wire_form(mailbox)
        try:
            kept = await self.pool.take(self._key(mailbox))
        except asyncio.CancelledError:
            raise CancelledUnsent from None
        submission = kept.reused_for(mailbox) if kept else Submission(self.server, mailbox, self.command_seconds)
        outcome = await self._once(submission, operation)
        if submission.is_stale and not _is_token_rejected(outcome):
            submission = Submission(self.server, mailbox, self.command_seconds)
            outcome = await self._once(submission, operation)
        if _is_token_rejected(outcome):
            rejected, submission = submission.login, Submission(self.server, mailbox, self.command_seconds, True)
            outcome = await self._once(submission, operation, rejected)
        return outcome, submission

    async def _once(self, submission: Submission, operation: Operation, rejected: Login | None = None) -> Outcome:
        outcome: Outcome | None = None
        mailbox, may_keep = submission.mailbox, False

        async def converse() -> None:
            nonlocal outcome
            outcome = (
                await submission.open(self.settings.ca_file)
                or await submission.log_in(smtp_login_for(self.settings, self.credentials, mailbox, rejected=rejected))
                or await operation(submission)
            )

        # The server's last word may come while this is being stopped. It then stands.
        try:
            async with asyncio.timeout_at(self.deadline):
                await stoppable(converse())
            may_keep = isinstance(outcome, Accepted) and submission.can_carry_more
        except asyncio.CancelledError:
            if isinstance(outcome or submission.broken(ConnectionAbortedError()), Deferred):
                raise CancelledUnsent from None
            if outcome is None:
                raise
        except Exception as error:
            outcome = outcome or submission.broken(error)
        finally:
            if not (may_keep and self.pool.keep(self._key(mailbox), submission, IDLE_SECONDS)):
                await submission.aclose()
        assert outcome is not None
        return outcome

    def _key(self, mailbox: str) -> object:
        """The secret is read for every mail, and `Submission.log_in` compares it."""
        return self.server, self.settings.ca_file, mailbox.rpartition("@")[2], self.settings.smtp_user(mailbox)


def _is_token_rejected(outcome: Outcome) -> bool:
    return isinstance(outcome, Deferred) and outcome.reason == "token_rejected"
