"""The calls that make and claim jobs, for a client and for a task alike."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pydantic_core import to_jsonable_python

from letterlock_client import routes, tracing
from letterlock_client.batching import Batcher
from letterlock_client.calls import given, id_of, keyed
from letterlock_client.connection import AsyncConnection
from letterlock_client.models import NewTask, Task

Job = NewTask | Mapping[str, Any] | str


def ids(tasks: Iterable[Task | str] | None) -> list[str] | None:
    if tasks is None:
        return None
    several = [tasks] if isinstance(tasks, str | Task) else tasks
    return [id_of(each) for each in several]


def names(checks: Sequence[str] | None) -> list[str] | None:
    if checks is None:
        return None
    return [checks] if isinstance(checks, str) else list(checks)


def one(*, depends_on: Iterable[Task | str] | None = None, requires: Sequence[str] | None, **more: Any) -> routes.Call:
    return routes.create_task(depends_on=ids(depends_on), requires=names(requires), **more)


async def create(hub: AsyncConnection, creations: Batcher, call: routes.Call, key: str) -> Task:
    """Together with whatever other jobs are made at this moment."""
    keyed(key)  # A key that no header can hold is refused, whichever way the call goes.
    call = call._replace(fields=to_jsonable_python(call.fields))  # Once, since it may hold an iterator.
    item = {"task": call.fields, "key": key, **tracing.headers()}
    made = await creations.send(item, lambda: hub.ask(Task, call, key=key))
    assert made
    return made


def chain(jobs: Iterable[Job], **shared: Any) -> routes.Call:
    return routes.create_chain(tasks=several(jobs, **shared))


def several(jobs: Iterable[Job], **shared: Any) -> list[dict[str, Any]]:
    """A string is a title. What a job leaves unset comes from `shared`."""
    shared = one(**shared).fields
    return [shared | _fields(job) for job in ([jobs] if isinstance(jobs, str | NewTask | Mapping) else jobs)]


def terms(*, lease: float, requires: Sequence[str], secrets: Sequence[str], instructions: str) -> dict[str, Any]:
    """The fields of a claim that say how its task is held."""
    gate = {"secrets": names(secrets) or None, "instructions": instructions or None}
    return {"lease": lease, "requires": names(requires), **gate}


def _fields(job: Job) -> dict[str, Any]:
    if isinstance(job, str):
        return {"title": job}
    if isinstance(job, NewTask):
        return job.model_dump(exclude_unset=True)
    if "depends_on" in job or "requires" in job:
        job = {**job, "depends_on": ids(job.get("depends_on")), "requires": names(job.get("requires"))}
    return given(**job)
