"""Parsers for the values of settings. Each raises `ValueError`, with a message for the user."""

import re
from contextlib import suppress
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from urllib.parse import urlsplit

from picledger.errors import quoted

# One letter before a colon is a drive on Windows.
_REMOTE = re.compile(r"""[\s"'<]*(?:(?:[A-Za-z][\w+.-]+:)+[/\\]|[\w.-]+@[\w.-]+:)""")
_PROXY_PORTS = {"https": 443} | dict.fromkeys(
    ("http", "socks4", "socks4a", "socks5", "socks5h"), 1080
)


def require_local(text: str) -> None:
    """Refuse a URL or a remote path, which would otherwise become a local folder named `s3:`."""
    if _REMOTE.match(text):
        raise ValueError(f"{quoted(text)} is a URL or on another host; give a path on this machine")


def path(text: str) -> Path:
    return _as_written(text).absolute()


def absolute_path(text: str) -> Path:
    """Read a path that must mean the same wherever the server is started."""
    if not (found := _as_written(text)).is_absolute():
        raise ValueError(f"{quoted(text)} is not an absolute path")
    return found


def _as_written(text: str) -> Path:
    """Read a path, without the quotes that cmd's `set NAME="..."` keeps."""
    if re.search(r"[\x00-\x1f]", text):  # TOML takes the \t of "C:\temp" for a tab
        raise ValueError(
            "holds a control character; in config.toml, a path with backslashes needs single quotes"
        )
    require_local(text)
    try:
        return Path(re.sub(r'^"(.+)"$', r"\1", text)).expanduser()
    except RuntimeError as error:
        raise ValueError(f"{quoted(text)} names an unknown user's folder") from error


def host(text: str) -> str:
    if not re.fullmatch(r"[\w.-]+|\[?[0-9A-Fa-f.]*:[0-9A-Fa-f.]*:[\w:.%]*\]?", text):
        raise ValueError(f"{quoted(text)} is not a host name or an address, without a port")
    return text.strip("[]")


def port(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,5}", text) or int(text) > 65535:
        raise ValueError(f"{quoted(text)} is not a port from 0 to 65535")
    return int(text)


def positive_count(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", text) or not int(text):
        raise ValueError(f"{quoted(text)} is not a whole number of 1 or more")
    return int(text)


def network(text: str) -> IPv4Network | IPv6Network:
    return ip_network(text, strict=False)


def token(text: str) -> str:
    if not re.fullmatch(r"[!-~]+", text):
        raise ValueError("may hold only printable ASCII characters, without spaces")
    return text


def database_url(text: str) -> str:
    with suppress(ValueError):  # its message could quote a part of the password
        if text.startswith(("postgresql://", "postgres://")) and urlsplit(text).port != 0:
            return text
    raise ValueError("must be like postgresql://USER:PASSWORD@HOST:PORT/DATABASE")


def proxy_url(text: str) -> str:
    """Read a proxy's URL as curl does: the scheme defaults to http, and the port to 1080."""
    from yarl import URL  # slow to import

    with suppress(ValueError):  # its message could quote a part of the password
        url = URL(text if "://" in text else f"http://{text}")
        if url.host and url.scheme in _PROXY_PORTS and not re.search(r"\s", text):
            address = f"{url.host_subcomponent}:{url.explicit_port or _PROXY_PORTS[url.scheme]}"
            return f"{url.scheme}://{''.join(url.raw_authority.rpartition('@')[:2])}{address}"
    raise ValueError(f"must be like http://HOST:PORT; the schemes are {', '.join(_PROXY_PORTS)}")


def images_url(text: str) -> str:
    if re.fullmatch(r"s3://[a-z0-9._-]+(/[^?#]*)?", text):
        return text.rstrip("/")
    if "://" in text:
        raise ValueError("must be a folder or s3://BUCKET/PREFIX")
    return str(path(text))
