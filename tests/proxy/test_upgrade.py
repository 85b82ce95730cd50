"""Conversations that a released version stored under their credential."""

import shutil

from sqlalchemy import select

from picledger.storage.schema import edits, occurrences
from tests.released.test_released import RELEASES, auth, expected_of, local, serve
from tests.support.api import expect

SCHEMA_0007 = RELEASES[1]


def test_once_used_they_survive_a_new_credential_and_their_deadlines_stay(home, model):
    shutil.copytree(SCHEMA_0007 / "home", home.path)
    server, expected = serve(home, model), expected_of(SCHEMA_0007)

    def deadlines():
        server.once_report()
        with home.store() as store, store.ledger.scanning() as tx:
            queries = (
                select(*t.c["id", "expires_at", "image_until"]) for t in (occurrences, edits)
            )
            return {tuple(row) for query in queries for row in tx.execute(query)}

    before = deadlines()
    assert {until is None or until == end for _, end, until in before} == {True}
    for request in expected["proxied"]:
        own = auth(expected, request.get("user", "admin"))
        (upstream,) = expect(server.api.get("/api/upstreams", headers=own))
        url = local(server, upstream["baseUrl"]) + request["path"]
        for change in ({}, {"x-goog-api-key": "refreshed"}):
            server.web.post(url, json=request["body"], headers=request["headers"] | change)
            assert model.requests[-1].body == request["forwarded"]
    assert before < deadlines()
