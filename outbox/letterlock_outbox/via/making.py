"""Begin the attempt at an approved call, and record what came of it. The outbox's `attempts` keeps the states."""

from dataclasses import dataclass

from letterlock_connectors.contract import Accepted, Deferred, Outcome, Refused, Unknown
from letterlock_hub.connections import credentials, rules
from letterlock_hub.connections.credentials import Loan
from letterlock_hub.connections.table import Connection, connections
from letterlock_hub.errors import NoCredential
from letterlock_hub.identity.principals import principals
from letterlock_hub.store import Transaction
from letterlock_hub.tasks.responsible import responsible_for
from letterlock_hub.tasks.table import Task, tasks
from letterlock_hub.tasks.usage import Usage
from letterlock_outbox.actions import parts, table
from letterlock_outbox.actions.held import Headers, HeldRow, held_calls
from letterlock_outbox.actions.states import Reason
from letterlock_outbox.actions.table import Action, actions
from letterlock_outbox.calls import budgets
from letterlock_outbox.calls.table import CallRow, calls
from letterlock_outbox.delivery import attempts, schedule
from letterlock_outbox.review import approvals
from letterlock_outbox.via import pushes
from letterlock_outbox.writing import unsent_calls

CALL_SECONDS = 300.0
PUSH_SECONDS = 3600.0
LARGEST_ANSWER = 4 * 2**20

_ASK_ELSEWHERE = (301, 307, 308)
"""Other redirects usually follow a write that was carried out."""
_CHANGED_NOTHING = (*_ASK_ELSEWHERE, *range(400, 500), 503)


@dataclass(frozen=True)
class CallAttempt:
    """The right to call the service once."""

    action_id: str
    number: int
    connection: Connection
    loan: Loan
    call: CallRow
    request: HeldRow


@dataclass(frozen=True)
class Answered:
    status: int
    headers: Headers
    body: bytes
    is_cut: bool = False
    verdict: Accepted | Refused | Unknown | None = None
    """If the answer does not show that all of the call was carried out, as when a git server refuses a ref."""
    usage: Usage | None = None


CallOutcome = Answered | Deferred | Refused | Unknown


class _Lapsed(Exception):
    def __init__(self, reason: Reason, detail: str) -> None:
        self.reason, self.detail = reason, detail


def begin(tx: Transaction, call_id: str, node: str, *, as_push: bool = False) -> CallAttempt | None:
    """Mark the call as sending. Return None if it is not to be made now, as when another caller was first."""
    action, _ = table.lock(tx, call_id)
    is_due = action.state == "queued" and action.is_push if as_push else schedule.has_a_place(tx, action)
    if not is_due or attempts.fail_if_expired(tx, action):
        return None
    call, request = calls.must_get(tx, call_id), held_calls.must_get(tx, call_id)
    if (task := tasks.get(tx, call.task_id)) is None or task.state == "cancelled" or action.overtaken:
        unsent_calls.cancel(tx, action)
        return None
    try:
        connection, loan = _authority(tx, action, task, call, request)
    except _Lapsed as lapsed:
        attempts.fail(tx, action, lapsed.reason, lapsed.detail)
        return None
    if not approvals.approver_stands(tx, action):
        return None
    attempts.start(tx, action, node, PUSH_SECONDS if as_push else CALL_SECONDS)
    if as_push:
        pushes.supersede(tx, task, action)
    return CallAttempt(call_id, action.tries, connection, loan, call, request)


def _authority(tx: Transaction, action: Action, task: Task, call: CallRow, request: HeldRow) -> tuple[Connection, Loan]:
    """Check, at the moment of sending, all that the call was held on. The lease plays no part."""
    if (connection := connections.get(tx, call.connection_id)) is None:
        raise _Lapsed("connection_deleted", "Its connection was deleted before it was made.")
    if connection.url != request.base_url:
        raise _Lapsed("connection_changed", "Its connection's URL changed before it was made.")
    if principals.get(tx, action.author_id) is None:
        raise _Lapsed("author_deleted", "Its agent was deleted before it was made.")
    if not connection.is_open_to(call.agent):
        raise _Lapsed("policy_denied", "Its agent lost the use of the connection before it was made.")
    if rules.decide(connection, call.method, request.path) == "deny":
        raise _Lapsed("policy_denied", "The connection's rules changed to deny it before it was made.")
    responsible = responsible_for(tx, task)
    if (responsible.id if responsible else None) != call.responsible_id:
        raise _Lapsed("responsible_changed", "Its task's responsible person changed before it was made.")
    is_model_call = rules.is_model_call(connection, call.method, request.path)
    try:
        loan = credentials.choose(tx, connection, responsible, is_model_call=is_model_call)
    except NoCredential as error:
        raise _Lapsed("no_credential", error.detail) from None
    if loan.whose != call.credential:
        raise _Lapsed("credential_changed", "It would now use another credential than the one that was approved.")
    return connection, loan


def finish(tx: Transaction, attempt: CallAttempt, outcome: CallOutcome) -> None:
    """Record an outcome, however late it is, unless the call has been erased."""
    if actions.get(tx, attempt.action_id) is None:
        return
    action, conversation = table.lock(tx, attempt.action_id)
    came: Outcome
    if isinstance(outcome, Answered):
        calls.update(tx, attempt.call, status=outcome.status, **budgets.columns_of(outcome.usage))
        kept = {"answer_headers": outcome.headers, "answer": outcome.body, "is_cut": outcome.is_cut}
        is_an_error = outcome.verdict is None and (outcome.status >= 400 or outcome.status in _ASK_ELSEWHERE)
        held_calls.update(tx, attempt.request, **kept, needs_notice=is_an_error)
        if outcome.status in _CHANGED_NOTHING and (task := tasks.get(tx, attempt.call.task_id)):
            actions.update(tx, action, context=action.context | {"refused_in_round": task.round})
        came = outcome.verdict or Accepted()
    else:
        came = outcome
    attempts.record(tx, action, conversation, parts.of(tx, action), attempt.number, 1, came)
