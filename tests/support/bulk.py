"""Filling a store directly, with more rows than requests could make in good time."""

from dataclasses import asdict

from sqlalchemy import insert

from picledger.links import new_secret_id
from picledger.storage import clock, schema
from picledger.storage.files import digest, image_name
from picledger.storage.tables import images, quotas, usage


def fill(home, count, session_of=lambda index: "bulk", size=1024):
    """Add `count` shows, each with a file of its own, of `size` bytes."""
    home.path.mkdir(exist_ok=True)
    rows = {schema.images: [], schema.shows: [], schema.show_images: [], schema.holdings: []}
    with home.store() as store:
        store.prepare()
        for index in range(count):
            data = index.to_bytes(8) * (size // 8)
            image_id, show_id, now = digest(data), new_secret_id(), clock.now()
            home.overwrite(key := image_name(image_id, "image/png"), data)
            image = images.Image(image_id, key, "image/png", len(data), 1, 1, 1)
            rows[schema.images].append(
                asdict(image) | {"created_at": now, "grace_until": 2 * now, "promised_until": 0}
            )
            rows[schema.shows].append(
                {
                    "id": show_id,
                    "session_id": session_of(index),
                    "locale": "en",
                    "created_at": now,
                    "pinned": False,
                    "search_text": (name := f"shot-{index}.png"),
                }
            )
            rows[schema.show_images].append(
                {
                    "show_id": show_id,
                    "position": 0,
                    "image_id": image_id,
                    "caption": "",
                    "name": name,
                }
            )
            rows[schema.holdings].append(
                {"image_id": image_id, "owner": "admin", "bytes": len(data)}
            )
        with store.ledger.writing() as tx:
            for table, values in rows.items():
                tx.execute(insert(table), values)
            quotas.recount(tx)
            usage.recount(tx)
