"""The ledger's Alembic revisions, and the calls that run them inside a caller's transaction."""

from functools import cache
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection


@cache
def revisions() -> tuple[str, ...]:
    """Every revision that this release knows, newest first."""
    scripts = ScriptDirectory(Path(__file__).parent)
    return tuple(script.revision for script in scripts.walk_revisions())


def head() -> str:
    return revisions()[0]


def current(tx: Connection) -> str | None:
    """The revision of a ledger, or None if it has no tables yet."""
    return MigrationContext.configure(tx).get_current_revision()


def upgrade(tx: Connection, revision: str = "head") -> None:
    config = Config(attributes={"connection": tx})
    config.set_main_option("script_location", "migrations:.")
    command.upgrade(config, revision)
