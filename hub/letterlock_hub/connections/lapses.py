"""Consents that the provider no longer honours. Each is on the attention list until its credential is replaced."""

from dataclasses import dataclass

import sqlalchemy as sa

from letterlock_hub import ledger
from letterlock_hub.attention import Kind, Source
from letterlock_hub.connections.table import Connection
from letterlock_hub.identity.principals import Principal
from letterlock_hub.ids import new_id
from letterlock_hub.store import Table, Transaction, param


@dataclass
class Lapse:
    id: str
    workspace_id: str
    connection_id: str
    holder_id: str | None
    connection: str
    operator: str | None
    reason: str
    created_at: float


lapses = Table("lapsed_consents", Lapse, sa.Index("lapsed_consents_of_workspace", "workspace_id", "connection_id"))

_c = lapses.c
_OF_CONNECTION = lapses.query(_c.workspace_id == param("workspace"), _c.connection_id == param("connection"))


def _dismiss(tx: Transaction, lapse_id: str, _: str | None) -> None:
    """The next call asks the provider again, and brings the item back if it is refused."""
    lapses.delete(tx, lapses.must_get(tx, lapse_id))


ATTENTION = Source(
    Kind(
        "consent_revoked",
        "mend",
        "A connection has lost its access",
        "Calls with this credential fail until its holder gives consent again.",
        causes={
            "token_revoked": "The provider has ended the consent.",
            "client_refused": "The provider refused the OAuth app. Check its client ID and secret.",
            "token_rejected": "The service no longer accepts the token.",
        },
        command="connection authorize {}",
    ),
    "The provider no longer honours this consent, so calls with it fail. Give consent again, or revoke the credential.",
    lapses,
    since=_c.created_at,
    where=sa.true(),
    argument=_c.connection + sa.func.coalesce(" --operator " + _c.operator, " --shared"),
    dismiss=_dismiss,
)


def of_connection(tx: Transaction, connection: Connection) -> list[Lapse]:
    return tx.all(_OF_CONNECTION, workspace=connection.workspace_id, connection=connection.id)


def of_holder(tx: Transaction, connection: Connection, holder_id: str | None) -> Lapse | None:
    return next((each for each in of_connection(tx, connection) if each.holder_id == holder_id), None)


def begin(tx: Transaction, connection: Connection, holder: Principal | None, reason: str) -> None:
    holder_id, operator = (holder.id, holder.name) if holder else (None, None)
    if of_holder(tx, connection, holder_id) is None:
        where = (connection.workspace_id, connection.id, holder_id, connection.name, operator)
        lapse = lapses.insert(tx, Lapse(new_id("lap"), *where, reason, tx.now))
        ledger.record(tx, "connection.consent_lapsed", lapse, name=connection.name, operator=operator, reason=reason)


def end(tx: Transaction, connection: Connection, holder_id: str | None) -> None:
    if lapse := of_holder(tx, connection, holder_id):
        lapses.delete(tx, lapse)
        ledger.record(tx, "connection.lapse_ended", lapse, name=connection.name, operator=lapse.operator)
