"""Tasks that come through the API and belong to no conversation."""

from functools import cache, partial
from typing import NamedTuple

from letterlock_client.models import NewChain, NewTask, NewTasks
from letterlock_hub import traces
from letterlock_hub.errors import Erased, Forbidden, HubError, Invalid, LimitReached
from letterlock_hub.idempotency import Key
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


def add(tx: Transaction, caller: Caller, new: NewTask | NewTasks | NewChain, key_header: str | None) -> Added:
    own = leases.require_lease(tx, caller)[0] if caller.task_id else None
    scope = f"{own.id}/{own.round}" if own else caller.principal_id
    key = None if key_header is None else Key.of(scope, key_header, new)
    if key and (earlier := key.earlier_subject(tx)):
        ids = earlier.split()
        known = {job.id: job for job in tasks.get_all(tx, ids)}
        if len(known) < len(ids):
            raise Erased
        return Added([known[job_id] for job_id in ids], is_new=False)
    wanted, made = [new] if isinstance(new, NewTask) else new.tasks, list[Task]()
    chain = made if isinstance(new, NewChain) else []
    person = (caller.principal_id, caller.name) if caller.is_operator else (None, None)
    if own and (inherited := responsible.responsible_for(tx, own)):
        person = (inherited.id, inherited.name)
    agent_named = cache(partial(_agent, tx, caller))
    if (named := {task_id for each in wanted for task_id in each.depends_on}) and (len(named) > 1 or len(wanted) > 1):
        links.lock_all_needed(tx, caller, named)
    with tx.in_sets(len(wanted)):
        for position, each in enumerate(wanted):
            try:
                needed = links.lock_needed(tx, caller, [*each.depends_on, *(job.id for job in chain[-1:])])
                job = blank(tx, caller.workspace_id, agent_named(each.agent))
                job.responsible_id, job.responsible = person
                made.append(_add(tx, caller, job, each, own, needed, chain[0] if chain else None))
            except HubError as error:
                raise (error if each is new else error.within(f"tasks[{position}]")) from None
    if key:
        key.use(tx, " ".join(job.id for job in made))
    return Added(made, is_new=True)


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
