"""An action as a page offers it for deciding and editing."""

from collections.abc import Sequence

from letterlock_client import models as wire
from letterlock_hub import overview
from letterlock_hub.conversations.table import conversations
from letterlock_hub.identity.caller import Caller
from letterlock_hub.store import Transaction
from letterlock_hub.tasks import task_messages
from letterlock_hub.tasks.table import tasks
from letterlock_outbox.actions import access
from letterlock_outbox.actions.table import Action
from letterlock_outbox.review import rejections, staleness
from letterlock_service import serializers


class Editable(wire.Action):
    has_own_subject: bool
    can_be_sent_back: bool
    html: str
    """Its text and its choices, as its recipient will see them."""
    asked: Sequence[wire.Message] = ()
    """What it answers, whole."""
    since: Sequence[wire.Message] = ()
    """What was written or edited after that."""

    @property
    def waits_stale(self) -> bool:
        return self.stale and self.state in ("held", "queued")


def of(tx: Transaction, caller: Caller, action: Action, *, in_its_thread: bool = False) -> Editable:
    """A thread has the messages already, so there only a stale action repeats them."""
    from letterlock_service.views import preview  # Its parsers are not needed to start.

    shown = Editable(
        **dict(serializers.action(tx, caller, action)),
        has_own_subject=action.opens_conversation,
        can_be_sent_back=rejections.why_not_to_send_back(action) is None,
        html=preview.as_received(tx, action),
    )
    if in_its_thread and not shown.waits_stale:
        return shown
    asked, since = staleness.context(tx, action)
    if task := action.task_id and tasks.get(tx, action.task_id):
        newer = {each.id for each in since} - {each.id for each in asked}
        own = task_messages.addressed(tx, task)
        asked = [each for each in own if each.position < action.position and each.id not in newer]
    since = since if action.state in ("held", "queued", "unknown") else []
    return shown.model_copy(
        update={"asked": list(map(serializers.message, asked)), "since": list(map(serializers.message, since))}
    )


def find(tx: Transaction, caller: Caller, action_id: str) -> Editable:
    return of(tx, caller, access.action(tx, caller, action_id))


def recipient(tx: Transaction, caller: Caller, action_id: str) -> str:
    """Whom it is for, as a person would name them."""
    action = access.action(tx, caller, action_id)
    conversation = conversations.must_get(tx, action.conversation_id)
    if conversation.thread is not None:
        return overview.name_of(tx, conversation)
    return overview.listed(action.content.recipients)
