"""Choosing the upstream that stands for a client's provider."""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from picledger.addresses import is_loopback
from picledger.connect.formats import Keys
from picledger.connect.upstreams import ServerUpstreams
from picledger.errors import Failure, InvalidRequest
from picledger.links import parse_base
from picledger.proxy import base_urls
from picledger.schemas.once import UpstreamView

EXCEPTION_LISTS = ("no_proxy", "NO_PROXY")
"""The variables that list the hosts to reach without a network proxy."""


class Provider(NamedTuple):
    """Where a client sends its model requests, and the setting that can change it."""

    name: str | None
    """The client's own name for the provider, if it has one."""
    url: str
    file: Path
    keys: Keys
    variable: str | None = None
    """A variable by which a shell may name another address than `url`."""
    is_default: bool = False
    """Whether `url` is the vendor's own, and not one that the user gave."""
    guard: Keys | None = None
    """The header that tells the proxy the value of `variable`, if the setting overrules that."""


class Choice(NamedTuple):
    upstream: UpstreamView
    rest: str = ""
    """The part of the provider's URL that follows the upstream's, such as `/v1`."""
    is_new: bool = False

    @property
    def base_url(self) -> str:
        return self.upstream.base_url + (self.rest or base_urls.ending(self.upstream.url))

    @property
    def url(self) -> str:
        """The address to which `base_url` leads."""
        return base_urls.join(self.upstream.url, self.rest)


def choose(
    provider_url: str, name: str | None, upstreams: ServerUpstreams, in_use: object = None
) -> Choice:
    """Use an upstream that leads to the provider, or else add one. None is ever changed.

    A new one is named after `name`, or else its host. `in_use` is the base URL that an earlier
    `connect` wrote for the same provider.
    """
    with upstreams.locked():
        return _choose(provider_url, name, upstreams, in_use)


def _choose(
    provider_url: str, name: str | None, upstreams: ServerUpstreams, in_use: object
) -> Choice:
    known = {one.name: one for one in upstreams.read_all()}
    if (kept := find(in_use, known.values())) and _has_same_key(in_use, kept.base_url):
        return kept  # with another key, its name may by now stand for another provider
    if kept := find(provider_url, known.values()):
        return kept
    if given := base_urls.parse(provider_url):
        raise InvalidRequest(
            f"the base URL already names a picledger proxy, the upstream {given['name']} at "
            f"{given['server']}, which this one does not have; set it to your provider's own URL"
        )
    try:
        url = parse_base(provider_url.strip())
    except ValueError as error:
        raise InvalidRequest(
            f"the base URL cannot be an upstream, so nothing was changed: it {error}"
        ) from error
    if leading := [one for one in known.values() if base_urls.is_under(url, one.url)]:
        closest = max(leading, key=lambda one: len(one.url))
        return Choice(closest, url.removeprefix(closest.url))
    if upstreams.can_add:
        name = _name_for(name, url)
        names = (f"{name}-{number}" if number > 1 else name for number in count(1))
        free = next(one for one in names if one not in known)
        return Choice(upstreams.add(free, url), is_new=True)
    raise Failure(
        f"the server has no upstream for {url} (it has: {', '.join(known) or 'none'}); "
        f"an admin can add one with `picledger upstreams add NAME {url}`"
    )


def find(base_url: object, known: Iterable[UpstreamView]) -> Choice | None:
    """Return the upstream that a base URL names, although its port or its key may have changed."""
    if given := base_urls.parse(base_url):
        for upstream in known:
            ours = base_urls.parse(upstream.base_url)
            is_named = ours and ours["name"] == given["name"]
            if ours and is_named and any(ours[part] == given[part] for part in ("server", "key")):
                return Choice(upstream, (given["rest"] or "").rstrip("/"))
    return None


def full_name(url: str) -> str:
    """Return an upstream's name that two programs will not both choose for different addresses."""
    return url.removeprefix("https://")


def is_local(url: str) -> bool:
    with suppress(ValueError):
        return is_loopback(urlsplit(url).hostname or "")
    return False


def adopt_network(variables: Mapping[str, str], provider_urls: Iterable[str]) -> None:
    """Put a client's own network variables into this process's environment.

    A new upstream is saved with the network proxy of that environment, which must be the one
    through which the client has reached its provider until now.
    """
    if not all(map(is_local, provider_urls)):
        os.environ.update(variables)


def host_behind_network_proxy(
    base_url: str, variables: Mapping[str, str], *, reads_both: bool = False
) -> str | None:
    """Return the host of a base URL on this machine if a network proxy would catch its requests.

    A program reads the first of `EXCEPTION_LISTS` that is set, unless it `reads_both`.
    """
    host, given = urlsplit(base_url).hostname or "", {n.lower() for n in variables if variables[n]}
    has_proxy = given & {"http_proxy", "https_proxy", "all_proxy"}
    lists = [_entries(variables[name]) for name in EXCEPTION_LISTS if variables.get(name)]
    is_excepted = any(one == ["*"] or host in one for one in (lists if reads_both else lists[:1]))
    return host if has_proxy and is_loopback(host) and not is_excepted else None


def exceptions_in(variables: Mapping[str, str]) -> list[str]:
    """Return the entries of both `EXCEPTION_LISTS`, each once."""
    entries = (entry for name in EXCEPTION_LISTS for entry in _entries(variables.get(name, "")))
    return list(dict.fromkeys(entries))


def with_exception(exceptions: str, host: str) -> str:
    """Return a value of `NO_PROXY` with one more host. `*` counts only if it stands alone."""
    hosts = dict.fromkeys([*_entries(exceptions), host])
    return exceptions if exceptions.strip() == "*" else ",".join(hosts)


def _has_same_key(*urls: object) -> bool:
    return len({parts["key"] for parts in map(base_urls.parse, urls) if parts}) == 1


def _entries(exceptions: str) -> list[str]:
    return re.findall(r"[^\s,]+", exceptions)


def _name_for(name: str | None, url: str) -> str:
    host = urlsplit(url).hostname or ""
    wanted = name or ("local" if is_loopback(host) else host)
    return re.sub(r"[^A-Za-z0-9._-]+", "-", wanted).strip("._-")[:56] or "provider"
