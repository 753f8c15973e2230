"""Routes for an operator's links to chats and mail addresses. Each is for that operator, and for owners."""

from typing import Annotated

from fastapi import Request

from letterlock.api.guard import as_for, guarded_router
from letterlock.web import public_url
from letterlock_client import models as wire
from letterlock_service.notifications import links
from letterlock_service.runtime.hub import Call

router = guarded_router("notifications")


@router.post("/operators/{name}/link", status_code=201)
async def create_link_code(
    call: Annotated[Call, as_for(links.issue_code)], name: str, request: Request, body: wire.NewLinkCode | None = None
) -> wire.LinkCode:
    """Make a code that links a chat account to the operator. It is good once, and for ten minutes."""
    return await call.write(links.issue_code, call.hub.vault, name, body or wire.NewLinkCode(), public_url(request))


@router.delete("/operators/{name}/link", status_code=204)
async def unlink_operator(call: Annotated[Call, as_for(links.end)], name: str) -> None:
    """End all of the operator's links and codes."""
    await call.write(links.end, name)


@router.post("/operators/{name}/links", status_code=201)
async def link_mail_address(
    call: Annotated[Call, as_for(links.add_mail)], name: str, request: Request, body: wire.NewMailLink
) -> wire.OperatorLink:
    """Send the operator's notifications to a mail address too."""
    return await call.write(links.add_mail, call.hub.vault, name, body, public_url(request))


@router.get("/operators/{name}/links")
async def list_operator_links(call: Annotated[Call, as_for(links.listing)], name: str) -> wire.Page[wire.OperatorLink]:
    """An operator has at most one link on each channel, so all are on one page."""
    return wire.Page(items=await call.read(links.listing, name), next=None)


@router.patch("/operators/{name}/links/{channel}")
async def change_operator_link(
    call: Annotated[Call, as_for(links.change)], name: str, channel: str, body: wire.LinkChange
) -> wire.OperatorLink:
    """Choose what the operator is told of there."""
    return await call.write(links.change, name, channel, body)


@router.delete("/operators/{name}/links/{channel}", status_code=204)
async def unlink_channel(call: Annotated[Call, as_for(links.end)], name: str, channel: str) -> None:
    """End the operator's link on one channel."""
    await call.write(links.end, name, channel)
