"""Locks for work that only one node may do at a time, and for showing that a node is alive.

A lock lasts while its node renews it, by the database's clock. Each time it is taken, it gets a new `fence`. Writes
check that id, so a node that was frozen until its lock expired can no longer write under the lock.
"""

from collections.abc import Collection
from dataclasses import dataclass

import sqlalchemy as sa

from letterlock_hub.ids import new_id
from letterlock_hub.store import Statement, Table, Transaction, param

CHANGED = "holds"
"""The topic that is woken when a lock is taken or given up."""
PRESENT = "present:"
"""The prefix of the locks by which a node shows that it is alive."""


@dataclass
class NodeLock:
    name: str
    node: str
    fence: str
    expires_at: float


locks = Table("holds", NodeLock, key=["name"])

_c = locks.c
_THAT = (_c.name == param("name"), _c.fence == param("fence"))
_OF_NODE = locks.query(_c.node == param("node"))
_NAMED = locks.query(_c.name.startswith(param("prefix")))
LAPSED = locks.query(_c.name.startswith(PRESENT), _c.expires_at <= param("now"))
# It keeps the row from being deleted, as a takeover does, and not from being renewed.
_STANDS = Statement(sa.select(_c.name).where(*_THAT).with_for_update(read=True, key_share=True))
_RENEW = Statement(sa.update(locks.sql).where(*_THAT).values(expires_at=param("until")))
_GIVE_UP = Statement(sa.delete(locks.sql).where(*_THAT))
_END_LAPSED = Statement(sa.delete(locks.sql).where(*_THAT, _c.expires_at <= param("now")))


def seconds_until_free(tx: Transaction, name: str, node: str) -> float:
    """A node's own lock is free to it: no two live processes have one name."""
    lock = locks.get(tx, name)
    return 0 if lock is None or lock.node == node else max(0, lock.expires_at - tx.now)


def take(tx: Transaction, name: str, node: str, seconds: float) -> NodeLock | None:
    tx.exclude_others(f"hold:{name}")
    if former := locks.get(tx, name):
        if former.node == node:
            give_up(tx, former)
        elif not end_lapsed(tx, former):
            return None
    tx.wake(CHANGED)
    return locks.insert(tx, NodeLock(name, node, new_id("fnc"), tx.now + seconds))


def renew(tx: Transaction, node: str, fences: Collection[str], seconds: float) -> set[str]:
    """Return the fences that were renewed. An expired lock can be renewed until another node ends it."""
    own = sorted((lock for lock in tx.all(_OF_NODE, node=node) if lock.fence in fences), key=lambda lock: lock.name)
    return {lock.fence for lock in own if tx.changed(_RENEW, name=lock.name, fence=lock.fence, until=tx.now + seconds)}


def stands(tx: Transaction, lock: NodeLock) -> bool:
    """Whether the lock is still held under this fence. If so, nobody can take it until this transaction has ended."""
    return tx.scalar(_STANDS, name=lock.name, fence=lock.fence) is not None


def give_up(tx: Transaction, lock: NodeLock) -> None:
    tx.run(_GIVE_UP, name=lock.name, fence=lock.fence)
    tx.wake(CHANGED)


def end_lapsed(tx: Transaction, lock: NodeLock) -> bool:
    return bool(tx.changed(_END_LAPSED, name=lock.name, fence=lock.fence, now=tx.now))


def named(tx: Transaction, prefix: str, *, lapsed: bool = False) -> list[NodeLock]:
    return [lock for lock in tx.all(_NAMED, prefix=prefix) if (lock.expires_at <= tx.now) == lapsed]
