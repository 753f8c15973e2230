"""The operator's own ways to turn a file into text: a command, or an OpenAI-compatible transcription endpoint.

Neither is told the sender's name for the file. What either says of a failure may quote the file or a key, and so is
never passed on.
"""

import asyncio
import json
import mimetypes
import os
import re
import shlex
import signal
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path, PurePath
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, HttpUrl, SecretStr, model_validator

from letterlock_client.units import size

MOST_BYTES = 4 * 2**20
"""Of the text."""
PLACEHOLDER = "{file}"
PATTERN = r"[a-z]+/(\*|[a-z0-9][a-z0-9.+_-]*)"
SOUND = ("audio/", "video/")

_VARIABLES = ("PATH", "HOME", "LANG", "LC_ALL", "LD_LIBRARY_PATH")
_UNLABELLED = ("", "application/octet-stream", "application/ogg")
# An endpoint tells the format by the name's ending, and knows only the usual one of each.
_ENDINGS = {
    "audio/ogg": (".ogg", ".oga", ".opus"),
    "audio/opus": (".ogg",),
    "audio/mp4": (".m4a",),
    "audio/x-m4a": (".m4a",),
    "audio/webm": (".webm",),
    "audio/wav": (".wav",),
    "audio/flac": (".flac",),
    "audio/amr": (".amr",),
    "audio/x-caf": (".caf",),
}
_REFUSES_THE_FILE = (400, 413, 415, 422)
_NOT_STARTED = "the hub's converter could not be started"

Enclosure = Callable[[], AbstractContextManager[tuple[Path, Sequence[str]]]]
"""Gives one run of a command a private folder, and the words that go before its own to confine it."""


@contextmanager
def in_the_open() -> Iterator[tuple[Path, Sequence[str]]]:
    with tempfile.TemporaryDirectory(prefix="letterlock-", ignore_cleanup_errors=True) as folder:
        yield Path(folder), []


class NotConverted(Exception):
    """Its message is the cause, as a clause that holds nothing from the file or the converter."""

    def __init__(self, cause: str, *, may_pass: bool = True) -> None:
        super().__init__(cause)
        self.may_pass = may_pass


_TOO_LONG = f"the hub's converter gave more than {size(MOST_BYTES)} for it"


class Converter(BaseModel):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True, frozen=True)

    command: str | None = Field(None, repr=False)
    url: HttpUrl | None = None
    model: str | None = None
    key: SecretStr | None = None
    seconds: float = Field(120, gt=0, le=3600)
    unconfined: bool = False

    @model_validator(mode="after")
    def _is_one_or_the_other(self) -> Self:
        if self.command is not None and not (self.url or self.model or self.key) and shlex.split(self.command):
            return self
        if self.command is not None or not (self.url and self.model):
            raise ValueError("needs either a `command`, or a `url` and a `model`")
        if self.url.username or self.url.password or self.url.query:
            raise ValueError("needs a `url` without a password or a query; give a secret as `key`")
        if self.key and not re.fullmatch(r"[!-~]+", self.key.get_secret_value()):
            raise ValueError("has a `key` with characters that no key has")
        return self

    async def convert(self, content: bytes, filename: str, content_type: str, enclosure: Enclosure) -> str:
        kind = media_type(filename, content_type)
        name = f"file{_ending(filename, kind)}"
        try:
            async with asyncio.timeout(self.seconds):
                if self.command:
                    text = await _run(self.command, content, name, in_the_open if self.unconfined else enclosure)
                else:
                    text = await self._post(content, name, kind)
        except TimeoutError:
            raise NotConverted(f"the hub's converter took more than {self.seconds:g} seconds over it") from None
        return text.replace("\0", "").strip()

    async def _post(self, content: bytes, name: str, kind: str) -> str:
        import httpx

        url = f"{str(self.url).rstrip('/').removesuffix('/audio/transcriptions')}/audio/transcriptions"
        headers = {"Authorization": f"Bearer {self.key.get_secret_value()}"} if self.key else {}
        form, file = {"model": self.model, "response_format": "json"}, {"file": (name, content, kind)}
        body = bytearray()
        try:
            # A proxy cannot reach our loopback, and must not be shown the key for trying.
            client = await asyncio.to_thread(httpx.AsyncClient, timeout=None, trust_env=url.startswith("https:"))
            async with client, client.stream("POST", url, data=form, files=file, headers=headers) as answer:
                if not answer.is_success:
                    cause = f"the hub's converter answered with HTTP {answer.status_code}"
                    raise NotConverted(cause, may_pass=answer.status_code not in _REFUSES_THE_FILE)
                async for chunk in answer.aiter_bytes():
                    body += chunk
                    if len(body) > MOST_BYTES:
                        raise NotConverted(_TOO_LONG, may_pass=False)
        except httpx.HTTPError:
            raise NotConverted("the hub's converter could not be reached") from None
        with suppress(ValueError, KeyError, TypeError, RecursionError):
            if isinstance(text := json.loads(body)["text"], str):
                return text
        raise NotConverted("the hub's converter did not answer with a transcript")


def media_type(filename: str, content_type: str) -> str:
    """The declared one or, where the sender's program knew none, what the name's ending suggests."""
    declared = content_type.partition(";")[0].strip().lower()
    if declared not in _UNLABELLED and re.fullmatch(PATTERN, declared):
        return declared
    ending = PurePath(filename).suffix.lower()
    known = (kind for kind, endings in _ENDINGS.items() if ending in endings)
    return next(known, None) or _types().guess_type(f"x{ending}")[0] or "application/octet-stream"


def chosen(converters: Mapping[str, Converter], kind: str) -> Converter | None:
    """One for the very type comes before one for its family."""
    return converters.get(kind) or next((each for name, each in converters.items() if fnmatchcase(kind, name)), None)


@cache
def _types() -> mimetypes.MimeTypes:
    """Python's own, which are the same on every machine."""
    return mimetypes.MimeTypes()


def _ending(filename: str, kind: str) -> str:
    own = PurePath(filename).suffix.lower()
    usual = _ENDINGS[kind][0] if kind in _ENDINGS else _types().guess_extension(kind)
    return usual or (own if re.fullmatch(r"\.[a-z0-9]{1,5}", own) else "")


async def _run(command: str, content: bytes, name: str, enclosure: Enclosure) -> str:
    with enclosure() as (folder, prefix):
        await asyncio.to_thread((path := folder / name).write_bytes, content)
        try:
            process = _start(prefix, command, path)
        except OSError:
            raise NotConverted(_NOT_STARTED) from None
        try:
            printed, status = await asyncio.to_thread(_output, process)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
    if status is None:
        raise NotConverted(_TOO_LONG, may_pass=False)
    if status in (126, 127):  # As a shell says it.
        raise NotConverted(_NOT_STARTED)
    if status:  # A missing model and a damaged file look alike from here.
        raise NotConverted(f"the hub's converter ended with status {status}", may_pass=status != os.EX_DATAERR)
    return printed.decode(errors="replace")


def _start(prefix: Sequence[str], command: str, path: Path) -> subprocess.Popen[bytes]:
    with path.open("rb") as stdin:
        return subprocess.Popen(
            [*prefix, *(word.replace(PLACEHOLDER, str(path)) for word in shlex.split(command))],
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=path.parent,
            env={"TMPDIR": str(path.parent), **{name: os.environ[name] for name in _VARIABLES if name in os.environ}},
            start_new_session=True,
        )


def _output(process: subprocess.Popen[bytes]) -> tuple[bytes, int | None]:
    """Return the command's output, and its exit status or None if it printed too much."""
    assert process.stdout
    with process:
        if len(printed := process.stdout.read(MOST_BYTES + 1)) > MOST_BYTES:
            process.kill()
            return b"", None
        return printed, process.wait()
