"""Projecting 200 messages with 50 images over HTTP, on a small ledger and on a large one."""

import http.client
import json
import os
import statistics
from contextlib import ExitStack, closing

from tests.benchmarks.measure import Figure, milliseconds
from tests.support.service import Home

OCCURRENCES = 1_000_000
CALLS = 300

FILL = f"""
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {OCCURRENCES})
INSERT INTO occurrences (id, session_id, image_id, used_at, expires_at)
SELECT lower(hex(randomblob(32))), 'chat ' || (i / 50), NULL, i, 9e15 FROM n
"""


def messages():
    for index in range(200):
        content = [{"type": "text", "text": "Some words of an ordinary message. " * 12}]
        if index % 4 == 0:
            facts = {
                "attachmentId": f"sha256:{index:064x}",
                "bytes": 250_000,
                "width": 1280,
                "height": 800,
            }
            content.append({"type": "image", "attachment": facts | {"path": f"/images/{index}"}})
        yield {"id": f"m{index}", "role": "assistant" if index % 2 else "user", "content": content}


def projector(server, stack):
    """Return a function that projects 49 seen images and a new one, which takes a ticket."""
    chat = {"sessionId": "s", "provider": "p", "model": "m"}
    earlier = server.api.post("/api/once/project", json=chat | {"messages": [*messages()][:196]})
    server.api.post("/api/once/commit", json={"ticket": earlier.json()["ticket"]})
    body = json.dumps(chat | {"messages": [*messages()]}).encode()
    connection = stack.enter_context(closing(http.client.HTTPConnection("127.0.0.1", server.port)))

    def project():
        connection.request("POST", "/api/once/project", body, server.auth)
        return connection.getresponse().read()

    assert len(json.loads(project())["offloaded"]) == 49
    return project


def run(folder):
    with ExitStack() as stack:
        homes = [stack.enter_context(closing(Home(folder / name))) for name in ("small", "large")]
        servers = [home.serve() for home in homes]
        with homes[1].store() as store, store.ledger.writing() as tx:
            tx.exec_driver_sql(FILL)
            tx.exec_driver_sql("INSERT INTO receipts SELECT id, id FROM occurrences")
        os.sync()
        calls = [projector(server, stack) for server in servers]
        times = [[milliseconds(call) for call in calls] for _ in range(CALLS)]
    small, large = map(statistics.median, zip(*times, strict=True))
    yield Figure("median", small, "ms", at_most=10)
    yield Figure("median with a million occurrences", large, "ms")
    yield Figure("against the small ledger", large / small, "x", at_most=1.5)
