"""The home directory: the database, the vault key and the lock, readable by their owner only."""

import os
import re
import socket
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import IO

from letterlock_client.models import Issued
from letterlock_hub import backfill, ledger, rotation, vault
from letterlock_hub.errors import CannotStart
from letterlock_hub.identity import workspaces
from letterlock_hub.ids import new_id
from letterlock_hub.store import Clock, Transaction
from letterlock_ops import copies, database, direct, disk, key_source, move_mark, own_secrets, releases
from letterlock_ops.settings import Settings
from letterlock_service.runtime.hub import Hub

LOCK_FILE = "serve.lock"
UP_FILE = "up.json"
_DATABASE_FILES = [
    database.DATABASE_FILE + index + suffix
    for index in ("", database.SEARCH_SUFFIX)
    for suffix in ("", "-wal", "-shm", "-journal", database.RESTORING_SUFFIX, *move_mark.SUFFIXES)
]
OUR_FILES = {key_source.KEY_FILE, LOCK_FILE, UP_FILE, key_source.DRAFT_FILE, key_source.RETIRED_FILE, *_DATABASE_FILES}
_OF_A_NODE = re.compile(r"serve-\d+\.lock|worker\.pulse")


def open_hub(settings: Settings, clock: Clock | None = None) -> tuple[Hub, Issued | None]:
    """Open the hub, making what is missing. Return the first owner too, if it was made just now."""
    with database.starting(settings):
        hub = unlock(settings, clock)
        try:
            return hub, hub.store.submit_write(first_owner).result()
        except BaseException:
            hub.store.close()
            raise


def unlock(settings: Settings, clock: Clock | None = None) -> Hub:
    """Open the hub, making all that is missing but its first owner."""
    _make(settings.home)
    store = database.open_store(settings, clock)
    try:
        keys = store.submit_write(lambda tx: open_vault(tx, settings)).result()
        backfill.begin(store, keys)
        redis_url = settings.redis_url.get_secret_value() if settings.redis_url else None
        hub = Hub(store, keys, database.search_index(settings, store), redis_url=redis_url)
        hub.node.seconds, hub.stop.seconds = settings.node_seconds, settings.stop_seconds
        hub.node.home, hub.public_url = copies.Home(settings, store), str(settings.public_url or "").rstrip("/")
        return hub
    except BaseException:
        store.close()
        raise


@contextmanager
def open_existing(settings: Settings) -> Iterator[Hub]:
    """Open a hub that has its first owner. A mistyped home must not pass for an empty one."""
    if (path := database.file_of(settings)) and not os.path.exists(path):  # noqa: PTH110
        raise database.not_set_up(settings)
    with database.starting(settings), closing((hub := unlock(settings)).store):
        if not hub.store.submit_read(workspaces.live_ids).result():
            raise database.not_set_up(settings)
        yield hub


def has_database(settings: Settings) -> bool:
    """It makes nothing."""
    if path := database.file_of(settings):
        return os.path.exists(path)  # noqa: PTH110
    with direct.inspecting(settings) as connection:
        return database.revision_of(connection) is not None


def require_hub(settings: Settings) -> None:
    """Refuse a wrong place or a wrong key, before opening the hub makes or migrates anything."""
    with direct.inspecting(settings) as connection:
        if database.revision_of(connection) is None or not vault.has_key(tx := direct.timed_transaction(connection)):
            raise database.not_set_up(settings)
        open_vault(tx, settings)


def first_owner(tx: Transaction) -> Issued | None:
    """Its token can be shown only now, so this comes after whatever may fail."""
    tx.exclude_others("first start")
    return workspaces.initialise(tx)


@contextmanager
def sole_server(settings: Settings, cure: str = "Stop it, or choose another home with --home.") -> Iterator[str]:
    """Yield this process's name as a node. On SQLite, be the only one of its home and its database.

    Holding a name's lock proves that whoever ran under that name before is dead.
    """
    _make(settings.home)
    with ExitStack() as stack:
        if (path := database.file_of(settings)) is None:
            names = (LOCK_FILE if number == 1 else f"serve-{number}.lock" for number in count(1))
            own = next(filter(None, (_locked(stack, settings.home / name) for name in names)))
            yield _name_in(own, settings.home, _place_of(own))
            return
        if settings.redis_url:
            raise CannotStart(
                "Several nodes need PostgreSQL. Set LETTERLOCK_DATABASE_URL, or unset LETTERLOCK_REDIS_URL."
            )
        if (lock := _locked(stack, settings.home / LOCK_FILE)) is None:
            raise CannotStart(f"A `letterlock serve` is already using {settings.home}. {cure}")
        file = path.resolve()
        beside = file.with_name(LOCK_FILE if file.name == database.DATABASE_FILE else f"{file.name}.lock")
        if beside != (settings.home / LOCK_FILE).resolve() and file.parent.is_dir() and not _locked(stack, beside):
            raise CannotStart(f"A `letterlock serve` is already using {file}. Stop it: only PostgreSQL can be shared.")
        yield _name_in(lock, settings.home)


def _locked(stack: ExitStack, path: Path) -> IO[str] | None:
    with _writing(path.parent):
        lock = stack.enter_context(open(path, "a+", opener=disk.private))  # noqa: SIM115
    return lock if disk.try_lock(lock) else None


def _place_of(lock: IO[str]) -> str:
    """A lock proves something only of this very file under this very kernel, so a copied home takes a new name."""
    file, boot = os.fstat(lock.fileno()), Path("/proc/sys/kernel/random/boot_id")
    return f"{boot.read_text().strip() if boot.exists() else socket.gethostname()}:{file.st_dev}:{file.st_ino}"


def _name_in(lock: IO[str], home: Path, place: str = "") -> str:
    lock.seek(0)
    node, _, named_at = lock.read().partition("\n")
    if not node or named_at != place:
        with _writing(home):
            lock.truncate(0)
            lock.write(f"{(node := new_id('nod'))}\n{place}")
            lock.flush()
            os.fsync(lock.fileno())
    return node


def open_vault(tx: Transaction, settings: Settings) -> vault.Vault:
    """It writes only for a database that has no key yet."""
    tx.exclude_others("first start")
    vault.lock(tx)  # Or a rotation could end between reading the key and trying it.
    is_new, key_file = not vault.has_key(tx), settings.home / key_source.KEY_FILE
    with _writing(settings.home):
        if is_new and not settings.vault_key and not key_file.exists():
            key_source.write(key_file, [vault.parse_key(vault.new_key())])
    try:
        keys = vault.unlock(tx, ring := key_source.vault_keys(settings))
    except vault.WrongKey:
        fault = "is not the one that this database uses"
        if rotation.retired(tx).keys() & ring.refresh():
            fault = "was retired by `letterlock key rotate`"
        raise CannotStart(
            f"The vault key in {key_source.source(settings)} {fault}. "
            f"Put the key in use in {key_source.VARIABLE} or in "
            f"{key_file}. A backup needs the key of its time, which a rotation leaves in {key_source.RETIRED_FILE}."
        ) from None
    if is_new:
        ledger.begin(tx, keys)
    return replace(keys, settings=own_secrets.of(settings))


def _make(home: Path) -> None:
    with _writing(home):
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        names = {path.name for path in home.iterdir()}
    # A restored home has lost its modes. One that holds other files too, such as /tmp, is not ours to close.
    ours = {name for name in names if name in OUR_FILES or _OF_A_NODE.fullmatch(name)}
    for name in ours:
        _restrict(home / name, 0o600)
    if names <= ours | {releases.FOLDER, releases.BACKUPS}:
        _restrict(home, 0o700)


def _restrict(path: Path, most: int) -> None:
    with suppress(OSError):  # A mounted secret or volume may be read-only, or another user's.
        if (mode := path.stat().st_mode & 0o777) & ~most:
            path.chmod(mode & most)


def _writing(home: Path) -> AbstractContextManager[None]:
    cure = "Make it a directory that this user can write to, or choose another with --home or LETTERLOCK_HOME."
    return disk.explained(f"write to the home {home}", cure)
