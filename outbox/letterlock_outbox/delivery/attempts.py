"""Begin an attempt to send, and record its outcome.

The attempt is committed before the network is touched, so a crash leaves evidence. This module never decides that
an unanswered attempt failed; see `letterlock_outbox.delivery.reconcile`.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from random import random
from typing import Literal, cast

import sqlalchemy as sa

from letterlock_client.backoff import backoff
from letterlock_connectors.contract import Accepted, Deferred, Outcome, Outgoing, Part, Refused
from letterlock_hub.channels import health, restores
from letterlock_hub.channels.table import Channel, channels
from letterlock_hub.conversations import table as conversation_rows
from letterlock_hub.conversations import threads
from letterlock_hub.conversations.table import Conversation
from letterlock_hub.identity.principals import principals
from letterlock_hub.inbox import round_trips
from letterlock_hub.store import NOW, Missing, Transaction, is_in, param
from letterlock_outbox.actions import parts, table
from letterlock_outbox.actions.parts import StoredPart
from letterlock_outbox.actions.states import Proof, Reason, connector_reason
from letterlock_outbox.actions.table import Action, actions
from letterlock_outbox.actions.transitions import give_up, move, requeue
from letterlock_outbox.delivery import progress, schedule, sent
from letterlock_outbox.review import approvals

FIRST_RETRY_SECONDS = 1.0
LONGEST_RETRY_SECONDS = 300.0
# Time for a sender that ran out of its own to say so, before the sweep does.
GRACE_SECONDS = 30.0
SWEEP_BATCH = 100

_HAS_EXPIRED = (
    is_in(actions.c.state, "queued"),
    actions.c.expires_at <= NOW,
    # A paused channel keeps its queue, and its actions get their whole time again once it is mended.
    ~sa.exists().where(
        channels.c.id == actions.c.channel_id, channels.c.paused | (channels.c.resumed_at + actions.c.expires_in > NOW)
    ),
)
EXPIRED = actions.query(*_HAS_EXPIRED, order_by=[actions.c.expires_at], limit=SWEEP_BATCH)
_IF_EXPIRED = actions.query(actions.c.id == param("action"), *_HAS_EXPIRED)


@dataclass(frozen=True)
class Attempt:
    """The right to call the provider once."""

    action_id: str
    number: int
    part_number: int
    channel: Channel
    message: Outgoing
    part: Part
    amends: tuple[str, ...] | None
    """The provider's names for the sent part that this one rewords or removes."""
    removes: bool
    alongside: int = 0
    """How many other sends its relay had in flight when it began."""


def begin(
    tx: Transaction, action_id: str, node: str, windows: schedule.Windows | None = None, silent: Collection[str] = ()
) -> Attempt | None:
    """Mark the action as sending. Return None if it is not to be sent now, as when another caller was first."""
    return begin_all(tx, [action_id], node, windows or {}, silent)[action_id]


def begin_all(
    tx: Transaction, action_ids: list[str], node: str, windows: schedule.Windows, silent: Collection[str] = ()
) -> dict[str, Attempt | None]:
    """One that the answer leaves out must begin alone: see `table.lock_later`."""
    locked = parts.lock_all(tx, action_ids)
    begun: dict[str, Attempt | None] = {action.id: None for action, _, _ in locked}
    if not (relays := schedule.lock_relays(tx, [action for action, _, _ in locked])):
        return begun
    for action, _, _ in locked:
        channels.read_ahead(tx, action.channel_id)
        principals.read_ahead(tx, action.author_id)
    load = schedule.Load(tx, windows, silent)
    for action, conversation, planned in locked:
        if (relay := relays.get(action.id)) and load.admits(relay, has_files := bool(action.attachments)):
            begun[action.id] = _begin(tx, action, conversation, planned, node, load.of_relay[relay.name])
            if begun[action.id]:
                load.add(action.channel_id, relay, 1, has_files)
    return begun


def _begin(
    tx: Transaction, action: Action, conversation: Conversation, planned: list[StoredPart], node: str, alongside: int
) -> Attempt | None:
    channel = channels.get(tx, action.channel_id)
    if channel is None:
        fail(tx, action, "channel_deleted", None)
    elif not fail_if_expired(tx, action) and approvals.still_stands(tx, channel, conversation, action):
        progress.reword_earlier(tx, channel, conversation, action)
        part = start(tx, action, node, channel.connector.limits.send_seconds, None if action.progress else planned)
        invite(tx, channel, conversation, action)
        return attempt_of(tx, channel, conversation, action, part, alongside)
    return None


def start(
    tx: Transaction, action: Action, node: str, seconds: float, planned: list[StoredPart] | None = None
) -> StoredPart:
    part = parts.current(tx, action, planned)
    assert part is not None
    deadline = tx.now + seconds + GRACE_SECONDS
    move(tx, action, "start", tries=action.tries + 1, node=node, deadline=deadline, tried_at=tx.now)
    parts.parts.update(tx, part, state="sending")
    return part


def invite(tx: Transaction, channel: Channel, conversation: Conversation, action: Action) -> None:
    """Those whom outreach may have reached may answer it. A notification, a question or a test invites nobody."""
    if (
        action.is_notification
        or action.asked_by_id
        or (action.interim and not action.task_id and round_trips.find(tx, channel.id, action.id))
    ):
        return
    is_outreach = not (action.task_id or action.amends_id)
    if action.opens_conversation or (is_outreach and channel.connector.person_of(tuple(action.to))):
        conversation_rows.invite(tx, conversation, action.content.open_recipients)


def attempt_of(
    tx: Transaction, channel: Channel, conversation: Conversation, action: Action, part: StoredPart, alongside: int = 0
) -> Attempt:
    message = parts.outgoing(tx, conversation, action, with_bytes=True)
    if conversation.thread and not (action.context or action.is_notification) and (action.amends_id or part.number > 1):
        # Where outreach starts a thread, its other parts go in it, so that all answers come to one place.
        first = parts.first_ids(tx, action.amends_id or action.id)
        message = replace(message, context=channel.connector.context_after(message, first))
    amends = tuple(parts.parts.must_get(tx, action.amends_id, part.target).remote_ids) if part.target else None
    call = Part(part.payload, tuple(part.remote_ids), is_text=part.is_text)
    return Attempt(action.id, action.tries, part.number, channel, message, call, amends, part.removes, alongside)


def is_current(tx: Transaction, action_id: str, number: int) -> bool:
    action = actions.must_get(tx, action_id)
    return (action.state, action.tries) == ("sending", number)


def never_began(tx: Transaction, action_id: str, node: str) -> None:
    """For a node that did not learn whether its `begin` was committed, and so has sent nothing."""
    action, _ = table.lock(tx, action_id)
    if (action.state, action.node) == ("sending", node):
        _defer(tx, action, "hub_unavailable", "The hub lost its database before any of it was sent.", None)


def keep_prepared(tx: Transaction, attempt: Attempt, prepared: Part) -> bool:
    """Commit what a sender has prepared. Return whether the attempt may go on."""
    action, _ = table.lock(tx, attempt.action_id)
    if may_go_on := is_current(tx, action.id, attempt.number):
        parts.parts.update(tx, parts.parts.must_get(tx, action.id, attempt.part_number), payload=prepared.payload)
    return may_go_on


def finish(tx: Transaction, attempt: Attempt, outcome: Outcome, proof: Proof | None = None) -> None:
    finish_all(tx, [(attempt, outcome)], proof)


def finish_all(tx: Transaction, ended: list[tuple[Attempt, Outcome]], proof: Proof | None = None) -> set[str]:
    """Return the actions whose outcomes it has recorded. Any other must finish alone: see `table.lock_later`."""
    by_action = {attempt.action_id: (attempt, outcome) for attempt, outcome in ended}
    locked = parts.lock_all(tx, list(by_action))
    for attempt, _ in ended:
        channels.read_ahead(tx, attempt.channel.id)
    for action, conversation, planned in locked:
        attempt, outcome = by_action[action.id]
        if not isinstance(outcome, Accepted) and outcome.reason in ("rejected", "dropped"):
            outcome = replace(outcome, reason=f"provider_{outcome.reason}")  # Those two mean that a person decided.
        _note_health(tx, attempt, outcome)
        record(tx, action, conversation, planned, attempt.number, attempt.part_number, outcome, proof)
    return {action.id for action, _, _ in locked}


def record(
    tx: Transaction,
    action: Action,
    conversation: Conversation,
    planned: list[StoredPart],
    number: int,
    part_number: int,
    outcome: Outcome,
    proof: Proof | None = None,
) -> None:
    """Record an attempt's outcome, however late it is. Recording it again changes nothing."""
    if (part := next((each for each in planned if each.number == part_number), None)) is None:
        raise Missing("a row of parts is missing")
    is_open = action.state in ("sending", "unknown")
    if isinstance(outcome, Accepted):
        planned = [*planned, *_accept(tx, action, conversation, part, outcome)]
    if is_open and action.tries != number:
        # A later attempt is in flight or in doubt. If it was of this same part, the doubt is over.
        if action.state == "unknown" and part.state == "sent" and not parts.in_doubt(tx, action):
            go_on(tx, action)
    elif part.state == "sent":
        go_on(tx, action, proof, planned)
        if isinstance(outcome, Accepted) and outcome.rest:
            schedule.rest(tx, conversation, outcome.rest)
    elif not is_open:
        return
    elif isinstance(outcome, Deferred) and outcome.too_many:
        # The hub tried too many at once, which is no reason for this one to back off or to lose its place.
        parts.mark_current(tx, action, "queued")
        next_try_at = tx.now + outcome.retry_after if outcome.retry_after else action.next_try_at
        move(tx, action, "defer", connector_reason(outcome.reason), outcome.detail, next_try_at=next_try_at)
    elif isinstance(outcome, Deferred):
        _defer(tx, action, connector_reason(outcome.reason), outcome.detail, outcome.retry_after)
    elif isinstance(outcome, Refused):
        if not progress.send_anew(tx, conversation, action, connector_reason(outcome.reason), outcome.detail):
            fail(tx, action, connector_reason(outcome.reason), outcome.detail)
    elif action.state == "sending" and not isinstance(outcome, Accepted):
        mark_unknown(tx, action, conversation, connector_reason(outcome.reason), outcome.detail)


def mark_unknown(
    tx: Transaction, action: Action, conversation: Conversation, reason: Reason, detail: str | None = None
) -> None:
    """The provider may hold the part in flight. `letterlock_outbox.delivery.reconcile` goes on from here."""
    if action.proof and (part := parts.current(tx, action)) and part.number == 1:
        sent.mark(tx, action, conversation, part)
    if not parts.in_doubt(tx, action):  # Or an earlier attempt of the same part was accepted meanwhile.
        go_on(tx, action, cast(Proof | None, action.proof))
        return
    if (part := parts.current(tx, action)) and part.target:  # Rewording or removing twice does no harm.
        _defer(tx, action, reason, detail, None)
        return
    parts.mark_current(tx, action, "unknown")
    channel = channels.get(tx, action.channel_id)
    first_probe = tx.now + (0 if channel and channel.rules.on_unknown == "resend" else FIRST_RETRY_SECONDS)
    doubted_since = action.doubted_since or action.tried_at
    move(tx, action, "lose_outcome", reason, detail, probes=0, next_try_at=first_probe, doubted_since=doubted_since)


def _defer(tx: Transaction, action: Action, reason: Reason, detail: str | None, retry_after: float | None) -> None:
    wait = backoff(action.deferrals + 1, FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS, random(), retry_after)
    parts.mark_current(tx, action, "queued")
    changes = {"deferrals": action.deferrals + 1, "next_try_at": tx.now + wait}
    move(tx, action, "defer", reason, detail, **changes)


def resend(tx: Transaction, action: Action, event: Literal["resend", "auto_resend"]) -> None:
    parts.mark_current(tx, action, "queued")
    requeue(tx, action, event, "resend", resent=True, restored=False)


def go_on(tx: Transaction, action: Action, proof: Proof | None = None, planned: list[StoredPart] | None = None) -> None:
    """A part is sent: queue the next, or be done."""
    if (part := parts.current(tx, action, planned)) is None:
        if action.bounced:
            if action.reason != "bounced":
                give_up(tx, action, "bounce", "bounced", action.detail)
        elif action.state not in ("sent", "retracted") or (action.refused and action.reason != "partly_refused"):
            move(tx, action, "accept", "partly_refused" if action.refused else proof)
    elif action.restored and action.state == "unknown":
        parts.mark_current(tx, action, "unknown")
        detail = (
            f"Part {part.number} was unsent in the backup that the hub was restored from. Those before it went out."
        )
        move(tx, action, "restore", restores.REASON, detail, probes=0, next_try_at=tx.now)
    elif action.state in ("sending", "unknown"):
        move(tx, action, "accept_part", proof, deferrals=0, next_try_at=tx.now, doubted_since=None)


def expired(tx: Transaction) -> list[Action]:
    return tx.all(EXPIRED, now=tx.now)


def expire(tx: Transaction, action_id: str) -> None:
    fail_if_expired(tx, table.lock(tx, action_id)[0])


def fail_if_expired(tx: Transaction, action: Action) -> bool:
    if has_expired := action.expires_at <= tx.now and tx.first(_IF_EXPIRED, action=action.id, now=tx.now) is not None:
        fail(tx, action, "expired", action.detail)
    return has_expired


def fail_unsent(tx: Transaction, action_id: str, reason: Reason) -> None:
    """Unless it has left the queue since it was seen."""
    action, _ = table.lock(tx, action_id)
    if action.state in ("held", "queued"):
        fail(tx, action, reason, None)


def _note_health(tx: Transaction, attempt: Attempt, outcome: Outcome) -> None:
    channel = channels.get(tx, attempt.channel.id)
    if channel is None or channel.revision != attempt.channel.revision:
        return
    # A send that was already in flight must not shorten the wait that the provider asked for.
    throttled_until = channel.rests_until if channel.send_reason == "throttled" else 0
    if isinstance(outcome, Deferred) and outcome.whole_channel:
        until = max(tx.now + (outcome.retry_after or FIRST_RETRY_SECONDS), throttled_until)
        health.cannot_send(tx, channel, outcome.reason, outcome.detail, until)
    elif isinstance(outcome, Accepted) and throttled_until <= tx.now:
        health.can_send(tx, channel)


def _accept(
    tx: Transaction, action: Action, conversation: Conversation, part: StoredPart, outcome: Accepted
) -> list[StoredPart]:
    """Return the part that it adds for recipients who were put off, if any."""
    threads.remember(tx, conversation, outcome.ids, action.amends_id or action.id)
    if action.opens_conversation and (channel := channels.get(tx, action.channel_id)):
        threads.bind_thread(tx, conversation, outcome.thread, channel.connector.person_of(tuple(action.to)))
    remote_ids = list(dict.fromkeys([*part.remote_ids, *outcome.ids]))
    if part.state == "sent":
        parts.parts.update(tx, part, remote_ids=remote_ids)
        return []
    sent.mark(tx, action, conversation, part, remote_ids=remote_ids)
    refused, late = [*action.refused, *outcome.refused], outcome.remainder.recipients if outcome.remainder else ()
    has_answered = not set(action.to) <= {*refused, *late}
    if outcome.refused or late or action.late:
        actions.update(tx, action, refused=refused, late=list(late) if has_answered else [])
    return [parts.append(tx, conversation, action, outcome.remainder)] if outcome.remainder else []


def fail(tx: Transaction, action: Action, reason: Reason, detail: str | None) -> None:
    parts.mark_current(tx, action, "failed")
    give_up(tx, action, "fail", reason, detail)
