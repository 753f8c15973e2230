"""A task's conversation and its exchanges with contacts may quote each other, and nothing else.

So the gate reads a question as though it went to a customer who knew this conversation alone. What the contact has
been told before frees nothing.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from letterlock_hub.conversations import parties
from letterlock_hub.conversations.table import Conversation
from letterlock_hub.inbox.exchanges import own_words
from letterlock_hub.people import facts
from letterlock_hub.store import Transaction
from letterlock_hub.tasks import asks, task_messages
from letterlock_hub.tasks.table import Task, tasks
from letterlock_outbox.actions.table import Action, actions
from letterlock_outbox.gate import sources
from letterlock_outbox.gate.folding import letters


@dataclass(frozen=True)
class Standpoint:
    origin_id: str
    """The conversation, or the job, whose words are no secret."""
    addresses: set[str]
    task_id: str | None
    jobs: list[Task] = field(default_factory=list)
    """For a job's question: that job, and the jobs that it follows on from."""


def standpoint(tx: Transaction, action: Action) -> Standpoint:
    if action.asked_by_id is None or (task := tasks.get(tx, action.asked_by_id)) is None:
        return Standpoint(action.conversation_id, set(action.content.recipients), action.task_id)
    line = asks.lineage(tx, task)
    root, jobs = line[-1], [each for each in line if not each.conversation_id]
    asked = task_messages.addressed(tx, root) if root.conversation_id else []
    customers = {address for message in asked for address in message.reply["to"]}
    origin_id = root.conversation_id or root.id
    return Standpoint(origin_id, customers or {origin_id}, root.id, jobs)


def words(
    tx: Transaction, origin_id: str, conversation: Conversation | None, readers: Collection[str]
) -> Iterator[str]:
    """The letters of the exchanges that these readers' own messages have led to, newest first."""
    if not (found := asks.of_origin(tx, origin_id)):
        return
    unseen = parties.sight_of_recipients(tx, conversation, readers).unseen if conversation else []
    others = {mail.task_id for mail in unseen if mail.direction == "in"}
    for ask in found:
        if others and (not (task := tasks.get(tx, ask.task_id)) or asks.lineage(tx, task)[-1].id in others):
            continue
        yield from _words_of(tx, ask)


def behind_facts(tx: Transaction, workspace_id: str, sender: str) -> Iterator[str]:
    """The letters of the exchanges from which a person's facts may have been learnt."""
    for task in tasks.get_all(tx, {fact.task_id for fact in facts.of_person(tx, workspace_id, sender)}):
        for ask in asks.of_task(tx, task):
            yield from _words_of(tx, ask)


def _words_of(tx: Transaction, ask: asks.Ask) -> Iterator[str]:
    # A reviewer who let a private passage go to the contact has not let it go to the customer.
    if (question := actions.get(tx, ask.id)) and question.sent_at and question.passage is None:
        yield sources.of(tx, question).letters
    for answer in asks.answers(tx, ask):
        beside = [answer.sender_name, *(file["blob"] for file in answer.attachments)]
        yield " ".join(map(letters, [sources.with_files(tx, answer, own_words(answer)), *beside]))
        yield from (part.letters for part in sources.of_files(tx, answer))
