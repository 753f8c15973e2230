"""What a task token's schedules may do. A stranger's mail can ask for one, so they must not run away.

They are 20 to a conversation, and fire at most hourly. What a firing makes comes an hour after it at the soonest, and
goes on with its count of unanswered firings. Operators are not bound by this when they change such a schedule.
"""

from letterlock_client.units import HOUR
from letterlock_hub.conversations.table import Conversation
from letterlock_hub.errors import Invalid, LimitReached
from letterlock_hub.schedules import table
from letterlock_hub.schedules.table import Schedule
from letterlock_hub.store import Transaction
from letterlock_hub.tasks.table import Task

MOST_IN_A_CONVERSATION = 20


def require_room(tx: Transaction, conversation: Conversation) -> None:
    if sum(bool(each.made_by_id) for each in table.live_in(tx, conversation.id)) >= MOST_IN_A_CONVERSATION:
        raise LimitReached(f"A conversation may have {MOST_IN_A_CONVERSATION} schedules. Cancel one first.")


def soonest(schedule: Schedule, own: Task | None) -> float:
    """When it may next fire, if the task `own` or else an agent asks."""
    by_a_firing = own.firing["due_at"] if own and own.firing and own.is_unprompted else 0
    return max(schedule.fired_at or 0, by_a_firing) + HOUR


def first_time(tx: Transaction, schedule: Schedule, own: Task | None, field: str) -> float | None:
    timing, earliest = schedule.timing, soonest(schedule, own)
    if not timing.is_at_most_hourly:
        how = f"must be at least {HOUR:,.0f}" if timing.every else "must name one minute of the hour"
        raise Invalid((field, f"{how}, since what a task schedules may fire at most hourly"))
    if timing.at is not None and timing.at < earliest:
        raise Invalid(
            (field, "must be an hour or more after the last firing, since a task's schedules fire at most hourly")
        )
    return timing.next_after(max(tx.now, earliest - 0.001))


def require_rest(tx: Transaction, schedule: Schedule, own: Task | None) -> None:
    """Before it is run by hand."""
    if schedule.state != "active" or tx.now < soonest(schedule, own):
        raise LimitReached("What a task has scheduled may fire at most hourly, and only while it is active.")
