"""Find what is a correspondent's. The addresses are only ever in memory, in the request that names them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import sqlalchemy as sa
from pydantic_core import from_json, to_json

from letterlock_connectors.email.address import stored_form
from letterlock_connectors.email.mime.tree import MimeReader
from letterlock_hub import ledger
from letterlock_hub.channels import configure
from letterlock_hub.channels.table import Channel, channels, of_workspace
from letterlock_hub.conversations import files
from letterlock_hub.conversations.messages import UNREADABLE_PREFIX, Message, messages
from letterlock_hub.conversations.table import conversations
from letterlock_hub.errors import Invalid
from letterlock_hub.identity import operator_links
from letterlock_hub.people import addresses as linking
from letterlock_hub.people import facts
from letterlock_hub.store import Statement, Transaction, is_in, paging, param
from letterlock_hub.store.scanning import Rows, Scan
from letterlock_hub.tasks.leases import leases
from letterlock_hub.tasks.matches import matches
from letterlock_hub.tasks.table import job_of, tasks
from letterlock_outbox.actions import answers
from letterlock_outbox.actions.table import actions
from letterlock_service.erasure.person import ERASED
from letterlock_service.erasure.table import Erasure

_CHAT_ID = re.compile(r"[A-Z][A-Z0-9]{2,}|(?=.*[0-9])[A-Za-z0-9_:+-]+")
"""One word that has a digit, or is in capitals as some of Slack's are. Anything else is taken for a name."""
_REPLY_TO_IGNORED = "reply_to_ignored"
_DIRECT = ("user:", "sms:")
"""How a destination names a person on Discord, and one who is reached by SMS."""

_a, _c, _m, _t, _l = actions.c, conversations.c, messages.c, tasks.c, leases.c
_WORKSPACE, _IT = param("workspace"), param("target")
_IS_WRITTEN = is_in(_m.kind, "human", "list") | (is_in(_m.status, "accepted") & is_in(_m.kind, "auto_reply", "bot"))
_WRITERS = Statement(
    sa.select(_m.sender_address, sa.func.count(), sa.func.count().filter(_IS_WRITTEN))
    .where(_m.conversation_id == _IT, is_in(_m.direction, "in"), _m.sender_address != "")
    .group_by(_m.sender_address)
)
_OWN_TASKS = sa.select(_t.id).where((_t.conversation_id == _IT) | (_t.id == _IT)).correlate(None)
_undo, _job = tasks.sql.alias("undo").c, tasks.sql.alias("job").c
_WITH_UNDOS = sa.union_all(
    _OWN_TASKS, sa.select(_undo.id).where(_undo.parent_id.in_(_OWN_TASKS), _undo.undoes_id.is_not(None))
)
_LED_TO = Statement(
    sa.union(
        sa.select(_job.id).where(
            _job.parent_id.in_(_WITH_UNDOS), _job.conversation_id.is_(None), _job.undoes_id.is_(None)
        ),
        sa.select(_job.id).where(
            matches.c.id == _m.id,
            _m.conversation_id == _IT,
            _job.id == matches.c.task_id,
            _job.conversation_id.is_(None),
        ),
    )
)
_TASKS_OF = Statement(_WITH_UNDOS)

CONVERSATIONS = Scan(
    conversations, [_c.id, _c.mailbox, _c.participants, _c.invited], paging.broad(_c.workspace_id == _WORKSPACE)
)
MESSAGES = Scan(
    messages,
    [_m.id, _m.kind, _m.reason, _m.flags, _m.sender_address, _m.to, _m.cc, _m.reply, _m.origin, _m.reactions],
    paging.broad(_m.workspace_id == _WORKSPACE),
)
BLIND_COPIES = Scan(
    actions, [_a.id, _a.conversation_id, _a.bcc], paging.broad(_a.workspace_id == _WORKSPACE), _a.bcc != "[]"
)
EXPECTATIONS = Scan(leases, [_l.task_id, _l.answer], _l.workspace_id == _WORKSPACE, is_in(_l.ended_by, "expect"))


@dataclass
class Search:
    """One person's. Each `in_…` takes the rows of the scan of that name."""

    workspace_id: str
    addresses: frozenset[str]
    """In lower case."""
    conversations: set[str] = field(default_factory=set)
    jobs: set[str] = field(default_factory=set)
    reacted_to: set[str] = field(default_factory=set)
    blind_copies: set[str] = field(default_factory=set)
    """The actions that have them in `bcc`, which no message and no conversation records."""
    _for_them: defaultdict[str, dict[str, str]] = field(default_factory=lambda: defaultdict(dict))
    """By conversation, the messages that ask for the answer to go to the person alone, each with its sender."""
    _about_them: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """By conversation, the bounces and the senderless bytes that hold their address."""

    @classmethod
    def of(cls, workspace_id: str, given: Iterable[str]) -> "Search":
        addresses = [_stored(text, f"correspondent[{place}]") for place, text in enumerate(given)]
        return cls(workspace_id, frozenset(mark + each for each in addresses for mark in ("", *_DIRECT)))

    def with_linked(self, tx: Transaction) -> "Search":
        """A new search, also for the addresses that an operator has linked to these."""
        people = linking.people_with(tx, self.workspace_id, self.addresses)
        more = (linking.bare(row.sender).lower() for person in people for row in linking.of_person(tx, person))
        return Search(self.workspace_id, self.addresses.union(mark + each for each in more for mark in ("", *_DIRECT)))

    def __post_init__(self) -> None:
        spellings = {*self.addresses, *(to_json(each).decode()[1:-1] for each in self.addresses)}
        self._pattern = rf"(?<![\w.+-])(?:{'|'.join(map(re.escape, spellings))})(?![\w-]|\.\w)"
        self._spellings = tuple(spellings)

    def is_among(self, addresses: Iterable[str]) -> bool:
        return not self.addresses.isdisjoint(map(str.lower, addresses))

    def is_named_in(self, text: str) -> bool:
        text = text.lower()
        return any(each in text for each in self._spellings) and re.search(self._pattern, text) is not None

    def in_conversations(self, _: Transaction, rows: Rows) -> None:
        for conversation_id, mailbox, participants, invited in rows:
            if mailbox in self.addresses:
                raise Invalid(("correspondent", "is one of the hub's own mailboxes; name the person who wrote to it"))
            if self.is_among([*from_json(participants), *from_json(invited)]):
                self.conversations.add(conversation_id)

    def in_messages(self, tx: Transaction, rows: Rows) -> None:
        for message_id, kind, reason, flags, *people in rows:
            # These say whom they are about only in their bytes, and a bounce returns what was sent to the person.
            is_opaque = kind == "bounce" or (reason or "").startswith(UNREADABLE_PREFIX)
            needs_raw = is_opaque or _REPLY_TO_IGNORED in flags
            if not (needs_raw or self.is_named_in(" ".join(people))):
                continue
            message = messages.must_get(tx, message_id)
            raw = files.content_of(tx, self.workspace_id, message.raw_blob) if needs_raw and message.raw_blob else b""
            answered = list(message.reply.get("to", ()))
            if _REPLY_TO_IGNORED in flags:
                answered = list(MimeReader(raw).headers.addresses("reply-to"))
            if answered and self.addresses.issuperset(map(str.lower, answered)):
                self._for_them[message.conversation_id][message.id] = message.sender_address
            named = [message.sender_address, *message.to, *message.cc, *answered, message.origin.get("mail_from", "")]
            is_in_bytes = is_opaque and self._is_in_bytes(tx, message.conversation_id, raw)
            if self.is_among(named) or is_in_bytes:
                self.conversations.add(message.conversation_id)
            if is_in_bytes and (kind == "bounce" or not message.sender_address):
                self._about_them[message.conversation_id].add(message.id)
            if any(map(self.is_among, message.reactions.values())):
                self.reacted_to.add(message.id)

    def in_blind_copies(self, _: Transaction, rows: Rows) -> None:
        for action_id, conversation_id, bcc in rows:
            if self.is_among(from_json(bcc)):
                self.blind_copies.add(action_id)
                self.conversations.add(conversation_id)

    def in_expectations(self, tx: Transaction, rows: Rows) -> None:
        for task_id, answer in rows:
            awaited = (from_json(answer) or {}).get("waits_for") or {}
            if self.is_among([awaited.get("expects") or ""]) and job_of(tx, task_id):
                self.jobs.add(task_id)

    def shared(self, tx: Transaction, conversation_ids: Iterable[str]) -> list[str]:
        """Those in which someone else has written, or which we opened with someone else."""
        return [
            conversation.id
            for conversation in filter(None, (conversations.get(tx, each) for each in conversation_ids))
            for opener in [answers.opener_of(tx, conversation)]
            for others in [[*self._writers(tx, conversation.id), *conversation.invited, *(opener.to if opener else ())]]
            if not self.addresses.issuperset(map(str.lower, others))
        ]

    def names_in(self, tx: Transaction, conversation_id: str) -> set[str]:
        """What a `Person` is known by there."""
        writers = self._writers(tx, conversation_id)
        by_forms = (each for each, sender in self._for_them[conversation_id].items() if sender not in writers)
        return {*self.addresses, *by_forms, *self._about_them[conversation_id]}

    def _writers(self, tx: Transaction, conversation_id: str) -> set[str]:
        """A sender who has written nothing there but on the person's behalf, as a contact form does, is none."""
        for_them = Counter(self._for_them[conversation_id].values())
        senders = tx.tuples(_WRITERS, target=conversation_id)
        return {sender for sender, count, by_people in senders if by_people and count > for_them[sender]}

    def channels_that_name(self, tx: Transaction) -> list[str]:
        """In what an owner wrote, which an erasure leaves alone."""

        def patterns(channel: Channel) -> list[str]:
            routed = (pattern for route in channel.rules.routes for pattern in (route.from_, route.to) if pattern)
            return [*set(channel.rules.allow) - set(channel.remembered), *routed]

        return [channel.name for channel in of_workspace(tx, self.workspace_id) if self.is_among(patterns(channel))]

    def remove_from_channels(self, tx: Transaction) -> None:
        """What the hub itself wrote there: that the person was admitted or linked, and what a provider said of them."""
        configure.lock(tx)
        for link in operator_links.every_link(tx):
            if link.workspace_id == self.workspace_id and self.is_among([link.address]):
                operator_links.end(tx, link)
        for channel in of_workspace(tx, self.workspace_id):
            admitted = (*channel.remembered, *channel.rules.accept_from)
            configure.forget_senders(tx, channel, [each for each in admitted if self.is_among([each])])
            for name in ("health_detail", "send_detail", "gap_detail"):
                if self.is_named_in(detail := getattr(channel, name) or ""):
                    channels.update(tx, channel, **{name: re.sub(self._pattern, ERASED, detail, flags=re.I)})

    def remove_memory(self, tx: Transaction, erasure: Erasure) -> None:
        """Their facts and links, even if the conversation that a fact came from is kept."""
        linking.lock(tx, self.workspace_id)
        for fact in facts.of_addresses(tx, self.workspace_id, self.addresses):
            erasure.reaches_back_to(fact.updated_at)
            facts.erase(tx, fact, erasure.id)
        for person in linking.people_with(tx, self.workspace_id, self.addresses):
            erasure.reaches_back_to(person.created_at)
            linking.unlink(tx, person)

    def remove_reactions(self, tx: Transaction, message_id: str) -> Message | None:
        if seen := messages.get(tx, message_id):
            conversations.lock(tx, seen.conversation_id)
            message = messages.must_get(tx, message_id)
            others = {emoji: [by for by in who if not self.is_among([by])] for emoji, who in message.reactions.items()}
            messages.update(tx, message, reactions={emoji: who for emoji, who in others.items() if who})
            ledger.record(tx, "message.reacted", message, removed=True)
        return seen

    def _is_in_bytes(self, tx: Transaction, conversation_id: str, raw: bytes) -> bool:
        """In a mail, a chat id is only some word or number. Nor is o'brien@ the address brien@."""
        if not self.is_named_in(text := raw.decode(errors="replace")):
            return False
        is_mail = "@" in conversations.must_get(tx, conversation_id).mailbox
        return any("@" in found or not is_mail for found in re.findall(rf"(?<!\w'){self._pattern}", text.lower()))


def led_to(tx: Transaction, targets: Iterable[str]) -> set[str]:
    """The jobs that follow on from some conversations or jobs, or that were matched to their mail."""
    return {job_id for target in targets for (job_id,) in tx.tuples(_LED_TO, target=target)}


def tasks_of(tx: Transaction, target: str) -> list[str]:
    """A conversation's tasks, or a job itself, with their undos."""
    return sorted(task_id for (task_id,) in tx.tuples(_TASKS_OF, target=target))


def _stored(text: str, place: str) -> str:
    text = text.strip()
    is_marked_as_an_id = re.fullmatch(r"user:[^\s*]+", text) and text.isprintable()
    for mark in ("mailto:", *_DIRECT):
        text = text.removeprefix(mark)
    if is_marked_as_an_id or _CHAT_ID.fullmatch(text):
        return text.lower()
    if "*" in text or "@" not in text:
        wanted = "one mail address, phone number or chat user's id, and not a name or a pattern"
        raise Invalid((place, f"must be {wanted}; put `user:` before an id that looks like a name"))
    try:
        return stored_form(text)
    except ValueError as error:
        # A sender may have had an address that no mail could go to. It is still theirs to have erased.
        if text.isprintable() and not re.search(r"[\s<>,;]|^@|@$", text):
            return text.lower()
        raise Invalid((place, str(error))) from None
