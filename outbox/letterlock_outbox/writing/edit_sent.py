"""Edit or retract a chat message that has been sent.

Either is an action of its own, which amends the first. So an edit meets the gate and the policy as any words do,
and each call to the provider has a state and survives a restart.
"""

from dataclasses import replace

from letterlock_client.models import ActionEdit, NewAction
from letterlock_hub.channels.table import Channel
from letterlock_hub.conversations.table import Conversation
from letterlock_hub.errors import CannotAmend, Conflict, Invalid, StaleDigest
from letterlock_hub.identity.caller import Caller
from letterlock_hub.store import Transaction
from letterlock_hub.tasks.table import tasks
from letterlock_hub.vault import Vault
from letterlock_outbox.actions import parts
from letterlock_outbox.actions.states import OPEN_ACTIONS
from letterlock_outbox.actions.table import Action, Operation, actions
from letterlock_outbox.actions.transitions import give_up
from letterlock_outbox.review import staleness
from letterlock_outbox.writing import drafts, edit_unsent, screening, submit
from letterlock_outbox.writing.drafts import Draft, Repeated
from letterlock_outbox.writing.screening import Review


def is_for(tx: Transaction, action: Action) -> bool:
    """Whether an edit of this action is for this module, and not for `letterlock_outbox.writing.edit_unsent`."""
    return action.state == "sent" and drafts.channel_of(tx, action.channel_id).connector.limits.can_amend


def prepare_edit(tx: Transaction, caller: Caller, action_id: str, edit: ActionEdit) -> Draft | Repeated:
    original, conversation, task = edit_unsent.lock(tx, caller, action_id)
    channel = _amendable(tx, original)
    if edit.digest not in (None, staleness.digest(original)):
        raise StaleDigest
    if edit.model_fields_set - {"digest"} != {"text"} or not (edit.text or "").strip():
        raise Invalid(("text", "is all that can change once an action is sent, and must not be blank"))
    if latest := latest_of(tx, original):
        if (latest.operation, latest.text) == ("edit", edit.text) and latest.state in (*OPEN_ACTIONS, "sent"):
            return Repeated(original)
        if latest.state in OPEN_ACTIONS:
            raise Conflict(f"An earlier change to it, {latest.id}, is {latest.state}. Edit or cancel that one.")
    amendment = _amendment(tx, caller, channel, conversation, original, "edit", edit.text or "")
    drafts.check(tx, channel, amendment)
    return Draft(amendment, channel, conversation, task)


def edit(
    tx: Transaction, caller: Caller, keys: Vault, action_id: str, wanted: ActionEdit, reviewed: Review
) -> submit.Outcome:
    if isinstance(draft := prepare_edit(tx, caller, action_id, wanted), Repeated):
        return draft
    original = actions.must_get(tx, action_id)
    if refusal := screening.refusal(tx, draft, reviewed, subject=original):
        return refusal
    submit.store(tx, keys, draft, reviewed)
    actions.update(tx, original, amendment_id=draft.action.id)
    return submit.Stored(original)


def retract(tx: Transaction, caller: Caller, keys: Vault, action_id: str) -> Action:
    """Taking words back needs no approval, and no pause holds it."""
    original, conversation, task = edit_unsent.lock(tx, caller, action_id, to_take_back=True)
    latest = latest_of(tx, original)
    if original.state == "retracted" or (latest and latest.operation == "retract" and latest.state in OPEN_ACTIONS):
        return original
    channel = _amendable(tx, original)
    if latest and latest.state in ("held", "queued"):
        give_up(tx, latest, "cancel", "cancelled")
    elif latest and latest.state in OPEN_ACTIONS:
        raise Conflict(f"An edit of it, {latest.id}, is {latest.state}. Retract it once that has ended.")
    amendment = _amendment(tx, caller, channel, conversation, original, "retract", "")
    submit.store(tx, keys, Draft(amendment, channel, conversation, task), Review(amendment.content))
    actions.update(tx, original, amendment_id=amendment.id)
    return original


def latest_of(tx: Transaction, original: Action) -> Action | None:
    return actions.get(tx, original.amendment_id) if original.amendment_id else None


def _amendable(tx: Transaction, original: Action) -> Channel:
    channel = drafts.channel_of(tx, original.channel_id)
    parts.require_connector(channel)
    if not channel.connector.limits.can_amend:
        raise CannotAmend("On this channel, what is sent cannot be changed or recalled. Send a correction instead.")
    if original.amends_id:
        raise Conflict(f"This action only amends {original.amends_id}. Edit or retract that one.")
    if original.sent_at is None or original.state in (*OPEN_ACTIONS, "retracted"):
        raise Conflict(f"The action is {original.state}. One that is held or queued can be cancelled instead.")
    if not (standing := parts.standing(tx, original.id)):
        raise CannotAmend("It was deleted in the chat, so there is nothing left to change.")
    if not all(part.remote_ids for part in standing):
        raise CannotAmend("The provider never said what it called a part of this, so change it in the chat itself.")
    return channel


def _amendment(
    tx: Transaction,
    caller: Caller,
    channel: Channel,
    conversation: Conversation,
    original: Action,
    operation: Operation,
    text: str,
) -> Action:
    path = {"to": original.to, "others": [], "subject": original.subject, "context": original.context}
    action = drafts.compose(
        tx, caller, channel, conversation, [path], NewAction.model_construct(text=text, interim=True)
    )
    # New words from an agent that holds no task are outreach, whatever they replace.
    task_id = original.task_id if caller.is_operator or operation == "retract" else caller.task_id
    if operation == "edit":
        action.choices, action.hold = original.choices, original.hold if action.automatic else None
        action.is_outreach = caller.task_id is not None and tasks.must_get(tx, caller.task_id).writes_outreach
    return replace(action, task_id=task_id, amends_id=original.id, operation=operation, literal=original.literal)
