"""Rotate the vault key while the hub serves.

The new key joins the key ring, the nodes take it up, one transaction puts it in use, and the old one leaves the ring.
So wherever this is killed, the key ring holds the key in use, and running it again goes on from there.
"""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from letterlock_hub import ledger, rotation, vault
from letterlock_hub.channels.table import channels
from letterlock_hub.connections import credentials
from letterlock_hub.errors import CannotStart
from letterlock_hub.identity import workspaces
from letterlock_hub.store import Transaction
from letterlock_hub.vault_keys import fingerprint
from letterlock_ops import disk, home, key_source
from letterlock_ops.settings import Settings
from letterlock_service.runtime.hub import Hub

LOOK_SECONDS = 0.1

Tell = Callable[[str], None]


@dataclass(frozen=True)
class Exposed:
    """Secrets that the old key opens, in any copy of the database from its time."""

    workspace: str
    owner: str
    secrets: list[str]


@dataclass(frozen=True)
class Rotated:
    key: str
    """A fingerprint, as are those in `retired`."""
    retired: list[str]
    was_in_use: bool
    """An earlier run had changed the key, and this one only finished after it."""
    was_waiting: bool
    """This run did not make the key."""
    source: str
    kept_in: str | None
    """Where the retired keys are now. None if they are still in the source."""
    exposed: list[Exposed]


def rotate(settings: Settings, seconds: float, tell: Tell) -> Rotated:
    """Wait that long for the nodes, and again for SQLite's readers."""
    home.require_hub(settings)
    with _alone(settings), home.open_existing(settings) as hub:
        in_use, retired = _keys_on_record(hub)
        ring = {fingerprint(key): key for key in key_source.read(settings)}
        unused = [key for key in ring if key != in_use and key not in retired]
        is_unfinished = any(key.fingerprint in ring or not key.wiped for key in retired.values())
        # A restored database does not know of the keys that were retired after its backup.
        if spent := [key for key in key_source.marked_retired(settings) if key in unused]:
            raise CannotStart(
                f"{key_source.source(settings)} holds the key {spent[0]}, which was retired and may have leaked. "
                f"Of the retired keys, leave only {in_use} in it, and run this again."
            )
        if len(unused) > 1:
            raise CannotStart(
                f"{key_source.source(settings)} holds {len(unused)} new keys. Leave only one of them in it."
            )
        if unused or not is_unfinished:
            hub.store.submit_read(lambda tx: _refuse_damage(tx, hub.vault)).result()
            _put_in_use(hub, settings, unused[0] if unused else _add_key(settings), seconds, tell)
        now_in_use, retired = _keys_on_record(hub)
        _wipe(hub, [key for key in retired.values() if not key.wiped], seconds)
        return Rotated(
            key=now_in_use,
            retired=[key for key in ring if key in retired],
            was_in_use=now_in_use == in_use,
            was_waiting=now_in_use in ring,
            source=key_source.source(settings),
            kept_in=None if settings.vault_key else _set_aside(settings, retired),
            exposed=hub.store.submit_read(_exposed).result(),
        )


def damage(tx: Transaction, keys: vault.Vault) -> list[str]:
    """A sentence for each secret that does not open."""
    return [
        f"The secret {row.name} of {_owner(tx, row.owner_id)} in workspace {workspaces.name_of(tx, row.workspace_id)} "
        "is damaged: the key in use does not open it."
        for row in rotation.unreadable(tx, keys)
    ]


def _keys_on_record(hub: Hub) -> tuple[str, dict[str, rotation.RetiredKey]]:
    """The one in use, and those that are retired."""
    return hub.store.submit_read(lambda tx: (hub.vault.key_in_use(tx), rotation.retired(tx))).result()


def _refuse_damage(tx: Transaction, keys: vault.Vault) -> None:
    for sentence in damage(tx, keys):
        raise CannotStart(f"{sentence} Delete that channel or webhook and add it again, then rotate.")


@contextmanager
def _alone(settings: Settings) -> Iterator[None]:
    """Two rotations could each write a key over the other's. A key in the variable needs no such care."""
    if settings.vault_key:
        yield
        return
    with _writing(path := settings.home / key_source.KEY_FILE):
        folder = os.open(path.resolve().parent, os.O_RDONLY)
    try:
        if not disk.try_lock(folder):
            raise CannotStart(f"Another `letterlock key rotate` is using {path}. Wait for it to end.")
        yield
    finally:
        os.close(folder)


def _add_key(settings: Settings) -> str:
    if settings.vault_key:
        raise CannotStart(
            f"{key_source.VARIABLE} holds no new key. Make one with `openssl rand -base64 32`, set the variable to "
            "NEW,OLD here and on every node, restart them one at a time, and run this again."
        )
    new = vault.parse_key(vault.new_key())
    with _writing(path := settings.home / key_source.KEY_FILE):
        key_source.write(path, [*key_source.read(settings), new])
    return fingerprint(new)


def _put_in_use(hub: Hub, settings: Settings, new: str, seconds: float, tell: Tell) -> None:
    def work(tx: Transaction) -> list[str]:
        tx.actor = ledger.MACHINE
        return rotation.rotate(tx, hub.vault, new)

    def lacking() -> list[str]:
        nodes = hub.store.submit_read(lambda tx: rotation.nodes_without(tx, new)).result()
        return nodes or hub.store.submit_write(work).result()

    hub.vault.ring.refresh()
    deadline = time.monotonic() + seconds
    if nodes := lacking():
        tell(f"Waiting for {', '.join(nodes)} to take up the new key, {new}...")
    while nodes and time.monotonic() < deadline:
        time.sleep(LOOK_SECONDS)
        nodes = lacking()
    if nodes:
        raise CannotStart(
            f"The old key is still in use, since these nodes lack the new one: {', '.join(nodes)}. Give each both "
            f"keys from {key_source.source(settings)}, in its {key_source.KEY_FILE} or, with a restart, in its "
            f"{key_source.VARIABLE}, and run this again. A node's name is in the lock file in its home."
        )


def _wipe(hub: Hub, keys: list[rotation.RetiredKey], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while keys and not hub.store.empty_log():
        if time.monotonic() >= deadline:
            raise CannotStart(
                "The new key is in use, but a long read, such as a backup, keeps what the old one encrypted in "
                "SQLite's files. Run this again when that has ended."
            )
        time.sleep(10 * LOOK_SECONDS)  # Each attempt holds up the hub's writes for a moment.
    hub.store.submit_write(lambda tx: rotation.mark_wiped(tx, keys)).result()


def _set_aside(settings: Settings, retired: dict[str, rotation.RetiredKey]) -> str | None:
    keys = key_source.read(settings)
    try:
        for key in keys:
            if row := retired.get(fingerprint(key)):
                key_source.keep_retired(settings.home, key, f"{datetime.fromtimestamp(row.retired_at, UTC):%F %R} UTC")
        key_source.write(settings.home / key_source.KEY_FILE, [key for key in keys if fingerprint(key) not in retired])
    except OSError:  # As with a mounted secret, which its owner then edits.
        return None
    return str(settings.home / key_source.RETIRED_FILE)


def _exposed(tx: Transaction) -> list[Exposed]:
    names: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for row in tx.all(vault.secrets.query(vault.secrets.c.expires_at.is_(None))):
        names[workspaces.name_of(tx, row.workspace_id), _owner(tx, row.owner_id)].append(row.name)
    return [Exposed(*owner, sorted(secrets)) for owner, secrets in sorted(names.items())]


def _owner(tx: Transaction, owner_id: str) -> str:
    channel = channels.get(tx, owner_id)
    return f"channel {channel.name}" if channel else credentials.describe_owner(tx, owner_id) or f"webhook {owner_id}"


def _writing(path: Path) -> AbstractContextManager[None]:
    by_hand = "add a line from `openssl rand -base64 32` to it yourself"
    return disk.explained(f"write {path}", f"Let this user write to its folder, or {by_hand}, and run this again.")
