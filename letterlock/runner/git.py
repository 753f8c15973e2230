"""Run git for the runner itself: with no hooks, no prompt and no need of an identity.

A command can configure a filter that git would then run, so git gets the commands' variables and confinement.
"""

import asyncio
import fcntl
import os
import subprocess
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, TypeVar

from letterlock_ops.confinement import Confinement

T = TypeVar("T")

LONGEST_SECONDS = 600
LOCK_POLL_SECONDS = 0.05
_SETTINGS = (f"core.hooksPath={os.devnull}", "core.fsmonitor=false", "commit.gpgSign=false", "maintenance.auto=false")
_OWN = {
    **{f"GIT_{who}_NAME": "Letterlock" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_EMAIL": "runner@letterlock.invalid" for who in ("AUTHOR", "COMMITTER")},
    "GIT_TERMINAL_PROMPT": "0",
}


class GitFault(Exception):
    pass


@dataclass(frozen=True)
class Git:
    variables: Mapping[str, str] = field(repr=False)
    confinement: Confinement
    place: tuple[str, ...]
    """The options that say which repository."""

    def __call__(self, *words: str) -> str:
        settings = [word for each in _SETTINGS for word in ("-c", each)]
        try:
            with self.confinement.cell() as cell:
                ended = subprocess.run(
                    [*cell.prefix, "git", *self.place, *settings, *words],
                    env={"TMPDIR": str(cell.temporary), **self.variables, **cell.variables, **_OWN},
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    timeout=LONGEST_SECONDS,
                    start_new_session=True,  # Ctrl-C must not cut a commit short.
                    preexec_fn=cell.enter,
                )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise GitFault(f"Cannot run git: {error}") from None
        if ended.returncode:
            raise GitFault(f"git {words[0]}: {(ended.stderr or ended.stdout).decode(errors='replace').strip()}")
        return os.fsdecode(ended.stdout).removesuffix("\n")

    def commit(self, ref: str) -> str | None:
        with suppress(GitFault):
            return self("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
        return None


def made(path: Path) -> IO[bytes]:
    """Open a file of ours where commands can write too. A link there must not lead us into a closed folder."""
    return os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK, 0o666), "wb")


@contextmanager
def locked(path: Path, *, wait: bool) -> Iterator[None]:
    """Keep out other threads and processes. Without `wait`, it raises `BlockingIOError` if one is in."""
    while True:
        with made(path) as file:
            fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            if os.fstat(file.fileno()).st_nlink:  # Or its last holder has removed it meanwhile.
                try:
                    yield
                finally:
                    path.unlink(missing_ok=True)
                return


async def locked_in_turn(stack: ExitStack, path: Path) -> None:
    """Wait for the lock, whose holder may be another process, and leave it to the stack."""
    while True:
        with suppress(BlockingIOError):
            return stack.enter_context(locked(path, wait=False))
        await asyncio.sleep(LOCK_POLL_SECONDS)


async def to_the_end(work: Callable[[], T]) -> T:
    """Run it in a thread. A cancellation takes effect once it has ended."""
    running = asyncio.get_running_loop().run_in_executor(None, work)
    try:
        return await asyncio.shield(running)
    finally:
        await asyncio.wait({running})
