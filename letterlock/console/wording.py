"""The console's own sentences. The hub words its advice for programs, and these take its place."""

import re
from collections.abc import Mapping

from letterlock_client import models as wire
from letterlock_hub.errors import HubError, Invalid, NotFound
from letterlock_hub.tasks.table import Task

SIGNED_OUT = "You are signed out, so nothing was done. Sign in again in another tab, and copy your text there."

DONE = {
    "approved": "Approved. It goes out now, or at the time that was set for it.",
    "call_approved": "Approved. The hub makes the call now.",
    "push_approved": "Approved. It passes when the agent pushes again.",
    "edited": "Your edit is saved. If it is still held, read it once more and approve it.",
    "fact_edited": "The fact is changed. The agent's next task gets the new value.",
    "fact_deleted": "The fact is forgotten.",
    "person_linked": "The addresses are now one person's.",
    "person_unlinked": "The address is unlinked.",
    "rejected": "Rejected. Nothing was sent.",
    "sent_back": "Sent back to its agent. Nothing was sent.",
    "cancelled": "Cancelled.",
    "retracted": "It is being taken back.",
    "sent": "Marked as sent.",
    "resend": "It will be sent again.",
    "drop": "Dropped. It will not be sent again.",
    "answer_assigned": "The task that asked has been given the answer.",
    "admitted": "Admitted.",
    "dismissed": "Dismissed.",
    "retried": "The task is back with its agent.",
    "dependency_unlinked": "Unlinked. It no longer depends on that task.",
    "assigned": "Reassigned.",
    "signalled": "The signal was sent.",
    "paused": "Paused. Its agent gets no more tasks here until you hand it back.",
    "resumed": "Handed back to its agent.",
    "replied": "Your reply is in the outbox.",
    "noted_for_agent": "Your note is saved for your team and the agent. It was not sent.",
    "noted_for_team": "Your note is saved for your team only. It was not sent.",
    "revoked": "The link no longer opens. What was seen through it cannot be recalled.",
    "saved": "Saved.",
    "agent_changed": "Saved. Existing conversations keep their agent, unless you move them at the top of this page.",
    "deleted_and_handed_over": "Deleted, and its work is handed over.",
    "matches_nobody": "Saved, but an earlier entry still matches nobody. The top of this page names it.",
    "handed_over": "Handed over.",
    "authorized": "The channel has access to its mailbox. Press “Test it” to try it.",
    "consented": "The consent is stored.",
    "credential_revoked": "Revoked. The hub no longer has it.",
    "credentials_dropped": "Saved. It now leads elsewhere, so operators must give their own credentials again.",
    "short_secret": "Saved. One of its secrets is under 12 characters, so the gate cannot look for that one.",
    "linked": "Linked. A first mail is on its way there.",
    "unlinked": "Unlinked. Nothing more is sent there.",
    "deleted": "Deleted.",
    "mended": "The webhook's deliveries are being tried again.",
    "lifted": "New outreach leaves as usual. What was held already stays held.",
    "scheduled": "The schedule is added.",
    "schedule_paused": "Paused. It makes no task until you resume it.",
    "schedule_resumed": "Resumed.",
    "schedule_run": "This is its task. It makes no other until this one has ended.",
    "signed_out": "You are signed out.",
}

# The same, naming the recipient or the number of items.
_DONE_TO = {
    "approved": "Approved. It goes to {}.",
    "edited": "Your edit is saved. If the reply to {} is still held, read it once more and approve it.",
    "rejected": "Rejected. Nothing was sent to {}.",
    "sent_back": "Sent back to its agent. Nothing was sent to {}.",
    "cancelled": "Cancelled. It does not go to {}.",
    "retracted": "It is being taken back from {}.",
    "sent": "Marked as sent to {}.",
    "resend": "It will be sent again to {}.",
    "drop": "Dropped. It will not be sent again to {}.",
    "replied": "Your reply to {} is in the outbox.",
    "admitted": "Admitted {}.",
    "dismissed": "Dismissed {}.",
}

SENDS = {
    "held": "Held, not sent",
    "queued": "Waiting to go out",
    "sending": "Going out",
    "sent": "Sent",
    "failed": "Not delivered",
    "unknown": "May have been sent",
    "cancelled": "Cancelled, not sent",
    "retracted": "Taken back",
}

HALTS = {
    "by_operator": "A person paused it.",
    "by_agent": "Its agent paused it.",
    "unanswered": "It paused itself, since nobody answers its firings.",
    "channel_deleted": "It paused itself, since its channel was deleted.",
    "fired": "It has fired. A new time makes it active again.",
    "missed": "Its time fell in a downtime, and was skipped.",
    "stopped": "Its sender said stop.",
}

_PROBLEMS = {
    "cannot_reply": "Nobody can be answered here: no admitted message gives an address, or the channel is gone.",
    "idempotency_key_reused": "This form has already sent other words. Copy your text, and reload the page.",
    "unavailable": "The hub cannot use its database just now. Try again shortly.",
    "stale_digest": "It has changed, or a newer message has come, so nothing was done. Read it again.",
}
# What the API says to a program, and what a person is told in its place.
_PHRASES = (
    (r", (act|tsk)_\w{27},", ""),
    (r"\bact_\w{27}", "another reply"),
    (r"\btsk_\w{27}", "another task"),
    (r"\b([Aa]n?|[Tt]he|[Tt]his) action\b", r"\1 reply"),
    (r"\b([Aa])n reply\b", r"\1 reply"),
    (r"\bRepeat the call\b", "Try again"),
    (r", or escalate the task\.", "."),
    (r",? without `retry`", ""),
    (r"\bwith `remember`", "for good"),
    (r"\bunlink it\.$", "unlink it. Reload the page to see which."),
)
_LABELS = {
    "attachments": "Files",
    "audience": "Who can read it",
    "expires_in": "It opens for",
    "display_name": "Display name",
    "signature": "Signature",
    "outreach_per_day": "Recipients of outreach in a day",
    "payload": "Payload",
    "remember": "Allow this sender",
    "priority": "Priority",
    "retry": "Seconds to wait after each failed attempt",
    "timezone": "Time zone",
}
_SECTIONS = ("", "settings", "secrets", "policy")
_VERBS = ("must ", "is ", "has ", "holds ", "names ", "needs ", "cannot ")


def confirmation(done: str, about: str) -> str:
    return _DONE_TO[done].format(about) if about and done in _DONE_TO else DONE[done]


def task_title(task: Task | wire.Task) -> str:
    return task.title.strip() or "Untitled task"


def schedule_title(schedule: wire.Schedule) -> str:
    return schedule.title.strip() or schedule.name or "Untitled schedule"


def problem(error: HubError, labels: Mapping[str, str]) -> str:
    """`labels` has what the form calls its fields, by their paths in the API."""
    if isinstance(error, NotFound):
        return "That is not here. It may have been deleted, or someone else may have dealt with it."
    if isinstance(error, Invalid):
        return " ".join(_about_a_field(path, fault, {**_LABELS, **labels}) for path, fault in error.problems)
    return _PROBLEMS.get(error.code) or _plain(error.detail)


def _about_a_field(path: str, fault: str, labels: Mapping[str, str]) -> str:
    by_name = {each.rpartition(".")[2]: label for each, label in labels.items()}
    fault = re.sub(r"`(\w+)`", lambda name: f"“{by_name[name[1]]}”" if name[1] in by_name else name[0], _plain(fault))
    if subject := _field(path, labels):
        fault = f"{subject} {fault}" if fault.startswith(_VERBS) else f"{subject}: {fault}"
    return fault[:1].upper() + fault[1:] + ("" if fault.endswith((".", "?")) else ".")


def _field(path: str, labels: Mapping[str, str]) -> str:
    """Such as “Routes” (entry 2, agent), for `routes[1].agent`. A section of a form is not named."""
    if path in _SECTIONS:
        return ""
    steps = re.findall(r"[^.\[\]]+", path)
    known = next((n for n in range(len(steps), 0, -1) if ".".join(steps[:n]) in labels), 0)
    words = [f"entry {int(step) + 1}" if step.isdecimal() else step.replace("_", " ") for step in steps]
    if known:
        label, within = labels[".".join(steps[:known])], words[known:]
    else:
        label, *within = words[steps[0] in _SECTIONS :]
        label = label.capitalize()
    return f"“{label}” ({', '.join(within)})" if within else f"“{label}”"


def _plain(sentence: str) -> str:
    for pattern, words in _PHRASES:
        sentence = re.sub(pattern, words, sentence)
    return sentence
