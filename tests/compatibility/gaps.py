"""A release's home is worth keeping only if it has every kind of row."""

import sqlite3
from contextlib import closing
from typing import get_args

from letterlock_client.models import ActionState, TaskState
from letterlock_connectors.loading import registry
from letterlock_ops import database
from letterlock_ops.schema import metadata


def gaps(home):
    wanted = {
        ("tasks", "state"): get_args(TaskState),
        ("actions", "state"): get_args(ActionState),
        ("messages", "status"): ("accepted", "ignored", "quarantined"),
        ("channels", "kind"): registry.current().kinds,
    }
    with closing(sqlite3.connect(home / database.DATABASE_FILE)) as stored:

        def values(column, table):
            return {value for (value,) in stored.execute(f'SELECT {column} FROM "{table}"')}

        present = values("name", "sqlite_master")
        yield from (f"no row in {table}" for table in metadata.tables if not (table in present and values(1, table)))
        for (table, column), all_of in wanted.items():
            yield from (f"no {table} whose {column} is {each}" for each in all_of if each not in values(column, table))
