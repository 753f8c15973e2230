"""Which of a conversation's tasks may share a model's memory: those that may know the same."""

import uuid

from letterlock_hub.conversations.parties import Readers, is_chat
from letterlock_hub.conversations.table import Conversation
from letterlock_hub.tasks.table import Task


def of(conversation: Conversation, task: Task, readers: Readers, *, has_memory: bool) -> str:
    """A chat's people all see its messages, but not what was fetched with one person's credential."""
    of_mail = [] if is_chat(conversation) else [sorted(readers.people), sorted(readers.stand_ins)]
    whose = [conversation.id, task.agent, task.responsible_id, task.history_from, has_memory]
    return str(uuid.uuid5(uuid.NAMESPACE_OID, repr([*whose, *of_mail])))
