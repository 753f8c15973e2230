"""Who has seen what within a conversation. Everyone in a chat sees all of it, but each mail has its own recipients."""

from collections.abc import Collection, Iterator

from hub.conversations import messages
from hub.conversations.messages import Message
from hub.conversations.table import Conversation
from hub.store import Transaction


def is_chat(conversation: Conversation) -> bool:
    return conversation.thread is not None


def of(message: Message) -> set[str]:
    """Who wrote a mail, and whom it was sent to."""
    return {message.sender_address, *message.to, *message.cc}


def known_to(tx: Transaction, conversation: Conversation, recipients: Collection[str]) -> Iterator[Message]:
    """What is no secret from any of a reply's recipients, newest first."""
    for message in messages.newest_first(tx, conversation.id):
        if is_chat(conversation) or of(message).union(message.reply.get("to", ())).issuperset(recipients):
            yield message
