"""Picks and the images of their options."""

from alembic import op
from sqlalchemy import BigInteger, Column, ForeignKey, Integer, Text

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "picks",
        Column("id", Text, primary_key=True),
        Column("session_id", Text, index=True),
        Column("status", Text, nullable=False),
        Column("questions", Text, nullable=False),
        Column("outcome", Text),
        Column("created_at", BigInteger, nullable=False),
        Column("expires_at", BigInteger, nullable=False),
        Column("kept_until", BigInteger, nullable=False, index=True),
    )
    op.create_table(
        "pick_images",
        Column("album_id", Text, primary_key=True),
        Column("position", Integer, primary_key=True),
        Column(
            "pick_id", Text, ForeignKey("picks.id", ondelete="CASCADE"), nullable=False, index=True
        ),
        Column("image_id", Text, ForeignKey("images.id"), nullable=False, index=True),
    )
