"""The attention list: whatever is stuck or failed, derived from state each time it is read.

Only dismissals are stored. One covers a single occurrence, so an item that comes up again is shown again.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa

from letterlock_client import models as wire
from letterlock_client.models import Page, Paging
from letterlock_hub import ledger
from letterlock_hub.errors import Invalid, NotFound
from letterlock_hub.store import Statement, Table, Transaction, paging, param

STUCK_SECONDS = 15 * 60
_TICK = sa.cast(param("tick"), sa.BigInteger)


Group = Literal["decide", "mend", "stuck", "quarantine"]
# Every list has them in this order, so that a flood of strangers' mail buries no decision.
GROUPS = {"decide": "To decide", "mend": "To mend", "stuck": "Failed or stuck", "quarantine": "Not let in"}


@dataclass(frozen=True, eq=False)
class Kind:
    name: str
    group: Group
    title: str
    remedy: str = ""
    """What a person should do in the console, if the item's buttons do not make that plain."""
    causes: Mapping[str, str] = field(default_factory=dict)
    """A sentence for each reason that an item can have."""
    command: str = ""
    """The next step on the command line, after `letterlock`. `{}` stands for the source's `argument`."""


@dataclass(frozen=True, eq=False)
class Source:
    """Items of one kind: the rows of a table that meet a condition. `letterlock_service.attention` lists them all."""

    kind: Kind
    advice: str | Callable[[Transaction, str], str]
    """The remedy that the API and the CLI give, or a function that writes it for the id of a row."""
    table: Table[Any]
    since: sa.ColumnElement[Any]
    where: sa.ColumnElement[bool]
    reason: sa.ColumnElement[Any] | None = None
    """Default: the row's own `reason`."""
    argument: sa.ColumnElement[Any] | None = None
    """For the kind's `command`. Default: the row's id. Where it is null, the item has no command."""
    is_listed: bool = False
    """Its `where` finds its rows by a list of ids, and no index of the workspace's should be used instead."""
    details: Callable[[Transaction, str], dict[str, Any]] | None = None
    """Gives further fields of the item, given the id of its row."""
    dismiss: Callable[[Transaction, str, str | None], None] | None = None
    """For an item that sums up many occurrences: notes that those up to the one given, or else all, are dismissed."""


@dataclass
class Dismissal:
    id: str
    workspace_id: str
    kind: str
    since_tick: int


dismissals = Table("dismissals", Dismissal, key=["id", "kind", "since_tick"])
_DISMISS = Statement(sa.insert(dismissals.sql).values({each.name: param(each.name) for each in dismissals.c}).inline())


class Tally(NamedTuple):
    kind: Kind
    total: int
    newest: str
    """The id of its newest item."""


class _Subject(NamedTuple):
    id: str
    workspace_id: str
    conversation_id: str | None


def items(tx: Transaction, workspace_id: str, sources: Sequence[Source], wanted: wire.AttentionFilter) -> Page[Any]:
    """Group by group. `order` is that of the items within a group."""
    groups, cursor = list(GROUPS), None
    if wanted.after:
        cursor = _parse(wanted.after)
        if not (reached := [each.kind.group for each in sources if cursor and each.kind.name == cursor[2]]):
            raise Invalid(("after", "must be the id of an attention item"))
        groups = groups[groups.index(reached[0]) :]
    if wanted.kind is not None:
        sources = _of_kind(sources, wanted.kind)
    found: list[wire.AttentionItem] = []
    for group in groups:
        if len(found) > wanted.limit:
            break
        values: dict[str, object] = {
            "workspace": workspace_id,
            "most": wanted.limit + 1 - len(found),
            "since": wanted.since.timestamp() if wanted.since else 0,
            **dict(zip(("tick", "subject", "kind"), cursor or (), strict=False)),
        }
        of_group = [
            item
            for source in sources
            if source.kind.group == group
            for item in _read(tx, source, _listing(source, wanted.order, bool(cursor)), values)
        ]
        found += sorted(of_group, key=lambda item: item.id, reverse=wanted.order == "desc")
        cursor = None
    return paging.cut(found, wanted)


def tallies(tx: Transaction, workspace_id: str, sources: Sequence[Source]) -> list[Tally]:
    """One for each kind that has items."""
    found: dict[str, Tally] = {}
    for source in sources:
        for tick, subject_id, _, _, total in tx.tuples(_tallying(source), now=tx.now, workspace=workspace_id):
            known = found.get(source.kind.name, Tally(source.kind, 0, ""))
            newest = max(known.newest, _id(tick, subject_id, source.kind))
            found[source.kind.name] = Tally(source.kind, known.total + total, newest)
    return list(found.values())


def count(tx: Transaction, workspace_id: str, sources: Sequence[Source], most: int) -> int:
    """It stops at `most`, and so costs no more in a flood."""
    found = 0
    for source in sources:
        if found < most:
            found += len(tx.tuples(_some(source), now=tx.now, workspace=workspace_id, most=most - found))
    return found


def dismiss(
    tx: Transaction, workspace_id: str, sources: Sequence[Source], item_id: str, seen: str | None = None
) -> None:
    """`seen` is the newest occurrence that the person saw, of an item that sums up many."""
    tick, subject_id, kind = _parse(item_id) or (0, "", "")
    for source in (source for source in sources if source.kind.name == kind):
        if rows := tx.tuples(_one(source), now=tx.now, workspace=workspace_id, subject=subject_id, tick=tick):
            _dismiss(tx, workspace_id, source, rows, seen)
            return
    raise NotFound("attention item")


def dismiss_all(tx: Transaction, workspace_id: str, sources: Sequence[Source], wanted: wire.BulkDismissal) -> int:
    """Return how many there were."""
    sources = _of_kind(sources, wanted.kind)
    if sources[0].kind.group == "decide":
        raise Invalid(("kind", "someone waits for a decision on each of these, so decide them one by one"))
    if wanted.through is not None and not _parse(wanted.through):
        raise Invalid(("through", "must be the id of an attention item"))
    total = 0
    for source in sources:
        rows = tx.tuples(_dismissible(source), now=tx.now, workspace=workspace_id)
        rows = [row for row in rows if wanted.through is None or _id(row[0], row[1], source.kind) <= wanted.through]
        _dismiss(tx, workspace_id, source, rows, None)
        total += len(rows)
    return total


def _dismiss(tx: Transaction, workspace_id: str, source: Source, rows: list[tuple[Any, ...]], seen: str | None) -> None:
    kind = source.kind.name
    if source.dismiss:
        for _, subject_id, _, _ in rows:
            source.dismiss(tx, subject_id, seen)
    else:
        tx.run_many(_DISMISS, (vars(Dismissal(subject_id, workspace_id, kind, tick)) for tick, subject_id, *_ in rows))
    for _, subject_id, _, conversation_id in rows:
        ledger.record(tx, "attention.dismissed", _Subject(subject_id, workspace_id, conversation_id), kind=kind)


def _of_kind(sources: Sequence[Source], kind: str) -> list[Source]:
    if not (found := [source for source in sources if source.kind.name == kind]):
        raise Invalid(("kind", f"must be one of {', '.join(dict.fromkeys(each.kind.name for each in sources))}"))
    return found


def _tick(source: Source) -> sa.ColumnElement[int]:
    return sa.cast(source.since * 1_000_000, sa.BigInteger)


@cache
def _listing(source: Source, order: Literal["asc", "desc"], has_cursor: bool) -> Statement:
    wanted = Paging(order=order)
    place = sa.tuple_(_tick(source), source.table.c.id, sa.literal(source.kind.name))
    after, _ = paging.window(place, sa.tuple_(_TICK, param("subject"), param("kind")) if has_cursor else None, wanted)
    by = [paging.window(column, None, wanted)[1] for column in (_tick(source), source.table.c.id)]
    recent = source.since >= sa.cast(param("since"), sa.Double)
    return Statement(_select(source).where(recent, *after).order_by(*by).limit(param("most")))


@cache
def _some(source: Source) -> Statement:
    return Statement(_select(source).limit(param("most")))


@cache
def _tallying(source: Source) -> Statement:
    counted = _select(source).add_columns(sa.func.count().over())
    return Statement(counted.order_by(_tick(source).desc(), source.table.c.id.desc()).limit(sa.literal_column("1")))


@cache
def _one(source: Source) -> Statement:
    return Statement(_with_conversation(source).where(source.table.c.id == param("subject"), _tick(source) == _TICK))


@cache
def _dismissible(source: Source) -> Statement:
    return Statement(_with_conversation(source))


def _with_conversation(source: Source) -> sa.Select[*tuple[Any, ...]]:
    return _select(source, source.table.c.get("conversation_id", sa.null()))


def _select(source: Source, last: sa.ColumnElement[Any] | None = None) -> sa.Select[*tuple[Any, ...]]:
    """Its `last` column is by default the command's argument."""
    c = source.table.c
    if last is None:
        last = c.id if source.argument is None else source.argument
    here = (paging.unindexed if source.is_listed else paging.broad)(c.workspace_id == param("workspace"))
    return undismissed(source).add_columns(last).where(here)


def undismissed(source: Source) -> sa.Select[int, Any, Any]:
    """Its items in every workspace."""
    c, dismissed = source.table.c, dismissals.c
    is_dismissed = sa.exists().where(
        dismissed.id == c.id, dismissed.kind == source.kind.name, dismissed.since_tick == _tick(source)
    )
    reason = c.reason if source.reason is None else source.reason
    return sa.select(_tick(source), c.id, reason).where(source.where, ~is_dismissed)


def _read(
    tx: Transaction, source: Source, statement: Statement, values: Mapping[str, object]
) -> list[wire.AttentionItem]:
    command = source.kind.command
    return [
        wire.AttentionItem.model_validate(
            {
                "id": _id(tick, subject_id, source.kind),
                "kind": source.kind.name,
                "subject": subject_id,
                "reason": reason,
                "advice": source.advice if isinstance(source.advice, str) else source.advice(tx, subject_id),
                "command": f"letterlock {command.format(argument)}" if command and argument else None,
                "since": tick / 1_000_000,
                **(source.details(tx, subject_id) if source.details else {}),
            }
        )
        for tick, subject_id, reason, argument in tx.tuples(statement, now=tx.now, **values)
    ]


def _id(tick: int, subject_id: str, kind: Kind) -> str:
    """Ids sort by time."""
    return f"attn_{tick:014x}-{subject_id}-{kind.name}"


def subject_of(item_id: str) -> str | None:
    return parsed[1] if (parsed := _parse(item_id)) else None


def _parse(item_id: str) -> tuple[int, str, str] | None:
    try:
        tick, subject_id, kind = item_id.removeprefix("attn_").split("-")
        return int(tick[:15], 16), subject_id, kind
    except ValueError:
        return None
