"""Attachments, however a caller has them."""

import asyncio
from collections.abc import Iterable
from pathlib import Path

from letterlock_client import routes
from letterlock_client.calls import LONGEST_TEXT_PAGE, id_of
from letterlock_client.connection import AsyncConnection
from letterlock_client.models import Attachment

File = Path | tuple[str, bytes] | Attachment
"""A file on disk, a name with its bytes, or one that the hub already holds."""

_IMAGES = {"image/png": b"\x89PNG", "image/jpeg": b"\xff\xd8", "image/gif": b"GIF8", "image/webp": b"RIFF"}


def image_type(content: bytes) -> str:
    """Of an image that the hub has made for a model."""
    return next(name for name, start in _IMAGES.items() if content.startswith(start))


async def stored(hub: AsyncConnection, files: Iterable[File]) -> list[str]:
    """Return their ids. The same file keeps its id, so a repeated reply keeps its key."""
    ids = []
    for file in files:
        if isinstance(file, str):
            raise TypeError("Give an attachment as a pathlib.Path, as (name, bytes), or as an Attachment.")
        if isinstance(file, Path):
            file = file.name, await asyncio.to_thread(file.read_bytes)
        ids.append(file.id if isinstance(file, Attachment) else (await hub.upload(*file))["id"])
    return ids


class ReadsFiles:
    """The calls for attachments, which a client and a task both have."""

    _hub: AsyncConnection

    async def download(self, attachment: Attachment) -> bytes:
        return await self._hub.download(routes.attachment(attachment.id).path)

    async def read(self, attachment: Attachment | str) -> str:
        """A file's whole text, or a recording's transcript. If it has none, this raises `unreadable_file`."""
        pages = [await self._hub.get(path := routes.attachment_text(id_of(attachment)).path, limit=LONGEST_TEXT_PAGE)]
        while after := pages[-1]["next"]:
            pages.append(await self._hub.get(path, after=after, limit=LONGEST_TEXT_PAGE))
        return "".join(page["text"] for page in pages)

    async def image(self, attachment: Attachment | str, page: int | None = None) -> bytes:
        """A picture, or a PDF's page counted from 1, as an image that is small enough for a model."""
        return await self._hub.download(routes.attachment_image(id_of(attachment)).path, page=page)
