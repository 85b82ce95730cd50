"""The network proxy and the certificate authorities for the LLM proxy and for downloads.

The settings come first. Without them, the environment is read as curl reads it.
"""

import asyncio
import logging
import os
import re
import ssl
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from ipaddress import ip_address, ip_network
from pathlib import Path
from urllib.request import getproxies_environment

from yarl import URL

from picledger.config import config_file, values
from picledger.config.settings import Settings, load
from picledger.config.tls import CA_VARIABLES, client_context
from picledger.errors import Failure
from picledger.platform.certificates import SystemContext

log = logging.getLogger("picledger")

SETTINGS = ("outbound_proxy", "outbound_no_proxy", "ca_file")

_LOOPBACK = ("localhost", "127.0.0.0/8", "::1")


class CurrentNetwork:
    """Keeps `SETTINGS` up to date: a change to `config.toml` counts from the next request."""

    def __init__(
        self, settings: Settings, context_class: type[SystemContext] = SystemContext
    ) -> None:
        self._home, self._context_class = settings.home, context_class
        self._version, self._settings = self._file_version(), settings
        self._tls: ssl.SSLContext | None = None
        self._loading = asyncio.Lock()

    async def get(self) -> tuple[Settings, ssl.SSLContext]:
        """Return the settings in force, and a TLS context that trusts their authorities."""
        if (version := self._file_version()) != self._version:
            try:
                loaded = await asyncio.to_thread(load, home=self._home)
                changes = {name: getattr(loaded, name) for name in SETTINGS}
                self._settings, self._tls = replace(self._settings, **changes), None
            except Failure as error:
                log.warning("the network settings stay as they were: %s", error)
            self._version = version
        async with self._loading:  # so that a burst of requests loads the authorities once
            settings, tls = self._settings, self._tls
            if tls is None:  # loading them takes too long for the server's start
                tls = await asyncio.to_thread(client_context, settings.ca_file, self._context_class)
                if settings is self._settings:
                    self._tls = tls
        return settings, tls

    def _file_version(self) -> object:
        with suppress(OSError):
            facts = config_file.path(self._home).stat()
            return facts.st_ino, facts.st_mtime_ns
        return None


def proxy_for(url: URL, settings: Settings) -> URL | None:
    """Return the proxy through which to reach a URL, or None to reach it directly.

    Raises `ValueError` if a variable names a proxy that cannot be used.
    """
    proxy = settings.outbound_proxy or _variable(url.scheme) or _variable("all")
    if not proxy or _is_excepted(url, [*settings.outbound_no_proxy, *_no_proxy_variable()]):
        return None
    try:
        return URL(values.proxy_url(proxy))
    except ValueError as error:
        raise ValueError(f"the proxy variable for {url.scheme} {error}") from None


def without_password(proxy: str | URL) -> str:
    return re.sub(r"//.*@", "//(hidden)@", str(proxy))


def settings_to_save(added: URL, others: Sequence[URL], settings: Settings) -> dict[str, object]:
    """Return the settings with which a server that lacks this environment can reach `added`.

    They keep the route to the `others` as it is. Raises `ValueError` as `proxy_for` does.
    """
    changes: dict[str, object] = {}
    exceptions = list(settings.outbound_no_proxy)
    if not settings.outbound_proxy and (proxy := proxy_for(added, settings)):
        changes["outbound_proxy"] = str(proxy)
        exceptions += _no_proxy_variable()
        exceptions += [] if _is_excepted(added, _LOOPBACK) else _LOOPBACK
        exceptions += [_host_and_port(url) for url in others if not proxy_for(url, settings)]
    elif settings.outbound_proxy and not _is_excepted(added, exceptions):
        has_variables = any(name != "no" for name in getproxies_environment())
        is_for_another_scheme = has_variables and not (_variable(added.scheme) or _variable("all"))
        if is_for_another_scheme or not proxy_for(added, settings):
            exceptions.append(_host_and_port(added))
    if exceptions != list(settings.outbound_no_proxy):
        changes["outbound_no_proxy"] = list(dict.fromkeys(exceptions))
    if not settings.ca_file and (authorities := _own_authorities()):
        changes["ca_file"] = str(authorities)
    return changes


def _variable(scheme: str) -> str:
    return (
        os.environ.get(f"{scheme}_proxy") or os.environ.get(f"{scheme.upper()}_PROXY", "")
    ).strip()


def _no_proxy_variable() -> list[str]:
    return re.findall(r"[^\s,]+", _variable("no"))


def _host_and_port(url: URL) -> str:
    return f"{url.host_subcomponent}:{url.port}"


def _is_excepted(url: URL, entries: Iterable[str]) -> bool:
    """Return whether a URL's host is among the entries of a `NO_PROXY` list.

    An entry is `*`, a domain with all below it, an address or network, or a host with a port.
    """
    host = (url.raw_host or "").rstrip(".")
    for entry in map(str.lower, entries):
        with suppress(ValueError):
            if ip_address(host) in ip_network(entry.strip("[]"), strict=False):
                return True
        domain = entry.removesuffix(f":{url.port}").removeprefix("*.").strip(".[]")
        if entry == "*" or f".{host}".endswith(f".{domain}"):
            return True
    return False


def _own_authorities() -> Path | None:
    """Return the first certificate file or folder that a variable names, but for the system's."""
    defaults = ssl.get_default_verify_paths()
    system = {Path(defaults.openssl_cafile).resolve(), Path(defaults.openssl_capath).resolve()}
    named = filter(None, map(os.environ.get, CA_VARIABLES))
    paths = (Path(path).absolute() for path in named)
    return next((path for path in paths if path.exists() and path.resolve() not in system), None)
