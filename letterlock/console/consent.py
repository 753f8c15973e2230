"""Giving a channel access to its account by OAuth.

The provider sends the browser on to a port of its own loopback. If the console is there, the answer lands on a page of
ours. Otherwise no page loads, and the owner pastes its address.
"""

from fastapi import Response

from letterlock.console.channels import channel_page
from letterlock.console.context import PublicContext, RequestContext
from letterlock.console.guard import Pages
from letterlock_client import models as wire
from letterlock_client.loopback import is_loopback
from letterlock_service import consent

pages = Pages()

UNUSED_PORT = 48425


@pages.post("/channels/{name}/authorize")
async def begin_consent(context: RequestContext, name: str) -> Response:
    url = context.request.url
    port = url.port if url.scheme == "http" and is_loopback(url.hostname or "") else None
    invitation = await consent.begin(context.call, name, wire.ConsentRequest(port=port or UNUSED_PORT))
    response = await channel_page(context, name, invitation=invitation)
    response.set_cookie(_cookie(context), name, int(invitation.expires_in), httponly=True, samesite="lax")
    return response


@pages.get("/", public=True, asking="state")
async def land(context: PublicContext) -> Response:
    """It changes nothing: any site can send a browser here."""
    name = context.request.cookies.get(_cookie(context))
    return context.render("consent.html", here="/", name=name, address=str(context.request.url))


@pages.post("/channels/{name}/consent")
async def finish_consent(context: RequestContext, name: str) -> Response:
    await consent.finish(context.call, name, wire.Consent(redirected_to=context.text("redirected_to").strip()))
    response = context.go("authorized", f"/channels/{name}")
    response.delete_cookie(_cookie(context))
    return response


def _cookie(context: PublicContext) -> str:
    return f"{context.cookie_name}-consent"
