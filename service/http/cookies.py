"""The sign-in cookie, and the secret that must come with it.

Cookies ignore ports, so any other server on the browser's host can read ours, or replace it.
Our page therefore keeps a random secret in `localStorage`, which only its own origin can read, and
sends it in a header. Alone, the cookie only fetches an image by its id, as an `<img>` must.
"""

import re
from urllib.parse import urlsplit

from litestar.datastructures import Cookie

from picledger.caller import Identity
from picledger.errors import OriginNotAllowed
from picledger.http.request import Connection
from picledger.links import IMAGE_ID, Links
from picledger.users.access import COOKIE_LIFETIME, Access, is_paired

_IMAGE_PATH = re.compile(f"/api/images/{IMAGE_ID.pattern}")
# Another server can add cookies of our name under other paths. Each one costs a lookup.
_MOST_COOKIES = 8


class BrowserSession:
    """The cookies and the secret of one request."""

    def __init__(self, connection: Connection, links: Links) -> None:
        self._connection, self._links = connection, links
        self._access: Access = connection.app.state.runtime.access
        self.secret = connection.headers.get("x-picledger-secret", "")

    async def user(self) -> Identity | None:
        cookies = await (self._cookies() if self._is_for_image() else self._paired_cookies())
        if cookies:
            is_change = self._connection.scope.get("method") != "GET"
            require_own_origin(self._connection, self._links, is_change=is_change)
        for cookie in cookies:
            if who := await self._access.by_cookie(cookie):
                return who
        return None

    async def end(self) -> None:
        for cookie in await self._paired_cookies():
            await self._access.sign_out(cookie)

    async def cookie(self, value: str) -> Cookie:
        """Return the sign-in cookie to set. An empty value deletes it.

        It has no path, so the browser takes the page's own folder.
        """
        return Cookie(
            await self._name(),
            value=value,
            path="",
            max_age=int(COOKIE_LIFETIME.total_seconds()) if value else 0,
            httponly=True,
            secure=self._connection.headers.get("origin", "").startswith("https:"),
            samesite="strict",
        )

    async def _name(self) -> str:
        """Return the cookie's name.

        Each store and port has its own, so no sign-in replaces another.
        """
        port = urlsplit(self._links.base).port or ""
        return f"picledger_{(await self._access.store_id())[:12]}{port}"

    async def _cookies(self) -> list[str]:
        """Return every value under our name; Litestar's parser would keep only one.

        Browsers send the longest path first, so ours usually comes after any that were added.
        """
        header, name = ";".join(self._connection.headers.getall("cookie", [])), await self._name()
        pairs = (pair.strip().partition("=") for pair in header.split(";"))
        return [value for key, _, value in pairs if key == name][::-1][:_MOST_COOKIES]

    async def _paired_cookies(self) -> list[str]:
        return [cookie for cookie in await self._cookies() if is_paired(cookie, self.secret)]

    def _is_for_image(self) -> bool:
        scope = self._connection.scope
        is_plain_read = scope.get("method") == "GET" and scope["query_string"] in (
            b"",
            b"size=thumb",
        )
        return is_plain_read and _IMAGE_PATH.fullmatch(scope["path"]) is not None


def require_own_origin(connection: Connection, links: Links, *, is_change: bool) -> None:
    """Refuse a request unless the browser says that it comes from one of our own pages.

    SameSite alone would let a page on another port use the cookie. A read that names no origin is
    allowed.
    """
    site, origin = connection.headers.get("sec-fetch-site"), connection.headers.get("origin")
    is_proven = site == "same-origin" or (origin or "").lower() == origin_of(links)
    is_foreign = origin is not None or site in ("same-site", "cross-site")
    if not is_proven and (is_change or is_foreign):
        raise OriginNotAllowed("a cookie counts only in requests from picledger's own pages")


def origin_of(links: Links) -> str:
    base = urlsplit(links.base)
    return f"{base.scheme}://{base.netloc}"
