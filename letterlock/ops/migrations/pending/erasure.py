"""One person's part of a conversation, deleted workspaces, and the copies that an erasure waits for."""

import sqlalchemy as sa
from alembic import op

ID = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    for name in ("whole_shared", "whole_workspace"):
        op.add_column("erasures", sa.Column(name, sa.Boolean, nullable=False, server_default=sa.literal(False)))
    for name in ("oldest", "removed_at"):
        op.add_column("erasures", sa.Column(name, sa.Double))
    op.add_column("erasure_targets", sa.Column("person", sa.Text, nullable=False, server_default=sa.literal("[]")))
    op.add_column("erasure_targets", sa.Column("through", INTEGER, nullable=False, server_default=sa.literal(0)))
    op.create_table(
        "copies",
        sa.Column("id", ID, nullable=False),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("kind", "home", "name")),
        *(sa.Column(name, sa.Double, nullable=False) for name in ("begun_at", "made_at", "expires_at", "seen_at")),
        sa.Column("obstacle", sa.Text),
        sa.PrimaryKeyConstraint("id", name="copies_key"),
    )
