"""A message that is stored has come once more. Take in what has changed.

It is an `Arrival` if a message that was work has new words, or if one that was passed over is to be accepted now.
"""

from collections.abc import Sequence

from letterlock_client.models import MessageStatus
from letterlock_connectors.contract import Incoming
from letterlock_hub.channels.table import Channel
from letterlock_hub.conversations.messages import ANSWER, CHATTER, SPAM, Message, messages
from letterlock_hub.conversations.table import Conversation, conversations
from letterlock_hub.inbox import admission, changes, context, verdicts
from letterlock_hub.inbox.verdicts import FilterResult
from letterlock_hub.store import Transaction
from letterlock_hub.tasks import arrivals, waits
from letterlock_hub.tasks.arrivals import Arrival

_FILED_AWAY = (SPAM, "archived")


def of_mail(
    tx: Transaction, channel: Channel, message_id: str, incoming: Incoming, filter_results: Sequence[FilterResult]
) -> Arrival | None:
    """If it was stored as spam or as archived and now comes from the inbox, a person wants it answered."""
    if incoming.passed_over in _FILED_AWAY or (seen := messages.must_get(tx, message_id)).reason not in _FILED_AWAY:
        return None
    conversation = conversations.lock(tx, seen.conversation_id)
    if (message := messages.must_get(tx, message_id)).reason not in _FILED_AWAY or conversation.erasing:
        return None
    objection = verdicts.deciding(filter_results)
    status, reason = admission.verdict(tx, channel, conversation, incoming, objection)
    return _rejudged(tx, conversation, message, status, reason, objection)


def of_chat(
    tx: Transaction, channel: Channel, message_id: str, incoming: Incoming, filter_results: Sequence[FilterResult]
) -> Arrival | None:
    """It is unchanged, edited, or given as context."""
    conversation = conversations.lock(tx, messages.must_get(tx, message_id).conversation_id)
    message, objection = messages.must_get(tx, message_id), verdicts.deciding(filter_results)
    if message.deleted_at or conversation.erasing:
        return None
    if incoming.is_context:
        if objection is None:
            context.recall(tx, channel, conversation, message, incoming)
        return None
    asked_nothing = message.status == "ignored" and message.reason in (CHATTER, *context.NOT_YET_READ)
    status, reason = admission.verdict(tx, channel, conversation, context.as_asked(incoming), objection)
    # A person who admits a stranger's message, or points at it, vouches for those words and no others in their place.
    is_an_answer = message.reason == ANSWER and admission.is_believed(channel, incoming.sender.verified)
    is_readable = message.status == "accepted" or message.reason == CHATTER
    is_unvouched = (
        is_readable and not is_an_answer and admission.why_barred(channel, conversation, incoming) is not None
    )
    # A request that a filter holds goes before a person, who must see its new words.
    is_for_a_person = asked_nothing and incoming.mentions_us and status == "quarantined"
    withheld = is_unvouched or (objection is not None and not is_for_a_person)
    edited = changes.edit(tx, message_id, context.with_quote(incoming), withheld=withheld)
    if edited:
        verdicts.record(tx, edited, "admission", filter_results)
    if withheld:
        return None
    if edited and edited.reason == ANSWER:
        waits.hear_answer(tx, edited, channel.settle)
        return None
    if edited and edited.status == "accepted":
        arrivals.edited(tx, channel, conversation, edited)
        return Arrival(edited, conversation, is_edit=True)
    asks_now = (edited and incoming.mentions_us) or context.was_missed(tx, channel, message, incoming)
    if not (asked_nothing and asks_now) or status == "ignored":
        return None
    message = edited or message
    flags = [flag for flag in message.flags if flag != context.FLAG]
    messages.update(tx, message, flags=flags, refers_to_id=context.target(tx, channel, conversation, incoming))
    return _rejudged(tx, conversation, message, status, reason, objection)


def _rejudged(
    tx: Transaction,
    conversation: Conversation,
    message: Message,
    status: MessageStatus,
    reason: str | None,
    objection: FilterResult | None,
) -> Arrival | None:
    if status == "accepted":
        return Arrival(message, conversation)
    messages.update(tx, message, status=status, reason=reason, detail=objection and objection.explanation)
    return None
