"""The LLM proxy's upstreams."""

from alembic import op
from sqlalchemy import Column, Text

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "upstreams",
        Column("name", Text, primary_key=True),
        Column("url", Text, nullable=False),
        Column("read_image", Text, nullable=False),
    )
