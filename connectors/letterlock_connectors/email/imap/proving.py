"""Verify a fetched mail's sender, and ask again while DNS fails, if the mail would fare worse without a proof.

The mail stays open in its folder's progress meanwhile, so a restart fetches it again.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace

import structlog

from letterlock_connectors.contract import Sink
from letterlock_connectors.email.imap import reading
from letterlock_connectors.email.imap.fetching import Copy
from letterlock_connectors.email.mime.headers import Headers
from letterlock_connectors.email.settings import EmailSettings
from letterlock_connectors.email.verification import patience
from letterlock_connectors.email.verification.proof import DNS_FAILED
from letterlock_connectors.email.verification.verify import Proof, verify

log = structlog.get_logger(__name__)

PAUSE_SECONDS = 11
"""A failure is remembered for ten."""
CROWDED_SECONDS = 60
"""How long a mail may wait while other mail finds no room behind it."""


class Prover:
    def __init__(
        self,
        settings: EmailSettings,
        sink: Sink,
        catch_up: Callable[[], Awaitable[None]],
        is_crowded: Callable[[], bool],
    ) -> None:
        """`catch_up` returns once the mails that have had their turn are committed."""
        self._settings, self._sink, self._catch_up, self._is_crowded = settings, sink, catch_up, is_crowded

    async def prove(
        self,
        copy: Copy,
        headers: Headers,
        turn: Callable[[], Awaitable[None]],
        step_aside: Callable[[], None],
        *,
        may_wait: bool = True,
    ) -> Proof | None:
        """Return once it is the mail's `turn`, since its thread may begin with a mail before it."""
        if copy.problem or not self._settings.verify_sender:
            await turn()
            return None
        began = time.monotonic()
        proof = await verify(copy.raw, self._settings, received_at=copy.arrived)
        await turn()
        if proof.doubt != DNS_FAILED or not may_wait or not await self._matters(copy, headers):
            return proof
        log.warning("mail.waits_for_dns", folder=copy.source.folder, uid=copy.uid)
        step_aside()
        while proof.may_pass:
            proof = await verify(copy.raw, self._settings, received_at=copy.arrived)
            limit = CROWDED_SECONDS if self._is_crowded() else patience.PATIENCE_SECONDS
            if not proof.may_pass or time.monotonic() - began >= limit:
                break
            await asyncio.sleep(PAUSE_SECONDS)
        if proof.doubt == DNS_FAILED:
            await self._sink.gap(patience.gap(copy.arrived or time.time()))
        return proof

    async def _matters(self, copy: Copy, headers: Headers) -> bool:
        await self._catch_up()
        mail = await asyncio.to_thread(reading.received, copy)
        mail = replace(mail, passed_over=reading.passed_over(copy, headers, has_answers=False))
        for mailbox in await reading.recipients(headers, self._settings, self._sink):
            if patience.may_be_a_forms(mail, mailbox) or await self._sink.needs_proof(mailbox, mail):
                return True
        return False
