"""The store that the settings name."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from service import home
from service.settings import Settings
from storage.folder import Folder
from storage.sqlite import LEDGER_FILE, SqliteLedger
from storage.store import Store


def locate(settings: Settings) -> Store:
    """Touches nothing: follow with `prepare` or `check`."""
    return Store(
        SqliteLedger(settings.home / LEDGER_FILE),
        Folder(Path(settings.images_url or settings.home / "images")),
    )


@contextmanager
def existing(settings: Settings) -> Iterator[Store]:
    """For admin work: the store as it stands, if it is this user's and of today's schema."""
    home.require_own(settings.home)
    with locate(settings) as store:
        store.check()
        yield store
