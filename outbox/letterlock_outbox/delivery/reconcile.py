"""Mark unanswered sends as unknown, ask the provider, and record a proof, a bounce or a person's decision.

Not finding a message proves nothing, so only proof or a person ends the doubt.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from random import random

import sqlalchemy as sa

from letterlock_client.backoff import jittered
from letterlock_connectors.contract import Accepted, Bounce, Doubt
from letterlock_connectors.loading.missing import RETRY_SECONDS, MissingKind
from letterlock_hub import ledger
from letterlock_hub.channels.table import channels
from letterlock_hub.conversations import threads
from letterlock_hub.errors import Conflict
from letterlock_hub.store import Statement, Transaction, is_in, param
from letterlock_outbox.actions import parts, table
from letterlock_outbox.actions.states import Proof, Reason
from letterlock_outbox.actions.table import Action, actions
from letterlock_outbox.actions.transitions import give_up, record
from letterlock_outbox.delivery import attempts, sent
from letterlock_outbox.delivery.attempts import Attempt
from letterlock_outbox.delivery.schedule import PROBE_PAUSES, TO_PROBE

_SENDING = is_in(actions.c.state, "sending")
OVERDUE = actions.query(_SENDING, actions.c.deadline <= param("now"), limit=attempts.SWEEP_BATCH)
_OF_NODE = actions.query(_SENDING, actions.c.node == param("node"))

PROBES_BEFORE_A_RESEND = 3

_IS_DUE = Statement(
    sa.select(actions.c.id).where(actions.c.id == param("action"), *TO_PROBE, actions.c.next_try_at <= param("now"))
)


def overdue(tx: Transaction) -> list[Action]:
    return tx.all(OVERDUE, now=tx.now)


def stop_waiting(tx: Transaction, seen: Action, reason: Reason) -> None:
    """Stop waiting for the attempt that was seen, unless it has ended since."""
    action, conversation = table.lock(tx, seen.id)
    if action.state == "sending" and action.tries == seen.tries:
        attempts.mark_unknown(tx, action, conversation, reason)


def mark_unknown_of_node(tx: Transaction, node: str) -> list[str]:
    """For a node that has restarted or fallen silent. Nobody will report the outcome of what it was sending."""
    for action in (in_flight := tx.all(_OF_NODE, node=node)):
        stop_waiting(tx, action, "sender_died")
    return [action.id for action in in_flight]


@dataclass(frozen=True)
class ReconcileAttempt:
    attempt: Attempt
    doubt: Doubt


def begin_attempt(tx: Transaction, action_id: str) -> ReconcileAttempt | None:
    """Prepare to ask the provider whether a part in doubt went out. Each such attempt is counted in `probes`."""
    action, conversation = table.lock(tx, action_id)
    if tx.scalar(_IS_DUE, action=action_id, now=tx.now) is None:
        return None
    channel, part = channels.get(tx, action.channel_id), parts.current(tx, action)
    if channel and isinstance(channel.connector, MissingKind):  # The provider cannot be asked, so this does not count.
        actions.update(tx, action, next_try_at=tx.now + RETRY_SECONDS)
        return None
    pause = jittered((*PROBE_PAUSES, 0)[action.probes], random())
    actions.update(tx, action, probes=action.probes + 1, next_try_at=tx.now + pause)
    if channel is None or part is None or action.doubted_since is None:
        return None
    attempt = attempts.attempt_of(tx, channel, conversation, action, part)
    # A connector may repeat a recent attempt for the provider to deduplicate. That repeat could be the first copy to
    # arrive, so after a person's answer, a pause or a restore the attempt is reported as too old to repeat.
    may_repeat = not (action.overtaken or action.restored or (conversation.paused and action.is_bound_by_policy))
    age = tx.now - action.doubted_since if may_repeat else math.inf
    claimed, rivals = parts.claimed(tx, conversation), parts.rivals(tx, action)
    return ReconcileAttempt(attempt, Doubt(attempt.message, attempt.part, action.doubted_since, age, claimed, rivals))


def finish_attempt(tx: Transaction, asked: ReconcileAttempt, proof: Accepted | None, *, can_reconcile: bool) -> None:
    """Without proof it stays unknown, unless its channel has opted in to one more attempt."""
    if proof:
        attempts.finish(tx, asked.attempt, proof, "found")
        return
    action, _ = table.lock(tx, asked.attempt.action_id)
    if action.state != "unknown" or action.tries != asked.attempt.number:
        return
    if not can_reconcile:
        actions.update(tx, action, probes=len(PROBE_PAUSES) + 1)
    if (
        action.probes >= PROBES_BEFORE_A_RESEND
        and asked.attempt.channel.rules.on_unknown == "resend"
        and not (action.resent or action.restored)
    ):
        attempts.resend(tx, action, "auto_resend")
    elif action.is_notification and action.probes > len(PROBE_PAUSES):  # Nobody is asked to resolve it.
        give_up(tx, action, "cancel", "dropped", "Nobody knows whether it arrived.")


def found(tx: Transaction, action_id: str, ids: Sequence[str]) -> None:
    """The provider shows the message as sent, perhaps under ids of its own."""
    action, conversation = table.lock(tx, action_id)
    threads.remember(tx, conversation, ids, action.id)
    actions.update(tx, action, to_file=False)
    prove(tx, action_id, "found")


def prove(tx: Transaction, action_id: str, proof: Proof) -> None:
    """The action's first part is known to have gone out. That says nothing of a later one."""
    action, conversation = table.lock(tx, action_id)
    part = parts.current(tx, action)
    if part is None or part.number > 1:
        return
    # A resend or a drop was a guess, which proof overrules.
    was_in_doubt = action.state == "unknown" or action.resent or action.restored or action.reason == "dropped"
    if was_in_doubt or action.state == "sending":
        actions.update(tx, action, proof=proof)
    if was_in_doubt and action.state != "sending":
        sent.mark(tx, action, conversation, part)
        attempts.go_on(tx, action, proof)


def bounced(tx: Transaction, action_id: str, bounce: Bounce, message_id: str) -> None:
    """It has failed once nobody in `to` can get it. A bounce that names only others' addresses is not believed."""
    action, _ = table.lock(tx, action_id)
    named = [address for address in action.content.recipients if address in bounce.recipients or not bounce.recipients]
    if not (action.tries or action.restored or action.resent) or action.bounced or not named:
        return
    refused = list(dict.fromkeys([*action.refused, *named]))
    actions.update(tx, action, refused=refused, bounced=set(action.to) <= set(refused), detail=bounce.detail or None)
    ledger.record(tx, "action.bounced", action, message=message_id)
    if action.state == "sent":
        attempts.go_on(tx, action)
    else:
        prove(tx, action_id, "bounced")


def resolve(tx: Transaction, action_id: str, outcome: str) -> Action:
    action, conversation = table.lock(tx, action_id)
    part = parts.current(tx, action)
    if action.state != "unknown" or part is None:
        raise Conflict(f"The {action.noun} is {action.state}. Only one whose outcome is unknown can be resolved.")
    record(tx, action, "action.resolved", outcome=outcome)
    if outcome == "sent":
        sent.mark(tx, action, conversation, part)
        attempts.go_on(tx, action, "resolved")
    elif outcome == "resend":
        actions.update(tx, action, overtaken=False)
        attempts.resend(tx, action, "resend")
    else:
        give_up(tx, action, "cancel", "dropped")
    return action
