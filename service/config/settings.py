"""The settings: from flags, then `PICLEDGER_*` variables, then `config.toml`, then defaults."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import timedelta
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from platformdirs import user_data_path
from pydantic import (
    BeforeValidator,
    Field,
    PlainSerializer,
    ValidationError,
)
from pydantic_settings import (
    BaseSettings,
    EnvSettingsSource,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
)

from service.addresses import AllowRule
from service.config import config_file, units
from service.errors import Failure, quoted
from service.links import parse_base

ENV_PREFIX = "PICLEDGER_"


class BadSetting(Failure):
    pass


def _text(parse: Callable[[str], Any]) -> BeforeValidator:
    return BeforeValidator(lambda value: parse(str(value).strip()))


def _items(value: object) -> object:
    if isinstance(value, str):
        return [item for part in value.split(",") if (item := part.strip())]
    return value


def _path(text: str) -> Path:
    try:
        return Path(text).expanduser().absolute()
    except RuntimeError as error:
        raise ValueError(f"{quoted(text)} names an unknown user's folder") from error


def _host(text: str) -> str:
    if not re.fullmatch(r"[\w.-]+|\[?[0-9A-Fa-f.]*:[0-9A-Fa-f.]*:[\w:.%]*\]?", text):
        raise ValueError(f"{quoted(text)} is not a host name or an address, without a port")
    return text.strip("[]")


def _token(text: str) -> str:
    if not re.fullmatch(r"[!-~]+", text):
        raise ValueError("may hold only printable ASCII characters, without spaces")
    return text


def _database_url(text: str) -> str:
    with suppress(ValueError):  # its message could quote a part of the password
        if text.startswith(("postgresql://", "postgres://")) and urlsplit(text).port != 0:
            return text
    raise ValueError("must be like postgresql://USER:PASSWORD@HOST:PORT/DATABASE")


def _images_url(text: str) -> str:
    if re.fullmatch(r"s3://[a-z0-9._-]+(/[^?#]*)?", text):
        return text.rstrip("/")
    if "://" in text:
        raise ValueError("must be a folder or s3://BUCKET/PREFIX")
    return str(_path(text))


Duration = Annotated[timedelta, _text(units.parse_duration), PlainSerializer(units.spell_duration)]
Lifetime = Annotated[timedelta, _text(units.parse_lifetime), PlainSerializer(units.spell_duration)]
Size = Annotated[int, _text(units.parse_size), PlainSerializer(units.spell_size)]
Folder = Annotated[Path, _text(_path)]
BaseUrl = Annotated[str, _text(parse_base)]
Network = Annotated[IPv4Network | IPv6Network, _text(lambda text: ip_network(text, strict=False))]
Allowed = Annotated[AllowRule, _text(AllowRule.parse), PlainSerializer(str)]
Listed = BeforeValidator(_items)


class Settings(BaseSettings):
    """`docs/settings.md` says what each one means. Get them from `load`."""

    model_config = SettingsConfigDict(
        frozen=True, env_prefix=ENV_PREFIX, enable_decoding=False, validate_default=False
    )

    home: Folder = Field(default_factory=lambda: user_data_path("picledger", appauthor=False))
    host: Annotated[str, _text(_host)] = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535)] = 8765
    token: Annotated[str, _text(_token)] | None = None
    url: BaseUrl | None = None
    public_url: BaseUrl | None = None
    trusted_proxies: Annotated[tuple[Network, ...], Listed] = (
        ip_network("127.0.0.0/8"),
        ip_network("::1/128"),
    )
    roots: Annotated[tuple[Folder, ...], Listed] = ()
    fetch_allow: Annotated[tuple[Allowed, ...], Listed] = ()
    show_ttl: Lifetime | None = None
    pick_ttl: Lifetime = timedelta(hours=24)
    upload_grace: Duration = timedelta(hours=1)
    occurrence_ttl: Lifetime = timedelta(days=90)
    sweep_interval: Lifetime = timedelta(minutes=10)
    max_storage: Size | None = None
    database_url: Annotated[str, _text(_database_url)] | None = None
    images_url: Annotated[str, _text(_images_url)] | None = None

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        *others: PydanticBaseSettingsSource,
        **named: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        # `load` layers the sources itself, so that an error can say where a value came from.
        return (init_settings,)


LISTS = ("trusted_proxies", "roots", "fetch_allow")


def load(**flags: object) -> Settings:
    """The settings in force. A flag that is None was not given. Raises `BadSetting`."""
    given = _given(flags)
    home = locate_home(**flags)
    stored = config_file.read(home)
    if "home" in stored:
        raise BadSetting(f"{config_file.path(home)} cannot set `home`; use {ENV_PREFIX}HOME")
    return validate(
        {name: (value, str(config_file.path(home))) for name, value in stored.items()} | given
    )


def locate_home(**flags: object) -> Path:
    """The home alone, which can be found even while other settings are broken."""
    return validate({name: entry for name, entry in _given(flags).items() if name == "home"}).home


def validate(entries: Mapping[str, tuple[object, str]]) -> Settings:
    """Settings from `{name: (value, where it was found)}`. Raises `BadSetting`."""
    values: dict[str, Any] = {}
    for name, (value, origin) in entries.items():
        if name not in Settings.model_fields:
            known = ", ".join(Settings.model_fields)
            raise BadSetting(f"{origin}: there is no setting {quoted(name)}; there are {known}")
        if not (isinstance(value, str) and value.strip().lower() in ("", "none")):
            values[name] = value
        elif name in LISTS:
            values[name] = ()
        elif value.strip() and Settings.model_fields[name].default is not None:
            values[name] = value  # "none" is no value for this one; let its type say so
    try:
        return Settings(**values)
    except ValidationError as error:
        first = error.errors()[0]
        name = str(first["loc"][0])
        reason = first["msg"].removeprefix("Value error, ")
        raise BadSetting(f"bad setting {name} (from {entries[name][1]}): {reason}") from error


def _given(flags: Mapping[str, object]) -> dict[str, tuple[object, str]]:
    variables = EnvSettingsSource(Settings)()
    return {name: (value, ENV_PREFIX + name.upper()) for name, value in variables.items()} | {
        name: (value, "a flag") for name, value in flags.items() if value is not None
    }
