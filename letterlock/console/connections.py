"""Connections, which owners manage, and the credentials that any operator keeps for them."""

from typing import Any

from fastapi import Response

from letterlock.console import connection_form
from letterlock.console.context import RequestContext
from letterlock.console.guard import Pages
from letterlock_client import models as wire
from letterlock_client.presets import NO_PRESET, PRESETS
from letterlock_hub.errors import NotFound
from letterlock_service import roles
from letterlock_service.connections import managing
from letterlock_service.views import choices

pages = Pages()


@pages.get("/connections")
async def connections_page(context: RequestContext) -> Response:
    found = await context.call.read(managing.listing, wire.Paging.model_validate(context.asked("after")))
    return await context.page("connections.html", found=found, presets=connection_form.PRESET_TITLES)


@pages.get("/new-connection/{preset}")
async def new_connection_page(context: RequestContext, preset: str) -> Response:
    roles.check(context.call.caller, managing.add)
    if preset not in connection_form.PRESET_TITLES:
        raise NotFound("preset")
    return await _page(context, preset, connection=None, held=connection_form.blank(preset))


@pages.get("/connections/{name}")
async def connection_page(context: RequestContext, name: str, **more: Any) -> Response:
    connection = await context.call.read(managing.in_full, name)
    form = {"held": connection_form.texts(connection), "version": connection_form.version(connection)}
    here = f"/connections/{connection.name}"
    return await _page(context, connection.preset or "other", connection=connection, here=here, **form, **more)


@pages.post("/connections")
async def add_connection(context: RequestContext) -> Response:
    roles.check(context.call.caller, managing.add)
    made = await managing.add(context.call, connection_form.new(context))
    return context.go(_saved(made), f"/connections/{made.name}")


@pages.post("/connections/{name}")
async def change_connection(context: RequestContext, name: str) -> Response:
    roles.check(context.call.caller, managing.change)
    known = await context.call.read(managing.in_full, name)
    changed = await managing.change(context.call, name, connection_form.change(context, known))
    done = "credentials_dropped" if set(known.credentials) - set(changed.credentials) else _saved(changed)
    return context.go(done, f"/connections/{name}")


@pages.post("/connections/{name}/delete")
async def delete_connection(context: RequestContext, name: str) -> Response:
    await context.call.write(managing.remove, name)
    return context.go("deleted", "/connections")


@pages.post("/connections/{name}/credential")
async def set_own_credential(context: RequestContext, name: str) -> Response:
    await context.call.read(managing.in_full, name)
    context.labels = {"secret": "Your secret"}
    new = wire.NewCredential(secret=context.text("secrets.own"))
    saved = await context.call.write(managing.set_credential, context.hub.vault, name, context.call.caller.name, new)
    return context.go(_saved(saved))


@pages.post("/connections/{name}/revoke")
async def revoke_credential(context: RequestContext, name: str) -> Response:
    """A form that names no operator is for the shared one."""
    if operator := context.text("operator"):
        await context.call.write(managing.revoke_credential, name, operator)
    else:
        await managing.change(context.call, name, wire.ConnectionChange(secret=None))
    return context.go("credential_revoked")


def _saved(connection: wire.Connection) -> str:
    return "short_secret" if any("so the gate" in each for each in connection.warnings) else "saved"


async def _page(context: RequestContext, preset: str, **values: Any) -> Response:
    return await context.page(
        "connection.html",
        preset=preset,
        preset_title=connection_form.PRESET_TITLES[preset],
        usual=PRESETS.get(preset, NO_PRESET),
        labels=connection_form.LABELS,
        **await context.call.read(choices.of),
        **values,
    )
