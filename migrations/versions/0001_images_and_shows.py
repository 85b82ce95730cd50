"""The store's identity, its images and their files, and shows."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, ForeignKey, Integer, Text

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "identity",
        Column("id", Text, primary_key=True),
        Column("secret", Text, nullable=False),
        Column("ready", Boolean, nullable=False),
    )
    op.create_table(
        "images",
        Column("id", Text, primary_key=True),
        Column("key", Text, nullable=False),
        Column("media_type", Text, nullable=False),
        Column("bytes", BigInteger, nullable=False),
        Column("width", Integer, nullable=False),
        Column("height", Integer, nullable=False),
        Column("frames", Integer, nullable=False),
        Column("created_at", BigInteger, nullable=False),
        Column("grace_until", BigInteger, nullable=False),
        Column("promised_until", BigInteger, nullable=False),
    )
    op.create_table(
        "originals",
        Column("digest", Text, primary_key=True),
        Column(
            "image_id",
            Text,
            ForeignKey("images.id", ondelete="CASCADE"),
            nullable=False,
            index=True,
        ),
    )
    op.create_table(
        "thumbnails",
        Column("image_id", Text, ForeignKey("images.id"), primary_key=True),
        Column("key", Text, nullable=False),
        Column("digest", Text, nullable=False),
        Column("bytes", BigInteger, nullable=False),
    )
    op.create_table(
        "doomed",
        Column("key", Text, primary_key=True),
        Column("image_id", Text, nullable=False),
        Column("bytes", BigInteger, nullable=False),
    )
    op.create_table(
        "leases",
        Column("id", Text, primary_key=True),
        Column("expires_at", BigInteger, nullable=False),
    )
    op.create_table(
        "shows",
        Column("id", Text, primary_key=True),
        Column("session_id", Text, index=True),
        Column("locale", Text, nullable=False),
        Column("created_at", BigInteger, nullable=False),
        Column("expires_at", BigInteger, index=True),
        Column("viewed_at", BigInteger),
        Column("pinned", Boolean, nullable=False),
    )
    op.create_table(
        "show_images",
        Column("show_id", Text, ForeignKey("shows.id", ondelete="CASCADE"), primary_key=True),
        Column("position", Integer, primary_key=True),
        Column("image_id", Text, ForeignKey("images.id"), nullable=False, index=True),
        Column("caption", Text, nullable=False),
    )
