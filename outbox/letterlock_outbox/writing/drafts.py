"""Work out what an action would be, and refuse one that is not allowed, such as a second reply (`already_replied`).

Its recipients are fixed here. A reply's come from its task's messages, and never from the caller.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

from letterlock_client.models import NewAction
from letterlock_client.units import size
from letterlock_hub import access
from letterlock_hub.channels import mailboxes
from letterlock_hub.channels import table as channel_rows
from letterlock_hub.channels.patterns import base_address
from letterlock_hub.channels.table import Channel, channels
from letterlock_hub.conversations import files, messages, parties, threads
from letterlock_hub.conversations import table as conversation_rows
from letterlock_hub.conversations.files import Listed
from letterlock_hub.conversations.messages import Message
from letterlock_hub.conversations.table import Conversation, conversations
from letterlock_hub.errors import AlreadyReplied, CannotReply, Erased, Forbidden, Invalid, Overtaken, TooLarge
from letterlock_hub.idempotency import Key
from letterlock_hub.identity import principals
from letterlock_hub.identity.caller import Caller
from letterlock_hub.ids import new_id
from letterlock_hub.store import Transaction
from letterlock_hub.tasks import leases, queueing, task_messages
from letterlock_hub.tasks.table import Task
from letterlock_outbox.actions import answers, parts, table
from letterlock_outbox.actions.table import Action, actions
from letterlock_outbox.review import pausing, policy


@dataclass(frozen=True)
class Draft:
    action: Action
    channel: Channel
    conversation: Conversation
    """Locked or, if the action opens it, not stored yet."""
    task: Task | None
    """The caller's own, under a task token."""
    is_unsent_text: bool = False
    is_typed: bool = False
    """By a person in the console."""


@dataclass(frozen=True)
class Prepared:
    draft: Draft
    key: Key


@dataclass(frozen=True)
class Repeated:
    """An earlier call has done this already."""

    action: Action


def prepare(
    tx: Transaction, caller: Caller, new: NewAction, key_header: str | None, *, lock: bool = True
) -> Prepared | Repeated:
    """Check a request and make its draft. It stores no action. With a task token and without `lock`, it only reads.

    It runs twice for each send. The first draft is for the gate and the filters, which are too slow to run under
    locks. The lease may end or a message come meanwhile, so `submit` makes the draft again before storing it.
    """
    task = conversation = None
    if caller.task_id:
        if new.names_a_destination:
            raise Forbidden("A task token replies to its own conversation only. Leave the destination out.")
        task, conversation = leases.require_lease(tx, caller, lock=lock)
        if conversation:
            _read_ahead(tx, caller, task, conversation, to_store=lock)
    elif new.progress or new.unsent_text:
        raise Invalid(("progress" if new.progress else "unsent_text", "is only for a task token"))
    elif new.hold and caller.is_operator:
        raise Invalid(("hold", "is only for an agent, since what an operator sends needs no approval"))
    else:
        tx.exclude_others(f"outreach of {caller.principal_id}")  # Its keys and its budget have no row to lock.
    key = Key.of(_scope(task, task.newest) if task else caller.principal_id, key_header, new)
    if not lock:
        key = key._replace(lapses=False)  # Looking up a key that lapses may write to it.
    # A rerun after a correction repeats nothing, but may say something else under the same key.
    before = (key._replace(scope_id=_scope(task, newest)) for newest in task.corrected_at) if task else ()
    if earlier := key.earlier_subject(tx) or next(filter(None, (each.same_call(tx) for each in before)), None):
        if (first := actions.get(tx, earlier)) is None:
            raise Erased
        return Repeated(first)
    if task:
        channel, conversation, paths = _check_reply(tx, task, conversation, new)
    elif new.conversation is not None:
        channel, conversation, paths = _continuation(tx, caller, new.conversation)
    else:
        channel, conversation, paths = opening(tx, caller, new)
    action = compose(tx, caller, channel, conversation, paths, new)
    action.is_outreach = task is not None and task.writes_outreach
    check(tx, channel, action)
    return Prepared(Draft(action, channel, conversation, task, new.unsent_text, is_typed=caller.in_console), key)


def _read_ahead(tx: Transaction, caller: Caller, task: Task, conversation: Conversation, *, to_store: bool) -> None:
    answers.read_ahead(tx, task)
    channels.read_ahead(tx, conversation.channel_id)
    task_messages.read_ahead(tx, task)
    principals.principals.read_ahead(tx, caller.principal_id)
    if to_store:
        table.read_unsent_ahead(tx, conversation.id)
        if not parties.is_chat(conversation):
            messages.read_latest_ahead(tx, conversation.id)


def _scope(task: Task, newest: int) -> str:
    return f"{task.id}/{task.round}/{newest}"


def check(tx: Transaction, channel: Channel, action: Action) -> None:
    policy.require_permitted(tx, channel, action)
    if (most := channel.connector.limits.text_characters) and len(action.text) > most:
        raise TooLarge(f"On this channel a message may have {most:,} characters. Send the rest as a file.")


def attachments_for(
    tx: Transaction, caller: Caller, channel: Channel, ids: list[str], kept: Iterable[Listed] = ()
) -> list[Listed]:
    known = {file["id"]: file for file in kept}
    attached = [known.get(each) or files.listed(access.attachment(tx, caller, each)) for each in _distinct(ids)]
    most = channel.connector.limits.attachment_bytes
    if attached and not most:
        raise TooLarge("This channel cannot send attachments. Send a link instead.")
    if sum(file["size"] for file in attached) > most:
        raise TooLarge(f"On this channel a message's files may hold {size(most)} together. Send fewer, or a link.")
    return attached


def channel_of(tx: Transaction, channel_id: str) -> Channel:
    if (channel := channels.get(tx, channel_id)) is None:
        raise CannotReply("This conversation's channel was deleted. Complete the task with `no_reply`, or escalate it.")
    return channel


_Target = tuple[Channel, Conversation, list[dict[str, Any]]]
"""Where an action goes, with the reply paths of the messages that it answers, oldest first."""


def _check_reply(tx: Transaction, task: Task, conversation: Conversation | None, new: NewAction) -> _Target:
    """Refuse a reply that the task does not allow: `cannot_reply`, `overtaken` or `already_replied`."""
    if conversation is None:
        raise CannotReply("This task is a job, and has no conversation to reply to. Complete it with a `result`.")
    if task.overtaken:
        raise Overtaken
    if not new.follow_up and (answer := answers.answer_to(tx, task)):
        raise AlreadyReplied(
            f"This task is already answered by {answer.id}, which is {answer.state}. Complete the task. "
            "Only if there is something new to say, send it with `follow_up`."
        )
    channel, paths = channel_of(tx, conversation.channel_id), _paths(conversation, task_messages.addressed(tx, task))
    if task.firing and not paths:
        if not task.firing["asked_in"]:
            return _after_opener(tx, channel, conversation)
        if parties.is_chat(conversation):  # That message was erased, but any other leads to the same room.
            paths = _paths(conversation, messages.latest_inbound(tx, conversation.id))
    return channel, conversation, paths


def _paths(conversation: Conversation, answered: list[Message]) -> list[dict[str, Any]]:
    """`reply_all` adds nobody who was left out of one of the mails that are answered."""
    if parties.is_chat(conversation):
        return [message.reply for message in answered]
    privy = [parties.privy_to(message) for message in answered]
    return [
        message.reply | {"others": [other for other in message.reply["others"] if all(other in each for each in privy)]}
        for message in answered
    ]


def _continuation(tx: Transaction, caller: Caller, conversation_id: str) -> _Target:
    conversation = conversations.lock(tx, access.conversation(tx, caller, conversation_id).id)
    return _answering(tx, caller, conversation, queueing.open_tasks(tx, conversation))


def audience(tx: Transaction, caller: Caller, conversation: Conversation) -> tuple[list[str], list[str]]:
    """Whom the caller's message in a conversation would go to now, and whom `reply_all` would add. It only reads."""
    return _recipients(_answering(tx, caller, conversation, queueing.open_tasks(tx, conversation, lock=False))[2])


def _recipients(paths: list[dict[str, Any]]) -> tuple[list[str], list[str]]:
    # Everyone who wrote is answered, under the newest message.
    to = _distinct(address for path in reversed(paths) for address in path["to"])
    if not to:
        raise CannotReply("The message gives no address to answer. Complete the task with `no_reply`, or escalate it.")
    return to, [address for address in paths[-1]["others"] if address not in to]


def _answering(tx: Transaction, caller: Caller, conversation: Conversation, open_tasks: list[Task]) -> _Target:
    channel = channel_of(tx, conversation.channel_id)
    waiting = [message for task in open_tasks for message in task_messages.of_task(tx, task)]
    if paths := _paths(conversation, waiting or messages.latest_inbound(tx, conversation.id)):
        # A person's answer takes the place of the agent's unsent ones, so it goes to whom they were for.
        unsent = pausing.unsent_answers(tx, conversation) if caller.is_operator else []
        return channel, conversation, [*({"to": action.to} for action in unsent), *paths]
    return _after_opener(tx, channel, conversation)


def _after_opener(tx: Transaction, channel: Channel, conversation: Conversation) -> _Target:
    if (opener := answers.opener_of(tx, conversation)) is None:
        raise CannotReply("This conversation has no accepted message to answer. Admit one first.")
    ids = parts.first_ids(tx, opener.id)
    context = channel.connector.context_after(parts.outgoing(tx, conversation, opener, with_bytes=False), ids)
    return (
        channel,
        conversation,
        [{"to": opener.to, "others": opener.cc, "subject": opener.subject, "context": context}],
    )


def opening(tx: Transaction, caller: Caller, new: NewAction) -> _Target:
    if new.channel is None or not new.to:
        raise Invalid(("", "name a `conversation`, or a `channel` and `to`; only a task token replies without them"))
    channel = channel_rows.find(tx, caller.workspace_id, new.channel)
    parts.require_connector(channel)
    if not caller.is_operator and new.agent not in (None, caller.name):
        raise Forbidden("Answers to an agent's outreach go to that agent. Leave `agent` out.")
    if (agent := (new.agent or channel.rules.agent) if caller.is_operator else caller.name) is None:
        raise Invalid(("agent", "is required on this channel: name the agent whose address it comes from"))
    principals.require_agent(tx, caller.workspace_id, agent)
    to = _addresses(channel, "to", new.to)
    try:
        thread = channel.connector.thread_of(tuple(to))
    except ValueError as error:
        raise Invalid(("to", str(error))) from None
    conversation = threads.of_thread(tx, channel.id, thread) if thread else None
    if thread is None and (person := channel.connector.person_of(tuple(to))):
        conversation = threads.direct_chat(tx, channel.id, channel.account, person)
    if conversation is None:
        conversation = conversation_rows.blank(
            tx, channel, channel.account.replace("*", agent), agent, new.subject or ""
        )
        conversation.thread = thread
    return channel, conversation, [{"to": to, "others": [], "subject": conversation.subject, "context": {}}]


def _addresses(channel: Channel, field: str, given: list[str], *, but: Collection[str] = ()) -> list[str]:
    if given and field != "to" and not channel.connector.limits.is_mail:
        raise Invalid((field, "is only for mail; on this channel, send each recipient a message of their own"))
    found = []
    for index, address in enumerate(given):
        try:
            found.append(channel.connector.recipient(address))
        except ValueError as error:
            raise Invalid((f"{field}[{index}]", str(error))) from None
    return [address for address in _distinct(found) if address not in but]


def _copies_others(channel: Channel, new: NewAction) -> bool:
    if "reply_all" in new.model_fields_set:
        return new.reply_all
    return bool(channel.rules.policy.reply_all) and not new.progress


def compose(
    tx: Transaction,
    caller: Caller,
    channel: Channel,
    conversation: Conversation,
    paths: list[dict[str, Any]],
    new: NewAction,
) -> Action:
    if conversation.erasing:
        raise CannotReply("This conversation is being erased, so nothing more is sent in it. Stop working on it.")
    to, others = _recipients(paths)
    cc = _addresses(channel, "cc", new.cc, but=to) or (others if _copies_others(channel, new) else [])
    bcc = _addresses(channel, "bcc", new.bcc, but=[*to, *cc])
    letterhead = mailboxes.letterhead(tx, channel, caller.principal_id)
    send_at = new.send_at.timestamp() if new.send_at else None
    due_at = policy.due_at(tx, channel, send_at)
    expires_in = new.expires_in or channel.connector.limits.expires_in
    return Action(
        id=new_id("act"),
        workspace_id=caller.workspace_id,
        conversation_id=conversation.id,
        channel_id=channel.id,
        channel=channel.name,
        position=conversation.position + 1,
        task_id=caller.task_id,
        author_id=caller.principal_id,
        author=caller.actor,
        state="queued",
        reason=None,
        interim=new.interim or new.progress,
        progress=new.progress,
        follow_up=new.follow_up,
        send_at=send_at,
        due_at=due_at,
        next_try_at=due_at,
        expires_in=expires_in,
        expires_at=due_at + expires_in,
        created_at=tx.now,
        changed_at=tx.now,
        digest="",
        correspondent=base_address(to[0]),
        recipient_count=len(to) + len(cc) + len(bcc),
        to=to,
        cc=cc,
        bcc=bcc,
        display_name=letterhead.display_name,
        signature=letterhead.signature,
        refused=[],
        subject=paths[-1]["subject"],
        attachments=attachments_for(tx, caller, channel, new.attachments),
        context=paths[-1]["context"],
        text=new.text,
        choices=new.choices,
        hold=new.hold,
        literal=caller.is_operator if new.format is None else new.format == "text",
    )


def _distinct(values: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(values))
