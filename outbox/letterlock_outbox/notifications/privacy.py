"""What may stand in a notification. A chat is no place for a note or a secret, even an operator's own chat."""

from contextlib import suppress
from dataclasses import replace

from letterlock_client.models import NewAction
from letterlock_hub.channels.table import channels
from letterlock_hub.conversations.messages import Message
from letterlock_hub.conversations.table import Conversation
from letterlock_hub.errors import CannotReply
from letterlock_hub.identity.caller import Caller
from letterlock_hub.store import Transaction
from letterlock_hub.tasks.table import Task
from letterlock_hub.vault import Vault
from letterlock_outbox.actions.table import Action
from letterlock_outbox.gate import screen, sources
from letterlock_outbox.gate.folding import letters
from letterlock_outbox.writing import drafts

SHORTEST_NOTE = 4
# Any other reason is the gate's or a filter's, or may stand in front of one of theirs.
_NO_OBJECTION_TO_THE_WORDS = (
    *("policy", "paused", "agent_asked", "stale", "edited", "rewritten", "unsent_text"),
    *("loop_brake", "over_budget", "no_reply_address"),
)


def may_show(tx: Transaction, keys: Vault, action: Action) -> bool:
    """The gate reads it again, since a person may have approved what it held, and notes may have come since."""
    if action.passage or (action.state == "held" and action.reason not in _NO_OBJECTION_TO_THE_WORDS):
        return False
    return screen.screen(tx, keys, action, []) is None


def may_repeat(tx: Transaction, keys: Vault, reply: Action, words: str) -> bool:
    """For what an agent says to reviewers. It passes the gate as a reply would, but may speak of the customer."""
    said = letters(words)
    noted = (letters(note.text) for note in sources.latest_notes(tx, reply.conversation_id))
    if any(min(len(said), len(note)) >= SHORTEST_NOTE and (note in said or said in note) for note in noted):
        return False
    finding = screen.screen(tx, keys, replace(reply, text=words), [])
    return finding is None or finding.rule == "untagged_reasoning"  # The gate looks for that last.


def as_reply(tx: Transaction, task: Task, conversation: Conversation, answered: list[Message]) -> Action | None:
    """A reply of this task that is never stored, for `may_repeat`."""
    author = Caller(task.workspace_id, "task", task.agent, "", "", task_id=task.id)
    with suppress(CannotReply):
        if answered and (channel := channels.get(tx, conversation.channel_id)):
            paths = [message.reply for message in answered]
            return drafts.compose(tx, author, channel, conversation, paths, NewAction.model_construct())
    return None
