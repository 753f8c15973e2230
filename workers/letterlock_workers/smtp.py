"""Stand between the SMTP listener and the store. A mail is committed for all of its recipients, or for none."""

import asyncio
import time
from contextlib import nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING

import structlog

from letterlock_connectors.contract import Incoming
from letterlock_connectors.email.address import stored_form
from letterlock_connectors.email.incoming.parse import LARGE_BYTES, PARSE_INLINE_BYTES, for_channel, read_mail
from letterlock_connectors.email.kind import EmailKind
from letterlock_connectors.email.smtp_in.handler import SenderUnchecked, TooManyCopies
from letterlock_connectors.email.smtp_in.listener import Envelope
from letterlock_connectors.email.verification import patience
from letterlock_connectors.email.verification.proof import DNS_FAILED
from letterlock_hub.channels import health, routing
from letterlock_hub.channels.table import CHANGED, Channel
from letterlock_hub.inbox import receiving, stakes
from letterlock_hub.inbox.verdicts import FilterResult
from letterlock_hub.store import Transaction
from letterlock_hub.vault import Vault
from letterlock_service import intake
from letterlock_service.runtime.services import Services
from letterlock_workers.batches import Batches

if TYPE_CHECKING:
    from letterlock_connectors.email.verification.verify import Proof

log = structlog.get_logger(__name__)

REMEMBERED_RECIPIENTS = 1000
REMEMBER_SECONDS = 5.0
"""A change to a channel makes the handler forget at once. This is for when word of it is lost."""
MOST_STORED_CHARACTERS = 50 * 2**20
"""Each mailbox has its own copy of a mail's text, though not of its files or its raw bytes."""

_Place = tuple[Channel, str]
"""A channel and one of its mailboxes."""


class RecipientChanged(Exception):
    """Its channel changed after RCPT. If the mailbox has gone, the sender tries again, and is refused at RCPT then."""


@dataclass(frozen=True)
class _Delivery:
    recipient: str
    channel: Channel
    mailbox: str
    message: Incoming
    filter_results: list[FilterResult]
    lacks_proof: bool
    """It needed one, and DNS failed for too long."""


class SmtpHandler:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._deferrals = patience.Deferrals()
        self._batches = Batches[list[_Delivery]](
            lambda mails: services.store.write(_deliver_all, services.vault, mails)
        )
        self._found: dict[str, tuple[_Place, float]] = {}
        """Where recipients were found, and until when that is believed. The commit looks again."""
        services.store.wakeups.call_on(CHANGED, self._forget)

    async def knows(self, recipient: str) -> bool:
        return await self._place_of(recipient) is not None

    async def take(self, envelope: Envelope) -> None:
        try:
            try:
                await self._take(envelope)
            except RecipientChanged:
                self._forget()
                await self._take(envelope)
        except (TooManyCopies, SenderUnchecked):
            raise
        except Exception:
            self._forget()
            log.exception("mail.not_stored")
            raise

    async def _take(self, envelope: Envelope) -> None:
        places = {}
        for recipient in envelope.recipients:
            if (place := await self._place_of(recipient)) is None:
                raise RecipientChanged
            places[recipient] = place
        # Before the lock below, so that a slow DNS server holds up no other mail.
        proofs = await _proofs(envelope, {channel.id: channel for channel, _ in places.values()})
        size = len(envelope.content)
        async with self._services.large_work if size > LARGE_BYTES else nullcontext():
            mail = _read(envelope) if size <= PARSE_INLINE_BYTES else await asyncio.to_thread(_read, envelope)
            if len(mail.text) * len(places) > MOST_STORED_CHARACTERS:
                raise TooManyCopies
            deliveries = []
            for recipient, (channel, mailbox) in places.items():
                proof = proofs.get(channel.id)
                proven = proof.applied_to(mail) if proof else mail
                lacks_proof = proof is not None and await self._lacks(proof, channel, mailbox, proven)
                message = for_channel(proven, channel.settings, mailbox)
                filter_results = await intake.judge(self._services, channel, mailbox, message)
                deliveries.append(_Delivery(recipient, channel, mailbox, message, filter_results, lacks_proof))
            await self._batches.commit(deliveries, size * len(deliveries))

    async def _lacks(self, proof: "Proof", channel: Channel, mailbox: str, mail: Incoming) -> bool:
        """Say whether DNS has kept a proof from a mail that needs one. Raise while the sender should try again."""
        if proof.doubt != DNS_FAILED:
            return False
        keys = self._services.vault
        needs, now = await self._services.store.write(
            lambda tx: (stakes.needs_proof(tx, keys, channel, mailbox, mail), tx.now)
        )
        if not (needs or patience.may_be_a_forms(mail, mailbox)):
            return False
        if proof.may_pass and self._deferrals.may_defer(mail.key, now):
            raise SenderUnchecked
        return True

    async def _place_of(self, recipient: str) -> _Place | None:
        found, now = self._found, time.monotonic()  # A look-up that a change overtakes goes into the forgotten one.
        if (known := found.get(recipient)) and now < known[1]:
            return known[0]
        if place := await self._services.store.read(_locate, recipient):
            if len(found) >= REMEMBERED_RECIPIENTS:
                found.clear()
            found[recipient] = place, now + REMEMBER_SECONDS
        return place

    def _forget(self) -> None:
        self._found = {}


async def _proofs(envelope: Envelope, channels: dict[str, Channel]) -> dict[str, "Proof"]:
    if not (verifying := [channel for channel in channels.values() if channel.settings.verify_sender]):
        return {}
    from letterlock_connectors.email.verification.verify import verify

    proofs = await asyncio.gather(*(verify(envelope.content, channel.settings, envelope) for channel in verifying))
    return {channel.id: proof for channel, proof in zip(verifying, proofs, strict=True)}


def _deliver_all(tx: Transaction, keys: Vault, mails: list[list[_Delivery]]) -> None:
    with receiving.together(tx, keys, [(each.channel, each.mailbox, each.message) for mail in mails for each in mail]):
        for deliveries in mails:
            _deliver(tx, keys, deliveries)


def _deliver(tx: Transaction, keys: Vault, deliveries: list[_Delivery]) -> None:
    for each in deliveries:
        if (place := tx.once(_locate, each.recipient)) is None:
            raise RecipientChanged
        channel, mailbox = place
        if (channel.id, channel.revision, mailbox) != (each.channel.id, each.channel.revision, each.mailbox):
            raise RecipientChanged
        intake.take(tx, keys, channel, mailbox, each.message, each.filter_results)
        if each.lacks_proof:
            gap = patience.gap(tx.now)
            health.gap(tx, channel, gap.reason, gap.detail)


def _locate(tx: Transaction, recipient: str) -> _Place | None:
    try:
        address = stored_form(recipient)
    except ValueError:
        return None
    return routing.locate(tx, EmailKind.name, address)


def _read(envelope: Envelope) -> Incoming:
    # Not the other recipients: they may be in Bcc, or another workspace's.
    origin = {
        "peer": envelope.peer,
        "helo": envelope.helo,
        "mail_from": envelope.sender,
        "tls": str(envelope.tls).lower(),
    }
    return read_mail(envelope.content, envelope_from=envelope.sender, origin=origin)
