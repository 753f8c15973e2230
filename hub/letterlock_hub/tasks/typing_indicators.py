"""The running tasks whose chats can show a typing indicator."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from letterlock_connectors.loading import registry
from letterlock_connectors.loading.registry import Registry
from letterlock_hub.channels.table import Channel, channels
from letterlock_hub.conversations import messages
from letterlock_hub.conversations.table import conversations
from letterlock_hub.store import Query, Transaction, is_in, param
from letterlock_hub.tasks.table import IS_UNPROMPTED, Task, tasks

MOST_AT_ONCE = 100


@lru_cache(maxsize=1)
def _running(known: Registry) -> Query[Task]:
    can_type = is_in(channels.c.kind, "", *(name for name, kind in known.kinds.items() if kind.limits.typing_seconds))
    in_such_a_chat = (
        conversations.sql.join(channels.sql, channels.c.id == conversations.c.channel_id)
        .select()
        .with_only_columns(conversations.c.id)
        .where(conversations.c.id == tasks.c.conversation_id, ~conversations.c.paused, ~channels.c.paused, can_type)
    )
    return tasks.query(
        is_in(tasks.c.state, "running"),
        tasks.c.lease_expires_at > param("now"),
        ~tasks.c.overtaken,
        ~IS_UNPROMPTED,  # Nobody waits for it, and it may well say nothing.
        in_such_a_chat.exists(),
        limit=MOST_AT_ONCE,
    )


@dataclass(frozen=True)
class TypingIndicator:
    lease_id: str
    channel: Channel
    reply: dict[str, Any]
    seconds: float
    running_for: float


def at_work(tx: Transaction) -> list[TypingIndicator]:
    found = []
    for task in tx.all(_running(registry.current()), now=tx.now):
        conversation = conversations.must_get(tx, task.conversation_id)
        channel = channels.must_get(tx, conversation.channel_id)
        seconds = channel.connector.limits.typing_seconds or 0
        found += [
            TypingIndicator(task.lease_id or "", channel, message.reply, seconds, tx.now - task.changed_at)
            for message in messages.latest_inbound(tx, conversation.id)
        ]
    return found
