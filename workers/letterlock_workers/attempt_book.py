"""Commit the beginnings of sends that are due together, and the outcomes that come together, in one transaction."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from letterlock_connectors.contract import Outcome
from letterlock_hub.errors import Unavailable
from letterlock_hub.store import Store
from letterlock_outbox.delivery import attempts, schedule
from letterlock_outbox.delivery.attempts import Attempt
from letterlock_workers.batches import Batches


@dataclass
class _Beginning:
    action_id: str
    is_wanted: bool = True
    is_decided: bool = False
    attempt: Attempt | None = None
    outage: Unavailable | None = None


@dataclass
class _Ending:
    attempt: Attempt
    outcome: Outcome
    is_recorded: bool = False


class AttemptBook:
    """An action that a batch leaves out, as when its conversation is locked, goes by itself."""

    def __init__(
        self,
        store: Store,
        node: str,
        windows: Callable[[], schedule.Windows],
        silent: Callable[[], Collection[str]] = tuple,
    ) -> None:
        self._store, self._node, self._windows, self._silent = store, node, windows, silent
        self._beginnings, self._endings = Batches(self._begin_all), Batches(self._finish_all)

    async def begin(self, action_id: str) -> Attempt | None:
        """After `Unavailable`, it is not known whether the attempt was committed."""
        own = _Beginning(action_id)
        try:
            await self._beginnings.commit(own, 0)
        finally:
            own.is_wanted = False
        if not (own.is_decided or own.outage):
            return await self._store.write(attempts.begin, action_id, self._node, self._windows(), self._silent())
        if own.outage:
            raise own.outage
        return own.attempt

    async def finish(self, attempt: Attempt, outcome: Outcome) -> None:
        await self._endings.commit(own := _Ending(attempt, outcome), 0)
        if not own.is_recorded:
            await self._store.write(attempts.finish, attempt, outcome)

    async def _begin_all(self, batch: list[_Beginning]) -> None:
        # Two callers for one action must not both get its attempt.
        if not (wanted := {each.action_id: each for each in batch if each.is_wanted}):
            return
        try:
            begun = await self._store.write(
                attempts.begin_all, list(wanted), self._node, self._windows(), self._silent()
            )
        except Unavailable as outage:  # A second try could find them begun, and take that for another node's doing.
            for each in wanted.values():
                each.outage = outage
            return
        for action_id, attempt in begun.items():
            wanted[action_id].is_decided, wanted[action_id].attempt = True, attempt

    async def _finish_all(self, batch: list[_Ending]) -> None:
        ended = {each.attempt.action_id: each for each in batch}
        outcomes = [(each.attempt, each.outcome) for each in ended.values()]
        for action_id in await self._store.write(attempts.finish_all, outcomes):
            ended[action_id].is_recorded = True
