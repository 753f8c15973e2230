"""Routes for actions."""

from __future__ import annotations

from functools import partial
from typing import Annotated

from fastapi import Query, Response

from letterlock.api.guard import AsAnyone, IdempotencyKey, as_for, guarded_router
from letterlock_client import models as wire
from letterlock_outbox.actions import access
from letterlock_service import decisions, sending, serializers
from letterlock_service.runtime.hub import Call

router = guarded_router("outbox")


@router.post("/outbox", status_code=201, responses={200: {"model": wire.Action, "description": "Made earlier."}})
async def submit_action(
    call: Annotated[Call, as_for(sending.send)],
    body: wire.NewAction,
    response: Response,
    idempotency_key: IdempotencyKey = None,
) -> wire.Action:
    """A task token replies to its conversation; others name a destination. `Idempotency-Key` is required."""
    action, is_new = await sending.send(call, body, idempotency_key)
    response.status_code = 201 if is_new else 200
    return action


@router.get("/outbox")
async def list_actions(call: AsAnyone, wanted: Annotated[wire.ActionFilter, Query()]) -> wire.Page[wire.Action]:
    return await call.read(
        lambda tx, caller: serializers.page(
            access.action_page(tx, caller, wanted), partial(serializers.action, tx, caller)
        )
    )


@router.get("/outbox/{id}")
async def get_action(call: Annotated[Call, as_for(sending.show)], id: str) -> wire.Action:
    return await sending.show(call, id)


@router.post("/outbox/{id}/approve")
async def approve_action(call: Annotated[Call, as_for(decisions.approve)], id: str, body: wire.Approval) -> wire.Action:
    """Let a held action go, exactly as the digest covers it. Repeating this returns the first approval."""
    return await call.write(decisions.approve, id, body)


@router.post("/outbox/{id}/reject")
async def reject_action(
    call: Annotated[Call, as_for(decisions.reject)], id: str, body: wire.Rejection | None = None
) -> wire.Action:
    """Cancel a held action. With `retry`, its task goes back to the agent, once, with the reason as guidance."""
    return await call.write(decisions.reject, id, body or wire.Rejection())


@router.post("/outbox/{id}/resolve")
async def resolve_action(
    call: Annotated[Call, as_for(decisions.resolve)], id: str, body: wire.Resolution
) -> wire.Action:
    """Say what is to become of a send whose outcome is unknown. `resend` may duplicate it."""
    return await call.write(decisions.resolve, id, body)


@router.post("/outbox/{id}/cancel")
async def cancel_action(
    call: Annotated[Call, as_for(decisions.cancel)], id: str, body: wire.Nothing | None = None
) -> wire.Action:
    """For its author or a reviewer, while it is held or queued."""
    return await call.write(decisions.cancel, id)


@router.post("/outbox/{id}/edit")
async def edit_action(call: Annotated[Call, as_for(sending.edit)], id: str, body: wire.ActionEdit) -> wire.Action:
    """For its author or a reviewer. It passes the gate again, and voids any approval.

    Editing a sent chat message makes another action, which the answer names as its `amendment`.
    """
    return await sending.edit(call, id, body)


@router.post("/outbox/{id}/retract")
async def retract_action(
    call: Annotated[Call, as_for(decisions.retract)], id: str, body: wire.Nothing | None = None
) -> wire.Action:
    """For its author or a reviewer. Deletes every part of a sent chat message; it is `retracted` once that is done."""
    return await call.write(decisions.retract, call.hub.vault, id)
