"""What a retry of an ended task would lose or do again, or what stands in its way."""

from dataclasses import dataclass, field

from letterlock_hub.store import Transaction
from letterlock_hub.tasks import lifecycle, links, steps, titles, undo
from letterlock_hub.tasks.states import ENDED
from letterlock_hub.tasks.table import Task, tasks
from letterlock_outbox.actions import answers

MOST_NAMED = 100


@dataclass
class Outlook:
    task: Task
    causes: list[Task] = field(default_factory=list)
    """The tasks that it depends on and that failed or were cancelled."""
    obstacle: str | None = None
    undo: list[Task] = field(default_factory=list)
    """The tasks that `obstacle` may name."""
    lost_a_dependency: bool = False
    is_answered: bool = False
    keeps_steps: bool = False
    dependents: list[Task] = field(default_factory=list)

    @property
    def can_retry(self) -> bool:
        return self.task.state in ENDED and not (self.causes or self.obstacle or self.task.reason == "merged")

    @property
    def unstarted(self) -> list[Task]:
        """The dependents that wait for it whenever it is not done."""
        return [each for each in self.dependents if each.state == "ready" or each.reason in lifecycle.UNSTARTED]

    @property
    def started(self) -> list[Task]:
        return [each for each in self.dependents if each.state in ("running", "waiting", "done")]


def outlook(tx: Transaction, task: Task) -> Outlook:
    def named(*ids: str | None) -> list[Task]:
        return titles.filled(tx, [found for each in ids[:MOST_NAMED] if each and (found := tasks.get(tx, each))])

    dependents = named(*(link.task_id for link in links.needing(tx, task) if link.kind == "depends"))
    if task.state not in ENDED:
        return Outlook(task, dependents=dependents)
    needed = links.states(tx, task, "depends") if task.depends_on else {}
    return Outlook(
        task,
        causes=named(*(each for each, state in needed.items() if state in lifecycle.GIVEN_UP)),
        obstacle=undo.obstacle_to_retry(tx, task),
        undo=named(task.undo_id, task.undoes_id),
        lost_a_dependency=len(needed) < len(task.depends_on),
        is_answered=answers.answer_to(tx, task) is not None,
        keeps_steps=steps.any_finished(tx, task),
        dependents=dependents,
    )
