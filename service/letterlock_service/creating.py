"""Make the jobs of many separate calls in one commit. Each keeps its own key, trace and outcome."""

from pydantic import ValidationError

from letterlock_client import tracing
from letterlock_client.models import Creation, NewTask
from letterlock_hub.errors import HubError, LeaseLost, Unauthenticated, Unavailable
from letterlock_hub.tasks import jobs
from letterlock_hub.tasks.table import Task
from letterlock_hub.validation import invalid
from letterlock_service.runtime.hub import Call


async def create_each(call: Call, given: list[Creation]) -> list[Task | HubError]:
    checked = [_checked(call, each) for each in given]
    orders = [each for each in checked if isinstance(each, jobs.Order)]
    outcomes = iter(await _create(call, orders))
    return [next(outcomes) if isinstance(each, jobs.Order) else each for each in checked]


def _checked(call: Call, given: Creation) -> jobs.Order | HubError:
    try:
        new = NewTask.model_validate(given.task)
    except ValidationError as error:
        return invalid(error.errors())
    return jobs.Order(new, given.key, tracing.validated(given.traceparent) or call.traceparent)


async def _create(call: Call, orders: list[jobs.Order]) -> list[Task | HubError]:
    """A refusal may come after a write, so it rolls back all of them. Halving then finds whose it was."""
    outcomes: list[Task | HubError] = []
    parts = [orders]
    while parts:
        part = parts.pop()
        try:
            outcomes += [added.jobs[0] for added in await call.write(jobs.add_each, part)]
        except (Unauthenticated, LeaseLost, Unavailable) as error:
            if not outcomes:
                raise
            return outcomes + [error] * (len(orders) - len(outcomes))  # The caller must hear of what was made.
        except HubError as error:
            if half := len(part) // 2:
                parts += [part[half:], part[:half]]
            else:
                outcomes += [error] * len(part)
    return outcomes
