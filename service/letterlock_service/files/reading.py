"""Give out what a file says or shows. Before an agent gets any of its text, the ledger has that, for the gate."""

from __future__ import annotations

import asyncio
from contextlib import nullcontext

from letterlock_client import models as wire
from letterlock_hub import access, documents
from letterlock_hub.conversations import files, texts
from letterlock_hub.conversations.files import Attachment
from letterlock_hub.conversations.texts import FileText
from letterlock_hub.errors import HubError, Invalid, Unavailable
from letterlock_hub.identity.caller import Caller
from letterlock_hub.store import Transaction
from letterlock_outbox.gate.sources import LONGEST_SOURCE
from letterlock_service.roles import ANYONE, requires
from letterlock_service.runtime.file_reader import sender_of
from letterlock_service.runtime.hub import Call

LONGEST_WAIT_SECONDS = 45.0
"""Clients give up on a call after a minute."""
SHORT = 10_000
"""Characters. A text that is no longer goes into the prompt, and costs the gate's index next to nothing."""
STILL_READING = "it is still being read"


class Unreadable(HubError):
    """The file is damaged, encrypted, past a limit or without text. `detail` names the cause."""

    code = "unreadable_file"
    status = 422

    def __init__(self, cause: str, *, may_pass: bool = False) -> None:
        advice = " Try again in a moment." if may_pass else ""
        super().__init__(f"The file cannot be read, since {cause}.{advice}")


@requires(ANYONE)
async def text(call: Call, attachment_id: str, wanted: wire.TextPaging) -> wire.TextPage:
    reader, start = call.hub.reader, int(wanted.after or 0)

    def look(tx: Transaction, caller: Caller) -> tuple[Attachment, FileText | None, str]:
        read = reader.stored(tx, file := access.attachment(tx, caller, attachment_id))
        return file, read, texts.between(tx, file.id, start, start + wanted.limit) if read else ""

    file, read, words = await call.read(look)
    if read is None:
        await asyncio.wait([reading := reader.begin(file)], timeout=LONGEST_WAIT_SECONDS)
        if reading.cancelled():
            raise Unavailable("The hub is stopping. Repeat the call shortly.")
        cause = reading.result().problem if reading.done() else None
        file, read, words = await call.read(look)  # The caller's right to it may have ended meanwhile.
        if read is None:
            raise Unreadable(cause or STILL_READING, may_pass=True)
    if read.problem:
        raise Unreadable(read.problem)
    if start and start >= read.characters:
        raise Invalid(("after", f"is past the end, which is at {read.characters}"))
    if start + len(words) < read.characters and (line_end := words.rfind("\n") + 1) > len(words) // 2:
        words = words[:line_end]
    end = start + len(words)
    if not call.caller.is_operator:
        await give(call, read, start, end)
    more = {"text": words, "next": str(end) if end < read.characters else None, "transcript": read.is_transcript}
    return wire.TextPage.model_validate(vars(read) | more)


async def image(call: Call, attachment_id: str, page: int | None) -> documents.Picture:
    def draw(content: bytes) -> tuple[documents.Picture, bool]:
        if documents.is_picture(content):
            if (page or 1) > 1:
                raise documents.UnreadableFile(documents.Problem.NO_SUCH_PAGE)
            return documents.scale(content), False
        if page is None:
            raise Invalid(("page", "is needed, since the file is no picture; only a PDF has pages"))
        return documents.draw_page(content, page), True

    file = await call.read(access.attachment, attachment_id)
    try:
        picture, is_a_page = await call.hub.reader.with_bytes(file, draw)
    except documents.UnreadableFile as error:
        raise Unreadable(str(error), may_pass=error.may_pass) from None
    if is_a_page and not call.caller.is_operator:
        await give_whole(call, file)
    return picture


@requires(ANYONE)
async def download(call: Call, attachment_id: str) -> tuple[Attachment, bytes]:
    def load(tx: Transaction, caller: Caller) -> tuple[Attachment, bytes, bool]:
        file = access.attachment(tx, caller, attachment_id)
        content = files.content_of(tx, file.workspace_id, file.blob)
        is_anothers = not caller.is_operator and file.message_id is not None
        return file, content, is_anothers and documents.is_container(content, file.filename, file.content_type)

    file, content, hides_words = await call.read(load)
    if hides_words:
        await give_whole(call, file)
    return file, content


async def give_whole(call: Call, file: Attachment) -> None:
    """For a document that an agent gets or sends whole, and may parse by itself: let the gate know its words.

    The wait is the caller's alone, and short. A reading that outlasts it goes on.
    """
    store, reader = call.hub.store, call.hub.reader
    known, sender = await store.read(lambda tx: (reader.stored(tx, file), sender_of(tx, file)))
    if known and not texts.not_yet_given(known, 0, LONGEST_SOURCE):
        return
    line = reader.line_of(file, sender)

    async def learn() -> None:
        if known is None:
            await reader.in_turn(file, line)
        if read := known or await store.read(reader.stored, file):
            await give(call, read, 0, LONGEST_SOURCE)

    left = 0 if file.id in reader.failures else line.since + reader.download_seconds - asyncio.get_running_loop().time()
    await asyncio.wait([reader.in_background(learn())], timeout=max(0, left))


async def give(call: Call, read: FileText, start: int, end: int) -> None:
    """Every reply waits for the gate's index. So a long text is given a part at a time, as the index keeps up."""
    for number in texts.not_yet_given(read, start, end):
        async with call.hub.indexer.caught_up(call.caller.workspace_id) if read.characters > SHORT else nullcontext():
            await call.hub.store.write(_give, call.caller, read.id, number)


def _give(tx: Transaction, caller: Caller, attachment_id: str, number: int) -> None:
    tx.actor = caller.actor
    texts.give(tx, attachment_id, number)
