"""Remove the bytes that nothing refers to any more. Equal bytes are stored once, so another message may need them.

Only attachments have an index on their bytes. So a removal notes the blobs that it drops, one scan over messages and
actions finds which of those are still in use, and the ledger says what has come into use since the scan began.
"""

from dataclasses import dataclass

import sqlalchemy as sa
from pydantic_core import from_json

from letterlock_hub.conversations import texts
from letterlock_hub.conversations.files import attachments, blobs
from letterlock_hub.conversations.messages import messages
from letterlock_hub.ids import new_id
from letterlock_hub.ledger import events
from letterlock_hub.store import Statement, Table, Transaction, Upsert, paging, param
from letterlock_hub.store.scanning import Rows, Scan
from letterlock_outbox.actions.table import actions

LOOSE_PER_SCAN = 50_000
ROWS_AT_ONCE = 200
BYTES_AT_ONCE = 16 * 2**20


@dataclass
class LooseBlob:
    workspace_id: str
    digest: str
    mark: str
    """New each time that the blob loses a reference, so that an earlier scan does not count for it."""


loose_blobs = Table("loose_blobs", LooseBlob, key=["workspace_id", "digest"])

_m, _a, _e, _l = messages.c, actions.c, events.c, loose_blobs.c
_WORKSPACE, _DIGEST = param("workspace"), param("digest")
_LOOSEN = Statement(Upsert(loose_blobs.sql, "mark").values(workspace_id=_WORKSPACE, digest=_DIGEST, mark=param("mark")))
_LOOSE = Statement(sa.select(_l.digest, _l.mark).where(_l.workspace_id == _WORKSPACE).limit(LOOSE_PER_SCAN))
_SETTLE = Statement(
    sa.delete(loose_blobs.sql).where(_l.workspace_id == _WORKSPACE, _l.digest == _DIGEST, _l.mark == param("mark"))
)
_ATTACHED = attachments.query(
    attachments.c.blob == _DIGEST, paging.broad(attachments.c.workspace_id == _WORKSPACE), limit=1
)
_THE_BLOB = (blobs.c.workspace_id == _WORKSPACE, blobs.c.digest == _DIGEST)
_SIZE = Statement(sa.select(sa.func.length(blobs.c.content)).where(*_THE_BLOB))
_DELETE = Statement(sa.delete(blobs.sql).where(*_THE_BLOB))
# Storing bytes that are there already locks no row, so this waits for whoever may be doing that.
_KEEP_WRITERS_OUT = Statement(sa.text("LOCK TABLE blobs IN SHARE ROW EXCLUSIVE MODE"))

_RAW, _LISTED = (_m.raw_blob, sa.literal_column("'[]'", sa.Text)), (sa.null(), _a.attachments)
_CHANGED_SINCE = sa.union_all(
    sa.select(_e.subject_id).where(
        _e.position.is_not(None), _e.workspace_id == _WORKSPACE, _e.position > param("since")
    ),
    sa.select(_e.subject_id).where(_e.position.is_(None)),
)
_USES_SINCE = [
    Statement(sa.select(*_RAW).where(_m.id.in_(_CHANGED_SINCE))),
    Statement(sa.select(*_LISTED).where(_a.id.in_(_CHANGED_SINCE))),
]

USES = [
    Scan(messages, _RAW, paging.broad(_m.workspace_id == _WORKSPACE)),
    Scan(actions, _LISTED, paging.broad(_a.workspace_id == _WORKSPACE), _a.attachments != "[]"),
]
"""The scans that find a `workspace`'s bytes in use. `digests_in` reads their rows."""


def loosen(tx: Transaction, workspace_id: str, digest: str) -> None:
    tx.run(_LOOSEN, workspace=workspace_id, digest=digest, mark=new_id("mrk"))


def detach(tx: Transaction, attachment_id: str) -> None:
    if attachment := attachments.get(tx, attachment_id):
        attachments.delete(tx, attachment)
        texts.drop(tx, attachment_id)
        loosen(tx, attachment.workspace_id, attachment.blob)


def loose(tx: Transaction, workspace_id: str) -> dict[str, str]:
    """Their marks, by digest."""
    return dict(tx.tuples(_LOOSE, workspace=workspace_id))


def digests_in(rows: Rows) -> set[str]:
    return {raw for raw, _ in rows if raw} | {file["blob"] for _, listed in rows for file in from_json(listed)}


def collect_garbage(
    tx: Transaction, workspace_id: str, some: list[tuple[str, str]], in_use: set[str], since: int
) -> int:
    """Return how many of them it has dealt with. The scan that found `in_use` began at the ledger's `since`."""
    if tx.database == "postgresql":
        tx.run(_KEEP_WRITERS_OUT)
    lately = digests_in([row for query in _USES_SINCE for row in tx.tuples(query, workspace=workspace_id, since=since)])
    room = BYTES_AT_ONCE
    for count, (digest, mark) in enumerate(some, 1):
        it = {"workspace": workspace_id, "digest": digest}
        if digest not in in_use and digest not in lately and tx.first(_ATTACHED, **it) is None:
            room -= tx.scalar(_SIZE, **it) or 0
            tx.run(_DELETE, **it)
        tx.run(_SETTLE, **it, mark=mark)
        if room <= 0:
            return count
    return len(some)
