"""A stop word ends what its sender has open in a conversation, and nothing of anyone else's.

Each function takes the conversation locked.
"""

from dataclasses import dataclass, field
from typing import Final

from letterlock_hub.conversations.messages import Message
from letterlock_hub.conversations.table import Conversation
from letterlock_hub.schedules import table as schedules
from letterlock_hub.schedules.table import Schedule
from letterlock_hub.store import Transaction, is_in, param
from letterlock_hub.tasks import endings, lifecycle, queueing, regrouping, task_messages
from letterlock_hub.tasks.states import ENDED
from letterlock_hub.tasks.table import Task, tasks
from letterlock_hub.tasks.transitions import create
from letterlock_hub.vault import Vault
from letterlock_outbox.actions.table import Action, actions
from letterlock_outbox.actions.transitions import give_up
from letterlock_outbox.review import pausing
from letterlock_outbox.writing import notices, screening, unsent_calls

REASON: Final = "stopped"

_c = tasks.c
_FOLLOW_ONS = tasks.query(
    _c.parent_id == param("task"), _c.conversation_id.is_(None), _c.undoes_id.is_(None), order_by=[_c.id.desc()]
)
_LATEST_DONE = tasks.query(
    _c.conversation_id == param("conversation"), is_in(_c.state, "done"), order_by=[_c.turn.desc()], limit=20
)
_GIVEN_UP_SINCE = tasks.query(
    _c.conversation_id == param("conversation"),
    _c.turn > param("turn"),
    is_in(_c.state, "cancelled", "failed"),
    ~is_in(_c.reason, "merged"),
    _c.schedule_id.is_(None),
    order_by=[_c.turn.desc()],
    limit=20,
)


@dataclass
class _Open:
    own: list[Task] = field(default_factory=list)
    shared: list[tuple[Task, list[Message]]] = field(default_factory=list)
    """They hold other messages too, and can start afresh without these."""
    unsent: list[Action] = field(default_factory=list)


def can_stop(tx: Transaction, conversation: Conversation, sender: str, written_at: float) -> bool:
    found = _open_for(tx, conversation, sender, written_at)
    return bool(found.own or found.shared or any(_can_cancel(each) and each.is_reply for each in found.unsent))


def stop(tx: Transaction, keys: Vault, conversation: Conversation, message: Message) -> None:
    found = _open_for(tx, conversation, message.sender_address, message.provider_time)
    why = f"Its sender asked to stop, in {message.id}."
    stopped = [*found.own, *(_split_off(tx, conversation, task, meant) for task, meant in found.shared)]
    ends_a_pause = any(task.reason == "escalated" and task.paused_conversation for task in stopped)
    for task in stopped:
        _cancel(tx, task, why)
        for schedule in _schedules_of(tx, task):
            schedules.halt(tx, schedule, "ended", REASON)
    for action in found.unsent:
        if _can_cancel(action):
            give_up(tx, action, "cancel", REASON, why)
        else:
            actions.update(tx, action, overtaken=True)
    # With nothing left on the attention list, nobody would come to resume it.
    if ends_a_pause and not any(task.reason == "escalated" for task in queueing.unclaimed(tx, conversation)):
        pausing.set_paused(tx, conversation, paused=False)
    queueing.promote(tx, conversation)
    task = stopped[-1] if stopped else tasks.must_get(tx, found.unsent[-1].task_id)
    notices.send(tx, keys, conversation, task, "stop", [message])


def _open_for(tx: Transaction, conversation: Conversation, sender: str, written_at: float) -> _Open:
    """Empty if some of the sender's work cannot be stopped, since "Stopped." would then be untrue."""

    def split(task: Task) -> tuple[list[Message], int]:
        """The messages that the stop is meant for, and the number of others."""
        while task.reason == "merged" and (heir := tasks.get(tx, task.parent_id)):
            task = heir
        is_reminder = _is_reminder(task)
        held = (task_messages.addressed if is_reminder else task_messages.of_task)(tx, task)
        # A provider may deliver the stop after a request that was written later.
        meant = [each for each in held if each.sender_address == sender and each.provider_time <= written_at]
        return meant, 0 if is_reminder else len(held) - len(meant)

    def is_own(task: Task) -> bool:
        meant, others = split(task)
        return bool(meant) and not others

    found, reminders = _Open(), _Open()
    for task in queueing.open_tasks(tx, conversation):
        meant, others = split(task)
        # Whoever got the agent to write a secret must not be able to end the alarm.
        is_alarm = task.reason == "escalated" and task.detail == screening.ALARM
        if meant and (is_alarm or (others and (task.under_way or task.replied))):
            return _Open()
        if meant and others:
            found.shared.append((task, meant))
        elif meant:
            (reminders if _is_reminder(task) else found).own.append(task)
    for action in pausing.unsent_replies(tx, conversation):
        if action.notice != "stop" and is_own(task := tasks.must_get(tx, action.task_id)):
            (reminders if _is_reminder(task) else found).unsent.append(action)
    # "I am booking it" may have left the booking to a job, or to a held call. Those of older requests go on.
    latest = next(filter(is_own, tx.all(_LATEST_DONE, conversation=conversation.id)), None)
    if latest and _has_left_work(tx, latest):
        found.own.insert(0, latest)
    # While other work is open, the stop is meant for that, even if a reminder has just come due.
    if not (found.own or found.shared or found.unsent):
        found = reminders
    # "I will remind you" has left a schedule. But a second "stop" for a later request is not meant for that.
    is_scheduled = latest and not (found.own or found.shared) and _schedules_of(tx, latest)
    if latest and is_scheduled:
        since = tx.all(_GIVEN_UP_SINCE, conversation=conversation.id, turn=latest.turn)
        found.own += [] if any(map(is_own, since)) else [latest]
    return found


def _has_left_work(tx: Transaction, task: Task) -> bool:
    return any(each.state not in ENDED or unsent_calls.has_any(tx, each) for each in (task, *_follow_ons(tx, task)))


def _is_reminder(task: Task) -> bool:
    return bool(task.firing and task.is_unprompted and task.firing["is_by_a_task"])


def _split_off(tx: Transaction, conversation: Conversation, shared: Task, meant: list[Message]) -> Task:
    apart = create(tx, queueing.blank(tx, conversation, shared.title, meant[0].position), "earlier_task")
    regrouping.transfer(tx, meant, shared, apart)
    if shared.state == "running":
        endings.requeue(tx, shared, conversation, "task.interrupted", "sender_withdrew", 0)
    return apart


def _cancel(tx: Transaction, task: Task, why: str) -> None:
    """With its follow-on jobs, which would otherwise go on to do what was stopped."""
    for seen in (task, *_follow_ons(tx, task)):
        if (each := tasks.lock(tx, seen.id)).state not in ENDED:
            lifecycle.end(tx, each, "cancel", "stopped", detail=why)
        unsent_calls.cancel_all(tx, each, REASON)


def _follow_ons(tx: Transaction, task: Task) -> list[Task]:
    """To any depth. The latest come first, or a job would fail for want of the one before it."""
    jobs = tx.all(_FOLLOW_ONS, task=task.id) if task.children else []
    return [each for job in jobs for each in (job, *_follow_ons(tx, job))]


def _schedules_of(tx: Transaction, task: Task) -> list[Schedule]:
    """Those that it made, and the one that made it, unless that is an operator's or an agent's own."""
    live = schedules.live_in(tx, task.conversation_id or "")
    return [each for each in live if each.made_by_id == task.id or (each.made_by_id and each.id == task.schedule_id)]


def _can_cancel(action: Action) -> bool:
    return action.state in ("held", "queued")
