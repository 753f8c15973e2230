"""Take a message in: store it once, place it in its conversation, and make it work or say why not."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from letterlock_client.models import MessageStatus
from letterlock_connectors.contract import Incoming
from letterlock_hub import ledger, traces
from letterlock_hub.channels import routing
from letterlock_hub.channels.table import Channel
from letterlock_hub.conversations import digests, quotes, threads
from letterlock_hub.conversations import messages as message_rows
from letterlock_hub.conversations import table as conversation_rows
from letterlock_hub.conversations.messages import ANSWER, CHATTER, STOP, Message, messages
from letterlock_hub.conversations.table import Conversation, conversations
from letterlock_hub.inbox import (
    admission,
    changes,
    context,
    exchanges,
    fresh_start,
    repeats,
    round_trips,
    tombstones,
    verdicts,
)
from letterlock_hub.inbox.verdicts import FilterResult
from letterlock_hub.people import visits
from letterlock_hub.store import Transaction
from letterlock_hub.tasks import arrivals, asks, expectations, takeover, waits
from letterlock_hub.tasks.arrivals import Arrival
from letterlock_hub.vault import Vault

CanStop = Callable[[Transaction, Conversation, str, float], bool]

MOST_BYTES_IN_SETS = 2 * 2**20
"""A set holds further copies of what it writes, and gains nothing for large rows."""

_DELETED: tuple[MessageStatus, str] = ("ignored", "deleted")


@contextmanager
def together(tx: Transaction, keys: Vault, batch: Sequence[tuple[Channel, str, Incoming]]) -> Iterator[None]:
    """While these messages are received in turn, look up and write in sets.

    Mails that open conversations then take the same few statements, however many they are.
    """
    is_small = sum(len(message.raw) for _, _, message in batch) <= MOST_BYTES_IN_SETS
    with tx.in_sets(len(batch) if is_small else 1):
        mails = [(channel, mailbox, mail) for channel, mailbox, mail in batch if mail.thread is None]
        if is_small and len(mails) > 1:
            for workspace_id in sorted({channel.workspace_id for channel, _, _ in mails}):
                tx.once(expectations.lock_to_receive, workspace_id)
            fingerprints = (threads.scoped_digest(channel.id, mailbox, mail.key) for channel, mailbox, mail in mails)
            tombstones.look_ahead(tx, keys, fingerprints)
            threads.look_ahead(tx, ((channel.id, mailbox, mail) for channel, mailbox, mail in mails))
        if len(chats := [(channel, message.thread) for channel, _, message in batch if message.thread]) > 1:
            _lock_chats(tx, chats)
        yield


def receive(
    tx: Transaction,
    keys: Vault,
    channel: Channel,
    mailbox: str,
    incoming: Incoming,
    filter_results: Sequence[FilterResult] = (),
    can_stop: CanStop | None = None,
) -> Arrival | None:
    """Return None if it brings no new words. `can_stop` says whether a sender has anything open to stop."""
    is_mail = incoming.thread is None
    if is_mail:
        tx.once(expectations.lock_to_receive, channel.workspace_id)
    fingerprint = threads.scoped_digest(channel.id, mailbox, incoming.key)
    is_deleted = not is_mail and changes.was_deleted(tx, channel, fingerprint)
    if stored := tombstones.known_as(tx, keys, fingerprint):
        return None if stored == tombstones.ERASED else _take_repeat(tx, channel, stored, incoming, filter_results)
    if incoming.is_context and context.is_unwanted(tx, keys, channel, incoming):
        return None

    found, cited_action = _find_conversation(tx, channel, mailbox, incoming)
    if (exchange := exchanges.match(tx, channel, mailbox, found, incoming)) and exchange.conversation and not found:
        found, cited_action = exchange.conversation, exchange.ask.id if exchange.ask else None
    objection = verdicts.deciding(filter_results)
    status, reason = _DELETED if is_deleted else _decide_status(tx, channel, found, incoming, objection, can_stop)
    new = None if exchange else fresh_start.read(tx, channel, incoming, status, reason)
    if exchange:
        status, reason = exchange.verdict(incoming, (status, reason))
    elif new:
        incoming, (status, reason) = new.rest, new.verdict
    incoming = context.with_quote(incoming)  # Only now, since a stop word must stand alone.
    conversation = _join_or_open(tx, channel, mailbox, found, incoming, status)
    if new and new.is_granted:
        fresh_start.begin(tx, conversation)

    message = message_rows.blank(tx, conversation, incoming, fingerprint)
    message.status, message.reason, message.detail = status, reason, objection.explanation if objection else None
    _read_in_context(tx, channel, conversation, message, incoming)
    if exchange and exchange.ask:
        exchanges.mark(tx, conversation, message, exchange.ask)
    _store_with_task(tx, channel, conversation, message, incoming.more_within)
    _remember_thread(tx, conversation, incoming, cites_ours=cited_action is not None)
    visits.note(tx, channel, message, incoming)
    verdicts.record(tx, message, "admission", filter_results)
    if is_deleted:
        changes.blank_out(tx, message)
    return Arrival(message, conversation, cited_action, starts_afresh=new.is_granted if new else None)


def accept(tx: Transaction, channel: Channel, conversation: Conversation, message: Message) -> Arrival:
    """Make a stored message work, as though it arrived now."""
    if message.ask_id and (ask := asks.asks.get(tx, message.ask_id)) and ask.left_at:
        exchanges.assign(tx, message, ask.id)
        return Arrival(messages.must_get(tx, message.id), conversation)
    admission.confine_answer(tx, channel, conversation, message)  # The conversation may have gone on meanwhile.
    messages.update(tx, message, reply=message.reply, flags=message.flags)
    named = admission.named(channel, conversation.mailbox, message, verified=message.sender_verified)
    position = conversation_rows.advance(tx, conversation, named)
    task = arrivals.task_for(tx, channel, conversation, message).id
    messages.update(tx, message, status="accepted", reason=None, detail=None, position=position, task_id=task)
    admission.let_in_copies(tx, conversation, message)
    ledger.record(tx, "message.admitted", message, task=task)
    context.show_target(tx, message)
    return Arrival(message, conversation)


def _lock_chats(tx: Transaction, chats: Sequence[tuple[Channel, str]]) -> None:
    """In the order of every other batch. Taken as the messages come, the locks could deadlock with one."""
    for _, channel in sorted({channel.id: channel for channel, _ in chats}.items()):
        changes.lock_deletions(tx, channel)
        threads.lock_all(tx, channel.id, {thread for its, thread in chats if its.id == channel.id})


def _take_repeat(
    tx: Transaction, channel: Channel, message_id: str, incoming: Incoming, filter_results: Sequence[FilterResult]
) -> Arrival | None:
    take = repeats.of_mail if incoming.thread is None else repeats.of_chat
    if (news := take(tx, channel, message_id, incoming, filter_results)) is None or news.is_edit:
        return news
    _route_afresh(tx, channel, news.conversation, context.with_quote(incoming))
    return accept(tx, channel, news.conversation, news.message)


def _find_conversation(
    tx: Transaction, channel: Channel, mailbox: str, incoming: Incoming
) -> tuple[Conversation | None, str | None]:
    """Also return the action of ours that the message cites."""
    is_believed = admission.is_believed(channel, incoming.sender.verified)
    return threads.continued(tx, channel.id, mailbox, incoming, is_believed=is_believed)


def _decide_status(
    tx: Transaction,
    channel: Channel,
    conversation: Conversation | None,
    incoming: Incoming,
    objection: FilterResult | None,
    can_stop: CanStop | None,
) -> tuple[MessageStatus, str | None]:
    if incoming.is_context:
        return "ignored", context.reason(channel, conversation, incoming, objection)
    status, reason = admission.verdict(tx, channel, conversation, context.as_asked(incoming), objection)
    # In a group, whoever has a task open need not mention the bot to stop it.
    is_stop_word = (status == "accepted" or reason == CHATTER) and admission.is_stop_word(channel, incoming)
    written_at = incoming.provider_time or tx.now
    if is_stop_word and conversation and can_stop and can_stop(tx, conversation, incoming.sender.address, written_at):
        return "accepted", STOP
    return status, reason


def _join_or_open(
    tx: Transaction,
    channel: Channel,
    mailbox: str,
    conversation: Conversation | None,
    incoming: Incoming,
    status: MessageStatus,
) -> Conversation:
    """Make room for it in its conversation, or open one."""
    joining = [(incoming.sender.address, incoming.sender.verified)]
    if status == "accepted":
        joining += admission.named(channel, mailbox, incoming, verified=incoming.sender.verified)
    if conversation:
        conversation_rows.advance(tx, conversation, joining)
        if status == "accepted":
            _route_afresh(tx, channel, conversation, incoming)
        return conversation
    agent = routing.agent_for(tx, channel, mailbox, incoming)
    conversation = conversation_rows.blank(tx, channel, mailbox, agent, incoming.subject)
    conversation.thread, conversation.position = incoming.thread, 1
    conversation.participants = conversation_rows.widened({}, joining)
    return conversations.insert(tx, conversation)


def _route_afresh(tx: Transaction, channel: Channel, conversation: Conversation, incoming: Incoming) -> None:
    """A room's first task decides whose it is, rather than whatever was first said there."""
    if incoming.thread is None:
        return
    was_routed = any(route.agent == conversation.agent for route in channel.rules.routes)
    agent = routing.routed(channel, conversation.mailbox, incoming) or (channel.rules.agent if was_routed else None)
    if agent and not message_rows.any_accepted(tx, conversation.id):
        takeover.reassign(tx, conversation, agent)


def _read_in_context(
    tx: Transaction, channel: Channel, conversation: Conversation, message: Message, incoming: Incoming
) -> None:
    """Add to a new row what only its conversation can tell."""
    message.refers_to_id = context.target(tx, channel, conversation, incoming)
    if incoming.is_context:
        context.mark(message)
    admission.confine_answer(tx, channel, conversation, message)
    quotes.leave_out_history(tx, conversation, message)
    message.traceparent = tx.tracer.start(None) if tx.tracer else None
    round_trips.catch(tx, channel, conversation, message, incoming)


def _store_with_task(
    tx: Transaction, channel: Channel, conversation: Conversation, message: Message, more_within: float
) -> None:
    """Commit it with the task that expects it or the task that it makes."""
    if expecting := expectations.task_for(tx, channel, conversation, message):
        message.status, message.reason, message.task_id = "accepted", expectations.REASON, expecting.id
    elif message.status == "accepted" and message.reason not in (STOP, ANSWER):
        message.task_id = arrivals.task_for(tx, channel, conversation, message, more_within).id
    admission.explain_setting_aside(conversation, message)
    messages.insert(tx, message)
    tx.let_go(message.characters)
    admission.let_in_copies(tx, conversation, message)
    if message.status == "accepted":
        context.show_target(tx, message)
    digests.record(tx, "message.received", message, status=message.status, reason=message.reason, task=message.task_id)
    if message.traceparent:
        _trace(tx, channel, message)
    if expecting:
        expectations.match(tx, expecting, message)
    elif message.reason == ANSWER:
        waits.hear_answer(tx, message, channel.settle_after(more_within))


def _remember_thread(tx: Transaction, conversation: Conversation, incoming: Incoming, *, cites_ours: bool) -> None:
    threads.remember_received(tx, conversation, incoming, cites_ours=cites_ours)
    if incoming.thread is not None and incoming.place == "direct" and not (incoming.cites or incoming.is_context):
        threads.remember_direct_chat(tx, conversation, incoming.sender.address)


def _trace(tx: Transaction, channel: Channel, message: Message) -> None:
    facts = {"channel": channel.name, "task": message.task_id, "state": message.status, "reason": message.reason}
    traces.record(tx, f"arrive {channel.kind}", "create", message, parent=None, own=message.traceparent, facts=facts)
