"""The calls for schedules: a client's, and the fewer that a task has."""

from datetime import datetime
from typing import Any
from uuid import uuid4

from letterlock_client import keys, routes
from letterlock_client.calls import id_of
from letterlock_client.connection import AsyncConnection
from letterlock_client.errors import ApiError
from letterlock_client.journal import Journal
from letterlock_client.models import Claim, Page, Schedule, Task


class KeepsSchedules:
    """Wherever a schedule is named, its model, its id or its name will do."""

    _hub: AsyncConnection

    async def create_schedule(
        self,
        title: str,
        input: Any = None,
        *,
        at: datetime | str | None = None,
        delay: float | None = None,
        every: float | None = None,
        cron: str | None = None,
        key: str | None = None,
        **more: Any,
    ) -> Schedule:
        """Give one of `at`, `delay`, `every` and `cron`, and any other field of `NewSchedule`."""
        call = routes.add_schedule(title=title, input=input, at=at, delay=delay, every=every, cron=cron, **more)
        return await self._schedule(call, key or uuid4().hex)

    async def schedules(self, /, **filters: Any) -> Page[Schedule]:
        return Page[Schedule].model_validate(await self._hub.call(routes.schedules(**filters)))

    async def schedule(self, schedule: Schedule | str) -> Schedule:
        return await self._schedule(routes.schedule(id_of(schedule)))

    async def change_schedule(self, schedule: Schedule | str, /, **fields: Any) -> Schedule:
        """It takes the fields of `ScheduleChange`. Any timing replaces the earlier one."""
        return await self._schedule(routes.change_schedule(id_of(schedule), **fields))

    async def pause_schedule(self, schedule: Schedule | str) -> Schedule:
        return await self._schedule(routes.pause_schedule(id_of(schedule)))

    async def resume_schedule(self, schedule: Schedule | str) -> Schedule:
        return await self._schedule(routes.resume_schedule(id_of(schedule)))

    async def run_schedule(self, schedule: Schedule | str) -> Task:
        """Fire it now. While its latest task is unfinished, return that one instead."""
        return Task.model_validate(await self._hub.call(routes.run_schedule(id_of(schedule))))

    async def delete_schedule(self, schedule: Schedule | str) -> None:
        await self._hub.call(routes.delete_schedule(id_of(schedule)))

    async def _schedule(self, call: routes.Call, key: str | None = None) -> Schedule:
        return Schedule.model_validate(await self._hub.call(call, key=key))


class Reminds:
    claim: Claim
    _hub: AsyncConnection
    _journal: Journal

    async def create_schedule(
        self,
        title: str,
        input: Any = None,
        *,
        at: datetime | str | None = None,
        delay: float | None = None,
        every: float | None = None,
        cron: str | None = None,
        key: str | None = None,
        **more: Any,
    ) -> Schedule:
        """Get a task in this conversation later, which may reply and may quote `input`.

        A later attempt that asks for the same gets the same schedule.
        """
        call = routes.add_schedule(title=title, input=input, at=at, delay=delay, every=every, cron=cron, **more)

        async def create(derived: str) -> list[Any]:
            return [await self._hub.call(call, key=key or derived)]

        async def fetch(id: str) -> Any:
            try:
                return await self._hub.call(routes.schedule(id))
            except ApiError as error:
                if error.code != "not_found":
                    raise
            return _deleted(id, call, self.claim)

        (made,) = await self._journal.once(call.path, keys.derived(call.path, call.fields), create, fetch)
        return Schedule.model_validate(made)

    async def cancel_schedule(self, schedule: Schedule | str) -> bool:
        """Cancel one of `schedules`, or one that this task has made. False if it is not there, as in a second run."""
        id, was_there = id_of(schedule), True
        try:
            await self._hub.call(routes.delete_schedule(id))
        except ApiError as error:
            if error.code != "not_found":
                raise
            was_there = False
        self.claim.schedules = [each for each in self.claim.schedules if each.id != id]
        return was_there


def _deleted(id: str, call: routes.Call, claim: Claim) -> Schedule:
    """For one that was cancelled while its task waited. The handler starts from the top, and must not make it again."""
    task = claim.task
    return Schedule.model_validate(
        dict.fromkeys(("name", "input", "at", "every", "cron", "last_task"))
        | {name: value for name, value in call.fields.items() if name in ("title", "input", "every", "cron")}
        | {"id": id, "state": "ended", "reason": "deleted", "description": "Deleted", "next_times": [], "firings": 0}
        | {"agent": task.agent, "creator": f"agent:{task.agent}", "conversation": task.conversation}
        | {"made_by": task.id, "tz": claim.timezone, "missed": "once", "created_at": task.created_at}
    )
