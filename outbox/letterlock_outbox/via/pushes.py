"""The hub lacks a held push's pack, so the push is made only if its task goes on and repeats it."""

import sqlalchemy as sa

from letterlock_hub.errors import PushOwed
from letterlock_hub.store import Transaction, is_in
from letterlock_hub.tasks.states import ENDED
from letterlock_hub.tasks.table import Task, tasks
from letterlock_outbox.actions import held, table
from letterlock_outbox.actions.held import held_calls
from letterlock_outbox.actions.table import PUSH, Action, actions
from letterlock_outbox.actions.transitions import give_up
from letterlock_outbox.calls.table import calls
from letterlock_outbox.delivery import attempts

_UNSENT = ("held", "queued")
_c = actions.c
_STATE_OF_ITS_TASK = (
    sa.select(tasks.c.state)
    .where(held_calls.c.id == _c.id, tasks.c.id == held_calls.c.task_id)
    .correlate(actions.sql)
    .scalar_subquery()
)
STRANDED = actions.query(
    is_in(_c.notice, PUSH), is_in(_c.state, *_UNSENT), is_in(_STATE_OF_ITS_TASK, *sorted(ENDED)), limit=100
)


def owed(tx: Transaction, task: Task) -> PushOwed | None:
    """An undecided one comes first, since it may replace one that is approved."""
    if (push := min(_unsent(tx, task), key=lambda each: each.state != "held", default=None)) is None:
        return None
    wait = f"Wait for it with `letterlock task wait --call {push.id}`, and then push"
    stands, cure = ("waits for approval", wait) if push.state == "held" else ("is approved", "Now push")
    return PushOwed(
        f"The task is not complete: its push {push.id} {stands}, and only this task can make it. {cure} the same "
        f"commits again. If it is no longer wanted, run `letterlock call cancel {push.id}`."
    )


def supersede(tx: Transaction, task: Task, passing: Action) -> None:
    """The task's other pushes to those refs would find them moved."""
    for other in _unsent(tx, task):
        if _targets(tx, other) & _targets(tx, passing):
            give_up(tx, other, "cancel", "superseded", f"Its task pushed {passing.id} to the same ref instead.")


def stranded(tx: Transaction) -> list[Action]:
    """A task may fail, or be answered by a person, with a push still to make."""
    return tx.all(STRANDED)


def give_up_stranded(tx: Transaction, push_id: str) -> None:
    """Whoever has approved it is told, by its failure."""
    if actions.get(tx, push_id) is None:
        return
    push, _ = table.lock(tx, push_id)
    if (task := tasks.get(tx, push.context["task"])) is None or task.state not in ENDED:
        return
    why = "Its task ended before it pushed again. Retry the task to have it ask anew."
    if push.state == "held":
        give_up(tx, push, "cancel", "task_ended", why)
    elif push.state == "queued":
        attempts.fail(tx, push, "task_ended", why)


def _unsent(tx: Transaction, task: Task) -> list[Action]:
    return [each for each in held.of_task(tx, task) if each.is_push and each.state in _UNSENT]


def _targets(tx: Transaction, action: Action) -> set[tuple[str, str]]:
    url, push = calls.must_get(tx, action.id).url, held.push_of(action)
    return {(url, each["ref"]) for each in push["refs"]} if push else set()
