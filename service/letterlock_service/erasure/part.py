"""Which rows of a shared conversation are one person's, a stretch of its positions at a time. This module only reads.

A task is theirs if all of its messages are. An action is theirs if nobody else is to get it, or if it is their task's
and has reached nobody else. In a chat every action goes to the room, so there the task alone decides.
A schedule and its firings are theirs if all the messages that asked for it are.
"""

from collections import Counter
from collections.abc import Iterator

from letterlock_hub.conversations import parties
from letterlock_hub.conversations.messages import Message, id_sent_by, messages
from letterlock_hub.conversations.table import Conversation, conversations
from letterlock_hub.schedules import table as schedules
from letterlock_hub.schedules.table import Schedule
from letterlock_hub.store import Transaction, is_in, param
from letterlock_hub.tasks import expectations, queueing
from letterlock_hub.tasks.matches import matches
from letterlock_hub.tasks.table import IS_UNPROMPTED, Task, job_of, tasks
from letterlock_hub.tasks.task_messages import of_task, still_stored
from letterlock_outbox.actions import table
from letterlock_outbox.actions.table import Action, actions
from letterlock_service.erasure import selection
from letterlock_service.erasure.person import Person

POSITIONS_AT_ONCE = 100

_m, _a, _t = messages.c, actions.c, tasks.c
_IT, _FIRST, _LAST = param("conversation"), param("first"), param("last")
_MESSAGES = messages.query(_m.conversation_id == _IT, _m.position.between(_FIRST, _LAST), _m.action_id.is_(None))
_ACTIONS = actions.query(_a.conversation_id == _IT, _a.position.between(_FIRST, _LAST))
SENDING = actions.query(_a.conversation_id == _IT, is_in(_a.state, "sending"))
ACTIONS_OF_TASK = actions.query(_a.task_id == param("task"))
_FIRINGS = tasks.query(_t.conversation_id == _IT, IS_UNPROMPTED)
_MERGED = tasks.query(_t.parent_id == param("task"), is_in(_t.reason, "merged"))


class Part:
    """The stretch after the position `after`, with the whole of each task that it touches, and all unsent actions."""

    def __init__(self, tx: Transaction, person: Person, conversation: Conversation, after: int) -> None:
        self._tx, self._person, self._is_chat = tx, person, parties.is_chat(conversation)
        self._seen: set[str] = set()
        self.through = min(after + POSITIONS_AT_ONCE, conversation.position)
        self.is_last = self.through == conversation.position
        self.tasks: dict[str, Task] = {}
        self.shared_tasks: list[Task] = []
        self.messages: list[Message] = []
        """Without those that actions made."""
        self.actions: list[Action] = []
        self.others_messages: list[Message] = []
        self.others_actions: list[Action] = []
        self.schedules: list[Schedule] = []
        if not after:  # Later, the messages that tell whose they are may be gone.
            self._scheduled(conversation)

        it = {"conversation": conversation.id, "first": after + 1, "last": self.through}
        for task in () if after else queueing.open_tasks(tx, conversation, lock=False):
            self._task(task.id)
        for message in tx.all(_MESSAGES, **it):
            self._message(message)
        unsent = [*table.unsent_in(tx, conversation.id), *tx.all(SENDING, conversation=conversation.id)]
        for action in (*tx.all(_ACTIONS, **it), *unsent):
            self._action(action)

    def _scheduled(self, conversation: Conversation) -> None:
        found = schedules.all_in(self._tx, conversation.id)
        self.schedules = [each for each in found if self._asked_for(each.asked_in, by_a_task=bool(each.made_by_id))]
        for task in self._tx.all(_FIRINGS, conversation=conversation.id):
            if task.firing and self._asked_for(task.firing["asked_in"], by_a_task=task.firing["is_by_a_task"]):
                self._seen.add(task.id)
                self.tasks[task.id] = task
                for action in self._tx.all(ACTIONS_OF_TASK, task=task.id):
                    self._action(action)

    def _asked_for(self, message_ids: list[str], *, by_a_task: bool) -> bool:
        """What an operator has scheduled in a chat is for the room, whoever had written last."""
        asked = still_stored(self._tx, message_ids) if by_a_task or not self._is_chat else []
        return bool(asked) and all(map(self._person.owns, asked))

    def _is_new(self, row_id: str) -> bool:
        is_new = row_id not in self._seen
        self._seen.add(row_id)
        return is_new

    def _message(self, message: Message) -> None:
        if not self._is_new(message.id):
            return
        if self._person.owns(message):
            self.messages.append(message)
            self._task(None if message.reason == expectations.REASON else message.task_id)
        else:
            self.others_messages.append(message)

    def _task(self, task_id: str | None) -> None:
        if not (task_id and self._is_new(task_id) and (task := tasks.get(self._tx, task_id)) and task.conversation_id):
            return
        held = of_task(self._tx, task)
        own = {message.position for message in held if self._person.owns(message)}
        is_theirs = bool(own) and len(own) == len(held)
        if is_theirs:
            self.tasks[task.id] = task
        elif own:
            self.shared_tasks.append(task)
        for message in held:
            self._message(message)
        if own:
            self.tasks |= {each.id: each for each in self._merged_into(task) if is_theirs or each.turn in own}
            for action in self._tx.all(ACTIONS_OF_TASK, task=task.id):
                self._action(action)

    def _merged_into(self, task: Task) -> Iterator[Task]:
        """Each still has the subject of the message that it was opened for."""
        for merged in self._tx.all(_MERGED, task=task.id):
            yield merged
            yield from self._merged_into(merged)

    def _action(self, action: Action) -> None:
        if self._is_new(action.id):
            first = actions.get(self._tx, action.amends_id) if action.amends_id else action
            self._task(action.task_id)
            (self.actions if first is None or self._is_theirs(first) else self.others_actions).append(action)

    def _is_theirs(self, action: Action) -> bool:
        self._task(action.task_id)
        is_their_tasks = action.task_id in self.tasks
        if action.sent_at is None:
            return is_their_tasks or not self._person.others(action.to)
        return (is_their_tasks and self._is_chat) or not self._person.others(action.content.recipients)


def count(tx: Transaction, person: Person, conversation_id: str) -> tuple[Counter[str], set[str]]:
    """Return what removing their messages and actions would count, and the tasks and jobs that would go with them."""
    found, task_ids, after = dict[str, Counter[str]](), set[str](), 0
    conversation = conversations.get(tx, conversation_id)
    while conversation and after < conversation.position:
        part = Part(tx, person, conversation, after)
        sent = [messages.must_get(tx, made) for each in part.actions if (made := id_sent_by(tx, each.id))]
        for message in (*part.messages, *sent):
            found[message.id] = Counter(messages=1, files=len(message.attachments))
        for action in part.actions:
            is_unsent, is_in_flight = action.state in selection.UNSENT, action.state == "sending"
            found[action.id] = Counter(actions=1, unsent_actions=int(is_unsent), sends_in_flight=int(is_in_flight))
        expecting = (match.task_id for each in part.messages if (match := matches.get(tx, each.id)))
        task_ids |= {*part.tasks, *(each for each in expecting if job_of(tx, each))}
        after = part.through
    return sum(found.values(), Counter()), task_ids
