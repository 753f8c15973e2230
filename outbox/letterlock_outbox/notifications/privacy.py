"""What may stand in a notification. A chat is no place for a note or a secret, even an operator's own chat."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from letterlock_client.models import NewAction
from letterlock_hub.channels.table import channels
from letterlock_hub.conversations.messages import Message
from letterlock_hub.conversations.table import Conversation
from letterlock_hub.errors import CannotReply
from letterlock_hub.identity.caller import Caller
from letterlock_hub.store import Transaction
from letterlock_hub.tasks import notes
from letterlock_hub.tasks.jobs import DEEPEST_FOLLOW_ON
from letterlock_hub.tasks.notes import Note
from letterlock_hub.tasks.table import Task, tasks
from letterlock_hub.vault import Vault
from letterlock_outbox.actions.access import NO_OBJECTION_TO_THE_WORDS
from letterlock_outbox.actions.table import Action
from letterlock_outbox.gate import screen, sources
from letterlock_outbox.gate.folding import letters
from letterlock_outbox.writing import drafts

SHORTEST_NOTE = 4


def may_show(tx: Transaction, keys: Vault, action: Action) -> bool:
    """The gate reads it again, since a person may have approved what it held, and notes may have come since."""
    if action.passage or (action.state == "held" and action.reason not in NO_OBJECTION_TO_THE_WORDS):
        return False
    return screen.screen(tx, keys, action, []) is None


def holds_a_secret(tx: Transaction, keys: Vault, notification: Action, words: str) -> bool:
    return screen.screen(tx, keys, replace(notification, text=words), []) is not None


def may_repeat(
    tx: Transaction, keys: Vault, reply: Action, task: Task | None, words: str, *, is_a_programs: bool = False
) -> bool:
    """For an agent's reason or a job's title. It passes the gate as `reply` would, but may speak of the customer."""
    said = letters(words)
    noted = (letters(note.text) for note in _notes_behind(tx, task))
    if any(min(len(said), len(note)) >= SHORTEST_NOTE and (note in said or said in note) for note in noted):
        return False
    finding = screen.screen(tx, keys, replace(reply, text=words, author="agent:", notice=None), [])
    harmless = ("untagged_reasoning", *["machine_output"] * is_a_programs)  # The gate looks for these last.
    return finding is None or finding.rule in harmless


def as_reply(tx: Transaction, task: Task, conversation: Conversation, answered: list[Message]) -> Action | None:
    """A reply of this task that is never stored, for `may_repeat`."""
    author = Caller(task.workspace_id, "task", task.agent, "", "", task_id=task.id)
    with suppress(CannotReply):
        if answered and (channel := channels.get(tx, conversation.channel_id)):
            paths = [message.reply for message in answered]
            return drafts.compose(tx, author, channel, conversation, paths, NewAction.model_construct())
    return None


def _notes_behind(tx: Transaction, task: Task | None) -> Iterator[Note]:
    """The gate lets a short note pass. So these are compared whole: the task's own, and those of what led to it."""
    for _ in range(DEEPEST_FOLLOW_ON + 1):
        if task is None:
            return
        yield from sources.latest_notes(tx, task.conversation_id) if task.conversation_id else notes.latest(tx, task)
        task = tasks.get(tx, task.parent_id) if task.parent_id else None
