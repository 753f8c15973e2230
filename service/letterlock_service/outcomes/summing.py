"""Add up a period from the stored summaries, and keep those up with the ledger.

No job or mail does anything for them. A period takes only the summaries that lie within it and that no event has
outdated, and counts all other rows afresh. So its figures are exact, however far behind the summaries are.
"""

import asyncio
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import inf
from typing import NamedTuple

import sqlalchemy as sa
from pydantic_core import from_json

from letterlock_hub import ledger
from letterlock_hub.identity import workspaces
from letterlock_hub.store import Statement, Store, Transaction, param
from letterlock_hub.summaries import Cursor, Kind, Summary, cursors, summaries
from letterlock_service.outcomes import counting, staleness
from letterlock_service.outcomes.counting import KINDS, PAST_EVERY_ID, Span
from letterlock_service.outcomes.tally import Tallies
from letterlock_service.runtime.gate_indexer import REST_WHEN_BUSY

ROWS_IN_ONE = 250
SUMMARIES_IN_ONE = 40
MADE_AT_ONCE = 8
PASS_SECONDS = 15.0
"""Most tasks end within this, and so are counted only once."""

_c = summaries.c
_OF_A_LEVEL = (_c.workspace_id == param("workspace"), _c.kind == param("kind"), _c.level == param("level"))
_BETWEEN = (*_OF_A_LEVEL, _c.last_id > param("after"), _c.last_id <= param("last"))
_IS_INSIDE = (_c.earliest >= param("since")) & (_c.latest <= param("until"))
_HEAD = (_c.after_id, _c.last_id, _c.is_stale)
_HEADS = Statement(sa.select(*_HEAD).where(*_BETWEEN).order_by(_c.last_id))
_WHOLE = Statement(
    sa.select(*_HEAD, _c.earliest, _c.latest, *(sa.case((_IS_INSIDE, each)) for each in (_c.groups, _c.waits)))
    .where(*_BETWEEN)
    .order_by(_c.last_id)
)
_MARK_STALE = Statement(
    sa.update(summaries.sql)
    .where(*(_c[name] == param(f"its_{name}") for name in ("workspace_id", "kind", "level", "last_id")))
    .values(is_stale=sa.true())
)
_FORGET = [Statement(sa.delete(each.sql).where(each.c.workspace_id == param("id"))) for each in (summaries, cursors)]
_CURSORS = cursors.query()


class _Head(NamedTuple):
    kind: Kind
    level: int
    after_id: str
    last_id: str
    is_stale: bool


@dataclass
class _Change:
    cursor: Cursor
    stale: list[_Head]
    made: list[Summary]


def of_period(tx: Transaction, workspace_id: str, kinds: list[Kind], since: float, until: float) -> Tallies:
    cursor, tallies = cursors.get(tx, workspace_id), Tallies()
    outdated = staleness.since(tx, workspace_id, cursor.position) if cursor else []
    for kind in kinds:
        _add(tx, tallies, Span(workspace_id, kind, "", PAST_EVERY_ID, since, until), 1, outdated)
    return tallies


def conversation_counts(tx: Transaction, workspace_id: str) -> list[tuple[str | None, str, int]]:
    """By the channel's id and the agent."""
    found = of_period(tx, workspace_id, ["conversations"], -inf, inf)
    return [(channel_id, agent, each.counts[-1]) for (_, agent, channel_id), each in found.items()]


def _add(tx: Transaction, tallies: Tallies, span: Span, level: int, outdated: list[str]) -> list[float]:
    """Return times, among which are the earliest and the latest of the rows that were added."""
    if level < 0:
        return counting.add(tx, tallies, span)
    times, reached = list[float](), span.after
    for after, last, is_stale, earliest, latest, groups, waits in tx.tuples(_WHOLE, **span._asdict(), level=level):
        is_valid = not (is_stale or _holds_any(span.kind, after, last, outdated))
        if is_valid and groups is not None:
            tallies.add_stored(from_json(groups), waits)
            times += (earliest, latest)
        elif not is_valid or (latest >= span.since and earliest <= span.until):
            times += _add(tx, tallies, span._replace(after=after, last=last), level - 1, outdated)
        reached = last
    if reached != span.last:
        times += _add(tx, tallies, span._replace(after=reached), level - 1, outdated)
    return times


def _holds_any(kind: Kind, after: str, last: str, ids: list[str]) -> bool:
    return bisect_right(ids, after or KINDS[kind].prefix) < bisect_right(ids, last)


async def run(store: Store) -> None:
    while True:
        await asyncio.sleep(PASS_SECONDS)
        await catch_up(store, rest=REST_WHEN_BUSY)


async def catch_up(store: Store, rest: float = 0) -> None:
    """While new events keep coming, it rests `rest` times as long as it works."""
    clock = asyncio.get_running_loop().time
    live, gone = await store.read(_workspaces)
    for workspace_id in gone:
        await store.write(_forget, workspace_id)
    for workspace_id, head in live.items():
        began = clock()
        while change := await store.read(_next_change, workspace_id, head):
            if not await store.write(_apply, change):
                break
            if rest and await store.read(ledger.has_unsequenced):
                await asyncio.sleep((clock() - began) * rest)
            began = clock()


def _workspaces(tx: Transaction) -> tuple[dict[str, int], list[str]]:
    live = {each: ledger.latest_position(tx, each) for each in workspaces.live_ids(tx)}
    return live, [each.workspace_id for each in tx.all(_CURSORS) if each.workspace_id not in live]


def _forget(tx: Transaction, workspace_id: str) -> None:
    for statement in _FORGET:
        tx.run(statement, id=workspace_id)


def _next_change(tx: Transaction, workspace_id: str, head: int) -> _Change | None:
    """First follow the ledger as far as `head`, and then make what is stale or missing."""
    cursor = cursors.get(tx, workspace_id) or Cursor(workspace_id, ledger.latest_position(tx, workspace_id), 0)
    if cursor.position < head:
        position, ids = staleness.following(tx, workspace_id, cursor.position)
        heads = (each for kind in KINDS for level in (0, 1) for each in _heads(tx, workspace_id, kind, level))
        stale = [each for each in heads if _holds_any(each.kind, each.after_id, each.last_id, ids)]
        return _Change(replace(cursor, position=position), stale, [])
    for level in (0, 1):  # One of the second level is made only from summaries that are stored and not stale.
        due = (each for kind in KINDS for each in _due(tx, workspace_id, kind, level))
        if made := [_made(tx, workspace_id, each) for _, each in zip(range(MADE_AT_ONCE), due, strict=False)]:
            return _Change(cursor, [], made)
    return None


def _heads(tx: Transaction, workspace_id: str, kind: Kind, level: int, after: str = "") -> list[_Head]:
    rows = tx.tuples(_HEADS, workspace=workspace_id, kind=kind, level=level, after=after, last=PAST_EVERY_ID)
    return [_Head(kind, level, *row) for row in rows]


def _due(tx: Transaction, workspace_id: str, kind: Kind, level: int) -> Iterator[_Head]:
    heads = _heads(tx, workspace_id, kind, level)
    yield from (each for each in heads if each.is_stale)
    after = heads[-1].last_id if heads else ""
    if level:
        for each in _heads(tx, workspace_id, kind, 0, after)[SUMMARIES_IN_ONE - 1 :: SUMMARIES_IN_ONE]:
            yield _Head(kind, level, after, after := each.last_id, True)
    else:
        while last := counting.nth_after(tx, workspace_id, kind, after, ROWS_IN_ONE):
            yield _Head(kind, level, after, after := last, True)


def _made(tx: Transaction, workspace_id: str, head: _Head) -> Summary:
    tallies, span = Tallies(), Span(workspace_id, head.kind, head.after_id, head.last_id, -inf, inf)
    times = [each for each in _add(tx, tallies, span, head.level - 1, []) if each] or [0]
    place = (workspace_id, head.kind, head.level, head.last_id, head.after_id)
    return Summary(*place, False, min(times), max(times), *tallies.stored())


def _apply(tx: Transaction, change: _Change) -> bool:
    """Return False instead if another node has changed the summaries since they were read."""
    tx.exclude_others("summaries")
    cursor = cursors.get(tx, change.cursor.workspace_id) or cursors.insert(tx, replace(change.cursor, changes=0))
    if cursor.changes != change.cursor.changes:
        return False
    cursors.update(tx, cursor, position=change.cursor.position, changes=cursor.changes + 1)
    for each in change.stale:
        key = {"its_kind": each.kind, "its_level": each.level, "its_last_id": each.last_id}
        tx.run(_MARK_STALE, its_workspace_id=cursor.workspace_id, **key)
    for summary in change.made:
        summaries.delete(tx, summary)
        summaries.insert(tx, summary)
    return True
