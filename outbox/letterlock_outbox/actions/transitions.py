"""The only code that changes an action's state. Each function takes the action's conversation locked."""

from copy import copy
from typing import Any

from letterlock_hub import ledger, traces
from letterlock_hub.channels.table import channels
from letterlock_hub.errors import Conflict
from letterlock_hub.store import Transaction
from letterlock_outbox.actions import following, questions
from letterlock_outbox.actions.states import LEDGER_TYPES, TRANSITIONS, Event, GivingUp, Queueing, Reason
from letterlock_outbox.actions.table import DUE, Action, actions


def move(
    tx: Transaction, action: Action, event: Event, reason: Reason | None = None, detail: str | None = None, **more: Any
) -> None:
    """Apply an event, and store `more` fields with it. To cancel an action or let it fail, call `give_up`."""
    if (state := TRANSITIONS[action.state].get(event)) is None:
        wanted = next(targets[event] for targets in TRANSITIONS.values() if event in targets)
        raise Conflict(f"The {action.noun} is {action.state}, so it cannot become {wanted}.")
    ledger_type = LEDGER_TYPES.get(event, f"action.{state}")
    if action.state == "held":
        more["was_held"] = True
    was = copy(action) if tx.tracer else None
    # An edit does not send a held action to the back of the attention list.
    changed_at = action.changed_at if state == action.state == "held" else tx.now
    actions.update(tx, action, state=state, reason=reason, detail=detail, changed_at=changed_at, **more)
    if was:
        _trace(tx, was, action, ledger_type)
    digest = action.digest if event in ("approve", "edit", "edit_and_hold") else None
    retry = (event == "reject" and action.sent_back) or None
    announce(tx, action, ledger_type, try_number=action.tries or None, digest=digest, retry=retry)


def give_up(tx: Transaction, action: Action, event: GivingUp, reason: Reason, detail: str | None = None) -> None:
    """An action that has reached someone in `to` counts as sent. Calling it unsent would get it written again."""
    if action.late and reason != "bounced":
        refused = list(dict.fromkeys([*action.refused, *action.late]))
        move(tx, action, "give_up_rest", "partly_refused", detail, refused=refused, late=[])
    else:
        move(tx, action, event, reason, detail)


def requeue(tx: Transaction, action: Action, event: Queueing, reason: Reason | None = None, **more: Any) -> None:
    """Queue an action that was waiting for a person. Its time to expire starts again."""
    due = max(more.get("due_at", action.due_at), tx.now)
    move(tx, action, event, reason, next_try_at=due, expires_at=due + action.expires_in, **more)


def announce(tx: Transaction, action: Action, ledger_type: str, **data: str | int | None) -> None:
    record(tx, action, ledger_type, state=action.state, reason=action.reason, **data)
    if action.state != "sending":  # It may be due now, or have stopped holding up the next.
        tx.wake(DUE)


def record(tx: Transaction, action: Action, ledger_type: str, **data: str | int | None) -> None:
    if action.is_call:
        following.record(tx, action, ledger_type, **data)
    else:
        ledger.record(tx, ledger_type, action, **data)
    if action.asked_by_id:
        questions.follow(tx, action)


def announce_hold(tx: Transaction, action: Action) -> None:
    """After the event of another type that left it held, so that `action.held` tells of every hold."""
    announce(tx, action, "action.held", at_once=True)


def _trace(tx: Transaction, was: Action, action: Action, event: str) -> None:
    """Record a span for the wait for a person, for each attempt, and for an end that came without an attempt."""
    facts = {
        "task": action.task_id,
        "channel": action.channel,
        "event": event,
        "state": action.state,
        "reason": action.reason,
    }
    error = (action.reason or action.state) if event in ("action.failed", "action.unknown", "action.deferred") else None
    parent = action.traceparent
    if was.state == "sending":
        channel = channels.get(tx, action.channel_id)
        name, more = f"send {channel.kind if channel else 'action'}", {**facts, "try": action.tries}
        traces.record(tx, name, "send", action, parent=parent, since=was.tried_at, error=error, facts=more)
    elif was.state == "held":
        traces.record(
            tx, "hold action", "settle", action, parent=parent, since=was.changed_at, error=error, facts=facts
        )
    elif action.state in ("sent", "failed", "cancelled", "retracted"):
        traces.record(tx, "settle action", "settle", action, parent=parent, error=error, facts=facts)
