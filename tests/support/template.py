"""Giving a new home a copy of an empty ledger, which is quicker than running every migration."""

import sqlite3
import tempfile
from contextlib import closing
from functools import cache
from pathlib import Path

from picledger.config import stores
from picledger.config.settings import Settings
from picledger.storage.ledger import LEDGER_FILE

_NEW_IDENTITY = """
UPDATE identity SET id = lower(hex(randomblob(16))), secret = lower(hex(randomblob(32))), ready = 0
"""


def copy_ledger(settings):
    """Copy a migrated ledger into a home, unless that exists or its store is elsewhere."""
    is_default = not settings.keys() & {"database_url", "images_url"}
    if is_default and not (home := Path(settings["home"])).exists():
        home.mkdir(mode=0o700)
        (home / LEDGER_FILE).touch(mode=0o600)
        (home / LEDGER_FILE).write_bytes(_empty_ledger())
        with closing(sqlite3.connect(home / LEDGER_FILE)) as ledger, ledger:
            ledger.execute("PRAGMA synchronous=OFF")
            ledger.execute(_NEW_IDENTITY)


@cache
def _empty_ledger():
    with tempfile.TemporaryDirectory() as folder:
        with stores.locate(Settings(home=Path(folder))) as store:
            store.prepare()
        return Path(folder, LEDGER_FILE).read_bytes()
