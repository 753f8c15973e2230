"""Take in a file, and give out a message exactly as it came."""

import re

from letterlock_client import models as wire
from letterlock_client.units import size
from letterlock_connectors.contract import File
from letterlock_hub import access
from letterlock_hub.conversations import files
from letterlock_hub.errors import NotFound, TooLarge
from letterlock_hub.identity.caller import OPERATORS, Caller
from letterlock_hub.store import Transaction
from letterlock_hub.tasks import leases
from letterlock_service import serializers
from letterlock_service.roles import WRITERS, requires

MOST_FILE_BYTES = 25 * 2**20
LONGEST_FILENAME = 255
ANY_BYTES = "application/octet-stream"
_MEDIA_TYPE = re.compile(r"[a-z0-9][a-z0-9!#$&^_.+-]{0,126}/[a-z0-9][a-z0-9!#$&^_.+-]{0,126}")


@requires(WRITERS)
def upload(
    tx: Transaction, caller: Caller, filename: str | None, content_type: str | None, content: bytes
) -> wire.Attachment:
    file = as_file(filename, content_type, content)
    if caller.role == "task":
        leases.require_lease(tx, caller)
    return serializers.attachment(files.upload(tx, caller, file))


def as_file(filename: str | None, content_type: str | None, content: bytes) -> File:
    if len(content) > MOST_FILE_BYTES:
        raise TooLarge(f"A file may hold at most {size(MOST_FILE_BYTES)}. Send a link instead.")
    name = "".join(filter(str.isprintable, re.split(r"[/\\]", filename or "")[-1]))[-LONGEST_FILENAME:]
    return File(name, media_type(content_type or ""), content)


@requires(OPERATORS)
def raw_message(tx: Transaction, caller: Caller, message_id: str) -> bytes:
    found = access.message(tx, caller, message_id)
    if found.raw_blob is None:
        raise NotFound("inbound message")
    return files.content_of(tx, found.workspace_id, found.raw_blob)


def media_type(claimed: str) -> str:
    bare = claimed.partition(";")[0].strip().lower()
    return bare if _MEDIA_TYPE.fullmatch(bare) else ANY_BYTES
