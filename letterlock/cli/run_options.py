"""For `letterlock run`: whose tasks it works, and whether with a command or with the built-in agent."""

import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from letterlock.agent.options import Options
from letterlock.cli import inputs, terminal
from letterlock.cli.failure import Failure
from letterlock_client import routes
from letterlock_client.calls import bearer
from letterlock_client.connection import Connection
from letterlock_client.errors import ApiError

if TYPE_CHECKING:
    from letterlock.runner.fleet import Ended, Fleet
    from letterlock_client.models import Identity

ASK_AGAIN_SECONDS = 1.0
MOST_NAMED = 5

_OF_A_MODEL = {"model", "model_url", "fallback_model", "mcp", "window"}
_OF_BOTH = {"command", "instructions", "connection", "tokens", "concurrency", "lease", "drain", "title", "once", "wait"}


def require_one_kind(context: typer.Context, *, has_command: bool) -> None:
    if not has_command and not (context.params["model"] or "").strip():
        raise Failure("Give a command after `--`, or --model NAME with --model-url URL for the built-in agent.")
    for option in context.command.params:
        source = context.get_parameter_source(name := option.name or "")
        if name in (*_OF_BOTH, "as_json") or source is None or source.name != "COMMANDLINE":
            continue
        if has_command and name in _OF_A_MODEL:
            raise Failure(f"{option.opts[0]} is for the built-in agent. Leave out either it or the command.")
        if not has_command and name not in _OF_A_MODEL:
            raise Failure(f"{option.opts[0]} is for a command, and the built-in agent runs none. Leave it out.")


def built_in(
    options: Options, url: str | None, named: list[str], path: Path | None, ended: "Ended", *, once: bool
) -> "Fleet":
    from letterlock.agent import connections, serving

    if len(named) + (url is not None) != 1:
        raise Failure("Say where the model is, with either --model-url URL or one --connection NAME.")
    if any("://" in each and not each.startswith(("http://", "https://")) for each in options.mcp):
        raise Failure("--mcp takes an http:// or https:// URL, or the name of a connection.")
    tokens = agents(path, once=once) if path else _own(once=once)
    with ExitStack() as opened:
        hubs = {name: opened.enter_context(Connection(token=token)) for name, token in tokens.items()}
        name = connections.named(hubs, named[0]) if url is None else connections.at(hubs, url)
        for server in (each for each in options.mcp if "://" not in each):
            connections.named(hubs, server, "--mcp")
    hub_url = next(iter(hubs.values())).url
    if not once:
        announce(list(tokens), hub_url)
    return serving.fleet(hub_url, tokens, replace(options, connection=name), ended)


def token_paths(path: Path) -> list[Path]:
    """The file, or the folder and its files, which may be links to elsewhere."""
    try:
        is_folder = path.is_dir()
        return (
            [path, *(it for it in sorted(path.iterdir()) if it.is_file() and it.name[0] != ".")]
            if is_folder
            else [path]
        )
    except OSError as error:
        raise Failure(f"Cannot read {path}: {error.strerror}.") from None


def agents(path: Path, *, once: bool) -> dict[str, str]:
    """Each agent's token, by its name. One that the hub refuses is named by its place, and left out."""
    found = {}
    for file in (each for each in token_paths(path) if not each.is_dir()):
        for number, line in enumerate(inputs.file_text(file).splitlines(), 1):
            if not (token := line.partition("#")[0].strip()):
                continue
            try:
                with Connection(token=token) as hub:
                    me = identity(hub, once=once, waits=True)
            except ApiError as error:
                if error.code not in ("unauthenticated", "bad_token"):
                    raise
                terminal.remark(f"letterlock: Line {number} of {file} is left out. {error}")
                continue
            if me is None or me.role != "agent":
                raise Failure(f"Line {number} of {file} is not an agent's token. `letterlock agent add` prints one.")
            found[me.name] = token
    if not found:
        raise Failure(f"{path} holds no token that the hub accepts. Put each agent's on a line of its own.")
    return found


def _own(*, once: bool) -> dict[str, str]:
    with Connection() as hub:
        me = identity(hub, once=once, waits=True)
    assert me
    require_agent(me)
    return {me.name: bearer(None)["Authorization"].removeprefix("Bearer ")}


def require_agent(me: "Identity") -> None:
    if me.role != "agent":
        raise Failure(f"This token's role is {me.role}. Put an agent's in LETTERLOCK_TOKEN: `letterlock agent add`.")


def announce(names: list[str], url: str) -> None:
    who = ", ".join(names) if len(names) <= MOST_NAMED else f"{len(names)} agents"
    terminal.remark(f"Working as {who} at {url}. Ctrl-C hands the tasks back.")


def identity(hub: Connection, *, once: bool, waits: bool) -> "Identity | None":
    from letterlock_client.models import Identity

    has_said = False
    while True:
        try:
            return Identity.model_validate(hub.call(routes.me()))
        except ApiError as error:
            if once or not error.is_transient:
                raise
            if not waits:
                return None  # The worker says so, and waits for the hub.
            if not has_said:
                terminal.remark(f"letterlock: {error.detail} Trying again.")
        has_said = True
        time.sleep(ASK_AGAIN_SECONDS)
