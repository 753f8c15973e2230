"""Refuse or hold a draft, according to what the gate and the users' filters found.

Both read it outside the transaction that stores it, so a review counts only for the very content that it saw.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

from letterlock_hub import ledger
from letterlock_hub.errors import Blocked, Conflict, LeakDetected, Refusal
from letterlock_hub.identity import principals
from letterlock_hub.inbox import verdicts
from letterlock_hub.inbox.verdicts import FilterResult
from letterlock_hub.store import Transaction
from letterlock_outbox.actions.content import Content
from letterlock_outbox.actions.states import GateReason
from letterlock_outbox.actions.table import Action
from letterlock_outbox.gate.findings import VAULT_SECRET, Finding
from letterlock_outbox.review import pausing, policy, rejections
from letterlock_outbox.review.policy import Hold
from letterlock_outbox.writing import restoring
from letterlock_outbox.writing.drafts import Draft

UNSENT_TEXT = Hold(
    "unsent_text", "The agent wrote this as its last words, and did not send it. Check that it is an answer."
)
_TAKING_REASONING_OUT = "In Python, `letterlock_client.without_reasoning(text)` gives the answer alone."
_ROUTINE = ("policy", "paused")
"""These say nothing of the action itself."""
ALARM = "Its reply held a secret from the vault, and was refused. Consider changing that secret."


@dataclass(frozen=True)
class Review:
    of: Content
    finding: Finding | None = None
    filter_results: Sequence[FilterResult] = ()


def refusal(tx: Transaction, draft: Draft, review: Review, *, subject: ledger.Subject) -> Refusal | None:
    if review.of.for_digest() != draft.action.content.for_digest():
        raise Conflict("The action or its conversation changed while it was being checked. Repeat the call.")
    if (finding := review.finding) and finding.refuses:
        ledger.record(tx, "action.refused", subject, rule=finding.rule, place=finding.place)
        if finding.rule == VAULT_SECRET:
            return Refusal(LeakDetected(f"{finding.detail} {_raise_the_alarm(tx, draft)}", finding.rule, None))
        how = f" {_TAKING_REASONING_OUT}" if finding.rule == "reasoning" else ""
        advice = f"{finding.detail}{how} Take it out, and send again."
        return Refusal(LeakDetected(advice, finding.rule, finding.place))
    if (result := verdicts.deciding(review.filter_results)) and result.outcome == "block":
        verdicts.record(tx, subject, "action", review.filter_results)
        ledger.record(tx, "action.refused", subject, rule="blocked_by_filter")
        return Refusal(
            Blocked(f"{result.explanation} Nobody can approve it. Send something else, or escalate the task.")
        )
    return None


def hold(tx: Transaction, draft: Draft, review: Review) -> Hold | None:
    """One approval covers every reason, so the one that a person most needs to see comes first."""
    if draft.action.is_notification:
        return None
    usual, restored = _with_the_agents_wish(_usual_hold(tx, draft, review), draft.action), restoring.hold(tx, draft)
    if restored and usual and usual.reason not in _ROUTINE:
        return Hold(restored.reason, f"{restored.detail} {usual.detail}", usual.passage)
    return restored or usual


def _with_the_agents_wish(usual: Hold | None, action: Action) -> Hold | None:
    if action.hold is None:
        return usual
    if usual is None or usual.reason in (*_ROUTINE, rejections.REWRITTEN.reason):
        return Hold("agent_asked", action.hold)
    return replace(usual, detail=f"{usual.detail} Its agent also asked for approval: {action.hold}")


def _usual_hold(tx: Transaction, draft: Draft, review: Review) -> Hold | None:
    if finding := review.finding:
        return Hold(cast(GateReason, finding.rule), finding.detail, finding.passage)
    if result := verdicts.deciding(review.filter_results):
        return Hold("held_by_filter" if result.outcome == "hold" else "filter_failed", result.explanation)
    if draft.is_unsent_text:
        return UNSENT_TEXT
    by_policy = policy.hold(tx, draft.channel, draft.conversation, draft.action)
    if by_policy and by_policy.reason not in _ROUTINE:
        return by_policy
    return rejections.hold(tx, draft.task, draft.action) or by_policy


def _raise_the_alarm(tx: Transaction, draft: Draft) -> str:
    """A refusal would tell a guesser that the secret is right, so a person is told and the agent stopped."""
    if draft.task:
        pausing.escalate(tx, draft.task, draft.conversation if draft.task.conversation_id else None, ALARM)
        return "The task has been escalated to a person, and this token is dead. Stop working on it."
    if tx.actor.startswith("agent:"):
        principals.flag_secret(tx, draft.action.workspace_id, tx.actor.removeprefix("agent:"))
        return "A person has been told. Do not try again."
    return "Take it out, and send again."
