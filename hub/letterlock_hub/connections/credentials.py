"""A connection's credentials, and which of them a call borrows.

A holder is an operator's id, or None for the shared credential. Take `configure.lock` before changing one.
"""

from dataclasses import dataclass

from letterlock_client.models import WhoseCredential
from letterlock_hub import ledger, vault
from letterlock_hub.connections import lapses
from letterlock_hub.connections.table import Connection, connections, origin
from letterlock_hub.errors import Invalid, NoCredential
from letterlock_hub.identity import principals
from letterlock_hub.identity.principals import Principal
from letterlock_hub.store import Transaction
from letterlock_hub.vault import Vault

# Names in the vault.
SECRET = "secret"
"""A credential that was typed in."""
CLIENT_SECRET = "client_secret"
_SHORTEST_KEY = 20


@dataclass(frozen=True)
class Loan:
    """It names a credential, and does not hold it."""

    whose: WhoseCredential
    holder_id: str | None = None


def id_of(holder: Principal | None) -> str | None:
    return holder.id if holder else None


def owner_id(connection: Connection, holder_id: str | None) -> str:
    """What owns a holder's secrets in the vault."""
    return f"{connection.id}/{holder_id}" if holder_id else connection.id


def app_id(connection: Connection) -> str:
    """What owns the OAuth app's secret, which serves every holder."""
    return f"{connection.id}/app"


def stored_names(tx: Transaction, connection: Connection, holder_id: str | None) -> list[str]:
    return vault.names(tx, connection.workspace_id, owner_id(connection, holder_id))


def exists(tx: Transaction, connection: Connection, holder_id: str | None) -> bool:
    return bool(stored_names(tx, connection, holder_id))


def still_leads_there(tx: Transaction, seen: Connection) -> bool:
    """Whether what is stored now may be sent where the connection led when it was read."""
    now = connections.get(tx, seen.id)
    return now is not None and (origin(now.url), now.oauth_app) == (origin(seen.url), seen.oauth_app)


def describe_owner(tx: Transaction, owner: str) -> str | None:
    """None if that owner in the vault is no connection's."""
    connection_id, _, holder_id = owner.partition("/")
    if (connection := connections.get(tx, connection_id)) is None:
        return None
    holder = principals.principals.get(tx, holder_id)
    return f"connection {connection.name}" + (f" for {holder.name}" if holder else "")


def operators(tx: Transaction, connection: Connection) -> list[Principal]:
    return [each for each in principals.everyone(tx, connection.workspace_id) if each.kind == "operator"]


def choose(tx: Transaction, connection: Connection, responsible: Principal | None, *, is_model_call: bool) -> Loan:
    if responsible and connection.auth != "none" and exists(tx, connection, responsible.id):
        return Loan("own", responsible.id)
    if not (responsible or is_model_call or connection.for_anyone):
        raise NoCredential(
            f"No operator is responsible for this task, so it may not use {connection.name}. "
            "An owner can set the connection's `for_anyone`, if whatever it returns may be told to anyone."
        )
    if connection.auth != "none" and exists(tx, connection, None):
        return Loan("shared")
    if connection.auth == "none" or is_model_call:  # A model on one's own machine needs no key.
        return Loan("none")
    whose = f"{responsible.name} has no credential for {connection.name}, and it" if responsible else connection.name
    raise NoCredential(f"{whose} has no shared one. Set one with `letterlock connection credential`.")


def put(tx: Transaction, keys: Vault, connection: Connection, holder: Principal | None, secret: str) -> bool:
    """It takes the place of whatever the holder had. Return whether it differs from that."""
    if connection.auth == "none":
        raise Invalid(("secret", "would never be sent, since the connection's `auth` is `none`"))
    if connection.auth != "basic" and not secret.isascii():
        raise Invalid(("secret", "holds a character that no header can carry; copy it again, as plain text"))
    if connection.auth == "bearer":
        secret = secret.removeprefix("Bearer ").lstrip()
    owner = owner_id(connection, id_of(holder))
    if keys.get(tx, connection.workspace_id, owner, SECRET) == secret:
        return False
    clear(tx, connection, id_of(holder))
    for name, value in {SECRET: secret, **halves(secret)}.items():
        keys.put(tx, connection.workspace_id, owner, name, value)
    _announce(tx, connection, holder, "connection.credential_set")
    return True


def make_way_for_consent(tx: Transaction, connection: Connection, holder: Principal | None) -> None:
    """Its tokens take the place of whatever the holder had."""
    clear(tx, connection, id_of(holder))
    _announce(tx, connection, holder, "connection.authorized")


def halves(secret: str) -> dict[str, str]:
    """What the gate must know of `user:password` besides the whole. Some services take their key as the user."""
    user, _, password = secret.partition(":")
    is_a_key = password and len(user) >= _SHORTEST_KEY and "@" not in user and any(map(str.isdigit, user))
    return ({"password": password} if password else {}) | ({"user": user} if is_a_key else {})


def revoke(tx: Transaction, connection: Connection, holder: Principal | None) -> bool:
    """Return whether there was one. A consent that is under way ends too."""
    if had_one := exists(tx, connection, id_of(holder)):
        _announce(tx, connection, holder, "connection.credential_revoked")
    clear(tx, connection, id_of(holder))
    return had_one


def clear(tx: Transaction, connection: Connection, holder_id: str | None) -> None:
    vault.forget_all(tx, connection.workspace_id, owner_id(connection, holder_id))
    lapses.end(tx, connection, holder_id)


def _announce(tx: Transaction, connection: Connection, holder: Principal | None, ledger_type: str) -> None:
    ledger.record(tx, ledger_type, connection, name=connection.name, operator=holder.name if holder else None)
