"""Routes for the attention list, the ledger, and the hold that follows a restore."""

from typing import Annotated

from fastapi import Query, Request, Response
from fastapi.responses import StreamingResponse

from letterlock.api import stream
from letterlock.api.guard import AsAgentOrOperator, AsOperator, Paging, as_for, guarded_router
from letterlock_client import models as wire
from letterlock_hub.errors import Invalid
from letterlock_service import attention, feed, restore_hold, timeline, why
from letterlock_service.outcomes import reporting
from letterlock_service.runtime import sequencing
from letterlock_service.runtime.hub import Call

router = guarded_router("oversight")


@router.get("/attention")
async def list_attention(
    call: Annotated[Call, as_for(attention.items)], wanted: Annotated[wire.AttentionFilter, Query()]
) -> wire.Page[wire.AttentionItem]:
    """Whatever is stuck or failed, with decisions first and strangers' mail last.

    An item leaves by itself once its cause is gone.
    """
    return await call.read(attention.items, wanted)


@router.post("/attention/dismiss")
async def dismiss_all_attention(
    call: Annotated[Call, as_for(attention.dismiss_all)], body: wire.BulkDismissal
) -> wire.Dismissed:
    """Hide every item of a kind, and change nothing else."""
    return wire.Dismissed(dismissed=await call.write(attention.dismiss_all, body))


@router.post("/attention/{id}/dismiss", status_code=204)
async def dismiss_attention(
    call: Annotated[Call, as_for(attention.dismiss)], id: str, body: wire.Nothing | None = None
) -> None:
    """Hide an item, and change nothing else."""
    await call.write(attention.dismiss, id)


@router.get("/restore-hold")
async def get_restore_hold(call: Annotated[Call, as_for(restore_hold.show)]) -> wire.RestoreHold:
    """For 72 hours after a restore, the workspace's new outreach is held as `restored`."""
    return await call.read(restore_hold.show)


@router.post("/restore-hold/lift")
async def lift_restore_hold(
    call: Annotated[Call, as_for(restore_hold.lift)], body: wire.Nothing | None = None
) -> wire.RestoreHold:
    """Let new outreach leave as usual. What is held already stays held. Without a hold, it changes nothing."""
    return await call.write(restore_hold.lift)


@router.get("/outcomes")
async def get_outcomes(
    call: Annotated[Call, as_for(reporting.count)], wanted: Annotated[wire.OutcomeFilter, Query()]
) -> wire.Outcomes:
    """How tasks and sends turned out: in all, by agent, by channel and by day."""
    return await reporting.count(call, wanted)


@router.get("/events", response_model=wire.Page[wire.Event], responses=stream.RESPONSES)
async def list_events(
    call: AsAgentOrOperator, wanted: Annotated[wire.EventFilter, Query()], request: Request
) -> wire.Page[wire.Event] | Response:
    """The ledger. Reading on with `after` never skips an event. An agent gets the events of its own tasks.

    With `Accept: text/event-stream` it answers as `/events/stream` does.
    """
    if request.headers.get("accept", "").startswith(stream.MEDIA_TYPE):
        if wanted.order == "desc":
            raise Invalid(("order", "must be asc in a stream"))
        filters = wire.EventStreamFilter.model_validate(wanted.model_dump(exclude={"limit", "order"}))
        return await stream.respond(call, filters, request.headers.get("last-event-id"))
    await sequencing.sequence_events(call.hub.store, call.hub.vault)
    return await call.read(feed.page, wanted)


@router.get("/events/stream", response_class=StreamingResponse, responses=stream.RESPONSES)
async def stream_events(
    call: AsAgentOrOperator,
    wanted: Annotated[wire.EventStreamFilter, Query()],
    last_event_id: stream.LastEventId = None,
) -> Response:
    """The ledger as Server-Sent Events, each with an event as its `data`. It ends when the token does."""
    return await stream.respond(call, wanted, last_event_id)


@router.get("/conversations/{id}/timeline")
async def get_timeline(call: AsOperator, id: str, wanted: Paging) -> wire.Page[wire.TimelineEntry]:
    """Everything that happened in a conversation, in order, private notes included."""
    await sequencing.sequence_events(call.hub.store, call.hub.vault)
    return await call.read(timeline.of_conversation, id, wanted)


@router.get("/why/{id}")
async def explain(call: Annotated[Call, as_for(why.explain)], id: str) -> wire.Explanation:
    """For a message, a task or an action: what happened, who decided it, and why no reply went out."""
    return await why.explain(call, id)
