"""The tools that make, list, change and cancel schedules."""

from typing import Literal

from pydantic import Field

from letterlock.mcp import wording
from letterlock.mcp.pages import Page, Piece
from letterlock.mcp.tasks import TypedJson
from letterlock.mcp.tool import Lease, Session, Tool, taking
from letterlock_client import keys, routes, situation
from letterlock_client.models import Schedule
from letterlock_client.models.base import Line

SCHEDULES_IN_A_PAGE = 20


class _Scheduling(Tool):
    task_token_is = "optional"

    task_token: Line | None = Field(None, repr=False, description="ALWAYS give it while you work on a task.")


class CreateSchedule(_Scheduling):
    """Get a new task later, once or repeatedly, as for a reminder or a digest. Made within a task, it comes in this
    conversation and can reply there. Give one of `delay`, `at`, `every` and `cron`. This sends nothing."""

    title: Line
    input: TypedJson = Field(None, description="What to say or do then. That task may quote it.")
    delay: float | None = Field(None, description="Once, in this many seconds.")
    at: Line | None = Field(None, description="Once, as in 2026-01-05T17:00.")
    every: float | None = Field(None, description="Repeatedly, this many seconds apart. In a task, 3600 or more.")
    cron: Line | None = Field(None, description="Repeatedly, as in `0 9 * * mon-fri`.")
    tz: Line | None = Field(None, description="Give it with `at` or `cron`, as in Europe/Berlin.")

    async def run(self, session: Session) -> Page:
        hub, task = await self.scope(session)
        call = routes.add_schedule(**self.fields())
        # Within a task, the hub itself knows a repeated call.
        made = Schedule.model_validate(await hub.call(call, key=None if task else keys.for_a_day(call.fields)))
        while made.state == "ended" and not task:  # That one has fired, so the same words are meant anew.
            made = Schedule.model_validate(await hub.call(call, key=keys.for_a_day(call.fields, made.id)))
        return Page(f"Scheduled: {situation.timing(made)}.").ending(wording.reminder(task))


class ListSchedules(_Scheduling):
    """List schedules. Within a task, those of its senders, and their waiting tasks."""

    only_reads = True
    for_agents_only = frozenset({"after"})

    after: Line | None = Field(None, description="Where to read on, as an earlier result said.")

    async def run(self, session: Session) -> Page:
        hub, task = await self.scope(session)
        if task:
            found, more = (await Lease(hub, task.id).claim()).schedules, None
        else:
            listed = await hub.call(routes.schedules(after=self.after, limit=SCHEDULES_IN_A_PAGE))
            found, more = [Schedule.model_validate(each) for each in listed["items"]], listed["next"]
        page = Page("" if found else "Nothing is scheduled.")
        for quote in situation.schedules(found):
            page.show(Piece(quote.label, quote.text))
        page.say(f'To read on, call list_schedules with after="{more}".' if more else "")
        return page.ending(wording.reminder(task))


@taking(CreateSchedule, but=set())
class ChangeSchedule(_Scheduling):
    """Change a schedule. Give only what is to change. A new time replaces the old one."""

    schedule: Line = Field(description="Its id.")
    title: Line | None = None
    action: Literal["pause", "resume", "run"] | None = Field(None, description="`run` also fires it once, now.")

    async def run(self, session: Session) -> Page:
        hub, task = await self.scope(session)
        changes = self.model_dump(exclude={"task_token", "schedule", "action"}, exclude_none=True)
        if self.action in ("pause", "resume"):
            changes["paused"] = self.action == "pause"
        changed = Schedule.model_validate(await hub.call(routes.change_schedule(self.schedule, **changes)))
        page = Page(f"It is now: {situation.timing(changed)}.")
        if self.action == "run":
            page.say(f"Its task is {(await hub.call(routes.run_schedule(self.schedule)))['id']}.")
        return page.ending(wording.reminder(task))


class CancelSchedule(_Scheduling):
    """Cancel a schedule or a waiting task."""

    schedule: Line = Field(description="Its id.")

    async def run(self, session: Session) -> Page:
        hub, task = await self.scope(session)
        await hub.call(routes.delete_schedule(self.schedule))
        return Page("It is cancelled. Nobody has been told.").ending(wording.reminder(task))
