"""Connections that stay open between two sends, and how many a provider takes."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable


class Connection(Protocol):
    async def aclose(self) -> None: ...


@dataclass(frozen=True, slots=True, eq=False)
class _Idle:
    key: object = field(repr=False)
    connection: Connection
    expiry: asyncio.TimerHandle


class Pool:
    """Idle connections. Whoever takes one is its only user, and either keeps it here again or closes it."""

    def __init__(self, room: Callable[[], int] = lambda: 0) -> None:
        """`room` says how many may be open beside those that other senders are using."""
        self._room = room
        self._idle: list[_Idle] = []
        self._closing: set[asyncio.Task[None]] = set()

    async def take(self, key: object) -> Any:
        """Return the connection that was last kept under an equal key. Or else make room for one, and return None."""
        for idle in reversed(self._idle):
            if idle.key == key:
                self._idle.remove(idle)
                idle.expiry.cancel()
                return idle.connection
        if len(self._idle) >= max(room := self._room(), 1):
            await self.close(leaving=room - 1)
        return None

    def keep(self, key: object, connection: Connection, seconds: float) -> bool:
        """Close it after these seconds, unless it is taken. Return False if there is no room: the caller closes it.

        The key must hold all that the connection depends on, such as the server and the login.
        """
        if len(self._idle) >= self._room():
            return False
        idle: _Idle = _Idle(key, connection, asyncio.get_running_loop().call_later(seconds, lambda: self._drop(idle)))
        self._idle.append(idle)
        return True

    def shrink(self, leaving: int = 0) -> None:
        """Begin to close the idle connections, but for those that were used last."""
        while len(self._idle) > max(leaving, 0):
            self._drop(self._idle[0])

    async def close(self, leaving: int = 0) -> None:
        self.shrink(leaving)
        if self._closing:
            await asyncio.wait(self._closing)

    def _drop(self, idle: _Idle) -> None:
        self._idle.remove(idle)
        idle.expiry.cancel()
        self._closing.add(task := asyncio.create_task(_close(idle.connection)))
        task.add_done_callback(self._closing.discard)


async def _close(connection: Connection) -> None:
    with suppress(Exception):  # Nothing depends on it any more.
        await connection.aclose()


class KeepsConnections:
    """A base class for a sender. The hub makes a sender for each attempt, and gives it a pool that outlasts it."""

    pool = Pool()


@dataclass(frozen=True, slots=True)
class Relay:
    name: str
    """The channels of a workspace that give the same name share their connections. It holds no secret."""
    connections: int
    """The most sends at once. The hub starts lower, and goes up while they are accepted."""
    is_limit: bool = False
    """The provider allows no more connections than that, be they idle."""


@runtime_checkable
class UsesRelay(Protocol):
    """For a kind whose provider may take more or fewer sends at once than the usual four."""

    def relay(self, settings: Any) -> Relay | None: ...
