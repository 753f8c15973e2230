"""Claims, and the task tokens that they return.

The task's row says which lease is current and until when. The lease's own row stays after the lease has ended,
so that its token gets `lease_lost`, and the call that ended the lease can be repeated.
"""

from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any, NamedTuple

import sqlalchemy as sa

from letterlock_client.models import Claim, ClaimRequest
from letterlock_hub.conversations.table import Conversation
from letterlock_hub.errors import LeaseLost
from letterlock_hub.identity import tokens
from letterlock_hub.identity.caller import Caller
from letterlock_hub.ids import new_id
from letterlock_hub.store import Missing, Statement, Table, Transaction, among, is_in, packed, param
from letterlock_hub.tasks import table
from letterlock_hub.tasks.table import Task, tasks
from letterlock_hub.tasks.transitions import move

CLAIMED = "claimed"
"""The topic that is woken when a conversation's task is claimed."""

_TIMES = ("due_at", "lease_expires_at", "changed_at")
_IN_AN_ANSWER = ("state", "reason", "detail", "agent", "attempt", "round", *_TIMES, "result", "waits_for", "undo_id")
_answer_from = attrgetter(*_IN_AN_ANSWER)


@dataclass
class Lease:
    id: str
    workspace_id: str
    task_id: str
    conversation_id: str | None
    agent_id: str
    agent: str
    token_hash: str
    seconds: float
    claimed_at: float
    deadline: float
    """No heartbeat carries the lease past this."""
    requires: list[str]
    """The checks that the claim added to the task's own."""
    proposed: Any = None
    """A completion that was refused only for its contract."""
    ended_by: str | None = None
    """The name of the call by which the holder ended the lease, if it did."""
    answer: dict[str, Any] | None = None
    confided: str | None = None
    """The vault's name for the secrets and instructions that the claim asked to keep private."""


class Held(NamedTuple):
    lease: Lease
    task: Task | None
    """None if it was erased."""
    conversation: Conversation | None


# A lease outlives an erased task too.
leases = Table("leases", Lease, sa.Index("leases_by_token", "token_hash", unique=True), in_sets=True)

_c = tasks.c
_HELD_BY = tasks.query(is_in(_c.state, "running"), _c.workspace_id == param("workspace"), _c.agent == param("agent"))
_BY_TOKEN = leases.query(leases.c.token_hash == param("hash"))
_l = leases.c
_BY_TOKENS = Statement(
    sa.select(_l.id, _l.task_id, _l.conversation_id).where(
        among(_l.token_hash, "hashes"), _l.agent_id == param("agent")
    )
).by_key()
_EXPIRY = Statement(sa.select(_c.lease_expires_at).where(_c.id == param("task"), _c.lease_id == param("lease")))


def grant(tx: Transaction, agent: Caller, task: Task, wanted: ClaimRequest) -> tuple[Lease, str]:
    """Lease a task that was offered to the agent. Also return the task token."""
    token = tokens.mint("task")
    lease = Lease(
        id=new_id("lse"),
        workspace_id=task.workspace_id,
        task_id=task.id,
        conversation_id=task.conversation_id,
        agent_id=agent.principal_id,
        agent=agent.name,
        token_hash=tokens.fingerprint(token),
        seconds=wanted.lease,
        requires=wanted.requires,
        claimed_at=tx.now,
        deadline=tx.now + task.time_limit,
    )
    leases.insert(tx, lease)
    if task.conversation_id:
        tx.wake(CLAIMED)
    move(
        tx,
        task,
        "claim",
        lease_id=lease.id,
        lease_expires_at=_renewed(tx, lease),
        claims=task.claims + 1,
        attempt=task.failures + 1,
        started_at=task.started_at or tx.now,
        read_through=task.newest,
        edited=task.edited if task.under_way else [],  # Its steps were done for the words before the edit.
    )
    return lease, token


def held_by(tx: Transaction, workspace_id: str, agent: str) -> list[Task]:
    return tx.all(_HELD_BY, workspace=workspace_id, agent=agent)


def authenticate(tx: Transaction, token_hash: str) -> Caller | None:
    """Recognise a task token, even if its lease has ended."""
    if (lease := tx.first(_BY_TOKEN, hash=token_hash)) is None:
        return None
    scope = (lease.id, lease.task_id, lease.conversation_id)
    return Caller(lease.workspace_id, "task", lease.agent, lease.agent_id, token_hash, *scope)


def holder_of(agent: Caller, claim: Claim) -> Caller:
    """The caller that a claim's token stands for."""
    return agent.as_task(tokens.fingerprint(claim.token), claim.lease, claim.task.id, claim.task.conversation)


def require_alive(tx: Transaction, caller: Caller) -> None:
    """For reads. A write calls `require_lease`."""
    if (tx.scalar(_EXPIRY, task=caller.task_id, lease=caller.lease_id) or 0) <= tx.now:
        raise LeaseLost


def require_lease(tx: Transaction, caller: Caller, *, lock: bool = True) -> tuple[Task, Conversation | None]:
    """Lock a task token's task and conversation, if its lease is alive. Without `lock`, it only reads them."""
    assert caller.task_id is not None
    try:
        task, conversation = (table.lock if lock else table.read)(tx, caller.task_id, caller.conversation_id)
    except Missing:
        raise LeaseLost from None
    if not task.is_held_by(caller.lease_id, tx.now):
        raise LeaseLost
    return task, conversation


def lock_held(tx: Transaction, caller: Caller, token_hashes: list[str]) -> dict[str, Held]:
    """Lock the tasks of the caller's leases, alive or not, by their tokens' hashes. Another agent's are left out."""
    places: list[tuple[Any, ...]]
    if caller.task_id:
        places = [(caller.lease_id, caller.task_id, caller.conversation_id)]
    else:
        places = tx.tuples(_BY_TOKENS, hashes=packed(token_hashes), agent=caller.principal_id)
    locking = table.lock_all_later(tx, {task_id: conversation_id for _, task_id, conversation_id in places})
    # A lease changes only under its task's lock, so it is read after that.
    found, locked = leases.get_all(tx, [lease_id for lease_id, _, _ in places]), locking()
    return {lease.token_hash: Held(lease, *locked.get(lease.task_id, (None, None))) for lease in found}


def renew(tx: Transaction, task: Task) -> None:
    tasks.update(tx, task, lease_expires_at=_renewed(tx, leases.must_get(tx, task.lease_id)))


def close(tx: Transaction, lease: Lease, call: str, task: Task) -> None:
    """Remember what the call that ended the lease answered."""
    leases.update(tx, lease, ended_by=call, answer=dict(zip(_IN_AN_ANSWER, _answer_from(task), strict=True)))


def ended_by(tx: Transaction, caller: Caller) -> str | None:
    lease = leases.get(tx, caller.lease_id) if caller.lease_id else None
    return lease.ended_by if lease else None


def first_answer(tx: Transaction, caller: Caller, call: str) -> Task:
    if (answer := answer_of(leases.get(tx, caller.lease_id), tasks.get(tx, caller.task_id), call)) is None:
        raise LeaseLost
    return answer


def answer_of(lease: Lease | None, task: Task | None, call: str) -> Task | None:
    """The task as this call first answered it, if this call ended the lease."""
    if not (lease and task) or lease.ended_by != call or lease.answer is None:
        return None
    return replace(task, **lease.answer)


def _renewed(tx: Transaction, lease: Lease) -> float:
    return min(tx.now + lease.seconds, lease.deadline)
