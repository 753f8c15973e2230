"""The database, on SQLite or PostgreSQL, behind one seam."""

from letterlock_hub.store.base import Clock, Store
from letterlock_hub.store.sets import RowWrite, among, among_digests, packed
from letterlock_hub.store.statements import NOW, Query, Statement, any_rows, is_in, param
from letterlock_hub.store.tables import Missing, Table, as_indexed, belongs_to, metadata, partial_index
from letterlock_hub.store.transaction import Digest, Transaction
from letterlock_hub.store.upserts import Upsert

__all__ = [
    "NOW",
    "Clock",
    "Digest",
    "Missing",
    "Query",
    "RowWrite",
    "Statement",
    "Store",
    "Table",
    "Transaction",
    "Upsert",
    "among",
    "among_digests",
    "any_rows",
    "as_indexed",
    "belongs_to",
    "is_in",
    "metadata",
    "packed",
    "param",
    "partial_index",
]
