import httpx
import pytest

from tests.support.api import expect, problem
from tests.support.nginx import documented_proxy
from tests.support.pictures import data_uri, png


def forwarded(**parts):
    return [(f"X-Forwarded-{name}", value) for name, value in parts.items()]


def base_of(server, headers):
    return server.show(png(), headers=headers)["url"].rpartition("/show/")[0]


@pytest.mark.parametrize(
    ("headers", "base"),
    [
        (forwarded(host="a.example", prefix="/img/"), "http://a.example/img"),
        (
            forwarded(host="a.example", prefix="img//x(1)"),
            "http://a.example/img/x%281%29",
        ),
        (forwarded(host="a.example", prefix="/"), "http://a.example"),
        (forwarded(proto="https, http", host="a.example, b:8080"), "https://a.example"),
        (forwarded(host="a.example") + forwarded(host="b.example"), "http://a.example"),
        (forwarded(proto="HTTPS", host="A.Example", port="443"), "https://a.example"),
        (forwarded(host="a.example:81", port="82"), "http://a.example:81"),
        (forwarded(host="a.example", port="82"), "http://a.example:82"),
        (forwarded(host="[2001:DB8::1]:81"), "http://[2001:db8::1]:81"),
        ([*forwarded(proto="https", port="443"), ("Host", "a.example:8765")], "https://a.example"),
        (
            [("Forwarded", 'for="[::1]";Proto=https;host="a.example:81", host=b')],
            "https://a.example:81",
        ),
        (
            [("Forwarded", "proto=https;host=b.example"), *forwarded(host="a.example")],
            "https://a.example",
        ),
        ([("Host", "0.0.0.0:81")], "http://127.0.0.1:81"),
        ([("Host", "[::]:80")], "http://127.0.0.1"),
    ],
)
def test_the_base_follows_the_request(server, headers, base):
    assert base_of(server, headers) == base


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("X-Forwarded-Proto", "javascript"),
        ("X-Forwarded-Host", "a.example/x) [y](z"),
        ("X-Forwarded-Host", "user@a.example"),
        ("X-Forwarded-Port", "70000"),
        ("X-Forwarded-Prefix", "/a/../b"),
        ("X-Forwarded-Prefix", "/a?b"),
        ("X-Forwarded-Prefix", "https://a.example"),
        ("Forwarded", "proto=ftp"),
    ],
)
def test_a_malformed_header_is_named_and_nothing_is_stored(server, name, value):
    show, before = server.show(png()), server.home.files()
    assert name in problem(server.try_show(png(9), headers={name: value}), 400, "invalid_request")
    assert server.home.files() == before
    assert server.web.get(show["images"][0]["url"], headers={name: value}).status_code == 200


def test_links_are_not_stored(server):
    show = server.show(png(), headers=forwarded(host="a.example"))
    assert expect(server.api.get(f"/api/shows/{show['id']}"))["url"].startswith(server.url)


def test_an_untrusted_peer_is_ignored_with_one_log_line(home):
    server = home.serve(trusted_proxies="192.0.2.0/24")
    for _ in range(2):
        assert base_of(server, forwarded(host="a.example", proto="nonsense")) == server.url
    assert server.log.count("trusted_proxies") == 1


@pytest.mark.parametrize("prefix", ["/pics", "/show", "/a/b"])
def test_public_url_decides_and_its_path_is_optional(home, prefix):
    server = home.serve(public_url=f"https://a.example{prefix}/")
    show = server.show(png(), headers=forwarded(host="b.example", proto="nonsense"))
    assert show["url"] == f"https://a.example{prefix}/show/{show['id']}"
    for start in (prefix, ""):
        assert server.web.get(f"{start}/show/{show['id']}/0").content == png()
        assert expect(server.api.get(f"{start}/api/shows/{show['id']}")) == show


def test_a_link_made_through_nginx_at_a_subpath_works_through_it(server, tmp_path):
    large = png(1, (1200, 1200))
    with documented_proxy(tmp_path, server) as base:
        body = {"images": [{"image": {"data": data_uri(large)}}]}
        show = expect(httpx.post(f"{base}/api/shows", json=body, headers=server.auth), 201)
        assert show["images"][0]["url"] == f"{base}/show/{show['id']}/0"
        assert httpx.get(show["images"][0]["url"]).content == large
    log = (tmp_path / "access.log").read_text()
    assert "/show/" in log
    assert show["id"] not in log
