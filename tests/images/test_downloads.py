"""`url` sources."""

import asyncio
import gzip
import os
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import brotli
import pytest

from picledger.addresses import AllowRule
from picledger.config.settings import Settings
from picledger.errors import SourceUnavailable, UrlNotAllowed
from picledger.images.sources import urls
from tests.support.api import problem
from tests.support.origin import origin
from tests.support.pictures import png
from tests.support.service import Home
from tests.support.tls import Authority

PNG = png(3)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with closing(Home(tmp_path_factory.mktemp("downloads"), fetch_allow="127.0.0.1")) as home:
        yield home.app()


def downloader(allowed="127.0.0.1", **settings):
    return urls.Downloader(Settings(fetch_allow=(AllowRule.parse(allowed),), **settings))


def test_redirects_are_followed_five_times(server):
    def count_down(handler):
        left = int(handler.path[1:])
        handler.answer(302, Location=f"/{left - 1}") if left else handler.answer(body=PNG)

    with origin(count_down) as url:
        assert server.web.get(server.show({"url": f"{url}/5"})["images"][0]["url"]).content == PNG
        assert "redirects" in problem(
            server.try_show({"url": f"{url}/6"}), 422, "source_unavailable"
        )


def test_a_redirect_cannot_leave_what_is_allowed(home):
    visits = []
    with origin(visits.append) as hidden, origin(lambda h: h.answer(302, Location=hidden)) as url:
        server = home.serve(fetch_allow=url.removeprefix("http://"))
        detail = problem(server.try_show({"url": url}), 403, "url_not_allowed")
    both = f"{url},{hidden}".replace("http://", "")
    assert f"`picledger config set fetch_allow {both}`" in detail
    assert not visits


def test_a_download_is_cut_off_at_the_limit(server):
    def endless(handler):
        handler.begin()
        while True:
            handler.wfile.write(bytes(65_536))

    bomb = gzip.compress(bytes(100 * 2**20), 1)
    for respond in (endless, lambda h: h.answer(body=bomb, Content_Encoding="gzip")):
        with origin(respond) as url:
            assert "20 MiB" in problem(server.try_show({"url": url}), 413, "too_large")


def test_a_failed_download_says_why(server):
    with origin(lambda h: h.answer(404)) as url:
        assert "HTTP 404" in problem(server.try_show({"url": url}), 422, "source_unavailable")
    problem(server.try_show({"url": url}), 422, "source_unavailable")
    for bad in ("file:///etc/hostname", "ftp://a.example/x", "http://", "http://[", "a.png"):
        problem(server.try_show({"url": bad}), 400, "invalid_request")


def test_a_download_that_drips_is_given_up(monkeypatch):
    def drip(handler):
        handler.begin()
        while True:
            handler.wfile.write(b".")
            time.sleep(0.02)

    monkeypatch.setattr(urls, "SECONDS", 0.3)
    with origin(drip) as url, ThreadPoolExecutor() as pool:
        fetching = pool.submit(asyncio.run, downloader().fetch(url))
        assert "did not end" in str(fetching.exception())


@pytest.mark.parametrize(
    ("given", "sent"),
    [
        ("/b/logo%26mark%402x.png?sig=a%2Fb%3d&x=%7E", None),
        ("/a//b;v=1/[x]|y.png?q=a+b&r=100%&s[]=1", None),
        ("/my shot/图.png?n=é#top", "/my%20shot/%E5%9B%BE.png?n=%C3%A9"),
        ("/a/../b/./c.png", "/b/c.png"),
    ],
)
def test_a_link_is_sent_as_a_browser_sends_it(server, given, sent):
    def respond(handler):
        if handler.path == "/start":
            handler.answer(302, Location=given.encode().decode("latin-1"))
        else:
            seen.append(handler.path)
            handler.answer(body=png())

    seen = []
    with origin(respond) as url:
        server.show({"url": url + given}, {"url": f"{url}/start"})
    assert seen == [sent or given] * 2


def test_cookies_compression_and_long_headers_work_as_in_a_browser(server):
    def respond(handler):
        if handler.headers["Cookie"] != "pass=a/b=":
            handler.answer(302, Location="?again", Set_Cookie="pass=a/b=; Path=/")
        else:
            policy = {"Content_Security_Policy": "x" * 20_000} | {f"X_{n}": n for n in range(200)}
            handler.answer(body=gzip.compress(png(3)), Content_Encoding="gzip", **policy)

    with origin(respond) as url:
        pasted = [form.format(f"{url}/a.png") for form in ("{}", "<{}>", '"{}"', "![a b]({})")]
        shown = server.show(*({"url": one} for one in pasted))["images"]
    assert {(server.web.get(one["url"]).content, one["name"]) for one in shown} == {(PNG, "a.png")}


def test_brotli_is_unpacked_but_not_past_the_limit(server):
    bodies = {"/a": PNG, "/large": bytes(30 << 20)}

    def respond(handler):
        handler.answer(body=brotli.compress(bodies[handler.path], quality=1), Content_Encoding="br")

    with origin(respond) as url:
        assert server.show({"url": f"{url}/a"})["images"][0]["bytes"] == len(PNG)
        problem(server.try_show({"url": f"{url}/large"}), 413, "too_large")


@pytest.fixture
def behind_a_proxy(monkeypatch, tmp_path):
    """Yield a downloader for which no outside name resolves, and what its proxy saw."""

    def resolve(host, *args, real=socket.getaddrinfo, **options):
        known = {"127.0.0.1": "127.0.0.1", "10.0.0.7": "10.0.0.7", "wiki.test": "10.0.0.7"}
        if host not in known:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return real(known[host], *args, **options)

    def relay(handler):
        seen.append(handler.path)
        if handler.command == "GET" or handler.path != "images.test:443":
            return handler.answer(200 if handler.command == "GET" else 403, png())
        handler.begin(200)
        tls = authority.server("images.test")
        with tls.wrap_socket(handler.connection.dup(), server_side=True) as inner:
            inner.recv(65_536)
            inner.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(png()), png()))
        return None

    authority, seen = Authority(tmp_path), []
    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with origin(relay) as proxy:
        monkeypatch.setenv("ALL_PROXY", proxy)
        yield downloader("listed.test", ca_file=authority.file), seen


@pytest.mark.parametrize("url", ["https://images.test/a.png", "http://listed.test/a.png"])
def test_a_download_goes_through_the_network_proxy(behind_a_proxy, url):
    assert asyncio.run(behind_a_proxy[0].fetch(url)) == png()


@pytest.mark.parametrize(
    ("url", "error", "words"),
    [
        ("https://10.0.0.7/a.png", UrlNotAllowed, "not a public address"),
        ("https://wiki.test/a.png", UrlNotAllowed, "not a public address"),
        ("https://intranet/a.png", SourceUnavailable, "network proxy .* was not used"),
        ("http://images.test/a.png", SourceUnavailable, "network proxy .* was not used"),
    ],
)
def test_the_proxy_gets_no_host_that_may_be_private(behind_a_proxy, url, error, words):
    downloads, seen = behind_a_proxy
    with pytest.raises(error, match=words):
        asyncio.run(downloads.fetch(url))
    assert seen == []


def test_a_refusal_by_the_proxy_names_it(behind_a_proxy):
    with pytest.raises(SourceUnavailable, match=r"network proxy http://127.0.0.1:\d+: status 403"):
        asyncio.run(behind_a_proxy[0].fetch("https://blocked.test/a.png"))
