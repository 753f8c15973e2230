"""The board, one task in full, and what an operator does to a task."""

from typing import Any

from fastapi import Response

from letterlock.console.context import RequestContext
from letterlock.console.guard import Pages
from letterlock_client import models as wire
from letterlock_hub import board
from letterlock_hub.errors import NotFound
from letterlock_hub.identity.caller import Caller
from letterlock_hub.store import Transaction
from letterlock_service import task_admin, why
from letterlock_service.views import choices, task

pages = Pages()

COLUMNS = (*board.COUNTED, "ended")
FIRST_OF_A_COLUMN = 8
PAGE_OF_A_COLUMN = 60


@pages.get("/board")
async def board_page(context: RequestContext) -> Response:
    filters = context.asked("agent", "state")
    wanted = wire.TaskFilter.model_validate(context.asked("agent", "after"))
    if (chosen := filters.get("state")) and chosen not in COLUMNS:
        raise NotFound("state")
    most = PAGE_OF_A_COLUMN if chosen else FIRST_OF_A_COLUMN

    def read(tx: Transaction, caller: Caller) -> dict[str, Any]:
        counts, agents = board.counts(tx, caller.workspace_id), choices.of(tx, caller)["agents"]
        columns = {
            state: board.latest(tx, caller.workspace_id, state, wanted.agent, wanted.after, most + 1)
            for state in ([chosen] if chosen else COLUMNS)
        }
        counted = sorted({*agents, *(agent for agent, _ in counts)})
        return {"counts": counts, "columns": columns, "counted": counted, **choices.for_filters(tx, caller)}

    values = await context.call.read(read)
    return await context.page("board.html", filters=filters, most=most, states=board.COUNTED, **values)


@pages.get("/tasks/{id}")
async def task_page(context: RequestContext, id: str) -> Response:
    values = await context.call.read(task.read, id, context.asked("after"))
    return await context.page("task.html", why=await why.explain(context.call, id), **values)


@pages.post("/tasks/{id}/retry")
async def retry(context: RequestContext, id: str) -> Response:
    await context.call.write(task_admin.retry_as_shown, id, context.text("round"))
    return context.go("retried")


@pages.post("/tasks/{id}/unlink")
async def unlink(context: RequestContext, id: str) -> Response:
    await context.call.write(task_admin.unlink, id, context.text("needed"))
    return context.go("dependency_unlinked")


@pages.post("/tasks/{id}/cancel")
async def cancel_task(context: RequestContext, id: str) -> Response:
    await context.call.write(task_admin.cancel, context.hub.vault, id)
    return context.go("cancelled")


@pages.post("/tasks/{id}/assign")
async def assign(context: RequestContext, id: str) -> Response:
    await context.call.write(
        task_admin.assign, id, wire.Assignment(agent=context.text("agent")).agent, context.text("was") or None
    )
    return context.go("assigned")


@pages.post("/tasks/{id}/notes")
async def note(context: RequestContext, id: str) -> Response:
    new = wire.NewNote.model_validate({"text": context.text("text"), "audience": context.text("audience") or "agent"})
    await context.call.write(task_admin.add_note, id, new)
    return context.go(f"noted_for_{new.audience}")


@pages.post("/tasks/{id}/signal")
async def signal(context: RequestContext, id: str) -> Response:
    name = wire.Wait(signal=context.text("name")).signal or ""
    await context.call.write(
        task_admin.signal, id, name, wire.Signal(payload=context.text("text") or None), context.text("key")
    )
    return context.go("signalled")
