"""Take an action's `Content` apart into the pieces of text that its recipients can read."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from letterlock_hub import documents
from letterlock_hub.channels.table import Channel
from letterlock_hub.conversations import files
from letterlock_hub.conversations.files import Listed
from letterlock_hub.store import Transaction
from letterlock_outbox.actions.table import Action

READING_SECONDS = 20
"""No further file of one action is begun after this."""


@dataclass
class Opened:
    """One of an action's files."""

    listed: Listed
    content: bytes
    is_container: bool
    document: documents.Document | None = None
    """What a container holds, once it has been read."""


@dataclass(frozen=True)
class Piece:
    place: str
    text: str = ""
    is_markdown: bool = False
    is_file: bool = False
    as_shown: Callable[[str], str] | None = None
    content: bytes | None = None
    """Set instead of `text` for a binary file."""
    problem: str | None = None
    """Why some of a file could not be read."""


def load(tx: Transaction, action: Action) -> list[Opened]:
    loaded = ((file, files.content_of(tx, action.workspace_id, file["blob"])) for file in action.content.attachments)
    return [
        Opened(file, content, documents.is_container(content, file["filename"], file["content_type"]))
        for file, content in loaded
    ]


def read(containers: list[Opened]) -> None:
    """It waits for another process, so call it outside any transaction."""
    deadline = time.monotonic() + READING_SECONDS
    for file in containers:
        file.document = (
            documents.read(file.content, file.listed["filename"], file.listed["content_type"])
            if time.monotonic() < deadline
            else documents.Document([], "the files before it took too long")
        )


def of(channel: Channel | None, action: Action, opened: Sequence[Opened]) -> Iterator[Piece]:
    # Literal text shows as it is written. It is read as Markdown too, since an older plugin renders it all the same.
    as_shown = channel.connector.as_shown if channel and not action.literal else None
    yield Piece("text", action.content.text, is_markdown=True, as_shown=as_shown)
    if action.content.choices:
        yield Piece("list of choices", "\n".join(action.content.choices))
    if action.opens_conversation:  # Any other subject is the conversation's own, which the author cannot mend.
        yield Piece("subject", action.content.subject)
    for number, each in enumerate(opened, 1):
        file, content = each.listed, each.content
        name, place = file["filename"], f"content of attachment {number}"
        yield Piece(f"name of attachment {number}", f"{name} {file['content_type']}")
        if document := each.document:
            texts = (text for part in document.parts for text in (part.name, part.text, part.hidden) if text)
            yield Piece(place, "\n\n".join(texts), is_file=True, problem=document.problem)
            yield Piece(place, content=b"\0".join([content, *(part.binary or b"" for part in document.parts)]))
        elif (text := documents.text_of(content, name, file["content_type"])) is None:
            yield Piece(place, content=content)
        else:
            yield Piece(place, text, file["content_type"] == "text/markdown" or name.lower().endswith(".md"), True)


def digests(opened: Sequence[Opened]) -> Iterator[tuple[str, str, str]]:
    """The place, the digest and the name of each file, and of each picture or the like inside one."""
    for number, file in enumerate(opened, 1):
        yield f"attachment {number}", file.listed["blob"], file.listed["filename"]
        for part in file.document.parts if file.document else ():
            if part.binary:
                yield f"attachment {number}", hashlib.sha256(part.binary).hexdigest(), part.name
