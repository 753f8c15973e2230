"""Cancel or edit an action that has not begun to leave. For one that has been sent, see `edit_sent`."""

from dataclasses import replace

from letterlock_client.models import ActionEdit
from letterlock_hub.conversations.table import Conversation, conversations
from letterlock_hub.errors import Conflict, Forbidden, Invalid, StaleDigest
from letterlock_hub.identity.caller import Caller
from letterlock_hub.inbox import verdicts
from letterlock_hub.store import Transaction
from letterlock_hub.tasks import corrections, leases
from letterlock_hub.tasks.table import Task, tasks
from letterlock_hub.vault import Vault
from letterlock_outbox.actions import access, parts, table
from letterlock_outbox.actions.table import Action, actions
from letterlock_outbox.actions.transitions import announce_hold, give_up, move
from letterlock_outbox.review import approvals, policy, staleness
from letterlock_outbox.review.policy import Hold
from letterlock_outbox.writing import drafts, screening, submit
from letterlock_outbox.writing.drafts import Draft
from letterlock_outbox.writing.screening import Review

_EDITED = Hold("edited", "A person edited it. It is sent once it is approved as it now reads.")


def cancel(tx: Transaction, caller: Caller, action_id: str) -> Action:
    if (
        seen := access.action(tx, caller, action_id, or_unsent=True)
    ).task_id != caller.task_id and caller.conversation_id:
        later = leases.require_lease(tx, caller)[0]
        action = actions.must_get(tx, seen.id)
    else:
        later, action = None, lock(tx, caller, action_id, to_take_back=True)[0]
    if action.state in ("held", "queued"):
        # Otherwise someone is left with no answer to come, and the attention list says so.
        if later and corrections.senders(tx, tasks.must_get(tx, action.task_id)) <= corrections.senders(tx, later):
            give_up(tx, action, "cancel", "superseded", f"{later.id} cancelled it, and answers in its place.")
        else:
            why = f"{later.id}, another person's task, cancelled it." if later else None
            give_up(tx, action, "cancel", "cancelled", why)
    elif action.state != "cancelled":
        raise Conflict(f"The action is {action.state}, so it is too late to cancel it.")
    return action


def prepare_edit(tx: Transaction, caller: Caller, action_id: str, edit: ActionEdit) -> Draft:
    action, conversation, task = lock(tx, caller, action_id)
    if action.state not in ("held", "queued") or action.sent_at or action.resent:
        raise Conflict(f"The action is {action.state} and may have reached someone, so it is too late to edit it.")
    if action.amends_id and (action.operation == "retract" or (edit.attachments, edit.choices) != (None, None)):
        raise Invalid(("", "only the text of an edit can change; cancel the action instead"))
    if edit.digest not in (None, staleness.digest(action)):
        raise StaleDigest
    if edit.subject is not None and not action.opens_conversation:
        raise Invalid(("subject", "only an action that opens a conversation has a subject of its own"))
    channel = drafts.channel_of(tx, conversation.channel_id)
    edited = replace(action, **edit.model_dump(include={"text", "subject", "choices"}, exclude_none=True))
    if edit.attachments is not None:
        edited.attachments = drafts.attachments_for(tx, caller, channel, edit.attachments, kept=action.attachments)
    if "send_at" in edit.model_fields_set:
        edited.send_at = edit.send_at.timestamp() if edit.send_at else None
    if not edited.text.strip() and not edited.attachments:
        raise Invalid(("", "The edit leaves no text and no file. To send nothing, reject or cancel it instead."))
    if edited.choices and (edited.progress or not edited.text.strip()):
        raise Invalid(
            ("choices", "must go under the text of a reply, so the text cannot be empty or a progress message")
        )
    drafts.check(tx, channel, edited)
    edited.due_at = policy.due_at(tx, channel, edited.send_at)
    return Draft(edited, channel, conversation, task, is_typed=caller.in_console)


def edit(
    tx: Transaction, caller: Caller, keys: Vault, action_id: str, wanted: ActionEdit, reviewed: Review
) -> submit.Outcome:
    """An edit is judged as a new action would be, and voids any approval. A refused one changes nothing."""
    draft = prepare_edit(tx, caller, action_id, wanted)
    edited, action = draft.action, actions.must_get(tx, action_id)
    if refusal := screening.refusal(tx, draft, reviewed, subject=action):
        return refusal
    hold = screening.hold(tx, draft, reviewed)
    # A person's edit of a held action is no approval, and an agent's edit of what a person edited needs one.
    if action.automatic and hold in (None, policy.PAUSED):
        awaits_a_person = action.approver_id is not None or (action.state == "held" and action.reason != "paused")
        if awaits_a_person if caller.is_operator else action.edited_by_person:
            hold = _EDITED
    actions.update(
        tx,
        action,
        **approvals.VOID,
        **vars(edited.content),
        send_at=edited.send_at,
        due_at=edited.due_at,
        manifest_id=draft.task.manifest_id if draft.task else action.manifest_id,
        edited_by_person=action.edited_by_person or caller.is_operator,
        digest=submit.digest(keys, edited),
        next_try_at=edited.due_at,
        expires_at=edited.due_at + action.expires_in,
        passage=hold.passage if hold else None,
    )
    if hold:
        was_queued = action.state == "queued"
        move(tx, action, "edit_and_hold", hold.reason, hold.detail)
        if was_queued:
            announce_hold(tx, action)
    else:
        move(tx, action, "edit")
    verdicts.record(tx, action, "action", reviewed.filter_results)
    parts.plan_again(tx, draft.channel, draft.conversation, action)
    if action.opens_conversation:
        conversations.update(tx, draft.conversation, subject=action.subject)
    return submit.Stored(action)


def lock(
    tx: Transaction, caller: Caller, action_id: str, *, to_take_back: bool = False
) -> tuple[Action, Conversation, Task | None]:
    task = leases.require_lease(tx, caller)[0] if caller.task_id else None
    action, conversation = table.lock(tx, access.action(tx, caller, action_id).id)
    if action.is_notification:  # Other words above its buttons would mislead whoever presses them.
        raise Forbidden("A notification is the hub's own, and nobody can change it.")
    if not caller.is_operator and action.author_id != caller.principal_id:
        raise Forbidden("Only an action's author or a reviewer may change it.")
    if task and task.undoes_id and not to_take_back:
        raise Forbidden("An undo task may cancel or retract what was sent, but not reword it.")
    return action, conversation, task
