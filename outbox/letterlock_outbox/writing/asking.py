"""Store a task's question to a contact, and set the task waiting, in one transaction.

Its recipient comes from the agent's contacts, and never from the caller. Its action has no `task_id`, so nothing takes
it for a reply.
"""

from dataclasses import dataclass, replace
from textwrap import wrap

from letterlock_client.models import NewAction, Question
from letterlock_hub import ledger
from letterlock_hub.channels import table as channel_rows
from letterlock_hub.channels.patterns import base_address
from letterlock_hub.conversations.table import Conversation
from letterlock_hub.errors import Conflict, Invalid, LimitReached, Refusal
from letterlock_hub.identity import principals
from letterlock_hub.identity.caller import Caller
from letterlock_hub.inbox import admission
from letterlock_hub.store import Transaction
from letterlock_hub.tasks import asks, waits
from letterlock_hub.tasks.asks import Ask
from letterlock_hub.tasks.table import Task, tasks
from letterlock_hub.vault import Vault
from letterlock_outbox.actions import questions
from letterlock_outbox.actions.table import actions
from letterlock_outbox.review import policy
from letterlock_outbox.writing import drafts, screening, submit
from letterlock_outbox.writing.drafts import Draft
from letterlock_outbox.writing.screening import Review

MOST_OF_A_TASK = 20
MOST_REPEATS = 3
SUBJECT_CHARACTERS = 60


@dataclass(frozen=True)
class Asking:
    """The task and its conversation are locked."""

    caller: Caller
    task: Task
    conversation: Conversation | None
    wanted: Question
    sameness: str

    @classmethod
    def of(
        cls, keys: Vault, caller: Caller, task: Task, conversation: Conversation | None, wanted: Question
    ) -> "Asking":
        words = " ".join(wanted.text.split())
        sameness = keys.digest("ask", task.id, wanted.contact, words, wanted.step or "", *wanted.attachments)
        return cls(caller, task, conversation, wanted, sameness)


def earlier(tx: Transaction, asking: Asking) -> Ask | None:
    """The same question, unless it never left and its task has been retried, or it was given up for lack of time."""
    same = [ask for ask in asks.of_task(tx, asking.task) if ask.sameness == asking.sameness]
    if not same or (question := actions.get(tx, same[-1].id)) is None:
        return None
    never_left = question.state in questions.NOT_SENT and question.reason != "dropped" and not same[-1].answered_at
    return None if never_left and (same[-1].round != asking.task.round or question.reason == "timed_out") else same[-1]


def repeat(tx: Transaction, asking: Asking, ask: Ask) -> None:
    """Send nothing. The task waits on, or is woken at once with what has come of it."""
    has_failed = actions.must_get(tx, ask.id).state in questions.NOT_SENT
    if has_failed or ask.answered_at is not None:
        if ask.repeats >= MOST_REPEATS:
            raise Conflict("This task has asked that already. The claim's `asks` show what came of it, so go on.")
        asks.asks.update(tx, ask, repeats=ask.repeats + 1)
    waits.begin_ask(tx, asking.task, asking.conversation, ask, asking.wanted, has_failed=has_failed)


def draft(tx: Transaction, asking: Asking) -> Draft:
    caller, task, wanted = asking.caller, asking.task, asking.wanted
    contacts = principals.principals.must_get(tx, caller.principal_id).contacts
    if (contact := contacts.get(wanted.contact)) is None:
        known = f"its contacts are {', '.join(contacts)}" if contacts else "it has none, and only an owner can add one"
        raise Invalid(("contact", f"names no contact of this agent; {known}"))
    if (channel := channel_rows.named(tx, caller.workspace_id, contact["channel"])) is None:
        raise Conflict("This contact's channel was deleted. Go on without an answer, or escalate the task.")
    if task.asks >= MOST_OF_A_TASK:
        raise LimitReached(f"A task may ask {MOST_OF_A_TASK} questions. Go on without an answer, or escalate it.")
    # A mail program would gather questions under one subject into one thread.
    topic, *rest = wrap(" ".join(wanted.text.split())[:1000], SUBJECT_CHARACTERS) or [""]
    subject = f"{topic}{'…' * bool(rest)} [{asking.sameness[:6]}]" if channel.connector.limits.is_mail else None
    new = NewAction(
        channel=channel.name, to=[contact["to"]], subject=subject, text=wanted.text, attachments=wanted.attachments
    )
    channel, conversation, paths = drafts.opening(tx, caller, new)
    action = drafts.compose(tx, caller, channel, conversation, paths, new)
    action.task_id, action.asked_by_id = None, task.id
    drafts.check(tx, channel, action)
    return Draft(action, channel, conversation, None)


def store(tx: Transaction, keys: Vault, asking: Asking, reviewed: Review) -> Refusal | None:
    task, made = asking.task, draft(tx, asking)
    # A secret escalates the task that tried to send it, in that task's own conversation.
    as_the_task = replace(made, task=task, conversation=asking.conversation or made.conversation)
    if refusal := screening.refusal(tx, as_the_task, reviewed, subject=task):
        return refusal
    action, channel, root = made.action, made.channel, asks.lineage(tx, task)[-1]
    address = channel.connector.person_of(tuple(action.to)) or action.to[0]
    is_mail = channel.connector.limits.is_mail
    firm = admission.firm_of(address) if is_mail else None
    has_thread = action.opens_conversation and made.conversation.thread is None
    submit.store(tx, keys, made, reviewed)
    actions.update(tx, action, manifest_id=task.manifest_id)
    ask = Ask(
        id=action.id,
        workspace_id=task.workspace_id,
        task_id=task.id,
        origin_id=root.conversation_id or root.id,
        conversation_id=action.conversation_id,
        contact=asking.wanted.contact,
        sameness=asking.sameness,
        asker=policy.asker_of(tx, action),
        address=asks.key(channel.id, base_address(address) if is_mail else address),
        firm=asks.key(channel.id, firm) if firm else None,
        has_thread=has_thread,
        round=task.round,
        created_at=tx.now,
    )
    asks.asks.insert(tx, ask)
    tasks.update(tx, task, asks=task.asks + 1)
    ledger.record(tx, "task.asked", task, contact=ask.contact, action=ask.id)
    waits.begin_ask(tx, task, asking.conversation, ask, asking.wanted)
    return None
