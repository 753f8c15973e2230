"""Routes for tasks."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Annotated, Any

from fastapi import Query, Request, Response

from letterlock.api.guard import (
    AsAgent,
    AsAnyButViewer,
    AsAnyone,
    AsOperator,
    AsTask,
    IdempotencyKey,
    Paging,
    as_for,
    guarded_router,
)
from letterlock.api.problems import problem_of
from letterlock.web import BoundedRequest
from letterlock_client import models as wire
from letterlock_hub import access
from letterlock_hub.errors import HubError
from letterlock_hub.identity.caller import TASKS
from letterlock_hub.tasks import jobs, manifests, notes
from letterlock_service import (
    claims,
    completing,
    creating,
    polls,
    results,
    runs,
    schedules,
    serializers,
    task_admin,
    work,
)
from letterlock_service.files import previews
from letterlock_service.runtime.hub import Call
from letterlock_service.views import task as task_view

router = guarded_router("tasks")

_ForTheEnd = Annotated[float, Query(ge=0, le=300, description="Seconds to wait for the task to end.")]
_ForConverters = Annotated[float, Query(ge=0, le=50, description="Seconds to wait for files that are `converting`.")]


@router.post("/tasks/claim", response_model=wire.Claim, responses={204: {"description": "No task came in time."}})
async def claim_task(call: AsAgent, request: Request, body: wire.ClaimRequest | None = None) -> Response:
    """Lease the agent's next task. Everything else about it is then done with the `token` in the answer."""
    wanted = body or wire.ClaimRequest()
    with _departure(request) as gone:
        polls.name(call, wanted.poll, gone)
        found = await claims.wait_for_tasks(call, wanted, 1, gone)
    return Response(found[0], media_type="application/json") if found else Response(status_code=204)


@router.post("/tasks/claim-batch", response_model=wire.Batch[wire.Claim])
async def claim_tasks(call: AsAgent, request: Request, body: wire.BatchClaimRequest | None = None) -> Response:
    """Lease up to `limit` of the agent's next tasks, or fewer if they are large. None came in time if it is empty."""
    wanted = body or wire.BatchClaimRequest()
    with _departure(request) as gone:
        polls.name(call, wanted.poll, gone)
        found = await claims.wait_for_tasks(call, wanted, wanted.limit, gone)
    return Response(b'{"items":[%b]}' % b",".join(found), media_type="application/json")


@router.delete("/tasks/polls/{name}", status_code=204)
async def end_poll(call: AsAgent, name: str) -> None:
    """Make the agent's waiting claim with this `poll` answer now. Unlike hanging up, that cannot lose a task."""
    polls.end(call, name)


@contextmanager
def _departure(request: Request) -> Iterator[asyncio.Future[Any]]:
    """For a long poll: a future that is done once the caller has left."""

    async def disconnection() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    if isinstance(request, BoundedRequest):
        request.leave()  # Long instructions make a large body, whose place others need while this call waits.
    gone = asyncio.ensure_future(disconnection())
    try:
        yield gone
    finally:
        gone.cancel()


@router.post("/tasks", status_code=201, responses={200: {"model": wire.Task, "description": "Made earlier."}})
async def create_task(
    call: AsAnyButViewer, body: wire.NewTask, response: Response, idempotency_key: IdempotencyKey = None
) -> wire.Task:
    """Queue a job that belongs to no conversation."""
    (task,), is_new = await call.write(jobs.add, body, idempotency_key)
    response.status_code = 201 if is_new else 200
    return serializers.task(task)


@router.post(
    "/tasks/batch", status_code=201, responses={200: {"model": wire.Batch[wire.Task], "description": "Made earlier."}}
)
async def create_tasks(
    call: AsAnyButViewer, body: wire.NewTasks, response: Response, idempotency_key: IdempotencyKey = None
) -> wire.Batch[wire.Task]:
    """Queue up to 1,000 jobs: all of them, or none. A refusal names the position of the job that caused it."""
    made, is_new = await call.write(jobs.add, body, idempotency_key)
    response.status_code = 201 if is_new else 200
    return wire.Batch(items=[serializers.task(task) for task in made])


@router.post("/tasks/each")
async def create_each(call: AsAnyButViewer, body: wire.Creations) -> wire.Batch[wire.ItemOutcome]:
    """Queue up to 1,000 jobs as separate calls would. Each has its own key and its own outcome, in the same order."""
    return wire.Batch(items=[_outcome(each) for each in await creating.create_each(call, body.items)])


@router.post(
    "/tasks/chain", status_code=201, responses={200: {"model": wire.Page[wire.Task], "description": "Made earlier."}}
)
async def create_chain(
    call: AsAnyButViewer, body: wire.NewChain, response: Response, idempotency_key: IdempotencyKey = None
) -> wire.Page[wire.Task]:
    """Queue jobs that each depend on the one before: all of them, or none."""
    made, is_new = await call.write(jobs.add, body, idempotency_key)
    response.status_code = 201 if is_new else 200
    return wire.Page(items=[serializers.task(task) for task in made], next=None)


@router.get("/tasks")
async def list_tasks(call: AsAnyone, wanted: Annotated[wire.TaskFilter, Query()]) -> wire.Page[wire.Task]:
    return await call.read(task_view.page, wanted)


@router.get("/tasks/{id}")
async def get_task(call: AsAnyone, id: str, request: Request, wait: _ForTheEnd = 0) -> wire.Task:
    """With `wait`, it answers as soon as the task is done, failed or cancelled, or else when the time is up."""
    if not wait:
        return await call.read(task_view.get, id)
    with _departure(request) as gone:
        return await results.wait_for_end(call, id, wait, gone)


@router.get("/tasks/{id}/claim")
async def get_claim(call: AsTask, id: str, wait: _ForConverters = 0) -> wire.Claim:
    """What the claim would hold now, without its token."""
    return await previews.add_to(call, await call.read(claims.again, id), wait=wait)


@router.get("/tasks/{id}/notes")
async def list_notes(call: AsAnyone, id: str, wanted: Paging) -> wire.Page[wire.Note]:
    """Only an operator is shown those for the `team`."""
    found = await call.read(lambda tx, caller: notes.listing(tx, caller, access.task(tx, caller, id), wanted))
    return serializers.page(found, serializers.note)


@router.post("/tasks/{id}/notes", status_code=201)
async def add_note(call: Annotated[Call, as_for(task_admin.add_note, TASKS)], id: str, body: wire.NewNote) -> wire.Note:
    """Keep private text on the task. It is never sent. Its `audience` says whether the agent is shown it."""
    return serializers.note(
        await call.write(task_admin.add_note if call.caller.is_operator else work.add_note, id, body)
    )


@router.post("/tasks/{id}/heartbeat")
async def heartbeat(call: AsTask, id: str, body: wire.Nothing | None = None) -> wire.Heartbeat:
    """Renew the lease for as long as the claim asked, up to the attempt's time limit."""
    return await call.write(work.heartbeat, id)


@router.get("/tasks/{id}/newer")
async def list_newer(call: AsTask, id: str, wanted: Annotated[wire.Watch, Query()]) -> wire.Page[wire.Message]:
    """What the task's senders have written since. With `wait`, it also tells at once when the lease has ended."""
    return wire.Page(items=await claims.wait_for_newer(call, id, wanted), next=None)


@router.post("/tasks/{id}/complete")
async def complete_task(call: AsTask, id: str, body: wire.Completion | None = None) -> wire.Task:
    """End the task. One made of messages needs a reply in the outbox first, or `no_reply`."""
    return serializers.task(await completing.complete(call, id, body or wire.Completion()))


@router.post("/tasks/complete-batch")
async def complete_tasks(call: AsAgent, body: wire.Completions) -> wire.Batch[wire.ItemOutcome]:
    """End up to 1,000 of the agent's tasks, each by its task token. Each has its own outcome, in the same order."""
    ended = await completing.complete_batch(call, body.items)
    return wire.Batch(items=[_outcome(each, brief=body.brief) for each in ended])


def _outcome(ended: completing.Outcome, *, brief: bool = False) -> wire.ItemOutcome:
    if isinstance(ended, HubError):
        return wire.ItemOutcome(task=None, error=problem_of(ended))
    return _accepted() if brief else wire.ItemOutcome(task=serializers.task(ended), error=None)


@cache
def _accepted() -> wire.ItemOutcome:
    return wire.ItemOutcome(task=None, error=None)


@router.post("/tasks/{id}/release")
async def release_task(call: AsTask, id: str, body: wire.Release | None = None) -> wire.Task:
    """Hand the task back. The first ten times cost no attempt, and with `back_off` or `keep_place` none does."""
    return serializers.task(await call.write(work.hand_back, call.hub.vault, id, body or wire.Release()))


@router.post("/tasks/{id}/fail")
async def fail_task(call: AsTask, id: str, body: wire.Failure) -> wire.Task:
    """Spend an attempt. The task is offered again after a backoff, unless it was the last or `retry` is false."""
    return serializers.task(await call.write(work.hand_back, call.hub.vault, id, body))


@router.post("/tasks/{id}/escalate")
async def escalate_task(call: AsTask, id: str, body: wire.Escalation) -> wire.Task:
    """Ask for a person. Unless `pause` is false, the conversation is paused until one comes."""
    return serializers.task(await call.write(work.hand_back, call.hub.vault, id, body))


@router.post("/tasks/{id}/retry")
async def retry_task(
    call: Annotated[Call, as_for(task_admin.retry)], id: str, body: wire.Nothing | None = None
) -> wire.Task:
    """Offer an ended task again, hand an escalated one back, or end the wait of one that keeps failing."""
    return serializers.task(await call.write(task_admin.retry, id))


@router.post("/tasks/{id}/cancel")
async def cancel_task(
    call: Annotated[Call, as_for(task_admin.cancel, TASKS)], id: str, body: wire.Nothing | None = None
) -> wire.Task:
    """A task token may cancel a waiting task of its own senders."""
    if call.caller.task_id:
        return serializers.task(await call.write(schedules.cancel_waiting, id))
    return serializers.task(await call.write(task_admin.cancel, call.hub.vault, id))


@router.post("/tasks/{id}/assign")
async def assign_task(call: Annotated[Call, as_for(task_admin.assign)], id: str, body: wire.Assignment) -> wire.Task:
    """Give the task to another agent. Whoever is working on it loses the lease."""
    return serializers.task(await call.write(task_admin.assign, id, body.agent))


@router.post("/tasks/{id}/manifests", status_code=201)
async def begin_manifest(
    call: AsAgent, id: str, body: wire.NewManifest, idempotency_key: IdempotencyKey = None
) -> wire.Manifest:
    """Record what a run is about to be given. The replies that follow name it. The answer leaves out the command."""
    return await runs.begin(call, id, body, idempotency_key)


@router.post("/manifests/{id}/finish", status_code=204)
async def finish_manifest(call: AsAgent, id: str, body: wire.RunEnd) -> None:
    """Record how the run ended, whether or not its lease is still alive. Only the first call counts."""
    await runs.finish(call, id, body)


@router.get("/tasks/{id}/manifests")
async def list_manifests(call: AsOperator, id: str, wanted: Paging) -> wire.Page[wire.Manifest]:
    found = await call.read(lambda tx, caller: manifests.listing(tx, access.task(tx, caller, id), wanted))
    return serializers.page(found, serializers.manifest)


@router.get("/manifests/{id}")
async def get_manifest(call: AsOperator, id: str) -> wire.Manifest:
    return serializers.manifest(await call.read(manifests.find, id))
