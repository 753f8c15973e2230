"""The process between the runner and a program. It ends all that the program started, even if the runner is killed.

It is a fork of the runner, and so loads no file that an earlier command could have changed. It stays outside the
confinement, and to the runner it stands for the program: it takes its SIGTERM, and ends with its exit status.
"""

import ctypes
import os
import resource
import selectors
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn

from letterlock_ops.confinement import kernel, tripwires
from letterlock_ops.confinement.bridge import Bridge

CANNOT_CONFINE = "Cannot confine it: "
NOT_STARTED = 126
GRACE_SECONDS = 0.1
"""Between SIGTERM and SIGKILL once the runner has died, so that git can remove its locks."""
KILL_SECONDS = 3.0
"""After that it gives up on a process that is stuck in the kernel."""
_LOOK_SECONDS = 0.01
_TITLE = b"watcher"
_IS_LINUX = sys.platform == "linux"


@contextmanager
def lifeline() -> Iterator[tuple[int, Callable[[], None]]]:
    """The watcher's end of a pipe, and what closes ours. The runner's death closes it too."""
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb"), os.fdopen(writing, "wb") as ours:
        yield reading, ours.close


def stand_by(line: int, confine: Callable[[], None] | None, temporary: Path, bridge: Bridge | None = None) -> None:
    """A `preexec_fn`. It returns only in a new child, which goes on to become the program.

    If the line is cut, the runner may be dead, so the watcher removes `temporary` in its place.
    """
    signal.set_wakeup_fd(-1)
    if _IS_LINUX:
        kernel.prctl(kernel.PR_SET_CHILD_SUBREAPER, 1)  # Orphans become ours, so none can slip away.
    if program := os.fork():
        try:
            _Watcher(program, line, bridge).watch(temporary)
        finally:
            os._exit(NOT_STARTED)
    try:
        os.setsid()
        if confine:
            confine()
        if _IS_LINUX:
            kernel.prctl(kernel.PR_SET_PDEATHSIG, signal.SIGKILL)
    except OSError as error:
        os.write(2, os.fsencode(f"{CANNOT_CONFINE}{error.strerror}{f' ({error.filename})' * bool(error.filename)}."))
        os._exit(NOT_STARTED)


class _Watcher:
    def __init__(self, program: int, line: int, bridge: Bridge | None) -> None:
        self._program, self._line, self._bridge = program, line, bridge
        self._status: int | None = None
        self._groups = {program}
        self._woken, waking = os.pipe()
        os.set_blocking(waking, False)
        signal.set_wakeup_fd(waking)
        for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda *_: None)
        if _IS_LINUX:
            _retitle()
        nothing = os.open(os.devnull, os.O_RDWR)
        for stream in range(3):
            os.dup2(nothing, stream)
        for descriptor in map(int, os.listdir("/proc/self/fd" if _IS_LINUX else "/dev/fd")):  # noqa: PTH208
            if descriptor not in (0, 1, 2, line, self._woken, waking, bridge and bridge.fileno()):
                with suppress(OSError):
                    os.close(descriptor)
        if bridge:
            bridge.start()

    def watch(self, temporary: Path) -> NoReturn:
        was_told = is_cut = False
        wires = tripwires.Tripwires(self._program)
        waiting = selectors.DefaultSelector()
        for descriptor in (self._woken, self._line):
            waiting.register(descriptor, selectors.EVENT_READ)
        while self._reap() and self._status is None:
            if _IS_LINUX:
                wires.renew()
            ready = [key.fd for key, _ in waiting.select(tripwires.LOOK_SECONDS if _IS_LINUX else None)]
            if is_cut := self._line in ready:
                break
            if ready and signal.SIGTERM in os.read(self._woken, 256):
                was_told = self._send(signal.SIGTERM)
        if self._reap() or not _IS_LINUX:
            if not was_told and self._send(signal.SIGTERM):
                self._wait(GRACE_SECONDS, lambda: True)
            self._send(signal.SIGKILL)
            self._wait(KILL_SECONDS, lambda: self._send(signal.SIGKILL))
        if is_cut:
            shutil.rmtree(temporary, ignore_errors=True)
        elif self._bridge:
            self._bridge.drain()
        self._exit()

    def _wait(self, seconds: float, goes_on: Callable[[], bool]) -> None:
        until = time.monotonic() + seconds
        while self._reap() and time.monotonic() < until and goes_on():
            time.sleep(_LOOK_SECONDS)

    def _reap(self) -> bool:
        """Return whether a child is left."""
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self._program:
                    self._status = os.waitstatus_to_exitcode(ended[1])
            return True
        return False

    def _send(self, number: int) -> bool:
        """Return whether any process got it. A whole group is signalled at once, so that it cannot outrun us."""
        below = _groups_below(os.getpid())
        self._groups = (below if _IS_LINUX else self._groups | below) - {os.getpgrp()}
        has_reached = False
        for group in self._groups:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(group, number)
                has_reached = True
        return has_reached

    def _exit(self) -> NoReturn:
        if (status := -signal.SIGKILL if self._status is None else self._status) < 0:
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core of ours would hold the agent's token.
            if _IS_LINUX:
                kernel.prctl(kernel.PR_SET_DUMPABLE, 0)
            with suppress(OSError):
                signal.signal(-status, signal.SIG_DFL)
            os.kill(os.getpid(), -status)
        os._exit(status % 256)


def _groups_below(ancestor: int) -> set[int]:
    children: dict[int, list[tuple[int, int]]] = {}
    for pid, parent, group in _processes():
        children.setdefault(parent, []).append((pid, group))
    found = children.pop(ancestor, [])
    for pid, _ in found:
        found += children.pop(pid, [])
    return {group for _, group in found}


def _processes() -> Iterator[tuple[int, ...]]:
    """Each with its parent and its group."""
    if not _IS_LINUX:
        with suppress(OSError, subprocess.SubprocessError):
            table = subprocess.check_output(["/bin/ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "pgid="], timeout=1)
            yield from (tuple(map(int, line.split())) for line in table.splitlines())
        return
    for name in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
        with suppress(OSError, ValueError):
            parent, group = map(int, _fields(name)[1:3])
            yield int(name), parent, group


def _fields(process: str) -> list[bytes]:
    """From the third on. The name before them may hold anything."""
    return Path("/proc", process, "stat").read_bytes().rpartition(b")")[2].split()


def _retitle() -> None:
    """Or whoever kills the runner by its name would kill us with it."""
    kernel.prctl(kernel.PR_SET_NAME, _TITLE)
    with suppress(OSError, ValueError):
        start, end = map(int, _fields("self")[45:47])
        if start and end - start > len(_TITLE):
            ctypes.memmove(start, _TITLE.ljust(end - start, b"\0"), end - start)
