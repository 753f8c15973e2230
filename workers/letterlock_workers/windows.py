"""How many sends this node lets a relay have at once, and the connections that it keeps to it.

As in Postfix, the window starts small, grows by one with each send that is accepted, and shrinks when the relay
throttles. The sends of all nodes count against it.
"""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace

from letterlock_connectors.contract import Accepted, Deferred, Outcome, Pool, Relay
from letterlock_hub.channels.relays import SENDS_AT_ONCE, relay_of
from letterlock_hub.channels.table import Channel

ROUNDS_AFTER_THROTTLE = 10
"""Once a relay has shown its limit, each further step takes this many windows of accepted sends."""
FORGET_SECONDS = 60.0


class Window:
    def __init__(self, relay: Relay, is_alone: Callable[[], bool]) -> None:
        self.relay, self._is_alone = relay, is_alone
        self.size = min(SENDS_AT_ONCE, relay.connections)
        self.busy, self.used_at = 0, 0.0
        self.pool = Pool(self._room)
        self._owed = 0
        """Accepted sends that must come before the next step."""
        self._was_throttled = False

    def learn(self, outcome: Outcome, alongside: int) -> Outcome:
        """Take in the outcome of a send that still counts as busy, and that began beside so many others.

        Return what to record: a send that was refused although it was alone was not one too many.
        """
        others = max(alongside, self.busy - 1)
        if isinstance(outcome, Deferred) and outcome.too_many:
            self._was_throttled = True
            self._resize(max(min(self.size, others), 1))
            self.pool.shrink()
            return replace(outcome, too_many=others > 0)
        if isinstance(outcome, Accepted):
            self._owed -= 1
            if self._owed <= 0 and self.size < min(others + SENDS_AT_ONCE, self.relay.connections):
                self._resize(self.size + 1)
        return outcome

    def _resize(self, size: int) -> None:
        self.size, self._owed = size, size * ROUNDS_AFTER_THROTTLE if self._was_throttled else 0

    def _room(self) -> int:
        if self.relay.is_limit and not self._is_alone():  # The database counts sends, but not idle connections.
            return 0
        return min(self.size, self.relay.connections) - max(self.busy - 1, 0)


class Windows:
    def __init__(self, is_alone: Callable[[], bool], clock: Callable[[], float] = time.monotonic) -> None:
        self._is_alone, self._clock = is_alone, clock
        self._by_relay: dict[str, Window] = {}

    def of(self, channel: Channel) -> Window:
        relay = relay_of(channel.id, channel.workspace_id, channel.kind, channel.config)
        if (window := self._by_relay.get(relay.name)) is None:
            window = self._by_relay[relay.name] = Window(relay, self._is_alone)
        window.relay, window.used_at = relay, self._clock()
        return window

    def sizes(self) -> dict[str, int]:
        """By the relay's name. One that has long had no send starts afresh."""
        for name, window in list(self._by_relay.items()):
            if window.busy:
                window.used_at = self._clock()
            elif window.used_at + FORGET_SECONDS < self._clock():
                self._by_relay.pop(name).pool.shrink()
        return {name: window.size for name, window in self._by_relay.items()}

    async def close_connections(self) -> None:
        await asyncio.gather(*(window.pool.close() for window in self._by_relay.values()))
