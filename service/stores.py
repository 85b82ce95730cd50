"""The store that the settings name."""

from pathlib import Path

from service.settings import Settings
from storage.folder import Folder
from storage.sqlite import SqliteLedger
from storage.store import Store


def locate(settings: Settings) -> Store:
    """Touches nothing: follow with `prepare` or `check`."""
    return Store(
        SqliteLedger(settings.home / "ledger.sqlite3"),
        Folder(Path(settings.images_url or settings.home / "images")),
    )
