"""What each task, send and conversation counts for, from its rows."""

from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import sqlalchemy as sa

from letterlock_client.units import DAY
from letterlock_hub.conversations.messages import messages
from letterlock_hub.conversations.table import NO_AGENT, conversations
from letterlock_hub.store import Statement, Table, Transaction, is_in, param
from letterlock_hub.store.planning import in_index_order
from letterlock_hub.store.sets import among, packed
from letterlock_hub.summaries import Kind
from letterlock_hub.tasks import usage
from letterlock_hub.tasks.checks import checks
from letterlock_hub.tasks.table import IS_UNPROMPTED, tasks
from letterlock_outbox.actions.table import BY_A_PERSON, IS_A_MESSAGE, actions
from letterlock_outbox.calls.table import calls
from letterlock_service.outcomes.tally import USED, Group, Tallies, Tally

READ_AT_ONCE = 1000
PAST_EVERY_ID = "~"

Rows = list[tuple[Any, ...]]


class Span(NamedTuple):
    """The rows whose ids follow `after`, through `last`, and that were made in a period."""

    workspace: str
    kind: Kind
    after: str
    last: str
    since: float
    until: float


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
        .where(c.workspace_id == param("workspace"), c.id > param("after"), c.id < param("before"))
        .where(c.created_at <= param("until"), *([] if only is None else [only]))
        .order_by(c.id.desc())
        .limit(param("most"))
    )


def _nth_after(table: Table[Any]) -> Statement:
    later = sa.select(table.c.id).where(table.c.workspace_id == param("workspace"), table.c.id > param("after"))
    return Statement(later.order_by(table.c.id).limit(1).offset(param("skipped")))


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
    usage.MAY_HAVE_ANY,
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
_CONVERSATIONS = _newest_first(conversations, _v.agent, _v.channel_id, only=_v.agent != NO_AGENT)

_c = calls.c
_USED_BY = Statement(
    sa.select(_t.id, *(part for name in USED for part in usage.summed(name))).where(among(_t.id, "ids"))
)
_BY_MODEL = Statement(
    sa.select(
        _c.task_id,
        _c.model,
        sa.func.count(),
        sa.func.count().filter(_c.estimated),
        *(usage.total_of(_c[name]) for name in USED),
    )
    .where(among(_c.task_id, "ids"), _c.input_tokens.is_not(None), _c.finished_at.is_not(None))
    .group_by(_c.task_id, _c.model)
)


def _add_tasks(tx: Transaction, tallies: Tallies, rows: Rows) -> None:
    counts, waits = defaultdict[Group, Rows](list), defaultdict[Group, list[int]](list)
    users: dict[str, Group] = {}
    for task_id, at, agent, channel, replied_at, person_at, is_answered, needed, reworked, why, may_have_used in rows:
        group = (int(at // DAY), agent, channel)
        if may_have_used:  # A task that was merged into another has been paid for all the same.
            users[task_id] = group
        if why == "merged":
            continue
        is_asked = answered = False
        if why != "scheduled":  # Nobody asked it anything, or waited for it.
            is_asked = channel is not None and (why != "stopped" or bool(is_answered))
            answered = bool(is_answered or person_at is not None)
            if replied_at is not None or person_at is not None:
                first = min(each for each in (replied_at, person_at) if each is not None)
                waits[group].append(round(max(0, first - at) * 1000))
        counts[group].append((1, is_asked, answered, bool(needed), bool(reworked), 0, 0, 0))
    for group, each in counts.items():
        runs = [sorted(waits[group])] if group in waits else []
        tallies[group].add(Tally([*map(sum, zip(*each, strict=True))], waits=[*runs]))
    for task_id, *parts in tx.tuples(_USED_BY, ids=packed(users)) if users else ():
        if parts.count(None) < len(parts):
            tallies[users[task_id]].add(Tally(used=[*map(usage.sum_of, parts[::2], parts[1::2])]))
    for task_id, model, *figures in tx.tuples(_BY_MODEL, ids=packed(users)) if users else ():
        tallies[users[task_id]].add(Tally(models={model or "unnamed": figures}))


def _add_sends(_: Transaction, tallies: Tallies, rows: Rows) -> None:
    failed = defaultdict[Group, list[bool]](list)
    for _id, at, agent, channel, state, operation, tries in rows:
        if operation == "send" and state not in ("held", "cancelled") and (state != "queued" or tries > 0):
            failed[int(at // DAY), agent, channel].append(state == "failed")
    for group, each in failed.items():
        tallies[group].add(Tally((0, 0, 0, 0, 0, len(each), sum(each), 0)))


def _add_conversations(_: Transaction, tallies: Tallies, rows: Rows) -> None:
    for (agent, channel_id), count in Counter(row[2:] for row in rows).items():
        tallies[0, agent, channel_id].add(Tally((0, 0, 0, 0, 0, 0, 0, count)))


class _Counted(NamedTuple):
    prefix: str
    """Of its ids."""
    rows: Statement
    nth_after: Statement
    add: Callable[[Transaction, Tallies, Rows], None]


KINDS: dict[Kind, _Counted] = {
    "tasks": _Counted("tsk_", _TASKS, _nth_after(tasks), _add_tasks),
    "sends": _Counted("act_", _SENDS, _nth_after(actions), _add_sends),
    "conversations": _Counted("cnv_", _CONVERSATIONS, _nth_after(conversations), _add_conversations),
}


def nth_after(tx: Transaction, workspace_id: str, kind: Kind, after: str, count: int) -> str | None:
    with in_index_order(tx):
        found: str | None = tx.scalar(KINDS[kind].nth_after, workspace=workspace_id, after=after, skipped=count - 1)
    return found


def add(tx: Transaction, tallies: Tallies, span: Span) -> list[float]:
    """Return times, among which are the earliest and the latest of the rows that were added.

    Ids sort by time, so the period needs no index of its own, which every mail would pay for.
    """
    counted, times, before = KINDS[span.kind], list[float](), f"{span.last} "
    while True:
        with in_index_order(tx):
            rows = tx.tuples(counted.rows, **span._asdict(), before=before, most=READ_AT_ONCE)
        if within := [row for row in rows if row[1] >= span.since]:
            counted.add(tx, tallies, within)
            times += (min(row[1] for row in within), max(row[1] for row in within))
        if len(rows) < READ_AT_ONCE or rows[-1][1] < span.since:
            return times
        before = rows[-1][0]
