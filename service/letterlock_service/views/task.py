"""Tasks as they are shown: with their titles, and one in full with the tasks that it is tied to."""

from typing import Any

from letterlock_client import models as wire
from letterlock_hub import access
from letterlock_hub.identity.caller import Caller
from letterlock_hub.schedules.table import schedules
from letterlock_hub.store import Transaction
from letterlock_hub.tasks import checks, corrections, links, locks, manifests, notes, responsible, steps, titles, usage
from letterlock_hub.tasks.table import Task, tasks
from letterlock_outbox.actions import answers
from letterlock_service import asking, calls, serializers, why_calls
from letterlock_service.schedules import shown
from letterlock_service.views import choices, editable, retrying

MOST_RELATED = 100
MOST_RUNS = 10


def get(tx: Transaction, caller: Caller, task_id: str) -> wire.Task:
    return _shown(tx, caller, [access.task(tx, caller, task_id)])[0]


def page(tx: Transaction, caller: Caller, wanted: wire.TaskFilter) -> wire.Page[wire.Task]:
    found = access.task_page(tx, caller, wanted)
    return wire.Page(items=_shown(tx, caller, found.items), next=found.next)


def _shown(tx: Transaction, caller: Caller, listed: list[Task]) -> list[wire.Task]:
    responsible.as_of_now(tx, listed)
    shown = [serializers.task(task) for task in listed]
    used = usage.totals(tx, [task.id for task in listed])
    for each in shown:
        each.usage = used.get(each.id)
    if caller.is_operator:  # An agent may see a task and not its messages.
        for each, titled in zip(shown, titles.filled(tx, listed), strict=True):
            each.display_title = titled.title
    return shown


def read(tx: Transaction, caller: Caller, task_id: str, asked: dict[str, str]) -> dict[str, Any]:
    (task,) = titles.filled(tx, [access.task(tx, caller, task_id)])
    responsible.as_of_now(tx, [task])
    related = {title: titles.filled(tx, found) for title, found in _related(tx, caller, task).items() if found}
    schedule = schedules.get(tx, task.schedule_id) if task.schedule_id else None
    return {
        "task": task,
        "schedule": schedule and shown(tx, schedule),
        "related": related,
        "outlook": retrying.outlook(tx, task),
        "steps": steps.listing(tx, task, wire.Paging.model_validate(asked)),
        "checks": checks.listing(tx, task, wire.Paging(order="desc", limit=MOST_RELATED)),
        "runs": manifests.listing(tx, task, wire.Paging(order="desc", limit=MOST_RUNS)),
        "usage": usage.totals(tx, [task.id]).get(task.id),
        "notes": notes.latest(tx, task),
        "actions": [editable.of(tx, caller, each) for each in answers.of_task(tx, task)],
        "calls": [calls.shown(tx, each, with_bodies=False) for each in why_calls.notable(tx, task)],
        "asks": asking.of_task(tx, task),
        "refused": corrections.refused(task),
        **choices.of(tx, caller),
    }


def _related(tx: Transaction, caller: Caller, task: Task) -> dict[str, list[Task]]:
    def named(*ids: str | None) -> list[Task]:
        return [found for each in ids[:MOST_RELATED] if each and (found := tasks.get(tx, each))]

    children = access.task_page(tx, caller, wire.TaskFilter(parent=task.id, limit=MOST_RELATED)).items
    return {
        "Depends on": named(*task.depends_on),
        "Waits for": named(*links.states(tx, task, "waits")),
        "Its lock is held by": list(filter(None, [locks.holder(tx, task)])) if task.reason == "lock" else [],
        "Needed by": named(*(link.task_id for link in links.needing(tx, task))),
        "Takes back": named(task.undoes_id),
        "Taken back by": named(task.undo_id),
        "Merged into" if task.reason == "merged" else "Follows on from": named(
            None if task.undoes_id else task.parent_id
        ),
        "Took in": [each for each in children if each.reason == "merged"],
        "Led to": [each for each in children if each.id != task.undo_id and each.reason != "merged"],
    }
