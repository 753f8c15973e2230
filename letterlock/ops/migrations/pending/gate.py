import sqlalchemy as sa
from alembic import op

INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("leases", sa.Column("confided", sa.Text, nullable=True))
    op.add_column(
        "first_use_cursors", sa.Column("complete_through", INTEGER, nullable=False, server_default=sa.literal(0))
    )
    op.create_table(
        "detail_uses",
        sa.Column("fingerprint", INTEGER, nullable=False),
        sa.Column("uses", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("fingerprint", name="detail_uses_key"),
    )
