"""Give a task back to its agent, whatever state it is in, because a reviewer wants one of its replies written again."""

from letterlock_hub import idempotency
from letterlock_hub.conversations.table import Conversation
from letterlock_hub.store import Transaction
from letterlock_hub.tasks import administration, endings, queueing, steps, waking
from letterlock_hub.tasks.states import ENDED
from letterlock_hub.tasks.table import Task, tasks
from letterlock_hub.tasks.transitions import offer


def heir_of(tx: Transaction, task_id: str) -> Task:
    """The task that has this one's messages now, locked. It takes their conversation locked."""
    task = tasks.lock(tx, task_id)
    while task.reason == "merged":
        task = tasks.lock(tx, task.parent_id)
    return task


def give_back(tx: Transaction, task: Task, conversation: Conversation, action_id: str) -> None:
    """It takes both locked. A task that is already in the queue keeps its place."""
    idempotency.forget(tx, task.id, action_id)
    steps.reopen_for(tx, task, action_id)
    tasks.update(tx, task, sent_back=[*task.sent_back, action_id], replied=False, overtaken=False)
    if task.state == "running":  # Its holder has not read the guidance, and may repeat the call whose key is now free.
        endings.requeue(tx, task, conversation, "task.interrupted", "sent_back", 0)
    elif task.state == "waiting":  # The wait gets no result, so the agent begins it again after the new reply.
        waking.stop(tx, task)
        offer(tx, task, "wake", "sent_back", blocker=queueing.make_way(tx, task, conversation), due_at=tx.now)
    elif task.state in ENDED or task.reason == "escalated" or task.retrying_since:
        administration.retry(tx, task, conversation, is_sent_back=True)
