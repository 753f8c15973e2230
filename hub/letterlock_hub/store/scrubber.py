"""Overwrite the unused parts of a SQLite file's pages with zeros, while the file is in use.

`secure_delete` blanks a deleted row, but moving rows between pages leaves copies in the unused parts of live pages.
This blanks those, a slice of the file at a time. During a slice it holds the write lock and the log is folded in, so
nobody else writes to the file. No byte that is in use changes, so neither a reader nor a crash can notice.

A write between two slices may take a page, with its unused parts, to a place that has been passed, or bring it back
from a cache. So each slice also takes in the pages that were logged since the last.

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
NO_ROOM = 4
SPARE_BYTES = 64 * 2**20

_HEADER_SIZES = {2: 12, 5: 12, 10: 8, 13: 8}
"""By the first byte of a b-tree's page. Any other page begins with a page number."""
_MOST_PAGES = 2**25
"""From here on, such a number could begin with one of those bytes."""
_OPEN: list[sqlite3.Connection] = []
"""None is ever closed. One that took itself for the last would delete the log as it closed."""


class _InUse(Exception):
    pass


class _NoRoom(Exception):
    pass


class _File:
    def __init__(self, path: str, uri: str) -> None:
        self._descriptor, self._parent = os.open(path, os.O_RDWR), os.getppid()
        self._locker = _connect(uri, "synchronous=NORMAL", "wal_autocheckpoint=0", "busy_timeout=0")
        self._folder = _connect(uri, "synchronous=FULL", "secure_delete=ON")
        self._watcher = _connect(uri)
        self._log = os.open(f"{os.path.realpath(path)}-wal", os.O_RDONLY)
        if not os.path.sameopenfile(self._descriptor, os.open(path, os.O_RDONLY)):
            raise _InUse  # It has just been replaced, so the locks may be another file's.
        self._size: int = self._folder.execute("PRAGMA page_size").fetchone()[0]
        self._logged: set[int] = set()
        self._directory = os.path.dirname(os.path.realpath(path))  # noqa: PTH120  pathlib is slow to load.

    def scrub(self) -> None:
        with self._alone(patience=0):
            header, count = self._page(1), self._count()
        if header[20] or any(header[52:56]) or count >= _MOST_PAGES // 2 or not is_vouched_for(self._folder):
            # Reserved bytes or `auto_vacuum`, which no hub sets, or a file that may outgrow `_MOST_PAGES`.
            self._rewrite()
            return
        done: set[int] = set()
        while self._blank_free_pages(done):
            pass
        with self._alone(watch=True):
            count = self._count()
        step = SLICE_BYTES // self._size
        for first in range(2, count + 1, step):  # The first page has only the schema.
            self._pages(first, step)  # So that nobody waits for the disk.
            with self._alone(watch=True):
                if self._count() >= _MOST_PAGES:
                    raise _InUse
                self._blank_unused(first, step)
                while self._logged:
                    self._blank_unused(self._logged.pop(), 1)
                if first + step > count:
                    self._drop_caches()

    def _rewrite(self) -> None:
        """It takes a temporary copy, and a second one in the log. The default folder for that may be small."""
        disk = os.statvfs(self._directory)
        if disk.f_bavail * disk.f_frsize < 2 * self._count() * self._size + SPARE_BYTES:
            raise _NoRoom
        quoted = self._directory.replace("'", "''")
        self._folder.executescript(f"PRAGMA temp_store=FILE; PRAGMA temp_store_directory='{quoted}'; VACUUM")
        vouch_for(self._folder)

    @contextmanager
    def _alone(self, patience: float = PATIENCE_SECONDS, *, watch: bool = False) -> Iterator[None]:
        """With `watch`, the log keeps all that is written until the next call: a reader stops it from starting over."""
        give_up_at = time.monotonic() + patience
        while True:
            self._is_folded_in()
            self._lock()
            began = time.monotonic()
            if self._watcher.in_transaction:
                self._logged.update(self._pages_in_the_log())
                self._watcher.rollback()
            while not (is_alone := self._is_folded_in()) and time.monotonic() < began + HOLD_SECONDS:
                time.sleep(0.001)
            if is_alone:
                yield
            if watch:
                self._watcher.execute("BEGIN").execute("PRAGMA user_version").fetchall()
            self._locker.execute("COMMIT")
            held = time.monotonic() - began
            os.fsync(self._descriptor)
            # A writer that waits looks again within twice the time that it has waited, and within 0.1 s.
            time.sleep(0.002 + min(2 * held, 0.11))
            if is_alone:
                return
            if time.monotonic() > give_up_at + 4 * HOLD_SECONDS:
                raise _InUse

    def _drop_caches(self) -> None:
        """A commit makes every other connection drop its cached pages, which it might otherwise write back."""
        (version,) = self._locker.execute("PRAGMA user_version").fetchone()
        self._locker.execute(f"PRAGMA user_version={version}")

    def _pages_in_the_log(self) -> Iterator[int]:
        salt, at = os.pread(self._log, 8, 16), 32
        while len(frame := os.pread(self._log, 16, at)) == 16 and frame[8:] == salt:
            yield int.from_bytes(frame[:4])
            at += 24 + self._size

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
                        self._drop_caches()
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


def is_vouched_for(database: sqlite3.Connection) -> bool:
    """Whether nobody else has rewritten the file, as the erasures and backups of 0.1.0 did.

    `VACUUM` without `secure_delete` leaves old text behind the ends of long rows, where no slice can find it. It also
    raises the schema's version, which is otherwise the number of things created, or the one that was vouched for.
    """
    created = "SELECT count(*) FROM sqlite_master WHERE sql IS NOT NULL"
    query = f"SELECT schema_version IN (user_version, ({created})) FROM pragma_schema_version, pragma_user_version"
    return bool(database.execute(query).fetchall()[0][0])


def vouch_for(database: sqlite3.Connection) -> None:
    ((version,),) = database.execute("PRAGMA schema_version").fetchall()
    database.execute(f"PRAGMA user_version={version}")


def _connect(uri: str, *pragmas: str) -> sqlite3.Connection:
    _OPEN.append(connection := sqlite3.connect(uri, PATIENCE_SECONDS, isolation_level=None, uri=True))
    for pragma in ("user_version", *pragmas):  # The first read opens the log.
        connection.execute(f"PRAGMA {pragma}").fetchall()
    return connection


def main(path: str, uri: str) -> NoReturn:
    try:
        _File(path, uri).scrub()
    except _InUse:
        os._exit(IN_USE)
    except _NoRoom:
        os._exit(NO_ROOM)
    except Exception as problem:
        os.write(2, str(problem).encode())
        os._exit(1)
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
