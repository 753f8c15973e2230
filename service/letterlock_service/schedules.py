"""What operators, agents and tasks do with schedules."""

from datetime import datetime
from itertools import islice
from zoneinfo import ZoneInfo

from letterlock_client import models as wire
from letterlock_hub.errors import Invalid
from letterlock_hub.identity import workspaces
from letterlock_hub.identity.caller import TASKS, Caller
from letterlock_hub.schedules import configure, firing, timing, visibility
from letterlock_hub.schedules.table import Schedule
from letterlock_hub.store import Transaction
from letterlock_hub.tasks import titles, waking
from letterlock_hub.tasks.table import Task
from letterlock_service import serializers
from letterlock_service.roles import ANYONE, WRITERS, requires

NEXT_TIMES = 3


@requires(WRITERS)
def add(tx: Transaction, caller: Caller, new: wire.NewSchedule, key: str | None = None) -> tuple[wire.Schedule, bool]:
    """Also return whether it is new."""
    schedule, is_new = configure.add(tx, caller, new, key)
    return shown(tx, schedule), is_new


@requires(ANYONE)
def listing(tx: Transaction, caller: Caller, wanted: wire.ScheduleFilter) -> wire.Page[wire.Schedule]:
    return serializers.page(visibility.page(tx, caller, wanted), lambda row: shown(tx, row))


@requires(ANYONE)
def get(tx: Transaction, caller: Caller, name_or_id: str) -> wire.Schedule:
    return shown(tx, visibility.find(tx, caller, name_or_id))


@requires(WRITERS)
def change(tx: Transaction, caller: Caller, name_or_id: str, wanted: wire.ScheduleChange) -> wire.Schedule:
    return shown(tx, configure.change(tx, caller, name_or_id, wanted))


@requires(WRITERS)
def pause(tx: Transaction, caller: Caller, name_or_id: str) -> wire.Schedule:
    return change(tx, caller, name_or_id, wire.ScheduleChange(paused=True))


@requires(WRITERS)
def resume(tx: Transaction, caller: Caller, name_or_id: str) -> wire.Schedule:
    return change(tx, caller, name_or_id, wire.ScheduleChange(paused=False))


@requires(WRITERS)
def run(tx: Transaction, caller: Caller, name_or_id: str) -> wire.Task:
    return serializers.task(configure.run(tx, caller, name_or_id))


@requires(WRITERS)
def remove(tx: Transaction, caller: Caller, name_or_id: str) -> None:
    configure.remove(tx, caller, name_or_id)


@requires(TASKS)
def cancel_waiting(tx: Transaction, caller: Caller, task_id: str) -> Task:
    return configure.cancel_waiting(tx, caller, task_id)


def apply(tx: Transaction, caller: Caller, new: wire.NewSchedule) -> wire.SetupChange:
    if new.name is None:
        raise Invalid(("name", "is required, so that the next `apply` finds it"))
    if new.delay is not None:
        raise Invalid(("delay", "would start again with every `apply`; give `at` instead"))
    if (known := configure.named(tx, caller.workspace_id, new.name)) is None:
        configure.add(tx, caller, new, None)
        return wire.SetupChange(kind="schedule", name=new.name, outcome="created")
    is_changed = configure.replace_with(tx, caller, known, new)
    return wire.SetupChange(kind="schedule", name=new.name, outcome="updated" if is_changed else "unchanged")


def for_claim(tx: Transaction, task: Task, *, has_a_past: bool) -> list[wire.Schedule]:
    """Nothing can have been asked for before a conversation's first task has run."""
    if task.conversation_id is None or not (task.newest > 1 or has_a_past):
        return []
    return [shown(tx, each) for each in visibility.of_senders(tx, task)]


def shown(tx: Transaction, row: Schedule | Task) -> wire.Schedule:
    if isinstance(row, Task):
        return _waiting(tx, row)
    when, zone = row.timing, ZoneInfo(row.tz)
    times = [] if row.next_at is None else [row.next_at, *islice(when.after(max(row.next_at, tx.now)), NEXT_TIMES - 1)]
    is_under_way = row.reason == "fired" and firing.unfinished(tx, row) is not None
    return wire.Schedule.model_validate(
        vars(row)
        | {
            "conversation": row.conversation_id,
            "made_by": row.made_by_id,
            "at": row.at and datetime.fromtimestamp(row.at, zone),
            "missed": "skip" if row.skips_missed else "once",
            "description": when.in_words() + ". Its task has yet to finish" * is_under_way,
            "next_times": [datetime.fromtimestamp(each, zone) for each in times],
            "last_task": row.last_task_id,
        }
    )


def _waiting(tx: Transaction, task: Task) -> wire.Schedule:
    """As a schedule that fires once, so that a model finds and cancels both in one way."""
    tz, wanted = workspaces.workspaces.must_get(tx, task.workspace_id).timezone, waking.wanted(task)
    causes = [wanted.message and "the next message", wanted.signal and "a signal", wanted.tasks and "other tasks"]
    awaited = " or ".join(each for each in causes if each)
    how = f"for {awaited}, at most until" if awaited else "until"
    at = datetime.fromtimestamp(task.due_at, ZoneInfo(tz))
    return wire.Schedule.model_validate(
        dict.fromkeys(["name", "reason", "input", "made_by", "every", "cron", "last_task"])
        | {
            "id": task.id,
            "kind": "waiting_task",
            "state": "active",
            "title": titles.filled(tx, [task])[0].title,
            "agent": task.agent,
            "conversation": task.conversation_id,
            "creator": f"agent:{task.agent}",
            "at": at,
            "tz": tz,
            "missed": "once",
            "description": f"An earlier task, which waits {how} {timing.in_words(task.due_at, tz)}",
            "next_times": [at],
            "firings": 0,
            "created_at": task.created_at,
        }
    )
