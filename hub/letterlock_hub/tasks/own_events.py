"""The part of the ledger that an agent may read: what happens to the tasks that are its own now.

An event shows only what the agent could learn from the task itself. So it names no operator and no other agent.
"""

import sqlalchemy as sa

from letterlock_client import models as wire
from letterlock_hub import ledger
from letterlock_hub.identity.caller import Caller
from letterlock_hub.ledger import Event, events
from letterlock_hub.store import is_in
from letterlock_hub.store.paging import Conditions
from letterlock_hub.tasks.table import tasks

_ABOUT_MANIFESTS = ("task.run_begun", "task.run_finished")
_SHOWN = ("state", "reason", "attempt", "parent", "needs", "step", "check", "outcome", "note")


def conditions(agent: Caller) -> Conditions:
    c = events.c
    is_own = sa.exists().where(tasks.c.id == c.subject_id, tasks.c.agent == agent.name)
    is_for_the_team = is_in(c.type, ledger.NOTED) & c.data.contains('"audience":')
    return [c.type.startswith("task."), ~is_in(c.type, *_ABOUT_MANIFESTS), ~is_for_the_team, is_own]


def shown(agent: Caller, event: Event) -> wire.Event:
    whole = ledger.shown(event)
    whole.data = {name: value for name, value in whole.data.items() if name in _SHOWN}
    if event.data.get("agent") == agent.name:
        whole.data["agent"] = agent.name
    if event.actor != agent.actor:
        whole.actor = event.actor.partition(":")[0]
    return whole
