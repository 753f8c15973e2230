"""Who will read a reply, and what is no secret from them."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain

from letterlock_hub.channels.table import channels
from letterlock_hub.conversations import parties, threads
from letterlock_hub.conversations.messages import Message
from letterlock_hub.conversations.table import conversations
from letterlock_hub.ids import creation_order
from letterlock_hub.people import addresses, recall, visits
from letterlock_hub.store import Transaction
from letterlock_hub.tasks import matches
from letterlock_hub.tasks.notes import Note
from letterlock_hub.tasks.table import tasks
from letterlock_outbox.actions.table import Action
from letterlock_outbox.gate import exchanges, sources
from letterlock_outbox.gate.folding import letters
from letterlock_outbox.gate.readings import TooTangled
from letterlock_outbox.gate.sources import LONGEST_SOURCE, Source

MOST_COMPARED = 4 * LONGEST_SOURCE
"""Letters of stored text that one action may be compared with."""
LEAST_COST = 2000


@dataclass
class Known:
    """What the recipients have seen of this conversation."""

    words: list[str]
    """The newest of them. Leaving out older ones can only hold more."""
    unproven: set[str] = field(default_factory=set)
    """The addresses that wrote some of them without proof."""
    speaks_of_json: bool = False


@dataclass(frozen=True)
class OwnInput:
    """What a schedule gave its firing. That may be quoted, unless someone else had written it before."""

    letters: str = ""
    worded_id: str = ""

    def came_before(self, row_id: str) -> bool:
        return creation_order(self.worded_id) < creation_order(row_id)

    def frees(self, folded: str, noted_in: list[str]) -> bool:
        return folded in self.letters and all(map(self.came_before, noted_in))


class Audience:
    """It reads nothing until it is asked, and raises `TooTangled` if that comes to too much."""

    def __init__(self, tx: Transaction, action: Action) -> None:
        seen_from = exchanges.standpoint(tx, action)
        self._tx, self._conversation_id, self._task_id = tx, seen_from.origin_id, seen_from.task_id
        self.addresses, self._jobs = seen_from.addresses, seen_from.jobs
        self.is_asked = action.asked_by_id is not None
        self._openly_to = list(self.addresses) if self.is_asked else action.content.open_recipients
        self.is_confined = self.is_asked and self.addresses != {seen_from.origin_id}
        """A contact reads it in a customer's stead, and knows nothing of that customer's other conversations."""
        self._workspace_id, self._channel_id = action.workspace_id, action.channel_id
        self._room = MOST_COMPARED

    def has_seen(self, source: Source) -> bool:
        """Whether every recipient wrote or received it. A sender who is unproven here does not count.

        In a chat, its writer must take part here, and have written it in this room or be alone with us.
        """
        if self.is_confined and source.conversation_id != self._conversation_id:
            return False
        if self.is_their_own(source.row):
            return True
        seen_by = source.parties
        conversation = conversations.get(self._tx, self._conversation_id) if seen_by else None
        if conversation and parties.is_chat(conversation):
            is_of_this_room = self.addresses <= seen_by
            writer = source.row.sender_address if isinstance(source.row, Message) else None
            if writer is None or writer not in conversation.participants:
                return False
            return is_of_this_room or threads.is_direct(self._tx, conversation, writer)
        return bool(seen_by) and self.addresses <= seen_by and not self.addresses & self.known.unproven

    @cached_property
    def person(self) -> set[str]:
        """If one person alone will read it, all the senders that are theirs."""
        conversation = conversations.get(self._tx, self._conversation_id)
        if self.is_asked or (channel := channels.get(self._tx, self._channel_id)) is None:
            return set()
        if conversation and parties.is_chat(conversation):
            senders = visits.senders_in(self._tx, conversation.id)
        elif len(self.addresses) == 1 and not self.addresses & self._known_here.unproven:
            senders = [addresses.sender_on(channel, each) for each in self.addresses]
        else:
            senders = []
        return {each for sender in senders for each in addresses.same_person(self._tx, channel.workspace_id, sender)}

    def is_their_own(self, row: sources.Row) -> bool:
        """Whether that person has had it, where they wrote to us in private under any of their addresses."""
        if not (isinstance(row, Message | Action) and self.person):
            return False
        if not (theirs := recall.addresses_in(self._tx, row.conversation_id, self.person)):
            return False
        if (there := conversations.get(self._tx, row.conversation_id)) and parties.is_chat(there):
            return True
        return parties.has_had(theirs, row) if isinstance(row, Message) else not theirs.isdisjoint([*row.to, *row.cc])

    def knows(self, *folded: str) -> bool:
        """Whether any of these stands in what the recipients have seen of this conversation."""
        self.spend(sum(map(len, self.known.words)) // 1000, least=1)  # A plain search is far cheaper than a comparison.
        return any(each in words for words in self.known.words for each in folded)

    @cached_property
    def notes(self) -> list[Note]:
        """The latest in this conversation, which its recipients have not seen."""
        return sources.latest_notes(self._tx, self._conversation_id)

    @cached_property
    def own_jobs(self) -> list[str]:
        """The words of the jobs that follow on from this conversation's tasks."""
        jobs = [*self._jobs, *sources.follow_on_jobs(self._tx, self._conversation_id)]
        words = [source.letters for job in jobs for source in sources.of_job(job)]
        self.spend(sum(map(len, words)))
        return words

    @cached_property
    def own_input(self) -> OwnInput:
        task = tasks.get(self._tx, self._task_id) if self._task_id else None
        return OwnInput(sources.of_firing(task).letters, task.firing["worded"]) if task and task.firing else OwnInput()

    def _expected(self) -> list[Message]:
        """The mail that its task waited for, at the wish of the one person in its chat."""
        task = tasks.get(self._tx, self._task_id) if self._task_id else None
        return matches.of_task(self._tx, task) if task and task.conversation_id == self._conversation_id else []

    def spend(self, letters: int, least: int = LEAST_COST) -> None:
        self._room -= max(letters, least)
        if self._room < 0:
            raise TooTangled

    @cached_property
    def known(self) -> Known:
        here, room = self._known_here, LONGEST_SOURCE // 2
        known = replace(here, words=[*here.words])
        for words in exchanges.behind_facts(self._tx, self._workspace_id, min(self.person)) if self.person else ():
            known.words.append(words)
            if (room := room - len(words) - LEAST_COST) <= 0:
                break
        return known

    @cached_property
    def _known_here(self) -> Known:
        known, room = Known([letters(" ".join(self._openly_to))]), LONGEST_SOURCE
        conversation = conversations.get(self._tx, self._conversation_id)
        # Whoever made a first job chose what it is about.
        inputs = [sources.of_job(job)[0].letters + letters(job.title) for job in self._jobs if not job.parent_id]
        for words in chain(inputs, exchanges.words(self._tx, self._conversation_id, conversation, self.addresses)):
            known.words.append(words)
            if (room := room - len(words) - LEAST_COST) <= LONGEST_SOURCE // 2:
                break
        with_files = []
        seen = parties.known_to(self._tx, conversation, self.addresses) if conversation else ()
        for message in chain(self._expected(), seen):
            with_files += [message] * bool(message.attachments)
            beside = [message.sender_name, *parties.of(message), *(file["blob"] for file in message.attachments)]
            known.words.append(" ".join([sources.of(self._tx, message).letters, *map(letters, beside)]))
            known.unproven.update(() if message.sender_verified else message.reply.get("to", ()))
            known.speaks_of_json |= "json" in f"{message.subject} {message.text}".lower()
            if (room := room - len(known.words[-1]) - LEAST_COST) <= 0:
                return known
        lots = (sources.of_files(self._tx, message, given=given) for given in (True, False) for message in with_files)
        for part in chain.from_iterable(lots):
            known.words.append(part.letters)
            if (room := room - len(part.letters) - LEAST_COST) <= 0:
                break
        return known
