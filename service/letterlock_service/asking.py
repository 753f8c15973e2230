"""Ask a contact and wait, show a task's asks, and say which question a message answers."""

from __future__ import annotations

from collections.abc import Mapping

from letterlock_client import models as wire
from letterlock_hub import access
from letterlock_hub.channels import table as channel_rows
from letterlock_hub.channels.patterns import base_address, matches
from letterlock_hub.errors import Invalid, LeakDetected, LeaseLost, NotFound, Refusal
from letterlock_hub.identity.caller import REVIEWERS, Caller
from letterlock_hub.identity.principals import StoredContacts
from letterlock_hub.inbox import exchanges
from letterlock_hub.store import Transaction
from letterlock_hub.tasks import asks, corrections, endings, leases, waits, waking
from letterlock_hub.tasks.asks import Ask
from letterlock_hub.tasks.table import Task, tasks
from letterlock_outbox.actions import parts, questions
from letterlock_outbox.actions.table import actions
from letterlock_outbox.writing import asking, drafts, notices, screening, unsent_calls
from letterlock_service import sending, serializers
from letterlock_service.roles import requires
from letterlock_service.runtime.hub import Call


async def ask(call: Call, task_id: str, wanted: wire.Question) -> Task:
    """The first write only drafts a new question, since the gate is too slow to read it under the locks."""
    keys = call.hub.vault

    def attempt(tx: Transaction, caller: Caller, review: screening.Review | None) -> Task | drafts.Draft | Refusal:
        if task_id != caller.task_id:
            raise NotFound("task")
        try:
            task, conversation = leases.require_lease(tx, caller)
        except LeaseLost:
            return leases.first_answer(tx, caller, "ask")
        it = asking.Asking.of(keys, caller, task, conversation, wanted)
        if corrections.was_just_refused(task):  # It would ask about words that have been corrected.
            endings.restart(tx, task, conversation)
        elif earlier := asking.earlier(tx, it):
            asking.repeat(tx, it, earlier)
        elif review is None:
            return asking.draft(tx, it)
        elif refusal := asking.store(tx, keys, it, review):
            if isinstance(refusal.error, LeakDetected):  # The gate may have escalated the task.
                notices.after_attempt(tx, keys, task, conversation)
            return refusal
        leases.close(tx, leases.leases.must_get(tx, caller.lease_id), "ask", task)
        return task

    outcome = await call.write(attempt, None)
    while isinstance(outcome, drafts.Draft):
        outcome = await call.write(attempt, await sending.review_of(call, outcome))
    if isinstance(outcome, Refusal):
        raise outcome.error
    return outcome


def time_out(tx: Transaction, seen: Task) -> None:
    """End a wait whose time has come. Nobody would wait for the answer to a question that is still unsent."""
    if task := waits.time_out(tx, seen):
        unsent_calls.cancel_questions(tx, task, "timed_out")


@requires(REVIEWERS)
def assign(tx: Transaction, caller: Caller, message_id: str, wanted: wire.AnswerAssignment) -> wire.Message:
    exchanges.assign(tx, access.message(tx, caller, message_id), wanted.ask)
    return serializers.message(access.message(tx, caller, message_id))


def checked(tx: Transaction, workspace_id: str, contacts: Mapping[str, wire.Contact]) -> StoredContacts:
    """As they are stored, if each can be written to."""
    stored = {}
    for name, contact in contacts.items():
        if (channel := channel_rows.named(tx, workspace_id, contact.channel)) is None:
            raise Invalid((f"contacts.{name}.channel", "names no channel of this workspace; add the channel first"))
        parts.require_connector(channel)
        try:
            channel.connector.thread_of((to := channel.connector.recipient(contact.to),))
        except ValueError as error:
            raise Invalid((f"contacts.{name}.to", str(error))) from None
        if "*" not in channel.account and matches(channel.account, base_address(to)):
            raise Invalid((f"contacts.{name}.to", "is the channel's own address; name the person to ask"))
        stored[name] = contact.model_dump() | {"to": to}
    return stored


def usable(tx: Transaction, task: Task, contacts: StoredContacts) -> list[wire.UsableContact]:
    others = asks.of_origin(tx, task.conversation_id) if contacts and task.conversation_id and task.turn > 1 else []
    open_ones = (each for each in others if each.answered_at is None and each.listens_until > tx.now)
    awaited = {each.contact for each in open_ones if _is_awaited(tasks.get(tx, each.task_id), each)}
    return [
        wire.UsableContact(name=name, description=contact["description"], awaited=name in awaited)
        for name, contact in contacts.items()
    ]


def of_task(tx: Transaction, task: Task) -> list[wire.Ask]:
    return shown(tx, asks.of_task(tx, task))


def shown(tx: Transaction, rows: list[Ask]) -> list[wire.Ask]:
    """An answer's quoted history is left out, since it may be about other customers."""
    found = []
    for row in rows:
        if (question := actions.get(tx, row.id)) is None:  # Release 0.1.0 has erased it.
            continue
        answers = [serializers.message(each) for each in asks.answers(tx, row)]
        has_failed = question.state in questions.NOT_SENT and not answers
        standing = "waiting" if _is_awaited(tasks.get(tx, row.task_id), row) else "unanswered"
        fields = {
            "task": row.task_id,
            "text": question.text,
            "state": "answered" if answers else "not_sent" if has_failed else standing,
            "reason": question.reason if has_failed else None,
            "detail": question.detail if has_failed else None,
            "answers": [each.model_copy(update={"text": each.fresh_text}) for each in answers],
        }
        found.append(wire.Ask.model_validate(vars(row) | fields))
    return found


def _is_awaited(task: Task | None, row: Ask) -> bool:
    return task is not None and waking.wanted(task).ask == row.id
