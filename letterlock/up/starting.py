"""The steps of `up`: take the ports, test everything, and only then make the hub and run it."""

import os
import socket
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import uvloop

from letterlock.cli.failure import Failure
from letterlock.serve import listen, serve
from letterlock.up.plan import Plan
from letterlock.up.preparing import Preparation, as_owner
from letterlock.up.session import Session
from letterlock_ops import database, disk, home, listening, logs, settings
from letterlock_ops.settings import Settings
from letterlock_ops.switch import Switch
from letterlock_ops.upgrade.handover import Lookout


@dataclass(frozen=True)
class Options:
    given: dict[str, Any] = field(repr=False)
    """Those of `up` itself."""
    cleared: list[str]
    channel: dict[str, Any] = field(repr=False)
    server: dict[str, Any] = field(repr=False)
    require_init: bool
    as_json: bool


class _NoSwitch(Lookout):
    """A switch hands the sockets to a new `serve`, which would run no agent."""

    def _objection(self, switch: Switch) -> str:
        return "The hub runs under `letterlock up`. Stop that, upgrade, and start it again."


def start(options: Options) -> None:
    folder = settings.load(home=options.server["home"]).home
    plan = Plan.load(folder).changed(options.given, options.server, options.cleared)
    loaded = plan.settings(options.server)
    logs.configure_server(loaded.log_level if "log_level" in loaded.model_fields_set else "warning", loaded.log_format)
    if plan.is_on_postgresql and database.file_of(loaded):
        raise Failure(
            f"The hub of {folder} is on PostgreSQL. Set LETTERLOCK_DATABASE_URL, or give --database-url again: "
            "it may hold a password, so it is not kept."
        )
    plan.is_on_postgresql = database.file_of(loaded) is None
    if options.require_init:
        home.require_hub(loaded)
    with ExitStack() as held:
        sockets: dict[str, socket.socket] = {}
        with ExitStack() as preparing:
            if exists := home.has_database(loaded):
                _be_the_only_one(held, folder)
                preparing.enter_context(home.sole_server(loaded))
            listening.tls_context(loaded)
            sockets["http"] = held.enter_context(listen(loaded.http, "--http"))
            call = preparing.enter_context(as_owner(loaded, exists=exists))
            wanted = (preparation := Preparation(call, plan, options.given, options.channel)).run()
            loaded = _with_listener(loaded, is_needed=preparation.needs_listener(wanted))
        if loaded.smtp:
            sockets["smtp"] = held.enter_context(listen(loaded.smtp, "--smtp"))
        session = Session(loaded, plan, wanted, as_json=options.as_json)

        def on_ready(_: object) -> None:
            if not exists:
                _be_the_only_one(held, folder)

        uvloop.run(serve(loaded, on_ready, _NoSwitch(loaded), sockets=sockets, beside=session.running))
    if session.failure:
        raise Failure(session.failure)


def _with_listener(loaded: Settings, *, is_needed: bool) -> Settings:
    if is_needed or "smtp" in loaded.model_fields_set:
        return loaded
    return loaded.model_copy(update={"smtp": None})


def _be_the_only_one(held: ExitStack, folder: Path) -> None:
    """On PostgreSQL several hubs may share a home, but a second `up` would end the first one's token."""
    if folder.is_dir():
        with disk.explained(f"open the home {folder}"):
            held.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
        if not disk.try_lock(descriptor):
            raise Failure(f"A `letterlock up` is already using {folder}. Stop it, or choose another home with --home.")
