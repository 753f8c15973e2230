"""A call's page, and deciding on a held call from whichever page shows it."""

from fastapi import Response

from letterlock.console.context import RequestContext
from letterlock.console.guard import Pages
from letterlock_client import models as wire
from letterlock_hub.errors import StaleDigest
from letterlock_service import calls, why

pages = Pages()


@pages.get("/calls/{id}")
async def call_page(context: RequestContext, id: str, *, is_outdated: bool = False) -> Response:
    return await context.page(
        "call.html",
        status=409 if is_outdated else 200,
        here=f"/calls/{id}",
        it=await context.call.read(calls.get, id),
        why=await why.explain(context.call, id),
        is_outdated=is_outdated,
    )


@pages.post("/calls/{id}/approve")
async def approve(context: RequestContext, id: str) -> Response:
    call = await context.call.write(calls.approve, id, wire.Approval(digest=context.text("digest")))
    return context.go("push_approved" if call.refs else "call_approved")


@pages.post("/calls/{id}/reject")
async def reject(context: RequestContext, id: str) -> Response:
    await context.call.write(calls.reject, id, wire.CallRejection(reason=context.text("text").strip() or None))
    return context.go("rejected")


@pages.post("/calls/{id}/resolve")
async def resolve(context: RequestContext, id: str) -> Response:
    wanted = wire.Resolution.model_validate({"outcome": context.text("outcome")})
    try:
        await context.call.write(calls.resolve, id, wanted, context.text("tries"))
    except StaleDigest:
        return await call_page(context, id, is_outdated=True)
    return context.go(wanted.outcome)


@pages.post("/calls/{id}/cancel")
async def cancel(context: RequestContext, id: str) -> Response:
    await context.call.write(calls.cancel, id)
    return context.go("cancelled")
