"""Adding, changing and testing channels. A secret goes in, and only its name ever comes back."""

from typing import Any

from fastapi import Response

from letterlock.console import channel_fields, channel_form, conflicts, deleting, route_form
from letterlock.console.context import RequestContext
from letterlock.console.guard import Pages
from letterlock.web import public_url
from letterlock_client import models as wire
from letterlock_connectors.contract import Kind
from letterlock_connectors.loading import registry
from letterlock_hub import vault
from letterlock_hub.channels.senders import MATCHES_NOBODY
from letterlock_hub.errors import NotFound
from letterlock_hub.identity.caller import Caller
from letterlock_hub.store import Transaction
from letterlock_service import channel_checks, dependents, roles, setup
from letterlock_service.views import channel_page as view
from letterlock_service.views import choices

pages = Pages()


@pages.get("/channels")
async def channels_page(context: RequestContext) -> Response:
    found = await context.call.read(setup.list_channels, wire.Paging.model_validate(context.asked("after")))
    return await context.page("channels.html", found=found, kinds=list(registry.current().kinds))


@pages.get("/new-channel/{kind}")
async def new_channel_page(context: RequestContext, kind: str) -> Response:
    roles.check(context.call.caller, setup.add_channel)
    return await _page(context, _kind(kind), None)


@pages.get("/channels/{name}")
async def channel_page(context: RequestContext, name: str, **more: Any) -> Response:
    found = await context.call.read(view.of, context.hub.vault, name)
    return await _page(context, registry.current().find(found.channel.kind), found, **more)


@pages.post("/new-channel/{kind}")
async def add_channel(context: RequestContext, kind: str) -> Response:
    roles.check(context.call.caller, setup.add_channel)
    form = _sent_form(context, _kind(kind), None)
    body = channel_form.changes(form, context.text, {}) | {"name": context.text("name").strip(), "kind": kind}
    channel_form.require_senders(_kind(kind), body, context.text, is_new=True)
    channel = await context.call.write(setup.add_channel, context.hub.vault, wire.NewChannel.model_validate(body))
    return _saved(context, body, channel)


@pages.post("/channels/{name}")
async def change_channel(context: RequestContext, name: str) -> Response:
    def save(tx: Transaction, caller: Caller) -> Response:
        keys, before = context.hub.vault, setup.get_channel(tx, caller, name)
        form = _sent_form(context, kind := registry.current().find(before.kind), before)
        values = channel_form.values(form, view.secret_marks(tx, caller, keys, name))
        conflicts.check(context, values, channel_form.edited(form, context.text))
        body = channel_form.changes(form, context.text, before.settings)
        channel_form.require_senders(kind, body, context.text, is_new=False)
        channel = setup.change_channel(tx, caller, keys, name, wire.ChannelChange.model_validate(body))
        is_new_agent = channel.agent != before.agent and view.of(tx, caller, keys, name).left_behind
        return _saved(context, body, channel, "agent_changed" if is_new_agent else "saved")

    return await conflicts.write(context, save)


@pages.post("/new-channel/{kind}/test")
async def check_new_channel(context: RequestContext, kind: str) -> Response:
    roles.check(context.call.caller, channel_checks.check_new_channel)
    form = _sent_form(context, _kind(kind), None)
    test = await channel_checks.check_new_channel(context.call, kind, _trial(context, form, {}))
    return await _page(context, _kind(kind), None, test=test, is_unsaved=True)


@pages.post("/channels/{name}/test")
async def check_channel(context: RequestContext, name: str) -> Response:
    channel = await context.call.read(setup.get_channel, name)
    form = _sent_form(context, registry.current().find(channel.kind), channel)
    trial = _trial(context, form, channel.settings)
    test = await channel_checks.check_channel(context.call, name, trial)
    return await channel_page(context, name, test=test, is_unsaved=bool(trial.settings or trial.secrets))


@pages.post("/channels/{name}/move")
async def move_conversations(context: RequestContext, name: str) -> Response:
    await context.call.read(setup.get_channel, name)
    wanted = wire.HandOver(to=context.text("agent"), channel=name)
    await context.call.write(dependents.hand_over, context.text("from"), wanted)
    return context.go("handed_over")


@pages.post("/channels/{name}/delete")
async def delete_channel(context: RequestContext, name: str) -> Response:
    def delete(tx: Transaction, caller: Caller) -> None:
        conflicts.check(context, [deleting.at_stake(dependents.of_channel(tx, caller, name))], {deleting.AT_STAKE: ""})
        setup.delete_channel(tx, caller, name)

    await conflicts.write(context, delete)
    return context.go("deleted", "/channels")


def _kind(name: str) -> Kind[Any]:
    if (kind := registry.current().kinds.get(name)) is None:
        raise NotFound("kind of channel")
    return kind


def _sent_form(context: RequestContext, kind: Kind[Any], channel: wire.Channel | None) -> channel_fields.Form:
    form = channel_fields.form(kind, [], channel)
    context.labels = channel_form.labels(form, context.text)
    return form


def _trial(context: RequestContext, form: channel_fields.Form, stored: dict[str, Any]) -> wire.ChannelTrial:
    body = channel_form.changes(form, context.text, stored)
    return wire.ChannelTrial(settings=body["settings"], secrets=body["secrets"])


async def _page(context: RequestContext, kind: Kind[Any], found: view.ChannelPage | None, **more: Any) -> Response:
    agents, channel = (await context.call.read(choices.of))["agents"], found.channel if found else None
    form, routes = channel_fields.form(kind, agents, channel), channel.routes if channel else []
    return await context.page(
        "channel.html",
        here=f"/channels/{channel.name}" if channel else f"/new-channel/{kind.name}",
        kind=kind,
        guide=channel_fields.guide_of(kind),
        found=found,
        channel=channel,
        agents=agents,
        form=form,
        routes=routes,
        conditions=route_form.conditions(kind, routes),
        version=conflicts.version(channel_form.values(form, found.secret_marks if found else {})),
        at_stake=found and deleting.at_stake(found.dependents),
        hub_url=public_url(context.request),
        **more,
    )


def _saved(context: RequestContext, typed: dict[str, Any], channel: wire.Channel, done: str = "saved") -> Response:
    if vault.warnings(channel.name, typed["secrets"]):
        done = "short_secret"
    elif any(MATCHES_NOBODY in each for each in channel.warnings):
        done = "matches_nobody"
    return context.go(done, f"/channels/{channel.name}")
