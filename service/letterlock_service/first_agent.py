"""What `letterlock up` reads and sets up: one agent, its channel and its model's connection, all or none."""

from dataclasses import dataclass, field
from typing import Any

from letterlock_client import models as wire
from letterlock_hub.channels import configure, table
from letterlock_hub.channels.table import Channel
from letterlock_hub.connections import credentials
from letterlock_hub.connections import table as connection_rows
from letterlock_hub.connections.credentials import SECRET
from letterlock_hub.identity import principals, workspaces
from letterlock_hub.identity.caller import OWNERS, Caller
from letterlock_hub.store import Transaction
from letterlock_hub.vault import Vault
from letterlock_service import setup
from letterlock_service.roles import requires

CONNECTION = "model"


@dataclass(frozen=True)
class Endpoint:
    url: str
    key: str | None = field(repr=False)
    networks: tuple[str, ...] = ()
    """The private addresses that its host has."""


@dataclass(frozen=True)
class Existing:
    agents: list[str]
    channels: dict[str, Channel]
    connections: dict[str, connection_rows.Connection]
    endpoint: Endpoint | None


@dataclass(frozen=True)
class Wanted:
    agent: str
    channel: str
    kind: str
    fields: dict[str, Any] = field(repr=False)
    """Those of the channel that were given."""
    endpoint: Endpoint | None = None


def owner(tx: Transaction) -> Caller | None:
    """The longest-standing one. Whoever can open the home needs no token to act for them."""
    if not workspaces.live_ids(tx):
        return None
    everyone = principals.everyone(tx, workspaces.named(tx, workspaces.DEFAULT).id)
    return principals.authenticate(tx, next(each for each in everyone if each.role == "owner").token_hash)


@requires(OWNERS)
def existing(tx: Transaction, caller: Caller, keys: Vault) -> Existing:
    workspace_id, endpoint = caller.workspace_id, None
    connections = {each.name: each for each in connection_rows.of_workspace(tx, workspace_id)}
    if known := connections.get(CONNECTION):
        endpoint = Endpoint(known.url, keys.get(tx, workspace_id, credentials.owner_id(known, None), SECRET))
    agents = [each.name for each in principals.everyone(tx, workspace_id) if each.kind == "agent"]
    return Existing(agents, {each.name: each for each in table.of_workspace(tx, workspace_id)}, connections, endpoint)


@requires(OWNERS)
def install(tx: Transaction, caller: Caller, keys: Vault, wanted: Wanted) -> tuple[str, list[str]]:
    """Return the agent's token, and warnings. What an owner has changed since, and `wanted` does not name, stays.

    The token is new each time. So none has to be kept, and the tasks of a process that was killed are free at once.
    """
    configure.lock(tx)
    if principals.named(tx, caller.workspace_id, "agent", wanted.agent):
        token = setup.rotate(tx, caller, "agent", wanted.agent).token
    else:
        token = setup.add_agent(tx, caller, wire.NewAgent(name=wanted.agent)).token
    warnings = _set_channel(tx, caller, keys, wanted)
    if wanted.endpoint:
        connection = _connection(tx, caller, wanted.agent, wanted.endpoint)
        warnings += setup.apply(tx, caller, keys, wire.Setup(connections=[connection])).warnings
    return token, warnings


def _set_channel(tx: Transaction, caller: Caller, keys: Vault, wanted: Wanted) -> list[str]:
    fields = wanted.fields | {"agent": wanted.agent}
    if (known := table.named(tx, caller.workspace_id, wanted.channel)) is None:
        new = wire.NewChannel.model_validate(fields | {"name": wanted.channel, "kind": wanted.kind})
        channel = configure.add(tx, keys, caller.workspace_id, new)
        return setup.channel_warnings(channel, new.secrets, sets_allow=False)  # Pairing will allow somebody.
    if "allow" in fields:
        fields["allow"] = list(dict.fromkeys([*known.rules.allow, *fields["allow"]]))
    return setup.change_channel(tx, caller, keys, known.name, wire.ChannelChange.model_validate(fields)).warnings


def _connection(tx: Transaction, caller: Caller, agent: str, endpoint: Endpoint) -> wire.NewConnection:
    fields: dict[str, Any] = {"name": CONNECTION, "agents": [], "allow_networks": [], "auth": "none"}
    if known := connection_rows.named(tx, caller.workspace_id, CONNECTION):
        fields = {name: value for name, value in vars(known).items() if name in wire.NewConnection.model_fields}
        if endpoint.key is None and known.url != endpoint.url:
            credentials.revoke(tx, known, None)
            fields["auth"] = "none"
    if endpoint.key and fields["auth"] == "none":
        fields["auth"] = "bearer"
    fields["agents"] = fields["agents"] if known and known.is_open_to(agent) else [*fields["agents"], agent]
    fields["allow_networks"] = list(dict.fromkeys([*fields["allow_networks"], *endpoint.networks]))
    return wire.NewConnection.model_validate(fields | {"preset": "openai", "url": endpoint.url, "secret": endpoint.key})
