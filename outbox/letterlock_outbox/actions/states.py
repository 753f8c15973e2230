"""The action state machine: states, the events that change them, and the reasons stored with them."""

from typing import Literal, cast

State = Literal["held", "queued", "sending", "sent", "failed", "unknown", "cancelled", "retracted"]
PartState = Literal["queued", "sending", "sent", "failed", "unknown"]
OPEN_ACTIONS: tuple[State, ...] = ("held", "queued", "sending", "unknown")

Queueing = Literal["approve", "release", "resend", "auto_resend"]
GivingUp = Literal["cancel", "reject", "fail", "bounce"]
_Sending = Literal["start", "defer", "accept", "accept_part", "lose_outcome", "give_up_rest"]
Event = Literal["hold", "edit", "edit_and_hold", "restore", "retract", Queueing, _Sending, GivingUp]

# An acceptance or a bounce can come at any time, even after the action was given up, and is still the truth.
# `give_up_rest` ends an action that has reached a recipient in `to`, while the provider still puts off others.
TRANSITIONS: dict[State, dict[Event, State]] = {
    "held": {
        "approve": "queued",
        "release": "queued",
        "edit": "queued",
        "edit_and_hold": "held",
        "hold": "held",
        "reject": "cancelled",
        "cancel": "cancelled",
        "accept": "sent",
        "give_up_rest": "sent",
        "fail": "failed",
        "bounce": "failed",
    },
    "queued": {
        "start": "sending",
        "edit": "queued",
        "edit_and_hold": "held",
        "hold": "held",
        "restore": "unknown",
        "cancel": "cancelled",
        "accept": "sent",
        "give_up_rest": "sent",
        "fail": "failed",
        "bounce": "failed",
    },
    "sending": {
        "accept": "sent",
        "accept_part": "queued",
        "defer": "queued",
        "lose_outcome": "unknown",
        "give_up_rest": "sent",
        "fail": "failed",
        "bounce": "failed",
    },
    "unknown": {
        "accept": "sent",
        "accept_part": "queued",
        "defer": "queued",
        "resend": "queued",
        "auto_resend": "queued",
        "restore": "unknown",
        "cancel": "cancelled",
        "give_up_rest": "sent",
        "fail": "failed",
        "bounce": "failed",
    },
    "sent": {"accept": "sent", "bounce": "failed", "retract": "retracted"},
    "failed": {"accept": "sent", "bounce": "failed", "retract": "retracted"},
    "cancelled": {"accept": "sent", "bounce": "failed", "retract": "retracted"},
    "retracted": {},
}

LEDGER_TYPES: dict[Event, str] = {
    "approve": "action.approved",
    "reject": "action.rejected",
    "release": "action.released",
    "edit": "action.edited",
    "edit_and_hold": "action.edited",
    "defer": "action.deferred",
    "accept_part": "action.part_sent",
    "auto_resend": "action.resent",
}
"""The ledger records any other event under the state that it leads to, such as `action.sent`."""

_Quoted = Literal["quotes_note", "quotes_job", "quotes_other_conversation", "quotes_instructions"]
_Cue = Literal["untagged_reasoning", "machine_output"]
GateReason = Literal["short_secret", "too_large_to_scan", "unreadable_file", _Cue, _Quoted]
_ByPolicy = Literal["policy", "paused", "loop_brake", "over_budget", "no_reply_address", "approver_deleted"]
_ByFilter = Literal["held_by_filter", "filter_failed"]
_ForReview = Literal["stale", "edited", "unsent_text", "rewritten", "agent_asked"]
HoldReason = Literal["restored", _ForReview, _ByPolicy, _ByFilter, GateReason]
Proof = Literal["found", "cited", "bounced", "resolved"]
_Cancelled = Literal[
    "cancelled", "rejected", "dropped", "superseded", "overtaken", "stopped", "erased", "task_ended", "timed_out"
]
_Failed = Literal["expired", "channel_deleted", "author_deleted", "policy_denied"]
_OfACall = Literal[
    "connection_deleted", "connection_changed", "responsible_changed", "no_credential", "credential_changed"
]
_Interrupted = Literal["hub_unavailable", "sender_died", "deadline"]
Reason = Literal["resend", "partly_refused", HoldReason, Proof, _Cancelled, _Failed, _OfACall, _Interrupted]


def connector_reason(code: str) -> Reason:
    """A connector may give any code. It is stored as it is, beside the reasons above."""
    return cast(Reason, code)
