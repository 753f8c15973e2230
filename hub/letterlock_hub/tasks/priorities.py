"""A conversation's task has the priority that its agent gives to conversations. It is stored, so that it is indexed."""

import sqlalchemy as sa

from letterlock_hub.identity import principals
from letterlock_hub.store import Statement, Transaction, is_in, param
from letterlock_hub.tasks.table import Task, tasks

_c = tasks.c
_UPDATE = (
    sa.update(tasks.sql)
    .where(_c.workspace_id == param("workspace"), _c.agent == param("name"), _c.channel_id > "")
    .where(_c.priority != param("new"))
    .values(priority=param("new"))
)
# One for each of the partial indexes.
_OF_OPEN_TASKS = [
    Statement(_UPDATE.where(is_in(_c.state, *states))) for states in (["ready"], ["running"], ["blocked", "waiting"])
]


def under(tx: Transaction, task: Task, agent: str) -> int:
    """The priority that the task has as that agent's."""
    if task.conversation_id is None:
        return task.priority
    return tx.once(principals.priority_of, task.workspace_id, agent) or 0


def refresh(tx: Transaction, workspace_id: str, agent: str) -> None:
    """For an agent that has been made or changed."""
    priority = principals.priority_of(tx, workspace_id, agent) or 0
    for statement in _OF_OPEN_TASKS:
        tx.run(statement, workspace=workspace_id, name=agent, new=priority)
