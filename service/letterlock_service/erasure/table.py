"""Erasures, what each has yet to remove, and the age limits that begin some. No row here names a person."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

import sqlalchemy as sa

from letterlock_client.models import Page, Paging
from letterlock_client.models.retention import ErasureCause
from letterlock_client.units import DAY, HOUR
from letterlock_hub import attention, ledger
from letterlock_hub.identity.caller import Caller
from letterlock_hub.identity.workspaces import reached_by, workspaces
from letterlock_hub.ids import new_id
from letterlock_hub.store import NOW, Statement, Table, Transaction, Upsert, paging, param, partial_index

DUE = "erasures"
"""The topic that is woken when there may be something to erase."""
SWEEP_SECONDS = HOUR
TARGETS_AT_ONCE = 200
PART_OF = "part:"
"""Before the id of a conversation of which only one person's part goes. An earlier release skips such a target."""
WORDS_OF = "words:"
"""Before the id of a conversation that has lost messages. The gate must learn which of their words the rest quote."""
_ABANDONED_SECONDS = DAY

Stage = Literal["remove", "tidy", "compact", "flush", "done"]

WAITS = {
    "send_in_flight": "A send has begun. Its conversation is erased once the provider has answered, or its time is up.",
    "search_index": "The search index cannot be written. Check the hub's disk.",
    "no_room": "Rewriting SQLite's file needs free space of twice its size. Make room on its disk.",
    "reader_open": "A backup or another program is reading SQLite's file. Let it finish, or end it.",
    "copy_kept": (
        "The hub has erased it, but a copy that the hub made earlier may still hold it. "
        "To remove such copies now, an owner of the default workspace runs `letterlock erase copies`."
    ),
}


@dataclass
class Erasure:
    id: str
    workspace_id: str
    cause: ErasureCause
    actor: str
    created_at: float
    before: float | None = None
    """Set if only what had ended by this time is removed. Otherwise everything is, and open work is cancelled."""
    compact: bool = False
    keep_shared: bool = False
    stage: Stage = "remove"
    reason: str | None = None
    """One of `WAITS`."""
    finished_at: float | None = None
    shared_count: int = 0
    shared: list[str] = field(default_factory=list)
    channels: list[str] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=dict)
    whole_shared: bool = False
    whole_workspace: bool = False
    """Its `cause` is then stored as `older_than`, since the release before checks that column."""
    oldest: float | None = None
    """When the oldest thing that it has removed was first stored."""
    removed_at: float | None = None
    """When the last of it left the database."""

    @property
    def shown_cause(self) -> str:
        return "workspace" if self.whole_workspace else self.cause

    def reaches_back_to(self, time: float) -> None:
        self.oldest = min(time, self.oldest or time)


@dataclass
class Target:
    erasure_id: str
    subject_id: str
    """A conversation, a job or an upload. The workspace itself stands for all of those, until they are found."""
    added_at: float
    person: list[str] = field(default_factory=list)
    """For a part of a conversation: the marks of a `Person`."""
    through: int = 0
    """And the position up to which their part is gone. For its words, the position in the ledger."""


@dataclass
class AgeLimit:
    workspace_id: str
    max_age: float
    next_sweep_at: float


erasures = Table(
    "erasures",
    Erasure,
    sa.Index("erasures_listed", "workspace_id", "id"),
    partial_index("erasures_open", "workspace_id", where="finished_at IS NULL"),
    added_from="whole_shared",
)
targets = Table("erasure_targets", Target, key=["erasure_id", "subject_id"], added_from="person")
age_limits = Table("age_limits", AgeLimit, key=["workspace_id"])

_c, _t = erasures.c, targets.c
_IS_OPEN = _c.finished_at.is_(None)
_OPEN = erasures.query(_IS_OPEN)
_ADD_TARGET = Statement(
    Upsert(targets.sql).values(erasure_id=param("erasure"), subject_id=param("subject"), added_at=param("now"))
)
_TARGETS = Statement(
    sa.select(_t.subject_id)
    .where(_t.erasure_id == param("erasure"), _t.subject_id > param("after"))
    .order_by(_t.subject_id)
    .limit(TARGETS_AT_ONCE)
)
_DROP_ABANDONED = Statement(
    sa.delete(targets.sql).where(_t.added_at < param("before"), _t.erasure_id.not_in(sa.select(_c.id).where(_IS_OPEN)))
)
_LIMITS_DUE = age_limits.query(age_limits.c.next_sweep_at <= param("now"))
_PUT_OFF = Statement(
    sa.update(age_limits.sql)
    .where(age_limits.c.workspace_id == param("workspace"), age_limits.c.max_age == param("max_age"))
    .values(next_sweep_at=param("until"))
)

ATTENTION = attention.Source(
    attention.Kind(
        "erasure_waiting", "mend", "An erasure is held up", "An owner can see why with letterlock erase show."
    ),
    "An erasure has not ended after 15 minutes. `letterlock erase show ID` says what it waits for.",
    erasures,
    since=_c.created_at + attention.STUCK_SECONDS,
    where=sa.and_(_IS_OPEN, _c.reason.is_not(None), _c.created_at + attention.STUCK_SECONDS < NOW),
)


def blank(tx: Transaction, workspace_id: str, cause: ErasureCause, actor: str, age: float | None) -> Erasure:
    """One that is not stored yet. Its targets are stored first, so that it never begins with only some of them."""
    return Erasure(new_id("ers"), workspace_id, cause, actor, tx.now, None if age is None else tx.now - age)


def add_targets(tx: Transaction, erasure: Erasure, subject_ids: Iterable[str]) -> None:
    tx.run_many(_ADD_TARGET, ({"erasure": erasure.id, "subject": each, "now": tx.now} for each in subject_ids))


def add_parts(tx: Transaction, erasure: Erasure, marks: dict[str, set[str]]) -> None:
    """`marks` are by conversation."""
    for conversation_id, person in marks.items():
        targets.insert(tx, Target(erasure.id, PART_OF + conversation_id, tx.now, sorted(person)))


def begin(tx: Transaction, erasure: Erasure) -> None:
    ledger.record(tx, "erasure.begun", erasures.insert(tx, erasure), cause=erasure.shown_cause)
    tx.wake(DUE)


def targets_after(tx: Transaction, erasure: Erasure, after: str) -> list[str]:
    return [subject_id for (subject_id,) in tx.tuples(_TARGETS, erasure=erasure.id, after=after)]


def strike(tx: Transaction, erasure: Erasure, subject_id: str) -> None:
    targets.delete(tx, Target(erasure.id, subject_id, 0))


def tally(tx: Transaction, erasure: Erasure, counts: Counter[str]) -> None:
    """It takes the erasure locked."""
    erasures.update(tx, erasure, counts=dict(Counter(erasure.counts) + counts), oldest=erasure.oldest)


def advance(tx: Transaction, seen: Erasure, stage: Stage, reason: str | None = None) -> Erasure:
    """Do nothing if another node has advanced the erasure since it was `seen`."""
    erasure = erasures.lock(tx, seen.id)
    if erasure.stage == seen.stage:
        if erasure.stage == "tidy":
            erasures.update(tx, erasure, removed_at=tx.now)
        erasures.update(tx, erasure, stage=stage, reason=reason, finished_at=tx.now if stage == "done" else None)
        if stage == "done":
            ledger.record(tx, "erasure.finished", erasure, cause=erasure.shown_cause, **erasure.counts)
            tx.run(_DROP_ABANDONED, before=tx.now - _ABANDONED_SECONDS)  # Of requests that were killed.
    return erasure


def unfinished(tx: Transaction) -> list[Erasure]:
    """Those that people wait for come first."""
    return sorted(tx.all(_OPEN), key=lambda erasure: (erasure.before is not None, erasure.id))


def find(tx: Transaction, caller: Caller, erasure_id: str) -> Erasure:
    return paging.find(tx, erasures, "erasure", _c.id == erasure_id, paging.broad(_is_seen_by(tx, caller)))


def listing(tx: Transaction, caller: Caller, wanted: Paging) -> Page[Any]:
    return paging.page(tx, erasures, wanted, _is_seen_by(tx, caller))


def _is_seen_by(tx: Transaction, caller: Caller) -> sa.ColumnElement[bool]:
    is_seen: sa.ColumnElement[bool] = _c.workspace_id.in_([sa.literal(each) for each in reached_by(tx, caller)])
    return is_seen


def set_limit(tx: Transaction, workspace_id: str, max_age: float | None) -> AgeLimit | None:
    workspace = workspaces.lock(tx, workspace_id)
    former = age_limits.get(tx, workspace_id)
    if max_age != (former and former.max_age):
        ledger.record(tx, "retention.changed", workspace, max_age=None if max_age is None else round(max_age))
    if former:
        age_limits.delete(tx, former)
    tx.wake(DUE)
    return None if max_age is None else age_limits.insert(tx, AgeLimit(workspace_id, max_age, tx.now))


def limits_due(tx: Transaction) -> list[AgeLimit]:
    """A workspace has one sweep at a time."""
    sweeping = {erasure.workspace_id for erasure in tx.all(_OPEN) if erasure.cause == "retention"}
    return [limit for limit in tx.all(_LIMITS_DUE, now=tx.now) if limit.workspace_id not in sweeping]


def put_off(tx: Transaction, seen: AgeLimit) -> None:
    tx.run(_PUT_OFF, workspace=seen.workspace_id, max_age=seen.max_age, until=tx.now + SWEEP_SECONDS)


def cutoff(tx: Transaction, erasure: Erasure) -> float | None:
    """An owner who lifts a mistaken limit stops its sweep."""
    if erasure.cause != "retention":
        return erasure.before
    limit = age_limits.get(tx, erasure.workspace_id)
    return min(erasure.before or 0, tx.now - limit.max_age) if limit else 0
