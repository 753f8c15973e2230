"""What a reply could be quoting: a message, a note, a job or an earlier action, and the details in each."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import sqlalchemy as sa
from pydantic_core import from_json

from letterlock_hub import documents
from letterlock_hub.conversations import files, parties, texts
from letterlock_hub.conversations.messages import CHATTER, Message, beginning, messages
from letterlock_hub.ledger import Event
from letterlock_hub.store import Statement, Transaction, among, packed, param
from letterlock_hub.tasks.asks import asks
from letterlock_hub.tasks.notes import Note, notes
from letterlock_hub.tasks.table import Task, tasks
from letterlock_outbox.actions.table import Action, actions
from letterlock_outbox.gate import codes, details, people, remarks
from letterlock_outbox.gate.details import Detail, without_links
from letterlock_outbox.gate.folding import letters, visible
from letterlock_outbox.gate.uses import Role

LONGEST_SOURCE = 1_000_000
"""Characters of one message that are compared with what goes out."""
DETAILED = 100_000
MOST_DETAILS = 2000
"""Of one source: the characters that details are taken from, a tenth for a job, and how many are."""
OVERLAP = 500
"""Characters by which a part of a file runs into the next, so that a passage across the cut is whole in one."""
WORDINGS = ("action.created", "action.edited")

Row = Message | Note | Task | Action

_LATEST_TASKS = (
    sa.select(tasks.c.id)
    .where(tasks.c.conversation_id == param("conversation"))
    .order_by(tasks.c.turn.desc())
    .limit(sa.literal_column("50"))
)
_LATEST_NOTES = notes.query(
    notes.c.task_id.in_(_LATEST_TASKS),
    sa.func.length(notes.c.text) < sa.literal(20_000),
    order_by=[notes.c.id.desc()],
    limit=50,
)

MOST_JOBS = 100

_maker = tasks.sql.alias("maker").c
_JOBS_OF_CONVERSATION = tasks.query(
    tasks.c.parent_id == _maker.id,
    tasks.c.parent_id.is_not(None),
    _maker.conversation_id == param("conversation"),
    order_by=[tasks.c.id.desc()],
    limit=MOST_JOBS,
)
_JOBS_OF_TASK = tasks.query(tasks.c.parent_id == param("task"), order_by=[tasks.c.id.desc()], limit=MOST_JOBS)
_OF_JOBS = ("task.created", "task.completed")
_WORDS = (tasks.c.input, tasks.c.result)
_SMALL_JOBS = Statement(
    sa.select(tasks.c.id, tasks.c.workspace_id, *_WORDS).where(
        among(tasks.c.id, "ids"), *(sa.func.length(each) < sa.literal_column("4000") for each in _WORDS)
    )
).by_key()


@dataclass(frozen=True)
class Source:
    row: Row
    text: str
    """With its text attachments."""
    file: str | None = None
    """The digest of one of the row's files, if the text is instead a part of what that was read as."""
    origin_id: str | None = None
    """Of a question or an answer: the conversation or job that asked. The words count as its, and not the contact's."""

    @cached_property
    def letters(self) -> str:
        return letters(self.text)

    @property
    def is_private(self) -> bool:
        """False for what an agent wrote and sent, unless that was a question."""
        is_an_agents = isinstance(self.row, Action) and self.row.automatic and not self.row.edited_by_person
        return self.is_a_question or not is_an_agents

    @property
    def is_a_question(self) -> bool:
        return isinstance(self.row, Action) and self.row.asked_by_id is not None

    @property
    def received_file(self) -> str | None:
        """`file`, if it came from outside. The index knows the owners of no other."""
        listed = self.row.attachments if isinstance(self.row, Message) and self.row.direction == "in" else []
        return self.file if any(each["blob"] == self.file for each in listed) else None

    @property
    def parties(self) -> set[str]:
        """The addresses of those who have seen it. In a chat, that is the room."""
        if isinstance(self.row, Message):
            return parties.of(self.row).union(self.row.reply.get("to", ()))
        return set(self.row.content.recipients) if isinstance(self.row, Action) else set()

    @property
    def person(self) -> str:
        """Whom it is from or to, by the address that an answer takes."""
        if self.origin_id:
            return self.origin_id
        if isinstance(self.row, Message):
            return next(iter(self.row.reply.get("to", ())), self.row.sender_address)
        return self.row.to[0] if isinstance(self.row, Action) and self.row.to else self.row.id

    @property
    def conversation_id(self) -> str:
        return self.origin_id or (self.row.conversation_id if isinstance(self.row, Message | Action) else self.row.id)

    def details(self) -> Iterator[tuple[Role, Detail]]:
        text = visible(self.text[: DETAILED // 10 if isinstance(self.row, Task) else DETAILED])
        if isinstance(self.row, Message) and self.row.direction == "in":
            found = _written(self.row, without_links(text), is_file=self.file is not None)
        elif self.is_a_question:  # Telling a contact makes nothing public.
            found = (("given", each) for each in details.identifiers(without_links(text)))
        elif isinstance(self.row, Message | Action):
            found = _sent(self.row, text)
        else:
            found = (("noted", each) for each in guarded(self.row, text))
        return islice(found, MOST_DETAILS)


def of(tx: Transaction, row: Message | Note | Action) -> Source:
    if isinstance(row, Note):
        return Source(row, row.text)
    # A contact's quoted history is another exchange's, or this one's question.
    text = row.fresh_text if isinstance(row, Message) and row.ask_id else None
    return Source(row, with_files(tx, row, text), origin_id=_origin_of(tx, row))


def of_files(tx: Transaction, message: Message, *, given: bool = True) -> Iterator[Source]:
    """The parts of its files' texts that agents have been given, or else the others."""
    for read in texts.of_message(tx, message.id):
        numbers = read.given if given else texts.not_yet_given(read, 0, read.characters)
        yield from (_of_part(tx, message, read.id, number) for number in numbers)


def of_job(job: Task) -> list[Source]:
    """Its input and its result, which is no older than its own event. A conversation's task gives none."""
    return [] if job.conversation_id else [_of_value(job, each) for each in (job.input, job.result)]


def small_jobs(tx: Transaction, events: Iterable[Event]) -> dict[str, Task]:
    """For `of_event`: those that the events are about, in one query, and with only what a source needs."""
    ids = {event.subject_id for event in events if _is_of_a_job(event)}
    return {
        job_id: Task(job_id, workspace_id, "", "ready", 0, 0, 0, input=from_json(given), result=from_json(result))
        for job_id, workspace_id, given, result in (tx.tuples(_SMALL_JOBS, ids=packed(ids)) if ids else ())
    }


def _is_of_a_job(event: Event) -> bool:
    return event.type in _OF_JOBS and event.scope_id == event.subject_id


def _of_value(job: Task, value: Any) -> Source:
    return Source(job, "\n".join(_lines(value)))


def of_firing(task: Task) -> Source:
    """Its title and input. They are in no index, since only this task and those who may read it are given them."""
    return Source(task, "\n".join([task.title, *_lines(task.input)]))


def of_event(tx: Transaction, event: Event, jobs: Mapping[str, Task] = {}) -> Source | None:
    row: Message | Note | Action | None = None
    if event.type in ("message.received", "message.admitted", "message.observed", "message.edited"):
        message = beginning(tx, event.subject_id, LONGEST_SOURCE)
        # Agents can read only accepted messages and chatter, and so can quote no others.
        if message and (event.data.get("status", message.status) == "accepted" or message.reason == CHATTER):
            row = message
    elif event.type == texts.GIVEN and (message := messages.get(tx, event.subject_id)):
        return _of_part(tx, message, event.data["attachment"], event.data["part"] - 1)
    elif event.type == "task.noted":
        row = notes.get(tx, event.data["note"])
    elif _is_of_a_job(event):
        job = jobs.get(event.subject_id) or tasks.get(tx, event.subject_id)
        if job and (value := job.result if event.type == "task.completed" else job.input) is not None:
            return _of_value(job, value)
    elif event.type in WORDINGS and (action := actions.get(tx, event.subject_id)) and action.sent_at:
        row = action
    return of(tx, row) if row else None


def latest_notes(tx: Transaction, conversation_id: str) -> list[Note]:
    return tx.all(_LATEST_NOTES, conversation=conversation_id)


def follow_on_jobs(tx: Transaction, conversation_id: str) -> list[Task]:
    """The newest jobs that its tasks have led to, and then what follows on from those."""
    jobs = tx.all(_JOBS_OF_CONVERSATION, conversation=conversation_id)
    for job in jobs:
        if len(jobs) < 2 * MOST_JOBS:
            jobs += tx.all(_JOBS_OF_TASK, task=job.id)
    return jobs


def _of_part(tx: Transaction, message: Message, attachment_id: str, number: int) -> Source:
    text = texts.between(tx, attachment_id, number * texts.PART, (number + 1) * texts.PART + OVERLAP)
    sent_by = actions.get(tx, message.action_id) if message.action_id else None
    file = files.attachments.get(tx, attachment_id)
    return Source(sent_by or message, text, file.blob if file else "", _origin_of(tx, sent_by or message))


def _origin_of(tx: Transaction, row: Message | Action) -> str | None:
    ask_id = row.ask_id if isinstance(row, Message) else row.asked_by_id and row.id
    return ask.origin_id if ask_id and (ask := asks.get(tx, ask_id)) else None


def with_files(tx: Transaction, row: Message | Action, body: str | None = None) -> str:
    """An agent's documents count too, or a form that it sent would belong to the first customer who returns it."""
    found = [row.subject, row.text if body is None else body] if isinstance(row, Message) else [row.text, *row.choices]
    room, is_an_agents = LONGEST_SOURCE - sum(map(len, found)), isinstance(row, Action) and row.automatic
    for file in row.attachments:
        if room <= 0 or file["content_type"].startswith(("image/", "audio/", "video/")):
            continue
        content = files.content_of(tx, row.workspace_id, file["blob"])
        is_read = is_an_agents and documents.is_container(content, file["filename"], file["content_type"])
        text = texts.between(tx, file["id"], 0, room) if is_read else None
        if text := text or documents.text_of(content, file["filename"], file["content_type"]):
            found.append(text[:room])
            room -= len(text)
    return "\n".join(found)[:LONGEST_SOURCE]


def _lines(value: Any, name: str = "") -> Iterator[str]:
    """JSON in the order in which it is printed, so that it has the same letters."""
    if isinstance(value, dict | list):
        yield from filter(None, [name])
        for key, item in value.items() if isinstance(value, dict) else (("", item) for item in value):
            yield from _lines(item, key)
    elif value is not None:
        yield f"{name}: {value}" if name else str(value)


def _written(message: Message, text: str, *, is_file: bool) -> Iterator[tuple[Role, Detail]]:
    yield from (("claimed", details.file(file["blob"], "")) for file in message.attachments)
    fresh = text
    if message.fresh_text is not None and not is_file:
        fresh = visible(f"{message.subject}\n{message.fresh_text[:DETAILED]}")
    if message.kind == "human" and not message.ask_id:  # A contact's name is no customer's.
        yield from (("claimed", name) for name in people.full_name_of(message.sender_name, message.sender_address))
        yield from (("claimed", name) for name in people.introduced(fresh))
    if "@" in message.sender_address and not message.ask_id:
        yield "claimed", details.mail_address(message.sender_address)
    for each in details.identifiers(without_links(fresh)):
        if each.is_reference:
            yield "claimed", each
        elif not (each.is_of_a_firm or each.is_of_a_thing):
            yield "claimed" if each.kind != "number" and each.possessor else "written", each
    # What is quoted is someone else's, such as a shop's footer, apart from the order that it is of.
    if fresh is not text:
        yield from (("written", each) for each in details.identifiers(text) if each.is_reference)


def _sent(row: Action | Message, text: str) -> Iterator[tuple[Role, Detail]]:
    yield from (("sent", details.file(file["blob"], "")) for file in row.attachments)
    for each in details.identifiers(without_links(text)):
        yield "given" if each.is_called_yours else "sent", each
    yield from (("sent", each) for each in (*details.names(text), *codes.in_reply(text), *remarks.clauses(text)))


def guarded(row: Note | Task, text: str) -> list[Detail]:
    """The codes and the sentences of a note or a job."""
    is_a_job = isinstance(row, Task)
    every_sentence = not isinstance(row, Note) or is_by_a_person(row)
    return [*codes.named(text, secret_only=is_a_job), *remarks.sentences(text, is_by_a_person=every_sentence)]


def is_by_a_person(note: Note) -> bool:
    return note.author.startswith("operator:")
