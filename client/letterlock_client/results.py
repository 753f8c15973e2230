"""Wait for a task to end, through restarts of the hub."""

import asyncio
import math
import time
from typing import Any

from letterlock_client import routes
from letterlock_client.connection import AsyncConnection
from letterlock_client.errors import ApiError, TaskFailed
from letterlock_client.models import Task

POLL_SECONDS = 30.0
PAUSE_SECONDS = 0.25
LAST_ANSWER_SECONDS = 2.0
"""How long after the timeout the hub's answer is still awaited."""


async def ended(hub: AsyncConnection, id: str, timeout: float | None) -> Task:
    """Raises `TimeoutError`, whose cause is the `ApiError` if the hub was away at the end."""
    if timeout is not None and not timeout >= 0:
        raise ValueError("timeout must be at least 0 seconds")
    hub, deadline = hub.with_patience(0), time.monotonic() + (math.inf if timeout is None else timeout)
    while True:
        wait, outage = min(max(deadline - time.monotonic(), 0), POLL_SECONDS), None
        try:
            async with asyncio.timeout(wait + LAST_ANSWER_SECONDS):
                task = Task.model_validate(await hub.call(routes.task(id, wait=round(wait, 3)), wait=wait))
        except TimeoutError:
            outage = ApiError("no_answer", f"The hub at {hub.url} gave no answer.")
        except ApiError as error:
            if not error.is_transient:
                raise
            outage = error
        else:
            if task.state in ("done", "failed", "cancelled"):
                return task
        if (left := deadline - time.monotonic()) <= 0:
            standing = outage.detail if outage else f"It is {task.state}."
            raise TimeoutError(f"{id} has no result after {timeout:g} s. {standing}") from outage
        await asyncio.sleep(min(PAUSE_SECONDS, left))


def of(task: Task) -> Any:
    if task.state != "done":
        raise TaskFailed(task)
    return task.result
