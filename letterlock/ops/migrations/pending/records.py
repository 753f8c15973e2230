"""Where the backfill of digests has come to, and when an idempotency key lapses."""

import sqlalchemy as sa
from alembic import op

INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("idempotency_keys", sa.Column("lapses_at", sa.Double))
    op.create_table(
        "backfill_cursor",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("position", INTEGER, nullable=False),
        sa.PrimaryKeyConstraint("id", name="backfill_cursor_key"),
    )
    # After going back, 0.1.0 copies a hub on PostgreSQL without the columns that it does not know.
    op.execute(
        "UPDATE notes SET audience = 'team' WHERE id IN (SELECT substr(data, 10, 31) FROM events"
        """ WHERE type = 'task.noted' AND data LIKE '{"note":"%","audience":"team"%')"""
    )
