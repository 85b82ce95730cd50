"""The state of automatic backups and of `prune_older_than` gets a table."""

from alembic import op
from sqlalchemy import BigInteger, Column, Integer, LargeBinary, Text

revision = "0019"
down_revision = "0018"


def upgrade() -> None:
    op.create_table(
        "standing_jobs",
        Column("id", Integer, primary_key=True, autoincrement=False),
        Column("backup_at", BigInteger),
        Column("backup_folder", LargeBinary),
        Column("backup_mount_point", LargeBinary),
        Column("backup_failed_at", BigInteger),
        Column("backup_failure", Text),
        Column("retention_at", BigInteger),
    )
    op.execute("INSERT INTO standing_jobs (id) VALUES (1)")
