"""The ledger's codes as sentences for a person."""

from letterlock_client.models import Call, RefUpdate
from letterlock_hub.conversations.messages import CHATTER, UNREADABLE_PREFIX
from letterlock_hub.ledger import Event

EVENTS = {
    "message.received": "A message came in, and was {status}",
    "message.admitted": "The message was admitted",
    "message.sent": "The message reached the provider",
    "message.observed": "An answer was found in the account itself",
    "action.bounced": "A bounce came for the action",
    "message.edited": "The message was edited",
    "message.moved": "The message went to {task}",
    "message.deleted": "The message was deleted",
    "message.readdressed": "An erased person was taken out of a message's recipients",
    "message.erased": "A message was erased",
    "task.erased": "A task was erased",
    "action.readdressed": "An erased person was taken out of the action's recipients",
    "action.erased": "An action was erased",
    "conversation.erased": "The conversation was erased",
    "message.reacted": "Someone reacted to the message",
    "message.file_read": "Part {part} of the text of {attachment} was given to an agent",
    "action.retracted": "The action was retracted",
    "conversation.paused": "The conversation was paused",
    "conversation.resumed": "The conversation was resumed",
    "conversation.assigned": "The conversation was given to {agent}",
    "task.created": "A task was opened for {agent}",
    "task.ready": "The task's turn came",
    "task.blocked": "The task was set aside",
    "task.claimed": "The task was claimed, for attempt {attempt}",
    "task.noted": "A private note was added",
    "task.run_begun": "A run began, with manifest {manifest}",
    "task.run_finished": "The run with manifest {manifest} finished as `{outcome}`",
    "task.step_begun": "A step began",
    "task.step_finished": "A step finished",
    "task.checked": "A check {outcome}",
    "task.waiting": "The task began to wait",
    "task.asked": "The task asked the contact {contact}",
    "task.answered": "The contact {contact} answered the task's question",
    "task.signalled": "A signal came for the task",
    "task.woken": "The task was woken",
    "task.merged": "The task was closed",
    "task.linked": "The task was made to depend on {needs}",
    "task.unlinked": "The task no longer depends on {needs}",
    "message.drawn": "The mail was drawn to {task}, which expected it",
    "task.released": "The task was handed back",
    "task.revoked": "The task was taken from its holder",
    "task.restarted": "The task was offered again, at no cost",
    "task.hurried": "The task's wait for its next attempt was ended",
    "task.over_budget": "The task used up the `{limit}` of {connection}",
    "task.within_budget": "The budget of {connection} has room for the task again",
    "task.interrupted": "The attempt was ended, to start again",
    "task.attempt_failed": "Attempt {attempt} failed",
    "task.failed": "The task failed for good",
    "task.escalated": "The task was escalated to a person",
    "task.handed_back": "The task was handed back to its agent",
    "task.overtaken": "Another answer came while the task ran",
    "task.retried": "The task was retried",
    "task.cancelled": "The task was cancelled",
    "task.assigned": "The task was given to {agent}",
    "task.completed": "The task was completed",
    "action.refused": "An action was refused",
    "action.created": "An action was made, and is {state}",
    "action.edited": "The action was edited, and is {state}",
    "action.stale": "The action became stale, since {message} came or was edited",
    "action.held": "The action was held",
    "operator.notified": "A notification to {operator} was made on {channel}, as {action}",
    "action.decided_in_chat": "That was decided in the chat, on {channel}",
    "action.guided": "The reviewer added guidance for the new draft",
    "action.released": "The action was released",
    "action.approved": "The action was approved",
    "action.rejected": "The action was rejected",
    "action.cancelled": "The action was cancelled",
    "action.queued": "The action was queued again",
    "action.sending": "Send attempt {try_number} began",
    "action.deferred": "Send attempt {try_number} sent nothing, and will be repeated",
    "action.part_sent": "A part of the action was sent",
    "action.sent": "The action was sent",
    "action.failed": "The action failed",
    "action.unknown": "Nobody knows whether it went out",
    "action.resent": "The action was queued once more, as its channel asks",
    "action.resolved": "The doubt was resolved as `{outcome}`",
    "call.requested": "A {method} call to {connection} was requested",
    "call.allowed": "The call to {connection} was allowed",
    "call.denied": "The call to {connection} was denied",
    "call.held": "The call to {connection} was held",
    "call.approved": "The call to {connection} was approved",
    "call.rejected": "The call to {connection} was rejected",
    "call.decided_in_chat": "That was decided in the chat, on {channel}",
    "call.queued": "The call to {connection} was queued again",
    "call.sending": "Attempt {try_number} at the call to {connection} began",
    "call.deferred": "Attempt {try_number} at the call to {connection} changed nothing, and may be repeated",
    "call.sent": "The call to {connection} was made",
    "call.failed": "The call to {connection} failed",
    "call.unknown": "Nobody knows whether the call to {connection} was carried out",
    "call.resolved": "The doubt was resolved as `{outcome}`",
    "call.cancelled": "The call to {connection} was cancelled",
    "call.erased": "A call was erased",
    "schedule.created": "A schedule was made for {agent}",
    "schedule.changed": "The schedule was changed",
    "schedule.assigned": "The schedule was given to {agent}",
    "schedule.fired": "The schedule fired",
    "schedule.skipped": "The schedule did not fire",
    "schedule.paused": "The schedule was paused",
    "schedule.resumed": "The schedule was resumed",
    "schedule.ended": "The schedule ended",
    "schedule.deleted": "The schedule was deleted",
    "schedule.erased": "A schedule was erased",
    "conversation.restarted": "A fresh history began, at `/new`",
    "task.fact_refused": "The gate refused a fact, for `{rule}`",
    "fact.remembered": "A fact about the sender was remembered for {agent}",
    "fact.edited": "A remembered fact was edited",
    "fact.assigned": "A remembered fact was given to {agent}",
    "fact.forgotten": "A remembered fact was forgotten",
    "fact.erased": "A remembered fact was erased",
    "share.created": "A link to the conversation was made",
    "share.viewed": "The conversation was viewed through a link",
    "share.revoked": "A link to the conversation was revoked",
    "filter.ruled": "The filter {filter} said `{outcome}` to the {point}",
    "attention.dismissed": "The attention item `{kind}` was dismissed",
}

REASONS = {
    "not_allowed": "the channel does not allow its sender",
    "not_verified": "its sender is allowed, but is not proven to be who they claim",
    "before_since": "it is older than the channel's `since`",
    "chatter": "it is a group's talk that does not meet the channel's `trigger`",
    "deleted": "its author deleted it",
    "bounce": "it is a bounce",
    "auto_reply": "it is an automatic reply",
    "list": "it is list mail",
    "spam": "the mail provider filed it as spam",
    "archived": "it was archived before the hub saw it",
    "round_trip": "it answered a test of the channel",
    "answers_notification": "it answers a notification to an operator, and may quote it",
    "bot": "it is from a bot",
    "held_by_filter": "a filter held it",
    "blocked_by_filter": "a filter blocked it",
    "filter_failed": "a filter crashed or hung",
    "earlier_task": "an earlier task of its conversation comes first",
    "paused": "its conversation is paused",
    "escalated": "it waits for a person",
    "expected": "a task expected it",
    "merged": "its messages went to an earlier task",
    "newer_message": "a sender had written again",
    "sender_withdrew": "one of its senders asked to stop",
    "new_command": "it is the command `/new`, which asks for a fresh history",
    "newer_fact": "a newer one has the same key",
    "agent_gone": "its agent is no more",
    "stop": "it is a stop word, and stopped what its sender had open",
    "stopped": "its sender asked to stop",
    "superseded": "something newer took its place",
    "unsent_text": "the agent wrote it and did not send it",
    "stale": "a message came while a pause held it",
    "put_off": "something that its agent needs is down",
    "retrying": "it keeps failing, so later tasks go first",
    "dependency": "a task that it depends on is not done",
    "dependency_failed": "a task that it depends on failed or was cancelled",
    "lock": "an earlier job with the same lock has not ended",
    "woken_by_timeout": "its time came",
    "woken_by_signal": "its signal came",
    "woken_by_message": "a message came",
    "woken_by_tasks": "the tasks that it waited for have ended",
    "woken_by_call": "the call that it waited for was decided",
    "woken_by_answer": "its contact answered",
    "woken_by_not_sent": "its question did not reach the contact",
    "timed_out": "its task's wait ran out first",
    "answer": "it answers a task's question",
    "answer_ambiguous": "it could answer several questions, or belong to its sender's own task",
    "answer_unproven": "it seems to answer a task's question, but nothing proves who sent it",
    "answer_by_stranger": "it is in the thread of a task's question, but is not from the contact or a colleague",
    "woken_by_expected": "the mail that it expected came",
    "replied": "its agent replied",
    "no_reply": "its agent chose not to reply",
    "answered_elsewhere": "it was answered elsewhere",
    "abandoned": "its agent cancelled it without a reply",
    "error": "its agent reported an error",
    "lease_expired": "its lease ran out",
    "time_limit": "its attempt ran out of time",
    "released_too_often": "it was handed back too often",
    "lease_revoked": "its agent's token was rotated or deleted",
    "fired": "it was to fire once, and has",
    "missed": "the hub was down at its time, and it skips such firings",
    "unfinished": "the task of its last firing has not ended",
    "unanswered": "it has fired many times with no word from the person",
    "by_operator": "an operator asked for that",
    "by_agent": "an agent asked for that",
    "vault_secret": "it held a secret from the vault",
    "hub_token": "it held a Letterlock token",
    "key_format": "it held an API key",
    "private_key": "it held a private key",
    "reasoning": "it held a reasoning block",
    "quotes_note": "it repeats a private note",
    "quotes_other_conversation": "it repeats another conversation",
    "quotes_job": "it repeats a job's input or result",
    "quotes_instructions": "it repeats its agent's instructions",
    "untagged_reasoning": "it reads like its agent's own thoughts",
    "machine_output": "it holds a tool call, or a program's error or data",
    "short_secret": "one of its words is a password of the hub's",
    "unreadable_file": "one of its files cannot be checked",
    "too_large_to_scan": "it is too large to check",
    "policy": "the channel's or its agent's policy asks for approval",
    "policy_denied": "the channel's or its agent's policy denies it",
    "loop_brake": "too many have gone to this conversation or correspondent",
    "no_reply_address": "it would go to a no-reply address",
    "over_budget": "its agent's outreach is over budget",
    "sent_back": "a reviewer sent its reply back",
    "agent_asked": "its agent asked for approval",
    "rewritten": "a reviewer sent an earlier draft back",
    "edited": "a person's edit awaits approval",
    "author_deleted": "its author was deleted",
    "approver_deleted": "its approver was deleted",
    "overtaken": "another answer came first",
    "erased": "an owner had it erased",
    "dropped": "a person dropped it",
    "expired": "it could not be sent in time",
    "channel_deleted": "its channel was deleted",
    "restored": "the hub was restored from a backup, and the work may have been done since that was made",
    "sender_died": "the hub died while sending it",
    "deadline": "the provider did not answer in time",
    "cited": "a recipient's answer cited it",
    "found": "the provider shows it as sent",
    "bounced": "it bounced",
    "resolved": "a person said so",
    "connection_deleted": "its connection was deleted",
    "connection_changed": "its connection's URL was changed",
    "responsible_changed": "its task's responsible person changed",
    "credential_changed": "it would have used another credential than the approved one",
    "no_credential": "there is no credential that its task may borrow",
    "task_ended": "its task ended before it pushed again",
    "push_refused": "the git server did not take the push",
    "partly_refused": "some of its recipients were refused",
}
# By a message's flag.
ARRIVALS = {
    "via_group": "A group sent it on under its own address, and named the author.",
    "via_form": "A contact form sent it, and named the visitor.",
    "choice": "It is a press of a button, on one of the choices that a reply offered.",
    "forwarded": "It passes on the words of another, so it makes nobody responsible.",
    "from_this_hub": "It was sent from another mailbox of this hub.",
}
# These only repeat the event that they come with.
_SELF_EVIDENT = {"cancelled", "rejected", "released", "retried", "assigned", "handed_back", "resend"}
_OF_A_CALL = {
    "policy": ": the connection's rules have a person approve it",
    "policy_denied": " by the connection's rules",
    "over_budget": ": the connection's budget is used up",
    "partly_refused": ": the git server declined some of its refs",
    "superseded": ": its task pushed something else to the same ref",
    "expired": ": it was not made in time after its approval",
}


class _Blanks(dict[str, object]):
    def __missing__(self, key: str) -> str:
        return "?"


def because(reason: str | None, *, of_a_task: bool = False, of_a_call: bool = False) -> str:
    """A clause to end a sentence with. A provider's own codes are shown as they are."""
    if reason is None or reason in _SELF_EVIDENT:
        return ""
    if of_a_call and reason in _OF_A_CALL:
        return _OF_A_CALL[reason]
    if of_a_task and reason == "expired":
        return ": it expired, since it did not start in time"
    if of_a_task and reason == "over_budget":
        return ": a connection's budget is used up"
    if reason.startswith(UNREADABLE_PREFIX):
        return f": it could not be read ({reason.removeprefix(UNREADABLE_PREFIX)})"
    return f": {REASONS[reason]}" if reason in REASONS else f" ({reason})"


def sentence(event: Event) -> str:
    what = EVENTS.get(event.type, event.type).format_map(_Blanks(event.data))
    if event.type == "message.admitted" and event.data.get("reason") == CHATTER:
        return "The message became history, since an allowed person pointed at it."
    if event.data.get("at_once"):  # The event before it has said why.
        return "The action waits for a person."
    if event.type == "action.rejected" and event.data.get("retry"):
        return "The action was sent back to its agent, to be written again."
    if event.type.startswith("call."):
        return _of_call(event, what)
    place = f", in the {event.data['place']}" if "place" in event.data else ""
    code, of_a_task = event.data.get("reason") or event.data.get("rule"), event.type.startswith("task.")
    why = "" if event.type == "task.escalated" else because(code, of_a_task=of_a_task)
    return f"{what}{why}{place}."


def _of_call(event: Event, what: str) -> str:
    reason, data = event.data.get("reason"), event.data
    if event.type == "call.requested":
        what += f" on behalf of {data['responsible']}" if "responsible" in data else " with no responsible person"
    answered = f", and answered with {data['status']}" if "status" in data else ""
    return f"{what}{answered}{because(reason, of_a_call=True)}."


def whose_credential(call: Call) -> str:
    own = f"{call.responsible}'s own credential"
    return {"own": own, "shared": "the shared credential"}.get(call.credential, "no credential")


def ref_update(update: RefUpdate) -> str:
    if not update.new.strip("0"):
        return f"delete {update.ref}, which is at {update.old}"
    if not update.old.strip("0"):
        return f"create {update.ref} at {update.new}"
    return f"move {update.ref} from {update.old} to {update.new}"
