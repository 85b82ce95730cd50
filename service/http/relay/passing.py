"""Which parts of a request's URL and headers, and of a response's headers, pass the proxy."""

import re
from collections.abc import Iterable
from urllib.parse import parse_qs, unquote

from yarl import URL

from picledger.errors import InvalidRequest
from picledger.http import asgi
from picledger.proxy import base_urls
from picledger.storage.tables.upstreams import Upstream

_HOP_BY_HOP = {
    *(b"connection", b"keep-alive", b"proxy-authenticate", b"proxy-authorization"),
    *(b"proxy-connection", b"te", b"trailer", b"transfer-encoding", b"upgrade"),
}
_NEVER_SENT = (b"host", b"expect", base_urls.VARIABLE_HEADER.encode())
# Cookies belong to our origin. The rest is what edges and sign-on proxies in front of us add: the
# user's address, identity and credentials. Cloudflare's AI Gateway takes `cf-aig-*` from clients.
_NOT_SENT = re.compile(
    rb"""cookie2? | via | cdn-loop | (x-)?forwarded(-.*)? | x-(original|orig)-.*
    | (x-)?(real|true-client|client|cluster-client|originating|remote|proxyuser|user)-(ip|addr)
    | cf-(?!aig-).* | cloudfront-.* | fastly-.* | fly-.* | akamai-.* | x-akamai-.* | x-nf-.*
    | x-vercel-(ip|forwarded|proxied|proxy|oidc|protection|sc|ja4|id|deployment).*
    | x-amzn-(oidc|mtls|ava|tls|lattice|trace|apigateway)-.* | x-amz-cf-.* | x-apigateway-.*
    | x-goog-(iap|authenticated)-.* | x-appengine-.* | x-serverless-authorization
    | x-(endpoint-)?api-userinfo | x-cloud-trace-context | do-connecting-ip
    | x-ms-(client-principal|token|proxy).* | x-azure-.* | x-arr-.* | x-fd-.* | x-waws-.*
    | x-appservice-.* | (x-)?(tailscale|ngrok|teleport|pomerium|authentik|authelia|vouch)-.*
    | (x-)?(remote|webauth|auth-request|authenticated|oidc|oauth2?|keycloak|sso|saml)-.*
    | oidc_.* | remote_.* | gap-(auth|signature) | x-(envoy|consumer|credential|anonymous)-.*
    | x-auth-(user|username|userid|email|name|groups|roles|subject|expiresin)
    | x-(user|username|userinfo|email|groups|id-token|access-token|refresh-token|scheme)
    | x-user-(email|name|groups|roles) | x-jwt-.* | (x-)?ssl[-_]client[-_].*
    | (x-)?client-(cert|dn|verify).*""",
    re.VERBOSE,
)
# These are the headers that we set ourselves, and all that a browser would apply to our whole
# origin.
_NOT_RETURNED = re.compile(
    rb"""date | x-picledger-once | set-cookie2? | clear-site-data | alt-svc | nel | report-to
    | strict-transport-security | service-worker-allowed | access-control-allow-credentials""",
    re.VERBOSE,
)
_OUR_COOKIE = re.compile(rb"\bpicledger_\w+=[^;]*;? *")
_CREDENTIALS = (b"authorization", b"x-api-key", b"api-key", b"x-goog-api-key")


def target(upstream: Upstream, scope: asgi.Scope) -> URL:
    """Return the upstream's URL for a request, with the rest of the path as it was spelled.

    Raises `InvalidRequest` if any way of decoding the path would lead out of the base URL.
    """
    rest = "".join(f"/{part}" for part in scope["raw_path"].decode("latin-1").split("/")[4:])
    decoded = rest
    while decoded != (again := unquote(decoded)):
        decoded = again
    if any(part.partition(";")[0].strip() == ".." for part in re.split(r"[/\\?#]", decoded)):
        raise InvalidRequest("the path leads out of the upstream's base URL")
    variable = dict(scope["headers"]).get(base_urls.VARIABLE_HEADER.encode())
    url = base_urls.join(upstream.url, rest)
    base_urls.require_intended(variable, upstream.name, url)
    query = scope["query_string"].decode("latin-1")
    return URL(url + (f"?{query}" if query else ""), encoded=True)


def request_headers(upstream: Upstream, given: Iterable[tuple[bytes, bytes]]) -> asgi.Headers:
    allowed = set(upstream.pass_headers.encode().split())
    return [
        (name, _OUR_COOKIE.sub(b"", value) if name == b"cookie" else value)
        for name, value in _end_to_end(given)
        if name not in _NEVER_SENT and (name in allowed or not _NOT_SENT.fullmatch(name))
    ]


def response_headers(given: Iterable[tuple[bytes, bytes]]) -> asgi.Headers:
    return [(n, v) for n, v in _end_to_end(given) if not _NOT_RETURNED.fullmatch(n)]


def _end_to_end(headers: Iterable[tuple[bytes, bytes]]) -> asgi.Headers:
    lowered = [(name.lower(), value) for name, value in headers]
    listed = b",".join(value for name, value in lowered if name == b"connection")
    dropped = _HOP_BY_HOP | {name.strip() for name in listed.lower().split(b",")}
    return [(name, value) for name, value in lowered if name not in dropped]


def credential(scope: asgi.Scope) -> str:
    """Return every part of a request that may hold the provider's key. It is only ever hashed."""
    headers = dict(scope["headers"])
    in_query = parse_qs(scope["query_string"].decode("latin-1")).get("key")
    return repr([*map(headers.get, _CREDENTIALS), in_query])
