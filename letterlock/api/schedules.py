"""Routes for schedules. A schedule's name can stand in place of its id."""

from typing import Annotated

from fastapi import Query, Response

from letterlock.api.guard import IdempotencyKey, as_for, guarded_router
from letterlock_client import models as wire
from letterlock_service import schedules
from letterlock_service.runtime.hub import Call

router = guarded_router("schedules")


@router.post("/schedules", status_code=201, responses={200: {"model": wire.Schedule, "description": "Made earlier."}})
async def create_schedule(
    call: Annotated[Call, as_for(schedules.add)],
    body: wire.NewSchedule,
    response: Response,
    idempotency_key: IdempotencyKey = None,
) -> wire.Schedule:
    """Make a task at a time, or again and again. A task token's schedule belongs to its own conversation."""
    schedule, is_new = await call.write(schedules.add, body, idempotency_key)
    response.status_code = 201 if is_new else 200
    return schedule


@router.get("/schedules")
async def list_schedules(
    call: Annotated[Call, as_for(schedules.listing)], wanted: Annotated[wire.ScheduleFilter, Query()]
) -> wire.Page[wire.Schedule]:
    """A task token gets the schedules and the waiting tasks that its own senders asked for."""
    return await call.read(schedules.listing, wanted)


@router.get("/schedules/{id}")
async def get_schedule(call: Annotated[Call, as_for(schedules.get)], id: str) -> wire.Schedule:
    return await call.read(schedules.get, id)


@router.patch("/schedules/{id}")
async def change_schedule(
    call: Annotated[Call, as_for(schedules.change)], id: str, body: wire.ScheduleChange
) -> wire.Schedule:
    """A new time makes an ended schedule active again."""
    return await call.write(schedules.change, id, body)


@router.post("/schedules/{id}/pause")
async def pause_schedule(call: Annotated[Call, as_for(schedules.pause)], id: str) -> wire.Schedule:
    return await call.write(schedules.pause, id)


@router.post("/schedules/{id}/resume")
async def resume_schedule(call: Annotated[Call, as_for(schedules.resume)], id: str) -> wire.Schedule:
    """The times that fell in the pause are left out. A schedule that fires once does so now, if its time has passed."""
    return await call.write(schedules.resume, id)


@router.post("/schedules/{id}/run")
async def run_schedule(call: Annotated[Call, as_for(schedules.run)], id: str) -> wire.Task:
    """Fire it now, and keep its times. While its latest task is unfinished, the answer is that task."""
    return await call.write(schedules.run, id)


@router.delete("/schedules/{id}", status_code=204)
async def delete_schedule(call: Annotated[Call, as_for(schedules.remove)], id: str) -> None:
    """In a conversation, its unfinished firing is cancelled too. A task token may name a waiting task instead."""
    await call.write(schedules.remove, id)
