"""Write one file that holds the whole hub but its vault key, and prove it by reading it back.

The file gets its name last, so whatever has that name is whole.
"""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import sqlalchemy as sa

from hub.errors import CannotStart
from hub.vault import Vault
from letterlock.ops import backup_file, database, direct, disk, home, key_ring, snapshot, verify
from letterlock.ops.backup_file import Manifest
from letterlock.ops.rows import Stage
from letterlock.settings import Settings


@dataclass(frozen=True)
class Backup:
    path: str
    size: int
    made_at: float
    messages: int
    head: str | None
    faults: list[verify.Fault]
    """Of the hub, which the backup has kept as they are."""
    has_every_column: bool


def backup(settings: Settings, path: Path, stage: Stage, *, replace: bool = False) -> Backup:
    path = path.absolute()
    snapshot.check(settings)
    _refuse_the_hubs_names(settings, path)
    with disk.explained(f"write {path}"), _draft(path) as draft:
        _refuse_to_overwrite(path, replace=replace)
        made_at = time.time()
        has_every_column = snapshot.take(settings, draft, stage)
        with direct.connect(direct.url_of(draft)) as copy:
            copy.exec_driver_sql(f"PRAGMA application_id = {database.BACKUP_ID}")
            copy.exec_driver_sql("BEGIN")
            keys = home.open_vault(direct.transaction(copy), settings)
            schema = (str(database.revision_of(copy)), str(database.oldest_reader(copy)))
            messages = copy.scalar(sa.text("SELECT count(*) FROM messages"))
            report = _examine(copy, keys, stage)
        size = draft.stat().st_size
        sha256 = backup_file.checksum(draft, size, stage, "Sealing")
        backup_file.finish(draft, Manifest(version("letterlock"), *schema, made_at, size, sha256).marked(keys))
        backup_file.check(draft, backup_file.manifest_of(draft), stage, "Reading back")
        draft.replace(path)
        disk.sync(path.parent)
        return Backup(str(path), path.stat().st_size, made_at, messages, report.head, report.faults, has_every_column)


def _examine(copy: sa.Connection, keys: Vault, stage: Stage) -> verify.Report:
    advance = stage("Verifying", 2)
    if copy.exec_driver_sql("PRAGMA integrity_check(1)").scalar() != "ok":
        raise CannotStart("The copy is not a sound database, so no backup was made. Run `letterlock doctor`.")
    advance(1)
    if database.is_behind(database.revision_of(copy)):
        database.upgrade(copy)  # The checks are written for this version's schema. It is never committed.
    report = verify.verify(direct.transaction(copy), keys)
    advance(1)
    return report


@contextmanager
def _draft(path: Path) -> Iterator[Path]:
    """It has one name, so that a backup which was killed leaves nothing that the next does not clear away."""
    draft = path.with_name(f"{path.name}.partial")
    with open(path.with_name(f"{path.name}.lock"), "a", opener=disk.private) as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise CannotStart(f"Another backup is writing {path}. Wait for it, or choose another name.") from None
        try:
            disk.remove_database(draft)
            draft.touch(mode=0o600, exist_ok=False)
            yield draft
        finally:
            disk.remove_database(draft)
            Path(lock.name).unlink(missing_ok=True)


def _refuse_the_hubs_names(settings: Settings, path: Path) -> None:
    """These come and go. SQLite would take a backup under such a name for a broken log of its own, and delete it."""
    url, wanted = database.url_of(settings), path.parent.resolve() / path.name
    own = (Path(str(url.database)) if url.drivername == "sqlite" else settings.home / database.DATABASE_FILE).resolve()
    if str(wanted).startswith(f"{own}-") or wanted == settings.home.resolve() / key_ring.RETIRED_FILE:
        raise CannotStart(f"The hub may need the name {path} for a file of its own. Choose another.")


def _refuse_to_overwrite(path: Path, *, replace: bool) -> None:
    if not os.path.lexists(path):
        return
    if path.is_dir():
        raise CannotStart(f"{path} is a folder. Name a file in it.")
    if not replace:
        raise CannotStart(f"{path} exists. Choose another name, or pass --replace.")
    try:
        if not path.is_file():
            raise CannotStart
        backup_file.manifest_of(path)
    except CannotStart:
        raise CannotStart(f"{path} is not a whole backup, so it is not replaced. Choose another name.") from None
