"""Reading the proxy's base URLs, and checking that a client meant the upstream behind one."""

import re
from contextlib import suppress

from picledger.caller import USER_NAME
from picledger.errors import InvalidRequest
from picledger.links import parse_base

KEY = re.compile(rf"(?:(?P<user>{USER_NAME.pattern})\.)?[0-9a-f]{{32}}")
"""The pattern of a base URL's last part, which names any user but the home's owner."""

VARIABLE_HEADER = "x-picledger-variable"
"""This header holds `NAME=value` of a variable that the client would obey without the proxy."""

_CODEX_ENDING = "/backend-api/codex"

_BASE_URL = re.compile(
    rf"(?P<server>https?://.+)/llm/(?P<name>[^/]+)/(?P<key>{KEY.pattern})(?P<rest>/.*)?"
)


def parse(url: object) -> re.Match[str] | None:
    """Return the `server`, `name`, `key` and `rest` of any picledger's base URL, or else None."""
    return _BASE_URL.fullmatch(str(url).strip())


def ending(url: str) -> str:
    """Return the end of a provider's URL that a base URL for it must have too.

    Under a ChatGPT login, Codex enables some features only if its base URL ends as ChatGPT's does.
    """
    return _CODEX_ENDING if url.endswith(_CODEX_ENDING) else ""


def join(upstream_url: str, rest: str) -> str:
    """Return the address to which a base URL leads if `rest` follows its key.

    The upstream's `ending` may be repeated there, or left out.
    """
    own = ending(upstream_url)
    return upstream_url + (rest.removeprefix(own) if f"{rest}/".startswith(f"{own}/") else rest)


def is_under(url: str, base: str) -> bool:
    """Return whether `url` is `base` or lies below it. `base` may be spelled as a user would."""
    with suppress(ValueError):
        return f"{url}/".startswith(f"{parse_base(base.strip())}/")
    return False


def require_intended(header: bytes | None, upstream_name: str, target_url: str) -> None:
    """Refuse a request whose `VARIABLE_HEADER` names another address than `target_url`.

    Such a request carries a key for that other address. The message leaves out the variable's
    value, which may hold a password.
    """
    name, _, value = (header or b"").decode("latin-1").partition("=")
    if not value.strip() or is_under(target_url, value):
        return
    if (own := parse(value)) and own["name"] == upstream_name:
        return
    raise InvalidRequest(
        f"{name} names another address than picledger's upstream {upstream_name}, so the request "
        f"and its key were not sent on; unset {name}, or run `picledger connect CLIENT --no-proxy`"
    )
