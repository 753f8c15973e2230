"""Send the notifications that are due, sum up a flood of them, and update those whose matter is settled."""

import secrets

import sqlalchemy as sa

from letterlock_client.units import HOUR
from letterlock_connectors.contract import Button
from letterlock_hub import ledger
from letterlock_hub.channels.table import Channel, channels
from letterlock_hub.connections.lapses import lapses
from letterlock_hub.conversations.table import conversations
from letterlock_hub.identity import principals
from letterlock_hub.identity.caller import REVIEWERS
from letterlock_hub.identity.operator_links import OperatorLink, operator_links
from letterlock_hub.ids import new_id
from letterlock_hub.store import Statement, Transaction, is_in, param
from letterlock_hub.tasks.table import tasks
from letterlock_hub.vault import Vault
from letterlock_outbox.actions import parts
from letterlock_outbox.actions.states import OPEN_ACTIONS
from letterlock_outbox.actions.table import IS_A_MESSAGE, actions
from letterlock_outbox.calls.spending import spending
from letterlock_outbox.calls.table import calls
from letterlock_outbox.notifications import posting, table
from letterlock_outbox.notifications.posting import Text
from letterlock_outbox.notifications.table import SUMMARY, Notification, notifications
from letterlock_outbox.review import rejections
from letterlock_service.notifications import matters, outcomes, texts

MOST_OPEN = 5
"""Of one kind, among those of the last hour. Further ones are summed up."""
MOST_IN_AN_HOUR = 30
"""Of one kind, not counting those that the operator decided in this chat."""
BETWEEN_SUMMARIES_SECONDS = 120
LOOK_AGAIN_SECONDS = 2
LOOK_AGAIN_LATER_SECONDS = 60

_c = notifications.c
_IN_SUMMARY = _c.summary_id == param("summary")
_COUNT = Statement(sa.select(sa.func.count()).where(_IN_SUMMARY))
_FIRST_IN = notifications.query(_IN_SUMMARY, order_by=[_c.id], limit=1)
_WAITS_ON = Statement(
    sa.select(actions.c.id)
    .where(is_in(actions.c.state, "queued"), actions.c.channel_id == param("channel"), IS_A_MESSAGE)
    .limit(1)
)


def lock(tx: Transaction, link_id: str) -> OperatorLink | None:
    """Take this before changing a link's notifications, and before any conversation's lock."""
    tx.exclude_others(f"notifications of {link_id}")
    return operator_links.get(tx, link_id)


def stands(tx: Transaction, link: OperatorLink) -> bool:
    return principals.link_stands(tx, link.id) and channels.get(tx, link.channel_id) is not None


def may_decide(tx: Transaction, channel: Channel, link: OperatorLink) -> bool:
    caller = principals.authenticate(tx, link.token_hash)
    return caller is not None and caller.role in REVIEWERS and channel.connector.limits.is_chat


def work_on(tx: Transaction, keys: Vault, seen: Notification, public_url: str) -> None:
    link = lock(tx, seen.link_id)
    notification = notifications.get(tx, seen.id)
    if notification is None or notification.due_at is None:
        return
    notifications.update(tx, notification, due_at=None)
    channel = channels.get(tx, link.channel_id) if link and stands(tx, link) else None
    if link is None or channel is None:
        if notification.action_id is None:
            notifications.delete(tx, notification)
    elif not parts.can_plan(channel):
        put_off(tx, notification)
    elif notification.subject_id == SUMMARY:
        _show_count(tx, keys, channel, link, notification, public_url or link.console_url)
    elif notification.action_id:
        _show_outcome(tx, keys, channel, link, notification)
    elif _is_still_to_tell(tx, link, notification) and not _sum_up(tx, link, notification):
        _tell(tx, keys, channel, link, notification, public_url or link.console_url)


def put_off(tx: Transaction, seen: Notification) -> None:
    """One that cannot be made holds up no other."""
    if notification := notifications.get(tx, seen.id):
        notifications.update(tx, notification, due_at=tx.now + LOOK_AGAIN_LATER_SECONDS)


def call_up_next(tx: Transaction, link: OperatorLink) -> None:
    """Each decision in the chat makes room for one more of a flood, so that the operator can work through it."""
    for summary in table.about(tx, link.id, SUMMARY):
        if summary.kind == matters.HELD and (waiting := tx.first(_FIRST_IN, summary=summary.id)):
            table.make_due(tx, waiting, summary_id=None, is_asked_for=True)
            matters.recount(tx, summary)
            return


def _is_still_to_tell(tx: Transaction, link: OperatorLink, notification: Notification) -> bool:
    subject_id = notification.subject_id
    subject = actions.get(tx, subject_id) or tasks.get(tx, subject_id)
    if subject and subject.conversation_id:  # Neither an edit nor an erasure comes between reading it and telling.
        conversations.lock(tx, subject.conversation_id)
    version = matters.version_of(tx, notification.kind, subject_id)
    if version is None or notification.kind not in link.kinds:
        notifications.delete(tx, notification)
        return False
    failing = channels.get(tx, subject_id)
    if failing and failing.health != "failing" and (failing.id == link.channel_id or not _holds_up_work(tx, failing)):
        put_off(tx, notification)
        return False
    notifications.update(tx, notification, version=version)
    return True


def _holds_up_work(tx: Transaction, channel: Channel) -> bool:
    """If only notifications wait on it, then one of them found the fault, and must raise no other."""
    return tx.scalar(_WAITS_ON, channel=channel.id) is not None


def _sum_up(tx: Transaction, link: OperatorLink, notification: Notification) -> bool:
    """Return whether it is part of a flood."""
    told = [each for each in table.told_since(tx, link.id, tx.now - HOUR) if each.kind == notification.kind]
    single = [each for each in told if each.subject_id != SUMMARY and not each.decided_here]
    is_flood = sum(each.is_open for each in single) >= MOST_OPEN or len(single) >= MOST_IN_AN_HOUR
    if notification.is_asked_for or not is_flood:
        return False
    summary = next((each for each in reversed(told) if each.subject_id == SUMMARY), None)
    if summary and summary.is_open:
        matters.recount(tx, summary)
    else:  # An edit alerts nobody, so a summary that was dealt with is not opened again.
        due_at = max(tx.now, (summary.told_at or 0) + BETWEEN_SUMMARIES_SECONDS) if summary else tx.now
        summary = Notification(new_id("ntf"), link.workspace_id, link.id, notification.kind, SUMMARY, tx.now, due_at)
        summary.told_at = due_at
        notifications.insert(tx, summary)
    notifications.update(tx, notification, summary_id=summary.id)
    return True


def _tell(
    tx: Transaction, keys: Vault, channel: Channel, link: OperatorLink, notification: Notification, url: str
) -> None:
    telling = texts.of(tx, keys, notification, posting.unsent(tx, channel, link))
    text, code = Text(telling.words(url), telling.headline.partition(".")[0]), None
    if telling.is_whole and may_decide(tx, channel, link):
        code = _new_code(tx, link)
        instructions, buttons = _offer(tx, channel, notification, code)
        text = Text(telling.words(url, instructions), buttons=buttons)
    action = posting.post(tx, keys, channel, link, text)
    notifications.update(
        tx, notification, action_id=action.id, conversation_id=telling.conversation_id, told_at=tx.now, code=code
    )
    subject_id = notification.subject_id
    found = calls.get(tx, subject_id) or actions.get(tx, subject_id) or tasks.get(tx, subject_id)
    subject = found or spending.get(tx, subject_id) or lapses.get(tx, subject_id) or channels.must_get(tx, subject_id)
    operator = principals.principals.must_get(tx, link.operator_id).name
    ledger.record(tx, "operator.notified", subject, operator=operator, channel=channel.name, action=action.id)


def _offer(tx: Transaction, channel: Channel, notification: Notification, code: str) -> tuple[str, tuple[Button, ...]]:
    action = actions.must_get(tx, notification.subject_id)
    can_go_back = rejections.why_not_to_send_back(action) is None
    buttons = (
        Button("Approve", f"approve:{notification.id}", "primary"),
        Button("Reject", f"reject:{notification.id}", "danger"),
        *([Button("Send back", f"back:{notification.id}")] * can_go_back),
    )
    if channel.connector.limits.buttons >= len(buttons):
        if action.is_call:
            return "To reject it with a reason, reply to this message.", buttons
        return "To send it back with guidance, reply to this message." * can_go_back, buttons
    back = f'\nTo send it back, answer "back {code}" and add your guidance.' * can_go_back
    return f'Answer "approve {code}" or "reject {code}".{back}', ()


def _new_code(tx: Transaction, link: OperatorLink) -> str:
    """No other notification of the link has had it, so an old answer can never decide a new draft."""
    while table.with_code(tx, link.id, code := f"{secrets.randbelow(10**6):06}"):
        pass
    return code


def _show_outcome(
    tx: Transaction, keys: Vault, channel: Channel, link: OperatorLink, notification: Notification
) -> None:
    """Where the notification cannot be edited, a chat gets a line more. Mail gets nothing."""
    outcome = notification.outcome
    if outcome == notification.shown_outcome or not actions.get(tx, notification.action_id):
        return
    sent = posting.withdraw(tx, notification.action_id or "")
    words = outcome if outcome == outcomes.ERASED else texts.updated(sent.text, outcome)
    if sent.state in OPEN_ACTIONS or (_edits(channel) and not posting.reword(tx, keys, channel, link, sent, words)):
        notifications.update(tx, notification, due_at=tx.now + LOOK_AGAIN_SECONDS)
        return
    if sent.sent_at and channel.connector.limits.is_chat and not _edits(channel) and outcome != outcomes.CHANGED:
        about = (
            f"{'Call' if notification.subject_id.startswith('cal_') else 'Draft'} {notification.code}"
            if notification.code
            else sent.text.splitlines()[-1]
        )
        posting.post(tx, keys, channel, link, Text(f"{outcome}\n{about}"))
    notifications.update(tx, notification, shown_outcome=outcome)


def _show_count(
    tx: Transaction, keys: Vault, channel: Channel, link: OperatorLink, summary: Notification, url: str
) -> None:
    count = tx.scalar(_COUNT, summary=summary.id)
    notifications.update(tx, summary, is_open=count > 0)
    words = texts.summary(summary.kind, count, url, is_kept_current=_edits(channel))
    if summary.action_id is None:
        if not count:
            notifications.delete(tx, summary)
            return
        action = posting.post(tx, keys, channel, link, Text(words, f"Many {texts.KINDS[summary.kind]}"))
        notifications.update(tx, summary, action_id=action.id)
    elif words != summary.shown_outcome and _edits(channel) and (sent := actions.get(tx, summary.action_id)):
        is_shown = sent.state not in OPEN_ACTIONS and posting.reword(tx, keys, channel, link, sent, words)
        if not is_shown:
            matters.recount(tx, summary)
            return
    notifications.update(tx, summary, shown_outcome=words)


def _edits(channel: Channel) -> bool:
    """A chat without buttons, such as iMessage, edits only for minutes if at all."""
    return channel.connector.limits.can_amend and channel.connector.limits.buttons > 0
