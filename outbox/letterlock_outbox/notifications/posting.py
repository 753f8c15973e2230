"""Put words for a linked operator into the outbox.

They go in a conversation of their own, beside any that the same person has with an agent. So no agent's history holds
them, no pause holds them, and they keep their order.
"""

from dataclasses import asdict, dataclass, replace

from letterlock_client.models import NewAction
from letterlock_client.units import DAY
from letterlock_connectors.contract import Button, Incoming
from letterlock_hub import ledger
from letterlock_hub.channels.table import Channel
from letterlock_hub.conversations import table as conversation_rows
from letterlock_hub.conversations import threads
from letterlock_hub.conversations.table import NO_AGENT, Conversation, conversations
from letterlock_hub.identity.caller import Caller
from letterlock_hub.identity.operator_links import OperatorLink
from letterlock_hub.ids import new_id
from letterlock_hub.store import Transaction, param
from letterlock_hub.vault import Vault
from letterlock_outbox.actions import parts, table
from letterlock_outbox.actions.table import NOTIFICATION, Action, actions
from letterlock_outbox.actions.transitions import give_up
from letterlock_outbox.notifications.recognising import chat_of
from letterlock_outbox.notifications.table import Notification, notifications, quoting
from letterlock_outbox.writing import drafts, submit
from letterlock_outbox.writing.drafts import Draft
from letterlock_outbox.writing.notices import AUTHOR
from letterlock_outbox.writing.screening import Review

RETELL_SECONDS = 10

_AMENDMENTS = actions.query(actions.c.conversation_id == param("conversation"), actions.c.amends_id == param("action"))


@dataclass(frozen=True)
class Text:
    words: str
    subject: str = ""
    """For mail."""
    buttons: tuple[Button, ...] = ()


@dataclass(frozen=True)
class _Unlinked:
    workspace_id: str
    mailbox: str
    address: str
    thread: str
    to: list[str]
    id: str = AUTHOR


def post(tx: Transaction, keys: Vault, channel: Channel, link: OperatorLink, text: Text) -> Action:
    """For the hub's own words. Anyone else's must pass `privacy` first."""
    return _store(tx, keys, _draft(tx, channel, link, text))


def answer(tx: Transaction, keys: Vault, channel: Channel, mailbox: str, message: Incoming, words: str) -> None:
    """Answer someone in their direct chat, whether or not they are linked."""
    place = _Unlinked(channel.workspace_id, mailbox, message.sender.address, chat_of(message), list(message.reply.to))
    _store(tx, keys, _draft(tx, channel, place, Text(words)))


def answer_mail(tx: Transaction, keys: Vault, channel: Channel, mailbox: str, address: str, text: Text) -> None:
    _store(tx, keys, _draft(tx, channel, _Unlinked(channel.workspace_id, mailbox, address, address, [address]), text))


def unsent(tx: Transaction, channel: Channel, link: OperatorLink) -> Action:
    """A notification that is never stored, in which the gate can try some words."""
    return _draft(tx, channel, link, Text("Unsent")).action


def reword(tx: Transaction, keys: Vault, channel: Channel, link: OperatorLink, sent: Action, words: str) -> bool:
    """Edit a sent notification, which takes its buttons away. Return False if an earlier edit must end first."""
    sent, _ = table.lock(tx, sent.id)
    if earlier := actions.get(tx, sent.amendment_id or ""):
        if earlier.state == "queued" and earlier.sent_at is None:
            give_up(tx, earlier, "cancel", "superseded")
        elif earlier.state in ("queued", "sending"):
            return False
    if (standing := parts.standing(tx, sent.id)) and all(part.remote_ids for part in standing):
        draft = _draft(tx, channel, link, Text(words))
        draft.action.operation, draft.action.amends_id = "edit", sent.id
        actions.update(tx, sent, amendment_id=_store(tx, keys, draft).id)
    return True


def withdraw(tx: Transaction, action_id: str) -> Action:
    """Cancel it if none of it has left."""
    action, _ = table.lock(tx, action_id)
    if action.state == "queued" and action.sent_at is None:
        give_up(tx, action, "cancel", "superseded", "It was out of date before it was sent.")
    return action


def erase(tx: Transaction, notification: Notification) -> None:
    """With the actions that hold its words. Their thread keys stay, by which an answer to it is still known."""
    notifications.delete(tx, notification)
    if notification.action_id and actions.get(tx, notification.action_id):
        first, conversation = table.lock(tx, notification.action_id)
        for action in (first, *tx.all(_AMENDMENTS, conversation=conversation.id, action=first.id)):
            for part in parts.of(tx, action):
                parts.parts.delete(tx, part)
            actions.delete(tx, action)
            ledger.record(tx, "action.erased", action)


def erase_quotes_from(tx: Transaction, conversation_id: str) -> None:
    """For one person's part of a shared conversation. What still needs somebody is told again, without that part."""
    for each in quoting(tx, conversation_id):
        erase(tx, each)
        if each.is_open:
            about = (each.workspace_id, each.link_id, each.kind, each.subject_id)
            notifications.insert(tx, Notification(new_id("ntf"), *about, tx.now, tx.now + RETELL_SECONDS))


def _draft(tx: Transaction, channel: Channel, link: OperatorLink | _Unlinked, text: Text) -> Draft:
    conversation = _conversation(tx, channel, link)
    # With the link as its author, it is not sent once the link has ended.
    author = Caller(link.workspace_id, "agent", AUTHOR, link.id, "")
    path = {"to": link.to, "others": [], "subject": text.subject, "context": {}}
    new = NewAction(text=text.words, format="text", interim=True, expires_in=DAY)
    action = replace(
        drafts.compose(tx, author, channel, conversation, [path], new),
        author=AUTHOR,
        notice=NOTIFICATION,
        buttons=[asdict(button) for button in text.buttons],
        correspondent="",  # It counts towards nobody's limit,
        due_at=tx.now,  # and waits for no undo.
        next_try_at=tx.now,
    )
    return Draft(action, channel, conversation, None)


def _store(tx: Transaction, keys: Vault, draft: Draft) -> Action:
    submit.store(tx, keys, draft, Review(draft.action.content))
    return draft.action


def _conversation(tx: Transaction, channel: Channel, link: OperatorLink | _Unlinked) -> Conversation:
    thread = threads.NOTIFICATIONS + link.thread
    if conversation := threads.of_thread(tx, channel.id, thread):
        return conversation
    conversation = conversation_rows.blank(tx, channel, link.mailbox, NO_AGENT, "Notifications")
    # No action opens it, since that would invite answers.
    conversation.thread, conversation.participants, conversation.position = thread, {link.address: True}, 1
    return conversations.insert(tx, conversation)
