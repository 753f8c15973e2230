"""What cuts an attempt short: its lease is lost, or its worker stops. A quick job costs it one timer, and no task."""

import asyncio
from collections.abc import Coroutine
from typing import Any

from letterlock_client.lease import Lease

STOP_SECONDS = 4.0
"""For a stopped handler to clean up, and again for handing its task back."""


class Watch:
    def __init__(self, lease: Lease, handling: asyncio.Task[Any]) -> None:
        self._lease, self._handling, self._loop = lease, handling, handling.get_loop()
        self.is_lost = False
        self._is_cut_short = False
        self._woken: asyncio.Future[None] = self._loop.create_future()
        self._limit: asyncio.Timeout | None = None
        self._keeping: asyncio.Handle | asyncio.Task[None] = self._loop.call_later(lease.unattended, self._keep)
        handling.add_done_callback(self._wake)

    async def handler(self) -> None:
        """Wait until the handler has ended, or is to be stopped."""
        await self._woken

    async def ending(self, end: Coroutine[Any, Any, None]) -> None:
        """Run it. Once the attempt is cut short, it has only a moment more."""
        try:
            async with asyncio.timeout(STOP_SECONDS if self._is_cut_short else None) as self._limit:
                await end
        except TimeoutError:
            pass
        finally:
            self._limit = None

    def cut_short(self) -> None:
        if self._limit and not self._is_cut_short:
            self._limit.reschedule(self._loop.time() + STOP_SECONDS)
        self._is_cut_short = True
        self._wake()

    def close(self) -> None:
        self._keeping.cancel()

    def _keep(self) -> None:
        self._keeping = keeping = self._loop.create_task(self._lease.keep(self._handling))
        keeping.add_done_callback(self._lose)

    def _lose(self, keeping: asyncio.Task[None]) -> None:
        if not keeping.cancelled():
            self.is_lost = True
            self.cut_short()

    def _wake(self, _: object = None) -> None:
        if not self._woken.done():
            self._woken.set_result(None)
