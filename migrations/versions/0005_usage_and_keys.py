"""A running total of stored bytes, a salt for upstream keys, and the replicas' token."""

from alembic import op
from sqlalchemy import BigInteger, Column, Integer, Text

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "usage",
        Column("id", Integer, primary_key=True, autoincrement=False),
        Column("bytes", BigInteger, nullable=False),
    )
    op.execute(
        "INSERT INTO usage (id, bytes) SELECT 1,"
        " (SELECT COALESCE(SUM(bytes), 0) FROM images)"
        " + (SELECT COALESCE(SUM(bytes), 0) FROM thumbnails)"
    )
    op.add_column("upstreams", Column("salt", Text, nullable=False, server_default=""))
    op.create_table(
        "shared_token",
        Column("home", Text, primary_key=True),
        Column("digest", Text, nullable=False),
    )
