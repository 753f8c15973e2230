"""Find the conversation that a message continues.

Anyone who has seen an id can cite it. So a citation counts only within one mailbox, and only from someone
who already takes part and is no less verified than before. Failing that, mail joins by a root that the hub never got,
or as an answer under a subject that we wrote to its sender.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import sqlalchemy as sa

from letterlock_connectors.contract import Incoming, Person
from letterlock_hub.conversations import messages, subjects
from letterlock_hub.conversations.messages import Envelope, Message
from letterlock_hub.conversations.table import NO_AGENT, Conversation, conversations
from letterlock_hub.store import RowWrite, Statement, Table, Transaction, among, among_digests, packed, param

# Strangers can reuse an id, but only after the conversation that had it first.
MOST_CANDIDATES = 20
MOST_CITERS = 10
SUBJECT_SECONDS = 90 * 86400
DIGEST_BYTES = 20
_DIRECT = "direct\0"
SENT = "sent\0"
"""Goes before the key of a message that the account has sent, since a copy to self comes in too."""
NOTIFICATIONS = "hub:notifications:"
"""Goes before a linked operator's thread, to name the conversation that carries their notifications."""


@dataclass
class ThreadKey:
    digest: bytes
    conversation_id: str
    action_id: str | None
    """Set when the id is that of a message of ours."""
    position: int


# A key outlives an erased conversation or action for a while: finding it at once would take an index.
thread_keys = Table("thread_keys", ThreadKey, key=["digest", "conversation_id"])

_TABLE = thread_keys.sql.name
_REMEMBER = RowWrite(thread_keys.sql, thread_keys.c.keys(), if_new=True)
_ANY_OF = Statement(
    sa.select(thread_keys.c.digest, sa.func.min(thread_keys.c.conversation_id))
    .where(among_digests(thread_keys.c.digest, "digests", DIGEST_BYTES))
    .group_by(thread_keys.c.digest)
)
_CITED = thread_keys.query(
    thread_keys.c.digest == param("digest"), order_by=[thread_keys.c.conversation_id], limit=MOST_CANDIDATES
)
_RECENT = conversations.query(
    conversations.c.id.in_(sa.select(thread_keys.c.conversation_id).where(thread_keys.c.digest == param("digest"))),
    conversations.c.updated_at > param("since"),
    limit=2,
)
_BY_THREAD = conversations.query(
    conversations.c.channel_id == param("channel"),
    conversations.c.thread == sa.cast(param("thread"), sa.Text),
    lock=True,
)
_BY_THREADS = conversations.query(
    conversations.c.channel_id == param("channel"),
    among(conversations.c.thread, "threads"),
    order_by=[conversations.c.id],
    lock=True,
)


def remember(tx: Transaction, conversation: Conversation, ids: Iterable[str], action_id: str | None = None) -> None:
    for name in ids:
        digest = scoped_digest(conversation.channel_id, conversation.mailbox, name)
        tx.run(_REMEMBER, **vars(ThreadKey(digest, conversation.id, action_id, conversation.position)))
        tx.absent.discard((_TABLE, digest))


def look_ahead(tx: Transaction, mails: Iterable[tuple[str, str, Incoming]]) -> None:
    """For a batch, with each mail's channel and mailbox. One query spares `continued` those that would find nothing."""
    wanted = {
        scoped_digest(channel_id, mailbox, name)
        for channel_id, mailbox, mail in mails
        for name in chain(_citations(mailbox, mail), _subjects_answered(mail))
    }
    found: dict[bytes, str] = dict(tx.tuples(_ANY_OF, digests=b"".join(wanted))) if wanted else {}
    tx.absent.update((_TABLE, digest) for digest in wanted.difference(found))
    if len(continuing := set(found.values())) > 1:  # In the order that every batch uses.
        conversations.get_all(tx, continuing, lock=True)


def continued(
    tx: Transaction, channel_id: str, mailbox: str, message: Incoming, *, is_believed: bool
) -> tuple[Conversation | None, str | None]:
    """Return the conversation, locked, and the action of ours that the message cites, if it does."""
    if message.thread is not None:
        return of_thread(tx, channel_id, message.thread), None
    keys = keys_of(tx, channel_id, mailbox, _citations(mailbox, message))
    for key in keys:
        if not ((seen := conversations.get(tx, key.conversation_id)) and _takes_part(seen, message.sender)):
            continue
        if not (conversation := conversations.lock(tx, seen.id)).erasing:
            # Where a relay replaced our id, it is cited only further back.
            further = (each.action_id for each in keys if each.conversation_id == key.conversation_id)
            return conversation, key.action_id or next(filter(None, further), None)
    if is_believed and message.kind != "bounce" and (seen := _by_subject(tx, channel_id, mailbox, message)):
        conversation = conversations.lock(tx, seen.id)
        return None if conversation.erasing else conversation, None
    return None, None


def remember_received(tx: Transaction, conversation: Conversation, mail: Incoming, *, cites_ours: bool) -> None:
    roots = () if cites_ours or mail.thread is not None else _ends(mail.cites)
    remember(tx, conversation, [*mail.ids, *(_root(cited, mail.sender.address) for cited in roots)])


def remember_subject(tx: Transaction, conversation: Conversation, sent: Message) -> None:
    if conversation.thread is None:
        remember(tx, conversation, _subject_names(sent, lambda _: True))


def forget_subjects(tx: Transaction, conversation: Conversation, is_person: Callable[[str], bool]) -> None:
    """For an erasure. Such a key would confirm a guess at whom we wrote to."""
    sent = (mail for mail in messages.envelopes(tx, conversation.id) if mail.direction == "out")
    for name in {name for mail in sent for name in _subject_names(mail, is_person)}:
        digest = scoped_digest(conversation.channel_id, conversation.mailbox, name)
        thread_keys.delete(tx, ThreadKey(digest, conversation.id, None, 0))


def of_thread(tx: Transaction, channel_id: str, thread: str) -> Conversation | None:
    """Return, locked, the conversation that the provider calls `thread`."""
    return tx.first(_BY_THREAD, channel=channel_id, thread=thread)


def lock_all(tx: Transaction, channel_id: str, threads: Iterable[str]) -> None:
    tx.all(_BY_THREADS, channel=channel_id, threads=packed(threads))


def remember_direct_chat(tx: Transaction, conversation: Conversation, person: str) -> None:
    """Outreach names the person, where the provider names only the chat."""
    remember(tx, conversation, [_DIRECT + person])


def direct_chat(tx: Transaction, channel_id: str, mailbox: str, person: str) -> Conversation | None:
    """Return, locked, the conversation that `remember_direct_chat` was told of."""
    for key in keys_of(tx, channel_id, mailbox, [_DIRECT + person]):
        if (seen := conversations.get(tx, key.conversation_id)) and not seen.erasing:
            return conversations.lock(tx, seen.id)
    return None


def is_direct(tx: Transaction, conversation: Conversation, person: str) -> bool:
    """Whether it is the direct chat with this person."""
    keys = keys_of(tx, conversation.channel_id, conversation.mailbox, [_DIRECT + person])
    return any(key.conversation_id == conversation.id for key in keys)


def bind_thread(tx: Transaction, conversation: Conversation, thread: str | None, person: str | None) -> None:
    """Learn the provider's name for a conversation that we opened, unless another has it already."""
    if conversation.erasing:
        return
    if thread and conversation.thread is None and of_thread(tx, conversation.channel_id, thread) is None:
        conversations.update(tx, conversation, thread=thread)
        if person:
            remember_direct_chat(tx, conversation, person)


def action_named(tx: Transaction, channel_id: str, mailbox: str, ids: Iterable[str]) -> str | None:
    return next((key.action_id for key in keys_of(tx, channel_id, mailbox, ids) if key.action_id), None)


def keys_of(tx: Transaction, channel_id: str, mailbox: str, ids: Iterable[str]) -> Iterator[ThreadKey]:
    for name in ids:
        if (_TABLE, digest := scoped_digest(channel_id, mailbox, name)) not in tx.absent:
            yield from tx.all(_CITED, digest=digest)


def scoped_digest(channel_id: str, mailbox: str, name: str) -> bytes:
    """A key of fixed size for a name that an outsider chose."""
    return hashlib.sha256(f"{channel_id}\0{mailbox}\0{name}".encode()).digest()[:DIGEST_BYTES]


def _citations(mailbox: str, mail: Incoming) -> Iterator[str]:
    """A root counts only as cited by someone who is on this mail: thousands may answer the same newsletter."""
    yield from mail.cites
    others = [address for address in (*mail.to, *mail.cc) if address != mailbox][:MOST_CITERS]
    yield from (_root(cited, person) for cited in _ends(mail.cites) for person in (mail.sender.address, *others))
    yield from (_root(own, person) for own in mail.ids for person in others)  # The root itself may come late.


def _ends(cites: tuple[str, ...]) -> list[str]:
    return list(dict.fromkeys((*cites[:1], *cites[-1:])))


def _root(cited: str, by: str) -> str:
    return f"root\0{cited}\0{by}"


def _subject_names(sent: Message | Envelope, wanted: Callable[[str], bool]) -> list[str]:
    return [_subject(name, to) for name in subjects.of_sent(sent.subject) for to in (*sent.to, *sent.cc) if wanted(to)]


def _subject(name: str, recipient: str) -> str:
    return f"subject\0{name}\0{recipient}"


def _subjects_answered(mail: Incoming) -> list[str]:
    return [_subject(name, mail.sender.address) for name in subjects.of_received(mail.subject)]


def _by_subject(tx: Transaction, channel_id: str, mailbox: str, mail: Incoming) -> Conversation | None:
    """The one recent conversation in which we wrote to the sender under this subject. Of two, neither."""
    for name in _subjects_answered(mail):
        if (_TABLE, digest := scoped_digest(channel_id, mailbox, name)) in tx.absent:
            continue
        if found := tx.all(_RECENT, digest=digest, since=tx.now - SUBJECT_SECONDS):
            return found[0] if len(found) == 1 and _takes_part(found[0], mail.sender) else None
    return None


def _takes_part(conversation: Conversation, sender: Person) -> bool:
    was_verified = conversation.participants.get(sender.address)
    return conversation.agent != NO_AGENT and was_verified is not None and (sender.verified or not was_verified)
