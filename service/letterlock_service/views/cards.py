"""The attention list in groups, each item with what it is about."""

from dataclasses import dataclass, field
from typing import Any

from letterlock_client import models as wire
from letterlock_hub.attention import GROUPS, Kind, Tally
from letterlock_hub.channels.table import channels
from letterlock_hub.connections.lapses import lapses
from letterlock_hub.conversations import messages
from letterlock_hub.conversations.table import Conversation, conversations
from letterlock_hub.identity import principals
from letterlock_hub.identity.caller import Caller
from letterlock_hub.identity.operator_links import operator_links
from letterlock_hub.store import Transaction, is_in, param
from letterlock_hub.tasks import task_messages, titles
from letterlock_hub.tasks.asks import asks
from letterlock_hub.tasks.table import tasks
from letterlock_hub.webhooks.table import webhooks
from letterlock_outbox.actions.table import IS_CALL, Action, actions
from letterlock_outbox.calls.spending import spending
from letterlock_service import asking, attention, bulk, calls, schedules, serializers
from letterlock_service.notifications import links
from letterlock_service.views import editable, retrying

_HELD = actions.query(
    is_in(actions.c.state, "held"),
    actions.c.workspace_id == param("workspace"),
    ~IS_CALL,
    order_by=[actions.c.id],
    limit=50,
)


@dataclass
class Card:
    item: wire.AttentionItem
    about: str
    """Which template shows it."""
    subject: Any = None
    conversation: Conversation | None = None
    asked: wire.Message | None = None
    """The latest that the conversation's people wrote or, where it has gone on without a task, that task's latest."""
    outlook: retrying.Outlook | None = None
    """Of its task, if it may offer a retry."""
    asks: list[wire.Ask] = field(default_factory=list)
    """The questions that its message answers, or may answer."""

    @property
    def kind(self) -> Kind:
        return attention.KINDS[self.item.kind]

    @property
    def is_selectable(self) -> bool:
        return bulk.is_selectable(self.kind)


@dataclass
class Group:
    name: str
    title: str
    count: int
    cards: list[Card]
    after: str | None
    """Where its next page begins."""
    selectable: list[Tally]


def group(tx: Transaction, caller: Caller, name: str, wanted: wire.AttentionFilter) -> Group:
    page, tallies = attention.of_group(tx, caller, name, wanted), attention.tallies(tx, caller, name)
    return Group(
        name,
        GROUPS[name],
        sum(each.total for each in tallies),
        [_card(tx, caller, item) for item in page.items],
        page.next,
        [each for each in tallies if bulk.is_selectable(each.kind)],
    )


def held(tx: Transaction, caller: Caller) -> list[Action]:
    """Also those whose item was dismissed."""
    return tx.all(_HELD, workspace=caller.workspace_id)


def _card(tx: Transaction, caller: Caller, item: wire.AttentionItem) -> Card:
    match item.subject.partition("_")[0]:
        case "act":
            card = Card(item, "action", editable.of(tx, caller, actions.must_get(tx, item.subject)))
        case "cal" if item.kind.startswith("call_"):
            return Card(item, "call", calls.get(tx, caller, item.subject))
        case "tsk":
            card = Card(item, "task", serializers.task(titles.filled(tx, [tasks.must_get(tx, item.subject)])[0]))
        case "msg":
            card = Card(item, "message", serializers.message(messages.messages.must_get(tx, item.subject)))
            card.asks = asking.shown(tx, asks.get_all(tx, item.asks or list(filter(None, [card.subject.ask]))))
        case "chn":
            return Card(item, "channel", serializers.channel(tx, channels.must_get(tx, item.subject)))
        case "agt":
            return Card(item, "agent", serializers.principal(principals.principals.must_get(tx, item.subject)))
        case "lnk":
            return Card(item, "link", links.shown(tx, operator_links.must_get(tx, item.subject)))
        case "sch":
            card = Card(item, "schedule", schedules.get(tx, caller, item.subject))
        case "lap":
            return Card(item, "lapse", lapses.must_get(tx, item.subject))
        case "con":
            return Card(item, "budget", spending.must_get(tx, item.subject))
        case "whk":
            return Card(item, "webhook", webhooks.must_get(tx, item.subject))
        case _:
            return Card(item, "hub")
    if card.about == "task" or (item.kind == "action_failed" and card.subject.task):
        task_id = item.subject if card.about == "task" else card.subject.task
        card.outlook = retrying.outlook(tx, task) if (task := tasks.get(tx, task_id)) else None
    if conversation_id := card.subject.conversation:
        card.conversation = conversations.must_get(tx, conversation_id)
        asked = messages.latest_inbound(tx, conversation_id) if card.about == "task" else []
        if item.kind in ("task_retrying", "task_escalated") and not card.conversation.paused:
            asked = task_messages.addressed(tx, tasks.must_get(tx, item.subject))[-1:]
        card.asked = next(map(serializers.message, asked), None)
    return card
