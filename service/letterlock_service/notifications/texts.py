"""What a notification says. It is literal text, and each line of another's words is marked as a quote.

A first line, a body and a closing paragraph are set apart by blank lines, so that an update can keep the body.
"""

import re
from dataclasses import dataclass, field, replace

from letterlock_connectors.support.text import one_line
from letterlock_hub import overview
from letterlock_hub.channels.restores import minute
from letterlock_hub.channels.table import channels
from letterlock_hub.connections import lapses
from letterlock_hub.conversations.messages import Message
from letterlock_hub.conversations.table import conversations
from letterlock_hub.store import Transaction
from letterlock_hub.tasks import task_messages
from letterlock_hub.tasks.table import Task, tasks
from letterlock_hub.vault import Vault
from letterlock_outbox.actions.table import Action, actions
from letterlock_outbox.calls import overruns
from letterlock_outbox.calls.spending import spending
from letterlock_outbox.calls.table import calls
from letterlock_outbox.notifications import privacy
from letterlock_outbox.notifications.table import Notification
from letterlock_outbox.review import staleness
from letterlock_outbox.via import sameness
from letterlock_service.calls import shown
from letterlock_service.wording import because, ref_update, whose_credential

LONGEST_DRAFT = 3000
LONGEST_QUOTE = 1000
MOST_QUOTED = 3

KINDS = {
    "action_held": "held replies and calls",
    "task_escalated": "escalations",
    "task_failed": "failed tasks",
    "action_unknown": "unknown sends and calls",
    "channel_failing": "failing channels",
    "over_budget": "spent budgets",
    "model_unpriced": "models without a price",
    "consent_revoked": "revoked consents",
}
_HEADLINES = {
    "action_held": "A reply waits for approval.",
    "task_escalated": "An agent asks for a person.",
    "task_failed": "A task has failed.",
    "action_unknown": "A reply may or may not have been sent.",
    "channel_failing": "A channel is failing.",
    "over_budget": "A budget is used up.",
    "model_unpriced": "A model has no price.",
    "consent_revoked": "A connection has lost its access.",
}
_WITHHELD = "Its words are shown only in the console."
# Controls, and the overrides that could move the mark of a quote to the other end of its line.
_UNSHOWABLE = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


@dataclass(frozen=True)
class Telling:
    headline: str
    reason: str
    path: str
    """Of its page in the console."""
    paragraphs: list[str] = field(default_factory=list)
    """Whatever is not the hub's own words."""
    conversation_id: str | None = None
    is_whole: bool = False
    """It shows all that an approval would cover."""

    def words(self, console_url: str, instructions: str = "") -> str:
        closing = "\n".join(filter(None, [instructions, console_url + self.path]))
        return "\n\n".join([self.headline, self.reason, *self.paragraphs, closing])

    def withheld(self) -> "Telling":
        return replace(self, paragraphs=[_WITHHELD], is_whole=False)


def of(tx: Transaction, keys: Vault, notification: Notification, unsent: Action) -> Telling:
    """`unsent` is an action to the operator, for the gate."""
    telling = _of(tx, keys, notification, unsent)
    has_a_secret = privacy.holds_a_secret(tx, keys, unsent, "\n\n".join([telling.reason, *telling.paragraphs]))
    return telling.withheld() if has_a_secret else telling


def _of(tx: Transaction, keys: Vault, notification: Notification, unsent: Action) -> Telling:
    headline, subject_id = _HEADLINES[notification.kind], notification.subject_id
    if subject_id.startswith("act_"):
        return _of_action(tx, keys, headline, actions.must_get(tx, subject_id))
    if subject_id.startswith("cal_"):
        return _of_call(tx, keys, subject_id, unsent)
    if subject_id.startswith("tsk_"):
        telling = _of_task(tx, keys, headline, tasks.must_get(tx, subject_id), unsent)
        is_over_budget = notification.kind == "over_budget"
        return replace(telling, reason=overruns.of_task(tx, subject_id)) if is_over_budget else telling
    if subject_id.startswith("lap_"):
        lapse = lapses.lapses.must_get(tx, subject_id)
        whose = f"{lapse.operator}'s own" if lapse.operator else "the shared"
        cause = lapses.ATTENTION.kind.causes.get(lapse.reason, "The provider refused it.")
        effect = f"Calls to {lapse.connection} with {whose} credential fail until consent is given again."
        return Telling(headline, f"{cause} {effect}", f"/connections/{lapse.connection}")
    if subject_id.startswith("con_"):
        row = spending.must_get(tx, subject_id)
        if notification.kind == "over_budget":
            return Telling(headline, overruns.of_day(tx, subject_id), f"/connections/{row.connection}")
        advice, model = overruns.UNPRICED.format("this model", row.connection), _quote(row.unpriced_model or "unnamed")
        return Telling(headline, advice, f"/connections/{row.connection}", [model])
    channel = channels.must_get(tx, subject_id)
    what, reason = ("receive", channel.health_reason) if channel.health == "failing" else ("send", channel.send_reason)
    cure = channel.health_detail if channel.health == "failing" else channel.send_detail
    return Telling(headline, f"{channel.name} cannot {what} ({reason}).", "/", [_quote(cure)] if cure else [])


def updated(words: str, outcome: str) -> str:
    """A sent notification with its outcome in place of its first line, and without its instructions."""
    body, _, closing = words.partition("\n\n")[2].rpartition("\n\n")
    return "\n\n".join([outcome, body, closing.splitlines()[-1]])


def summary(kind: str, count: int, console_url: str, *, is_kept_current: bool) -> str:
    if not count:
        return f"The further {KINDS[kind]} have all been dealt with.\n{console_url}/"
    how_many = count if is_kept_current else f"{count} so far"
    return f"More {KINDS[kind]} than can be told one by one: {how_many}. See them in the console.\n{console_url}/"


def listed(kinds: list[str]) -> str:
    *first, last = [KINDS[kind] for kind in kinds] or ["nothing"]
    return f"{', '.join(first)} and {last}" if first else last


def _of_action(tx: Transaction, keys: Vault, headline: str, action: Action) -> Telling:
    is_held = action.state == "held"
    reason = f"{'Held' if is_held else 'In doubt'}{because(action.reason)}."
    telling = Telling(headline, reason, f"/actions/{action.id}", conversation_id=action.conversation_id)
    if not privacy.may_show(tx, keys, action):
        return telling.withheld()
    answered, newer = staleness.context(tx, action)
    newer = newer if action.stale_count else []
    task = tasks.get(tx, action.task_id or "")
    paragraphs = [
        *_origin(task),
        *_checked(tx, keys, action, task, "The agent says", action.hold),
        *_quoted(answered, "wrote"),
        _draft(tx, action),
        *_quoted(newer, "has written since"),
    ]
    if newer:
        telling = replace(telling, headline=f"{headline} A message has come since it was written.")
    is_whole = (
        len(action.text) <= LONGEST_DRAFT
        and len(newer) <= MOST_QUOTED
        and all(len(_said(message)) <= LONGEST_QUOTE for message in newer)
    )
    why_not = [] if is_whole else ["It is too long to approve here."]
    if _UNSHOWABLE.search("".join([action.text, *action.choices])):
        why_not = ["It has characters that change how it is displayed, so it cannot be approved here."]
    return replace(telling, paragraphs=paragraphs + why_not * is_held, is_whole=is_held and not why_not)


def _of_call(tx: Transaction, keys: Vault, call_id: str, unsent: Action) -> Telling:
    row = calls.must_get(tx, call_id)
    call, task = shown(tx, row, with_bodies=True), tasks.must_get(tx, row.task_id)
    is_held, what = call.state == "held", "push" if call.refs else "call"
    headline = f"A {what} waits for approval." if is_held else f"A {what} may or may not have been made."
    whom = f"on behalf of {call.responsible}" if call.responsible else "with no responsible person"
    reason = f"{call.method} to {call.connection} by {call.agent}, {whom}, with {whose_credential(call)}."
    telling = Telling(headline, reason, f"/calls/{call.id}", conversation_id=row.conversation_id)
    if is_held and call.reason not in ("policy", "approver_deleted"):  # The gate objects, or it may be a repeat.
        return replace(telling, reason=f"{reason} Held{because(call.reason)}.").withheld()
    is_text = call.body_encoding == "text"
    headers = [] if call.refs else sameness.telling_headers(call.headers)
    parts = {
        "The request": f"{call.method} {call.url}",
        "Its headers": "\n".join(f"{name}: {text}" for name, text in headers),
        "Its body": call.body if is_text else None,
        "It would": "\n".join(
            [*map(ref_update, call.refs), *(f"with the option {each}" for each in call.push_options)]
        ),
        "Its first commits": "\n".join(call.commits),
    }
    conversation = conversations.get(tx, task.conversation_id) if task.conversation_id else None
    reply = (conversation and privacy.as_reply(tx, task, conversation, task_messages.addressed(tx, task))) or unsent
    paragraphs, is_whole = [] if is_text else ["Its body is not text."], is_text
    for label, words in ((label, words) for label, words in parts.items() if words):
        is_fit = privacy.may_repeat(tx, keys, reply, task, words[:LONGEST_DRAFT], is_a_programs=True)
        paragraphs.append(f"{label}:\n{_quote(words, LONGEST_DRAFT)}" if is_fit else f"{label}: see the console.")
        is_whole &= is_fit and len(words) <= LONGEST_DRAFT and not _UNSHOWABLE.search(words)
    why_not = ["Not all of it can be shown, so it cannot be approved here."] * (is_held and not is_whole)
    return replace(telling, paragraphs=[*_origin(task), *paragraphs, *why_not], is_whole=is_held and is_whole)


def _of_task(tx: Transaction, keys: Vault, headline: str, task: Task, unsent: Action) -> Telling:
    """An error is a program's output, and is never shown."""
    is_escalated = task.reason == "escalated"
    reason = f"Escalated by {task.agent}." if is_escalated else f"A task of {task.agent} failed{because(task.reason)}."
    if task.conversation_id is None:
        said = _checked(tx, keys, unsent, task, "The agent says", task.detail) if is_escalated else []
        titled = _checked(tx, keys, unsent, task, "The job", task.title)
        return Telling(headline, reason, f"/tasks/{task.id}", [*_origin(task), *said, *titled])
    conversation, asked = conversations.must_get(tx, task.conversation_id), task_messages.addressed(tx, task)
    paragraphs = _quoted(asked, f"wrote on {conversation.channel}")
    if is_escalated:
        reply = privacy.as_reply(tx, task, conversation, asked) or unsent
        paragraphs[:0] = _checked(tx, keys, reply, task, "The agent says", task.detail)
    return Telling(headline, reason, f"/tasks/{task.id}", [*_origin(task), *paragraphs], conversation.id)


def _origin(task: Task | None) -> list[str]:
    """Or it would read as though someone had just written, and waited for an answer."""
    return ["A schedule made this task."] if task and task.firing else []


def _checked(
    tx: Transaction, keys: Vault, reply: Action, task: Task | None, label: str, words: str | None
) -> list[str]:
    """For words that were never meant for a channel, and so have not passed the gate."""
    if not words:
        return []
    is_fit = privacy.may_repeat(tx, keys, reply, task, words[:LONGEST_QUOTE])
    return [f"{label}:\n{_quote(words)}" if is_fit else f"{label}: see the console."]


def addressee(tx: Transaction, action: Action) -> str:
    """A chat knows its people by ids, which say nothing to a reader."""
    conversation, whom = conversations.must_get(tx, action.conversation_id), ", ".join(action.to)
    if conversation.thread is not None and (name := overview.name_of(tx, conversation)) != whom:
        whom = f"{whom} (the chat with {name[:80]})"
    return one_line(f"{whom}, on {action.channel}")


def _draft(tx: Transaction, action: Action) -> str:
    conversation = conversations.must_get(tx, action.conversation_id)
    facts = {
        "From": action.display_name and f"{action.display_name} <{conversation.mailbox}>",
        "To": addressee(tx, action),
        "Cc": ", ".join(action.cc),
        "Bcc": ", ".join(action.bcc),
        "Subject": action.subject if conversation.thread is None else "",
        "Files": ", ".join(file["filename"] or "unnamed" for file in action.attachments),
        "Not before": minute(action.send_at) if action.send_at else "",
    }
    lines = [f"{name}: {one_line(value)}" for name, value in facts.items() if value]
    what = "An edit of a sent message" if action.amends_id else "The draft"
    lines += [f"{what}, by {action.author.partition(':')[2]}:", _quote(action.content.signed_text, LONGEST_DRAFT)]
    choices = ["Its choices:", _quote("\n".join(action.choices))] if action.choices else []
    return "\n".join(lines + choices)


def _quoted(said: list[Message], verb: str) -> list[str]:
    left_out = [f"({len(said) - MOST_QUOTED} earlier messages are left out.)"] * (len(said) > MOST_QUOTED)
    return left_out + [f"{_sender(message)} {verb}:\n{_quote(_said(message))}" for message in said[-MOST_QUOTED:]]


def _sender(message: Message) -> str:
    """The address comes first, since the name is whatever the sender chose."""
    name = one_line(message.sender_name)[:80]
    return one_line(message.sender_address) + (f" ({name})" if name else "")


def _said(message: Message) -> str:
    text = message.text if message.fresh_text is None else message.fresh_text
    return "\n".join([text.strip(), *(f"[{file['filename'] or 'a file'}]" for file in message.attachments)]).strip()


def _quote(text: str, most: int = LONGEST_QUOTE) -> str:
    lines = [f"> {_UNSHOWABLE.sub(' ', line)}".rstrip() for line in text[:most].strip().splitlines()] or [">"]
    return "\n".join(lines + [f"({len(text) - most:,} more characters are in the console.)"] * (len(text) > most))
