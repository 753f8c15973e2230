"""Keep an ask, and the task that waits for its answer, in step with the question's action."""

from letterlock_hub.store import Transaction
from letterlock_hub.tasks import asks, waits
from letterlock_hub.tasks.table import Task
from letterlock_outbox.actions.table import Action, actions

NOT_SENT = ("failed", "cancelled", "retracted")


def follow(tx: Transaction, question: Action) -> None:
    if (ask := asks.asks.get(tx, question.id)) is None:
        return
    may_have_it = question.state in ("sending", "unknown", "sent") or (
        question.state not in NOT_SENT and question.sent_at is not None
    )
    if may_have_it and ask.left_at is None:
        asks.has_left(tx, ask)
    elif not may_have_it and ask.left_at is not None and ask.answered_at is None:
        asks.asks.update(tx, ask, left_at=None)
    if question.state in NOT_SENT:
        waits.give_up_answer(tx, ask)


def of_task(tx: Transaction, task: Task) -> list[Action]:
    return actions.get_all(tx, [ask.id for ask in asks.of_task(tx, task)])
