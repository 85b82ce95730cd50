"""The server's log: one readable line for each event, and no secret in any."""

import logging
import os
import re
import shutil
from logging.handlers import RotatingFileHandler
from pathlib import Path

from picledger import limits
from picledger.storage import platform

_LONG_WORD = re.compile(r"([A-Za-z0-9_%-]{4})[A-Za-z0-9_%-]{14,}")


def configure(file: Path | None) -> None:
    """Log to standard error, or to a file that never outgrows 3 times 5 MiB."""
    handler: logging.Handler = logging.StreamHandler()
    if file:
        _create(file)
        handler = RotatingFileHandler(
            file, maxBytes=5 * limits.MIB, backupCount=2, encoding="utf-8"
        )
        handler.rotator = _rotate
    logging.basicConfig(
        handlers=[handler],
        level=logging.WARNING,
        format="%(asctime)s %(levelname)-7s %(message)s",
        datefmt="%Y-%m-%d %H:%M:%S",
        force=True,
    )
    logging.getLogger("picledger").setLevel(logging.INFO)
    logging.captureWarnings(True)


def _create(file: Path) -> None:
    file.touch(mode=0o600)
    platform.protect_new_file(file)


def _rotate(log: str, archive: str) -> None:
    try:
        Path(log).replace(archive)
    except platform.IN_USE:  # on Windows, another program has the log open
        _create(Path(archive))
        shutil.copyfile(log, archive)
        os.truncate(log, 0)
    _create(Path(log))


def redact(path: bytes) -> str:
    """Return a request's path for the log, with each word that could be a secret cut short."""
    return _LONG_WORD.sub(r"\1...", repr(path[:300])[2:-1])
