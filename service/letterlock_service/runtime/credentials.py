"""Give a connector its own channel's secrets, and no other's."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from typing import Any

from letterlock_connectors.contract import ChannelFault, Expiring
from letterlock_hub.channels import configure, cursors, health
from letterlock_hub.channels.table import Channel, channels
from letterlock_hub.store import Store, Transaction
from letterlock_hub.vault import Vault
from letterlock_outbox.delivery import schedule
from letterlock_service.runtime.node import Node


class CredentialStore:
    def __init__(self, store: Store, vault: Vault, node: Node) -> None:
        self._store, self._vault, self._node = store, vault, node
        self._renewals: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._unbegun: dict[tuple[str, str], asyncio.Task[str | None]] = {}

    def of(self, channel: Channel) -> "ChannelCredentials":
        return ChannelCredentials(self._store, self._vault, channel, self)

    async def secret(self, channel: Channel, name: str) -> str | None:
        """Sends that begin together share one read. It begins after each has asked, so none gets an old value."""

        async def read() -> str | None:
            del self._unbegun[channel.id, name]
            return await self._store.read_briefly(self._vault.get, channel.workspace_id, channel.id, name)

        if (reading := self._unbegun.get((channel.id, name))) is None:
            reading = self._unbegun[channel.id, name] = asyncio.create_task(read())
        return await asyncio.shield(reading)

    @asynccontextmanager
    async def renewing(self, owner_id: str) -> AsyncIterator[None]:
        # Never interrupted: a token that the provider has just rotated exists only here.
        async with self._renewals[owner_id], self._node.holding(f"renewal:{owner_id}", interrupt=False):
            yield


@dataclass(frozen=True)
class ChannelCredentials:
    _store: Store
    _vault: Vault
    _channel: Channel
    _all: CredentialStore

    async def get(self, name: str) -> str | None:
        return await self._all.secret(self._channel, name)

    async def position(self, name: str) -> dict[str, Any] | None:
        return await self._store.read(cursors.position, self._channel.id, name)

    def renewing(self) -> AbstractAsyncContextManager[None]:
        return self._all.renewing(self._channel.id)

    async def put(
        self, lasting: Mapping[str, str], expiring: Mapping[str, Expiring], *, provided: Mapping[str, str]
    ) -> bool:
        def work(tx: Transaction) -> bool:
            if (channel := self._channel_if_unchanged(tx, provided)) is None:
                return False
            configure.renew(tx, self._vault, channel, lasting, expiring)
            if lasting and not provided:  # Not a renewal but a new consent.
                health.restart(tx, channel)
                schedule.hurry(tx, channel)
            return True

        return await self._store.write(work)

    async def revoked(self, fault: ChannelFault, *, provided: Mapping[str, str]) -> None:
        def work(tx: Transaction) -> None:
            # After any change, what was refused may have been the old settings.
            if (channel := self._channel_if_unchanged(tx, provided)) and channel.revision == self._channel.revision:
                health.pause(tx, channel, fault.reason, fault.detail)

        await self._store.write(work)

    def _channel_if_unchanged(self, tx: Transaction, provided: Mapping[str, str]) -> Channel | None:
        configure.lock(tx)
        tx.actor = f"channel:{self._channel.name}"
        stored = self._vault.reveal(tx, self._channel.workspace_id, self._channel.id)
        return channels.get(tx, self._channel.id) if provided.items() <= stored.items() else None
