"""Refusals with a stable code. The text of each says what to do next, and never holds a secret."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


class HubError(Exception):
    code = "internal_error"
    status = 500
    advice = "Look in the hub's log for the cause."
    call_id: str | None = None
    """The record of the call through a connection that it refuses."""

    def __init__(self, detail: str | None = None) -> None:
        self.detail = detail or self.advice
        super().__init__(self.detail)

    def within(self, place: str) -> "HubError":
        """The same refusal, as that of one part of a request."""
        self.detail = f"{place}: {self.detail}"
        return self


@dataclass(frozen=True)
class Refusal:
    """An error that left a record. It is returned, since raising it before the commit would roll that record back."""

    error: HubError


class Invalid(HubError):
    """A field is missing, unknown or wrong. `errors` names each one."""

    code = "invalid_request"
    status = 422

    def __init__(self, *problems: tuple[str, str]) -> None:
        """Each problem is a field's path, such as `settings.smtp`, and what is wrong with it."""
        self.problems = problems
        super().__init__("; ".join(f"{field}: {problem}" if field else problem for field, problem in problems))

    def within(self, place: str) -> "Invalid":
        return Invalid(*((f"{place}.{field}" if field else place, problem) for field, problem in self.problems))


class BadRequest(HubError):
    """The body cannot be read, for example because it is not JSON."""

    code = "bad_request"
    status = 400


class KeyRequired(HubError):
    code = "idempotency_key_required"
    status = 400
    advice = "Send an Idempotency-Key header of 1 to 255 characters, and the same one whenever you repeat this call."


class KeyReused(HubError):
    code = "idempotency_key_reused"
    status = 422
    advice = "This Idempotency-Key was used with another body. Repeat the first body, or use a new key."


class Unauthenticated(HubError):
    code = "unauthenticated"
    status = 401
    advice = "Send a valid token as `Authorization: Bearer TOKEN`. A rotated or deleted one no longer works."


class Forbidden(HubError):
    """The token's role may not do this."""

    code = "forbidden"
    status = 403


class NotFound(HubError):
    """The thing does not exist, or this token may not see it."""

    code = "not_found"
    status = 404

    def __init__(self, what: str) -> None:
        super().__init__(f"This token can see no such {what}. Check the spelling and the token.")


class Erased(HubError):
    code = "erased"
    status = 410
    advice = "This Idempotency-Key was used before, and what it made has been erased since. Nothing was done again."


class TooLarge(HubError):
    """The request is past a limit on size."""

    code = "too_large"
    status = 413


class Conflict(HubError):
    """The call is not possible in the present state of its subject."""

    code = "wrong_state"
    status = 409


class AlreadyExists(Conflict):
    """The name is taken."""

    code = "already_exists"


class LeaseLost(Conflict):
    code = "lease_lost"
    advice = "This task token is dead. Stop working on the task, and claim again."


class ReplyOwed(Conflict):
    code = "reply_owed"
    advice = (
        "Nobody has been answered yet. Send the reply through the outbox and complete again, "
        "or complete with `no_reply` and the reason why none is needed."
    )


class PushOwed(Conflict):
    code = "push_owed"
    advice = "The task has a push that is held or approved. Wait for it and push again, or cancel that call."


class ContractUnmet(Conflict):
    """A check that the task requires has not passed in this claim."""

    code = "contract_unmet"

    def __init__(self, faults: list[str]) -> None:
        super().__init__(
            f"The task is not done until its checks pass in this claim: {', '.join(faults)}. "
            "Whoever holds the agent's or an operator's token records them; a task token cannot."
        )


class DependencyCycle(Conflict):
    """The tasks would wait for each other in a circle."""

    code = "dependency_cycle"

    def __init__(self, path: list[str], *, at_a_lock: bool = False) -> None:
        circle = f"None of these could ever finish, since each would wait for the next: {' -> '.join(path)}."
        super().__init__(circle + " A job waits for the earlier ones with the same `lock`." * at_a_lock)


class AlreadyReplied(Conflict):
    """The task has been answered. To send another reply, set `follow_up`."""

    code = "already_replied"


class NewerMessage(Conflict):
    """A sender has written again, so nothing was sent. `messages` holds what they wrote."""

    code = "newer_message"

    def __init__(self, advice: str, messages: Sequence[Any]) -> None:
        super().__init__(f"Nothing was sent, since there are newer messages from this task's senders. {advice}")
        self.messages = messages


class Overtaken(Conflict):
    code = "overtaken"
    advice = (
        "A person has answered this conversation meanwhile. Send nothing, finish any other work, and complete the task."
    )


class StaleDigest(Conflict):
    code = "stale_digest"
    advice = "The action has changed, or a newer message has come. Read it again, and use the digest that it has now."


class PolicyDenied(Forbidden):
    """The channel's or the agent's policy denies the action, or a connection's rule denies the call."""

    code = "policy_denied"


class NoCredential(Forbidden):
    """The connection has no credential that this task may borrow."""

    code = "no_credential"


class TokenServerFailed(HubError):
    """The connection's OAuth token could not be renewed just now. Nothing was sent, so repeat the call later."""

    code = "token_server_failed"
    status = 502


class ApprovalRequired(Conflict):
    """The call is stored, and waits for a person. `id` names it."""

    code = "approval_required"


class CallRejected(Forbidden):
    """A person rejected this held call. `detail` has their reason, and `id` names the call."""

    code = "call_rejected"


class OverBudget(HubError):
    """The call would pass a limit of its connection's `budget`."""

    code = "over_budget"
    status = 429
    retry_after: int | None = None
    """Seconds, if time alone lifts the limit."""


class TooManyCalls(HubError):
    """Too many calls through connections are under way. Repeat this one shortly."""

    code = "too_many_calls"
    status = 429


class CallFailed(HubError):
    """A connection's service could not be reached, or a read got no usable answer. Nothing was changed."""

    code = "call_failed"
    status = 502

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


class CallUnknown(HubError):
    """A connection's service may have acted on the call, but its answer was lost. Check before you repeat it."""

    code = "call_unknown"
    status = 502
    is_harmless = False
    """To repeat, as a model call is."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(f"{detail} The service may have acted on the call, so check before you repeat it.")
        self.reason = reason


class LeakDetected(HubError):
    """The gate refused the action. `rule` and `place` say what to change."""

    code = "leak_detected"
    status = 422

    def __init__(self, detail: str, rule: str, place: str | None, *, outcome: str = "Nothing was sent.") -> None:
        super().__init__(f"{outcome} {detail}")
        self.rule, self.place = rule, place


class NoMemory(Forbidden):
    """The task is a job or a group's, or its sender is not proven, so it neither reads nor writes a memory."""

    code = "no_memory"

    def __init__(self, why: str) -> None:
        super().__init__(f"{why} So it has no memory. Go on without one.")


class Blocked(HubError):
    """One of the hub's filters blocked it."""

    code = "blocked_by_filter"
    status = 422


class CannotReply(Conflict):
    """The task is a job, its message has no sender, its channel or connector is gone, or an erasure is under way."""

    code = "cannot_reply"


class ConsentFailed(Conflict):
    """A step of OAuth consent failed. Begin again at `POST /channels/{name}/authorize`."""

    code = "consent_failed"


class CannotAmend(Conflict):
    """Mail cannot be recalled, nor can a chat message whose id the provider never gave."""

    code = "cannot_amend"


class LimitReached(Conflict):
    """The call would pass a limit on how many there may be."""

    code = "limit_reached"


class TooOften(HubError):
    """A share link was opened too often."""

    code = "too_often"
    status = 429


class Unavailable(HubError):
    code = "unavailable"
    status = 503
    advice = "The hub cannot use its database just now. Repeat the call shortly."


class CannotStart(Exception):
    """One line that names the fault and its cure."""
