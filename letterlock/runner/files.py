"""Put a task's attachments in a folder, under names safe in a shell, and say in the prompt which is which."""

import asyncio
import logging
import mimetypes
import unicodedata
from itertools import count
from pathlib import Path, PurePosixPath

from letterlock.runner import wording
from letterlock_client.errors import ApiError
from letterlock_client.models import Attachment
from letterlock_client.prompt import Prompt
from letterlock_client.units import size
from letterlock_client.work import AsyncWork

log = logging.getLogger(__name__)

VARIABLE = "LETTERLOCK_FILES"
MOST_BYTES = 256 * 2**20
LONGEST_STEM_BYTES = 120
LONGEST_SUFFIX = 16


async def lay_out(work: AsyncWork, folder: Path, prompt: Prompt) -> None:
    """A file that cannot be had is named as such, and the command runs without it."""
    lines, taken, room, is_whole = [], set[str](), MOST_BYTES, True
    for file in (file for message in (*work.claim.messages, *work.claim.newer) for file in message.attachments):
        name = safe_name(file, taken)
        if file.size > room:
            obstacle: str | None = f"the folder holds at most {size(MOST_BYTES)}"
        else:
            obstacle = await _fetch(work, file, folder / name)
        if obstacle:
            log.warning("Task %s runs without its attachment %s: %s.", work.task.id, file.id, obstacle)
            lines.append(f"{file.id} is missing: {obstacle}")
            is_whole = False
        else:
            lines.append(f"{file.id}: {name}")
            room -= file.size
    if lines:
        lead = wording.FILES.format(folder=folder) + ("" if is_whole else f" {wording.FILES_MISSING}")
        prompt.quote("Files", [("\n".join(lines), "files", "files")], "outside", lead=lead)


async def _fetch(work: AsyncWork, file: Attachment, path: Path) -> str | None:
    """Return what kept it from being written."""
    try:
        await asyncio.to_thread(_write, path, await work.download(file))
    except ApiError as error:
        if error.is_transient:  # The runner has waited for the hub as long as it may.
            raise
        return f"the hub answered `{error.code}`"
    except OSError as error:
        return f"it could not be written ({error.strerror})"
    return None


def _write(path: Path, content: bytes) -> None:
    path.touch(0o600, exist_ok=False)
    try:
        path.write_bytes(content)
    except OSError:
        path.unlink()  # Half a file would pass for the whole.
        raise


def safe_name(file: Attachment, taken: set[str]) -> str:
    """Return a name of letters, digits, `.`, `-` and `_` that is not yet `taken` in any case, and add it."""
    given = unicodedata.normalize("NFKC", file.filename).replace("\\", "/").rpartition("/")[2]
    kept = "".join(each if each in ".-" or unicodedata.category(each)[0] in "LMN" else "_" for each in given)
    suffix = PurePosixPath("x" + kept.rstrip(".")).suffix
    if len(suffix) > LONGEST_SUFFIX:
        suffix = ""
    stem = kept.rstrip(".").removesuffix(suffix).lstrip(".-_")
    stem = stem.encode()[:LONGEST_STEM_BYTES].decode(errors="ignore") or "attachment"
    if not given and file.content_type != "application/octet-stream":
        suffix = mimetypes.guess_extension(file.content_type) or ""
    names = (f"{stem}-{number}{suffix}" if number > 1 else stem + suffix for number in count(1))
    name = next(name for name in names if name.casefold() not in taken)
    taken.add(name.casefold())
    return name
