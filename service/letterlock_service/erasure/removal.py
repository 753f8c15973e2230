"""Remove a little of one target. The ledger gets an event for each row that it knew, which is what `verify` asks for.

A send that has begun is waited for, since its outcome must find its action. Nothing is ever sent again.
"""

from collections import Counter
from typing import Literal

import sqlalchemy as sa

from letterlock_hub import ledger
from letterlock_hub.attention import dismissals
from letterlock_hub.channels.table import channels
from letterlock_hub.conversations import parties, threads
from letterlock_hub.conversations.files import attachments
from letterlock_hub.conversations.messages import Message, id_sent_by, messages
from letterlock_hub.conversations.shares import shares
from letterlock_hub.conversations.table import Conversation, conversations
from letterlock_hub.inbox import tombstones
from letterlock_hub.people import facts
from letterlock_hub.schedules import table as schedules
from letterlock_hub.schedules.table import Schedule
from letterlock_hub.store import Statement, Transaction, is_in, param
from letterlock_hub.tasks import asks, lifecycle, takeover
from letterlock_hub.tasks import waits as waiting
from letterlock_hub.tasks.checks import checks
from letterlock_hub.tasks.links import links
from letterlock_hub.tasks.manifests import manifests
from letterlock_hub.tasks.matches import matches
from letterlock_hub.tasks.notes import notes
from letterlock_hub.tasks.signals import signals
from letterlock_hub.tasks.states import ENDED
from letterlock_hub.tasks.steps import steps
from letterlock_hub.tasks.table import Task, job_of, tasks
from letterlock_hub.tasks.task_messages import of_task
from letterlock_hub.tasks.usage import task_usage
from letterlock_hub.tasks.waking import waits
from letterlock_hub.vault import Vault
from letterlock_outbox.actions import parts
from letterlock_outbox.actions.table import IS_CALL, Action, actions
from letterlock_outbox.actions.transitions import give_up
from letterlock_outbox.gate import index, sources
from letterlock_outbox.notifications import posting
from letterlock_outbox.via import erasing as erasing_calls
from letterlock_outbox.writing import unsent_calls
from letterlock_service.erasure import blobs, parting, selection, table
from letterlock_service.erasure.part import SENDING, Part
from letterlock_service.erasure.parting import REASON
from letterlock_service.erasure.person import Person
from letterlock_service.erasure.table import PART_OF, WORDS_OF, Erasure, Target, erasures

ROWS_AT_ONCE = 100
CHARACTERS_AT_ONCE = 200_000

Progress = Literal["done", "more", "waiting"]


def _delete(column: sa.Column[str]) -> Statement:
    return Statement(sa.delete(column.table).where(column == param("id")))


_t, _a = tasks.c, actions.c
_STEPS, _DISMISSALS, _PARTS = _delete(steps.c.task_id), _delete(dismissals.c.id), _delete(parts.parts.c.action_id)
_SHARES = _delete(shares.c.conversation_id)
_UNDER_A_TASK = [
    _delete(column)
    for column in (
        *(notes.c.task_id, checks.c.task_id, manifests.c.task_id, signals.c.task_id),
        *(waits.c.id, matches.c.task_id, links.c.task_id, links.c.needed_id, task_usage.c.id),
    )
]
_IN_CONVERSATION = _a.conversation_id == param("id")
_UNSENT = actions.query(_IN_CONVERSATION, is_in(_a.state, *selection.UNSENT), limit=ROWS_AT_ONCE)
_CALL_IN = Statement(sa.select(_a.id).where(_IN_CONVERSATION, _a.position == 2, IS_CALL))
_ACTIONS = Statement(sa.select(_a.id).where(_a.task_id == param("id")))
_NOTES = Statement(sa.select(notes.c.id).where(notes.c.task_id == param("id")))
_UNDOS = tasks.query(_t.parent_id == param("id"), _t.undoes_id.is_not(None), lock=True)
_FOLLOW_ONS = Statement(
    sa.select(_t.id).where(_t.parent_id == param("id"), _t.conversation_id.is_(None), _t.undoes_id.is_(None))
)
_ANYTHING_IN = [
    Statement(sa.select(each.c.id).where(each.c.conversation_id == param("id")).limit(1))
    for each in (messages, tasks, actions)
]


def remove_some(tx: Transaction, keys: Vault, erasure_id: str, target: str) -> Progress:
    erasure = erasures.lock(tx, erasure_id)
    tx.actor = erasure.actor
    removal = _Removal(tx, keys, erasure)
    if (progress := removal.of(target)) == "done":
        table.strike(tx, erasure, target)
    table.tally(tx, erasure, removal.counts)
    return progress


class _Removal:
    def __init__(self, tx: Transaction, keys: Vault, erasure: Erasure) -> None:
        self._tx, self._keys, self._erasure = tx, keys, erasure
        self._before = table.cutoff(tx, erasure)
        self._is_total, self._going = self._before is None, selection.of(self._before)
        self._rows = self._characters = 0
        self.counts = Counter[str]()

    def of(self, target: str) -> Progress:
        tx = self._tx
        if target.startswith("cnv_") and conversations.get(tx, target):
            return self._conversation(conversations.lock(tx, target))
        if target.startswith(PART_OF) and conversations.get(tx, conversation_id := target.removeprefix(PART_OF)):
            stored = table.targets.get(tx, self._erasure.id, target)
            return self._part(conversations.lock(tx, conversation_id), stored) if stored else "done"
        if target.startswith(WORDS_OF) and (stored := table.targets.get(tx, self._erasure.id, target)):
            return self._words(target.removeprefix(WORDS_OF), stored)
        if target.startswith("act_"):
            return self._exchange(target)
        if target.startswith("tsk_") and tasks.get(tx, target):
            self._task_if_due(tasks.lock(tx, target))
        elif target.startswith("sch_"):
            self._schedules(tx.all(self._going.schedule, target=target, before=self._before))
        elif (upload := attachments.get(tx, target)) and (self._before is None or upload.created_at < self._before):
            self._erasure.reaches_back_to(upload.created_at)
            blobs.detach(tx, upload.id)
            self.counts["files"] += 1
        return "done"

    @property
    def _has_room(self) -> bool:
        return self._rows < ROWS_AT_ONCE and self._characters < CHARACTERS_AT_ONCE

    def _conversation(self, conversation: Conversation) -> Progress:
        if self._tx.scalar(_CALL_IN, id=conversation.id):  # It goes with the call's task.
            return "done"
        if self._is_total:
            self._schedules(schedules.all_in(self._tx, conversation.id))
        progress = (self._is_total and self._stop_sending(conversation)) or self._contents(conversation)
        tx, it = self._tx, {"target": conversation.id, "before": self._before}
        if progress != "done":
            if self._is_total:
                self._close(conversation)
        elif tx.first(self._going.conversation, **it) and not any(
            tx.scalar(query, id=conversation.id) for query in _ANYTHING_IN
        ):
            tx.run(_SHARES, id=conversation.id)
            self._schedules(schedules.all_in(tx, conversation.id))
            conversations.delete(tx, conversation)
            self._record("conversation.erased", "conversations", conversation, conversation.created_at)
        elif not parties.is_chat(conversation):  # A chat seldom quotes, and each sweep would read all of its years.
            table.add_targets(tx, self._erasure, [WORDS_OF + conversation.id])
        return progress

    def _part(self, conversation: Conversation, target: Target) -> Progress:
        """The conversation goes on meanwhile, so what could still reach the person is stopped before any wait."""
        if conversation.erasing:
            return self._conversation(conversation)
        tx, person = self._tx, Person(self._keys, self._erasure.id, target.person)
        part = Part(tx, person, conversation, target.through)
        self._schedules(part.schedules)
        must_wait = self._stop_part(part)
        must_wait |= self._readdress(conversation, part, person)
        if not self._forget_long_texts(part.messages):
            parting.carry_on(tx, conversation, list(part.tasks.values()))
            return "more"
        for message in part.messages:
            if message.task_id not in part.tasks:
                self._message(message)
        for task in part.shared_tasks:
            parting.from_task(tx, person, task.id)
        if not must_wait:
            for action in part.actions:
                self._action(action)
            for task in part.tasks.values():
                self._task_if_due(task)
            for task_id in {action.task_id for action in part.actions if action.task_id}:
                parting.account_for_lost_reply(tx, task_id)
            table.targets.update(tx, target, through=part.through)
            if part.is_last:
                table.add_targets(tx, self._erasure, [WORDS_OF + conversation.id])
        posting.erase_quotes_from(tx, conversation.id)
        parting.retitle(tx, conversation)
        parting.carry_on(tx, conversation, list(part.tasks.values()))
        return "waiting" if must_wait else "done" if part.is_last else "more"

    def _exchange(self, question_id: str) -> Progress:
        """It quotes the task that asked, and so goes with that. The rest of the contact's chat stays."""
        tx = self._tx
        if (seen := actions.get(tx, question_id)) is None:
            return "done"
        conversation = conversations.lock(tx, seen.conversation_id)
        if (question := actions.must_get(tx, question_id)).state == "sending":
            return "waiting"
        if not self._forget_long_texts(asks.received(tx, question_id)):
            return "more"
        if question.state in selection.UNSENT:
            give_up(tx, question, "cancel", REASON)
        self._action(question)
        posting.erase_quotes_from(tx, conversation.id)
        if not parties.is_chat(conversation) and question.opens_conversation:
            table.add_targets(tx, self._erasure, [conversation.id])
        else:
            self._drop_if_empty(conversation)
        return "done"

    def _drop_if_empty(self, conversation: Conversation) -> None:
        if not any(self._tx.scalar(query, id=conversation.id) for query in _ANYTHING_IN):
            self._conversation(conversation)

    def _ask(self, ask: asks.Ask) -> None:
        tx = self._tx
        waiting.give_up_answer(tx, ask)
        for message in asks.received(tx, ask.id):
            conversation = conversations.lock(tx, message.conversation_id)
            self._message(message)
            if message.kind == "bounce" and conversation.id != ask.conversation_id:
                self._drop_if_empty(conversation)
        asks.asks.delete(tx, ask)

    def _words(self, conversation_id: str, target: Target) -> Progress:
        through = index.add_again(self._tx, self._keys, self._erasure.workspace_id, conversation_id, target.through)
        if through is None:
            return "done"
        table.targets.update(self._tx, target, through=through)
        return "more"

    def _stop_part(self, part: Part) -> bool:
        """Like `_readdress`, return whether a send is in flight that the erasure must wait for."""
        for task in part.tasks.values():
            self._cancel(tasks.lock(self._tx, task.id))
        for action in part.actions:
            if action.state in selection.UNSENT:
                give_up(self._tx, action, "cancel", REASON)
                self.counts["unsent_actions"] += 1
            elif action.state == "sending":
                actions.update(self._tx, action, overtaken=True)  # If the provider puts it off, it is not tried again.
        return any(action.state == "sending" for action in part.actions)

    def _readdress(self, conversation: Conversation, part: Part, person: Person) -> bool:
        tx, must_wait = self._tx, False
        parting.from_conversation(tx, person, conversation)
        for message in part.others_messages:
            if parting.from_message(tx, person, message):
                self._erasure.reaches_back_to(message.received_at)
        for action in part.others_actions:
            if changes := parting.changes_to(person, action, loses_task=action.task_id in part.tasks):
                self._erasure.reaches_back_to(action.created_at)
                if action.state == "sending":
                    must_wait = True
                else:
                    parting.from_action(tx, self._keys, person, action, changes)
        return must_wait

    def _stop_sending(self, conversation: Conversation) -> Progress | None:
        for action in (unsent := self._tx.all(_UNSENT, id=conversation.id)):
            give_up(self._tx, action, "cancel", REASON)
        self.counts["unsent_actions"] += len(unsent)
        if len(unsent) == ROWS_AT_ONCE:
            return "more"
        return "waiting" if self._tx.first(SENDING, conversation=conversation.id) else None

    def _close(self, conversation: Conversation) -> None:
        """Until the next transaction, no task of it is offered, and a new message opens another conversation."""
        takeover.pause(self._tx, conversation)
        conversations.update(self._tx, conversation, erasing=True, thread=None)

    def _contents(self, conversation: Conversation) -> Progress:
        tx, it = self._tx, {"target": conversation.id, "before": self._before}
        if going := tx.all(self._going.tasks, **it):
            for task in going:
                if not self._has_room:
                    return "more"
                self._task_if_due(task)
            if len(going) == selection.AT_ONCE:
                return "more"
        while self._has_room and (action := tx.first(self._going.actions, **it)):
            self._action(action)
        while self._has_room and (message := tx.first(self._going.messages, **it)):
            if self._forget_long_texts([message]):
                self._message(message)
        return "done" if self._has_room else "more"

    def _task_if_due(self, seen: Task) -> None:
        """It is read again once its undos are locked, and since cancelling another may have woken it."""
        undos = self._tx.all(_UNDOS, id=seen.id)
        if task := self._tx.first(self._going.task, target=seen.id, before=self._before):
            if task.conversation_id and not self._forget_long_texts(of_task(self._tx, task)):
                return
            self._task(task)
            for undo in undos:
                self._task(tasks.must_get(self._tx, undo.id))

    def _cancel(self, task: Task) -> None:
        self._tx.run(_STEPS, id=task.id)  # First, so that cancelling opens no undo task, which would copy its input.
        if task.state not in ENDED:
            lifecycle.end(self._tx, task, "cancel", "erased")
            self.counts["open_tasks"] += 1
        unsent_calls.cancel_all(self._tx, task, REASON)

    def _task(self, task: Task) -> None:
        tx = self._tx
        self._cancel(task)
        if task.conversation_id:
            for message in of_task(tx, task):
                self._message(message)
            for (action_id,) in tx.tuples(_ACTIONS, id=task.id):
                self._action(actions.must_get(tx, action_id))
        for call in erasing_calls.of_task(tx, task.id):
            if task.held_calls:
                tx.run(_DISMISSALS, id=call.id)
            erasing_calls.erase(tx, call, self._erasure.id)
            self._rows += 1
        for fact in facts.of_task(tx, task):
            facts.erase(tx, fact, self._erasure.id)
        for (note_id,) in tx.tuples(_NOTES, id=task.id):
            self._forget(notes.must_get(tx, note_id), task)
            self.counts["notes"] += 1
        if self._is_total:
            table.add_targets(tx, self._erasure, [job_id for (job_id,) in tx.tuples(_FOLLOW_ONS, id=task.id)])
        table.add_targets(tx, self._erasure, [ask.id for ask in asks.of_task(tx, task)])
        self._forget(task)
        for statement in _UNDER_A_TASK:
            tx.run(statement, id=task.id)
        tasks.delete(tx, task)
        self._record("task.erased", "tasks", task, task.created_at)

    def _action(self, action: Action) -> None:
        tx = self._tx
        if message_id := id_sent_by(tx, action.id):
            self._message(messages.must_get(tx, message_id))
        if action.sent_at:
            self._forget(action)
        for file in action.content.attachments:
            blobs.loosen(tx, action.workspace_id, file["blob"])
            if self._is_total and (upload := attachments.get(tx, file["id"])) and upload.message_id is None:
                blobs.detach(tx, upload.id)
        if action.asked_by_id and (ask := asks.asks.get(tx, action.id)):
            self._ask(ask)
        self._add_tombstones(action)
        tx.run(_PARTS, id=action.id)
        actions.delete(tx, action)
        self._record("action.erased", "actions", action, action.created_at)

    def _schedules(self, going: list[Schedule]) -> None:
        for schedule in going:
            self._erasure.reaches_back_to(schedule.created_at)
            self._tx.run(_DISMISSALS, id=schedule.id)
            schedules.schedules.delete(self._tx, schedule)
            ledger.record(self._tx, "schedule.erased", schedule, erasure=self._erasure.id)

    def _add_tombstones(self, action: Action) -> None:
        """What was posted stays in its chat, from where it could be fetched as context."""
        tx = self._tx
        if (channel := channels.get(tx, action.channel_id)) and channel.connector.limits.is_chat:
            for name in (threads.SENT + name for part in parts.of(tx, action) for name in part.remote_ids):
                tombstones.add_message(tx, self._keys, threads.scoped_digest(channel.id, channel.account, name))

    def _message(self, message: Message) -> None:
        tx = self._tx
        if message.action_id is None:
            self._forget(message)
        self._characters += index.forget_files(tx, self._keys, message)
        if message.fingerprint:
            tombstones.add_message(tx, self._keys, message.fingerprint)
        if message.raw_blob:
            blobs.loosen(tx, message.workspace_id, message.raw_blob)
        for file in message.attachments:
            blobs.detach(tx, file["id"])
        self.counts["files"] += len(message.attachments)
        if match := matches.get(tx, message.id):
            matches.delete(tx, match)
            if self._is_total and job_of(tx, match.task_id):
                table.add_targets(tx, self._erasure, [match.task_id])
        messages.delete(tx, message)
        self._record("message.erased", "messages", message, message.received_at)

    def _forget_long_texts(self, going: list[Message]) -> bool:
        """Take their files' texts out of the gate's index, while there is room. Return whether the messages can go."""
        for message in going:
            while length := index.forget_a_part(self._tx, self._keys, message):
                self._characters += length
                if not self._has_room:
                    return False
        return True

    def _forget(self, row: sources.Row, subject: ledger.Subject | None = None) -> None:
        self._characters += index.forget(self._tx, self._keys, row, subject)

    def _record(self, event: str, counted_as: str, subject: ledger.Subject, stored_at: float) -> None:
        self._erasure.reaches_back_to(stored_at)
        self._tx.run(_DISMISSALS, id=subject.id)
        ledger.record(self._tx, event, subject, erasure=self._erasure.id)
        self.counts[counted_as] += 1
        self._rows += 1
