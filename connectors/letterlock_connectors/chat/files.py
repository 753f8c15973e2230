"""What is common to the files that people share in a chat."""

import asyncio
import mimetypes
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import PurePosixPath
from typing import TypeVar

from letterlock_connectors.contract import File, Incoming
from letterlock_connectors.support.reading import TooLarge
from letterlock_connectors.support.text import one_line

TOO_LARGE = "file_too_large"
NOT_FETCHED = "file_not_fetched"
"""Flags on a message whose file is left out."""

UNKNOWN_TYPE = "application/octet-stream"

_CONTENT_TYPE = re.compile(r"[a-z0-9.+_-]{1,100}/[a-z0-9.+_-]{1,100}")
# What people share, and Python's own table lacks in some version.
_MORE_TYPES = {
    ".docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    ".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    ".pptx": "application/vnd.openxmlformats-officedocument.presentationml.presentation",
    ".xlsm": "application/vnd.ms-excel.sheet.macroenabled.12",
    ".odt": "application/vnd.oasis.opendocument.text",
    ".ods": "application/vnd.oasis.opendocument.spreadsheet",
    ".odp": "application/vnd.oasis.opendocument.presentation",
    ".msg": "application/vnd.ms-outlook",
    ".epub": "application/epub+zip",
    ".rtf": "application/rtf",
    ".yaml": "application/yaml",
    ".yml": "application/yaml",
    ".gz": "application/gzip",
    ".7z": "application/x-7z-compressed",
    ".rar": "application/vnd.rar",
    ".md": "text/markdown",
    ".ics": "text/calendar",
    ".log": "text/plain",
    ".webp": "image/webp",
    ".m4a": "audio/mp4",
    ".ogg": "audio/ogg",
    ".oga": "audio/ogg",
    ".flac": "audio/flac",
    ".amr": "audio/amr",
    ".caf": "audio/x-caf",
    ".mkv": "video/matroska",
}

Offered = TypeVar("Offered")
"""How a provider describes a file that it has."""


class Downloads:
    """All that it fetches shares one allowance of bytes and of time."""

    def __init__(self, most_bytes: int, seconds: float, failures: tuple[type[Exception], ...]) -> None:
        self._room = most_bytes
        self._failures: tuple[type[Exception], ...] = (TimeoutError, *failures)
        self._deadline = asyncio.get_running_loop().time() + seconds

    async def attach(
        self,
        message: Incoming,
        offered: Sequence[Offered],
        download: Callable[[Offered, int], Awaitable[File]],
        most_files: int | None = None,
    ) -> Incoming:
        """Return the message with its files. One that cannot be had is a flag, never a reason to lose the message.

        `download` is told how many bytes are left. It may raise `TooLarge`, or one of `failures`.
        """
        files: list[File] = []
        flags = {NOT_FETCHED} if most_files and len(offered) > most_files else set()
        for each in offered[:most_files]:
            try:
                async with asyncio.timeout_at(self._deadline):
                    files.append(await download(each, self._room))
            except TooLarge:
                flags.add(TOO_LARGE)
            except self._failures:
                flags.add(NOT_FETCHED)
            else:
                self._room -= len(files[-1].content)
        return replace(message, files=tuple(files), flags=(*message.flags, *sorted(flags)))


def plain_name(given: str) -> str:
    """Without a path, or empty if nothing else is left."""
    name = one_line(given).replace("\\", "/").rpartition("/")[2]
    return name[-200:] if name.strip(".") else ""


def type_of(name: str, given: str = "", usual: str = UNKNOWN_TYPE) -> str:
    """The type that the provider gives, or else the one that the name suggests."""
    if (stated := _CONTENT_TYPE.match(given.lower())) and stated[0] != UNKNOWN_TYPE:
        return stated[0]
    return _types().types_map[True].get(PurePosixPath(name).suffix.lower(), usual)


def extension_of(content_type: str) -> str:
    return _types().guess_extension(content_type) or ""


def shared_file(name: str, content_type: str, content: bytes) -> File:
    name = plain_name(name)
    return File(name, type_of(name, content_type), content)


@cache
def _types() -> mimetypes.MimeTypes:
    """A table of our own. The module's functions also read the machine's, which a slim image lacks."""
    types = mimetypes.MimeTypes()
    for extension, content_type in _MORE_TYPES.items():
        types.add_type(content_type, extension)
    return types
