"""One conversation's timeline: its events in order, with each message, note and action as it stands now."""

from dataclasses import dataclass, field
from typing import Any

from letterlock_client import models as wire
from letterlock_hub import access, overview
from letterlock_hub.channels import mailboxes
from letterlock_hub.channels.table import channels
from letterlock_hub.conversations import messages, parties, shares, timeline
from letterlock_hub.conversations.table import Conversation
from letterlock_hub.errors import CannotReply, Conflict
from letterlock_hub.identity.caller import Caller
from letterlock_hub.ledger import Event
from letterlock_hub.store import Transaction
from letterlock_hub.tasks import asks, queueing
from letterlock_hub.tasks.notes import notes
from letterlock_hub.tasks.table import tasks
from letterlock_outbox.actions import answers
from letterlock_outbox.actions.table import actions
from letterlock_outbox.writing import drafts
from letterlock_service import asking, people, schedules, serializers, wording
from letterlock_service.roles import WRITERS, requires
from letterlock_service.views import choices, editable

SHARES_SHOWN = 20
SCHEDULES_SHOWN = 5
# In a thread, where the order shows what the hub's own sentence names by an id.
EVENTS = {
    "message.moved": "A message went to another task.",
    "action.stale": "An unsent reply became stale.",
}


@dataclass
class Entry:
    event: Event
    kind: str
    subject: Any
    message: wire.Message | None = None
    """What an action became, once it was sent."""


@dataclass
class Audience:
    """Whom a person's reply would reach, and the latest message that it would count as answering."""

    to: list[str] = field(default_factory=list)
    others: list[str] = field(default_factory=list)
    answering: str = ""
    follows: str = ""
    """The latest reply by a colleague or an agent."""
    are_apart: bool = False
    """One of them has had a mail that another has not."""
    copies_others: bool = False
    """Unless the person says otherwise."""
    signature: str = ""

    @property
    def seen(self) -> str:
        return " ".join([self.answering, self.follows, *self.to, "/", *self.others])


def read(tx: Transaction, caller: Caller, conversation_id: str, after: str | None) -> dict[str, Any]:
    conversation = access.conversation(tx, caller, conversation_id)
    window = timeline.window(tx, conversation.id, after)
    channel = channels.get(tx, conversation.channel_id)
    links = shares.listing(tx, conversation, wire.Paging(order="desc", limit=SHARES_SHOWN)).items
    scheduled = wire.ScheduleFilter(conversation=conversation.id, order="desc", limit=SCHEDULES_SHOWN)
    return {
        "conversation": conversation,
        "name": overview.name_of(tx, conversation),
        "entries": [_entry(tx, caller, event) for event in _in_reading_order(window.events)],
        "earlier": window.earlier,
        "later": window.later,
        "is_latest": after is None,
        "task": overview.current_task(tx, conversation.id),
        "escalated": [each for each in queueing.open_tasks(tx, conversation, lock=False) if each.reason == "escalated"],
        "audience": audience(tx, caller, conversation),
        "can_amend": bool(channel and channel.connector.limits.can_amend),
        "shares": [serializers.share(tx, each) for each in links],
        "schedules": schedules.listing(tx, caller, scheduled),
        "people": people.known_in(tx, caller.workspace_id, conversation.id),
        "share_warning": shares.WARNING,
        **choices.of(tx, caller),
    }


def audience(tx: Transaction, caller: Caller, conversation: Conversation) -> Audience:
    try:
        to, others = drafts.audience(tx, caller, conversation)
    except CannotReply:
        return Audience()
    answering = "".join(each.id for each in messages.latest_inbound(tx, conversation.id))
    follows = answers.latest_by_another(tx, conversation.id, caller.principal_id) or ""
    channel, are_apart = (
        drafts.channel_of(tx, conversation.channel_id),
        len(to) > 1 and _are_apart(tx, conversation, to),
    )
    signature = mailboxes.letterhead(tx, channel, caller.principal_id).signature
    return Audience(to, others, answering, follows, are_apart, bool(channel.rules.policy.reply_all), signature)


@requires(WRITERS)
def require_unchanged(tx: Transaction, caller: Caller, conversation_id: str, seen: str) -> None:
    """A person's reply closes the tasks before it, so it must not pass over an unseen message or reply."""
    now = audience(tx, caller, access.conversation(tx, caller, conversation_id))
    if now.to and now.seen != seen:
        raise Conflict("Nothing was sent: the conversation has moved on. Read what is new, and then send again.")


def _are_apart(tx: Transaction, conversation: Conversation, to: list[str]) -> bool:
    unseen = parties.sight_of_recipients(tx, conversation, to).unseen
    return any(not parties.privy_to(mail).isdisjoint(to) for mail in unseen)


def _in_reading_order(oldest_first: list[Event]) -> list[Event]:
    """A message is recorded just after the task that it opens."""
    events = oldest_first.copy()
    for place in range(1, len(events)):
        if events[place].type == "message.received" and events[place - 1].type == "task.created":
            events[place - 1], events[place] = events[place], events[place - 1]
    return events


def _entry(tx: Transaction, caller: Caller, event: Event) -> Entry:
    """Of what has been erased, only the event is left to show."""
    is_arrival = event.type in ("message.received", "message.observed")
    if is_arrival and (message := messages.messages.get(tx, event.subject_id)):
        return Entry(event, "message", serializers.message(message))
    if event.type == "task.noted" and (note := notes.get(tx, event.data["note"])):
        return Entry(event, "note", serializers.note(note))
    if event.type == "task.asked" and (shown := asking.shown(tx, asks.asks.get_all(tx, [event.data["action"]]))):
        return Entry(event, "ask", shown[0])
    if event.type == "schedule.fired" and (task := tasks.get(tx, event.data["task"])):
        return Entry(event, "firing", task)
    if event.type == "action.created" and (action := actions.get(tx, event.subject_id)):
        sent_id = messages.id_sent_by(tx, action.id)
        sent = serializers.message(messages.messages.must_get(tx, sent_id)) if sent_id else None
        return Entry(event, "action", editable.of(tx, caller, action, in_its_thread=True), sent)
    return Entry(event, "event", EVENTS.get(event.type) or wording.sentence(event))
