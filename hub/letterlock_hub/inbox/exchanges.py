"""Find the question that a message answers. An answer makes no task, whatever `allow` says.

In doubt a person decides, since a wrong match would show one customer's matter to another.
"""

import re
from dataclasses import dataclass
from itertools import islice
from typing import Any

import sqlalchemy as sa

from letterlock_client.models import MessageStatus
from letterlock_connectors.contract import Incoming
from letterlock_hub import attention, ledger
from letterlock_hub.channels.patterns import base_address
from letterlock_hub.channels.table import Channel
from letterlock_hub.conversations import parties, quotes, threads
from letterlock_hub.conversations.messages import ANSWER, CHATTER, IS_QUARANTINED, Message, id_sent_by, messages
from letterlock_hub.conversations.table import Conversation, conversations
from letterlock_hub.errors import Conflict, NotFound
from letterlock_hub.inbox import admission, changes, fresh_start
from letterlock_hub.store import Transaction, is_in, param
from letterlock_hub.tasks import asks, queueing, waits, waking
from letterlock_hub.tasks.asks import Ask
from letterlock_hub.tasks.states import ENDED
from letterlock_hub.tasks.table import tasks

AMBIGUOUS, UNPROVEN, BY_A_STRANGER = "answer_ambiguous", "answer_unproven", "answer_by_stranger"
CLOCK_SKEW_SECONDS = 60
MOST_OFFERED = 10
_OVERRULED = (None, CHATTER, "not_allowed", "not_verified")

_m, _a = messages.c, asks.asks.c
IS_IN_DOUBT = is_in(sa.func.coalesce(_m.reason, sa.literal_column("''")), AMBIGUOUS, UNPROVEN, BY_A_STRANGER)
_TO_THE_SAME = asks.asks.query(_a.address == param("address"), order_by=[_a.listens_until.desc()], limit=MOST_OFFERED)


@dataclass(frozen=True)
class Match:
    ask: Ask | None
    """None if it could belong to several."""
    doubt: str | None = None
    conversation: Conversation | None = None
    """Locked. Set where a mail belongs in the exchange's conversation, although its sender takes no part yet."""

    def verdict(self, incoming: Incoming, usual: tuple[MessageStatus, str | None]) -> tuple[MessageStatus, str | None]:
        """A filter's objection stands, as does a stop word, and a kind of mail that the channel does not take."""
        if usual[1] not in _OVERRULED:
            return usual
        if incoming.kind == "bounce" or (incoming.kind != "human" and "absence_notice" in incoming.flags):
            return "ignored", incoming.kind
        return ("quarantined", self.doubt) if self.doubt else ("accepted", ANSWER)


def match(
    tx: Transaction, channel: Channel, mailbox: str, found: Conversation | None, incoming: Incoming
) -> Match | None:
    """`found` is the conversation that the message continues by the usual rules."""
    if incoming.is_context or fresh_start.command_in(incoming):
        return None
    if incoming.thread is None:
        return _of_mail(tx, channel, mailbox, found, incoming)
    if not (possible := _possible_in_chat(tx, channel, mailbox, found, incoming)):
        return None
    if len(possible) > 1 or possible[0] is None:
        return Match(None, AMBIGUOUS)
    return Match(possible[0], None if admission.is_believed(channel, incoming.sender.verified) else UNPROVEN)


def mark(tx: Transaction, conversation: Conversation, message: Message, ask: Ask) -> None:
    """For a row that is not stored yet. A mail may quote the contact's exchanges about other customers."""
    message.ask_id = ask.id
    if parties.is_chat(conversation) or message.characters > quotes.MOST_CHARACTERS:
        return
    others = (each for each in tx.all(_TO_THE_SAME, address=ask.address) if each.id != ask.id)
    earlier = (
        part
        for other in others
        for each in (*asks.answers(tx, other), *filter(None, [messages.get(tx, id_sent_by(tx, other.id) or "")]))
        for part in quotes.quotable(each, message)
    )
    fresh = quotes.fresh_text(message.fresh_text or message.text, islice(earlier, quotes.MOST_EARLIER))
    message.fresh_text = None if fresh == message.text else fresh


def assign(tx: Transaction, seen: Message, ask_id: str) -> None:
    """A person says that a message which made no task is an answer. Saying it again changes nothing."""
    if (ask := asks.asks.get(tx, ask_id)) is None or ask.workspace_id != seen.workspace_id:
        raise NotFound("question")
    conversations.lock(tx, seen.conversation_id)
    message = messages.must_get(tx, seen.id)
    if (message.reason, message.ask_id) == (ANSWER, ask.id):
        return
    if message.status == "accepted" or message.deleted_at:
        raise Conflict("Only a message that was quarantined or ignored, and is not deleted, can become an answer.")
    if ask.left_at is None:
        raise Conflict("That question has not reached its contact, so nothing can answer it.")
    messages.update(tx, message, status="accepted", reason=ANSWER, detail=None, ask_id=ask.id, is_routine=False)
    ledger.record(tx, "message.admitted", message, reason=ANSWER)
    waits.hear_answer(tx, message, 0)


def candidates(tx: Transaction, message_id: str) -> list[Ask]:
    """The questions that a message in doubt may answer."""
    message = messages.must_get(tx, message_id)
    if message.ask_id:
        return list(filter(None, [asks.asks.get(tx, message.ask_id)]))
    conversation = conversations.must_get(tx, message.conversation_id)
    addresses = {
        asks.key(conversation.channel_id, each or "") for each in (message.sender_address, conversation.thread)
    }
    found = (ask for address in addresses for ask in tx.all(_TO_THE_SAME, address=address))
    return sorted((ask for ask in found if ask.left_at and ask.left_at <= message.received_at), key=lambda ask: ask.id)


def own_words(answer: Message) -> str:
    """Without any line that is marked as a quote, whatever it quotes."""
    return re.sub(r"^[ \t]*+>.*$", "", answer.fresh_text or answer.text, flags=re.MULTILINE)


def _of_mail(
    tx: Transaction, channel: Channel, mailbox: str, found: Conversation | None, mail: Incoming
) -> Match | None:
    if mail.bounce:
        ask = _named(tx, channel, mailbox, list(mail.bounce.ids))
        return Match(ask) if ask else None
    if found:
        ask = _of_thread(tx, found)
    elif ask := _named(tx, channel, mailbox, [*mail.cites[:1], *mail.cites[-1:]]):
        found = conversations.lock(tx, ask.conversation_id)
    if ask is None or found is None or found.erasing:
        return None
    sender = base_address(mail.sender.address)
    if asks.key(channel.id, sender) != ask.address and asks.key(channel.id, sender.rpartition("@")[2]) != ask.firm:
        return Match(ask, BY_A_STRANGER, found)
    return Match(ask, None if admission.is_believed(channel, mail.sender.verified) else UNPROVEN, found)


def _possible_in_chat(
    tx: Transaction, channel: Channel, mailbox: str, found: Conversation | None, incoming: Incoming
) -> list[Ask | None]:
    """None stands for the sender's own open task, in a chat where the contact is a customer too."""
    target = [incoming.refers_to.key] if incoming.refers_to else []
    # On Discord, a thread has the id of the message that it was begun on.
    names = [*target, *incoming.cites[:1], *([incoming.thread or ""] if incoming.place == "thread" else [])]
    if ask := _named(tx, channel, mailbox, list(dict.fromkeys(names))):
        return [ask]
    if incoming.place == "thread" and found and (ask := _of_thread(tx, found)):
        return [ask]
    if target:
        earlier = messages.get(tx, changes.id_named(tx, channel, target[0]) or "")
        return [ask] if earlier and earlier.ask_id and (ask := asks.asks.get(tx, earlier.ask_id)) else []
    if incoming.place != "direct":
        return []
    written_by = (incoming.provider_time or tx.now) + CLOCK_SKEW_SECONDS
    person, room = (asks.key(channel.id, each) for each in (incoming.sender.address, incoming.thread or ""))
    asked = (ask for ask in asks.listening(tx, person, room) if ask.left_at and ask.left_at < written_by)
    by_task = {ask.task_id: ask for ask in asked if not _has_moved_on(tx, ask)}
    own = queueing.open_tasks(tx, found, lock=False) if by_task and found else []
    return [*by_task.values(), *(None for task in own if task.id not in by_task)]


def _has_moved_on(tx: Transaction, ask: Ask) -> bool:
    """Where the contact's own task asked them, the chat is an ordinary one again once that task goes on."""
    if ask.origin_id != ask.conversation_id:
        return False
    task = tasks.get(tx, ask.task_id)
    return task is None or task.state in ENDED or not (ask.unread_id or waking.wanted(task).ask == ask.id)


def _named(tx: Transaction, channel: Channel, mailbox: str, names: list[str]) -> Ask | None:
    action_id = threads.action_named(tx, channel.id, mailbox, names)
    return asks.asks.get(tx, action_id) if action_id else None


def _of_thread(tx: Transaction, conversation: Conversation) -> Ask | None:
    return next((ask for ask in asks.in_conversation(tx, conversation.id) if ask.has_thread), None)


def _offered(tx: Transaction, message_id: str) -> dict[str, Any]:
    return {"asks": [ask.id for ask in candidates(tx, message_id)]}


def _how_to_assign(tx: Transaction, message_id: str) -> str:
    listed = " or ".join(f"{ask.id} (of {ask.task_id})" for ask in candidates(tx, message_id)) or "a question"
    return f"It may answer {listed}. Assign it to the question that it answers, or dismiss this."


_NEVER_READ = sa.select(_a.unread_id).where(
    _a.unread_id.is_not(None), sa.exists().where(tasks.c.id == _a.task_id, is_in(tasks.c.state, *sorted(ENDED)))
)
_ITS_TASK = sa.select(_a.task_id).where(_a.id == _m.ask_id).correlate(messages.sql).scalar_subquery()

ATTENTION = [
    attention.Source(
        attention.Kind(
            "answer_unassigned",
            "stuck",
            "A message may answer an agent's question",
            "No task has been given it. Say which question it answers, or dismiss it.",
            command="message assign {} QUESTION",
        ),
        _how_to_assign,
        messages,
        since=_m.received_at,
        where=IS_QUARANTINED & IS_IN_DOUBT,
        details=_offered,
    ),
    attention.Source(
        attention.Kind(
            "answer_unread",
            "stuck",
            "An answer came too late for its task",
            "The task that asked has ended without reading it. Retry that task, pass the answer on, or dismiss this.",
            command="task retry {}",
        ),
        "The task that asked has ended without reading it. Retry that task, pass the answer on, or dismiss this.",
        messages,
        since=sa.func.coalesce(_m.edited_at, _m.received_at),
        where=_m.id.in_(_NEVER_READ),
        is_listed=True,
        argument=_ITS_TASK,
    ),
]
