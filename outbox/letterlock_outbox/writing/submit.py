"""Store an action that has been reviewed. No other code makes one."""

from dataclasses import dataclass

from letterlock_client.models import NewAction
from letterlock_hub import ledger, traces
from letterlock_hub.conversations import table as conversation_rows
from letterlock_hub.conversations.table import conversations
from letterlock_hub.errors import Erased, LeaseLost, Refusal
from letterlock_hub.idempotency import Key
from letterlock_hub.identity.caller import Caller
from letterlock_hub.inbox import admission, tombstones, verdicts
from letterlock_hub.store import Transaction
from letterlock_hub.tasks import corrections, endings, spans, steps
from letterlock_hub.vault import Vault
from letterlock_outbox.actions import parts
from letterlock_outbox.actions.table import Action, actions
from letterlock_outbox.actions.transitions import announce, announce_hold
from letterlock_outbox.delivery import progress
from letterlock_outbox.review import pausing, rejections, staleness
from letterlock_outbox.writing import drafts, screening
from letterlock_outbox.writing.drafts import Draft, Repeated
from letterlock_outbox.writing.screening import Review


@dataclass(frozen=True)
class Stored:
    action: Action
    planned: list[parts.StoredPart] | None = None
    """Its parts, if they are at hand."""


Outcome = Stored | Repeated | Refusal


def submit(
    tx: Transaction, caller: Caller, keys: Vault, new: NewAction, key_header: str | None, reviewed: Review
) -> Outcome:
    if isinstance(prepared := drafts.prepare(tx, caller, new, key_header), Repeated):
        return prepared
    draft, key = prepared.draft, prepared.key
    if draft.task is None and _made_an_erased_action(tx, keys, key):
        raise Erased
    refused_on = draft.task or (draft.channel if draft.action.opens_conversation else draft.conversation)
    # The gate comes first, since a text that a newer message refuses is kept for the next attempt to read.
    if refusal := screening.refusal(tx, draft, reviewed, subject=refused_on):
        return refusal
    if draft.task and not draft.action.interim:
        call = key.key_digest + key.body_digest
        if outdated := corrections.review_reply(tx, draft.channel, draft.conversation, draft.task, new, call):
            if isinstance(outdated.error, LeaseLost):
                endings.restart(tx, draft.task, draft.conversation)
            return outdated
    planned = store(tx, keys, draft, reviewed)
    key.use(tx, draft.action.id)
    if key.lapses and draft.task is None:
        _trace_of(keys, key).use(tx, "used")
    if draft.task and key_header:
        steps.link_reply(tx, draft.task, key_header, draft.action.id)
    return Stored(draft.action, planned)


def _made_an_erased_action(tx: Transaction, keys: Vault, key: Key) -> bool:
    """For a key that names no action now."""
    if key.lapses:
        return _trace_of(keys, key).earlier_subject(tx) is not None
    return tombstones.has_key(tx, keys, key.scope_id, key.key_digest)


def _trace_of(keys: Vault, key: Key) -> Key:
    """It outlives an erasure and is keyed, as a tombstone is, but lapses with the key."""
    return key._replace(key_digest=keys.digest("lapsing key", key.key_digest), body_digest="")


def store(tx: Transaction, keys: Vault, draft: Draft, reviewed: Review) -> list[parts.StoredPart]:
    """For a draft that its review does not refuse. Return its parts."""
    action, conversation = draft.action, draft.conversation
    if draft.task:
        progress.withdraw_outdated(tx, action)
    if hold := screening.hold(tx, draft, reviewed):
        action.state, action.reason, action.detail, action.passage = "held", hold.reason, hold.detail, hold.passage
    newer = corrections.newer(tx, draft.task, draft.channel) if draft.task and staleness.is_waiting(tx, action) else []
    action.stale_count = min(len(newer), 1)
    if action.opens_conversation:
        conversations.insert(tx, conversation)
    joining = action.content.open_recipients
    if not action.opens_conversation:
        joining = admission.let_in_by_answer(tx, draft.channel, conversation, joining)
    conversation_rows.advance(tx, conversation, ((address, False) for address in joining))
    action.manifest_id = draft.task.manifest_id if draft.task else None
    action.digest = digest(keys, action)
    within = spans.of_attempt(tx, draft.task) if draft.task else None
    facts = {"task": action.task_id, "channel": action.channel, "state": action.state, "reason": action.reason}
    action.traceparent = traces.open_for(tx, "create action", action, within, **facts)
    actions.insert(tx, action)
    planned = parts.plan(tx, draft.channel, conversation, action)
    if draft.task:
        rejections.note_rewrite(tx, draft.task, action)
    source = reviewed.finding.source_id if reviewed.finding else None
    announce(tx, action, "action.created", task=action.task_id, digest=action.digest, source=source)
    if hold:
        announce_hold(tx, action)
    if newer:
        ledger.record(tx, "action.stale", action, message=newer[-1].id)
    verdicts.record(tx, action, "action", reviewed.filter_results)
    if not action.automatic and not action.interim:
        pausing.person_answered(tx, conversation, action.position, action.content.recipients, f"with {action.id}")
    return planned


def digest(keys: Vault, action: Action) -> str:
    return keys.digest(action.id, *action.content.for_digest())
