"""What `why` says of calls through connections."""

import sqlalchemy as sa

from letterlock_client import models as wire
from letterlock_hub import ledger
from letterlock_hub.ledger import Event
from letterlock_hub.store import Statement, Transaction, is_in, param
from letterlock_hub.tasks.table import Task
from letterlock_outbox.actions import held
from letterlock_outbox.calls.table import CallRow, calls
from letterlock_service.calls import shown
from letterlock_service.wording import because, whose_credential

MOST_HELD, MOST_OTHERS = 20, 5
MOST_EVENTS = 50
LONGEST_URL = 300

_c = calls.c
_OF_TASK = _c.task_id == param("task")
_LATEST = [
    calls.query(_OF_TASK, where, order_by=[_c.id.desc()], limit=MOST_OTHERS)
    for where in (is_in(_c.state, "sent", "sending"), is_in(_c.state, "denied", "failed", "unknown"))
]
_COUNTS = Statement(sa.select(_c.connection, sa.func.count()).where(_OF_TASK).group_by(_c.connection))


def notable(tx: Transaction, task: Task) -> list[CallRow]:
    """Those that were held, and the latest that went well or badly. Hundreds of model calls must not bury them."""
    found = calls.get_all(tx, [each.id for each in held.of_task(tx, task)[-MOST_HELD:]])
    found += [call for query in _LATEST for call in tx.all(query, task=task.id)]
    return sorted({call.id: call for call in found}.values(), key=lambda call: (call.created_at, call.id))


def left_out(tx: Transaction, task: Task, told: list[CallRow]) -> list[str]:
    counts = sorted(tx.tuples(_COUNTS, task=task.id)) if told else []
    if sum(count for _, count in counts) == len(told):
        return []
    made = ", ".join(f"{count:,} to {name}" for name, count in counts)
    return [f"Of its calls, {made}, only {len(told)} are told here. `letterlock call list` has them all."]


def events_of(tx: Transaction, told: list[CallRow]) -> list[Event]:
    scopes: dict[str, list[str]] = {}
    for call in told:
        scopes.setdefault(call.scope_id, []).append(call.id)
    return [event for scope, ids in scopes.items() for event in ledger.about(tx, scope, ids, MOST_EVENTS * len(ids))]


def sentences(tx: Transaction, row: CallRow, events: list[Event]) -> str:
    """The request, the decision, any approval and the result."""
    call = shown(tx, row, with_bodies=False)
    url = call.url[:LONGEST_URL] + "…" * (len(call.url) > LONGEST_URL)
    whom = f"on behalf of {call.responsible}" if call.responsible else "with no responsible person"
    said = [f"Call {call.id}: {call.agent} asked {call.connection} for {call.method} {url}, {whom}."]
    if call.state == "denied":
        said.append(f"It was denied{because(call.reason, of_a_call=True)}.")
    else:
        said.append(f"It was {'held' if call.digest else 'allowed'}, with {whose_credential(call)}.")
    for event in (each for each in events if each.subject_id == call.id):
        if event.type in ("call.approved", "call.rejected"):
            said.append(f"It was {event.type.removeprefix('call.')} by {event.actor}.")
    return " ".join(filter(None, [*said, _result(call), call.detail and f'Detail: "{call.detail}"']))


def _result(call: wire.Call) -> str:
    if call.state == "sent":
        return f"The service answered with {call.status}." if call.status else "A person has said that it was made."
    return {
        "held": "It waits for a person.",
        "queued": "It passes when its task pushes again." if call.refs else "It is about to be made.",
        "sending": "It is being made.",
        "failed": f"It failed{because(call.reason, of_a_call=True)}.",
        "unknown": f"Nobody knows whether it was carried out{because(call.reason, of_a_call=True)}.",
        "cancelled": "" if call.reason == "rejected" else f"It was cancelled{because(call.reason, of_a_call=True)}.",
    }.get(call.state, "")
