"""Reading a ledger's revision, and migrating it inside the caller's transaction."""

from pathlib import Path

from sqlalchemy import Connection, inspect, text

VERSION_TABLE = "alembic_version"


def is_in_schema(name: str | None) -> bool:
    """Return whether a table or index is neither Alembic's, nor a part of the search index."""
    return name != VERSION_TABLE and not (name or "").startswith("search_")


def revisions() -> list[str]:
    """Return every revision that this release knows, newest first, going by the file names."""
    scripts = Path(__file__).with_name("versions").glob("[0-9]*.py")
    return sorted((script.name.partition("_")[0] for script in scripts), reverse=True)


def head() -> str:
    return revisions()[0]


def current(tx: Connection) -> str | None:
    """Return the revision of a ledger, or None if it has no tables yet."""
    if not inspect(tx).has_table(VERSION_TABLE):
        return None
    revision: str | None = tx.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}"))
    return revision


def upgrade(tx: Connection, revision: str = "head") -> None:
    # Alembic is slow to import, and most runs migrate nothing.
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": tx})
    config.set_main_option("script_location", "picledger.migrations:.")
    command.upgrade(config, revision)
