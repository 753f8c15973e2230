"""A claim finds the notes on its conversation's other tasks without reading those that have none."""

import sqlalchemy as sa
from alembic import op


def upgrade() -> None:
    where = sa.text("has_notes")
    op.create_index("tasks_noted", "tasks", ["conversation_id", "id"], sqlite_where=where, postgresql_where=where)
