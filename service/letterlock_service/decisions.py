"""Decide what becomes of an action in the outbox, or of a message that was not let in."""

from letterlock_client import models as wire
from letterlock_hub.errors import Conflict, StaleDigest
from letterlock_hub.identity.caller import REVIEWERS, Caller
from letterlock_hub.store import Transaction
from letterlock_hub.vault import Vault
from letterlock_outbox.actions import access
from letterlock_outbox.delivery import reconcile
from letterlock_outbox.review import approvals, rejections
from letterlock_outbox.writing import edit_sent, edit_unsent
from letterlock_service import searching, serializers, task_admin
from letterlock_service.roles import WRITERS, requires


@requires(REVIEWERS)
def approve(tx: Transaction, caller: Caller, action_id: str, approval: wire.Approval) -> wire.Action:
    access.action(tx, caller, action_id)
    return serializers.action(tx, caller, approvals.approve(tx, caller, action_id, approval.digest))


@requires(REVIEWERS)
def reject(tx: Transaction, caller: Caller, action_id: str, wanted: wire.Rejection) -> wire.Action:
    access.action(tx, caller, action_id)
    return serializers.action(tx, caller, rejections.reject(tx, action_id, wanted))


@requires(REVIEWERS)
def resolve(
    tx: Transaction, caller: Caller, action_id: str, wanted: wire.Resolution, tries: str | None = None
) -> wire.Action:
    """`tries` is the count that the person saw. If it has changed, a colleague has sent the action again meanwhile."""
    action = access.action(tx, caller, action_id)
    if tries is not None and tries != str(action.tries):
        raise StaleDigest
    return serializers.action(tx, caller, reconcile.resolve(tx, action_id, wanted.outcome))


@requires(WRITERS)
def cancel(tx: Transaction, caller: Caller, action_id: str) -> wire.Action:
    return serializers.action(tx, caller, edit_unsent.cancel(tx, caller, action_id))


@requires(WRITERS)
def retract(tx: Transaction, caller: Caller, keys: Vault, action_id: str) -> wire.Action:
    return serializers.action(tx, caller, edit_sent.retract(tx, caller, keys, action_id))


@requires(REVIEWERS)
def admit_as_shown(tx: Transaction, caller: Caller, message_id: str, asked: wire.Admission, edited_at: str) -> None:
    if str(searching.message(tx, caller, message_id).edited_at or "") != edited_at:
        raise Conflict("Its sender has edited this message since it was shown. Reload the page, and read it again.")
    task_admin.admit(tx, caller, message_id, asked)
