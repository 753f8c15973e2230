"""The write that decides a call and records it before it leaves, and the write that records its result."""

from dataclasses import dataclass, field, replace

import sqlalchemy as sa

from letterlock_client.models import CallState
from letterlock_client.redaction import BLANK
from letterlock_hub.connections import credentials, rules
from letterlock_hub.connections import table as connections
from letterlock_hub.connections.credentials import Loan
from letterlock_hub.connections.table import Connection
from letterlock_hub.conversations.table import Conversation
from letterlock_hub.errors import (
    Forbidden,
    HubError,
    LeakDetected,
    NoCredential,
    PolicyDenied,
    Refusal,
)
from letterlock_hub.identity.caller import Caller
from letterlock_hub.ids import new_id
from letterlock_hub.store import Statement, Transaction, is_in, param
from letterlock_hub.tasks import leases, table
from letterlock_hub.tasks.responsible import responsible_for
from letterlock_hub.tasks.table import Task
from letterlock_hub.tasks.usage import Usage
from letterlock_hub.vault import Vault
from letterlock_outbox.calls import budgets, spans
from letterlock_outbox.calls.request import READS, Request
from letterlock_outbox.calls.table import OVERDUE, CallRow, announce, calls
from letterlock_outbox.gate.findings import VAULT_SECRET, Finding
from letterlock_outbox.review import pausing
from letterlock_outbox.via import holding, making
from letterlock_outbox.via.holding import ApprovedPush, Kept
from letterlock_outbox.via.making import CallAttempt
from letterlock_outbox.writing import notices

MOST_REFUSALS_KEPT = 100
"""Of one task. An agent in a loop would otherwise fill the disk."""
PROMISED_SECONDS = 60.0
"""A node says this often that it is still making a call."""
ABANDONED = "node_lost"
WAY_OUT = "This model call could have the provider send data to another host, since it has {}. "
ALARM = "Its call to {} held a secret from the vault, and was refused. Consider changing that secret."

_ENCODING = "content-encoding"
_c = calls.c
_REFUSALS = Statement(sa.select(sa.func.count()).where(_c.task_id == param("task"), is_in(_c.state, "denied")))


@dataclass(frozen=True)
class Review:
    """What was learnt of a request outside the write."""

    fault: HubError | None = None
    finding: Finding | None = None
    names_stored_data: bool = False
    """Of a model call: it asks for something that the provider keeps, which may be anybody's."""
    way_out: str | None = None
    """Of a model call: what in it would have the provider reach another host."""
    hides_url: bool = False
    """It is refused, and its URL holds a secret or could not be checked."""
    expected: Usage | None = None
    """Of a model call: the most that it should use."""


@dataclass(frozen=True)
class Admitted:
    call: CallRow
    connection: Connection
    loan: Loan
    request: Request
    attempt: CallAttempt | None = None
    """Of a push that a person has approved."""
    secret: str | None = field(default=None, repr=False)
    """The loan's credential, if the caller has fetched it in the same transaction."""


def admit(
    tx: Transaction, caller: Caller, keys: Vault, name: str, request: Request, review: Review, node: str
) -> Admitted | Kept | Refusal:
    task, conversation = leases.require_lease(tx, caller)
    connection = connections.find(tx, caller.workspace_id, name)
    _, mark, query = request.url.partition("?")  # The base URL may have changed while the body was read.
    request = replace(request, url=rules.base_url(connection, request.path) + request.path + mark + query)
    responsible = responsible_for(tx, task)
    call = CallRow(
        id=new_id("cal"),
        workspace_id=task.workspace_id,
        task_id=task.id,
        conversation_id=task.conversation_id,
        connection_id=connection.id,
        manifest_id=task.manifest_id,
        responsible_id=responsible.id if responsible else None,
        connection=connection.name,
        agent=caller.name,
        responsible=responsible.name if responsible else None,
        credential="none",
        method=request.method,
        url=f"{connection.url}/{BLANK}" if review.hides_url else request.url,
        state="sending",
        reason=None,
        created_at=tx.now,
    )
    if (finding := review.finding) and finding.refuses:
        refusal = _deny(tx, call, _leak(finding), always=finding.rule == VAULT_SECRET)
        _raise_the_alarm(tx, keys, finding, call, task, conversation)
        return refusal
    if fault := not_open(connection, caller) or review.fault:
        return _deny(tx, call, fault)
    if (outcome := rules.decide(connection, request.method, request.path)) == "deny":
        return _deny(tx, call, PolicyDenied(f"A rule of {name} denies this {request.method}. Nobody can approve it."))
    is_model_call = rules.is_model_call(connection, request.method, request.path)
    why_held = ""
    if review.way_out and not rules.is_allowed_by_a_rule(connection, request.method, request.path):
        why_held = WAY_OUT.format(review.way_out)
        finding = finding or Finding("policy", why_held.strip())
    # A rule may have come to allow it since it was held, and must not get it made twice.
    may_be_a_repeat = outcome == "hold" or finding or not (is_model_call or request.method in READS)
    if may_be_a_repeat and (repeated := _as_a_repeat(tx, keys, task, connection, request, node)):
        return repeated
    try:
        loan = credentials.choose(
            tx, connection, responsible, is_model_call=is_model_call and not review.names_stored_data
        )
    except NoCredential as error:
        stored = "This model call names a response, file or other data that the provider stores. "
        return _deny(tx, call, NoCredential(stored * review.names_stored_data + error.detail))
    call.credential = loan.whose
    if over_budget := budgets.check(tx, connection, task):
        return _deny(tx, call, over_budget)
    if outcome == "hold" or finding:
        if obstacle := holding.obstacle(tx, task, request):
            obstacle.detail = why_held + obstacle.detail
            return _deny(tx, call, obstacle)
        call = replace(call, state="held", **budgets.columns_of(review.expected))
        _insert(tx, call)
        held = holding.hold(tx, keys, task, connection, call, request, finding)
        held.detail = why_held + held.detail
        return Refusal(held)
    call = replace(call, deadline=tx.now + PROMISED_SECONDS, **budgets.columns_of(review.expected))
    _insert(tx, call)
    announce(tx, call, "call.allowed", credential=call.credential)
    return Admitted(call, connection, loan, request)


def _as_a_repeat(
    tx: Transaction, keys: Vault, task: Task, connection: Connection, request: Request, node: str
) -> Admitted | Kept | Refusal | None:
    found = holding.earlier(tx, keys, task, connection, request)
    if not isinstance(found, ApprovedPush):
        return Refusal(found) if isinstance(found, HubError) else found
    if (attempt := making.begin(tx, found.call_id, node, as_push=True)) is None:  # Its approval has lapsed.
        return _as_a_repeat(tx, keys, task, connection, request, node)
    # The approved headers go with the new body.
    headers = {name: text for name, text in attempt.request.headers.items() if name != _ENCODING}
    headers |= {name: text for name, text in request.headers.items() if name == _ENCODING}
    begun_now = replace(attempt.call, created_at=tx.now)
    return Admitted(begun_now, connection, attempt.loan, replace(request, headers=headers), attempt)


def not_open(connection: Connection, caller: Caller) -> Forbidden | None:
    if connection.is_open_to(caller.name):
        return None
    return Forbidden(f"{caller.name} may not use {connection.name}. An owner can add it to the connection's `agents`.")


def renew(tx: Transaction, call_id: str) -> None:
    if call := _under_way(tx, call_id):
        calls.update(tx, call, deadline=tx.now + PROMISED_SECONDS)


def finish(
    tx: Transaction, call_id: str, state: CallState, reason: str | None, status: int | None, usage: Usage | None = None
) -> CallRow | None:
    """None if it has been erased. The result of a node that was only frozen replaces what the sweep supposed."""
    call = _locked(tx, call_id)
    if call and (call.state == "sending" or call.reason == ABANDONED):
        is_counted = call.state != "sending"
        calls.update(tx, call, state=state, reason=reason, status=status, finished_at=tx.now, deadline=None)
        announce(tx, call, f"call.{state}", status=status, reason=reason)
        if not is_counted:
            budgets.charge(tx, call, usage)
    return call


def cut_off(tx: Transaction, keys: Vault, call: CallRow, finding: Finding) -> LeakDetected:
    """The gate found a secret in a body whose beginning had already left."""
    if locked := _locked(tx, call.id):
        _raise_the_alarm(tx, keys, finding, locked, *table.lock(tx, call.task_id, call.conversation_id))
    error = _leak(finding)
    error.detail = error.detail.replace("Nothing was sent.", "The request was cut off before the secret.")
    return error


def abandoned(tx: Transaction) -> list[CallRow]:
    return tx.all(OVERDUE, now=tx.now)


def give_up(tx: Transaction, call: CallRow) -> None:
    if (now := _under_way(tx, call.id)) and now.deadline is not None and now.deadline <= tx.now:
        finish(tx, call.id, unanswered(call.method), ABANDONED, None)


def unanswered(method: str) -> CallState:
    return "failed" if method in READS else "unknown"


def _locked(tx: Transaction, call_id: str) -> CallRow | None:
    """Its task's lock comes first, as it does for whoever admits or erases a call."""
    if (call := calls.get(tx, call_id)) is None or tx.database == "sqlite":
        return call
    table.lock_all(tx, {call.task_id: call.conversation_id})
    return next(iter(calls.get_all(tx, [call_id], lock=True)), None)


def _under_way(tx: Transaction, call_id: str) -> CallRow | None:
    call = _locked(tx, call_id)
    return call if call and call.state == "sending" and call.deadline else None  # A held call's is its action's.


def _insert(tx: Transaction, call: CallRow) -> None:
    calls.insert(tx, call)
    announce(tx, call, "call.requested", method=call.method)


def _deny(tx: Transaction, call: CallRow, error: HubError, *, always: bool = False) -> Refusal:
    if always or tx.scalar(_REFUSALS, task=call.task_id) < MOST_REFUSALS_KEPT:
        call.state, call.reason, call.finished_at, call.credential = "denied", error.code, tx.now, "none"
        _insert(tx, call)
        announce(
            tx, call, "call.denied", reason=error.code, rule=error.rule if isinstance(error, LeakDetected) else None
        )
        spans.ended(tx, call)
        error.call_id = call.id
    return Refusal(error)


def _leak(finding: Finding) -> LeakDetected:
    if finding.rule == VAULT_SECRET:
        stop = "The task has been escalated to a person, and this token is dead. Stop working on it."
        return LeakDetected(f"{finding.detail} {stop}", finding.rule, None)
    return LeakDetected(f"{finding.detail} Take it out, and call again.", finding.rule, finding.place)


def _raise_the_alarm(
    tx: Transaction, keys: Vault, finding: Finding, call: CallRow, task: Task, conversation: Conversation | None
) -> None:
    """A refusal would tell a guesser that the secret is right, so a person is told and the agent stopped."""
    if finding.rule == VAULT_SECRET and task.state == "running":
        pausing.escalate(tx, task, conversation, ALARM.format(call.connection))
        notices.after_attempt(tx, keys, task, conversation)
