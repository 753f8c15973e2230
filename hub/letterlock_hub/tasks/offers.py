"""Which tasks a claim gets: those of the highest priority first, and among them those that have been due longest.

A claim steps down the priorities that are in use, and reads one index entry of each until a task is due. So it never
passes over a job that is set for later, blocked by a lock, or of another title.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain
from math import inf
from typing import Any, NamedTuple

import sqlalchemy as sa

from letterlock_client.models import ClaimRequest
from letterlock_client.models.identity import HIGHEST_PRIORITY
from letterlock_hub.identity import principals
from letterlock_hub.identity.caller import Caller
from letterlock_hub.store import NOW, Query, Statement, Transaction, as_indexed, is_in, param
from letterlock_hub.store.planning import in_index_order
from letterlock_hub.tasks import dependencies, lifecycle, undo
from letterlock_hub.tasks.table import IS_READY, IS_READY_JOB, Task, tasks

BACKLOG_SECONDS = 5.0
CLAIMS_IN_A_TURN = 4

_FIRST_CHANNEL = "!"  # Just past the empty id that jobs have.
_ABOVE_ALL = HIGHEST_PRIORITY + 1


@dataclass
class RoundRobin:
    """Gives every few claims of a backlog to the next channel, so that a flood on one starves no other.

    Jobs count as one channel. It is kept in memory only, and losing it does no harm.
    """

    first: str = ""
    claims: int = 0

    def turns_among(self, claims: int) -> int:
        turns, self.claims = divmod(self.claims + claims, CLAIMS_IN_A_TURN)
        return turns


class _Head(NamedTuple):
    """The soonest of the tasks that have one priority and, if titles are asked for, one title."""

    due_at: float
    priority: int
    title: str | None
    is_undo: int


def offered(
    tx: Transaction, agent: Caller, wanted: ClaimRequest, round_robin: RoundRobin | None, limit: int
) -> list[Task]:
    """Up to `limit` tasks that the agent may start now, locked, in the order in which it should."""
    while True:
        with in_index_order(tx):
            found = _in_order(tx, agent, wanted.titles or (), limit)
            if len(found) == limit and round_robin and not wanted.titles:
                found = _with_turns(tx, agent, round_robin, found)[:limit]
        # A job that ran or waited while a dependency was retried has come back ready, and must not get a null result.
        if not (held_up := [task for task in found if lifecycle.is_held_up(tx, task)]):
            return found
        for task in held_up:
            dependencies.recompute_state(tx, task)


def seconds_until_due(tx: Transaction, agent: Caller, wanted: ClaimRequest) -> float:
    with in_index_order(tx):
        heads = _heads(tx, agent, wanted.titles or (), _ABOVE_ALL)
    return min((head.due_at for head in heads), default=inf) - tx.now


def _in_order(tx: Transaction, agent: Caller, titles: Sequence[str], limit: int) -> list[Task]:
    scope = _scope(tx, agent)
    lowest = None if titles else tx.later(_LOWEST, below=_ABOVE_ALL, **scope)
    found = [] if titles else tx.all(_TOP, below=_ABOVE_ALL, limit=limit, **scope)
    if lowest and lowest() == [(task.priority,) for task in found[:1]]:  # As for most claims, there is no other level.
        return found
    below, query = found[0].priority if found else _ABOVE_ALL, _OF_TITLE if titles else _OF_PRIORITY
    while len(found) < limit and (due := [each for each in _heads(tx, agent, titles, below) if each.due_at <= tx.now]):
        below, room = max(head.priority for head in due), limit - len(found)
        level: list[Task] = []
        for head in sorted(each for each in due if each.priority == below):
            if len(level) < room or head.due_at < level[-1].due_at:
                level += tx.all(query, limit=room, **head._asdict(), **scope)
                level = sorted(level, key=lambda task: (task.due_at, task.id))[:room]
        found += level
    return found


def _heads(tx: Transaction, agent: Caller, titles: Sequence[str], below: int) -> list[_Head]:
    """For each title, its priorities down to the first at which a task is due."""
    # Whoever does a job knows how to take it back, so a title stands for its undo tasks too.
    pairs = [(title, undo.title_for(title)) for title in dict.fromkeys(titles)]
    named = {f"title_{number}": title for number, title in enumerate(chain.from_iterable(pairs))}
    rows = tx.tuples(_heads_of(len(named)), below=below, **named, **_scope(tx, agent))
    return [_Head(*row) for row in rows if row[0] is not None]


def _with_turns(tx: Transaction, agent: Caller, round_robin: RoundRobin, found: list[Task]) -> list[Task]:
    """A turn never goes against a priority, except to the conversations of an agent that has set none for them."""
    top, long_ago, scope = found[0].priority, tx.now - BACKLOG_SECONDS, _scope(tx, agent)
    if not ((found[0].due_at < long_ago or top > 0) and (turns := round_robin.turns_among(len(found)))):
        return found

    def of_channels(first: str) -> list[Task]:
        waiting = tx.all(_OF_LATER_CHANNELS, first=first, limit=turns, **scope)
        if not waiting or waiting[0].priority == top:
            return waiting
        is_ranked = principals.priority_of(tx, agent.workspace_id, agent.name) is not None
        return [] if is_ranked else [task for task in waiting if task.due_at < long_ago]

    chosen = of_channels(round_robin.first) if round_robin.first else []
    if not chosen and any(task.conversation_id for task in found):
        soonest = tx.first(_SOONEST_JOB, **scope)  # Or looking for a job might read a whole flood of mail.
        chosen = tx.all(_JOBS, priority=top, limit=turns, **scope) if soonest and soonest.due_at <= tx.now else []
    chosen = chosen or of_channels(_FIRST_CHANNEL)
    round_robin.first = f"{chosen[-1].channel_id}!" if chosen else ""  # Just past that channel's id.
    known = {task.id for task in found}
    return [*(task for task in chosen if task.id not in known), *found]


def _scope(tx: Transaction, agent: Caller) -> dict[str, Any]:
    return {"workspace": agent.workspace_id, "agent": agent.name, "now": tx.now}


def _is_ready(c: Any, title: Any = None) -> sa.ColumnElement[bool]:
    if title is None:
        return _of_agent(c) & as_indexed(IS_READY)
    return sa.and_(_of_agent(c), c.title == title, as_indexed(IS_READY_JOB))


def _of_agent(c: Any) -> sa.ColumnElement[bool]:
    return sa.and_(c.workspace_id == param("workspace"), c.agent == param("agent"))


def _in_time(c: Any) -> sa.ColumnElement[bool]:
    return sa.or_(c.expires_at.is_(None), c.started_at.is_not(None), c.expires_at > NOW)


def _may_start(c: Any, title: Any = None, is_undo: Any = None) -> sa.ColumnElement[bool]:
    if title is None:
        return sa.and_(_is_ready(c), _in_time(c))
    # The undo of a conversation's task has a customer's subject in its title, and so is neither of the two kinds.
    undone = tasks.sql.alias()
    conversation = sa.select(undone.c.conversation_id).where(undone.c.id == c.undoes_id).scalar_subquery()
    kind = sa.case((c.undoes_id.is_(None), _number(0)), (conversation.is_(None), _number(1)))
    return sa.and_(_is_ready(c, title), _in_time(c), kind == is_undo)


def _number(value: int) -> sa.ColumnElement[int]:
    return sa.literal_column(str(value))


def _soonest(levels: sa.CTE, titles: int) -> sa.ScalarSelect[Any]:
    c = tasks.sql.alias().c
    may_start = _may_start(c, levels.c.title, levels.c.is_undo) if titles else _may_start(c)
    times = sa.select(c.due_at).where(may_start, c.priority == levels.c.priority).order_by(c.due_at)
    return times.limit(_number(1)).correlate(levels).scalar_subquery()


def _levels(titles: int) -> sa.CTE:
    """The walk down each title's priorities. It ends at the first where a task is due, or else with a null."""

    def step(of: sa.FromClause, below: sa.ColumnElement[Any]) -> sa.Select[Any]:
        c = tasks.sql.alias().c
        lower = sa.select(c.priority).where(_is_ready(c, of.c.title if titles else None), c.priority < below)
        highest = lower.order_by(c.priority.desc()).limit(_number(1)).correlate(of).scalar_subquery()
        return sa.select(of.c.title, of.c.is_undo, highest.label("priority"))

    names = [sa.cast(param(f"title_{number}"), sa.Text) for number in range(titles)] or [sa.cast(sa.null(), sa.Text)]
    rows = (sa.select(name.label("title"), _number(at % 2).label("is_undo")) for at, name in enumerate(names))
    levels = step(sa.union_all(*rows).subquery("wanted"), param("below")).cte("levels", recursive=True)
    nothing_due = levels.c.priority.is_not(None) & (sa.func.coalesce(_soonest(levels, titles), NOW + _number(1)) > NOW)
    return levels.union_all(step(levels, levels.c.priority).where(nothing_due))


@cache
def _heads_of(titles: int) -> Statement:
    levels = _levels(titles)
    heads = sa.select(_soonest(levels, titles), levels.c.priority, levels.c.title, levels.c.is_undo)
    return Statement(heads.where(levels.c.priority.is_not(None)))


def _due(*where: sa.ColumnElement[bool], by: Sequence[sa.ColumnElement[Any]] = ()) -> Query[Task]:
    order = [*by, _c.due_at, _c.id]
    return tasks.query(*where, _c.due_at <= NOW, order_by=order, limit=param("limit"), lock=True, skip_locked=True)


_c = tasks.c
_TOP = _due(_may_start(_c), _c.priority == sa.select(sa.func.min(_levels(0).c.priority)).scalar_subquery())
_LOWEST = Statement(
    sa.select(_c.priority).where(_is_ready(_c), _c.priority < param("below")).order_by(_c.priority).limit(_number(1))
)
_OF_PRIORITY = _due(_may_start(_c), _c.priority == param("priority"))
_OF_TITLE = _due(_may_start(_c, param("title"), param("is_undo")), _c.priority == param("priority"))
_BY_CHANNEL = (_of_agent(_c), is_in(_c.state, "ready"), _in_time(_c))
_OF_LATER_CHANNELS = _due(*_BY_CHANNEL, _c.channel_id >= param("first"), by=[_c.channel_id])
_SOONEST_JOB = tasks.query(*_BY_CHANNEL, _c.channel_id <= "", order_by=[_c.channel_id, _c.due_at], limit=1)
_JOBS = _due(*_BY_CHANNEL, _c.channel_id == "", _c.priority == param("priority"))
