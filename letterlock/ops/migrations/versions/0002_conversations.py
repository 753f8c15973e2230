"""Corrections, stale drafts, notices, progress, retry schedules and time zones. It only adds."""

import importlib
import pkgutil
from typing import Any

import sqlalchemy as sa
from alembic import op

from letterlock.ops.migrations import pending

revision = "0002"
down_revision = "0001"

INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")

# A column with no default may be null.
_COLUMNS: list[tuple[str, str, Any, object]] = [
    ("workspaces", "timezone", sa.Text, "UTC"),
    ("principals", "retry", sa.Text, "null"),
    ("channels", "more_config", sa.Text, "{}"),
    ("tasks", "read_through", INTEGER, 0),
    ("tasks", "told_through", INTEGER, 0),
    ("tasks", "corrected_at", sa.Text, "[]"),
    ("tasks", "edited", sa.Text, "[]"),
    ("tasks", "corrections", sa.Text, "[]"),
    ("tasks", "replied", sa.Boolean, False),
    ("tasks", "put_offs", INTEGER, 0),
    ("tasks", "retrying_since", sa.Double, None),
    ("tasks", "paused_conversation", sa.Boolean, False),
    ("tasks", "asked_for_no_pause", sa.Boolean, False),
    ("actions", "progress", sa.Boolean, False),
    ("actions", "notice", sa.Text, None),
    ("actions", "stale_count", INTEGER, 0),
    ("notes", "audience", sa.Text, "agent"),
]


def _index(name: str, table: str, columns: list[str], where: str) -> None:
    op.create_index(name, table, columns, sqlite_where=sa.text(where), postgresql_where=sa.text(where))


def upgrade() -> None:
    for table, name, kind, value in _COLUMNS:
        default = None if value is None else sa.literal(value)
        op.add_column(table, sa.Column(name, kind, nullable=value is None, server_default=default))
    _index("tasks_retrying", "tasks", ["workspace_id"], "retrying_since IS NOT NULL")
    _index("actions_held_in", "actions", ["conversation_id"], "state = 'held'")
    # Tasks that are done are left alone: they are most of the table, and matter again only if they are retried.
    op.execute(
        "UPDATE tasks SET read_through = newest, replied = EXISTS"
        " (SELECT 1 FROM actions WHERE task_id = tasks.id AND position > tasks.newest AND NOT interim)"
        " WHERE claims > 0 AND conversation_id IS NOT NULL AND state <> 'done'"
    )
    for module in pkgutil.iter_modules(pending.__path__):
        importlib.import_module(f"{pending.__name__}.{module.name}").upgrade()
