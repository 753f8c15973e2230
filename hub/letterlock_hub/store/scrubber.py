"""Overwrite the unused parts of a SQLite file's pages with zeros, while the file is in use.

`secure_delete` blanks a deleted row, but moving rows between pages leaves copies in the unused parts of live pages.
This blanks those, a slice of the file at a time. During a slice it holds the write lock and the log is folded in, so
nobody else writes to the file. No byte that is in use changes, so neither a reader nor a crash can notice.

It is a program of its own, since a process that closes a file loses all its locks on that file, SQLite's included.
The layout of pages is that of https://www.sqlite.org/fileformat2.html.
"""

import os
import sqlite3
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from struct import unpack_from
from typing import NoReturn

SLICE_BYTES = 4 * 2**20
HOLD_SECONDS = 0.05
PATIENCE_SECONDS = 30.0
IN_USE = 3
"""The exit status if a reader kept the log from being folded in."""

_HEADER_SIZES = {2: 12, 5: 12, 10: 8, 13: 8}
"""By the first byte of a b-tree's page. Any other page begins with a page number."""
_MOST_PAGES = 2**25
"""From here on, such a number could begin with one of those bytes."""


class _InUse(Exception):
    pass


class _File:
    def __init__(self, descriptor: int, locker: sqlite3.Connection, folder: sqlite3.Connection) -> None:
        self._descriptor, self._locker, self._folder = descriptor, locker, folder
        self._size: int = folder.execute("PRAGMA page_size").fetchone()[0]
        self._parent = os.getppid()

    def scrub(self) -> None:
        with self._alone(patience=0):
            header, count = self._page(1), self._count()
        if header[20] or any(header[52:56]) or count >= _MOST_PAGES // 2:
            # Reserved bytes or `auto_vacuum`, which no hub sets, or a file so large that it may outgrow the test.
            self._folder.execute("VACUUM")
            return
        done: set[int] = set()
        while self._blank_free_pages(done):
            pass
        step = SLICE_BYTES // self._size
        for first in range(2, count + 1, step):  # The first page has only the schema.
            self._pages(first, step)  # So that nobody waits for the disk.
            with self._alone():
                if self._count() >= _MOST_PAGES:
                    raise _InUse
                self._blank_unused(first, step)

    @contextmanager
    def _alone(self, patience: float = PATIENCE_SECONDS) -> Iterator[None]:
        give_up_at = time.monotonic() + patience
        while True:
            self._is_folded_in()
            self._lock()
            began = time.monotonic()
            while not (is_alone := self._is_folded_in()) and time.monotonic() < began + HOLD_SECONDS:
                time.sleep(0.001)
            if is_alone:
                yield
                # A commit makes every other connection drop its cached pages, which it might otherwise write back.
                (version,) = self._locker.execute("PRAGMA user_version").fetchone()
                self._locker.execute(f"PRAGMA user_version={version}")
            self._locker.execute("COMMIT")
            held = time.monotonic() - began
            os.fsync(self._descriptor)
            time.sleep(0.002 + 2 * held)  # A writer that waits looks again within twice the time that it has waited.
            if is_alone:
                return
            if time.monotonic() > give_up_at + 4 * HOLD_SECONDS:
                raise _InUse

    def _lock(self) -> None:
        """SQLite's own waiting sleeps ever longer, and would miss the gaps between a busy hub's commits."""
        give_up_at = time.monotonic() + PATIENCE_SECONDS
        while os.getppid() == self._parent and time.monotonic() < give_up_at:
            try:
                self._locker.execute("BEGIN IMMEDIATE")
                return
            except sqlite3.OperationalError as error:
                if not error.sqlite_errorname.startswith("SQLITE_BUSY"):
                    raise
                time.sleep(0.0005)
        raise _InUse

    def _is_folded_in(self) -> bool:
        is_busy, logged, folded = self._folder.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
        return not is_busy and logged == folded

    def _blank_unused(self, first: int, count: int) -> None:
        stored = self._pages(first, count)
        for start in range(0, len(stored), self._size):
            if stored[start] in _HEADER_SIZES:
                page = stored[start : start + self._size]
                if (clean := _without_unused(page)) != page:
                    self._write(first + start // self._size, clean)

    def _blank_free_pages(self, done: set[int]) -> bool:
        """Those of one trunk that is not `done`. Only a connection without `secure_delete` leaves anything in them."""
        with self._alone():
            (trunk,) = unpack_from(">I", self._page(1), 32)
            for _ in range(self._count()):
                if trunk not in done:
                    break
                (trunk,) = unpack_from(">I", os.pread(self._descriptor, 4, (trunk - 1) * self._size))
            if is_new := trunk != 0 and trunk not in done:
                done.add(trunk)
                (count,) = unpack_from(">I", page := self._page(trunk), 4)
                used = {trunk: page[: 8 + 4 * count]} | dict.fromkeys(unpack_from(f">{count}I", page, 8), b"")
                for number, kept in used.items():
                    if self._page(number) not in (b"", clean := kept.ljust(self._size, b"\0")):
                        self._write(number, clean)
        return is_new

    def _count(self) -> int:
        return os.fstat(self._descriptor).st_size // self._size

    def _page(self, number: int) -> bytes:
        return self._pages(number, 1)

    def _pages(self, first: int, count: int) -> bytes:
        return os.pread(self._descriptor, count * self._size, (first - 1) * self._size)

    def _write(self, number: int, page: bytes) -> None:
        if os.pwrite(self._descriptor, page, (number - 1) * self._size) != self._size:
            raise OSError("a page was not written whole")


def _without_unused(page: bytes) -> bytes:
    """Blank the gap between the pointers and the cells, and each free block. A page that makes no sense stays."""
    block, cells, content = unpack_from(">HHH", page, 1)
    gap, end, clean = _HEADER_SIZES[page[0]] + 2 * cells, content or 2**16, bytearray(page)
    if not gap <= end <= len(page):
        return page
    clean[gap:end] = bytes(end - gap)
    while block:
        if not end <= block <= len(page) - 4:
            return page
        following, size = unpack_from(">HH", page, block)
        if size < 4 or (end := block + size) > len(page):
            return page
        clean[block + 4 : end], block = bytes(size - 4), following
    return bytes(clean)


def main(path: str, uri: str) -> NoReturn:
    """It closes nothing. A connection that took itself for the last one would delete the log as it closed."""
    locker, folder = (sqlite3.connect(uri, PATIENCE_SECONDS, isolation_level=None, uri=True) for _ in range(2))
    folder.execute("PRAGMA synchronous=FULL")
    for pragma in ("synchronous=NORMAL", "wal_autocheckpoint=0", "busy_timeout=0"):
        locker.execute(f"PRAGMA {pragma}")
    try:
        _File(os.open(path, os.O_RDWR), locker, folder).scrub()
    except _InUse:
        os._exit(IN_USE)
    except Exception as problem:
        os.write(2, str(problem).encode())
        os._exit(1)
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
