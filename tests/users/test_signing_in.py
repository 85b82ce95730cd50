"""Tokens, cookies and proxy URLs, and what ends them."""

import re

import httpx
import pytest

from picledger.storage import schema
from picledger.storage.tables import open_pages
from picledger.storage.tables.users import ROWS_PER_KIND, SignIn, add_sign_in
from tests.support.api import User, expect, problem
from tests.support.origin import origin
from tests.support.pictures import png
from tests.support.processes import wait_until

SECRET = {"X-Picledger-Secret": "only the page knows this"}


def sign_in(server, headers=SECRET, **body):
    return httpx.post(f"{server.url}/signin", json=body, headers={"Origin": server.url, **headers})


def cookie_of(server, token, headers=SECRET):
    """Return the headers of a page that has signed in."""
    cookie = sign_in(server, headers, token=token).headers["set-cookie"].partition(";")[0]
    return {**headers, "Cookie": cookie}


class Credentials:
    def __init__(self, server, user):
        self._server, self._token = server, user.auth
        self._cookie = cookie_of(server, user.token)
        self._base_url = expect(user.api.get("/api/upstreams"))[0]["baseUrl"]

    def work(self):
        web = self._server.web
        answers = [web.get("/api/me", headers=one) for one in (self._token, self._cookie)]
        return [answer.is_success for answer in (*answers, web.get(f"{self._base_url}/models"))]


@pytest.mark.both_back_ends
def test_what_ends_a_users_credentials(home, model):
    server = home.serve()
    server.upstream(model.url)
    users = {name: User(server, name) for name in ("set", "rotate", "revoke", "expire")}
    held = {name: Credentials(server, user) for name, user in users.items()}
    expect(
        server.api.patch(
            "/api/users/set", json={"admin": True, "quota": 1, "expiresInSeconds": 999}
        )
    )
    expect(server.api.patch("/api/users/expire", json={"expiresInSeconds": 0.01}))
    users["rotate"].token = expect(server.api.post("/api/users/rotate/rotate"))["token"]
    expect(server.api.post("/api/users/revoke/revoke"))
    wait_until(lambda: not held["expire"].work()[0])
    assert {name: set(one.work()) for name, one in held.items()} == {
        name: {name == "set"} for name in users
    }
    assert all(Credentials(server, users["rotate"]).work())
    expect(server.api.patch("/api/users/expire", json={"expiresInSeconds": None}))
    assert held["expire"].work() == [True, False, True]

    for refused in (
        "/api/users/admin/revoke",
        "/api/users/revoke/resume",
        "/api/users/revoke/rotate",
    ):
        problem(server.api.post(refused), 400, "invalid_request")
    assert "revoked" in problem(
        server.api.post("/api/users", json={"name": "Revoke"}), 400, "invalid_request"
    )


def test_a_new_admin_token_ends_only_the_admins_credentials(home, model):
    server = home.serve()
    server.upstream(model.url)
    user = User(server)
    own, theirs = Credentials(server, server), Credentials(server, user)
    expect(server.api.post("/api/users/admin/rotate"))
    assert (any(own.work()), all(theirs.work())) == (False, True)
    kept = b"".join(path.read_bytes() for path in home.path.rglob("*") if path.is_file())
    assert user.token.encode() not in kept + server.log.encode()


def test_a_restore_suspends_users_and_ends_cookies(home, tmp_path):
    server = home.serve()
    user = User(server)
    show, cookie = user.show(png(1)), cookie_of(server, server.token)
    home.run("backup", tmp_path / "backup")
    assert "picledger_last_backup_timestamp_seconds 0.0" not in server.api.get("/metrics").text
    server.stop()
    home.path.rename(tmp_path / "old")
    home.run("restore", tmp_path / "backup")
    server.start()
    problem(user.api.get("/api/me"), 401, "unauthorized")
    problem(server.web.get("/api/me", headers=cookie), 401, "unauthorized")
    expect(server.api.post(f"/api/users/{user.name}/resume"))
    assert [item["id"] for item in expect(user.api.get("/api/shows?q="))["items"]] == [show["id"]]


def test_a_link_signs_in_once_and_a_cookie_needs_proof_of_origin(server):
    code = expect(server.api.post("/api/signin-links"), 201)["url"].partition("#signin=")[2]
    signed_in = sign_in(server, code=code)
    assert sign_in(server, code=code).status_code == 401
    value, *attributes = signed_in.headers["set-cookie"].split("; ")
    assert {"HttpOnly", "SameSite=strict"} <= {*attributes}
    assert server.token not in value

    page = {"Cookie": value, **SECRET}

    def status(**headers):
        return server.web.delete("/api/sessions/s", headers=page | headers).status_code

    assert [status(), status(Origin="http://127.0.0.1:1"), status(Origin=server.url)] == [
        403,
        403,
        200,
    ]
    assert server.web.post("/mcp", headers={**page, "Origin": server.url}).status_code == 401
    assert httpx.post(f"{server.url}/signin", json={"token": server.token}).status_code == 403
    httpx.post(f"{server.url}/signout", headers={**page, "Origin": server.url})
    assert status(Origin=server.url) == 401


def test_the_cookie_alone_only_fetches_an_image_by_its_id(server):
    image = server.show(png(1))["images"][0]
    page = cookie_of(server, server.token)
    stolen = {"Cookie": page["Cookie"], "Origin": server.url, "Sec-Fetch-Site": "same-origin"}
    routes = [
        (method.upper(), re.sub("{.*?}", "x", path))
        for path, methods in server.web.get("/schema/openapi.json").json()["paths"].items()
        for method, operation in methods.items()
        if operation.get("security")
    ]
    routes += [
        ("POST", "/mcp"),
        ("POST", "/api/pages/launches"),
        ("GET", "/api/pages/events/x"),
        ("GET", f"/api/images/{image['id']}?for=model"),
        ("GET", f"/api/images/{image['id'][:12]}"),
    ]
    assert {("GET", "/metrics"), ("POST", "/api/signin-links")} <= {*routes}
    for guess in ("", page["Cookie"].partition("=")[2], page["Cookie"][-64:]):
        headers = stolen | {"X-Picledger-Secret": guess}
        assert {server.web.request(*route, headers=headers).status_code for route in routes} == {
            401
        }
        httpx.post(f"{server.url}/signout", headers=headers)
    assert server.web.get("/api/me", headers=page).is_success
    for query in ("", "?size=thumb"):
        assert server.web.get(f"/api/images/{image['id']}{query}", headers=stolen).is_success


def test_a_planted_cookie_is_never_taken_for_the_pages_own(server):
    user, other = User(server), User(server)
    page = cookie_of(server, user.token)
    own, planted = page["Cookie"], cookie_of(server, other.token, {})["Cookie"]
    forged = planted[:-64] + own[-64:]

    def name(*cookies, secret=SECRET):
        headers = {"Cookie": "; ".join(cookies), **secret}
        return server.web.get("/api/me", headers=headers).json().get("name")

    assert [name(planted), name(planted, secret={}), name(forged)] == [None] * 3
    assert name(planted, forged, own, planted) == user.name
    image = f"/api/images/{user.upload(png(7))['id']}"
    assert server.web.get(image, headers={"Cookie": f"{planted}; {own}"}).is_success
    again = cookie_of(server, user.token, page)["Cookie"]
    assert (name(own), name(again)) == (None, user.name)


@pytest.mark.both_back_ends
def test_a_user_keeps_only_the_newest_sign_ins_and_open_pages(home):
    home.serve().stop()
    far, count = 2**50, ROWS_PER_KIND + 3
    added = [("quiet", far), *(("busy", far + n) for n in range(1, count))]
    with home.store() as store, store.ledger.writing() as tx:
        for owner, until in added:
            add_sign_in(tx, SignIn(str(until), "link", owner, "", until))
            open_pages.put(tx, "library", str(until), owner, until)
        for table in (schema.sign_ins, schema.open_pages):
            kept = {(row.owner, row.expires_at) for row in tx.execute(table.select())}
            assert kept == {added[0], *added[-ROWS_PER_KIND:]}


def test_a_relayed_page_cannot_act_on_this_origin(server, browser):
    def page_that_acts(handler):
        script = b"<title>inert</title><script>document.title = 'ran'</script>"
        handler.answer(body=script, Content_Type="text/html", Clear_Site_Data='"*"')

    with origin(page_that_acts) as url, browser.new_page() as page:
        answer = page.goto(f"{server.upstream(url)}/page")
        assert (page.title(), answer.header_value("clear-site-data")) == ("inert", None)


def test_deletions_and_changes_are_recorded(server):
    user = User(server)
    show = user.show(png(1))
    user.api.delete(f"/api/shows/{show['id']}", headers={"X-Forwarded-For": "192.0.2.1, 192.0.2.9"})
    expect(server.api.post("/api/prune", json={"owner": user.name, "dryRun": True}))
    expect(server.api.post("/api/prune", json={"owner": user.name}))
    page = expect(server.api.get("/api/audit?limit=2"))
    entries = (
        page["items"]
        + expect(server.api.get("/api/audit", params={"cursor": page["nextCursor"]}))["items"]
    )
    assert [(entry["user"], entry["address"], entry["action"]) for entry in entries[:3]] == [
        ("admin", "127.0.0.1", "prune"),
        (user.name, "192.0.2.9", "rm"),
        ("admin", "127.0.0.1", "users add"),
    ]
    assert show["id"] in entries[1]["detail"]
