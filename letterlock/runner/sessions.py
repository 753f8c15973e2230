"""`{session}`: one id for the tasks that may share a model's memory, and Claude Code's turns under that id.

Claude Code refuses to resume a session that it lacks, and to begin one that it has. Under a connection each run has a
new folder of settings, so the turns are kept where no command can read them, and a run gets a copy of its own alone.
"""

import asyncio
import logging
import os
import re
import shutil
import stat
import time
import uuid
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from letterlock.runner.git import locked_in_turn, to_the_end
from letterlock.runner.harnesses import CLAUDE
from letterlock_client.models import Claim
from letterlock_client.units import DAY
from letterlock_hub.errors import CannotStart
from letterlock_ops.confinement.closed import SESSIONS

log = logging.getLogger(__name__)

PLACEHOLDER = "{session}"
KEPT_SECONDS = 30 * DAY

_RESUME = re.compile(r"(?<![^\0 ])(?:--resume|-r)(?=[\0 =][\"']?\{session\})")


def is_claudes(command: Sequence[str]) -> bool:
    """Also behind `npx`, `sh -c` or a script that is named after it."""
    return any("claude" in word for word in command) and _RESUME.search("\0".join(command)) is not None


def make_store() -> None:
    """Before any command starts, since only what exists can be closed."""
    try:
        _store().mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise CannotStart(f"Cannot make {error.filename} for {PLACEHOLDER}: {error.strerror}.") from None
    _forget_old()


@dataclass
class Session:
    words: list[str]
    """The command, with the session filled in."""
    is_sound: bool = False
    """Set it to keep the run's turns. Those of a run that failed could fail every later run too."""


@asynccontextmanager
async def held(
    command: Sequence[str], claim: Claim, variables: Mapping[str, str], *, in_new_folder: bool
) -> AsyncIterator[Session]:
    """`variables` are the command's. With `in_new_folder`, Claude Code's settings there last for this run only."""
    name = str(uuid.UUID(claim.session) if claim.session else uuid.uuid5(uuid.NAMESPACE_OID, claim.task.id))
    if not is_claudes(command):
        yield Session(_filled(command, name, begins=False))
        return
    folder = Path(variables.get(CLAUDE.variable) or Path(variables.get("HOME") or Path.home(), CLAUDE.folder))
    if not in_new_folder:
        yield Session(_filled(command, name, begins=not _transcripts(name, folder)))
        return
    await asyncio.to_thread(make_store)
    with ExitStack() as stack:
        await locked_in_turn(stack, _store() / f"{name}.lock")
        is_known = await to_the_end(lambda: _lend(name, folder))
        yield (session := Session(_filled(command, name, begins=not is_known)))
        if session.is_sound:
            await to_the_end(lambda: _keep(name, folder))


def _filled(command: Sequence[str], name: str, *, begins: bool) -> list[str]:
    line = "\0".join(command)
    return (_RESUME.sub("--session-id", line) if begins else line).replace(PLACEHOLDER, name).split("\0")


def _store() -> Path:
    return Path.home() / SESSIONS


def _transcripts(name: str, folder: Path) -> list[Path]:
    return list(folder.glob(f"projects/*/{name}.jsonl"))


def _lend(name: str, folder: Path) -> bool:
    """Claude Code finds a session under any project's name."""
    if not (kept := _store() / f"{name}.jsonl").exists():
        return False
    (project := folder / "projects" / "earlier").mkdir(parents=True)
    shutil.copyfile(kept, project / kept.name)
    return True


def _keep(name: str, folder: Path) -> None:
    """The command could write there, so a link must not have us copy what is closed to it."""
    new = _store() / f"{name}.new"
    try:
        if not (found := _transcripts(name, folder)):
            return
        latest = max(found, key=lambda path: path.lstat().st_mtime)
        if latest.resolve() != folder.parent.resolve() / latest.relative_to(folder.parent):
            return
        with os.fdopen(os.open(latest, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as turns:
            if stat.S_ISREG(os.fstat(turns.fileno()).st_mode):
                with new.open("wb") as copy:
                    shutil.copyfileobj(turns, copy)
                new.replace(new.with_suffix(".jsonl"))
    except OSError as error:
        log.warning("This run's turns are not kept for the next. %s", error)


def _forget_old() -> None:
    for path in _store().iterdir():
        with suppress(OSError):
            if path.lstat().st_mtime < time.time() - KEPT_SECONDS:
                path.unlink()
