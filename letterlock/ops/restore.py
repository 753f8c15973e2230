"""Make a hub from a backup, in a home that has none, such that it repeats no send.

Whatever can be refused is refused before anything is made. The database then appears whole, with the rules of a
restore applied, or not at all: on SQLite it gets its name last, and on PostgreSQL it is one transaction.
"""

import math
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy as sa

from hub import ledger, restores, vault
from hub.errors import CannotStart
from hub.store import Clock
from hub.vault import Vault
from letterlock.ops import backup_file, database, direct, disk, home, key_ring, reading, rows, verify
from letterlock.ops.backup_file import Manifest
from letterlock.ops.move import begin_search
from letterlock.ops.move_mark import Mark
from letterlock.ops.rows import Stage
from letterlock.settings import Settings
from outbox import restoring


@dataclass(frozen=True)
class Restored:
    database: str
    made_at: float
    restored_at: float
    messages: int
    unknown: int
    held: int
    gaps: dict[str, str]
    """What cannot be fetched again, by workspace and channel."""
    head: str | None
    faults: list[verify.Fault]
    """Which the hub had when the backup was made."""


def restore(settings: Settings, path: Path, stage: Stage, clock: Clock | None = None) -> Restored:
    url = database.url_of(settings)
    _refuse_a_hub(settings, url)  # First, so that nobody is told to put another key in a home that is in use.
    with disk.explained(f"read {path}"):
        manifest = _examine(path, stage, into_sqlite=url.drivername == "sqlite")
    keys = _keys(settings, path, manifest)
    filled = _in_sqlite if url.drivername == "sqlite" else _in_postgresql
    with home.sole_server(settings):
        _refuse_a_hub(settings, url)
        with filled(url, path, manifest, stage) as target:
            if database.is_behind(manifest.revision):
                database.upgrade(target)
            now, began = clock() if clock else reading.transaction(target).now, time.monotonic()
            # Providers give whole seconds. So the line is at one, and this returns only once it has passed.
            restored = _apply_rules(target, keys, manifest, math.ceil(now), stage)
        begin_search(settings)
    time.sleep(max(0, restored.restored_at - now - (time.monotonic() - began)))
    return restored


def _examine(path: Path, stage: Stage, *, into_sqlite: bool) -> Manifest:
    manifest = backup_file.manifest_of(path)
    if (manifest.oldest_reader if into_sqlite else manifest.revision) not in database.REVISIONS:
        raise CannotStart(
            f"{path} was made by Letterlock {manifest.version[:40]}, and this one is too old to restore it. "
            "Install that version or a later one."
        )
    backup_file.check(path, manifest, stage, "Checking")
    return manifest


def _keys(settings: Settings, path: Path, manifest: Manifest) -> Vault:
    key_file = settings.home / key_ring.KEY_FILE
    cure = f"Put the key that was in use when it was made in {key_file}, or in {key_ring.VARIABLE}."
    if not (settings.vault_key or os.path.lexists(key_file)):
        raise CannotStart(f"A backup does not hold its vault key. {cure}")
    with direct.connect(direct.url_of(path, frozen=True)) as source:
        if not vault.has_key(tx := direct.transaction(source)):
            raise backup_file.altered(path)
        try:
            keys = vault.unlock(tx, key_ring.ring(settings))
        except vault.WrongKey:
            raise CannotStart(
                f"The vault key in {key_ring.source(settings)} does not open {path}. {cure} "
                f"A rotation leaves earlier keys in {key_ring.RETIRED_FILE}."
            ) from None
    if not manifest.is_by(keys):
        raise backup_file.altered(path)
    return keys


def _refuse_a_hub(settings: Settings, url: sa.URL) -> None:
    own = settings.home / database.DATABASE_FILE
    if url.drivername == "sqlite":
        Mark(own := Path(str(url.database))).refuse_use()
    # SQLite would apply a log that it found to the restored file, and so destroy it.
    found = [name for suffix in ("", "-wal", "-journal") if os.path.lexists(name := f"{own}{suffix}")]
    if found and not Mark(own).has_moved():
        raise CannotStart(
            f"There is already a database at {found[0]}, and a restore replaces nothing. "
            "Choose a new home with --home, or move that one away."
        )
    if url.drivername != "sqlite":
        with direct.connect(url) as target:
            _refuse_tables(target)


def _refuse_tables(target: sa.Connection) -> None:
    if sa.inspect(target).get_table_names():
        raise CannotStart(
            f"The database {direct.place_of(target)} is not empty, and a restore replaces nothing. "
            "Name one that has no tables, and start no node on it until this has ended."
        )


@contextmanager
def _in_sqlite(url: sa.URL, path: Path, manifest: Manifest, stage: Stage) -> Iterator[sa.Connection]:
    final = Path(str(url.database))
    aside = Path(f"{final}{database.RESTORING_SUFFIX}")
    with disk.explained(f"write {final}"):
        try:
            disk.remove_database(aside)
            with open(aside, "xb", opener=disk.private) as copy:
                backup_file.check(path, manifest, stage, "Copying", copy=copy)
            with direct.connect(direct.url_of(aside)) as target:
                for sql in ("PRAGMA journal_mode=MEMORY", "PRAGMA application_id=0", "BEGIN"):
                    target.exec_driver_sql(sql)
                yield target
                target.commit()
            disk.sync(aside)
            os.link(aside, final)  # Unlike a rename, it replaces nothing.
        finally:
            disk.remove_database(aside)
        disk.sync(final.parent)


@contextmanager
def _in_postgresql(url: sa.URL, path: Path, manifest: Manifest, stage: Stage) -> Iterator[sa.Connection]:
    with direct.connect(direct.url_of(path, frozen=True)) as source, direct.connect(url) as target:
        database.hold_schema(target)  # Every start waits for this.
        _refuse_tables(target)
        rows.to_postgresql(source, target, manifest.revision, stage)
        yield target
        target.commit()


def _apply_rules(target: sa.Connection, keys: Vault, manifest: Manifest, now: float, stage: Stage) -> Restored:
    advance, tx = stage("Verifying", 2), direct.transaction(target, float(now))
    ledger.skip_ahead(tx, keys)
    gaps = restores.begin(tx, manifest.made_at)
    left = restoring.doubt_unsent(tx)
    while ledger.seal(tx, keys):
        pass
    advance(1)
    report = verify.verify(tx, keys)
    advance(1)
    messages = target.exec_driver_sql("SELECT count(*) FROM messages").scalar_one()
    place = direct.place_of(target).removesuffix(database.RESTORING_SUFFIX)
    return Restored(
        place, manifest.made_at, tx.now, messages, left["unknown"], left["held"], gaps, report.head, report.faults
    )
