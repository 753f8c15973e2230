"""Hand due actions to their channels, and approved calls to their services. No other code calls a sender."""

from __future__ import annotations

import asyncio
import math
import time
from collections import Counter, deque
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import asynccontextmanager
from functools import partial
from typing import cast

import structlog

from letterlock_connectors.contract import (
    Amends,
    CancelledUnsent,
    ChannelFault,
    Deferred,
    KeepsConnections,
    Outcome,
    Part,
    Prepares,
    Reconciles,
    Refused,
    Sender,
    Unknown,
)
from letterlock_hub.channels.relays import SENDS_AT_ONCE
from letterlock_hub.channels.table import Channel
from letterlock_hub.errors import Unavailable
from letterlock_hub.store import Missing, Store
from letterlock_outbox.actions import table
from letterlock_outbox.delivery import attempts, reconcile, schedule
from letterlock_outbox.delivery.attempts import Attempt
from letterlock_outbox.via import making
from letterlock_service.runtime.credentials import CredentialStore
from letterlock_service.runtime.shutdown import Stop
from letterlock_workers.attempt_book import AttemptBook
from letterlock_workers.enqueueing import Enqueue, keep_here
from letterlock_workers.windows import Windows

log = structlog.get_logger(__name__)

SAFETY_NET_SECONDS = 5.0
PAUSE_AFTER_FAULT_SECONDS = 1.0
LOOK_AGAIN_SECONDS = 0.3
"""An attempt that is older than this before it sends may have been given up while its node was frozen."""
BUSY_LOOKS, BUSY_SECONDS, GATHER_SECONDS = 4, 0.25, 0.025
"""If so many looks in so short a time each found a send, the next look waits, and the sends share their commits."""

MakeCall = Callable[["making.CallAttempt"], Awaitable["making.CallOutcome"]]


async def _leave_to_another(_: making.CallAttempt) -> making.CallOutcome:
    return Deferred("sender_unavailable", "The worker that took it makes no calls.")


class DeliveryWorker:
    def __init__(
        self,
        store: Store,
        credentials: CredentialStore,
        node: str,
        stop: Stop | None = None,
        *,
        make_call: MakeCall = _leave_to_another,
        is_alone: Callable[[], bool] = lambda: True,
        silent: Callable[[], Collection[str]] = tuple,
    ) -> None:
        """`make_call` is handed in, so that nothing which reads a note is imported on the way to a channel."""
        self._store, self._credentials, self._node, self._make_call = store, credentials, node, make_call
        self._in_flight: dict[str, asyncio.Task[None]] = {}
        self._busy: Counter[str] = Counter()
        self._probing: Counter[str] = Counter()
        self._windows, self._silent = Windows(is_alone), silent
        self._book = AttemptBook(store, node, self._windows.sizes, silent)
        self._found_at = deque([-math.inf] * BUSY_LOOKS, maxlen=BUSY_LOOKS)
        """When it last found something to send, and room to spare."""
        self._held_back: frozenset[str] = frozenset()
        self._stop, self._stopping = stop or Stop(), False
        self.enqueue: Enqueue = keep_here

    async def run(self) -> None:
        with self._store.wakeups.listen(table.DUE) as waiter:
            while True:
                seconds = await self.dispatch()
                if time.monotonic() - self._found_at[0] < BUSY_SECONDS:
                    await asyncio.sleep(GATHER_SECONDS)
                await waiter.wait(min(seconds or SAFETY_NET_SECONDS, SAFETY_NET_SECONDS))

    async def drain(self) -> None:
        """Try everything that is due, and return when nothing is."""
        await self.dispatch()
        while self._in_flight:
            await asyncio.gather(*self._in_flight.values())
            await self.dispatch()

    async def stop(self, seconds: float | None = None) -> None:
        """Give the sends in flight a while to end. One that may have left by then becomes unknown."""
        self._stopping = True
        if self._in_flight:
            seconds = self._stop.seconds_left() if seconds is None else seconds
            _, late = await asyncio.wait(self._in_flight.values(), timeout=seconds)
            for send in late:
                send.cancel()
            await asyncio.gather(*late, return_exceptions=True)
        await self._windows.close_connections()

    @asynccontextmanager
    async def holding_back(self, channel_ids: Collection[str]) -> AsyncIterator[None]:
        """Let these channels' sends in flight end, and begin no other until the block has. One caller at a time."""
        self._held_back = frozenset(channel_ids)
        try:
            with self._store.wakeups.listen(table.DUE) as waiter:
                while self._held_back & self._busy.keys():
                    await waiter.wait(None)
            await self._windows.close_connections()  # They are objects of the code that is about to go.
            yield
        finally:
            self._held_back = frozenset()
            self._store.wakeups.publish([table.DUE])

    async def deliver(self, action_id: str) -> None:
        """Make one attempt, if the action is due. If nodes race, only one sends. Within a process, call `start`."""
        began, attempt = time.monotonic(), cast("Attempt | making.CallAttempt | None", None)
        try:
            if action_id.startswith("cal_"):
                attempt = await self._store.write(making.begin, action_id, self._node)
            else:
                attempt = await self._book.begin(action_id)
        except Unavailable:
            await self._write_with_retries(lambda: self._store.write(attempts.never_began, action_id, self._node))
            raise
        if attempt is None:
            return
        outcome: Outcome | making.CallOutcome = Unknown("hub_stopped", "The hub stopped before the provider answered.")
        try:
            if isinstance(attempt, Attempt):
                outcome = await self._send_in_window(attempt, began)
            else:
                outcome = await self._make_call(attempt)
        except CancelledUnsent:
            outcome = Deferred("hub_stopped", "The hub stopped before any of it was sent.")
            raise
        finally:
            await self._record(attempt, outcome)

    async def probe(self, action_id: str) -> None:
        """Ask the provider once for proof of a send in doubt, if that is due."""
        if (probe := await self._store.write(reconcile.begin_attempt, action_id)) is None:
            return
        channel, proof, can_reconcile = probe.attempt.channel, None, True
        try:
            sender = self.sender_of(channel)
            can_reconcile = isinstance(sender, Reconciles)
            if isinstance(sender, Reconciles):
                async with asyncio.timeout(channel.connector.limits.send_seconds):
                    proof = await sender.reconcile(probe.doubt)
        except Exception:  # A failure to ask proves nothing.
            log.exception("reconcile.failed", action=action_id)
        await self._store.write(reconcile.finish_attempt, probe, proof, can_reconcile=can_reconcile)

    def sender_of(self, channel: Channel) -> Sender:
        sender = channel.connector.sender(channel.settings, self._credentials.of(channel))
        if isinstance(sender, KeepsConnections):
            sender.pool = self._windows.of(channel).pool
        return sender

    def start(self, job: str, channel_id: str, action_id: str) -> None:
        """Begin to `deliver` or `probe` an action, unless this process is at it already."""
        is_stopping = self._stopping or self._stop.has_begun()
        has_room = job == "deliver" or self._probing[channel_id] < SENDS_AT_ONCE  # The database counts the sends.
        if has_room and not (is_stopping or channel_id in self._held_back or action_id in self._in_flight):
            self._busy[channel_id] += 1
            if job == "probe":
                self._probing[channel_id] += 1
            self._in_flight[action_id] = asyncio.create_task(self._run_job(job, channel_id, action_id))

    async def dispatch(self) -> float | None:
        due = await self._store.read(schedule.due, self._windows.sizes(), self._held_back, self._silent())
        if due.is_crowded:  # Each place that is freed must be filled at once.
            self._found_at.extend([-math.inf] * BUSY_LOOKS)
        elif due.actions:
            self._found_at.append(time.monotonic())
        for job, found in (("deliver", due.actions), ("probe", due.probes)):
            for channel_id, action_id in found:
                if action_id not in self._in_flight and not await self.enqueue(job, channel_id, action_id):
                    self.start(job, channel_id, action_id)
        return due.seconds_to_next

    async def _run_job(self, job: str, channel_id: str, action_id: str) -> None:
        try:
            await (self.deliver if job == "deliver" else self.probe)(action_id)
        except Missing:
            log.info("action.gone", action=action_id)  # Erased while this waited, or was frozen.
        except Exception:
            log.exception("courier.failed", action=action_id)
            await asyncio.sleep(PAUSE_AFTER_FAULT_SECONDS)
        finally:
            del self._in_flight[action_id]
            self._busy -= Counter([channel_id])
            if job == "probe":
                self._probing -= Counter([channel_id])
            self._store.wakeups.publish([table.DUE])

    async def _send_in_window(self, attempt: Attempt, began: float) -> Outcome:
        window = self._windows.of(attempt.channel)
        window.busy += 1
        try:
            return window.learn(await self._send(attempt, began), attempt.alongside)
        finally:
            window.busy -= 1

    async def _send(self, attempt: Attempt, began: float) -> Outcome:
        deadline = asyncio.get_running_loop().time() + attempt.channel.connector.limits.send_seconds
        try:
            async with asyncio.timeout_at(deadline):
                sender = self.sender_of(attempt.channel)
                part = await self._prepared(sender, attempt)
                is_late = time.monotonic() - began > LOOK_AGAIN_SECONDS
                if is_late and not await self._store.read(attempts.is_current, attempt.action_id, attempt.number):
                    return Deferred("deadline", "The hub was held up before any of it was sent.")
        except asyncio.CancelledError:
            raise CancelledUnsent from None
        except ChannelFault as fault:
            return Deferred(fault.reason, fault.detail, fault.retry_after, whole_channel=True)
        except Exception:  # Nothing has been published yet.
            log.exception("sender.unavailable", action=attempt.action_id)
            return Deferred("sender_unavailable", "The channel's connector could not get ready. See the hub's log.")
        if not isinstance(part, Part):
            return part
        try:
            async with asyncio.timeout_at(deadline):
                if attempt.amends is None:
                    return await sender.send(attempt.message, part)
                assert isinstance(sender, Amends)
                if attempt.removes:
                    return await sender.remove(attempt.message, attempt.amends)
                return await sender.edit(attempt.message, part, attempt.amends)
        except TimeoutError:
            return Unknown("deadline", "The provider did not answer in time.")
        except Unavailable:  # A sender needs the database only for its secrets, which it reads first.
            return Deferred("sender_unavailable", "The channel's secrets could not be read from the database.")
        except Exception as error:  # Only the connector can prove that nothing left.
            log.exception("sender.crashed", action=attempt.action_id)
            return Unknown("sender_crashed", f"The connector raised {type(error).__name__}.")

    async def _prepared(self, sender: Sender, attempt: Attempt) -> Part | Deferred | Refused:
        if attempt.amends is not None or not hasattr(sender, "prepare"):  # A protocol is slow to check.
            return attempt.part
        prepared = await cast(Prepares, sender).prepare(attempt.message, attempt.part)
        is_new = isinstance(prepared, Part) and prepared.payload != attempt.part.payload
        if is_new and not await self._store.write(attempts.keep_prepared, attempt, cast(Part, prepared)):
            return Deferred("deadline", "Preparing it took too long.")
        return prepared

    async def _record(self, attempt: Attempt | making.CallAttempt, outcome: Outcome | making.CallOutcome) -> None:
        write: Callable[..., Awaitable[None]] = self._store.write
        finish: Callable[..., Awaitable[None]] = (
            self._book.finish if isinstance(attempt, Attempt) else partial(write, making.finish)
        )
        await self._write_with_retries(lambda: finish(attempt, outcome))
        kind, reason = type(outcome).__name__.lower(), getattr(outcome, "reason", None)
        log.info("action.tried", action=attempt.action_id, outcome=kind, reason=reason)

    async def _write_with_retries(self, write: Callable[[], Awaitable[None]]) -> None:
        """Repeat the write until the database is back, since only this process knows the outcome."""
        while True:
            try:
                return await write()
            except Unavailable:
                if self._stopping:
                    raise
                await asyncio.sleep(PAUSE_AFTER_FAULT_SECONDS)
