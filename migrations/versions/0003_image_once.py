"""Occurrences and their receipts, tickets, rules, and what image-once has done."""

from alembic import op
from sqlalchemy import BigInteger, Column, ForeignKey, Text

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "occurrences",
        Column("id", Text, primary_key=True),
        Column("session_id", Text, index=True),
        Column("image_id", Text, ForeignKey("images.id"), index=True),
        Column("used_at", BigInteger, nullable=False),
        Column("expires_at", BigInteger, nullable=False, index=True),
    )
    op.create_table(
        "receipts",
        Column(
            "occurrence_id",
            Text,
            ForeignKey("occurrences.id", ondelete="CASCADE"),
            primary_key=True,
        ),
        Column("witness", Text, primary_key=True),
    )
    op.create_table(
        "tickets",
        Column("id", Text, primary_key=True),
        Column("claim", Text, nullable=False),
        Column("expires_at", BigInteger, nullable=False, index=True),
    )
    op.create_table(
        "once_rules",
        Column("provider", Text, primary_key=True),
        Column("rule", Text, nullable=False),
    )
    op.create_table(
        "once_counts",
        Column("provider", Text, primary_key=True),
        Column("verdict", Text, primary_key=True),
        Column("images", BigInteger, nullable=False),
        Column("bytes", BigInteger, nullable=False),
    )
