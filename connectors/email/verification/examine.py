"""Try every way in which a mail may prove its From, all at once, so that a stalled one holds up no other."""

import asyncio
from collections.abc import Coroutine
from typing import Any

from connectors.email.postmaster import Envelope
from connectors.email.settings import EmailSettings
from connectors.email.verification import relay, signatures, spf_check
from connectors.email.verification.alignment import Alignment
from connectors.email.verification.claim import Claim, read_claim
from connectors.email.verification.effort import compute
from connectors.email.verification.lookups import DnsFailed, Lookups
from connectors.email.verification.proof import STEERING, Proof

_Attempt = Coroutine[Any, Any, frozenset[str] | None]
"""Gives the headers that it vouches for, or None if it proves nothing."""


async def examine(raw: bytes, settings: EmailSettings, envelope: Envelope | None, seconds: float) -> Proof:
    claim: Claim | None = None
    covered: frozenset[str] | None = None
    doubt = "sender_unproven"
    tasks: list[asyncio.Task[frozenset[str] | None]] = []
    try:
        async with asyncio.timeout(seconds):
            if (claim := await compute(len(raw), read_claim, raw)) is None:
                return Proof(doubt="sender_ambiguous")
            tasks = [asyncio.create_task(attempt) for attempt in await _attempts(claim, settings, envelope)]
            for finished in asyncio.as_completed(tasks):
                try:
                    vouched = await finished
                except DnsFailed:
                    doubt = "sender_dns_failed"
                    continue
                if vouched is not None:
                    covered = vouched | (covered or frozenset())
                    if not _uncovered(claim, covered):
                        break
    except TimeoutError:
        doubt = "sender_dns_failed"
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    if claim is None or covered is None:
        return Proof(doubt=doubt)
    return Proof(claim.address, _uncovered(claim, covered))


async def _attempts(claim: Claim, settings: EmailSettings, envelope: Envelope | None) -> list[_Attempt]:
    lookups = Lookups(settings.dns)
    alignment = Alignment(claim.domain, lookups)
    found = await compute(claim.body_start, signatures.usable, claim, alignment)
    body = signatures.BodyHashes(claim)
    attempts: list[_Attempt] = [signatures.check(each, body, alignment, lookups) for each in found]
    trusted = settings.trusted_relay
    if trusted and (envelope is None or trusted.is_at(envelope.peer)):
        attempts.append(relay.check(claim, trusted, alignment))
    elif envelope is not None:  # A relay's own address says nothing about who wrote to it.
        attempts.append(spf_check.check(envelope, alignment, lookups))
    return attempts


def _uncovered(claim: Claim, covered: frozenset[str]) -> frozenset[str]:
    return frozenset(name for name in STEERING - covered if name in claim.headers)
