"""What an owner does to a connection. No change sends a stored secret to a host that it was not given for."""

from dataclasses import replace
from typing import Any

from letterlock_client.models import EVERY_AGENT, ConnectionChange, NewConnection
from letterlock_client.presets import NO_PRESET, PRESETS
from letterlock_hub import ledger, vault
from letterlock_hub.channels.configure import lock as lock  # Agents are deleted under the same lock.
from letterlock_hub.connections import credentials, lapses, table
from letterlock_hub.connections.credentials import CLIENT_SECRET, SECRET
from letterlock_hub.connections.table import Connection, connections, names_loopback, origin
from letterlock_hub.errors import AlreadyExists, Forbidden, Invalid
from letterlock_hub.identity import principals, workspaces
from letterlock_hub.identity.principals import Principal
from letterlock_hub.ids import new_id
from letterlock_hub.store import Transaction
from letterlock_hub.vault import Vault
from letterlock_hub.webhooks.configure import require_may_allow

_SECRETS = {SECRET, CLIENT_SECRET}


def add(tx: Transaction, keys: Vault, workspace_id: str, new: NewConnection) -> Connection:
    lock(tx)
    if table.named(tx, workspace_id, new.name):
        raise AlreadyExists(f"There is already a connection named {new.name}. Change it, or choose another name.")
    connection = Connection(new_id("con"), workspace_id, created_at=tx.now, **columns_of(new))
    _check(tx, connection, connection.agents)
    connections.insert(tx, connection)
    ledger.record(tx, "connection.created", connection, name=connection.name, host=origin(connection.url))
    _store_secrets(tx, keys, connection, new.model_dump(include=_SECRETS, exclude_none=True))
    return connection


def columns_of(new: NewConnection) -> dict[str, Any]:
    """With what its preset fills in."""
    usual = PRESETS.get(new.preset or "", NO_PRESET)
    if (url := new.url or usual.url) is None:
        raise Invalid(("url", "is required, unless the preset has one"))
    return new.model_dump(exclude=_SECRETS) | {"url": url, "auth": new.auth or usual.auth}


def change(tx: Transaction, keys: Vault, connection: Connection, wanted: ConnectionChange) -> bool:
    """It takes the connection read under `lock`. Return whether anything changed."""
    given = wanted.model_dump(include=wanted.model_fields_set - {"revision"})
    secrets = {name: given.pop(name) for name in _SECRETS & given.keys()}
    given = {name: value for name, value in given.items() if value is not None or name == "oauth"}
    changes = {name: value for name, value in given.items() if getattr(connection, name) != value}
    changed = replace(connection, **changes)
    _check(tx, changed, [each for each in changed.agents if each not in connection.agents])
    _drop_what_would_stray(tx, connection, changed, secrets)
    if changes:
        connections.update(tx, connection, **changes, revision=connection.revision + 1)
        host = origin(connection.url) if "url" in changes else None
        ledger.record(tx, "connection.changed", connection, name=connection.name, fields=sorted(changes), host=host)
    return _store_secrets(tx, keys, connection, secrets) or bool(changes)


def replace_with(tx: Transaction, keys: Vault, connection: Connection, new: NewConnection) -> bool:
    """For `apply`: what `new` leaves out takes its default, but a secret stays."""
    if new.preset != connection.preset:
        raise Invalid(("preset", "cannot be changed; delete the connection first"))
    given = {name: value for name, value in columns_of(new).items() if name in ConnectionChange.model_fields}
    secrets = new.model_dump(include=_SECRETS, exclude_none=True)
    return change(tx, keys, connection, ConnectionChange.model_validate(given | secrets))


def remove(tx: Transaction, connection: Connection) -> None:
    """The record of its calls stays."""
    for holder in (None, *credentials.operators(tx, connection)):
        credentials.clear(tx, connection, credentials.id_of(holder))
    vault.forget_all(tx, connection.workspace_id, credentials.app_id(connection))
    connections.delete(tx, connection)
    ledger.record(tx, "connection.deleted", connection, name=connection.name)


def part_with(tx: Transaction, deleted: Principal) -> None:
    """Whoever gets the name next must not get the credentials with it."""
    for connection in table.of_workspace(tx, deleted.workspace_id):
        if deleted.kind == "operator":
            credentials.revoke(tx, connection, deleted)
        elif deleted.name in connection.agents:
            _set_agents(tx, connection, [each for each in connection.agents if each != deleted.name])


def extend_to_heir(tx: Transaction, workspace_id: str, agent: str, heir: str) -> list[str]:
    """Return the names of those that the heir gains. The agent keeps them, for the tasks that it is working on."""
    gained = [
        each for each in table.of_workspace(tx, workspace_id) if agent in each.agents and not each.is_open_to(heir)
    ]
    for connection in gained:
        _set_agents(tx, connection, [*connection.agents, heir])
    return [connection.name for connection in gained]


def _set_agents(tx: Transaction, connection: Connection, agents: list[str]) -> None:
    connections.update(tx, connection, agents=agents, revision=connection.revision + 1)
    ledger.record(tx, "connection.changed", connection, name=connection.name, fields=["agents"])


def _check(tx: Transaction, connection: Connection, new_agents: list[str]) -> None:
    workspace_id, endpoints = connection.workspace_id, connection.oauth_endpoints
    require_may_allow(tx, workspace_id, connection.allow_networks)
    is_local = any(map(names_loopback, [connection.url, *(endpoints[1:] if endpoints else ())]))
    if is_local and workspaces.name_of(tx, workspace_id) != workspaces.DEFAULT:
        raise Forbidden("Only the default workspace may connect to the hub's own machine. Use a public address.")
    if connection.oauth and endpoints is None:
        raise Invalid(("oauth", "needs `authorize_url` and `token_url`, unless the preset has them"))
    if connection.oauth and connection.auth == "none":
        raise Invalid(("oauth", "would get tokens that are never sent, since `auth` is `none`"))
    for agent in new_agents:
        if agent != EVERY_AGENT:
            principals.require_agent(tx, workspace_id, agent, field=f"agents[{connection.agents.index(agent)}]")


def _drop_what_would_stray(tx: Transaction, old: Connection, new: Connection, secrets: dict[str, Any]) -> None:
    has_moved, has_another_app = origin(old.url) != origin(new.url), old.oauth_app != new.oauth_app
    if has_moved and SECRET not in secrets and SECRET in credentials.stored_names(tx, old, None):
        raise Invalid(("secret", "must be given again, or removed, since the URL now leads to another host"))
    for holder in (None, *credentials.operators(tx, old)) if has_moved or has_another_app else ():
        if has_moved or SECRET not in credentials.stored_names(tx, old, credentials.id_of(holder)):
            credentials.revoke(tx, old, holder)
    if has_another_app:
        vault.forget_all(tx, old.workspace_id, credentials.app_id(old))


def _store_secrets(tx: Transaction, keys: Vault, connection: Connection, secrets: dict[str, str | None]) -> bool:
    """Return whether any differed. None removes one."""
    differed = CLIENT_SECRET in secrets and _store_client_secret(tx, keys, connection, secrets[CLIENT_SECRET])
    if secret := secrets.get(SECRET):
        return credentials.put(tx, keys, connection, None, secret) or differed
    return (SECRET in secrets and credentials.revoke(tx, connection, None)) or differed


def _store_client_secret(tx: Transaction, keys: Vault, connection: Connection, secret: str | None) -> bool:
    place = (connection.workspace_id, credentials.app_id(connection), CLIENT_SECRET)
    if secret and not connection.oauth:
        raise Invalid(("client_secret", "is of use only with `oauth`"))
    if keys.get(tx, *place) == secret:
        return False
    if secret:
        keys.put(tx, *place, secret)
    else:
        vault.forget(tx, *place)
    for lapse in lapses.of_connection(tx, connection):
        if lapse.reason == "client_refused":  # The new secret may be the cure.
            vault.forget_all(
                tx, lapse.workspace_id, credentials.owner_id(connection, lapse.holder_id), only_expiring=True
            )
            lapses.end(tx, connection, lapse.holder_id)
    ledger.record(tx, "connection.changed", connection, name=connection.name, fields=[CLIENT_SECRET])
    return True
