"""The store that the settings name."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from picledger.config import home
from picledger.config.settings import Settings
from picledger.errors import Failure
from picledger.storage.files import Files
from picledger.storage.files.folder import Folder
from picledger.storage.ledger import LEDGER_FILE, Ledger
from picledger.storage.ledger.sqlite import SqliteLedger
from picledger.storage.store import Store


def locate(settings: Settings) -> Store:
    """Return the store without opening it. Call its `prepare` or `check` next."""
    return Store(_ledger(settings), _files(settings))


@contextmanager
def existing(settings: Settings) -> Iterator[Store]:
    """Open the store for an admin command. It must exist, be this user's, and need no migration."""
    home.require_own(settings.home)
    with locate(settings) as store:
        store.ledger.update_disk_reserve()
        store.check()
        yield store
        store.ledger.update_disk_reserve()


def image_folder(settings: Settings) -> Path | None:
    """Return the folder of the store's images, or None if they are in a bucket."""
    if (settings.images_url or "").startswith("s3://"):
        return None
    return Path(settings.images_url or settings.home / "images")


def is_new(settings: Settings) -> bool:
    """Return whether this home's SQLite ledger has yet to be created."""
    return not settings.database_url and not (settings.home / LEDGER_FILE).exists()


def _ledger(settings: Settings) -> Ledger:
    if settings.database_url is None:
        return SqliteLedger(settings.home / LEDGER_FILE)
    with _extra("postgres", "database_url"):
        from picledger.storage.ledger.postgres import PostgresLedger
    return PostgresLedger(settings.database_url, copies=settings.home)


def _files(settings: Settings) -> Files:
    if folder := image_folder(settings):
        return Folder(folder)
    with _extra("s3", "this images_url"):
        from picledger.storage.files.bucket import Bucket
    return Bucket(str(settings.images_url))


@contextmanager
def _extra(name: str, needed_by: str) -> Iterator[None]:
    """Turn a failed import into a `Failure` that names the optional dependency to install."""
    try:
        yield
    except ImportError as error:
        raise Failure(f"{needed_by} needs picledger installed with its `{name}` extra") from error
