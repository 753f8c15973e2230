"""The task state machine: states, the events that change them, and the reasons stored with them."""

from typing import Literal

State = Literal["blocked", "ready", "running", "waiting", "done", "failed", "cancelled"]
OPEN_TASKS: tuple[State, ...] = ("blocked", "ready", "running", "waiting")
ENDED: frozenset[State] = frozenset({"done", "failed", "cancelled"})

Offer = Literal["unblock", "requeue", "wake", "retry"]
Ending = Literal["complete", "requeue_answered", "fail", "cancel", "merge"]
Blocking = Literal["block", "escalate", "hand_back", "requeue_blocked", "wake_blocked", "retry_blocked"]
Move = Literal["claim", "wait", Blocking, Ending]
Event = Literal[Offer, Move]

TRANSITIONS: dict[State, dict[Event, State]] = {
    "blocked": {
        "unblock": "ready",
        "block": "blocked",
        "hand_back": "blocked",
        "retry": "ready",
        "retry_blocked": "blocked",
        "complete": "done",
        "fail": "failed",
        "cancel": "cancelled",
        "merge": "cancelled",
    },
    "ready": {
        "claim": "running",
        "block": "blocked",
        "complete": "done",
        "fail": "failed",
        "cancel": "cancelled",
        "merge": "cancelled",
    },
    "running": {
        "requeue": "ready",
        "requeue_blocked": "blocked",
        "requeue_answered": "done",
        "escalate": "blocked",
        "wait": "waiting",
        "complete": "done",
        "fail": "failed",
        "cancel": "cancelled",
    },
    "waiting": {"wake": "ready", "wake_blocked": "blocked", "cancel": "cancelled"},
    "done": {"retry": "ready", "retry_blocked": "blocked"},
    "failed": {"retry": "ready", "retry_blocked": "blocked"},
    "cancelled": {"retry": "ready", "retry_blocked": "blocked"},
}

LEDGER_TYPES: dict[Event, str] = {
    "unblock": "task.ready",
    "block": "task.blocked",
    "claim": "task.claimed",
    "escalate": "task.escalated",
    "hand_back": "task.handed_back",
    "wait": "task.waiting",
    "wake": "task.woken",
    "wake_blocked": "task.woken",
    "retry": "task.retried",
    "retry_blocked": "task.retried",
    "complete": "task.completed",
    "fail": "task.failed",
    "cancel": "task.cancelled",
    "merge": "task.merged",
}
Cause = Literal["task.released", "task.attempt_failed", "task.restarted", "task.interrupted", "task.revoked"]
"""What ended an attempt early. The ledger records each of the three `requeue` events under its cause."""

Blocker = Literal["paused", "earlier_task", "retrying", "dependency", "lock", "escalated", "handed_back"]
_Woken = Literal[
    "woken_by_timeout",
    "woken_by_signal",
    "woken_by_message",
    "woken_by_tasks",
    "woken_by_expected",
    "woken_by_call",
    "woken_by_answer",
    "woken_by_not_sent",
]
_Requeued = Literal["released", "put_off", "newer_message", "sender_withdrew", "assigned", "lease_revoked", "restored"]
_Failed = Literal["error", "lease_expired", "time_limit", "released_too_often", "dependency_failed", "expired"]
_Budget = Literal["over_budget"]
_Done = Literal["replied", "no_reply", "answered_elsewhere", "deleted"]
_Cancelled = Literal["cancelled", "abandoned", "merged", "stopped", "erased"]
Reason = Literal["retried", "sent_back", Blocker, _Woken, _Requeued, _Failed, _Budget, _Done, _Cancelled]
