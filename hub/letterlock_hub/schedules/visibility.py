"""Which schedules a token may see. Whatever is left out here is answered as not found.

An operator sees the workspace's. An agent sees those that it made or works on. A task token sees the schedules and
the waiting tasks that its own senders asked for in its conversation, unless a mail out of its sight asked.
"""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from letterlock_client.models import Page, ScheduleFilter
from letterlock_hub.conversations.messages import Message
from letterlock_hub.errors import NotFound
from letterlock_hub.identity.caller import Caller
from letterlock_hub.schedules import table
from letterlock_hub.schedules.table import IS_LIVE, Schedule, schedules
from letterlock_hub.store import Transaction, is_in, paging, param
from letterlock_hub.store.paging import Conditions
from letterlock_hub.tasks import queueing, task_messages
from letterlock_hub.tasks.states import ENDED
from letterlock_hub.tasks.table import Task, tasks

_c, _t = schedules.c, tasks.c
_LAST_STATE = sa.select(_t.state).where(_t.id == _c.last_task_id, _t.id != param("task")).scalar_subquery()
_TO_COME = schedules.query(
    _c.conversation_id == param("conversation"), IS_LIVE | ~is_in(_LAST_STATE, *sorted(ENDED)), order_by=[_c.id]
)
"""A reminder that has fired can still be cancelled, while its task waits behind the one that asks."""


def find(tx: Transaction, caller: Caller, name_or_id: str) -> Schedule | Task:
    """Only a task token is given a waiting task."""
    if not caller.task_id:
        named = (_c.id == name_or_id) | (_c.name == name_or_id)
        return paging.find(tx, schedules, "schedule", named, *_visible(caller))
    for each in of_senders(tx, tasks.must_get(tx, caller.task_id), even_ended=True):
        if each.id == name_or_id:
            return each
    raise NotFound("schedule")


def page(tx: Transaction, caller: Caller, wanted: ScheduleFilter) -> Page[Any]:
    if not caller.task_id:
        filters = paging.matching([(_c.agent, wanted.agent), (_c.conversation_id, wanted.conversation)])
        state = is_in(_c.state, wanted.state) if wanted.state else IS_LIVE
        return paging.page(tx, schedules, wanted, *_visible(caller), *filters, state, size=table.SIZE)
    found = [
        each
        for each in of_senders(tx, tasks.must_get(tx, caller.task_id), even_ended=wanted.state == "ended")
        if wanted.state in (None, each.state if isinstance(each, Schedule) else "active")
        and wanted.agent in (None, each.agent)
        and wanted.conversation in (None, each.conversation_id)
    ]
    is_forward = wanted.order == "asc"
    found.sort(key=lambda each: each.id, reverse=not is_forward)
    if after := wanted.after:
        found = [each for each in found if each.id != after and (each.id > after) == is_forward]
    return paging.cut(found, wanted)


def of_senders(tx: Transaction, task: Task, *, even_ended: bool = False) -> list[Schedule | Task]:
    if task.conversation_id is None:
        return []
    place = task.conversation_id
    found = table.all_in(tx, place) if even_ended else tx.all(_TO_COME, conversation=place, task=task.id)
    made = [each for each in found if each.made_by_id]
    waiting = [each for each in queueing.waiting(tx, place) if each.id != task.id]
    if not (made or waiting):
        return []
    own, sight = {each.sender_address for each in task_messages.addressed(tx, task)}, task_messages.sight_of(tx, task)

    def is_theirs(asked: Sequence[Message]) -> bool:
        return any(each.sender_address in own for each in asked) and all(map(sight.shows, asked))

    def is_kin(schedule: Schedule) -> bool:
        return schedule.made_by_id == task.id or (
            task.firing is not None and task.firing["family"] == schedule.family_id
        )

    return [
        *(each for each in made if is_kin(each) or is_theirs(task_messages.still_stored(tx, each.asked_in))),
        *(each for each in waiting if not each.is_unprompted and is_theirs(task_messages.addressed(tx, each))),
    ]


def _visible(caller: Caller) -> Conditions:
    own = [] if caller.is_operator else [(_c.agent == caller.name) | (_c.creator_id == caller.principal_id)]
    return [paging.broad(_c.workspace_id == caller.workspace_id), *own]
