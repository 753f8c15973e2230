"""Where the signed-in operator is notified. An owner also sees the others' links, and can end them."""

from fastapi import Response

from letterlock.console.context import RequestContext
from letterlock.console.guard import Pages
from letterlock.web import public_url
from letterlock_client import models as wire
from letterlock_service.notifications import links, texts

pages = Pages()


@pages.get("/notifications")
async def notifications_page(context: RequestContext) -> Response:
    return await _page(context, None)


async def _page(context: RequestContext, code: wire.LinkCode | None) -> Response:
    found = await context.call.read(links.overview)
    return await context.page("notifications.html", here="/notifications", code=code, kinds=texts.KINDS, **found)


@pages.post("/notifications/code")
async def issue_code(context: RequestContext) -> Response:
    asked = (context.hub.vault, context.call.caller.name, wire.NewLinkCode(), public_url(context.request))
    return await _page(context, await context.call.write(links.issue_code, *asked))


@pages.post("/notifications/mail")
async def link_mail(context: RequestContext) -> Response:
    new = wire.NewMailLink(address=context.text("address"), channel=context.text("channel") or None)
    asked = (context.hub.vault, context.call.caller.name, new, public_url(context.request))
    await context.call.write(links.add_mail, *asked)
    return context.go("linked")


@pages.post("/operators/{name}/links/{channel}/kinds")
async def choose_kinds(context: RequestContext, name: str, channel: str) -> Response:
    wanted = wire.LinkChange.model_validate({"kinds": context.form.getlist("kinds")})
    await context.call.write(links.change, name, channel, wanted, context.text("version").split())
    return context.go("saved")


@pages.post("/operators/{name}/links/{channel}/end")
async def end_link(context: RequestContext, name: str, channel: str) -> Response:
    await context.call.write(links.end, name, channel)
    return context.go("unlinked")
