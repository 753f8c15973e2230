"""After a restore, nothing leaves by itself that the lost hub may have sent. Proof or a person decides."""

from collections import Counter

import sqlalchemy as sa

from letterlock_hub.channels import restores
from letterlock_hub.channels.restores import REASON
from letterlock_hub.channels.table import Channel, channels
from letterlock_hub.store import Statement, Transaction, is_in
from letterlock_hub.tasks import queueing, restored
from letterlock_hub.tasks.table import Task, tasks
from letterlock_hub.tasks.waking import waits
from letterlock_outbox.actions import answers, parts, table
from letterlock_outbox.actions.states import OPEN_ACTIONS
from letterlock_outbox.actions.table import Action, actions
from letterlock_outbox.actions.transitions import give_up, move
from letterlock_outbox.delivery import attempts
from letterlock_outbox.review import approvals
from letterlock_outbox.review.policy import Hold
from letterlock_outbox.writing.drafts import Draft

_UNSENT = Statement(
    sa.union_all(*(sa.select(actions.c.id).where(is_in(actions.c.state, state)) for state in OPEN_ACTIONS))
)
_MAY_HAVE_GONE = "The hub was restored from a backup in which this was unsent. It may have been sent since."
_MAY_BE_ANSWERED = "Its message came before the hub was restored, and may have been answered then."
_MAY_HAVE_FIRED = "Its schedule may have fired for this before the hub was restored, and sent it then."
_MAY_BE_A_REPEAT = (
    "It may repeat what was sent before the hub was restored, and stays held until a person approves or rejects it. "
    "So does all outreach that is made before {}, unless an owner first runs `letterlock restore-hold lift`."
)
_STILL_IN_DOUBT = "It may have been sent before the hub was restored."
_MAY_BE_REPEATED = "Its agent is on a task from before the hub was restored, and may have sent this then."


def doubt_unsent(tx: Transaction) -> Counter[str]:
    """Return how many actions are left in each state."""
    return Counter(_doubt(tx, action_id).state for (action_id,) in tx.tuples(_UNSENT))


def hold(tx: Transaction, draft: Draft) -> Hold | None:
    action, channel = draft.action, draft.channel
    if not channel.restored_at:
        return None
    if action.restored:
        return Hold(REASON, _MAY_HAVE_GONE)
    if action.is_bound_by_policy and any(_may_be_answered(tx, channel, task) for task in _answered(tx, draft)):
        return Hold(REASON, _MAY_BE_ANSWERED)
    own = _answered(tx, draft) if action.task_id and action.is_bound_by_policy else []
    if any(task.is_unprompted and restored.may_have_fired(tx, channel, task) for task in own):
        return Hold(REASON, _MAY_HAVE_FIRED)
    if _may_be_a_repeat(draft) and (general := restores.active_hold(tx, action.workspace_id)):
        return Hold(REASON, _MAY_BE_A_REPEAT.format(restores.minute(general.ends_at)))
    if (action.state, action.reason) == ("held", REASON):  # It is being edited, and other words end no doubt.
        return Hold(REASON, _MAY_BE_ANSWERED if action.task_id else _STILL_IN_DOUBT)
    is_an_agents_own = action.is_bound_by_policy and not action.task_id
    if is_an_agents_own and restored.may_be_repeating(tx, channel, action.author.removeprefix("agent:")):
        return Hold(REASON, _MAY_BE_REPEATED)
    return None


def _may_be_a_repeat(draft: Draft) -> bool:
    """Outreach, into a new conversation or an old one. To reword or remove a message twice does no harm.

    No form of the console can be sent again, since a restore signs everyone out.
    """
    return not (draft.action.task_id or draft.action.amends_id or draft.is_typed)


def _answered(tx: Transaction, draft: Draft) -> list[Task]:
    if draft.action.task_id:
        return [draft.task or tasks.must_get(tx, draft.action.task_id)]
    return queueing.open_tasks(tx, draft.conversation, lock=False)  # Without a claim, whatever waits there.


def _may_be_answered(tx: Transaction, channel: Channel, task: Task) -> bool:
    """A task that replied to its earlier messages and then waited is answering only what the wait brought."""
    if (earlier := restored.newest_earlier(tx, channel, task)) is None:
        return False
    if earlier == task.newest or (wait := waits.get(tx, task.id)) is None:
        return True
    return not any(each.position > earlier and each.created_at <= wait.began_at for each in answers.of_task(tx, task))


def _doubt(tx: Transaction, action_id: str) -> Action:
    action, conversation = table.lock(tx, action_id)
    if action.state == "sending":
        attempts.mark_unknown(tx, action, conversation, REASON)
    if action.state not in ("held", "queued", "unknown"):
        return action
    if action.is_notification:  # What still needs a person is on the attention list.
        give_up(tx, action, "cancel", "cancelled", _MAY_HAVE_GONE)
        return action
    actions.update(tx, action, restored=True)
    # One that had still to wait may have been cancelled instead, and an edit may have been edited again.
    if action.state == "held" or (action.state == "queued" and (action.due_at > tx.now or action.amends_id)):
        earlier = (action.detail or "").removeprefix(_MAY_HAVE_GONE).strip() if action.state == "held" else ""
        approvals.hold(tx, action, Hold(REASON, f"{_MAY_HAVE_GONE} {earlier}".strip()), **approvals.VOID)
        return action
    if channel := channels.get(tx, action.channel_id):
        attempts.invite(tx, channel, conversation, action)
    parts.mark_current(tx, action, "unknown")
    since = action.doubted_since or action.tried_at or action.created_at
    move(tx, action, "restore", REASON, _MAY_HAVE_GONE, probes=0, next_try_at=tx.now, doubted_since=since)
    return action
