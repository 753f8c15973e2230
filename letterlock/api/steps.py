"""Routes for long work: steps, waits, signals, dependencies and checks."""

from typing import Annotated

from letterlock.api.guard import AsAgentOrReviewer, AsAnyone, AsTask, IdempotencyKey, Paging, as_for, guarded_router
from letterlock_client import models as wire
from letterlock_client.models.base import Label
from letterlock_hub import access
from letterlock_hub.tasks import checks, steps
from letterlock_service import asking, serializers, task_admin, work
from letterlock_service.runtime.hub import Call

router = guarded_router("long work")


@router.post("/tasks/{id}/steps/{name}/begin")
async def begin_step(call: AsTask, id: str, name: Label, body: wire.StepBeginning | None = None) -> wire.Step:
    """Before a step's effect: get its key, and name its undo. A step that was begun before is returned as it stands."""
    return serializers.step(await work.begin_step(call, id, name, body or wire.StepBeginning()))


@router.put("/tasks/{id}/steps/{name}")
async def put_step(call: AsTask, id: str, name: Label, body: wire.StepEnd | None = None) -> wire.StepResult:
    """Store a step's result, unless it has one. Go on with the result that this answers."""
    return wire.StepResult(result=(await call.write(work.put_step, id, name, body or wire.StepEnd())).result)


@router.get("/tasks/{id}/steps")
async def list_steps(call: AsAnyone, id: str, wanted: Paging) -> wire.Page[wire.Step]:
    found = await call.read(lambda tx, caller: steps.listing(tx, access.task(tx, caller, id), wanted))
    return serializers.page(found, serializers.step)


@router.post("/tasks/{id}/wait")
async def wait(call: AsTask, id: str, body: wire.Wait | None = None) -> wire.Task:
    """End the lease at no cost in attempts. The task is offered again with `woken_by`, perhaps at once."""
    return serializers.task(await call.write(work.wait, id, body or wire.Wait()))


@router.post("/tasks/{id}/expect")
async def expect(call: AsTask, id: str, body: wire.Expectation) -> wire.Task:
    """Wait for one verified mail to this agent. For a job with no parent, or an operator's direct chat."""
    return serializers.task(await call.write(work.expect, id, body))


@router.post("/tasks/{id}/ask")
async def ask(call: AsTask, id: str, body: wire.Question) -> wire.Task:
    """Send one of the agent's contacts a question, once, and wait for the answer. This ends the lease."""
    return serializers.task(await asking.ask(call, id, body))


@router.post("/tasks/{id}/signals/{name}")
async def send_signal(
    call: Annotated[Call, as_for(task_admin.signal)],
    id: str,
    name: Label,
    body: wire.Signal | None = None,
    idempotency_key: IdempotencyKey = None,
) -> wire.Task:
    """Wake the task if it waits for this signal. Otherwise the signal is kept until it does."""
    return serializers.task(await call.write(task_admin.signal, id, name, body or wire.Signal(), idempotency_key))


@router.put("/tasks/{id}/dependencies/{other}")
async def link(call: AsAgentOrReviewer, id: str, other: str, body: wire.Nothing | None = None) -> wire.Task:
    """Hold a job back until another task is done."""
    return serializers.task(await call.write(task_admin.link, id, other))


@router.delete("/tasks/{id}/dependencies/{other}")
async def unlink(call: Annotated[Call, as_for(task_admin.unlink)], id: str, other: str) -> wire.Task:
    return serializers.task(await call.write(task_admin.unlink, id, other))


@router.post("/tasks/{id}/checks/{name}", status_code=201)
async def record_check(call: AsAgentOrReviewer, id: str, name: Label, body: wire.NewCheck) -> wire.Check:
    """Record a check of the claim that is alive. The latest of each name counts."""
    return serializers.check(await call.write(task_admin.record_check, id, name, body))


@router.get("/tasks/{id}/checks")
async def list_checks(call: AsAnyone, id: str, wanted: Paging) -> wire.Page[wire.Check]:
    found = await call.read(lambda tx, caller: checks.listing(tx, access.task(tx, caller, id), wanted))
    return serializers.page(found, serializers.check)
