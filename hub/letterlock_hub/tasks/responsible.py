"""On whose behalf a task is worked."""

from letterlock_hub.identity.principals import Principal, principals
from letterlock_hub.store import Transaction
from letterlock_hub.tasks.table import Task


def responsible_for(tx: Transaction, task: Task) -> Principal | None:
    creator = principals.get(tx, task.creator_id) if task.creator_id else None
    return creator if creator and creator.kind == "operator" else None
