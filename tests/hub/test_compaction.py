"""Scrubbing leaves nothing that was deleted in a SQLite file, and changes nothing else, while others write."""

import os
import random
import shutil
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing

import pytest

from letterlock_hub.store import compaction, scrubber


@pytest.mark.parametrize(
    "pragma",
    ["secure_delete=ON", "secure_delete=OFF", "page_size=65536", "page_size=512", "auto_vacuum=INCREMENTAL"],
)
def test_nothing_deleted_is_left_and_no_cache_brings_it_back(tmp_path, pragma):
    path, chance = tmp_path / "any.db", random.Random(1)
    with closing(sqlite3.connect(path, isolation_level=None)) as database, ThreadPoolExecutor(1) as beside:
        for each in ("secure_delete=ON", pragma, "journal_mode=WAL", "synchronous=OFF"):
            database.execute(f"PRAGMA {each}")
        database.executescript("CREATE TABLE rows (id INTEGER PRIMARY KEY, words); CREATE INDEX by ON rows (words)")
        rows = {each: f"{each} " + ("stay", "gone")[each % 2] * chance.randint(2, 20) for each in range(4000)}
        database.execute("BEGIN").executemany("INSERT INTO rows VALUES (?, ?)", chance.sample([*rows.items()], 4000))
        database.executescript("DELETE FROM rows WHERE id % 2; PRAGMA wal_checkpoint(TRUNCATE)")
        database.execute("PRAGMA secure_delete=ON")
        rows = {each: words for each, words in rows.items() if each % 2 == 0}
        # Closing the file in this process would end its locks.
        assert b"gone" in subprocess.check_output(["cat", path]) or "secure" not in pragma

        scrubbing = beside.submit(compaction.scrub, path)
        while not wait([scrubbing], timeout=0.002).done:
            rows[each := 2 * chance.randrange(3000)] = "more" * chance.randint(
                1, 200 if pragma == "secure_delete=OFF" else 2000
            )
            database.execute("REPLACE INTO rows VALUES (?, ?)", (each, rows[each]))
        database.executescript("PRAGMA wal_checkpoint(TRUNCATE)")

        assert scrubbing.result() is None
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert dict(database.execute("SELECT * FROM rows")) == rows
    assert b"gone" not in path.read_bytes()


def test_a_page_that_a_write_moves_to_a_place_already_passed_is_blanked_too(tmp_path):
    """To keep a table's pages in order, a split gives an old page the lower number of a free one."""
    path, chance = tmp_path / "any.db", random.Random(1)
    with closing(sqlite3.connect(path, 30, isolation_level=None)) as database, ThreadPoolExecutor(1) as beside:
        database.executescript(
            "PRAGMA secure_delete=OFF; PRAGMA journal_mode=WAL; PRAGMA synchronous=OFF;"
            f"CREATE TABLE freed AS SELECT zeroblob({scrubber.SLICE_BYTES // 2});"
            f"CREATE TABLE between_them AS SELECT zeroblob({3 * scrubber.SLICE_BYTES});"
            "CREATE TABLE rows (id INTEGER PRIMARY KEY, words)"
        )
        rows = [(1000 * each, "gone" * 5 if each % 40 == 39 else "stay" * 20) for each in range(20_000)]
        database.execute("BEGIN").executemany("INSERT INTO rows VALUES (?, ?)", rows)
        database.executescript("DELETE FROM rows WHERE words LIKE 'gone%'; DELETE FROM freed; PRAGMA secure_delete=ON")

        scrubbing = beside.submit(compaction.scrub, path)
        while not wait([scrubbing], timeout=0.002).done:
            database.execute("REPLACE INTO rows VALUES (?, zeroblob(1000))", [chance.randrange(20_000_000)])
        database.executescript("PRAGMA wal_checkpoint(TRUNCATE)")

        assert scrubbing.result() is None
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    assert b"gone" not in path.read_bytes()


def test_no_rewrite_is_begun_that_would_fill_the_disk(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "any.db", isolation_level=None)) as database:
        database.executescript("PRAGMA journal_mode=WAL; CREATE TABLE rows (words); VACUUM")
    os.truncate(path, shutil.disk_usage(tmp_path).free)  # With a hole, which takes no room.
    try:
        assert compaction.scrub(path) == "no_room"
    finally:
        path.unlink()
