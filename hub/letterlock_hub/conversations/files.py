"""Raw messages and attachments. They live in the database, so that they commit with what refers to them."""

import hashlib
from dataclasses import dataclass, replace
from typing import TypedDict

import sqlalchemy as sa

from letterlock_connectors.contract import File
from letterlock_hub import ledger
from letterlock_hub.identity.caller import Caller
from letterlock_hub.ids import new_id
from letterlock_hub.store import RowWrite, Table, Transaction, param


@dataclass
class Blob:
    """Equal bytes are stored once in a workspace."""

    workspace_id: str
    digest: str
    content: bytes


@dataclass
class Attachment:
    """A file of one message, or an upload that a caller may go on to send."""

    id: str
    workspace_id: str
    message_id: str | None
    task_id: str | None
    uploader_id: str | None
    filename: str
    content_type: str
    size: int
    blob: str
    created_at: float


class Listed(TypedDict):
    """An attachment as a message or an action lists it."""

    id: str
    filename: str
    content_type: str
    size: int
    blob: str


blobs = Table("blobs", Blob, key=["workspace_id", "digest"])
attachments = Table(
    "attachments", Attachment, sa.Index("attachments_by_blob", "blob", "uploader_id", "task_id"), in_sets=True
)

_KEEP = RowWrite(blobs.sql, blobs.c.keys(), if_new=True)
_SAME_UPLOAD = (attachments.c.blob == param("blob"), attachments.c.uploader_id == param("uploader"))
_UPLOADED = attachments.query(*_SAME_UPLOAD, attachments.c.task_id.is_(None))
_UPLOADED_IN_TASK = attachments.query(*_SAME_UPLOAD, attachments.c.task_id == param("task"))


def keep(tx: Transaction, workspace_id: str, content: bytes) -> str:
    if (key := (workspace_id, id(content))) not in tx.kept:
        digest = hashlib.sha256(content).hexdigest()
        tx.run(_KEEP, workspace_id=workspace_id, digest=digest, content=content)
        tx.let_go(len(content))
        tx.kept[key] = content, digest
    return tx.kept[key][1]


def content_of(tx: Transaction, workspace_id: str, digest: str) -> bytes:
    return blobs.must_get(tx, workspace_id, digest).content


def store(tx: Transaction, workspace_id: str, file: File) -> Listed:
    blob = keep(tx, workspace_id, file.content)
    return Listed(id="", filename=file.filename, content_type=file.content_type, size=len(file.content), blob=blob)


def attach(tx: Transaction, workspace_id: str, message_id: str, file: Listed) -> Listed:
    """Give a message an attachment of its own, which whoever can read the message can fetch."""
    return listed(attachments.insert(tx, replace(_blank(tx, workspace_id, file), message_id=message_id)))


def upload(tx: Transaction, caller: Caller, file: File) -> Attachment:
    """The same file from the same caller keeps its id, so that repeating an upload and its action sends once."""
    stored = store(tx, caller.workspace_id, file)
    earlier = _UPLOADED_IN_TASK if caller.task_id else _UPLOADED
    for known in tx.all(earlier, blob=stored["blob"], uploader=caller.principal_id, task=caller.task_id):
        if (known.filename, known.content_type) == (file.filename, file.content_type):
            return known
    attachment = _blank(tx, caller.workspace_id, stored)
    attachment.task_id, attachment.uploader_id = caller.task_id, caller.principal_id
    ledger.record(
        tx, "attachment.uploaded", attachments.insert(tx, attachment), size=attachment.size, task=caller.task_id
    )
    return attachment


def listed(row: Attachment) -> Listed:
    return Listed(id=row.id, filename=row.filename, content_type=row.content_type, size=row.size, blob=row.blob)


def _blank(tx: Transaction, workspace_id: str, file: Listed) -> Attachment:
    """One that is not stored yet, and belongs to no message or uploader."""
    described = (file["filename"], file["content_type"], file["size"], file["blob"])
    return Attachment(new_id("att"), workspace_id, None, None, None, *described, tx.now)
