"""Tell that a call asks for a schedule which an earlier call has made.

A model that tries a task again seldom keeps its keys. So a task is also given what it has asked for in the same words.
"""

from letterlock_client.models import NewSchedule
from letterlock_hub.errors import Erased
from letterlock_hub.idempotency import Key
from letterlock_hub.identity.caller import Caller
from letterlock_hub.schedules import table
from letterlock_hub.schedules.table import Schedule, schedules
from letterlock_hub.store import Transaction
from letterlock_hub.tasks import task_messages
from letterlock_hub.tasks.leases import leases
from letterlock_hub.tasks.table import Task

ROUNDING_SECONDS = 60


def key_of(caller: Caller, own: Task | None, header: str | None, new: NewSchedule) -> Key | None:
    """A task token that gives none has one made from its request."""
    if own:
        return Key.of(f"{own.id}/{own.round}", call_of(new) if header is None else header, new)
    return None if header is None else Key.of(caller.principal_id, header, new)


def call_of(new: NewSchedule) -> str:
    return Key.of("", "call", new.model_copy(update={"conversation": None, "agent": None})).body_digest


def corrected(tx: Transaction, key: Key, own: Task) -> Schedule | None:
    """What the key made from another body, before the task had its newest message."""
    first = schedules.get(tx, used) if (used := key.other_call(tx)) else None
    newest = task_messages.of_task(tx, own)[-1:] if first else []
    return first if first and newest and newest[0].id not in first.asked_in else None


def under_key(tx: Transaction, key: Key, own: Task | None) -> Schedule | None:
    """A key that follows from the words is free again once its schedule has been deleted."""
    if (earlier := key.earlier_subject(tx)) is None:
        return None
    if (schedule := schedules.get(tx, earlier)) is None:
        if not (own or key.lapses):
            raise Erased("This Idempotency-Key made a schedule that has been deleted since. Nothing was done again.")
        key.forget(tx)
    return schedule


def twin_of(tx: Transaction, new: Schedule, own: Task) -> Schedule | None:
    """A live schedule that the same messages asked for. `new` is not stored yet."""
    claimed_at = leases.must_get(tx, own.lease_id).claimed_at

    def is_recomputed(old: Schedule) -> bool:
        """An earlier attempt worked "in an hour" out from the clock, as this one has."""
        if old.at is None or new.at is None or old.created_at >= claimed_at:
            return False
        is_alike = (old.title, old.input, old.asked_in) == (new.title, new.input, new.asked_in)
        return is_alike and abs((new.at - tx.now) - (old.at - old.created_at)) <= ROUNDING_SECONDS

    for old in table.live_in(tx, own.conversation_id or ""):
        is_theirs = old.made_by_id == own.id or not (own.firing or set(old.asked_in).isdisjoint(new.asked_in))
        if old.made_by_id and is_theirs and (old.call == new.call or is_recomputed(old)):
            return old
    return None
