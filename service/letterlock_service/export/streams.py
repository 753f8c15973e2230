"""Stream what a workspace or some conversations hold, or what one person wrote or was sent, as mbox or as JSON lines.

Each chunk is read in a short snapshot of its own, so a slow reader holds up nothing, and memory follows the largest
message rather than their number. What arrives or is erased meanwhile may or may not be in it.
"""

from base64 import b64encode
from collections import Counter, deque
from collections.abc import AsyncIterator, Callable, Iterator
from datetime import UTC, datetime
from functools import partial
from typing import Any

from pydantic_core import to_json

from letterlock_client import models as wire
from letterlock_hub import access, ledger
from letterlock_hub.conversations import files, texts
from letterlock_hub.conversations.files import Listed
from letterlock_hub.conversations.messages import Message, messages
from letterlock_hub.conversations.table import NO_AGENT, Conversation, conversations
from letterlock_hub.errors import NotFound
from letterlock_hub.identity import principals
from letterlock_hub.identity.caller import Caller
from letterlock_hub.identity.workspaces import workspaces
from letterlock_hub.people import addresses
from letterlock_hub.people.facts import Fact, facts
from letterlock_hub.schedules.table import Schedule, schedules
from letterlock_hub.store import Table, Transaction, paging
from letterlock_hub.tasks import asks, corrections
from letterlock_hub.tasks.checks import checks
from letterlock_hub.tasks.manifests import manifests
from letterlock_hub.tasks.notes import notes
from letterlock_hub.tasks.steps import steps
from letterlock_hub.tasks.table import tasks
from letterlock_outbox.actions.table import Action, actions
from letterlock_outbox.calls.table import calls
from letterlock_service import asking, eraser, erasing, people, serializers
from letterlock_service.calls import shown as shown_call
from letterlock_service.erasure import finding
from letterlock_service.export import mbox
from letterlock_service.export.own_mail import Own
from letterlock_service.runtime import sequencing
from letterlock_service.runtime.hub import Call
from letterlock_service.schedules import shown as shown_schedule

FORMAT = 1
CHUNK_BYTES = 256 * 1024

_Render = Callable[[Transaction, Any], Iterator[bytes]]
_UNDER_A_TASK: list[tuple[str, Table[Any], Callable[[Any], wire.Answer]]] = [
    ("note", notes, serializers.note),
    ("step", steps, serializers.step),
    ("check", checks, serializers.check),
    ("manifest", manifests, serializers.manifest),
]


async def begin(call: Call, wanted: wire.NewExport) -> AsyncIterator[bytes]:
    """Whatever refuses it does so here, before the first byte."""
    store, scopes, own, search = call.hub.store, None, None, None
    if wanted.correspondent:
        search = await eraser.search_for(store, call.caller.workspace_id, wanted.correspondent)
        if wanted.full:
            scopes = await erasing.with_their_jobs(store, search.conversations | search.jobs)
        else:
            own = Own(search)
            scopes = [each for each in sorted(search.conversations) if await store.read(own.message_ids, each)]
        if not scopes:  # An empty file would pass for all that is held of the person.
            raise NotFound("correspondent")
    elif wanted.conversation is not None:
        scopes = await erasing.with_their_jobs(store, [(await call.read(access.conversation, wanted.conversation)).id])
    heading = await call.write(_record, wanted)
    await sequencing.sequence_events(store, call.hub.vault)
    export = _Export(call, scopes, search)
    if own:
        return export.own_as_mbox(own) if wanted.format == "mbox" else export.own_as_lines(own, heading)
    return export.as_mbox() if wanted.format == "mbox" else export.as_lines(heading)


def _record(tx: Transaction, caller: Caller, wanted: wire.NewExport) -> dict[str, Any]:
    workspace = workspaces.must_get(tx, caller.workspace_id)
    of = "correspondent" if wanted.correspondent else "conversation" if wanted.conversation else "workspace"
    asked = {"format": wanted.format, "of": of, "conversation": wanted.conversation, "full": wanted.full or None}
    ledger.record(tx, "export.begun", workspace, **asked)
    return {"format": FORMAT, "of": of, "workspace": workspace.name, "created_at": datetime.fromtimestamp(tx.now, UTC)}


class _Export:
    def __init__(self, call: Call, scopes: list[str] | None, search: finding.Search | None) -> None:
        """`scopes` are conversations and jobs. None is the whole workspace."""
        self._call, self._scopes, self._search = call, scopes, search
        self._counts = Counter[str]()

    async def as_mbox(self) -> AsyncIterator[bytes]:
        for scope in [None] if self._scopes is None else self._scopes:
            async for chunk in self._all(messages, scope, mbox.entry):
                yield chunk

    async def as_lines(self, heading: dict[str, Any]) -> AsyncIterator[bytes]:
        yield _line("export", heading)
        async for chunk in self._people():
            yield chunk
        for scope in [None] if self._scopes is None else self._scopes:
            if scope is None:
                parts = [self._all(conversations, None, self._conversation)]
                task_ids = None
            else:
                parts = [self._these(conversations, [scope], self._conversation)]
                task_ids = await self._call.hub.store.read(finding.tasks_of, scope)
            parts += [
                self._all(messages, scope, self._message),
                self._all(tasks, None, self._task) if task_ids is None else self._these(tasks, task_ids, self._task),
                self._all(actions, scope, self._action),
                self._all(schedules, scope, self._schedule),
                self._all(facts, scope, self._fact),
                self._events(scope),
            ]
            for part in parts:
                async for chunk in part:
                    yield chunk
        yield _line("end", {"counts": self._counts})

    async def own_as_mbox(self, own: Own) -> AsyncIterator[bytes]:
        for scope in self._scopes or ():
            ids = await self._call.hub.store.read(own.message_ids, scope)
            async for chunk in self._these(messages, ids, partial(mbox.entry, own=own)):
                yield chunk

    async def own_as_lines(self, own: Own, heading: dict[str, Any]) -> AsyncIterator[bytes]:
        def conversation(_: Transaction, row: Conversation) -> Iterator[bytes]:
            yield self._counted("conversation", own.conversation(row))

        def message(tx: Transaction, row: Message) -> Iterator[bytes]:
            yield self._counted("message", own.message(row))
            if (raw := own.raw(tx, row)) is not None:
                yield self._counted("raw", {"message": row.id, "base64": b64encode(raw)})
            yield from self._files(tx, row.attachments, message=row.id)

        def schedule(tx: Transaction, row: Schedule) -> Iterator[bytes]:
            if shown := own.schedule(tx, row):
                yield self._counted("schedule", shown)

        def fact(tx: Transaction, row: Fact) -> Iterator[bytes]:
            if own.search.is_among([addresses.bare(row.sender)]):
                shown = people.shown_fact(tx, row).model_dump(exclude={"task", "author"})
                yield self._counted("fact", shown)

        yield _line("export", heading)
        async for chunk in self._people():
            yield chunk
        for scope in self._scopes or ():
            ids = await self._call.hub.store.read(own.message_ids, scope)
            parts = (self._these(conversations, [scope], conversation), self._these(messages, ids, message))
            for part in (*parts, self._all(schedules, scope, schedule), self._all(facts, scope, fact)):
                async for chunk in part:
                    yield chunk
        yield _line("end", {"counts": self._counts})

    async def _all(self, table: Table[Any], conversation_id: str | None, render: _Render) -> AsyncIterator[bytes]:
        store, after = self._call.hub.store, ""
        owner = (
            ("conversation_id", conversation_id)
            if conversation_id
            else ("workspace_id", self._call.caller.workspace_id)
        )
        while ids := await store.read(paging.ids_after, table, *owner, after):
            async for chunk in self._these(table, ids, render):
                yield chunk
            after = ids[-1]

    async def _these(self, table: Table[Any], ids: list[str], render: _Render) -> AsyncIterator[bytes]:
        left = deque(ids)

        def read(tx: Transaction, caller: Caller) -> bytes:
            principals.require_current(tx, caller)
            chunk = bytearray()
            while left and len(chunk) < CHUNK_BYTES:
                if row := table.get(tx, left.popleft()):
                    for piece in render(tx, row):
                        chunk += piece
            return bytes(chunk)

        while left:
            yield await self._call.read(read)

    async def _people(self) -> AsyncIterator[bytes]:
        def person(tx: Transaction, row: addresses.Person) -> Iterator[bytes]:
            yield self._counted("person", people.shown(tx, row))

        if self._scopes is None or self._search:
            wanted = self._search.addresses if self._search else None
            found = await self._call.hub.store.read(addresses.people_with, self._call.caller.workspace_id, wanted)
            async for chunk in self._these(addresses.people, [each.id for each in found], person):
                yield chunk

    async def _events(self, scope: str | None) -> AsyncIterator[bytes]:
        def read(tx: Transaction, caller: Caller, after: str | None) -> tuple[bytes, str | None]:
            principals.require_current(tx, caller)
            page = ledger.feed(tx, caller.workspace_id, wire.EventFilter(conversation=scope, after=after, limit=1000))
            return b"".join(self._counted("event", ledger.shown(event)) for event in page.items), page.next

        after: str | None = ledger.id_at(0)
        while after:
            chunk, after = await self._call.read(read, after)
            yield chunk

    def _conversation(self, _: Transaction, conversation: Conversation) -> Iterator[bytes]:
        if conversation.agent != NO_AGENT or conversation.thread:  # A held call's says nothing.
            yield self._counted("conversation", serializers.conversation(conversation))

    def _message(self, tx: Transaction, message: Message) -> Iterator[bytes]:
        yield self._counted("message", serializers.message(message))
        if message.raw_blob:
            raw = b64encode(files.content_of(tx, message.workspace_id, message.raw_blob))
            yield self._counted("raw", {"message": message.id, "origin": message.origin, "base64": raw})
        yield from self._files(tx, message.attachments, message=message.id)

    def _task(self, tx: Transaction, task: Any) -> Iterator[bytes]:
        yield self._counted("task", serializers.task(task))
        for reply in corrections.refused(task):
            yield self._counted("refused_reply", {"task": task.id, **dict(reply)})
        for ask in asking.of_task(tx, task):
            yield self._counted("ask", ask)
            for answer in asks.received(tx, ask.id) if self._scopes is not None else ():  # Or its message has them.
                yield from self._files(tx, answer.attachments, message=answer.id)
        under_it = _UNDER_A_TASK.copy()
        under_it.append(("call", calls, partial(shown_call, tx, with_bodies=True)))
        for kind, table, show in under_it:
            after = ""
            while ids := paging.ids_after(tx, table, "task_id", task.id, after):
                yield from (self._counted(kind, show(table.must_get(tx, each))) for each in ids)
                after = ids[-1]

    def _fact(self, tx: Transaction, fact: Fact) -> Iterator[bytes]:
        yield self._counted("fact", people.shown_fact(tx, fact))

    def _schedule(self, tx: Transaction, schedule: Schedule) -> Iterator[bytes]:
        yield self._counted("schedule", shown_schedule(tx, schedule))

    def _action(self, tx: Transaction, action: Action) -> Iterator[bytes]:
        if action.is_call:  # Its task has it.
            return
        yield self._counted("action", serializers.action(tx, self._call.caller, action))
        if action.sent_at is None:  # Otherwise its message has them.
            yield from self._files(tx, action.attachments, action=action.id)

    def _files(self, tx: Transaction, listed: list[Listed], **of: str) -> Iterator[bytes]:
        for file in listed:
            content = b64encode(files.content_of(tx, self._call.caller.workspace_id, file["blob"]))
            made = {"base64": content, **_transcript(tx, file)}
            yield self._counted("file", {**dict(wire.Attachment.model_validate(file)), **of, **made})

    def _counted(self, kind: str, data: object) -> bytes:
        self._counts[kind] += 1
        return _line(kind, data)


def _transcript(tx: Transaction, file: Listed) -> dict[str, str]:
    """Any other text can be read from the file again. This one is what the agent took the sender to have said."""
    read = texts.file_texts.get(tx, file["id"])
    return {"transcript": texts.between(tx, read.id, 0, read.characters)} if read and read.is_transcript else {}


def _line(kind: str, data: object) -> bytes:
    line = to_json({"type": kind, "data": data}, by_alias=True)
    for separator in "\x85\u2028\u2029":  # JSON allows them as they are, and some readers end a line at each.
        line = line.replace(separator.encode(), b"\\u%04x" % ord(separator))
    return line + b"\n"
