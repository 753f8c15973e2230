"""Poll the Messages database by row number. The cursor passes a row only once it is committed, or noted as waiting.

Messages writes a message in steps: its row, then its chat, then its files. One that is not whole yet waits for a while,
and holds up only its own chat.
"""

import math
import time
from collections.abc import Callable

from letterlock_connectors.contract import Credentials, Sink
from letterlock_connectors.imessage.api import Api, Failure
from letterlock_connectors.imessage.faults import fault_of
from letterlock_connectors.imessage.history import PAGE, History
from letterlock_connectors.imessage.intake import Intake
from letterlock_connectors.imessage.progress import Progress
from letterlock_connectors.imessage.settings import IMessageSettings
from letterlock_connectors.imessage.wire import Row

PATIENCE_SECONDS = 120.0
LIVELY_POLL_SECONDS = 0.4
LIVELY_SECONDS = 10.0
"""For so long after a new row it polls faster, so that a person's next line gets to the task before its reply."""

_ALIVE_SECONDS = 10.0
_SERVER_SECONDS = 600.0
_WAITING_POLL_SECONDS = 1.0
_MOST_WAITING = 5 * PAGE


class IMessageReceiver:
    def __init__(
        self,
        settings: IMessageSettings,
        credentials: Credentials,
        sink: Sink,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._settings, self._sink, self._clock = settings, sink, clock
        self._api = Api(settings, credentials)
        self._history = History(self._api)
        self._intake = Intake(self._api, sink, settings)
        self._waiting_since: dict[int, float] = {}
        self._changes: dict[str, tuple[float, float, int]] = {}
        """Of the changed messages that were handed over since this receiver started."""
        self._reported_at = self._asked_server_at = self._news_at = -math.inf

    async def run(self) -> None:
        self._progress = await Progress.load(self._sink)
        try:
            async with self._api:
                while True:
                    await self._poll()
                    await self._report_alive()
                    pause = self._settings.poll_seconds
                    if self._clock() - self._news_at < LIVELY_SECONDS:
                        pause = min(pause, LIVELY_POLL_SECONDS)
                    await self._sink.sleep(min(pause, _WAITING_POLL_SECONDS) if self._progress.waiting else pause)
        except Failure as failure:
            raise fault_of(failure) from None

    async def _poll(self) -> None:
        progress, history = self._progress, self._history
        if self._clock() - self._asked_server_at > _SERVER_SECONDS:
            self._intake.server, self._asked_server_at = await history.server(), self._clock()
        newest = await history.newest()
        await progress.verify(history, newest, self._sink)
        if newest is None:
            return
        # Changes come before new rows, which may be so many that they push these out of sight.
        await self._look_back(newest)
        while progress.row < newest.number and len(progress.waiting) < _MOST_WAITING:
            rows = await history.page(progress.row, newest.number, progress.floor)
            await self._enqueue(rows)
            progress.passed(rows)
            if rows:
                self._news_at = self._clock()
            if len(rows) < PAGE or progress.row == newest.number:
                progress.caught_up(newest)
            await self._sink.advance(progress.cursor)

    async def _look_back(self, newest: Row) -> None:
        progress, history = self._progress, self._history
        changed = await history.changed(progress.row, progress.since, has_edit_dates=newest.has_edit_dates)
        due = [row for row in changed if self._changes.get(row.guid) != row.changes]
        waited, progress.waiting = progress.waiting, []
        due += await history.among(waited) if waited else []
        rows = sorted({row.number: row for row in due}.values(), key=lambda row: row.number)
        self._intake.held_chats.clear()
        for start in range(0, len(rows), PAGE):
            await self._enqueue(rows[start : start + PAGE])
        self._changes = {row.guid: row.changes for row in changed}
        self._waiting_since = {number: self._waiting_since[number] for number in progress.waiting}
        if progress.waiting != waited:
            await self._sink.advance(progress.cursor)

    async def _enqueue(self, rows: list[Row]) -> None:
        if not rows:
            return
        await self._intake.load(rows, self._progress.read_until)
        for row in rows:
            since = self._waiting_since.get(row.number, self._clock())
            if not await self._intake.enqueue(row, may_wait=self._clock() - since < PATIENCE_SECONDS):
                self._waiting_since[row.number] = since
                self._progress.waiting.append(row.number)
            await self._report_alive()

    async def _report_alive(self) -> None:
        if self._clock() - self._reported_at >= _ALIVE_SECONDS:
            self._reported_at = self._clock()
            await self._sink.alive()
