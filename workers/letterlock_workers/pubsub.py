"""Carry wake-ups between nodes, through Redis. They are only topics, and a lost one only delays."""

import asyncio
from collections.abc import Collection
from typing import Any

import structlog
from redis.asyncio import Redis
from redis.exceptions import RedisError

from letterlock_connectors.support.stopping import stoppable
from letterlock_service.runtime.services import Services
from letterlock_workers.duty import Duty

log = structlog.get_logger(__name__)

PATIENCE_SECONDS = 2.0
PULSE_SECONDS = 2.0
RETRY_SECONDS = 0.5
BURST, PACE_SECONDS = 20, 0.04
"""Each message costs every node some work. After a burst, a node collects its topics for this long between two."""
FAULTS = (RedisError, OSError, TimeoutError)
CONNECTING: dict[str, Any] = {"socket_connect_timeout": PATIENCE_SECONDS, "socket_timeout": PATIENCE_SECONDS}

_EVERYTHING = "*"


class PubSub:
    def __init__(self, services: Services, duty: Duty) -> None:
        self._url, self._channel = services.redis_url or "", f"{services.redis_prefix}:wake"
        self._wakeups, self._node = services.store.wakeups, services.node.name
        self._duty, self._loop = duty, asyncio.get_running_loop()
        self._unsent: set[str] = set()
        self._has_unsent = asyncio.Event()

    async def run(self) -> None:
        await stoppable(self._stay_connected())

    async def _stay_connected(self) -> None:
        was_reached = True
        while True:
            try:
                async with Redis.from_url(self._url, **CONNECTING) as redis, redis.pubsub() as inbox:
                    await inbox.subscribe(self._channel)
                    # That only sends. A refusal, as for a missing password, comes in place of the confirmation.
                    if await inbox.get_message(timeout=PATIENCE_SECONDS) is None:
                        raise TimeoutError
                    was_reached = True
                    await self._exchange(redis, inbox)
            except* FAULTS as faults:
                if was_reached:
                    log.warning("redis.unavailable", error=type(faults.exceptions[0]).__name__)
                was_reached = False
            finally:
                self._wakeups.relay = None
                self._duty.hear_nobody()
            await asyncio.sleep(RETRY_SECONDS)

    async def _exchange(self, redis: Redis, inbox: Any) -> None:
        self._wakeups.relay = self._tell
        self._note([_EVERYTHING])  # Notifications were lost in both directions while this node was cut off.
        self._wakeups.notify_all()
        log.info("redis.connected")
        async with asyncio.TaskGroup() as group:
            group.create_task(stoppable(self._send(redis)))
            while True:
                # Its own heartbeat comes back too, so silence means that the connection is dead.
                if (message := await inbox.get_message(timeout=PULSE_SECONDS + PATIENCE_SECONDS)) is None:
                    raise TimeoutError
                if message["type"] == "subscribe":  # The library connects again by itself, and then subscribes again.
                    self._wakeups.notify_all()
                    continue
                sender, *topics = message["data"].decode(errors="replace").split(" ")
                self._duty.hear(sender, topics)
                if sender != self._node:
                    self._wakeups.notify_all() if _EVERYTHING in topics else self._wakeups.publish(topics)

    def _tell(self, topics: Collection[str]) -> None:
        self._loop.call_soon_threadsafe(self._note, topics)

    def _note(self, topics: Collection[str]) -> None:
        self._unsent.update(topics)
        self._has_unsent.set()

    async def _send(self, redis: Redis) -> None:
        paid_until = 0.0
        while True:
            pulse = self._loop.call_later(PULSE_SECONDS, self._has_unsent.set)
            await self._has_unsent.wait()
            pulse.cancel()
            paid_until = max(paid_until, now := self._loop.time()) + PACE_SECONDS
            if (early := paid_until - now - BURST * PACE_SECONDS) > 0:
                await asyncio.sleep(early)
            self._has_unsent.clear()
            topics, self._unsent = self._unsent, set()
            await redis.publish(self._channel, " ".join([self._node, *self._duty.signs(), *topics]))
