"""Turn a schedule's time into a task.

The task and the schedule's next time are written in one transaction, under the schedule's lock. So each firing makes
exactly one task, whichever nodes sweep and whenever they die. However many times have passed, they make one task.
"""

from letterlock_hub import ledger
from letterlock_hub.channels.table import channels
from letterlock_hub.conversations import messages
from letterlock_hub.conversations import table as conversation_rows
from letterlock_hub.conversations.table import Conversation
from letterlock_hub.identity.principals import principals
from letterlock_hub.identity.workspaces import workspaces
from letterlock_hub.schedules import table
from letterlock_hub.schedules.table import MOST_UNANSWERED, Schedule, schedules
from letterlock_hub.store import Transaction, is_in, param
from letterlock_hub.tasks import priorities, queueing, responsible, task_messages
from letterlock_hub.tasks import table as task_rows
from letterlock_hub.tasks.states import ENDED
from letterlock_hub.tasks.table import Firing, Task, tasks
from letterlock_hub.tasks.transitions import create

SWEEP_BATCH = 100
GRACE_SECONDS = 60
"""A time counts as missed once it is longer ago than this."""

_c = schedules.c
DUE = schedules.query(is_in(_c.state, "active"), _c.next_at <= param("now"), order_by=[_c.next_at], limit=SWEEP_BATCH)


def due(tx: Transaction, by: float | None) -> tuple[list[Schedule], float]:
    """Pass the time that it returns to the next call, so that frequent schedules cannot keep one sweep going."""
    return tx.all(DUE, now=by or tx.now), by or tx.now


def fire_if_due(tx: Transaction, seen: Schedule) -> None:
    schedule, conversation = table.lock(tx, seen)
    if schedule is None or (due_at := schedule.next_at) is None or due_at > tx.now:
        return
    is_erased = schedule.conversation_id and (conversation is None or conversation.erasing)
    if is_erased or workspaces.must_get(tx, schedule.workspace_id).deleted_at:
        table.delete(tx, schedule)
        return
    if conversation and channels.get(tx, conversation.channel_id) is None:
        table.halt(tx, schedule, "paused", "channel_deleted")
        return
    timing = schedule.timing
    following = timing.next_after(tx.now)
    lately = timing.next_after(max(due_at - 0.001, tx.now - GRACE_SECONDS))
    is_missed = schedule.skips_missed and (lately is None or lately > tx.now)
    # A single firing cannot pile up, and must not be lost.
    if is_missed or (following and unfinished(tx, schedule)):
        ledger.record(tx, "schedule.skipped", schedule, reason="missed" if is_missed else "unfinished")
    else:
        fire(tx, schedule, conversation, due_at)
    if following is None:
        table.halt(tx, schedule, "ended", "missed" if is_missed else "fired")
    else:
        schedules.update(tx, schedule, next_at=following)
    if conversation and schedule.unanswered >= MOST_UNANSWERED:
        for each in _family(tx, schedule, conversation):
            if each.state == "active":
                table.halt(tx, each, "paused", "unanswered")


def unfinished(tx: Transaction, schedule: Schedule) -> Task | None:
    task = tasks.get(tx, schedule.last_task_id) if schedule.last_task_id else None
    return task if task and task.state not in ENDED else None


def fire(tx: Transaction, schedule: Schedule, conversation: Conversation | None, due_at: float) -> Task:
    """It takes both locked."""
    if conversation:
        if schedule.made_by_id:
            _count_unanswered(tx, schedule, conversation)
        task = queueing.blank(tx, conversation, "", conversation_rows.advance(tx, conversation))
    else:
        task = task_rows.blank(tx, schedule.workspace_id, schedule.agent)
        task.creator_id = schedule.creator_id
        responsible.name(task, principals.get(tx, schedule.responsible_id) if schedule.responsible_id else None)
    task.agent, task.title, task.input, task.schedule_id = schedule.agent, schedule.title, schedule.input, schedule.id
    task.priority = priorities.under(tx, task, task.agent)
    is_asked_for = schedule.made_by_id and schedule.family_id == schedule.id
    task.firing = Firing(
        due_at=due_at,
        asked_in=schedule.asked_in,
        is_by_a_task=schedule.made_by_id is not None,
        delayed_at=schedule.created_at if is_asked_for and schedule.at else 0,
        worded=schedule.worded_id,
        is_outreach=schedule.is_outreach,
        family=schedule.family_id,
        unanswered=schedule.unanswered,
        responsible=None if schedule.is_outreach else schedule.responsible_id,
    )
    if conversation:
        queueing.append(tx, conversation, task, queueing.head(tx, conversation))
    else:
        create(tx, task)
    schedules.update(tx, schedule, firings=schedule.firings + 1, fired_at=tx.now, last_task_id=task.id)
    ledger.record(tx, "schedule.fired", schedule, task=task.id)
    return task


def unanswered_by_now(tx: Transaction, conversation: Conversation, firing: Firing, turn: int) -> int:
    """The count of a firing's family, of which others may have fired and ended while it waited for its turn."""
    kin = (each for each in table.all_in(tx, conversation.id) if each.family_id == firing["family"])
    later = [(each.unanswered, each.heard_through) for each in kin if each.heard_through >= turn]
    count, counted_at = max([(firing["unanswered"], turn), *later])
    return 0 if _has_heard(tx, conversation, firing["asked_in"], counted_at) else count


def _has_heard(tx: Transaction, conversation: Conversation, asked_in: list[str], after: int) -> bool:
    """Whether a person who asked has written since a position. In a group, the others' talk does not count."""
    askers = {each.sender_address for each in task_messages.still_stored(tx, asked_in)}
    return any(
        message.kind == "human"
        for sender in askers or [None]
        for message in messages.latest_between(tx, conversation.id, after + 1, conversation.position, sender)
    )


def _count_unanswered(tx: Transaction, schedule: Schedule, conversation: Conversation) -> None:
    family = _family(tx, schedule, conversation)
    furthest = max(family, key=lambda each: each.unanswered)
    so_far = 0 if _has_heard(tx, conversation, schedule.asked_in, furthest.heard_through) else furthest.unanswered
    for each in family:
        schedules.update(tx, each, unanswered=so_far + 1, heard_through=conversation.position)


def _family(tx: Transaction, schedule: Schedule, conversation: Conversation) -> list[Schedule]:
    live = table.live_in(tx, conversation.id)
    return [schedule, *(each for each in live if each.family_id == schedule.family_id and each.id != schedule.id)]
