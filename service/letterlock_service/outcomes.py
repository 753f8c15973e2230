"""How tasks and sends turned out, counted afresh from their rows each time."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from itertools import islice
from math import ceil
from statistics import median
from typing import Any

import sqlalchemy as sa

from letterlock_client import models as wire
from letterlock_client.units import DAY
from letterlock_hub.conversations.messages import messages
from letterlock_hub.conversations.table import conversations
from letterlock_hub.errors import Invalid
from letterlock_hub.identity.caller import OPERATORS, Caller
from letterlock_hub.store import Statement, Table, Transaction, is_in, param
from letterlock_hub.store.sets import among, packed
from letterlock_hub.tasks import usage
from letterlock_hub.tasks.checks import checks
from letterlock_hub.tasks.table import IS_UNPROMPTED, tasks
from letterlock_outbox.actions.table import BY_A_PERSON, IS_A_MESSAGE, actions
from letterlock_outbox.calls.table import calls
from letterlock_service.roles import requires
from letterlock_service.runtime.hub import Call

DEFAULT_DAYS = 30
MOST_COUNTED = 100_000
READ_AT_ONCE = 1000
MOST_MODELS = 50
_USED = ("cost", "input_tokens", "output_tokens")

_t, _a, _m, _v = tasks.c, actions.c, messages.c, conversations.c
_OWN = (_a.task_id == _t.id) & _a.notice.is_(None)
_WENT_OUT = _a.sent_at.is_not(None) & ~is_in(_a.state, "failed")
_ELSEWHERE = is_in(_t.reason, "answered_elsewhere") | _t.overtaken
_AFTER_IT = (_m.conversation_id == _t.conversation_id, _m.position > _t.newest, is_in(_m.direction, "out"))
_PERSON_REPLIED_AT = (
    sa.select(_m.provider_time).where(*_AFTER_IT, is_in(_m.kind, "human")).order_by(_m.position).limit(1)
).scalar_subquery()


def _newest_first(table: Table[Any], *columns: Any, only: sa.ColumnElement[bool] | None = None) -> Statement:
    c = table.c
    return Statement(
        sa.select(c.id, c.created_at, *columns)
        .where(c.workspace_id == param("workspace"), c.id < param("before"), c.created_at <= param("until"))
        .where(*([] if only is None else [only]))
        .order_by(c.id.desc())
        .limit(READ_AT_ONCE)
    )


_TASKS = _newest_first(
    tasks,
    _t.agent,
    sa.select(_v.channel).where(_v.id == _t.conversation_id).scalar_subquery(),
    sa.select(sa.func.min(_a.sent_at)).where(_OWN, _WENT_OUT).scalar_subquery(),
    sa.case((_ELSEWHERE, _PERSON_REPLIED_AT)),
    sa.exists().where(_OWN, _WENT_OUT, ~_a.interim, _a.position > _t.newest),
    sa.or_(
        _t.was_escalated,
        _ELSEWHERE,
        is_in(_t.state, "failed"),
        sa.exists().where(_OWN, _a.was_held | is_in(_a.state, "held")),
    ),
    sa.or_(
        _t.attempt > 1,
        _t.round > 1,
        sa.exists().where(_OWN, _a.edited_by_person | is_in(_a.reason, "rejected")),
        sa.exists().where(checks.c.task_id == _t.id, ~checks.c.passed),
    ),
    sa.case((IS_UNPROMPTED, "scheduled"), else_=_t.reason),
    _t.id,
    *(part for name in _USED for part in usage.summed(name)),
)
_SENDS = _newest_first(
    actions,
    sa.case(
        (
            BY_A_PERSON | _a.notice.is_not(None),
            sa.select(_v.agent).where(_v.id == _a.conversation_id).scalar_subquery(),
        ),
        else_=sa.func.substr(_a.author, sa.literal_column(str(len("agent:") + 1))),
    ),
    _a.channel,
    _a.state,
    _a.operation,
    _a.tries,
    only=IS_A_MESSAGE,
)

_c = calls.c
_BY_MODEL = Statement(
    sa.select(
        _c.model,
        sa.func.count(),
        sa.func.count().filter(_c.estimated),
        *(usage.total_of(_c[name]) for name in _USED),
    )
    .where(among(_c.task_id, "ids"), _c.input_tokens.is_not(None), _c.finished_at.is_not(None))
    .group_by(_c.model)
)


@dataclass
class _Tally:
    tasks: int = 0
    asked: int = 0
    answered: int = 0
    needed_person: int = 0
    reworked: int = 0
    sends: int = 0
    failed_sends: int = 0
    cost: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    waits: list[float] = field(default_factory=list)

    def figures(self) -> dict[str, Any]:
        waits = sorted(self.waits)
        return vars(self) | {
            "answered_share": self.answered / self.asked if self.asked else None,
            "needed_person_share": self.needed_person / self.tasks if self.tasks else None,
            "reworked_share": self.reworked / self.tasks if self.tasks else None,
            "first_reply_median": round(median(waits), 3) if waits else None,
            "first_reply_p90": round(waits[ceil(len(waits) * 0.9) - 1], 3) if waits else None,
            "cost": self.cost and round(self.cost, 6),
        }


@requires(OPERATORS)
async def count(call: Call, wanted: wire.OutcomeFilter) -> wire.Outcomes:
    async with call.hub.long_read:
        return await call.read(_count_all, wanted)


def _count_all(tx: Transaction, caller: Caller, wanted: wire.OutcomeFilter) -> wire.Outcomes:
    until = wanted.until.timestamp() if wanted.until else tx.now
    since = wanted.since.timestamp() if wanted.since else until - DEFAULT_DAYS * DAY
    if since > until:
        raise Invalid(("since", "must not be after `until`, which is now unless it is given"))
    made = [list(islice(_rows(tx, each, caller, since, until), MOST_COUNTED)) for each in (_TASKS, _SENDS)]
    since = max([since, *(rows[-1][0] for rows in made if len(rows) == MOST_COUNTED)])
    total = _Tally()
    agents, channels = defaultdict[str, _Tally](_Tally), defaultdict[str, _Tally](_Tally)
    days = defaultdict[date, _Tally](_Tally)

    def tallies(at: float, agent: str, channel: str | None) -> list[_Tally]:
        if at < since or wanted.agent not in (None, agent) or wanted.channel not in (None, channel):
            return []
        day = datetime.fromtimestamp(at, UTC).date()
        return [total, agents[agent], days[day], *([channels[channel]] if channel else [])]

    users: list[str] = []
    for at, agent, channel, replied_at, person_replied_at, *rest in made[0]:
        is_answered, needed_person, is_reworked, why, task_id, *parts = rest
        if any(
            part is not None for part in parts
        ):  # A task that was merged into another has been paid for all the same.
            for tally in (its := tallies(at, agent, channel)):
                for name, of_runs, of_no_run in zip(_USED, parts[::2], parts[1::2], strict=True):
                    setattr(tally, name, usage.sum_of(getattr(tally, name), of_runs, of_no_run))
            users += [task_id] if its else []
        first = min((each for each in (replied_at, person_replied_at) if each is not None), default=None)
        for tally in tallies(at, agent, channel) if why != "merged" else ():
            tally.tasks += 1
            if why != "scheduled":  # Nobody asked it anything, or waited for it.
                tally.asked += channel is not None and (why != "stopped" or bool(is_answered))
                tally.answered += bool(is_answered or person_replied_at is not None)
                tally.waits += [] if first is None else [max(0, first - at)]
            tally.needed_person += bool(needed_person)
            tally.reworked += bool(is_reworked)
    for at, agent, channel, state, operation, tries in made[1]:
        is_send = operation == "send" and state not in ("held", "cancelled") and (state != "queued" or tries > 0)
        for tally in tallies(at, agent, channel) if is_send else ():
            tally.sends += 1
            tally.failed_sends += state == "failed"
    return wire.Outcomes.model_validate(
        {
            "since": datetime.fromtimestamp(since, UTC),
            "until": datetime.fromtimestamp(until, UTC),
            "total": total.figures(),
            "agents": [{"name": name, **agents[name].figures()} for name in sorted(agents)],
            "channels": [{"name": name, **channels[name].figures()} for name in sorted(channels)],
            "models": _models(tx, users),
            "days": [{"day": day, **days[day].figures()} for day in sorted(days)],
        }
    )


def _models(tx: Transaction, task_ids: list[str]) -> list[dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {}
    for start in range(0, len(task_ids), READ_AT_ONCE):
        for model, *figures in tx.tuples(_BY_MODEL, ids=packed(task_ids[start : start + READ_AT_ONCE])):
            sums = found.setdefault(name := model or "unnamed", {"name": name})
            for each, figure in zip(("calls", "estimated_calls", *_USED), figures, strict=True):
                sums[each] = usage.sum_of(sums.get(each), figure)
    return sorted(found.values(), key=lambda each: (-(each["cost"] or 0), -each["calls"], each["name"]))[:MOST_MODELS]


def _rows(tx: Transaction, statement: Statement, caller: Caller, since: float, until: float) -> Iterator[list[Any]]:
    """Ids sort by time, so the period needs no index of its own, which every mail would pay for."""
    before = "~"
    while rows := tx.tuples(statement, workspace=caller.workspace_id, before=before, until=until):
        yield from (list(row[1:]) for row in rows if row[1] >= since)
        before, oldest = rows[-1][:2]
        if oldest < since:
            return
