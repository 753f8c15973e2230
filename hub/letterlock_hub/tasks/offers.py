"""Which tasks a claim gets."""

from dataclasses import dataclass
from math import inf

import sqlalchemy as sa

from letterlock_client.models import ClaimRequest
from letterlock_hub.identity.caller import Caller
from letterlock_hub.store import Statement, Transaction, is_in, param
from letterlock_hub.tasks import dependencies, lifecycle
from letterlock_hub.tasks.table import Task, tasks

BACKLOG_SECONDS = 5.0
CLAIMS_IN_A_TURN = 4


@dataclass
class RoundRobin:
    """Gives every few claims of a backlog to the next channel, so that a flood on one starves no other.

    It is kept in memory only, and losing it does no harm.
    """

    first: str = ""
    claims: int = 0

    def is_due(self) -> bool:
        self.claims += 1
        return self.claims % CLAIMS_IN_A_TURN == 0


_c = tasks.c
_OFFERED = (_c.workspace_id == param("workspace"), _c.agent == param("agent"), is_in(_c.state, "ready"))
_NEXT = tasks.query(
    *_OFFERED, _c.due_at <= param("now"), order_by=[_c.due_at, _c.id], limit=param("limit"), lock=True, skip_locked=True
)
_OF_A_LATER_CHANNEL = tasks.query(
    *_OFFERED,
    _c.channel_id >= param("first"),
    _c.due_at <= param("now"),
    order_by=[_c.channel_id, _c.due_at, _c.id],
    limit=1,
    lock=True,
    skip_locked=True,
)
_NEXT_DUE = Statement(sa.select(sa.func.min(_c.due_at)).where(*_OFFERED))


def offered(
    tx: Transaction, agent: Caller, wanted: ClaimRequest, round_robin: RoundRobin | None, limit: int
) -> list[Task]:
    """Up to `limit` tasks that the agent may start now, locked, in the order in which it should."""
    while True:
        found = _next(tx, agent, round_robin, limit)
        # A job that ran or waited while a dependency was retried has come back ready, and must not get a null result.
        if not (held_up := [task for task in found if lifecycle.is_held_up(tx, task)]):
            return found
        for task in held_up:
            dependencies.recompute_state(tx, task)


def seconds_until_due(tx: Transaction, agent: Caller, wanted: ClaimRequest) -> float:
    due = tx.scalar(_NEXT_DUE, workspace=agent.workspace_id, agent=agent.name)
    return inf if due is None else due - tx.now


def _next(tx: Transaction, agent: Caller, round_robin: RoundRobin | None, limit: int) -> list[Task]:
    offered = {"workspace": agent.workspace_id, "agent": agent.name, "now": tx.now}
    found = tx.all(_NEXT, limit=limit, **offered)
    if found and round_robin and found[0].due_at < tx.now - BACKLOG_SECONDS and round_robin.is_due():
        later = tx.first(_OF_A_LATER_CHANNEL, first=round_robin.first, **offered)
        task = later or tx.first(_OF_A_LATER_CHANNEL, first="", **offered) or found[0]
        round_robin.first = f"{task.channel_id}!"  # Just past this channel's id.
        return [task, *(each for each in found if each.id != task.id)][:limit]
    return found
