"""Read each file as text once, however many ask at a time and on whichever node, and store what came of it.

A reading outlives whoever asked for it. A refusal that may pass is not stored. The files that nobody has asked for
wait in a line for each sender, so that one sender's slow files leave a reader to the others.
"""

from __future__ import annotations

import asyncio
import hashlib
import math
from collections.abc import Callable, Coroutine, Mapping
from contextlib import nullcontext
from functools import cached_property
from typing import Any, NamedTuple, TypeVar
from weakref import WeakValueDictionary

import structlog

from letterlock_client.models.files import IS_A_PICTURE, IS_SOUND
from letterlock_hub import documents
from letterlock_hub.conversations import files, texts
from letterlock_hub.conversations.files import Attachment
from letterlock_hub.conversations.messages import messages
from letterlock_hub.errors import HubError, NotFound
from letterlock_hub.installed import VERSION
from letterlock_hub.store import Store, Transaction
from letterlock_service.runtime import converters
from letterlock_service.runtime.converters import Converter, NotConverted
from letterlock_service.runtime.node import Node

log = structlog.get_logger(__name__)

CLAIM_SECONDS = 3.0
DOWNLOAD_SECONDS = 5.0
CONVERSIONS_AT_ONCE = 2
REMEMBERED = 1000

Result = TypeVar("Result")


class Line(asyncio.Lock):
    """It lasts while one of its sender's files waits or is read."""

    def __init__(self) -> None:
        super().__init__()
        self.since = asyncio.get_running_loop().time()
        """Every wait for the line counts from then, so a flood of slow files costs one wait."""


class Turn(NamedTuple):
    task: asyncio.Task[None]
    since: float
    """That of its line."""


class Reader:
    def __init__(self, store: Store, node: Node) -> None:
        self.converters: Mapping[str, Converter] = {}
        """By media type. They come from the process's settings, and no token can change them."""
        self.enclosure: converters.Enclosure = converters.in_the_open
        self.claim_seconds, self.download_seconds = CLAIM_SECONDS, DOWNLOAD_SECONDS
        """How long a claim and an agent's download wait for a reading."""
        self.failures: dict[str, str] = {}
        """Why the latest reading of a file failed, if that may pass."""
        self._store, self._node = store, node
        self._readings: dict[str, asyncio.Task[texts.FileText]] = {}
        self._turns: dict[str, Turn] = {}
        self._tasks: set[asyncio.Task[Any]] = set()
        self._lines: WeakValueDictionary[tuple[str, str, bool], Line] = WeakValueDictionary()
        self._converting = asyncio.Semaphore(CONVERSIONS_AT_ONCE)

    @cached_property
    def _parsing(self) -> asyncio.Semaphore:
        """More would hold their files in memory, and wait in threads that others need."""
        return asyncio.Semaphore(documents.PROCESSES)

    @cached_property
    def _unasked(self) -> dict[bool, asyncio.Semaphore]:
        """So that a file which an agent asks for has no queue of unasked ones before it."""
        return {False: asyncio.Semaphore(documents.PROCESSES), True: asyncio.Semaphore(CONVERSIONS_AT_ONCE)}

    def converter_of(self, file: Attachment) -> Converter | None:
        return converters.chosen(self.converters, converters.media_type(file.filename, file.content_type))

    def stored(self, tx: Transaction, file: Attachment) -> texts.FileText | None:
        found = texts.file_texts.get(tx, file.id)
        return found if found and (found.problem is None or found.reader == self._name(file)) else None

    def begin(self, file: Attachment) -> asyncio.Task[texts.FileText]:
        """Start reading the file, or join the reading that is under way."""
        if (reading := self._readings.get(file.id)) is None:
            reading = self._readings[file.id] = self.in_background(self._read_once(file))
            reading.add_done_callback(lambda _: self._readings.pop(file.id))
        return reading

    def line_of(self, file: Attachment, sender: str) -> Line:
        return self._lines.setdefault((file.workspace_id, sender, self.converter_of(file) is not None), Line())

    def queue(self, file: Attachment, sender: str, seconds: float) -> Turn:
        """Read it unasked, if its turn comes before its line is `seconds` old."""
        if (turn := self._turns.get(file.id)) is None:
            line = self.line_of(file, sender)
            turn = self._turns[file.id] = Turn(self.in_background(self.in_turn(file, line, seconds)), line.since)
            turn.task.add_done_callback(lambda _: self._turns.pop(file.id))
        return turn

    async def in_turn(self, file: Attachment, line: Line, seconds: float = math.inf) -> None:
        unasked = self._unasked[self.converter_of(file) is not None]
        async with line, unasked:
            if asyncio.get_running_loop().time() <= line.since + seconds:
                await asyncio.wait([self.begin(file)])

    def in_background(self, work: Coroutine[Any, Any, Result]) -> asyncio.Task[Result]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._ended)
        return task

    async def with_bytes(self, file: Attachment, use: Callable[[bytes], Result]) -> Result:
        """For the functions of `letterlock_hub.documents`, which block."""
        async with self._parsing:
            return await asyncio.to_thread(use, await self._content(file))

    async def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _ended(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()) and not isinstance(error, HubError):
            log.error("file.reading_crashed", exc_info=error)

    async def _read_once(self, file: Attachment) -> texts.FileText:
        is_shared = self._node.sees_another("node")
        async with self._node.holding(f"reading:{file.id}", interrupt=False) if is_shared else nullcontext():
            if found := await self._store.read(self.stored, file):
                return found
            self.failures.pop(file.id, None)
            read, packed = texts.FileText(file.id, file.message_id, self._name(file)), list[bytes]()
            try:
                text = await self._text(file, read)
                read.characters, packed = len(text), await asyncio.to_thread(texts.pack, text)
            except (documents.UnreadableFile, NotConverted) as error:
                read.problem = str(error)
                if error.may_pass or self.converter_of(file):
                    log.warning("file.not_read", attachment=file.id, cause=read.problem)
                if error.may_pass:
                    self.failures[file.id] = read.problem
                    if len(self.failures) > REMEMBERED:
                        del self.failures[next(iter(self.failures))]
                    return read
            if (kept := await self._store.write(texts.keep, read, packed)) is None:
                raise NotFound("attachment")
            return kept

    async def _text(self, file: Attachment, read: texts.FileText) -> str:
        """It notes in `read` what else it learns."""
        is_sound = converters.media_type(file.filename, file.content_type).startswith(converters.SOUND)
        if converter := self.converter_of(file):
            async with self._converting:
                content = await self._content(file)
                text = await converter.convert(content, file.filename, file.content_type, self.enclosure)
            read.is_transcript = is_sound
            return text
        extract = await self.with_bytes(file, lambda content: _extract(content, file, is_sound=is_sound))
        read.pages, read.pages_without_text = extract.pages, list(extract.pages_without_text)
        return extract.text

    async def _content(self, file: Attachment) -> bytes:
        if (blob := await self._store.read(files.blobs.get, file.workspace_id, file.blob)) is None:
            raise NotFound("attachment")
        return blob.content

    def _name(self, file: Attachment) -> str:
        if converter := self.converter_of(file):
            return hashlib.sha256(f"{converter.command} {converter.url} {converter.model}".encode()).hexdigest()[:16]
        return VERSION


def sender_of(tx: Transaction, file: Attachment) -> str:
    """Whose line it waits in. An upload has the line of its task."""
    message = messages.get(tx, file.message_id) if file.message_id else None
    return message.sender_address if message else file.task_id or file.id


def _extract(content: bytes, file: Attachment, *, is_sound: bool) -> documents.Extract:
    if documents.is_picture(content):
        raise NotConverted(IS_A_PICTURE, may_pass=False)
    if is_sound and not documents.is_container(content, file.filename, file.content_type):
        raise NotConverted(IS_SOUND, may_pass=False)
    return documents.extract(content, file.filename, file.content_type)
