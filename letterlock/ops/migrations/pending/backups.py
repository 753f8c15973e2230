"""The hold on outreach that follows a restore."""

import sqlalchemy as sa
from alembic import op

ID = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "restore_holds",
        sa.Column("id", ID, nullable=False),
        sa.Column("workspace_id", ID, nullable=False),
        sa.Column("restored_at", sa.Double, nullable=False),
        sa.Column("backup_made_at", sa.Double, nullable=False),
        sa.Column("lifted_at", sa.Double),
        sa.PrimaryKeyConstraint("id", name="restore_holds_key"),
    )
