"""The ways to confine a program, and which of them works here. Each is tried out, since a system may forbid it."""

import errno
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from letterlock_ops.confinement import covers, landlock, seatbelt, seccomp, watcher
from letterlock_ops.confinement.bridge import Bridge
from letterlock_ops.confinement.fence import Fence

TRIAL_SECONDS = 30
_NO_LANDLOCK = {
    errno.ENOSYS: "This kernel has no Landlock, which needs Linux 5.13 or later, or a container hides it.",
    errno.EOPNOTSUPP: "Landlock is turned off in this kernel: the boot option `lsm=` must name it.",
}
_OLD_LANDLOCK = {
    landlock.TRUNCATE_SINCE: "Before Linux 6.2, they can empty a closed file.",
    landlock.SIGNALS_SINCE: "Before Linux 6.12, they can signal this user's other processes.",
}

Prepared = tuple[list[str], Callable[[], None] | None]
"""The words that go before a program's own, and what its process calls before it becomes that program."""


class Unavailable(Exception):
    pass


@dataclass(frozen=True)
class Passage:
    """What is left of the network, for one run of one program."""

    hub_url: str
    """As the program must write it."""
    ports: Collection[int] | None
    """The TCP ports that it may connect to. None is all, in a network of its own."""
    bridge: Bridge | None = None
    enter: Callable[[], None] | None = None
    """Takes the process into that network."""
    proxy: str | None = None
    """The bridge's URL, if other machines can be reached only by asking it."""
    tie: Callable[[int], None] | None = None
    """Has the watcher make the program's TCP sockets, so that they reach only this machine."""


class Method:
    name: str
    confines = True
    has_covers = False
    is_exact = True
    """Whether a rule leaves the folders above its path as they were."""

    def prepare(self, fence: Fence, spare: Path, passage: Passage | None = None) -> Prepared:
        raise NotImplementedError

    def limits(self) -> list[str]:
        """What it lacks on this machine, in sentences."""
        return []


class Unconfined(Method):
    name, confines = "nothing", False

    def prepare(self, fence: Fence, spare: Path, passage: Passage | None = None) -> Prepared:
        return [], None


class Seatbelt(Method):
    name = "sandbox-exec"

    def prepare(self, fence: Fence, spare: Path, passage: Passage | None = None) -> Prepared:
        return seatbelt.prefix(fence, passage.ports if passage else None), None


class CoveredLandlock(Method):
    name, has_covers = "Landlock and a mount namespace", True

    def prepare(self, fence: Fence, spare: Path, passage: Passage | None = None) -> Prepared:
        strangers = covers.strangers()

        def enter() -> None:
            covers.enter(fence, spare, strangers)
            if passage and passage.enter:
                passage.enter()
            _restrict(Fence(), passage)

        return [], enter

    def limits(self) -> list[str]:
        return _limits_of_kernel(landlock.SIGNALS_SINCE)


@dataclass
class PlainLandlock(Method):
    cause: str
    """Why there is no mount namespace."""
    name, is_exact = "Landlock alone", False

    def prepare(self, fence: Fence, spare: Path, passage: Passage | None = None) -> Prepared:
        return [], partial(_restrict, fence, passage)

    def limits(self) -> list[str]:
        beside = "So they cannot list the folders above a closed path, such as ~, nor add a file directly to one."
        return [self.cause, beside, *_limits_of_kernel(landlock.TRUNCATE_SINCE, landlock.SIGNALS_SINCE)]


def best() -> Method:
    if sys.platform == "darwin":
        return _tried(Seatbelt())
    if sys.platform != "linux":
        raise Unavailable("Only Linux and macOS can confine a command.")
    try:
        landlock.version()
    except OSError as error:
        forbidden = f"The system forbids Landlock ({error.strerror}), as an old container runtime does."
        raise Unavailable(_NO_LANDLOCK.get(error.errno or 0, forbidden)) from None
    try:
        return _tried(CoveredLandlock())
    except Unavailable as error:
        return _tried(PlainLandlock(str(error)))


def _restrict(fence: Fence, passage: Passage | None) -> None:
    landlock.enter(fence, closes_sockets=bool(passage), ports=passage.ports if passage else None)
    if passage:
        seccomp.enter(only_tcp=passage.ports is not None, tie=passage.tie)


def _limits_of_kernel(*needed: int) -> list[str]:
    return [_OLD_LANDLOCK[version] for version in needed if landlock.version() < version]


def _tried(method: Method) -> Method:
    """A shell must start under it, and fail to read a closed file."""
    with spare_folder() as spare:
        (file := spare.with_name("closed")).write_text("open\n")
        (fence := Fence()).close(file)
        script = '{ read -r line < "$0"; } 2>/dev/null; test -z "$line" || ! echo a closed file could be read >&2'
        trial(method.name, method.prepare(fence, spare), ["/bin/sh", "-c", script, str(file)], spare)
    return method


@contextmanager
def spare_folder() -> Iterator[Path]:
    """For a trial. The folder above it is the trial's too."""
    with tempfile.TemporaryDirectory(prefix="letterlock-") as name:
        (spare := Path(name).resolve() / "spare").mkdir()
        yield spare


def trial(name: str, prepared: Prepared, words: Sequence[str], spare: Path, bridge: Bridge | None = None) -> None:
    """The program must succeed, or else say why not."""
    prefix, enter = prepared
    with watcher.lifeline() as (line, _):
        try:
            ended = subprocess.run(
                [*prefix, *words],
                env={},
                cwd=os.sep,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=TRIAL_SECONDS,
                preexec_fn=partial(watcher.stand_by, line, enter, spare.parent, bridge),
            )
        except (OSError, subprocess.SubprocessError) as error:
            raise Unavailable(f"A trial of {name} failed: {error}.") from None
    if ended.returncode:
        said = ended.stderr.decode(errors="replace").strip().removeprefix(watcher.CANNOT_CONFINE).rstrip(".")
        raise Unavailable(f"A trial of {name} failed: {said or f'it ended with status {ended.returncode}'}.")
