"""Short ways to call the HTTP API, and to check its answers."""

import itertools
import ssl
from functools import partial

import httpx
from sqlalchemy import select

from picledger.storage import schema
from picledger.storage.tables import upstreams
from tests.support.pictures import data_uri
from tests.support.processes import wait_until

_names = itertools.count()


def http_client(url, **options):
    """Return a client for plain HTTP. It skips loading certificate authorities, which is slow."""
    no_authorities = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    return httpx.Client(base_url=url, timeout=90, trust_env=False, verify=no_authorities, **options)


class Api:
    """A subclass sets `home`, `token`, and two clients: `api` sends the token, `web` does not."""

    @property
    def auth(self):
        return {"Authorization": f"Bearer {self.token}"}

    def upload(self, data):
        return expect(self.api.post("/api/images", content=data), 201)

    def try_show(self, *images, headers=None, **fields):
        """Post a show and return the response. Each image is bytes or a source."""
        sources = [{"data": data_uri(i)} if isinstance(i, bytes) else i for i in images]
        body = {"images": [{"image": source} for source in sources], **fields}
        return self.api.post("/api/shows", json=body, headers=headers)

    def show(self, *images, **fields):
        return expect(self.try_show(*images, **fields), 201)

    def try_ask(self, *questions, **fields):
        return self.api.post("/api/picks", json={"questions": questions, **fields})

    def ask(self, *questions, **fields):
        return expect(self.try_ask(*questions, **fields), 201)

    def pick(self, pick, **query):
        return expect(self.api.get(f"/api/picks/{pick['id']}", params=query))

    def touched_at(self, pick):
        query = select(schema.picks.c.touched_at).where(schema.picks.c.id == pick["id"])
        with self.home.store() as store:
            return store.ledger.read_sync(lambda tx: tx.scalar(query))

    def answer(self, pick, *selected, question="q"):
        body = {"answers": [{"id": question, "selected": selected}]}
        return self.web.post(f"/ask/{pick['id']}/answer", json=body)

    def upstream(self, url, read_image="auto"):
        """Add an upstream under a new name, and return the base URL for its clients."""
        name = f"upstream-{next(_names)}"
        with self.home.store() as store:
            store.ledger.write_sync(upstreams.put, name, url, read_image)
        listed = expect(self.api.get("/api/upstreams"))
        return next(entry["baseUrl"] for entry in listed if entry["name"] == name)

    def once_report(self):
        """Asking for it also writes the counts and renewals that the server has buffered."""
        return expect(self.api.get("/api/once/report"))

    def status_of(self, show, index=0):
        return self.web.get(f"/show/{show['id']}/{index}").status_code

    def wait_for_expiry(self, show):
        wait_until(lambda: self.api.get(f"/api/shows/{show['id']}").status_code == 404)


def question(options, **fields):
    """`options` maps each label to an image's bytes, or to None for a text option."""
    listed = [
        {"label": label, **({"image": {"data": data_uri(image)}} if image else {})}
        for label, image in options.items()
    ]
    return {"id": "q", "question": "Which?", "options": listed, **fields}


def expect(response, status=200):
    assert response.status_code == status, response.text
    return response.json()


def problem(response, status, code):
    """Check a refusal, and return its detail."""
    body = expect(response, status)
    assert response.headers["content-type"] == "application/problem+json"
    assert body["code"] == code, body
    return body["detail"]


class User(Api):
    """A new user of a server, with clients of their own."""

    def __init__(self, server, name=None, **fields):
        self.name = name or f"user-{next(_names)}"
        self.server, self.home, self.web = server, server.home, server.web
        body = {"name": self.name, **fields}
        self.token = expect(server.api.post("/api/users", json=body), 201)["token"]
        self.api = _WithToken(server.web, self)

    @property
    def bytes(self):
        return expect(self.api.get("/api/me"))["bytes"]


class _WithToken:
    def __init__(self, web, user):
        self._web, self._user = web, user

    def request(self, method, url, headers=None, **options):
        return self._web.request(method, url, headers=self._user.auth | (headers or {}), **options)

    def __getattr__(self, method):
        return partial(self.request, method.upper())
