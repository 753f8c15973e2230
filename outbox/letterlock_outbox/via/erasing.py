"""Remove a call with all that is stored of it. An attempt that is in flight then finds nothing to report to."""

from letterlock_hub import ledger
from letterlock_hub.conversations.table import conversations
from letterlock_hub.store import Transaction, param
from letterlock_outbox.actions import parts
from letterlock_outbox.actions.held import held_calls
from letterlock_outbox.actions.table import actions
from letterlock_outbox.calls.table import CallRow, calls

_OF_TASK = calls.query(calls.c.task_id == param("task"))


def of_task(tx: Transaction, task_id: str) -> list[CallRow]:
    return tx.all(_OF_TASK, task=task_id)


def erase(tx: Transaction, call: CallRow, erasure_id: str | None = None) -> None:
    if request := held_calls.get(tx, call.id):
        held_calls.delete(tx, request)
        if action := actions.get(tx, call.id):
            conversation = conversations.lock(tx, action.conversation_id)
            for part in parts.of(tx, action):
                parts.parts.delete(tx, part)
            actions.delete(tx, action)
            conversations.delete(tx, conversation)
    calls.delete(tx, call)
    ledger.record(tx, "call.erased", call, erasure=erasure_id)
