"""The record of each call through a connection. A held call is also an action, which has the same id."""

from dataclasses import dataclass

import sqlalchemy as sa

from letterlock_client.models import CallState, WhoseCredential
from letterlock_hub import ledger
from letterlock_hub.store import Table, Transaction, is_in, param, partial_index


@dataclass
class CallRow:
    id: str
    workspace_id: str
    task_id: str
    conversation_id: str | None
    """Its task's."""
    connection_id: str
    manifest_id: str | None
    responsible_id: str | None
    connection: str
    agent: str
    responsible: str | None
    credential: WhoseCredential
    method: str
    url: str
    """As it is sent, with its query."""
    state: CallState
    reason: str | None
    created_at: float
    finished_at: float | None = None
    deadline: float | None = None
    """By when a call that was not held will have ended, unless its node has died."""
    status: int | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    model: str | None = None
    estimated: bool = False

    @property
    def scope_id(self) -> str:
        """Of its events."""
        return self.conversation_id or self.task_id


calls = Table(
    "calls",
    CallRow,
    sa.Index("calls_of_task", "task_id", "id"),
    sa.Index("calls_of_workspace", "workspace_id", "id"),
    partial_index("calls_held", "workspace_id", "id", where="state = 'held'"),
    partial_index("calls_under_way", "deadline", where="state = 'sending'"),
)
OVERDUE = calls.query(is_in(calls.c.state, "sending"), calls.c.deadline <= param("now"), limit=100)


def announce(tx: Transaction, call: CallRow, ledger_type: str, **data: str | int | None) -> None:
    """Every event of a call names its task and the responsible person. None holds its path or a body."""
    ledger.record(
        tx, ledger_type, call, task=call.task_id, connection=call.connection, responsible=call.responsible, **data
    )
