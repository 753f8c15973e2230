"""What the local providers that have buttons share: a person presses one, and waits for the hub's answer."""

import asyncio
import time
from abc import abstractmethod
from collections.abc import Hashable, Sequence
from contextlib import suppress
from typing import Any

from letterlock_connectors.chat.serving import LocalServer
from letterlock_connectors.testing import Posted

Json = dict[str, Any]

_PUT_OFF_SECONDS = 1.5
"""A later acknowledgement may only be meeting the deadline, with the line still to come."""
_FOLLOW_UP_SECONDS = 5.0


class Press:
    """One press, as the clicker's screen follows it."""

    def __init__(self, seconds: float) -> None:
        self._began, self._seconds = time.monotonic(), seconds
        self._acknowledged, self._shown = asyncio.Event(), asyncio.Event()
        self._line = ""

    @property
    def is_late(self) -> bool:
        return time.monotonic() - self._began > self._seconds

    @property
    def is_acknowledged(self) -> bool:
        return self._acknowledged.is_set()

    @property
    def is_shown(self) -> bool:
        return self._shown.is_set()

    def acknowledge(self) -> None:
        self._acknowledged.set()

    def show(self, line: str) -> None:
        self._line = line
        self._shown.set()

    async def line(self) -> str:
        await asyncio.wait_for(self._acknowledged.wait(), self._seconds)
        if time.monotonic() - self._began > _PUT_OFF_SECONDS:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._shown.wait(), _FOLLOW_UP_SECONDS)
        return self._line


class ButtonServer(LocalServer):
    click_seconds: float
    """How long the provider waits for a click's acknowledgement."""

    def __init__(self) -> None:
        super().__init__()
        self._buttons: dict[Hashable, list[tuple[str, Json]]] = {}
        """By message, every button that it has had, with its label."""

    @abstractmethod
    async def press(self, key: Any, button: Json, by: int) -> str:
        """Deliver a press of any button on the message with this key in `record`. Return the line that is shown."""

    def note(self, key: Hashable, chat: int, text: str, buttons: Sequence[tuple[str, Json]]) -> None:
        """Record a message as it is now."""
        self.record[key] = Posted(chat, text, tuple(label for label, _ in buttons))
        self._buttons.setdefault(key, []).extend(buttons)

    def click(
        self, label: str, *, post: int = -1, chat: int | None = None, by: int | None = None, stale: bool = False
    ) -> str:
        """As `PressesButtons.click`. With `stale`, the screen shows the first button that had this label."""

        async def work() -> str:
            key = self.key_of_post(post, chat)
            if not (had := [button for name, button in self._buttons.get(key, ()) if name == label]):
                raise LookupError(f"this post never had a button {label!r}: {self.record[key]}")
            return await self.press(key, had[0 if stale else -1], by or max(self.record[key].chat, 1))

        return self.run(work(), self.click_seconds + 2 * _FOLLOW_UP_SECONDS)
