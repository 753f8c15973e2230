"""Who has seen what within a conversation. Everyone in a chat sees all of it, but each mail has its own recipients.

It goes by addresses alone, and cannot know what one person has forwarded to another.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import sqlalchemy as sa

from hub.conversations import messages
from hub.conversations.messages import Envelope, Message
from hub.conversations.table import Conversation, conversations
from hub.store import Transaction
from hub.store.paging import Conditions
from hub.tasks.table import Task

Mail = Message | Envelope


def is_chat(conversation: Conversation) -> bool:
    return conversation.thread is not None


def of(message: Mail) -> set[str]:
    """Who wrote a mail, and whom it was sent to."""
    return {message.sender_address, *message.to, *message.cc}


def readers(mails: Iterable[Mail]) -> set[str]:
    """For whom an answer to these is written: their senders, and any Reply-To that it would follow."""
    return {address for mail in mails for address in (mail.sender_address, *mail.reply.get("to", ()))}


def privy_to(mail: Mail) -> set[str]:
    return of(mail) | readers([mail])


def are_privy(people: set[str], mails: Iterable[Mail]) -> bool:
    return all(people <= privy_to(mail) for mail in mails)


@dataclass
class Sight:
    """What of a conversation is no secret from any of some people. With no `people`, that is all of it."""

    people: set[str] = field(default_factory=set)
    seen: list[Envelope] = field(default_factory=list)
    """Oldest first. It is left empty if there are no `people`."""
    unseen: list[Envelope] = field(default_factory=list)
    _answerable: set[str] = field(default_factory=set)
    _knowing_more: set[str] = field(default_factory=set)

    def add(self, mail: Envelope) -> None:
        is_ours = mail.direction == "out"
        if self.shows_reply([*mail.to, *mail.cc]) if is_ours else self.people <= privy_to(mail):
            self.seen.append(mail)
            self._answerable |= set() if is_ours else readers([mail])
        else:
            self.unseen.append(mail)
            self._knowing_more |= privy_to(mail)

    def shows(self, message: Message) -> bool:
        return not self.people or any(each.id == message.id for each in self.seen)

    def shows_reply(self, recipients: Collection[str]) -> bool:
        """One that goes to others must answer mail in sight, and have no mail out of sight that it could repeat."""
        if self.people.issubset(recipients):
            return True
        return self._knowing_more.isdisjoint(recipients) and not self._answerable.isdisjoint(recipients)

    def shows_writing(self, task_id: str, written_id: str) -> bool:
        """Whether another task's agent wrote something before that task could read anything out of sight."""
        if not self.unseen:
            return True
        theirs = readers(_of_task(task_id, [*self.seen, *self.unseen]))
        before = (mail for mail in self.unseen if _when(mail.id) < _when(written_id))
        return not (_of_task(task_id, self.unseen) or any(theirs <= privy_to(mail) for mail in before))

    @property
    def conditions(self) -> Conditions:
        """On the conversation's messages. The numbers are written out, since there may be too many to bind."""
        if not self.people:
            return []
        positions = ", ".join(str(each.position) for each in self.seen) or "NULL"
        return [messages.messages.c.position.in_([sa.literal_column(positions)])]


def sight(tx: Transaction, conversation: Conversation, people: Collection[str]) -> Sight:
    """It reads nothing in a chat, or for the only person in a conversation."""
    if is_chat(conversation) or len({*conversation.participants, *people}) == 1:
        return Sight()
    found = Sight(set(people))
    for mail in messages.envelopes(tx, conversation.id):
        found.add(mail)
    return found


def sight_of(tx: Transaction, task: Task) -> Sight:
    """What a task of a conversation may be shown."""
    conversation = conversations.must_get(tx, task.conversation_id)
    if is_chat(conversation):
        return Sight()
    return sight(tx, conversation, readers(messages.envelopes_of_task(tx, task)))


def known_to(tx: Transaction, conversation: Conversation, recipients: Collection[str]) -> Iterator[Message]:
    """What is no secret from any of a reply's recipients, newest first."""
    return messages.newest_first(tx, conversation.id, sight(tx, conversation, recipients).conditions)


def may_join(tx: Transaction, conversation: Conversation, task: Task, joining: Sequence[Mail]) -> bool:
    return is_chat(conversation) or may_share(tx, conversation, messages.envelopes_of_task(tx, task), joining)


def may_share(tx: Transaction, conversation: Conversation, these: Sequence[Mail], those: Sequence[Mail]) -> bool:
    """Whether one task may answer both lots of mail, with one reply to all who wrote them.

    Each must be privy to every mail, and have seen the same before, or the task would carry one's past to the other.
    """
    everyone = readers([*these, *those])
    if not are_privy(everyone, [*these, *those]):
        return False
    fewer = [some for some in (readers(these), readers(those)) if some != everyone]
    in_common = sight(tx, conversation, everyone).unseen if fewer else []
    return all(sight(tx, conversation, some).unseen == in_common for some in fewer)


def _of_task(task_id: str, mails: Iterable[Envelope]) -> list[Envelope]:
    return [mail for mail in mails if mail.task_id == task_id and mail.direction == "in"]


def _when(row_id: str) -> str:
    """Ids of any kind sort by creation."""
    return row_id.partition("_")[2]
