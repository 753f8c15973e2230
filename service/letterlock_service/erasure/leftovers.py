"""What a removal cannot find by an index, and so leaves for one scan at the end.

Until then each such row is harmless: whatever reads it checks that its conversation, task or action is there.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from pydantic_core import from_json

from letterlock_hub.conversations import texts
from letterlock_hub.conversations.files import attachments
from letterlock_hub.conversations.messages import messages
from letterlock_hub.conversations.table import conversations
from letterlock_hub.conversations.texts import file_texts
from letterlock_hub.conversations.threads import ThreadKey, thread_keys
from letterlock_hub.idempotency import UsedKey, used_keys
from letterlock_hub.inbox import tombstones
from letterlock_hub.people import facts
from letterlock_hub.people.visits import visits
from letterlock_hub.schedules.table import schedules
from letterlock_hub.store import Statement, Table, Transaction, among, is_in, packed, param
from letterlock_hub.store.scanning import Rows, Scan
from letterlock_hub.tasks.leases import leases
from letterlock_hub.tasks.manifests import manifests
from letterlock_hub.tasks.steps import steps
from letterlock_hub.tasks.table import tasks
from letterlock_hub.tasks.waking import waits
from letterlock_hub.vault import Vault
from letterlock_outbox.actions.table import actions
from letterlock_outbox.calls.table import calls
from letterlock_outbox.notifications import posting
from letterlock_outbox.notifications.table import notifications
from letterlock_outbox.via import erasing as erasing_calls
from letterlock_service.erasure import blobs

ROWS_AT_ONCE = 200

_COUNT = Statement(sa.select(sa.func.count()).where(among(tasks.c.id, "ids")))


@dataclass(frozen=True)
class Leftover:
    scan: Scan
    """Finds the rows. Its statements take `now`."""
    remove: Callable[..., None]
    """Takes a transaction, the vault and the columns of one row."""
    confirm: Callable[[Transaction, Rows], Rows] = lambda _, rows: rows
    is_anothers: bool = False
    """The row belongs to a task that stays. Only an erasure changes it; age leaves it to grow old with that task."""


def remove(tx: Transaction, keys: Vault, leftover: Leftover, rows: Rows) -> None:
    for row in rows:
        leftover.remove(tx, keys, *row)


def _is_gone(table: Table[Any], row_id: sa.ColumnElement[Any]) -> sa.ColumnElement[bool]:
    return row_id.is_not(None) & ~sa.exists().where(table.c.id == row_id)


def _drop_thread_key(tx: Transaction, _: Vault, digest: bytes, conversation_id: str) -> None:
    thread_keys.delete(tx, ThreadKey(digest, conversation_id, None, 0))


def _drop_lease(tx: Transaction, _: Vault, lease_id: str) -> None:
    """Its holder is still told `lease_lost`, for as long as its attempt could have lasted."""
    if lease := leases.get(tx, lease_id):
        if lease.deadline < tx.now:
            leases.delete(tx, lease)
        else:
            leases.update(tx, lease, requires=[], proposed=None, answer=None)


def _drop_key(tx: Transaction, keys: Vault, scope_id: str, key_digest: str, subject_id: str, body_digest: str) -> None:
    used = UsedKey(scope_id, key_digest, body_digest, subject_id)
    if " " in subject_id and _count_left(tx, subject_id):  # Or a repeat would make the jobs that are left again.
        used_keys.update(tx, used, body_digest="")
        return
    if subject_id.startswith("act_") and not scope_id.startswith("tsk_"):  # Its author may repeat the call.
        tombstones.add_key(tx, keys, scope_id, key_digest)
    used_keys.delete(tx, used)


def _drop_schedule(tx: Transaction, _: Vault, schedule_id: str) -> None:
    if schedule := schedules.get(tx, schedule_id):
        schedules.delete(tx, schedule)


def _drop_fact(tx: Transaction, _: Vault, fact_id: str) -> None:
    if fact := facts.facts.get(tx, fact_id):
        facts.erase(tx, fact)


def _drop_visit(tx: Transaction, _: Vault, conversation_id: str, sender: str, message_id: str) -> None:
    """Unless the person has written again since the scan."""
    if conversations.get(tx, conversation_id):
        conversations.lock(tx, conversation_id)
    if (visit := visits.get(tx, conversation_id, sender)) and visit.message_id == message_id:
        visits.delete(tx, visit)


def _drop_call(tx: Transaction, _: Vault, call_id: str) -> None:
    if call := calls.get(tx, call_id):
        erasing_calls.erase(tx, call)


def _drop_notification(tx: Transaction, _: Vault, notification_id: str) -> None:
    if notification := notifications.get(tx, notification_id):
        posting.erase(tx, notification)


def _count_left(tx: Transaction, job_ids: str) -> int:
    count: int = tx.scalar(_COUNT, ids=packed(job_ids.split()))
    return count


def _unless_it_stays(tx: Transaction, rows: Rows) -> Rows:
    """The key of a chain or a batch names all its jobs. It loses its body's digest with the first, and goes last."""

    def stays(job_ids: str, body_digest: str) -> bool:
        return _count_left(tx, job_ids) >= (len(job_ids.split()) if body_digest else 1)

    return [row for row in rows if " " not in row[2] or not stays(*row[2:])]


def _without_erased(tx: Transaction, waking: Any) -> Any:
    """A step may hold anything that happens to look like what woke a task."""
    if not (isinstance(waking, dict) and isinstance(waking.get("tasks"), list)):
        return waking

    def is_erased(outcome: Any) -> bool:
        task_id = outcome.get("id") if isinstance(outcome, dict) and "title" in outcome else None
        return isinstance(task_id, str) and task_id.startswith("tsk_") and tasks.get(tx, task_id) is None

    blank = {"title": "", "result": None}
    return waking | {"tasks": [each | blank if is_erased(each) else each for each in waking["tasks"]]}


def _copies_in(table: Table[Any], column: str) -> Leftover:
    """A task that waited for another has a copy of its title and its result."""

    def confirm(tx: Transaction, rows: Rows) -> Rows:
        return [(row_id,) for row_id, text in rows if _without_erased(tx, from_json(text)) != from_json(text)]

    def blank(tx: Transaction, _: Vault, row_id: str) -> None:
        if table.get(tx, row_id):
            row = table.lock(tx, row_id)
            table.update(tx, row, **{column: _without_erased(tx, getattr(row, column))})

    scan = Scan(table, [table.c.id, table.c[column]], table.c[column].contains('"tasks":[{"id":"tsk_'))
    return Leftover(scan, blank, confirm, is_anothers=True)


_f, _l, _k = attachments.c, leases.c, used_keys.c
_HOLDS_WORDS = (_l.answer != "null") | (_l.proposed != "null") | (_l.requires != "[]")
_MADE = sa.func.substr(_k.subject_id, sa.literal_column("1"), sa.literal_column("3"))
_TASK_OF_SCOPE = sa.func.substr(_k.scope_id, sa.literal_column("1"), sa.func.length(_k.subject_id))
_SUBJECT_IS_GONE = sa.or_(
    is_in(_MADE, "act") & _is_gone(actions, _k.subject_id),
    is_in(_MADE, "tsk") & _is_gone(tasks, _k.subject_id),
    is_in(_MADE, "sch") & _is_gone(schedules, _k.subject_id),
    is_in(_MADE, "man") & _is_gone(manifests, _k.subject_id),
    is_in(_MADE, "sig") & _is_gone(tasks, _TASK_OF_SCOPE),  # All ids are of one length.
)
_n = notifications.c
_MATTER_IS_GONE = sa.or_(
    _n.subject_id.startswith("act_") & _is_gone(actions, _n.subject_id),
    _n.subject_id.startswith("cal_") & _is_gone(actions, _n.subject_id),
    _n.subject_id.startswith("tsk_") & _is_gone(tasks, _n.subject_id),
)

LEFTOVERS = [
    Leftover(
        Scan(attachments, [_f.id], _is_gone(messages, _f.message_id) | _is_gone(tasks, _f.task_id)),
        lambda tx, _, attachment_id: blobs.detach(tx, attachment_id),
    ),
    Leftover(  # 0.1.0 erases a file without its text.
        Scan(file_texts, [file_texts.c.id], _is_gone(attachments, file_texts.c.id)),
        lambda tx, _, attachment_id: texts.drop(tx, attachment_id),
    ),
    Leftover(
        Scan(thread_keys, list(thread_keys.sql.primary_key), _is_gone(conversations, thread_keys.c.conversation_id)),
        _drop_thread_key,
    ),
    Leftover(
        Scan(leases, [_l.id], _is_gone(tasks, _l.task_id), _HOLDS_WORDS | (_l.deadline < param("now"))), _drop_lease
    ),
    Leftover(
        Scan(used_keys, [_k.scope_id, _k.key_digest, _k.subject_id, _k.body_digest], _SUBJECT_IS_GONE),
        _drop_key,
        _unless_it_stays,
    ),
    Leftover(  # 0.1.0 erases a conversation without its schedules.
        Scan(schedules, [schedules.c.id], _is_gone(conversations, schedules.c.conversation_id)), _drop_schedule
    ),
    Leftover(Scan(calls, [calls.c.id], _is_gone(tasks, calls.c.task_id)), _drop_call),  # 0.1.0 leaves these too.
    Leftover(Scan(notifications, [_n.id], _is_gone(actions, _n.action_id) | _MATTER_IS_GONE), _drop_notification),
    Leftover(Scan(facts.facts, [facts.facts.c.id], _is_gone(tasks, facts.facts.c.task_id)), _drop_fact),
    Leftover(
        Scan(facts.marks, list(facts.marks.c), _is_gone(facts.facts, facts.marks.c.fact_id)),
        lambda tx, _, *mark: facts.marks.delete(tx, facts.Mark(*mark)),
    ),
    Leftover(
        Scan(visits, [*visits.sql.primary_key, visits.c.message_id], _is_gone(messages, visits.c.message_id)),
        _drop_visit,
    ),
    _copies_in(waits, "woken_by"),
    _copies_in(steps, "result"),
]
