"""A receiver's only way into the hub. Whatever it passes in is committed together with its cursor."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from typing import Any, TypeVar

import structlog

from letterlock_connectors.contract import Arrived, ChannelFault, Click, Cursor, Incoming, Outgoing, Part
from letterlock_hub.channels import cursors, health, routing
from letterlock_hub.channels.table import Channel, channels
from letterlock_hub.cluster import node_locks
from letterlock_hub.cluster.node_locks import NodeLock
from letterlock_hub.conversations import threads
from letterlock_hub.inbox import changes, receiving, stakes, tombstones
from letterlock_hub.inbox.verdicts import FilterResult
from letterlock_hub.store import Transaction
from letterlock_hub.store.transaction import LARGE_BYTES
from letterlock_hub.store.wakeups import Waiter
from letterlock_outbox.actions import parts
from letterlock_outbox.delivery import filing
from letterlock_service import intake
from letterlock_service.notifications import answers as for_the_hub
from letterlock_service.notifications import deciding
from letterlock_service.runtime.services import Services

log = structlog.get_logger(__name__)

T = TypeVar("T")

SAFETY_NET_SECONDS = 60.0
LONGEST_ANSWER = 200


class Superseded(Exception):
    """The channel has changed, gone or been taken over since this receiver started."""


class ChannelSink:
    def __init__(self, services: Services, channel: Channel, lock: NodeLock | None = None) -> None:
        """A pushed event needs no lock, since any node may take it."""
        self._node_lock = lock
        self.on_commit: Callable[[], None] = lambda: None
        self._services, self._store, self._channel = services, services.store, channel
        self._vault, self._topic = services.vault, f"receiver:{channel.id}"
        self.since, self.mailbox, self.up_since = channel.since, channel.account, services.node.started_at
        self._waiter: Waiter | None = None
        self._has_failed = channel.health == "failing"

    async def positions(self, prefix: str) -> dict[str, dict[str, Any]]:
        return await self._store.read(cursors.positions, self._channel.id, prefix)

    async def drop(self, name: str) -> None:
        await self._commit(lambda tx, channel: cursors.drop(tx, channel.id, name))

    async def position(self, name: str) -> dict[str, Any] | None:
        return await self._store.read(cursors.position, self._channel.id, name)

    async def advance(self, cursor: Cursor) -> None:
        await self._commit(lambda tx, channel: None, cursor)

    async def mailboxes(self, addresses: Sequence[str]) -> list[str]:
        return await self._store.read(routing.mailboxes_among, self._channel, addresses)

    async def take(
        self, mailbox: str, message: Incoming, cursor: Cursor | None = None, *, answers: Sequence[Incoming] = ()
    ) -> None:
        await self.take_all([Arrived(mailbox, message, answers)], cursor)

    async def take_all(self, batch: Sequence[Arrived], cursor: Cursor | None = None) -> None:
        if cursor and not batch:
            return await self.advance(cursor)
        # No message waits while the users' filters read those behind it.
        if len(batch) > 1 and not _is_large(batch) and not self._services.filters.exist_for("admission"):
            with suppress(Exception):  # The message that is to blame fails again below, after those before it.
                return await self._commit(partial(self._take, batch, ()), cursor)
        for number, each in enumerate(batch, 1):
            await self._take_alone(each, cursor if number == len(batch) else None)
        return None

    async def _take_alone(self, arrived: Arrived, cursor: Cursor | None) -> None:
        mailbox, message = arrived.mailbox, arrived.message
        filter_results = await intake.judge(self._services, self._channel, mailbox, message)
        try:
            async with self._services.large_work if _is_large([arrived]) else nullcontext():
                await self._commit(partial(self._take, [arrived], filter_results), cursor)
        except deciding.Declined as declined:
            why = str(declined)
            await self._commit(
                lambda tx, ours: for_the_hub.explain(tx, self._vault, ours, mailbox, message, why), cursor
            )

    def _take(
        self, batch: Sequence[Arrived], filter_results: Sequence[FilterResult], tx: Transaction, channel: Channel
    ) -> None:
        with receiving.together(tx, self._vault, [(channel, each.mailbox, each.message) for each in batch]):
            for number, each in enumerate(batch):
                if number:  # A message that pairs an operator changes who is allowed.
                    channel = tx.once(channels.must_get, channel.id)
                intake.take(tx, self._vault, channel, each.mailbox, each.message, filter_results)
                for answer in each.answers:
                    intake.observe(tx, self._vault, channel, each.mailbox, answer)

    async def knows(self, key: str, mailbox: str | None = None) -> bool:
        fingerprint = threads.scoped_digest(self._channel.id, mailbox or self.mailbox, key)
        return await self._store.read(tombstones.known_as, self._vault, fingerprint) is not None

    async def needs_proof(self, mailbox: str, message: Incoming) -> bool:
        return await self._store.write(stakes.needs_proof, self._vault, self._channel, mailbox, message)

    async def deleted(self, key: str, cursor: Cursor | None = None) -> None:
        await self._commit(lambda tx, channel: intake.deleted(tx, channel, key), cursor)

    async def reacted(
        self, key: str, emoji: str, by: str, *, removed: bool = False, cursor: Cursor | None = None
    ) -> None:
        await self._commit(lambda tx, channel: changes.react(tx, channel, key, emoji, by, removed=removed), cursor)

    async def clicked(self, mailbox: str, click: Click) -> str:
        judged = await intake.judge_click(self._services, self._channel, mailbox, click)
        try:
            said = await self._commit(lambda tx, ours: intake.clicked(tx, self._vault, ours, mailbox, click, judged))
        except deciding.Declined as declined:
            said = str(declined)
        return said[:LONGEST_ANSWER]

    async def gap(self, fault: ChannelFault, cursor: Cursor | None = None) -> None:
        await self._commit(lambda tx, channel: health.gap(tx, channel, fault.reason, fault.detail), cursor)

    async def observe(self, mailbox: str, message: Incoming, cursor: Cursor | None = None) -> None:
        await self._commit(lambda tx, channel: intake.observe(tx, self._vault, channel, mailbox, message), cursor)

    async def tried(self, thread: str, since: float) -> list[Part]:
        return await self._store.read(parts.tried, self._channel.id, thread, since)

    async def next_to_file(self) -> Outgoing:
        with self._store.wakeups.listen(filing.topic(self._channel.id)) as waiter:
            while (message := await self._store.read(filing.next_to_file, self._channel.id)) is None:
                await waiter.wait(SAFETY_NET_SECONDS)
        return message

    async def filed(self, message: Outgoing) -> None:
        await self._commit(lambda tx, channel: filing.filed(tx, message.id))

    @contextmanager
    def wakeable(self) -> Iterator[None]:
        """For as long as a receiver runs, so that a wake-up that comes during its poll is not lost."""
        with self._store.wakeups.listen(self._topic) as self._waiter:
            yield

    async def sleep(self, seconds: float) -> None:
        await (self._waiter.wait(seconds) if self._waiter else asyncio.sleep(seconds))

    async def wake(self) -> None:
        self._store.wakeups.committed([self._topic])

    async def starting(self) -> None:
        await self._commit(health.doubt)

    async def alive(self) -> None:
        await self._commit(health.prove)
        if self._has_failed:
            log.info("channel.recovered", channel=self._channel.id)
        self._has_failed = False

    async def impaired(self, fault: ChannelFault) -> None:
        await self._commit(lambda tx, channel: health.fail(tx, channel, fault.reason, fault.detail))
        self._has_failed = True

    async def _commit(self, work: Callable[[Transaction, Channel], T], cursor: Cursor | None = None) -> T:
        def fenced(tx: Transaction) -> T:
            if self._node_lock and not node_locks.stands(tx, self._node_lock):
                raise Superseded
            channel = channels.get(tx, self._channel.id)
            if channel is None or channel.revision != self._channel.revision:
                raise Superseded
            tx.actor = f"channel:{channel.name}"
            result = work(tx, channel)
            if cursor:
                cursors.advance(tx, channel.id, cursor)
            return result

        result = await self._store.write(fenced)
        self.on_commit()
        return result


def _is_large(batch: Sequence[Arrived]) -> bool:
    messages = [message for each in batch for message in (each.message, *each.answers)]
    return sum(len(each.raw) + sum(len(file.content) for file in each.files) for each in messages) > LARGE_BYTES
