"""A linked operator's decision, by a click or in words.

A click proves who clicked and nothing else. The link says which operator that is, and the notification says which
version of which action they saw.
"""

from letterlock_client import models as wire
from letterlock_connectors.contract import Click
from letterlock_hub.channels.table import Channel
from letterlock_hub.errors import HubError
from letterlock_hub.identity import operator_links, principals
from letterlock_hub.identity.caller import REVIEWERS
from letterlock_hub.identity.operator_links import OperatorLink
from letterlock_hub.store import Transaction
from letterlock_outbox.actions import table as action_rows
from letterlock_outbox.actions import transitions
from letterlock_outbox.actions.table import actions
from letterlock_outbox.notifications import recognising, table
from letterlock_outbox.notifications.table import Notification, notifications
from letterlock_outbox.review import rejections, staleness
from letterlock_service import calls, decisions
from letterlock_service.notifications import matters, outcomes, telling, texts

VERBS = ("approve", "reject", "back")
LONGEST_GUIDANCE = 20_000
NOTHING_TO_DECIDE = "Nothing was done. Only a notification that offers a decision takes an answer."

_NOT_LINKED = "Nothing was done, since this account is not the one that is linked to this notification."


class Declined(Exception):
    """The hub refused a decision. Its transaction is rolled back, and the operator is then told why."""


def clicked(tx: Transaction, channel: Channel, click: Click) -> str:
    verb, _, notification_id = click.value.partition(":")
    link = link_of(tx, channel, click.message.sender.address) if click.message.sender.verified else None
    notification = notifications.get(tx, notification_id) if notification_id.isprintable() else None
    if link is None or (notification and notification.link_id != link.id):
        return _NOT_LINKED
    names = [click.message.refers_to.key] if click.message.refers_to else []
    key = recognising.named(tx, channel, link.mailbox, names)
    if notification is None or (key and key.action_id != notification.action_id):
        return "Nothing was done, since this notification has been erased or is not known."
    if names and key is None and notification.action_id:
        recognising.prove(tx, channel, notification.action_id, names[0])
    return decide(tx, channel, link, notification, verb, "")[1]


def decide(
    tx: Transaction, channel: Channel, link: OperatorLink, notification: Notification, verb: str, words: str
) -> tuple[bool, str]:
    """Return whether this decided it, and what to tell the operator."""
    if (caller := principals.authenticate(tx, link.token_hash)) is None:
        return False, _NOT_LINKED
    if caller.role not in REVIEWERS:
        return False, f"Nothing was done. Only owners and reviewers decide, and your role is {caller.role}."
    if notification.code is None:
        return False, NOTHING_TO_DECIDE
    if actions.get(tx, notification.subject_id) is None:
        return False, f"Nothing was done. {outcomes.ERASED}"
    action, conversation = action_rows.lock(tx, notification.subject_id)
    tx.actor, words = caller.actor, words[:LONGEST_GUIDANCE]
    if action.sent_back and verb == "back" and words:  # The button came first, and the reason after it.
        if rejections.add_guidance(tx, action, conversation, words):
            return False, "The agent starts again, with your guidance."
        return False, "Nothing was done, since the agent has already gone on. Reply to the new draft's notification."
    if (version := matters.version_of_held(action)) is None:
        return False, f"Nothing more was done. {outcomes.of_held(tx, action) or 'Someone has just decided it.'}"
    if version != notification.version:
        _show_anew(tx, link, notification)
        return (
            False,
            "Nothing was done, since the draft has changed or a new message has come. See the new notification.",
        )
    digest = staleness.digest(action)
    try:
        if verb == "approve":
            (calls if action.is_call else decisions).approve(tx, caller, action.id, wire.Approval(digest=digest))
        elif action.is_call:
            calls.reject(tx, caller, action.id, wire.CallRejection(reason=words or None, digest=digest))
        else:
            wanted = wire.Rejection(reason=words or None, retry=verb == "back", digest=digest)
            decisions.reject(tx, caller, action.id, wanted)
    except HubError as error:
        raise Declined(f"Nothing was done. {error.detail}") from None
    transitions.record(tx, action, "action.decided_in_chat", channel=channel.name)
    notifications.update(tx, notification, decided_here=True)
    telling.call_up_next(tx, link)
    if verb == "approve" and action.is_call:
        return (
            True,
            f"Approved. {'It passes when the agent pushes again' if action.is_push else 'The call is made now'}.",
        )
    if verb == "approve":
        return True, f"Approved. It goes to {texts.addressee(tx, action)}."
    hint = (
        " To add guidance, reply to the notification now." if verb == "back" and not (words or action.is_call) else ""
    )
    return True, outcomes.rejected(tx, actions.must_get(tx, action.id), caller.name) + hint


def _show_anew(tx: Transaction, link: OperatorLink, outdated: Notification) -> None:
    """The operator is looking, so the new notification waits for nothing and joins no summary."""
    matters.look_at(tx, link, outdated.subject_id)
    for each in table.about(tx, link.id, outdated.subject_id):
        if each.action_id is None:
            if summary := notifications.get(tx, each.summary_id or ""):
                matters.recount(tx, summary)
            table.make_due(tx, each, summary_id=None, is_asked_for=True)


def link_of(tx: Transaction, channel: Channel, address: str) -> OperatorLink | None:
    seen = operator_links.of_person(tx, channel.id, address)
    link = telling.lock(tx, seen.id) if seen else None
    return link if link and telling.stands(tx, link) else None
