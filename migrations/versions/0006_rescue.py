"""Edits that the proxy repeats, limits that it has learned, and headers that it passes on."""

from alembic import op
from sqlalchemy import BigInteger, Column, Text, text

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("occurrences", Column("edit_of", Text))
    op.add_column("occurrences", Column("edit", Text))
    is_edit = text("edit_of IS NOT NULL")
    op.create_index(
        "ix_occurrences_edit_of",
        "occurrences",
        ["edit_of"],
        sqlite_where=is_edit,
        postgresql_where=is_edit,
    )
    op.add_column("upstreams", Column("pass_headers", Text, nullable=False, server_default=""))
    op.create_table(
        "learned_limits",
        Column("id", Text, primary_key=True),
        Column("measure", Text, primary_key=True),
        Column("kind", Text, primary_key=True),
        Column("provider", Text, nullable=False),
        Column("model", Text, nullable=False),
        Column("value", BigInteger, nullable=False),
        Column("expires_at", BigInteger, nullable=False),
    )
