"""Run one program in its cell, with bounds on its time and its output."""

import asyncio
import os
import re
import signal
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from letterlock.runner import stdout
from letterlock_client.models import RunOutcome
from letterlock_client.redaction import storable
from letterlock_ops.confinement import Cell, watcher

HEAD_BYTES = 32 * 1024
TAIL_BYTES = 192 * 1024
MOST_OUTPUT_BYTES = 64 * 2**20
TERM_SECONDS = 2.0
"""Between SIGTERM and SIGKILL."""
HURRIED_TERM_SECONDS = 1.2
"""The same once the task is no longer ours, so that a stop, which may be heard 0.5 s late, takes two at most."""
DRAIN_SECONDS = 0.5
CUT = re.compile(r"^\[\d+ bytes left out\]$", re.MULTILINE)


class Output:
    """The start and the end of a stream."""

    def __init__(self) -> None:
        self.size = 0
        self._kept = bytearray()

    def add(self, data: bytes) -> None:
        self.size += len(data)
        self._kept += data
        del self._kept[HEAD_BYTES:-TAIL_BYTES]

    @property
    def is_cut(self) -> bool:
        return self.size > len(self._kept)

    def __str__(self) -> str:
        kept = bytes(self._kept)
        if self.is_cut:
            # Whole lines only, so that no half of a secret is left at a cut.
            head, tail = kept[:HEAD_BYTES].rpartition(b"\n")[0], kept[HEAD_BYTES:].partition(b"\n")[2]
            kept = b"%b\n[%d bytes left out]\n%b" % (head, self.size - len(head) - len(tail), tail)
        return storable(kept.decode(errors="replace"))


@dataclass
class Child(asyncio.SubprocessProtocol, asyncio.Protocol):
    """Its output can be read at any time, even after `run` was cancelled."""

    command: Sequence[str]
    environment: Mapping[str, str]
    cell: Cell
    folder: Path | None = None
    is_leaving: Callable[[], bool] = lambda: False
    """Whether the runner itself is stopping. Any other cancellation means that the task was taken away."""

    def __post_init__(self) -> None:
        self.stdout, self.stderr = Output(), Output()
        self.outcome: RunOutcome = "stopped"
        self.exit_status: int | None = None
        self._over, self._exited, self._drained = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._open = 2  # The process with its standard error, and its standard output.

    async def run(self, stdin: str, seconds: float) -> None:
        """However this ends, nothing is left of the processes that it started."""
        loop = asyncio.get_running_loop()
        reading, writing = os.pipe()  # Our own, so that its identity is known before the program starts.
        own = {stdout.VARIABLE: stdout.identity(writing), "TMPDIR": str(self.cell.temporary)}
        with (
            ExitStack() as stack,
            os.fdopen(writing, "wb") as output,
            # A file, unlike a pipe, cannot fill up before a program that never reads it.
            tempfile.TemporaryFile(dir=self.cell.temporary) as prompt,
        ):
            stack.callback((await loop.connect_read_pipe(lambda: self, os.fdopen(reading, "rb")))[0].close)
            prompt.write(stdin.encode())
            prompt.seek(0)
            try:
                transport, _ = await loop.subprocess_exec(
                    lambda: self,
                    *self.cell.prefix,
                    *self.command,
                    stdin=prompt,
                    stdout=output,
                    env={**own, **self.environment, **self.cell.variables},
                    cwd=self.folder,
                    start_new_session=True,
                    preexec_fn=self.cell.enter,
                )
            except OSError as error:
                self.outcome = "failed"
                self.stderr.add(f"Cannot start it: {error.strerror}.".encode())
                return
            output.close()
            await self._watch(transport, seconds)

    async def _watch(self, transport: asyncio.SubprocessTransport, seconds: float) -> None:
        try:
            if not await _within(seconds, self._over):
                self.outcome = "timed_out"
            elif self._is_flooding:
                self.outcome = "flooded"
            else:
                self.outcome = "succeeded" if transport.get_returncode() == 0 else "failed"
        finally:
            await self._end(transport)

    def data_received(self, data: bytes) -> None:
        self.pipe_data_received(1, data)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        (self.stdout if fd == 1 else self.stderr).add(data)
        if self._is_flooding:
            self._over.set()

    def process_exited(self) -> None:
        self._over.set()
        self._exited.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self._open -= 1
        if not self._open:
            self._drained.set()

    @property
    def _is_flooding(self) -> bool:
        return self.stdout.size + self.stderr.size > MOST_OUTPUT_BYTES

    async def _end(self, transport: asyncio.SubprocessTransport) -> None:
        try:
            if not self._is_flooding and not self._exited.is_set():
                with suppress(ProcessLookupError):
                    os.kill(transport.get_pid(), signal.SIGTERM)
                is_hurried = self.outcome == "stopped" and not self.is_leaving()
                await _within(HURRIED_TERM_SECONDS if is_hurried else TERM_SECONDS, self._exited)
        finally:
            self.cell.end()
            # Closing the transport kills the watcher, so that waits for it even if we are cancelled again.
            await asyncio.shield(self._close(transport))

    async def _close(self, transport: asyncio.SubprocessTransport) -> None:
        await _within(watcher.KILL_SECONDS + DRAIN_SECONDS, self._exited)
        await _within(DRAIN_SECONDS, self._drained)  # Another user's process may hold the pipes for ever.
        self.exit_status = transport.get_returncode()
        transport.close()


async def _within(seconds: float, event: asyncio.Event) -> bool:
    with suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), seconds)
    return event.is_set()
