"""Take an action apart into the pieces of text that its recipients can read."""

import hashlib
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from hub import documents
from hub.channels.table import Channel
from hub.conversations import files
from hub.conversations.files import Listed
from hub.documents import Document
from hub.store import Transaction
from outbox.states import Action

READING_SECONDS = 20
"""No further file of one action is begun after this."""

Documents = Mapping[str, Document]
"""What the documents and archives among an action's files hold, by their ids."""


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


def containers(tx: Transaction, action: Action) -> list[tuple[Listed, bytes]]:
    loaded = ((file, files.content_of(tx, action.workspace_id, file["blob"])) for file in action.attachments)
    return [each for each in loaded if documents.is_container(each[1], each[0]["filename"], each[0]["content_type"])]


def read(found: list[tuple[Listed, bytes]]) -> Documents:
    """It waits for another process, so call it outside any transaction."""
    deadline = time.monotonic() + READING_SECONDS
    return {
        file["id"]: documents.read(content, file["filename"], file["content_type"])
        if time.monotonic() < deadline
        else Document([], "the files before it took too long")
        for file, content in found
    }


def of(tx: Transaction, channel: Channel | None, action: Action, opened: Documents) -> Iterator[Piece]:
    yield Piece("text", action.text, is_markdown=True, as_shown=channel.connector.as_shown if channel else None)
    if action.opens_conversation:  # Any other subject is the conversation's own, which the author cannot mend.
        yield Piece("subject", action.subject)
    for number, file in enumerate(action.attachments, 1):
        name, place = file["filename"], f"content of attachment {number}"
        yield Piece(f"name of attachment {number}", f"{name} {file['content_type']}")
        content = files.content_of(tx, action.workspace_id, file["blob"])
        if document := opened.get(file["id"]):
            texts = (text for part in document.parts for text in (part.name, part.text, part.hidden) if text)
            yield Piece(place, "\n\n".join(texts), is_file=True, problem=document.problem)
            yield Piece(place, content=b"\0".join([content, *(part.binary or b"" for part in document.parts)]))
        elif (text := documents.text_of(content, name, file["content_type"])) is None:
            yield Piece(place, content=content)
        else:
            yield Piece(place, text, file["content_type"] == "text/markdown" or name.lower().endswith(".md"), True)


def digests(action: Action, opened: Documents) -> Iterator[tuple[str, str, str]]:
    """The place, the digest and the name of each file, and of each picture or the like inside one."""
    for number, file in enumerate(action.attachments, 1):
        yield f"attachment {number}", file["blob"], file["filename"]
        for part in opened[file["id"]].parts if file["id"] in opened else ():
            if part.binary:
                yield f"attachment {number}", hashlib.sha256(part.binary).hexdigest(), part.name
