"""Wait for a task to end.

It listens to the topic that the end of a lease wakes anyway, so a task that nobody waits for costs nothing more.
"""

import asyncio
from typing import Any

from letterlock_client import models as wire
from letterlock_hub.identity import principals
from letterlock_hub.identity.caller import Caller
from letterlock_hub.store import Transaction
from letterlock_hub.tasks.states import ENDED
from letterlock_hub.tasks.table import newer_topic
from letterlock_service.claims import SAFETY_NET_SECONDS
from letterlock_service.runtime.hub import STOPPING, Call
from letterlock_service.views import task as task_view


async def wait_for_end(call: Call, task_id: str, seconds: float, gone: asyncio.Future[Any]) -> wire.Task:
    """Return the task when it has ended, the time is up or the hub stops. `gone` is done once the caller has left."""
    clock, caller = asyncio.get_running_loop().time, call.caller
    deadline = clock() + seconds
    task = await call.read(task_view.get, task_id)
    if task.state in ENDED:
        return task
    own_scope = caller.conversation_id or caller.task_id
    token_ends = newer_topic(own_scope) if own_scope else principals.token_topic(caller.principal_id)
    with call.hub.store.wakeups.listen(*{STOPPING, token_ends, newer_topic(task.conversation or task.id)}) as waiter:
        gone.add_done_callback(lambda _: waiter.notify())
        while (task := await call.read(_look, task_id)).state not in ENDED:
            if call.hub.stopping or gone.done() or (left := deadline - clock()) <= 0:
                break
            await waiter.wait(min(left, SAFETY_NET_SECONDS))
    return task


def _look(tx: Transaction, caller: Caller, task_id: str) -> wire.Task:
    if caller.role != "task":  # `Call.read` checks a task token's lease.
        principals.require_current(tx, caller)
    return task_view.get(tx, caller, task_id)
