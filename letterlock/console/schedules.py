"""The list of schedules, one in full, and what an operator does to them."""

from fastapi import Response

from letterlock.console import conflicts, schedule_form
from letterlock.console.context import RequestContext
from letterlock.console.guard import Pages
from letterlock_client import models as wire
from letterlock_hub.identity.caller import Caller
from letterlock_hub.store import Transaction
from letterlock_service import roles, schedules, why
from letterlock_service.views import choices

pages = Pages()

SCHEDULES_IN_A_PAGE = 50


@pages.get("/schedules")
async def schedules_page(context: RequestContext) -> Response:
    filters = context.asked("state", "conversation")
    paging = context.asked("after") | {"limit": SCHEDULES_IN_A_PAGE, "order": "desc"}
    return await context.page(
        "schedules.html",
        filters=filters,
        schedules=await context.call.read(schedules.listing, wire.ScheduleFilter.model_validate(filters | paging)),
        blank=schedule_form.blank(await context.call.read(choices.timezone)),
        **await context.call.read(choices.of),
    )


@pages.get("/schedules/{id}")
async def schedule_page(context: RequestContext, id: str) -> Response:
    schedule = await context.call.read(schedules.get, id)
    return await context.page(
        "schedule.html",
        schedule=schedule,
        why=await why.explain(context.call, schedule.id),
        held=schedule_form.fields(schedule),
        version=schedule_form.version(schedule),
        **await context.call.read(choices.of),
    )


@pages.post("/schedules")
async def add_schedule(context: RequestContext) -> Response:
    roles.check(context.call.caller, schedules.add)
    made, _ = await context.call.write(schedules.add, schedule_form.new(context), context.text("key") or None)
    return context.go("scheduled", f"/schedules/{made.id}")


@pages.post("/schedules/{id}")
async def change_schedule(context: RequestContext, id: str) -> Response:
    roles.check(context.call.caller, schedules.change)

    def save(tx: Transaction, caller: Caller) -> None:
        schedules.change(tx, caller, id, schedule_form.change(context, schedules.get(tx, caller, id)))

    await conflicts.write(context, save)
    return context.go("saved")


@pages.post("/schedules/{id}/pause")
async def pause_schedule(context: RequestContext, id: str) -> Response:
    await context.call.write(schedules.pause, id)
    return context.go("schedule_paused")


@pages.post("/schedules/{id}/resume")
async def resume_schedule(context: RequestContext, id: str) -> Response:
    await context.call.write(schedules.resume, id)
    return context.go("schedule_resumed")


@pages.post("/schedules/{id}/run")
async def run_schedule(context: RequestContext, id: str) -> Response:
    task = await context.call.write(schedules.run, id)
    return context.go("schedule_run", f"/tasks/{task.id}")


@pages.post("/schedules/{id}/delete")
async def delete_schedule(context: RequestContext, id: str) -> Response:
    await context.call.write(schedules.remove, id)
    return context.go("deleted", "/schedules" if context.here.startswith("/schedules/") else None)
