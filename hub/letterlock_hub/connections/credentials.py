"""Whose credential a call borrows. A holder is an operator's id, or None for the shared credential."""

from dataclasses import dataclass

from letterlock_client.models import WhoseCredential
from letterlock_hub.connections.table import Connection
from letterlock_hub.errors import NoCredential
from letterlock_hub.identity.principals import Principal
from letterlock_hub.store import Transaction
from letterlock_hub.vault import secrets

SECRET = "secret"
"""The name in the vault of a credential that was typed in."""


@dataclass(frozen=True)
class Loan:
    """It names a credential, and does not hold it."""

    whose: WhoseCredential
    holder_id: str | None = None


def owner_id(connection: Connection, holder_id: str | None) -> str:
    """What owns a holder's secrets in the vault."""
    return f"{connection.id}/{holder_id}" if holder_id else connection.id


def exists(tx: Transaction, connection: Connection, holder_id: str | None) -> bool:
    return secrets.get(tx, connection.workspace_id, owner_id(connection, holder_id), SECRET) is not None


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
