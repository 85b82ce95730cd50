"""The token that guards the API."""

import asyncio
import hmac
import secrets
from contextlib import suppress
from pathlib import Path

from picledger.config import home
from picledger.config.settings import Settings
from picledger.storage import durable
from picledger.storage.errors import StoreUnavailable, disk_errors


def path(folder: Path) -> Path:
    return folder / "token"


def load(settings: Settings) -> str:
    """Return the configured token, or else the home's, which is made on first use."""
    if settings.token:
        return settings.token
    file = path(settings.home)
    with disk_errors(f"use {file}"):
        if not (found := _read(file)):
            home.create(settings.home)
            with home.locked(settings.home):
                if not (found := _read(file)):
                    found = secrets.token_hex(32)
                    durable.replace(file, f"{found}\n".encode())
    return found


def replace(folder: Path, token: str) -> None:
    with disk_errors(f"write {path(folder)}"):
        durable.replace(path(folder), f"{token}\n".encode())


class CurrentToken:
    """Keeps the token up to date, so that a restored or replaced file counts at once."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._file = settings, path(settings.home)
        self._value = ""
        self._version: object = None

    async def get(self) -> str:
        """Return the token. Raises `StoreError` if its file has changed and cannot be read."""
        if self._settings.token:
            return self._settings.token
        version = None
        with suppress(OSError):
            facts = self._file.stat()
            version = (facts.st_ino, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns)
        if version is None or version != self._version:
            self._value, self._version = await asyncio.to_thread(self._reload), version
        return self._value

    async def matches(self, given: str) -> bool:
        return hmac.compare_digest(given.encode(errors="replace"), (await self.get()).encode())

    def _reload(self) -> str:
        if self._value and not self._settings.home.exists():
            raise StoreUnavailable(f"the home {self._settings.home} was deleted")
        return load(self._settings)


def _read(file: Path) -> str:
    try:
        return durable.read(file).decode("utf-8-sig", errors="replace").strip()
    except FileNotFoundError:
        return ""
