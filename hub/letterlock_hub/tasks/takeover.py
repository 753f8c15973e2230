"""Pause, resume and reassign a conversation. Each function takes it locked."""

from letterlock_hub import ledger
from letterlock_hub.conversations.table import Conversation, conversations
from letterlock_hub.identity import principals
from letterlock_hub.store import Transaction
from letterlock_hub.tasks import corrections, lifecycle, queueing
from letterlock_hub.tasks.table import tasks
from letterlock_hub.tasks.transitions import move


def pause(tx: Transaction, conversation: Conversation) -> None:
    """Offer no more of its tasks. One that is running may finish."""
    if conversation.paused:
        return
    conversations.update(tx, conversation, paused=True, updated_at=tx.now)
    ledger.record(tx, "conversation.paused", conversation)
    if (task := queueing.head(tx, conversation)) and task.state == "ready":
        move(tx, task, "block", "paused")


def resume(tx: Transaction, conversation: Conversation) -> None:
    """Hand it back to its agent, along with any task that was escalated."""
    if not conversation.paused:
        return
    conversations.update(tx, conversation, paused=False, updated_at=tx.now)
    ledger.record(tx, "conversation.resumed", conversation)
    handed_back = []
    for task in queueing.unclaimed(tx, conversation):
        if task.reason == "escalated":
            move(tx, task, "hand_back", "handed_back", round=task.round + 1)
            handed_back.append(task)
        elif task.reason == "paused":
            tasks.update(tx, task, reason="earlier_task")
    for task in handed_back:
        corrections.gather(tx, task)
    queueing.promote(tx, conversation)


def answered_elsewhere(tx: Transaction, conversation: Conversation, through: int) -> None:
    """A person has answered up to a position: close the unclaimed tasks, and let the others send nothing more.

    A task that has begun steps or a wait stays open, since it has more to do than answer, unless it was escalated.
    The same goes for a schedule's firing, which answers nothing.
    """
    for task in queueing.open_tasks(tx, conversation):
        if task.newest > through or (task.is_unprompted and task.reason != "escalated"):
            continue
        if task.state != "running" and (not task.under_way or task.reason == "escalated"):
            lifecycle.end(tx, task, "complete", "answered_elsewhere")
        elif not task.overtaken:
            tasks.update(tx, task, overtaken=True)
            ledger.record(tx, "task.overtaken", task)
    queueing.promote(tx, conversation)


def reassign(tx: Transaction, conversation: Conversation, agent: str) -> None:
    """Give an agent its future tasks and its unclaimed ones."""
    principals.require_agent(tx, conversation.workspace_id, agent)
    if conversation.agent == agent:
        return
    conversations.update(tx, conversation, agent=agent, updated_at=tx.now)
    ledger.record(tx, "conversation.assigned", conversation, agent=agent)
    for task in queueing.unclaimed(tx, conversation):
        queueing.hand_to(tx, task, agent)
