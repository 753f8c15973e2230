"""Deciding on an action, a message, an attention item or the hold after a restore, from whichever page shows it."""

from fastapi import Response

from letterlock.console.context import RequestContext
from letterlock.console.guard import Pages
from letterlock_client import models as wire
from letterlock_hub.errors import StaleDigest
from letterlock_service import asking, attention, decisions, restore_hold, sending, webhooks, why
from letterlock_service.views import editable

pages = Pages()


@pages.get("/actions/{id}")
async def action_page(context: RequestContext, id: str, *, refused: str | None = None) -> Response:
    """`refused` names the form that found the action changed. What was typed into that form is shown again."""
    return await context.page(
        "action.html",
        status=409 if refused else 200,
        here=f"/actions/{id}",
        action=await context.call.read(editable.find, id),
        why=await why.explain(context.call, id),
        refused=refused,
        typed={refused: context.form},
    )


@pages.post("/actions/{id}/approve")
async def approve(context: RequestContext, id: str) -> Response:
    try:
        await context.call.write(decisions.approve, id, wire.Approval(digest=context.text("digest")))
    except StaleDigest:
        return await action_page(context, id, refused="approve")
    return context.go("approved", about=id)


@pages.post("/actions/{id}/edit")
async def edit(context: RequestContext, id: str) -> Response:
    fields: dict[str, object] = {"text": context.text("text"), "digest": context.text("digest")}
    if "subject" in context.form:
        fields["subject"] = context.text("subject")
    if "choices" in context.form:
        fields["choices"] = [line for line in context.text("choices").split("\n") if line.strip()]
    if "file" in context.form:
        fields["attachments"] = [each for each in context.form.getlist("file") if each]
    try:
        await sending.edit(context.call, id, wire.ActionEdit.model_validate(fields))
    except StaleDigest:
        return await action_page(context, id, refused="edit")
    return context.go("edited", about=id)


@pages.post("/actions/{id}/reject")
async def reject(context: RequestContext, id: str) -> Response:
    return await _reject(context, id, retry=False)


@pages.post("/actions/{id}/send-back")
async def send_back(context: RequestContext, id: str) -> Response:
    return await _reject(context, id, retry=True)


async def _reject(context: RequestContext, id: str, *, retry: bool) -> Response:
    reason, digest = context.text("text").strip() or None, context.text("digest") or None
    try:
        await context.call.write(decisions.reject, id, wire.Rejection(reason=reason, retry=retry, digest=digest))
    except StaleDigest:
        return await action_page(context, id, refused="send_back" if retry else "reject")
    return context.go("sent_back" if retry else "rejected", about=id)


@pages.post("/actions/{id}/resolve")
async def resolve(context: RequestContext, id: str) -> Response:
    wanted = wire.Resolution.model_validate({"outcome": context.text("outcome")})
    try:
        await context.call.write(decisions.resolve, id, wanted, context.text("tries"))
    except StaleDigest:
        return await action_page(context, id, refused="resolve")
    return context.go(wanted.outcome, about=id)


@pages.post("/actions/{id}/cancel")
async def cancel_action(context: RequestContext, id: str) -> Response:
    await context.call.write(decisions.cancel, id)
    return context.go("cancelled", about=id)


@pages.post("/actions/{id}/retract")
async def retract(context: RequestContext, id: str) -> Response:
    await context.call.write(decisions.retract, context.hub.vault, id)
    return context.go("retracted", about=id)


@pages.post("/messages/{id}/admit")
async def admit(context: RequestContext, id: str) -> Response:
    asked = wire.Admission(remember=bool(context.text("remember")), group=bool(context.text("group")))
    await context.call.write(decisions.admit_as_shown, id, asked, context.text("edited"))
    return context.go("admitted")


@pages.post("/messages/{id}/assign")
async def assign_answer(context: RequestContext, id: str) -> Response:
    await context.call.write(asking.assign, id, wire.AnswerAssignment(ask=context.text("ask")))
    return context.go("answer_assigned")


@pages.post("/attention/{id}/dismiss")
async def dismiss(context: RequestContext, id: str) -> Response:
    await context.call.write(attention.dismiss, id, context.text("seen") or None)
    return context.go("dismissed")


@pages.post("/webhooks/{id}/mend")
async def mend_webhook(context: RequestContext, id: str) -> Response:
    await webhooks.change(context.call, id, wire.WebhookChange(enabled=True))
    await context.call.write(webhooks.replay, id, wire.WebhookReplay())
    return context.go("mended")


@pages.get("/restore-hold")
async def restore_hold_page(context: RequestContext) -> Response:
    return await context.page("restore_hold.html", hold=await context.call.read(restore_hold.show))


@pages.post("/restore-hold/lift")
async def lift_restore_hold(context: RequestContext) -> Response:
    await context.call.write(restore_hold.lift)
    return context.go("lifted")
