"""Put the text of a claim's short files into it. The lease is committed by then, and no file can cost the claim."""

import asyncio

import structlog

from letterlock_client import asking
from letterlock_client import models as wire
from letterlock_client.models.files import CONVERTING_SECONDS, IS_SOUND
from letterlock_hub.conversations import texts
from letterlock_hub.conversations.files import Attachment, attachments
from letterlock_hub.conversations.texts import FileText
from letterlock_hub.store import Transaction
from letterlock_service.files import reading
from letterlock_service.files.reading import SHORT
from letterlock_service.runtime import converters
from letterlock_service.runtime.file_reader import Reader, Turn, sender_of
from letterlock_service.runtime.hub import Call

log = structlog.get_logger(__name__)

ALL_TOGETHER = 16_000
"""Characters."""
MOST_FILES = 20
LARGEST_BYTES = 10 * 2**20
"""Of a document that is read unasked."""

_Known = list[tuple[Attachment, FileText | None]]


def may_have_some(claim: wire.Claim) -> bool:
    """False for most claims, which are then spared a call of `add_to`."""
    return bool(claim.asks) or any(each.attachments for each in (*claim.messages, *claim.newer, *claim.history))


async def add_to(call: Call, claim: wire.Claim, *, lease: float | None = None, wait: float = 0) -> wire.Claim:
    """`lease` is the length of one that has just begun. `wait` is for converters, which take longer than the reader."""
    own = [
        file.id for message in (*claim.messages, *claim.newer, *asking.answers(claim)) for file in message.attachments
    ]
    earlier = [file.id for message in reversed(claim.history) for file in message.attachments if _is_sound(file)]
    if own or earlier:
        try:
            claim.files = await _previews(call, own, earlier, lease, wait)
        except Exception:
            log.exception("claim.without_files", task=claim.task.id)
    return claim


async def _previews(
    call: Call, own: list[str], earlier: list[str], lease: float | None, wait: float
) -> list[wire.FilePreview]:
    reader, store = call.hub.reader, call.hub.store
    ids = list(dict.fromkeys([*own[-MOST_FILES:], *earlier[:MOST_FILES]]))
    known = await store.read(_known, reader, ids)
    # What has just failed is tried again by the next attempt, or when the agent asks for it.
    unread = [
        file
        for file, read in known
        if read is None and file.id in own and _is_worth_it(reader, file) and (lease or file.id not in reader.failures)
    ]
    pending: set[str] = set()
    if unread:
        seconds = reader.claim_seconds if lease is None else min(reader.claim_seconds, lease / 3)
        pending = await _read(call, unread, seconds, wait)
        known = await store.read(_known, reader, ids)
    shown, room = [], ALL_TOGETHER
    for file, read in known:
        preview = wire.FilePreview(attachment=file.id, state="unread", recording=_is_sound(file))
        if read and read.problem is None:
            preview.state, preview.characters = "read", read.characters
            preview.pages, preview.pages_without_text = read.pages, len(read.pages_without_text)
            if read.characters <= min(SHORT, room):
                room -= read.characters
                await reading.give(call, read, 0, read.characters)
                preview.text = await store.read(texts.between, file.id, 0, SHORT)
        elif file.id in pending:
            preview.state = "converting"
        elif problem := read.problem if read else reader.failures.get(file.id):
            preview.state, preview.problem = "unreadable" if read else "failed", problem
        elif preview.recording and not reader.converter_of(file):
            preview.state, preview.problem = "unreadable", IS_SOUND
        shown.append(preview)
    return shown


async def _read(call: Call, unread: list[Attachment], seconds: float, wait: float) -> set[str]:
    """Return the files that a converter is still at."""
    reader, clock = call.hub.reader, asyncio.get_running_loop().time
    senders = await call.hub.store.read(lambda tx: {file.id: sender_of(tx, file) for file in unread})
    patient_until, turns, converting = clock() + wait, [], {}
    for file in sorted(unread, key=lambda each: each.size):
        is_converted = reader.converter_of(file) is not None
        turns.append(reader.queue(file, senders[file.id], CONVERTING_SECONDS if is_converted else reader.claim_seconds))
        if is_converted:
            converting[file.id] = turns[-1]
    for turn in turns:
        await _until(turn.since + seconds, turn)
    for turn in converting.values():
        await _until(min(patient_until, turn.since + CONVERTING_SECONDS), turn)
    # A hub that stops cancels them, and its next start takes them up again.
    going = {file_id: turn for file_id, turn in converting.items() if not turn.task.done() or turn.task.cancelled()}
    return {file_id for file_id, turn in going.items() if clock() < turn.since + CONVERTING_SECONDS}


async def _until(deadline: float, turn: Turn) -> None:
    await asyncio.wait([turn.task], timeout=max(0, deadline - asyncio.get_running_loop().time()))


def _known(tx: Transaction, reader: Reader, ids: list[str]) -> _Known:
    return [(file, reader.stored(tx, file)) for each in ids if (file := attachments.get(tx, each))]


def _is_worth_it(reader: Reader, file: Attachment) -> bool:
    is_media = converters.media_type(file.filename, file.content_type).startswith(("image/", *converters.SOUND))
    return reader.converter_of(file) is not None or not (is_media or file.size > LARGEST_BYTES)


def _is_sound(file: Attachment | wire.Attachment) -> bool:
    return converters.media_type(file.filename, file.content_type).startswith(converters.SOUND)
