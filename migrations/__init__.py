"""The ledger's Alembic revisions."""

from migrations.runner import VERSION_TABLE, current, head, revisions, upgrade

__all__ = ["VERSION_TABLE", "current", "head", "revisions", "upgrade"]
