"""The settings: from flags, then `PICLEDGER_*` variables, then `config.toml`, then defaults."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from datetime import timedelta
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from typing import Any, NamedTuple, Self

from platformdirs import user_data_path

from picledger.addresses import AllowRule, is_loopback
from picledger.config import config_file, units, values
from picledger.errors import Failure, quoted
from picledger.links import parse_base, parse_origin

ENV_PREFIX = "PICLEDGER_"


class BadSetting(Failure):
    pass


class _Syntax(NamedTuple):
    """How a setting is read from text, and written back."""

    parse: Callable[[str], Any]
    """Reads one value, or raises `ValueError`."""
    spell: Callable[[Any], object] = str
    is_list: bool = False


def _setting(default: object, syntax: _Syntax) -> Any:
    return field(default=default, metadata={"syntax": syntax})


_URL = _Syntax(parse_base)
_LIFETIME = _Syntax(units.parse_lifetime, units.spell_duration)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The settings in force, as `load` returns them. `docs/settings.md` says what each means."""

    home: Path = _setting(user_data_path("picledger", appauthor=False), _Syntax(values.path))
    host: str = _setting("127.0.0.1", _Syntax(values.host))
    port: int = _setting(8765, _Syntax(values.port, int))
    token: str | None = _setting(None, _Syntax(values.token))
    url: str | None = _setting(None, _URL)
    public_url: str | None = _setting(None, _URL)
    trusted_proxies: tuple[IPv4Network | IPv6Network, ...] = _setting(
        (ip_network("127.0.0.0/8"), ip_network("::1/128")), _Syntax(values.network, is_list=True)
    )
    roots: tuple[Path, ...] = _setting((), _Syntax(values.path, is_list=True))
    fetch_allow: tuple[AllowRule, ...] = _setting((), _Syntax(AllowRule.parse, is_list=True))
    frame_ancestors: tuple[str, ...] = _setting((), _Syntax(parse_origin, is_list=True))
    show_ttl: timedelta | None = _setting(None, _LIFETIME)
    pick_ttl: timedelta = _setting(timedelta(hours=24), _LIFETIME)
    upload_grace: timedelta = _setting(
        timedelta(hours=1), _Syntax(units.parse_duration, units.spell_duration)
    )
    occurrence_ttl: timedelta = _setting(timedelta(days=90), _LIFETIME)
    proxy_image_ttl: timedelta = _setting(timedelta(days=7), _LIFETIME)
    sweep_interval: timedelta = _setting(timedelta(minutes=10), _LIFETIME)
    prune_older_than: timedelta | None = _setting(None, _Syntax(units.parse_age, units.spell_age))
    backup_dir: Path | None = _setting(None, _Syntax(values.absolute_path))
    backup_interval: timedelta = _setting(timedelta(hours=24), _LIFETIME)
    backup_keep: int = _setting(7, _Syntax(values.positive_count, int))
    max_storage: int | None = _setting(None, _Syntax(units.parse_size, units.spell_size))
    database_url: str | None = _setting(None, _Syntax(values.database_url))
    images_url: str | None = _setting(None, _Syntax(values.images_url))
    outbound_proxy: str | None = _setting(None, _Syntax(values.proxy_url))
    outbound_no_proxy: tuple[str, ...] = _setting((), _Syntax(str, is_list=True))
    ca_file: Path | None = _setting(None, _Syntax(values.path))

    explicit: frozenset[str] = frozenset()
    """The names of the settings that were given."""

    def spelled(self) -> dict[str, Any]:
        """Return each setting as it would stand in `config.toml`, or None where it has no value."""
        spelled: dict[str, Any] = {}
        for name, syntax in _SYNTAX.items():
            value = getattr(self, name)
            if syntax.is_list:
                spelled[name] = [*map(syntax.spell, value)]
            else:
                spelled[name] = None if value is None else syntax.spell(value)
        return spelled

    def with_default_root(self) -> Self:
        """Let a private server read its starting folder, unless that holds the user's home."""
        if "roots" in self.explicit or self.public_url or not is_loopback(self.host):
            return self
        here = Path.cwd()
        return self if Path.home().resolve().is_relative_to(here) else replace(self, roots=(here,))


_SYNTAX: dict[str, _Syntax] = {f.name: f.metadata["syntax"] for f in fields(Settings) if f.metadata}

NAMES = tuple(_SYNTAX)
LISTS = tuple(name for name, syntax in _SYNTAX.items() if syntax.is_list)


def load(**flags: object) -> Settings:
    """Return the settings in force. A flag that is None was not given. Raises `BadSetting`."""
    home = locate_home(**flags)
    file, stored = str(config_file.path(home)), config_file.read(home)
    if "home" in stored:
        raise BadSetting(f"{file} cannot set `home`; use {ENV_PREFIX}HOME")
    return validate({name: (value, file) for name, value in stored.items()} | _given(flags))


def locate_home(**flags: object) -> Path:
    """Return the home folder, which can be found even while other settings are broken."""
    return validate({name: entry for name, entry in _given(flags).items() if name == "home"}).home


def validate(entries: Mapping[str, tuple[object, str]]) -> Settings:
    """Parse settings from `{name: (value, where it was found)}`. Raises `BadSetting`."""
    parsed = {}
    for name, (value, origin) in entries.items():
        if name not in _SYNTAX:
            known = ", ".join(NAMES)
            raise BadSetting(f"{origin}: there is no setting {quoted(name)}; there are {known}")
        try:
            parsed[name] = _parse(name, value)
        except ValueError as error:
            raise BadSetting(f"bad setting {name} (from {origin}): {error}") from error
    return Settings(**parsed, explicit=frozenset(parsed))


def given_variables() -> dict[str, str]:
    """Return the name of each `PICLEDGER_*` variable that is set, in any case, by its setting."""
    ours = (name for name in os.environ if name.upper().startswith(ENV_PREFIX))
    return {name[len(ENV_PREFIX) :].lower(): name for name in ours}


def _parse(name: str, value: object) -> Any:
    syntax, default, text = _SYNTAX[name], getattr(Settings, name), str(value).strip()
    if syntax.is_list:
        if isinstance(value, list | tuple):
            return tuple(syntax.parse(str(item).strip()) for item in value)
        items = [] if text.lower() == "none" else map(str.strip, text.split(","))
        return tuple(syntax.parse(item) for item in items if item)
    if isinstance(value, list | dict):
        raise ValueError("takes a single value")
    if not text or (text.lower() == "none" and default is None):
        return default
    return syntax.parse(text)


def _given(flags: Mapping[str, object]) -> dict[str, tuple[object, str]]:
    """Return the value and origin of each setting that a flag or a variable gives."""
    variables = given_variables()
    given: dict[str, tuple[object, str]] = {}
    for name in NAMES:
        if flags.get(name) is not None:
            given[name] = flags[name], "a flag"
        elif variable := variables.get(name):
            given[name] = os.environ[variable], variable.upper()
    return given
