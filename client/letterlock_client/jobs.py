"""The bodies that make jobs, for a client and for a task alike."""

from collections.abc import Iterable, Sequence
from typing import Any

from letterlock_client.models import NewTask, Task


def ids(tasks: Iterable[Task | str] | None) -> list[str] | None:
    if tasks is None:
        return None
    several = [tasks] if isinstance(tasks, str | Task) else tasks
    return [each if isinstance(each, str) else each.id for each in several]


def names(checks: Sequence[str] | None) -> list[str] | None:
    if checks is None:
        return None
    return [checks] if isinstance(checks, str) else list(checks)


def chain(jobs: Iterable[NewTask | str], shared: dict[str, Any]) -> dict[str, Any]:
    """A string is a title. What a job leaves unset comes from `shared`."""
    several = [jobs] if isinstance(jobs, str | NewTask) else jobs
    each = ({"title": job} if isinstance(job, str) else job.model_dump(exclude_unset=True) for job in several)
    return {"tasks": [shared | job for job in each]}
