"""What is stored of a held call beside its action: the request and the answer. The action has the state."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from letterlock_client.models import HeldCall
from letterlock_hub.store import Statement, Table, Transaction, param, partial_index
from letterlock_hub.tasks.table import Task
from letterlock_outbox.actions.table import Action, actions
from letterlock_outbox.calls.request import Push
from letterlock_outbox.calls.table import CallRow, calls

Headers = list[tuple[str, str]]


@dataclass
class HeldRow:
    id: str
    workspace_id: str
    task_id: str
    sameness: str
    """A keyed digest that a repeat of the request has too."""
    base_url: str
    """Its connection's, when it was held."""
    path: str
    """As the rules read it."""
    headers: dict[str, str]
    body: bytes
    """Empty for a push, whose action has the ref updates in its `context`."""
    answer_headers: list[Any] = field(default_factory=list)
    answer: bytes | None = None
    is_cut: bool = False
    """The answer was longer than what is kept."""
    needs_notice: bool = False
    """The service answered with an error, and the task has not learnt of it."""


held_calls = Table(
    "held_calls",
    HeldRow,
    sa.Index("held_calls_of_task", "task_id", "sameness"),
    partial_index("held_calls_to_notice", "workspace_id", where="needs_notice"),
)

_c = held_calls.c
_OF_TASK = sa.select(_c.id).where(_c.task_id == param("task"))
_IDS, _SAME = Statement(_OF_TASK), Statement(_OF_TASK.where(_c.sameness == param("sameness")))


def of_task(tx: Transaction, task: Task) -> list[Action]:
    """Oldest first."""
    return _actions(tx, tx.tuples(_IDS, task=task.id)) if task.held_calls else []


def same_as(tx: Transaction, task: Task, sameness: str) -> list[Action]:
    return _actions(tx, tx.tuples(_SAME, task=task.id, sameness=sameness)) if task.held_calls else []


def _actions(tx: Transaction, rows: list[tuple[Any, ...]]) -> list[Action]:
    return actions.get_all(tx, [call_id for (call_id,) in rows])


def mark_noticed(tx: Transaction, call_id: str) -> None:
    if (row := held_calls.must_get(tx, call_id)).needs_notice:
        held_calls.update(tx, row, needs_notice=False)


def push_of(action: Action) -> Push | None:
    return action.context.get("push")


def declined(refs: Sequence[str]) -> str:
    """Each is a ref's name, with the git server's reason."""
    return f"The server declined {'; '.join(refs)}"[:1000]


def summary(call: CallRow, action: Action) -> HeldCall:
    push = push_of(action)
    detail = declined(action.refused) if action.refused else action.detail
    standing = {"state": action.state, "reason": action.reason, "detail": detail}
    return HeldCall.model_validate(vars(call) | standing | {"refs": push["refs"] if push else []})


def summaries(tx: Transaction, task: Task) -> list[HeldCall]:
    return [summary(calls.must_get(tx, action.id), action) for action in of_task(tx, task)]
