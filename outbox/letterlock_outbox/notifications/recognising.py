"""Tell whether an incoming message points at a notification, also at one whose send is in doubt.

A provider hands over the words of what a reply points at. Those of a notification are another customer's.
"""

from collections.abc import Iterable

from letterlock_connectors.contract import Accepted, Incoming
from letterlock_hub.channels.table import Channel
from letterlock_hub.conversations import threads
from letterlock_hub.conversations.table import NO_AGENT, Conversation, conversations
from letterlock_hub.conversations.threads import ThreadKey
from letterlock_hub.store import Transaction, is_in, param
from letterlock_outbox.actions import parts, table
from letterlock_outbox.actions.table import actions
from letterlock_outbox.delivery import attempts
from letterlock_outbox.gate.folding import letters

SHORTEST_PROOF = 40
"""In letters."""

_c = actions.c
_IN_DOUBT = actions.query(
    _c.conversation_id == param("conversation"),
    is_in(_c.state, "unknown") | is_in(_c.reason, "dropped"),
    order_by=[_c.position.desc()],
    limit=20,
)


def named(tx: Transaction, channel: Channel, mailbox: str, names: Iterable[str]) -> ThreadKey | None:
    """The key of a notification that has one of these names, also if it has been erased."""
    for key in threads.keys_of(tx, channel.id, mailbox, names):
        if key.action_id and (seen := conversations.get(tx, key.conversation_id)) and seen.agent == NO_AGENT:
            return key
    return None


def chat_of(message: Incoming) -> str:
    """The direct chat, also of a message in one of its threads."""
    return message.room or message.thread or ""


def beside(tx: Transaction, channel: Channel, message: Incoming) -> Conversation | None:
    """The conversation of notifications that shares this message's chat, if any was ever sent there."""
    return threads.of_thread(tx, channel.id, threads.NOTIFICATIONS + chat_of(message))


def prove_by_words(tx: Transaction, channel: Channel, conversation: Conversation, name: str, words: str) -> None:
    """If just one notification in doubt has these words, the message with this name is that one."""
    if len(quoted := letters(words)) >= SHORTEST_PROOF:
        fitting = [each for each in tx.all(_IN_DOUBT, conversation=conversation.id) if quoted in letters(each.text)]
        if len(fitting) == 1:
            prove(tx, channel, fitting[0].id, name)


def prove(tx: Transaction, channel: Channel, action_id: str, name: str) -> None:
    """The part in doubt has arrived under this name. So it can be answered and updated."""
    action, conversation = table.lock(tx, action_id)
    if (part := parts.current(tx, action)) and part.state == "unknown":
        attempts.finish(tx, attempts.attempt_of(tx, channel, conversation, action, part), Accepted((name,)), "found")
