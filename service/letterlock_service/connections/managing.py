"""What operators do with connections and their credentials. No answer holds a secret."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from letterlock_client import models as wire
from letterlock_hub import vault
from letterlock_hub.connections import configure, credentials, lapses, table
from letterlock_hub.connections.table import Connection, names_loopback, networks_for
from letterlock_hub.errors import Conflict, Forbidden, NotFound
from letterlock_hub.identity import principals
from letterlock_hub.identity.caller import OPERATORS, OWNERS, Caller
from letterlock_hub.identity.principals import Principal
from letterlock_hub.store import Transaction, is_in, paging
from letterlock_hub.vault import Vault
from letterlock_hub.webhooks.configure import require_may_allow
from letterlock_outbox.calls import budgets, spending
from letterlock_service import dependents, serializers
from letterlock_service.roles import ANYONE, requires
from letterlock_service.runtime import addresses
from letterlock_service.runtime.hub import Call

_UNRESOLVED = "The URL's host has no address just now. Calls will fail until it has one."


@requires(OWNERS)
async def add(call: Call, new: wire.NewConnection) -> wire.Connection:
    def store(tx: Transaction, caller: Caller) -> wire.Connection:
        configure.lock(tx)
        principals.require_current(tx, caller)  # Its workspace may have been deleted while it waited for the lock.
        connection = configure.add(tx, call.hub.vault, caller.workspace_id, new)
        return shown(tx, connection, found + warnings(tx, connection, new.secret))

    found = await _check_address(call, new.url, new.allow_networks) if new.url else []
    return await call.write(store)


@requires(OWNERS)
async def change(call: Call, name: str, wanted: wire.ConnectionChange) -> wire.Connection:
    def store(tx: Transaction, caller: Caller) -> wire.Connection:
        connection = locked(tx, caller, name)
        if wanted.revision not in (None, connection.revision):
            raise Conflict("The connection has changed since you read it. Look at it again, and repeat your change.")
        with _minding_a_move(tx, connection) as lost:
            configure.change(tx, call.hub.vault, connection, wanted)
        budgets.reconsider(tx, connection)
        return shown(tx, connection, found + lost + warnings(tx, connection, wanted.secret))

    found: list[str] = []
    known = await call.read(lambda tx, caller: table.find(tx, caller.workspace_id, name))
    if wanted.url not in (None, known.url) or wanted.allow_networks not in (None, known.allow_networks):
        networks = known.allow_networks if wanted.allow_networks is None else wanted.allow_networks
        found = await _check_address(call, wanted.url or known.url, networks)
    return await call.write(store)


def apply(tx: Transaction, caller: Caller, keys: Vault, new: wire.NewConnection, applied: wire.Applied) -> None:
    """It looks up no name, since it runs in a transaction."""
    change = wire.SetupChange(kind="connection", name=new.name, outcome="created")
    if connection := table.named(tx, caller.workspace_id, new.name):
        with _minding_a_move(tx, connection) as lost:
            change.outcome = "updated" if configure.replace_with(tx, keys, connection, new) else "unchanged"
        budgets.reconsider(tx, connection)
        applied.warnings += lost
    else:
        connection = configure.add(tx, keys, caller.workspace_id, new)
    addresses.check_literal(connection.url, connection.networks)
    applied.warnings += warnings(tx, connection, new.secret)
    applied.changes.append(change)


@requires(OWNERS)
def remove(tx: Transaction, caller: Caller, name: str) -> None:
    configure.remove(tx, connection := locked(tx, caller, name))
    dependents.fail_calls_of(tx, connection, "connection_deleted")
    budgets.reconsider(tx, connection, is_deleted=True)


@requires(ANYONE)
def get(tx: Transaction, caller: Caller, name: str) -> wire.Connection | wire.UsableConnection:
    connection = table.find(tx, caller.workspace_id, name)
    if caller.is_operator:
        return shown(tx, connection)
    if not connection.is_open_to(caller.name):
        raise NotFound("connection")
    return _usable(connection, _obstacles(tx, connection))


@requires(OPERATORS)
def in_full(tx: Transaction, caller: Caller, name: str) -> wire.Connection:
    return shown(tx, table.find(tx, caller.workspace_id, name))


@requires(ANYONE)
def listing(tx: Transaction, caller: Caller, wanted: wire.Paging) -> wire.Page[wire.Connection | wire.UsableConnection]:
    c = table.connections.c
    if caller.is_operator:
        rows = paging.page(tx, table.connections, wanted, c.workspace_id == caller.workspace_id)
        return serializers.page(rows, lambda row: shown(tx, row))
    ids = [each.id for each in table.of_workspace(tx, caller.workspace_id) if each.is_open_to(caller.name)]
    return serializers.page(paging.page(tx, table.connections, wanted, is_in(c.id, "", *ids)), _usable)


def usable_by(tx: Transaction, caller: Caller) -> list[wire.UsableConnection]:
    return [_usable(each) for each in table.of_workspace(tx, caller.workspace_id) if each.is_open_to(caller.name)]


@requires(OPERATORS)
def set_credential(
    tx: Transaction, caller: Caller, keys: Vault, name: str, operator: str, new: wire.NewCredential
) -> wire.Connection:
    connection = locked(tx, caller, name)
    credentials.put(tx, keys, connection, holder(tx, caller, operator), new.secret)
    return shown(tx, connection, _of_secret(connection, new.secret))


@requires(OPERATORS)
def revoke_credential(tx: Transaction, caller: Caller, name: str, operator: str) -> None:
    credentials.revoke(tx, locked(tx, caller, name), holder(tx, caller, operator))


def holder(tx: Transaction, caller: Caller, operator: str | None) -> Principal | None:
    """The operator whose credential the caller may change. None stands for the shared one."""
    if caller.role not in OWNERS and operator != caller.name:
        raise Forbidden(f"Only an owner changes a credential that is not their own, and your role is {caller.role}.")
    return None if operator is None else principals.find(tx, caller.workspace_id, "operator", operator)


def locked(tx: Transaction, caller: Caller, name: str) -> Connection:
    configure.lock(tx)
    return table.find(tx, caller.workspace_id, name)


def shown(tx: Transaction, connection: Connection, found: Sequence[str] = ()) -> wire.Connection:
    return wire.Connection(
        **vars(connection),
        git_url=connection.git_url,
        has_secret=credentials.exists(tx, connection, None),
        has_client_secret=bool(vault.names(tx, connection.workspace_id, credentials.app_id(connection))),
        credentials=_holders(tx, connection),
        lapsed=[each.operator for each in lapses.of_connection(tx, connection)],
        cost_today=spending.spent_today(tx, connection.id),
        warnings=list(found),
    )


def warnings(tx: Transaction, connection: Connection, secret: str | None) -> list[str]:
    name, found = connection.name, _of_secret(connection, secret)
    if not connection.agents:
        found.append(f"No agent may use {name} yet. Name them in `agents` (--agent); '*' is every agent.")
    if connection.url.startswith("http:") and connection.auth != "none" and not names_loopback(connection.url):
        found.append(f"The credentials of {name} will cross the network unencrypted. Use https if the service has it.")
    return found + _obstacles(tx, connection)


def _obstacles(tx: Transaction, connection: Connection) -> list[str]:
    """What keeps the usual calls from working. A runner asks for these before it claims a task."""
    name, found = connection.name, []
    if connection.preset == "anthropic" and connection.url.endswith("/v1"):
        found.append(f"Leave /v1 out of the URL of {name}, since Anthropic's SDKs and Claude Code add it themselves.")
    is_keyless = not (credentials.exists(tx, connection, None) or _holders(tx, connection))
    if is_keyless and connection.auth != "none" and not (connection.usual.model_calls and connection.networks):
        command = f"letterlock connection {'authorize' if connection.oauth else 'credential'} {name}"
        found.append(f"{name} has no credential yet. Run `{command}` for your own, or add --shared.")
    return found


def _of_secret(connection: Connection, secret: str | None) -> list[str]:
    password = credentials.halves(secret or "").get("password") if connection.auth == "basic" else None
    return vault.warnings(connection.name, {"password": password} if password else {"key": secret})


def _usable(connection: Connection, found: Sequence[str] = ()) -> wire.UsableConnection:
    return wire.UsableConnection(**vars(connection), git_url=connection.git_url, warnings=list(found))


def _holders(tx: Transaction, connection: Connection) -> list[str]:
    return [each.name for each in credentials.operators(tx, connection) if credentials.exists(tx, connection, each.id)]


@contextmanager
def _minding_a_move(tx: Transaction, connection: Connection) -> Iterator[list[str]]:
    """Around a change. Afterwards the list has a warning if operators have lost their credentials."""
    url, holders, found = connection.url, set(_holders(tx, connection)), list[str]()
    yield found
    if connection.url != url:
        dependents.fail_calls_of(tx, connection, "connection_changed")
    if lost := ", ".join(sorted(holders - set(_holders(tx, connection)))):
        found.append(f"{connection.name} now leads elsewhere, so these operators' credentials were dropped: {lost}.")


async def _check_address(call: Call, url: str, allow_networks: list[str]) -> list[str]:
    await call.read(lambda tx, caller: require_may_allow(tx, caller.workspace_id, allow_networks))
    return [] if await addresses.check(url, networks_for(url, allow_networks), call.hub.resolve) else [_UNRESOLVED]
