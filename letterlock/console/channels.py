"""Adding, changing and testing channels. A secret goes in, and only its name ever comes back."""

from typing import Any

from fastapi import Response

from letterlock.console import channel_form
from letterlock.console.context import RequestContext
from letterlock.console.guard import Pages
from letterlock_client import models as wire
from letterlock_connectors.contract import Kind
from letterlock_connectors.loading import registry
from letterlock_hub import vault
from letterlock_hub.errors import NotFound
from letterlock_service import channel_checks, roles, setup
from letterlock_service.views import choices

pages = Pages()


@pages.get("/channels")
async def channels_page(context: RequestContext) -> Response:
    found = await context.call.read(setup.list_channels, wire.Paging.model_validate(context.asked("after")))
    return await context.page("channels.html", found=found, kinds=list(registry.current().kinds))


@pages.get("/new-channel/{kind}")
async def new_channel_page(context: RequestContext, kind: str) -> Response:
    roles.check(context.call.caller, setup.add_channel)
    return await _form(context, _kind(kind), None, None)


@pages.get("/channels/{name}")
async def channel_page(context: RequestContext, name: str, *, test: wire.ChannelTest | None = None) -> Response:
    channel = await context.call.read(setup.get_channel, name)
    return await _form(context, registry.current().find(channel.kind), channel, test)


@pages.post("/new-channel/{kind}")
async def add_channel(context: RequestContext, kind: str) -> Response:
    body = _typed(context, _kind(kind)) | {"name": context.text("name").strip(), "kind": kind}
    wanted = wire.NewChannel.model_validate(body)
    return _saved(context, body, await context.call.write(setup.add_channel, context.hub.vault, wanted))


@pages.post("/channels/{name}")
async def change_channel(context: RequestContext, name: str) -> Response:
    body = _typed(context, registry.current().find((await context.call.read(setup.get_channel, name)).kind))
    wanted = wire.ChannelChange.model_validate(body)
    return _saved(context, body, await context.call.write(setup.change_channel, context.hub.vault, name, wanted))


@pages.post("/channels/{name}/test")
async def check_channel(context: RequestContext, name: str) -> Response:
    return await channel_page(context, name, test=await channel_checks.check_channel(context.call, name))


@pages.post("/channels/{name}/delete")
async def delete_channel(context: RequestContext, name: str) -> Response:
    await context.call.write(setup.delete_channel, name)
    return context.go("deleted", "/channels")


def _kind(name: str) -> Kind[Any]:
    if (kind := registry.current().kinds.get(name)) is None:
        raise NotFound("kind of channel")
    return kind


async def _form(
    context: RequestContext, kind: Kind[Any], channel: wire.Channel | None, test: wire.ChannelTest | None
) -> Response:
    agents = (await context.call.read(choices.of))["agents"]
    return await context.page(
        "channel.html",
        here=f"/channels/{channel.name}" if channel else f"/new-channel/{kind.name}",
        kind=kind,
        channel=channel,
        agents=agents,
        fields=channel_form.fields(kind, agents, channel),
        test=test,
    )


def _typed(context: RequestContext, kind: Kind[Any]) -> dict[str, Any]:
    secrets: dict[str, str | None] = {name: None for name in kind.secrets if context.text(f"remove.{name}")}
    secrets |= {name: value for name in kind.secrets if (value := context.text(f"secrets.{name}").strip())}
    places = channel_form.fields(kind, [], None)
    context.labels = {each.path: each.label for place in places.values() for each in place}
    return channel_form.changes(places, context.text) | {"secrets": secrets}


def _saved(context: RequestContext, typed: dict[str, Any], channel: wire.Channel) -> Response:
    warning = "short_secret" if vault.warnings(channel.name, typed["secrets"]) else "allows_nobody"
    return context.go(warning if channel.warnings else "saved", f"/channels/{channel.name}")
