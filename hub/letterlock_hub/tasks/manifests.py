"""The record of each run of an agent. Like a note, it is in a table that nothing which sends ever reads.

A manifest is opened before its run, so that a reply can name it, and so that a runner that dies leaves a trace.
"""

from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from letterlock_client.models import NewManifest, Page, Paging, RunEnd, RunOutcome, Usage
from letterlock_hub import ledger
from letterlock_hub.errors import LeaseLost, LimitReached, NotFound
from letterlock_hub.idempotency import Key
from letterlock_hub.identity.caller import Caller
from letterlock_hub.ids import new_id
from letterlock_hub.store import Statement, Table, Transaction, belongs_to, paging, param
from letterlock_hub.tasks import table
from letterlock_hub.tasks.leases import leases
from letterlock_hub.tasks.table import Task, tasks

MOST_IN_A_CLAIM = 100


@dataclass
class Manifest:
    id: str
    workspace_id: str
    task_id: str
    lease_id: str
    agent_id: str
    agent: str
    attempt: int
    begun_at: float
    finished_at: float | None = None
    outcome: RunOutcome | None = None
    exit_status: int | None = None
    model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    command: list[str] = field(default_factory=list)
    pieces: list[dict[str, Any]] = field(default_factory=list)
    stdout: str = ""
    stderr: str = ""
    is_metered: bool = False
    """Its model, tokens and cost are those of its calls through connections, and not what its command reported."""
    estimated: bool = False


manifests = Table(
    "manifests",
    Manifest,
    belongs_to("task_id", "tasks"),
    sa.Index("manifests_of_task", "task_id", "id"),
    added_from="is_metered",
)

_c = manifests.c
_OF_TASK = _c.task_id == param("task")
_COUNT = Statement(sa.select(sa.func.count()).where(_OF_TASK, _c.lease_id == param("lease")))
_LATEST = Statement(sa.select(sa.func.max(_c.id)).where(_OF_TASK))


def begin(tx: Transaction, caller: Caller, task_id: str, new: NewManifest, key_header: str | None) -> Manifest:
    """From now until the next one begins or the lease ends, the task's replies name this one."""
    lease = leases.get(tx, new.lease)
    if lease is None or (lease.task_id, lease.agent_id) != (task_id, caller.principal_id):
        raise NotFound("lease on that task")
    if tasks.get(tx, lease.task_id) is None:
        raise LeaseLost
    task, _ = table.lock(tx, lease.task_id, lease.conversation_id)
    key = None if key_header is None else Key.of(lease.id, key_header, new)
    if key and (earlier := key.earlier_subject(tx)):
        return manifests.must_get(tx, earlier)
    if not task.is_held_by(lease.id, tx.now):
        raise LeaseLost
    if tx.scalar(_COUNT, task=task.id, lease=lease.id) >= MOST_IN_A_CLAIM:
        raise LimitReached(f"One claim may have {MOST_IN_A_CLAIM} runs. End this attempt.")
    manifest = Manifest(
        new_id("man"), task.workspace_id, task.id, lease.id, lease.agent_id, lease.agent, task.attempt, tx.now
    )
    manifest.command, manifest.pieces = new.command, [piece.model_dump() for piece in new.pieces]
    manifests.insert(tx, manifest)
    tasks.update(tx, task, manifest_id=manifest.id)
    ledger.record(tx, "task.run_begun", task, manifest=manifest.id)
    if key:
        key.use(tx, manifest.id)
    return manifest


def finish(tx: Transaction, caller: Caller, manifest_id: str, end: RunEnd) -> None:
    """The lease may have ended by now. Only the first call counts."""
    manifest = manifests.lock(tx, find(tx, caller, manifest_id).id)
    if manifest.finished_at is None:
        metered = {name for name in Usage.model_fields if manifest.is_metered and getattr(manifest, name) is not None}
        manifests.update(tx, manifest, finished_at=tx.now, **end.model_dump(exclude=metered))
        task = tasks.must_get(tx, manifest.task_id)
        ledger.record(tx, "task.run_finished", task, manifest=manifest.id, outcome=end.outcome)


def find(tx: Transaction, caller: Caller, manifest_id: str) -> Manifest:
    own = [] if caller.is_operator else [_c.agent_id == caller.principal_id]
    where = [_c.id == manifest_id, paging.broad(_c.workspace_id == caller.workspace_id), *own]
    return paging.find(tx, manifests, "manifest", *where)


def listing(tx: Transaction, task: Task, wanted: Paging) -> Page[Any]:
    size = sum(map(sa.func.length, (_c.stderr, _c.pieces, _c.command)), start=sa.func.length(_c.stdout))
    return paging.page(tx, manifests, wanted, _c.task_id == task.id, size=size)


def latest_id(tx: Transaction, task: Task) -> str | None:
    found: str | None = tx.scalar(_LATEST, task=task.id)
    return found
