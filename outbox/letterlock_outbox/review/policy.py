"""What agents may send by themselves: the channel's policy and their own, the brakes on loops, and their budgets.

Operators' own sends need no approval. Everything is counted in the database, so a restart resets nothing.
"""

from dataclasses import dataclass
from typing import Literal

import sqlalchemy as sa

from letterlock_client.units import DAY, HOUR
from letterlock_connectors.support.addresses import is_no_reply
from letterlock_hub.channels.patterns import base_address
from letterlock_hub.channels.table import Channel
from letterlock_hub.conversations import messages, parties
from letterlock_hub.conversations.table import Conversation
from letterlock_hub.errors import Invalid, PolicyDenied
from letterlock_hub.identity.principals import principals
from letterlock_hub.store import Statement, Transaction, is_in, param
from letterlock_hub.tasks import asks, task_messages
from letterlock_hub.tasks.table import tasks
from letterlock_outbox.actions.states import HoldReason
from letterlock_outbox.actions.table import BY_A_PERSON, IS_OUTREACH, Action, actions

HOURS_IN_A_DAYS_LIMIT = 5
QUESTIONS_IN_AN_HOUR, QUESTIONS_IN_A_DAY = 5, 20
"""That one customer can have an agent put to one contact."""
QUESTIONS_TO_A_CONTACT_IN_AN_HOUR = 100
FURTHEST_SEND_AT = 366 * DAY
_EVER_STRICTER = ("allow", "hold", "deny")

_c = actions.c
_STANDING = (
    _c.id != param("action"),
    ~BY_A_PERSON,
    ~is_in(_c.state, "cancelled"),
    ~is_in(_c.state, "held") | is_in(_c.reason, "paused"),
)
_COUNTED = (*_STANDING, _c.asked_by_id.is_(None))


def _within(seconds: int) -> sa.ColumnElement[bool]:
    """Before or after the action's own time, so that scheduling cannot pile sends up."""
    due = sa.cast(param("due"), sa.Double)
    return sa.and_(_c.due_at > due - seconds, _c.due_at < due + seconds)


_RATE = sa.select(sa.func.count().filter(_within(HOUR)), sa.func.count()).where(*_COUNTED, _within(DAY))
_WHOM = (
    _c.conversation_id == param("conversation"),
    (_c.channel_id == param("channel")) & (_c.correspondent == param("correspondent")),
)
# Progress and notices can loop too, but must never use up the room for an answer.
_OF_ANSWERS = Statement(sa.union_all(*(_RATE.where(whom, ~_c.progress, _c.notice.is_(None)) for whom in _WHOM)))
_OF_MESSAGES = Statement(sa.union_all(*(_RATE.where(whom, is_in(_c.operation, "send")) for whom in _WHOM)))
_QUESTIONS = sa.select(sa.func.count().filter(_within(HOUR)), sa.func.count()).where(*_STANDING, _within(DAY))
_QUESTIONS_TO = Statement(_QUESTIONS.where(_WHOM[1], _c.asked_by_id.is_not(None)))
_QUESTIONS_FOR = Statement(_QUESTIONS.where(_c.id == asks.asks.c.id, asks.asks.c.asker == param("asker")))
_RECIPIENTS = sa.select(sa.func.sum(_c.recipient_count)).where(_c.author_id == param("author"), *_COUNTED, _within(DAY))
_REACHED = [Statement(_RECIPIENTS.where(how)) for how in (_c.task_id.is_(None), IS_OUTREACH & _c.task_id.is_not(None))]


@dataclass(frozen=True)
class Hold:
    reason: HoldReason
    detail: str
    passage: str | None = None


@dataclass(frozen=True)
class Decision:
    permission: str
    """`allow`, `hold` or `deny`."""
    whose: Literal["channel", "agent"] = "channel"

    @property
    def hold(self) -> Hold:
        return Hold("policy", f"The {self.whose}'s policy has a person approve this.")


PAUSED = Hold("paused", "Its conversation is paused.")


def decision(tx: Transaction, channel: Channel, action: Action) -> Decision:
    """The stricter of the channel's policy and its author's, as they are now."""
    if not action.is_bound_by_policy:
        return Decision("allow")
    for_a_task = action.task_id or action.asked_by_id  # An owner chose the contact, so a question is no outreach.
    keys = ["reply", "outreach"] if action.is_outreach else ["reply" if for_a_task else "outreach"]
    author = principals.get(tx, action.author_id)
    of_channel = [Decision(getattr(channel.rules.policy, key)) for key in keys]
    of_agent = [Decision(author.policy.get(key, "allow") if author else "allow", "agent") for key in keys]
    return max(*of_channel, *of_agent, key=lambda each: _EVER_STRICTER.index(each.permission))


def require_permitted(tx: Transaction, channel: Channel, action: Action) -> None:
    if (decided := decision(tx, channel, action)).permission != "deny":
        return
    is_own = decided.whose == "agent"
    if action.is_outreach:
        raise PolicyDenied("What an agent's own schedule sends is outreach too, and the policy denies this.")
    if action.asked_by_id:
        raise PolicyDenied(f"The {decided.whose}'s `reply` policy denies questions too. Go on, or escalate the task.")
    if action.task_id:
        cause = "This agent's policy does not let it reply." if is_own else "This channel lets no agent reply."
        raise PolicyDenied(f"{cause} Complete the task with `no_reply`, or escalate it.")
    cause = "This agent is allowed no outreach." if is_own else "This channel allows agents no outreach."
    raise PolicyDenied(f"{cause} Ask an owner to change its policy.")


def due_at(tx: Transaction, channel: Channel, send_at: float | None) -> float:
    if send_at is not None and send_at > tx.now + FURTHEST_SEND_AT:
        raise Invalid(("send_at", "must be within a year from now"))
    return max(send_at or 0, tx.now + channel.rules.policy.undo)


def hold(tx: Transaction, channel: Channel, conversation: Conversation, action: Action) -> Hold | None:
    if (action.is_bound_by_policy or action.notice) and (unread := _unread(tx, conversation, action)):
        return unread
    if not action.is_bound_by_policy:
        return loop_brake(tx, channel, action) if action.notice else None
    decided = decision(tx, channel, action)
    brake = _too_many_questions(tx, action) if action.asked_by_id else loop_brake(tx, channel, action)
    if brake := brake or _budget(tx, action):
        return brake
    if decided.permission == "hold":
        return decided.hold
    return PAUSED if conversation.paused else None


def _unread(tx: Transaction, conversation: Conversation, action: Action) -> Hold | None:
    """Its task would look answered, and a robot that answers in turn would start a loop."""
    if parties.is_chat(conversation):
        return None
    latest = messages.latest_inbound(tx, conversation.id)
    flags = next((mail.flags for mail in latest if mail.reply["to"] == action.to), [])
    if "no_reply_address" not in flags and not all(map(is_no_reply, action.to)):
        return None
    detail = "It would go to a form's or a robot's address, which nobody reads."
    if "reply_to_ignored" in flags:
        detail += " The mail asks for answers elsewhere, but nothing proves that. See its Reply-To."
    return Hold("no_reply_address", f"{detail} If a person waits for this, write to them yourself.")


def loop_brake(tx: Transaction, channel: Channel, action: Action) -> Hold | None:
    """The day's limit is for loops too slow for the hour's. The correspondent's is for those that break the thread."""
    # Two conversations of one correspondent share no row to lock.
    tx.exclude_others(f"{channel.id} to {action.correspondent}")
    most = channel.max_replies_per_hour
    whom = {"conversation": action.conversation_id, "channel": channel.id, "correspondent": action.correspondent}
    rates = _OF_MESSAGES if action.progress or action.notice else _OF_ANSWERS
    for hour, day in tx.tuples(rates, action=action.id, due=action.due_at, **whom):
        if hour >= most or day >= most * HOURS_IN_A_DAYS_LIMIT:
            count = f"{hour} in an hour" if hour >= most else f"{day} in a day"
            return Hold("loop_brake", f"This conversation or correspondent has been sent {count}. It may be a loop.")
    return None


def asker_of(tx: Transaction, question: Action) -> bytes:
    """Stands for the contact and the customer, in whichever conversation. A job of its own counts as a customer."""
    root = asks.lineage(tx, tasks.must_get(tx, question.asked_by_id))[-1]
    asked = task_messages.addressed(tx, root) if root.conversation_id else []
    customer = base_address(asked[-1].sender_address) if asked else root.schedule_id or root.id
    return asks.key(question.channel_id, f"{question.correspondent} {customer}")


def _too_many_questions(tx: Transaction, question: Action) -> Hold | None:
    tx.exclude_others(f"{question.channel_id} to {question.correspondent}")
    it = {"action": question.id, "due": question.due_at}
    ((hour, day),) = tx.tuples(_QUESTIONS_FOR, asker=asker_of(tx, question), **it)
    if hour >= QUESTIONS_IN_AN_HOUR or day >= QUESTIONS_IN_A_DAY:
        count = f"{hour} questions in an hour" if hour >= QUESTIONS_IN_AN_HOUR else f"{day} questions in a day"
        return Hold("loop_brake", f"This contact has been sent {count} for the same customer.")
    ((hour, _),) = tx.tuples(_QUESTIONS_TO, channel=question.channel_id, correspondent=question.correspondent, **it)
    if hour >= QUESTIONS_TO_A_CONTACT_IN_AN_HOUR:
        return Hold("loop_brake", f"This contact has been sent {hour} questions in an hour.")
    return None


def _budget(tx: Transaction, action: Action) -> Hold | None:
    is_outreach = action.is_outreach or not (action.task_id or action.asked_by_id)
    if not is_outreach or (author := principals.get(tx, action.author_id)) is None:
        return None
    tx.exclude_others(f"outreach of {author.id}")
    reached = sum(tx.scalar(each, author=author.id, action=action.id, due=action.due_at) or 0 for each in _REACHED)
    if reached + action.recipient_count > (most := author.outreach_per_day or 0):
        return Hold("over_budget", f"Its agent may reach out to {most} recipients in a day, and has reached {reached}.")
    return None
