"""Set a running task aside until a time, a signal, a message, an answer, a call's outcome or other tasks' end.

It holds no process meanwhile. Whatever came before the wait wakes the task in the same transaction, so nothing can be
missed.
"""

from collections.abc import Sequence

from letterlock_client.models import Question, StepBeginning, Wait, Waiting, Waking
from letterlock_hub import ledger
from letterlock_hub.conversations.messages import Message
from letterlock_hub.conversations.table import Conversation
from letterlock_hub.errors import Conflict, Invalid, LimitReached
from letterlock_hub.store import Transaction, is_in, param
from letterlock_hub.tasks import asks, links, queueing, regrouping, signals, steps, table, task_messages, waking
from letterlock_hub.tasks.asks import Ask
from letterlock_hub.tasks.states import ENDED
from letterlock_hub.tasks.table import Task, tasks
from letterlock_hub.tasks.transitions import move
from letterlock_hub.tasks.waking import WaitRow, waits

MOST_WAITS = 1000
SWEEP_BATCH = 100

OVERDUE = tasks.query(
    is_in(tasks.c.state, "waiting"), tasks.c.due_at <= param("now"), order_by=[tasks.c.due_at], limit=SWEEP_BATCH
)
_LISTENING = waits.query(
    waits.c.listens_in_id == param("conversation"), order_by=[waits.c.began_at.desc(), waits.c.id.desc()]
)


def begin(
    tx: Transaction,
    task: Task,
    conversation: Conversation | None,
    how: Wait,
    awaited: Sequence[Task],
    by_its_call: Waking | None = None,
) -> None:
    """`by_its_call` is given if the call that it waits for has its outcome already."""
    if how.message and conversation is None:
        raise Invalid(("message", "this task is a job, and has no conversation; `expect` waits for a mail"))
    if how.message and not queueing.has_room(task, 1):
        raise LimitReached("This task can take no more messages. Complete it, and the next message opens another.")
    links.add(tx, task, awaited, "waits")
    wanted = Waiting(signal=how.signal, message=how.message, tasks=[each.id for each in awaited], call=how.call)
    set_aside(tx, task, wanted, how.timeout, how.step)
    came = by_its_call or (how.signal and signals.take(tx, task, how.signal))
    if not came and how.message and conversation:
        came = _absorb_next(tx, task, conversation)
    if not came and awaited and all(each.state in ENDED for each in awaited):
        came = Waking(kind="tasks")
    if not came and how.timeout == 0:
        came = Waking(kind="timeout")
    queueing.promote(tx, conversation)
    if came:
        waking.wake(tx, task, conversation, came)


def begin_ask(
    tx: Transaction,
    task: Task,
    conversation: Conversation | None,
    ask: Ask,
    how: Question,
    *,
    has_failed: bool = False,
) -> None:
    set_aside(tx, task, Waiting(ask=ask.id, contact=ask.contact), how.timeout, how.step)
    queueing.promote(tx, conversation)
    if answers := asks.answers(tx, ask):
        waking.wake(tx, task, conversation, Waking(kind="answer", messages=[each.id for each in answers]))
    elif has_failed:
        waking.wake(tx, task, conversation, Waking(kind="not_sent"))
    else:
        asks.asks.update(tx, ask, listens_until=task.due_at + asks.LATE_SECONDS)


def set_aside(tx: Transaction, task: Task, wanted: Waiting, timeout: float, step: str | None) -> None:
    earlier = waits.get(tx, task.id)
    if (count := earlier.count + 1 if earlier else 1) > MOST_WAITS:
        raise LimitReached(f"A task may wait {MOST_WAITS} times. Complete it, and go on in a new one.")
    if step and steps.begin(tx, task, step, StepBeginning()).finished_at is not None:
        raise Conflict("That step already has a result, which is in the claim's `steps`. Name this wait otherwise.")
    if earlier:
        waits.delete(tx, earlier)
    listens_in = task.conversation_id if wanted.message else None
    waits.insert(tx, WaitRow(task.id, task.workspace_id, count, task.claims, tx.now, step, listens_in, wanted.expects))
    move(tx, task, "wait", due_at=tx.now + timeout, waits_for=wanted.model_dump(), under_way=True, detail=None)


def hear(tx: Transaction, conversation: Conversation, message: Message, settle: float, *, apart: bool) -> Task | None:
    """Give an accepted message to the task that last waited for one. Skip tasks that its sender may not share."""
    for row in tx.all(_LISTENING, conversation=conversation.id):
        task = tasks.lock(tx, row.id)
        if not task_messages.may_join(tx, conversation, task, [message]):
            continue
        if task.state == "waiting":
            queueing.grow(tx, task, conversation.position, message.characters)
            waking.wake(tx, task, conversation, Waking(kind="message", messages=[message.id]), settle=settle)
            return task
        # The rest of a burst joins it too, as long as nobody has read the first.
        is_unread = task.claims == row.claims and task.state not in ENDED
        if is_unread and queueing.has_room(task, message.characters) and not apart:
            queueing.grow(tx, task, conversation.position, message.characters)
            so_far = Waking.model_validate(row.woken_by)
            so_far.messages.append(message.id)
            waking.record(tx, task, row, so_far)
            return task
        waits.update(tx, row, listens_in_id=None)
    return None


def hear_answer(tx: Transaction, message: Message, settle: float) -> None:
    """For an answer that has been stored or edited. A task that no longer waits finds it in its next claim."""
    if (ask := asks.asks.get(tx, message.ask_id)) is None or tasks.get(tx, ask.task_id) is None:
        return
    task, conversation = table.lock_by_id(tx, ask.task_id)
    is_first = ask.answered_at is None
    asks.asks.update(tx, ask, answered_at=tx.now, unread_id=message.id, listens_until=tx.now + asks.BURST_SECONDS)
    ledger.record(tx, "task.answered", task, contact=ask.contact, action=ask.id, message=message.id)
    if task.state == "waiting":
        # After a reminder, people still answer the first question. More about an answered one is not the next answer.
        if is_first and waking.wanted(task).contact == ask.contact:
            came = Waking(kind="answer", ask=ask.id, messages=[message.id])
            waking.wake(tx, task, conversation, came, settle=settle)
    elif task.state not in ENDED and (row := waits.get(tx, task.id)) and row.woken_by:
        so_far = Waking.model_validate(row.woken_by)
        # While nobody has read what woke it, the rest of a burst joins that, and a late answer replaces a timeout.
        if so_far.ask == ask.id and row.claims == task.claims:
            so_far.kind, so_far.messages = "answer", [each.id for each in asks.answers(tx, ask)]
            waking.record(tx, task, row, so_far)


def give_up_answer(tx: Transaction, ask: Ask) -> None:
    """The question has not reached its contact, or is being erased."""
    if tasks.get(tx, ask.task_id):
        task, conversation = table.lock_by_id(tx, ask.task_id)
        if waking.wanted(task).ask == ask.id:
            waking.wake(tx, task, conversation, Waking(kind="not_sent"))


def overdue(tx: Transaction) -> list[Task]:
    return tx.all(OVERDUE, now=tx.now)


def time_out(tx: Transaction, seen: Task) -> Task | None:
    """Return the task, locked, if this woke it."""
    task, conversation = table.lock(tx, seen.id, seen.conversation_id)
    if task.state == "waiting" and task.due_at <= tx.now:
        waking.wake(tx, task, conversation, Waking(kind="timeout"))
        return task
    return None


def _absorb_next(tx: Transaction, task: Task, conversation: Conversation) -> Waking | None:
    """Messages that came while the task ran have opened the next one. Take them from it."""
    unread = (each for each in queueing.unclaimed(tx, conversation) if each.claims == 0 and each.turn > task.newest)
    for later in (each for each in unread if each.agent == task.agent and not (each.has_dependents or each.firing)):
        if task_messages.may_join(tx, conversation, task, moved := task_messages.of_task(tx, later)):
            regrouping.transfer(tx, moved, later, task)
            return Waking(kind="message", messages=[message.id for message in moved])
    return None
