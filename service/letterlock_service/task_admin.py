"""What operators and agents do to tasks and conversations from outside a lease."""

from letterlock_client.models import Admission, ConversationChange, NewCheck, NewNote, Signal
from letterlock_hub import access
from letterlock_hub.conversations.messages import Message
from letterlock_hub.conversations.table import Conversation, conversations
from letterlock_hub.errors import Conflict, Forbidden, NotFound
from letterlock_hub.identity.caller import AGENTS, REVIEWERS, Caller
from letterlock_hub.inbox import set_aside
from letterlock_hub.schedules import table as schedules
from letterlock_hub.store import Transaction
from letterlock_hub.tasks import administration, checks, dependencies, links, notes, signals, table, takeover
from letterlock_hub.tasks.checks import Check
from letterlock_hub.tasks.notes import Note
from letterlock_hub.tasks.table import Task, tasks
from letterlock_hub.vault import Vault
from letterlock_outbox.actions import answers
from letterlock_outbox.review import pausing, staleness
from letterlock_outbox.writing import notices, unsent_calls
from letterlock_service import rereading
from letterlock_service.roles import requires


@requires(AGENTS | REVIEWERS)
def retry(tx: Transaction, caller: Caller, task_id: str) -> Task:
    task, conversation = _lock(tx, caller, task_id)
    ends_a_pause = task.reason == "escalated" and not task.asked_for_no_pause
    administration.retry(tx, task, conversation)
    if ends_a_pause and conversation:
        pausing.set_paused(tx, conversation, paused=False)
    return tasks.must_get(tx, task.id)


@requires(REVIEWERS)
def retry_as_shown(tx: Transaction, caller: Caller, task_id: str, done_in_round: str) -> Task:
    """A task that is done is retried only by someone who saw it done, and so was told what that loses."""
    task, _ = _lock(tx, caller, task_id)
    if task.state == "done" and done_in_round != str(task.round):
        raise Conflict("The task has been done since this page was shown, so it was not retried. Reload the page.")
    return retry(tx, caller, task_id)


@requires(AGENTS | REVIEWERS)
def cancel(tx: Transaction, caller: Caller, keys: Vault, task_id: str) -> Task:
    task, conversation = _lock(tx, caller, task_id)
    is_asked = conversation is not None and not task.is_unprompted
    is_owed = is_asked and not task.overtaken and answers.answer_to(tx, task) is None
    administration.cancel(
        tx, task, conversation, abandoned=(is_owed or task.undoes_id is not None) and not caller.is_operator
    )
    unsent_calls.cancel_all(tx, task)
    notices.after_attempt(tx, keys, task, conversation)
    return task


@requires(AGENTS | REVIEWERS)
def assign(tx: Transaction, caller: Caller, task_id: str, agent: str, was: str | None = None) -> Task:
    task, conversation = _lock(tx, caller, task_id)
    _require_still_with(task.agent, was)
    administration.assign(tx, task, conversation, agent)
    return task


@requires(REVIEWERS)
def add_note(tx: Transaction, caller: Caller, task_id: str, new: NewNote) -> Note:
    return notes.add(tx, _lock(tx, caller, task_id)[0], new.text, new.audience)


@requires(AGENTS | REVIEWERS)
def signal(tx: Transaction, caller: Caller, task_id: str, name: str, body: Signal, key: str | None) -> Task:
    task, conversation = _lock(tx, caller, task_id, even_if_escalated=True)
    signals.send(tx, task, conversation, name, body, key)
    return task


def record_check(tx: Transaction, caller: Caller, task_id: str, name: str, body: NewCheck) -> Check:
    return checks.record(tx, _lock(tx, caller, task_id, even_if_escalated=True)[0], name, body)


def link(tx: Transaction, caller: Caller, task_id: str, needed_id: str) -> Task:
    links.lock_graph(tx, caller)
    (needed,) = links.lock_needed(tx, caller, [needed_id])
    task, _ = _lock(tx, caller, task_id)
    dependencies.link(tx, task, needed)
    return task


@requires(AGENTS | REVIEWERS)
def unlink(tx: Transaction, caller: Caller, task_id: str, needed_id: str) -> Task:
    task, _ = _lock(tx, caller, task_id)
    dependencies.unlink(tx, task, needed_id)
    return task


@requires(REVIEWERS)
def admit(tx: Transaction, caller: Caller, message_id: str, asked: Admission) -> Message:
    message = access.message(tx, caller, message_id)
    for arrival in set_aside.admit(tx, message, rereading.reply_path, asked):
        staleness.mark(tx, arrival.conversation, arrival.message)
    return access.message(tx, caller, message_id)


@requires(REVIEWERS)
def change_conversation(
    tx: Transaction, caller: Caller, conversation_id: str, wanted: ConversationChange, was: str | None = None
) -> Conversation:
    conversation = conversations.lock(tx, access.conversation(tx, caller, conversation_id).id)
    if wanted.agent is not None:
        _require_still_with(conversation.agent, was)
        is_another = conversation.agent != wanted.agent
        takeover.reassign(tx, conversation, wanted.agent)
        if is_another:
            schedules.hand_all_to(tx, conversation, wanted.agent)
    if wanted.paused is not None:
        pausing.set_paused(tx, conversation, paused=wanted.paused)
    return conversation


def _require_still_with(agent: str, was: str | None) -> None:
    """`was` is the agent that the person's page showed."""
    if was not in (None, agent):
        raise Conflict(f"Nothing was changed: someone has given this to {agent} meanwhile. Reload the page.")


def _lock(
    tx: Transaction, caller: Caller, task_id: str, *, even_if_escalated: bool = False
) -> tuple[Task, Conversation | None]:
    seen = access.task(tx, caller, task_id)
    task, conversation = table.lock(tx, seen.id, seen.conversation_id)
    if not caller.is_operator:
        if task.agent != caller.name:  # It was assigned away while this waited for the lock.
            raise NotFound("task")
        if task.reason == "escalated" and not even_if_escalated:
            raise Forbidden("This task was escalated, so only a person decides what becomes of it.")
    return task, conversation
