"""The ledger's Alembic revisions."""

from migrations.runner import current, head, revisions, upgrade

__all__ = ["current", "head", "revisions", "upgrade"]
