"""The list of conversations, a thread, and taking one over."""

import re
from typing import Any

from fastapi import Response

from letterlock.console import people
from letterlock.console.context import RequestContext
from letterlock.console.guard import Pages
from letterlock_client import models as wire
from letterlock_hub import overview
from letterlock_hub.identity.caller import Caller
from letterlock_hub.store import Transaction
from letterlock_outbox.actions import answers
from letterlock_service import roles, sending, task_admin
from letterlock_service.files import transfer
from letterlock_service.runtime import sequencing
from letterlock_service.views import choices, thread

pages = Pages()


class _Wanted(wire.ConversationFilter):
    only: overview.Only | None = None
    before: float | None = None


@pages.get("/conversations")
async def conversations_page(context: RequestContext) -> Response:
    filters = context.asked("channel", "agent", "only")
    wanted = _Wanted.model_validate(filters | context.asked("before", "after"))

    def read(tx: Transaction, caller: Caller) -> dict[str, Any]:
        lines, has_more = overview.page(tx, caller, wanted, wanted.only, wanted.before)
        sends = {line.conversation.id: answers.latest_state(tx, line.conversation.id) for line in lines}
        return {"lines": lines, "sends": sends, "has_more": has_more, **choices.for_filters(tx, caller)}

    return await context.page("conversations.html", filters=filters, **await context.call.read(read))


@pages.get("/write")
async def write_page(context: RequestContext) -> Response:
    return await context.page("write.html", **await context.call.read(choices.for_mail))


@pages.post("/write", files=True)
async def write(context: RequestContext) -> Response:
    roles.check(context.call.caller, sending.send)
    people = {name: re.findall(r"[^\s,;]+", context.text(name)) for name in ("to", "cc", "bcc")}
    place = {"channel": context.text("channel"), "agent": context.text("agent") or None}
    wanted = wire.NewAction(**await _written(context), **people, **place, subject=context.text("subject"))
    sent = await sending.send(context.call, wanted, context.text("key"))
    return context.go("replied", f"/conversations/{sent.action.conversation}", about=sent.action.id)


@pages.get("/conversations/{id}")
async def thread_page(context: RequestContext, id: str, *, issued: wire.IssuedShare | None = None) -> Response:
    await sequencing.sequence_events(context.hub.store, context.hub.vault)
    found = await context.call.read(thread.read, id, context.asked("after").get("after"))
    of_facts: dict[str, Any] = {"fact_version": people.version, "fact_as_text": wire.fact_as_text}
    return await context.page("thread.html", issued=issued, **found, **of_facts)


@pages.post("/conversations/{id}/pause")
async def pause(context: RequestContext, id: str) -> Response:
    await context.call.write(task_admin.change_conversation, id, wire.ConversationChange(paused=True))
    return context.go("paused")


@pages.post("/conversations/{id}/resume")
async def resume(context: RequestContext, id: str) -> Response:
    await context.call.write(task_admin.change_conversation, id, wire.ConversationChange(paused=False))
    return context.go("resumed")


@pages.post("/conversations/{id}/assign")
async def reassign(context: RequestContext, id: str) -> Response:
    wanted = wire.ConversationChange(agent=context.text("agent"))
    await context.call.write(task_admin.change_conversation, id, wanted, context.text("was") or None)
    return context.go("assigned")


@pages.post("/conversations/{id}/reply", files=True)
async def reply(context: RequestContext, id: str) -> Response:
    await context.call.read(thread.require_unchanged, id, context.text("seen"))
    wanted = wire.NewAction(**await _written(context), conversation=id, reply_all=bool(context.text("reply_all")))
    sent = await sending.send(context.call, wanted, context.text("key"))
    return context.go("replied", about=sent.action.id)


async def _written(context: RequestContext) -> dict[str, Any]:
    attached = [
        (await context.call.write(transfer.upload, each.filename, each.content_type, await each.read())).id
        for each in context.uploads()
    ]
    form = "markdown" if context.text("format") else "text"
    return {"text": context.text("text"), "format": form, "attachments": attached}
