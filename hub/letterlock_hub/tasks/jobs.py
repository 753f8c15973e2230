"""Tasks that come through the API and belong to no conversation."""

from functools import cache, partial
from typing import NamedTuple

from letterlock_client.models import NewChain, NewTask, NewTasks
from letterlock_hub import traces
from letterlock_hub.errors import Erased, Forbidden, HubError, Invalid, LimitReached
from letterlock_hub.idempotency import Key, UsedKeys
from letterlock_hub.identity import principals
from letterlock_hub.identity.caller import Caller
from letterlock_hub.store import Transaction
from letterlock_hub.tasks import dependencies, job_options, leases, links, locks, responsible, spans, visibility
from letterlock_hub.tasks.table import Task, blank, tasks
from letterlock_hub.tasks.transitions import create

# An agent that obeys a hostile message must not be able to fill the queue.
DEEPEST_FOLLOW_ON = 3
MOST_FOLLOW_ONS = 20


class Added(NamedTuple):
    jobs: list[Task]
    is_new: bool


class Order(NamedTuple):
    """What one call asks for."""

    new: NewTask | NewTasks | NewChain
    key: str | None
    traceparent: str | None

    @property
    def wanted(self) -> list[NewTask]:
        return [self.new] if isinstance(self.new, NewTask) else self.new.tasks


def add(tx: Transaction, caller: Caller, new: NewTask | NewTasks | NewChain, key_header: str | None) -> Added:
    return add_each(tx, caller, [Order(new, key_header, tx.traceparent)])[0]


def add_each(tx: Transaction, caller: Caller, orders: list[Order]) -> list[Added]:
    """All of them, or none."""
    own = leases.require_lease(tx, caller)[0] if caller.task_id else None
    scope = f"{own.id}/{own.round}" if own else caller.principal_id
    keys = [None if each.key is None else Key.of(scope, each.key, each.new) for each in orders]
    used = UsedKeys(tx, scope, [key for key in keys if key])
    person = (caller.principal_id, caller.name) if caller.is_operator else (None, None)
    if own and (inherited := responsible.responsible_for(tx, own)):
        person = (inherited.id, inherited.name)
    agent_named = cache(partial(_agent, tx, caller))
    wanted = [each for order in orders for each in order.wanted]
    if (named := {task_id for each in wanted for task_id in each.depends_on}) and (len(named) > 1 or len(wanted) > 1):
        links.lock_all_needed(tx, caller, named)

    def fulfil(order: Order, key: Key | None) -> Added:
        if key and (earlier := used.earlier_subject(key)):
            return Added(_made_earlier(tx, earlier.split()), is_new=False)
        tx.traceparent, made = order.traceparent, list[Task]()
        chain = made if isinstance(order.new, NewChain) else []
        for position, each in enumerate(order.wanted):
            try:
                needed = links.lock_needed(tx, caller, [*each.depends_on, *(job.id for job in chain[-1:])])
                job = blank(tx, caller.workspace_id, agent_named(each.agent))
                job.responsible_id, job.responsible = person
                made.append(_add(tx, caller, job, each, own, needed, chain[0] if chain else None))
            except HubError as error:
                raise (error if each is order.new else error.within(f"tasks[{position}]")) from None
        if key:
            used.add(key, " ".join(job.id for job in made))
        return Added(made, is_new=True)

    with tx.in_sets(len(wanted)):
        return list(map(fulfil, orders, keys))


def _made_earlier(tx: Transaction, ids: list[str]) -> list[Task]:
    known = {job.id: job for job in tasks.get_all(tx, ids)}
    if len(known) < len(ids):
        raise Erased
    return [known[job_id] for job_id in ids]


def _add(
    tx: Transaction,
    caller: Caller,
    job: Task,
    new: NewTask,
    own: Task | None,
    needed: list[Task],
    first_of_chain: Task | None,
) -> Task:
    job.creator_id, job.title, job.input, job.time_limit = caller.principal_id, new.title, new.input, new.time_limit
    job_options.apply(tx, job, new, own)
    job.depends_on, job.requires = [each.id for each in needed], list(dict.fromkeys(new.requires))
    parent = None if new.parent is None else visibility.linkable_task(tx, caller, new.parent)
    if own:
        if new.parent not in (None, own.id):
            raise Forbidden("What a task token makes follows on from its own task. Leave `parent` out.")
        _adopt(tx, own, job)
    elif parent:
        job.parent_id, job.depth = parent.id, parent.depth + 1
    within = spans.of_attempt(tx, own) if own else None
    if not (within or tx.traceparent) and (related := first_of_chain or parent):
        within = related.traceparent
    job.traceparent = traces.open_for(tx, "create task", job, within, task=job.id, agent=job.agent)
    is_held_up = any(each.state != "done" for each in needed)
    create(tx, job, "lock" if job.lock and locks.join(tx, job) else "dependency" if is_held_up else None)
    if needed:
        links.add(tx, job, needed, "depends")
        dependencies.recompute_state(tx, job)
    return job


def _agent(tx: Transaction, caller: Caller, name: str | None) -> str:
    if not caller.is_operator and name in (None, caller.name):
        return caller.name
    if name is None:
        raise Invalid(("agent", "is required"))
    if caller.role == "task":
        raise Forbidden("A task token makes follow-on tasks for its own agent only. Leave `agent` out.")
    principals.require_agent(tx, caller.workspace_id, name)
    return name


def _adopt(tx: Transaction, parent: Task, job: Task) -> None:
    if parent.depth >= DEEPEST_FOLLOW_ON or parent.children >= MOST_FOLLOW_ONS:
        raise LimitReached(
            f"A task may make {MOST_FOLLOW_ONS} follow-on tasks, to a depth of {DEEPEST_FOLLOW_ON}. "
            "Do the work in this task, or escalate it."
        )
    tasks.update(tx, parent, children=parent.children + 1)
    job.parent_id, job.depth = parent.id, parent.depth + 1
