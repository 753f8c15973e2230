"""Giving a channel or a connection access to an account by OAuth.

The provider sends the browser on to a port of its own loopback. If the console is there, the answer lands on a page of
ours. Otherwise no page loads, and the operator pastes its address.
"""

from fastapi import Response

from letterlock.console.channels import channel_page
from letterlock.console.connections import connection_page
from letterlock.console.context import PublicContext, RequestContext
from letterlock.console.guard import Pages
from letterlock_client import models as wire
from letterlock_client.loopback import is_loopback
from letterlock_service import consent
from letterlock_service.connections import consent as connection_consent

pages = Pages()

UNUSED_PORT = 48425


@pages.post("/channels/{name}/authorize")
async def begin_consent(context: RequestContext, name: str) -> Response:
    invitation = await consent.begin(context.call, name, wire.ConsentRequest(port=_port(context)))
    return _awaiting(context, await channel_page(context, name, invitation=invitation), invitation, name)


@pages.post("/connections/{name}/authorize")
async def begin_connection_consent(context: RequestContext, name: str) -> Response:
    holder = context.text("operator")
    wanted = wire.ConnectionConsentRequest(port=_port(context), operator=holder or None)
    invitation = await connection_consent.begin(context.call, name, wanted)
    page = await connection_page(context, name, invitation=invitation, holder=holder)
    return _awaiting(context, page, invitation, f"{name}:{holder}")


@pages.get("/", public=True, asking="state")
async def land(context: PublicContext) -> Response:
    """It changes nothing: any site can send a browser here."""
    name, is_a_connection, holder = context.request.cookies.get(_cookie(context), "").partition(":")
    kind, address = "connection" if is_a_connection else "channel", str(context.request.url)
    return context.render("consent.html", here="/", address=address, kind=kind, name=name, holder=holder)


@pages.post("/channels/{name}/consent")
async def finish_consent(context: RequestContext, name: str) -> Response:
    await consent.finish(context.call, name, wire.Consent(redirected_to=context.text("redirected_to").strip()))
    return _finished(context, "authorized", f"/channels/{name}")


@pages.post("/connections/{name}/consent")
async def finish_connection_consent(context: RequestContext, name: str) -> Response:
    address, holder = context.text("redirected_to").strip(), context.text("operator") or None
    await connection_consent.finish(context.call, name, wire.ConnectionConsent(redirected_to=address, operator=holder))
    return _finished(context, "consented", f"/connections/{name}")


def _port(context: RequestContext) -> int:
    url = context.request.url
    return (url.port if url.scheme == "http" and is_loopback(url.hostname or "") else None) or UNUSED_PORT


def _awaiting(context: RequestContext, page: Response, invitation: wire.Invitation, subject: str) -> Response:
    page.set_cookie(_cookie(context), subject, int(invitation.expires_in), httponly=True, samesite="lax")
    return page


def _finished(context: RequestContext, done: str, to: str) -> Response:
    response = context.go(done, to)
    response.delete_cookie(_cookie(context))
    return response


def _cookie(context: PublicContext) -> str:
    return f"{context.cookie_name}-consent"
