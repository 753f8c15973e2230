"""Who has seen what within a conversation. Everyone in a chat sees all of it, but each mail has its own recipients.

It goes by addresses alone, and cannot know what one person has forwarded to another.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Self

import sqlalchemy as sa

from letterlock_hub.conversations import messages
from letterlock_hub.conversations.messages import Envelope, Message
from letterlock_hub.conversations.table import Conversation
from letterlock_hub.ids import creation_order
from letterlock_hub.store import Transaction
from letterlock_hub.store.paging import Conditions

Mail = Message | Envelope


def is_chat(conversation: Conversation) -> bool:
    return conversation.thread is not None


def of(message: Mail) -> set[str]:
    """Who wrote a mail, and whom it was sent to."""
    return {message.sender_address, *message.to, *message.cc}


def privy_to(mail: Mail) -> set[str]:
    """Its sender and recipients, and whom an answer would go to."""
    return of(mail).union(mail.reply.get("to", ()), mail.reply.get("others", ()))


def is_proven(message: Mail) -> bool:
    """A channel that takes any From at its word does not prove one."""
    return message.sender_verified and message.kind == "human" and bool(message.sender_address)


def is_private(mail: Mail) -> bool:
    """It went to one address of ours and to nobody else, and its answer goes back to its sender."""
    recipients = {*mail.to, *mail.cc} - {mail.sender_address}
    return (
        len(recipients) <= 1 and not mail.reply.get("others") and [*mail.reply.get("to", ())] == [mail.sender_address]
    )


def has_had(addresses: Collection[str], mail: Mail) -> bool:
    """Whether the person with these addresses is proven to have written a mail, or was sent it."""
    if mail.direction == "in" and mail.sender_address in addresses:
        return mail.sender_verified
    return any(each in addresses for each in (*mail.to, *mail.cc))


@dataclass(frozen=True)
class Readers:
    """The people for whom something is written."""

    people: frozenset[str] = frozenset()
    stand_ins: frozenset[tuple[str, str]] = frozenset()
    """Each proven sender with a Reply-To of theirs, which may be told what they know."""

    @classmethod
    def of(cls, mails: Sequence[Mail]) -> Self:
        """Of an answer to these: their senders, and any Reply-To that it would follow. A list's From is many people."""
        people = (address for mail in mails for address in (mail.sender_address, *mail.reply.get("to", ())))
        proven = (mail for mail in mails if mail.sender_verified and mail.kind == "human")
        pairs = ((mail.sender_address, address) for mail in proven for address in mail.reply.get("to", ()))
        return cls(frozenset(people), frozenset(pair for pair in pairs if pair[0] != pair[1]))

    def are_among(self, addresses: Collection[str], *, but: str | None = None) -> bool:
        standing_in = (other for sender, other in self.stand_ins if sender in addresses and sender != but)
        return self.people.difference(standing_in).issubset(addresses)

    def are_privy_to(self, mail: Mail) -> bool:
        """The sender's mail with another Reply-To may be another person's, as a form's is."""
        has_reply_to = mail.sender_address not in mail.reply.get("to", ())
        return self.are_among(privy_to(mail), but=mail.sender_address if has_reply_to else None)


@dataclass
class Sight:
    """What of a conversation is no secret from any of its readers. With none, that is all of it."""

    readers: Readers = field(default_factory=Readers)
    seen: list[Envelope] = field(default_factory=list)
    """Oldest first. It is left empty if it `is_whole`."""
    unseen: list[Envelope] = field(default_factory=list)
    _answering: dict[str, set[str]] = field(default_factory=dict)
    """For each address that an answer to a mail in sight can go to, whose mail it would answer."""
    _of_task: dict[str | None, list[Envelope]] = field(default_factory=dict)
    _knowing_more: set[str] = field(default_factory=set)

    @property
    def is_whole(self) -> bool:
        return not self.readers.people

    def add(self, mail: Envelope) -> None:
        if mail.direction == "in":
            is_seen = self.readers.are_privy_to(mail)
            self._of_task.setdefault(mail.task_id, []).append(mail)
        else:
            is_seen = self.shows_reply(mail.task_id, [*mail.to, *mail.cc])
        if not is_seen:
            self.unseen.append(mail)
            self._knowing_more |= privy_to(mail)
            return
        self.seen.append(mail)
        for address in (mail.sender_address, *mail.reply.get("to", ())) if mail.direction == "in" else ():
            self._answering.setdefault(address, set()).add(mail.sender_address)

    def shows(self, message: Message) -> bool:
        return self.is_whole or any(each.id == message.id for each in reversed(self.seen))

    def shows_reply(self, task_id: str | None, recipients: Collection[str]) -> bool:
        """One that goes to others must answer mail in sight, and have no mail out of sight that it could repeat.

        For one that has not left, give only its To: those in Cc may never get it.
        """
        if self.readers.are_among(recipients):
            return True
        if task_id and self.readers == Readers.of(self._of_task.get(task_id, ())):
            return True
        answered = {sender for address in recipients for sender in self._answering.get(address, ())}
        return bool(answered) and self._knowing_more.isdisjoint({*recipients, *answered})

    def shows_writing(self, task_id: str, written_id: str) -> bool:
        """Whether another task's agent wrote something before that task could read anything out of sight."""
        if not self.unseen:
            return True
        mails = self._of_task.get(task_id, ())
        theirs, when = Readers.of(mails), creation_order(written_id)
        could_read = (theirs.are_privy_to(mail) for mail in self.unseen if creation_order(mail.id) < when)
        return all(map(self.readers.are_privy_to, mails)) and not any(could_read)

    @property
    def conditions(self) -> Conditions:
        """On the conversation's messages. The numbers are written out, since there may be too many to bind."""
        if self.is_whole:
            return []
        positions = ", ".join(str(each.position) for each in self.seen) or "NULL"
        return [messages.messages.c.position.in_([sa.literal_column(positions)])]


def sight(tx: Transaction, conversation: Conversation, readers: Readers) -> Sight:
    if _has_no_secrets(conversation, readers.people):
        return Sight()
    return _sight(readers, messages.envelopes(tx, conversation.id))


def sight_of_recipients(tx: Transaction, conversation: Conversation, recipients: Collection[str]) -> Sight:
    """A Reply-To stands in for its sender only while it has no part of its own in the conversation."""
    if _has_no_secrets(conversation, recipients):
        return Sight()
    mails = messages.envelopes(tx, conversation.id)
    received = [mail for mail in mails if mail.direction == "in"]
    only_a_reply_to = set(recipients).difference(*map(of, received))
    asking = [mail for mail in received if not only_a_reply_to.isdisjoint(mail.reply.get("to", ()))]
    stand_ins = frozenset(pair for pair in Readers.of(asking).stand_ins if pair[1] in only_a_reply_to)
    return _sight(Readers(frozenset(recipients), stand_ins), mails)


def known_to(tx: Transaction, conversation: Conversation, recipients: Collection[str]) -> Iterator[Message]:
    """What is no secret from any of a reply's recipients, newest first."""
    return messages.newest_first(tx, conversation.id, sight_of_recipients(tx, conversation, recipients).conditions)


def may_share(tx: Transaction, conversation: Conversation, these: Sequence[Mail], those: Sequence[Mail]) -> bool:
    """Whether one task may answer both lots of mail, with one reply to all who wrote them.

    Each must be privy to every mail, and have seen the same before, or the task would carry one's past to the other.
    """
    everyone = Readers.of([*these, *those])
    if not all(map(everyone.are_privy_to, [*these, *those])):
        return False
    if not (fewer := {Readers.of(these), Readers.of(those)} - {everyone}):
        return True
    mails = messages.envelopes(tx, conversation.id)
    in_common = _sight(everyone, mails).unseen
    return all(_sight(some, mails).unseen == in_common for some in fewer)


def _has_no_secrets(conversation: Conversation, people: Collection[str]) -> bool:
    return is_chat(conversation) or len({*conversation.participants, *people}) == 1


def _sight(readers: Readers, mails: Iterable[Envelope]) -> Sight:
    found = Sight(readers)
    for mail in mails:
        found.add(mail)
    return found
