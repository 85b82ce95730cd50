"""Users, what each one owns, the audit trail, and search. The user `admin` gets all that exists."""

import json
import time
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, ForeignKey, Text, bindparam, text
from sqlalchemy.exc import DBAPIError

revision = "0007"
down_revision = "0006"

# A key is a show's time, shifted, and a counter. So the index gives matches in order of time.
_SQLITE_SEARCH = (
    "CREATE TABLE search_keys (key INTEGER PRIMARY KEY, show_id TEXT NOT NULL UNIQUE)",
    """CREATE VIRTUAL TABLE search_index USING fts5(
        text, content='', columnsize=0, detail=none, tokenize='trigram case_sensitive 1'
    )""",
    """CREATE TRIGGER search_insert AFTER INSERT ON shows BEGIN
        INSERT INTO search_keys SELECT coalesce(max(key) + 1, new.created_at << 20), new.id
        FROM search_keys WHERE key >= new.created_at << 20 AND key < (new.created_at + 1) << 20;
        INSERT INTO search_index (rowid, text) VALUES (last_insert_rowid(), new.search_text);
    END""",
    """CREATE TRIGGER search_delete AFTER DELETE ON shows BEGIN
        INSERT INTO search_index (search_index, rowid, text)
        VALUES ('delete', (SELECT key FROM search_keys WHERE show_id = old.id), old.search_text);
        DELETE FROM search_keys WHERE show_id = old.id;
    END""",
    """CREATE TRIGGER search_update AFTER UPDATE OF search_text ON shows BEGIN
        INSERT INTO search_index (search_index, rowid, text)
        VALUES ('delete', (SELECT key FROM search_keys WHERE show_id = old.id), old.search_text);
        INSERT INTO search_index (rowid, text)
        VALUES ((SELECT key FROM search_keys WHERE show_id = old.id), new.search_text);
    END""",
    """INSERT INTO search_keys
    SELECT (created_at << 20) + row_number() OVER (PARTITION BY created_at) - 1, id FROM shows""",
    """INSERT INTO search_index (rowid, text)
    SELECT key, search_text FROM search_keys JOIN shows ON id = show_id ORDER BY key""",
)
_POSTGRES_SEARCH = (
    "CREATE EXTENSION IF NOT EXISTS pg_trgm",
    "CREATE INDEX search_index ON shows USING gin (search_text gin_trgm_ops)",
)


def upgrade() -> None:
    _add_users()
    _add_holdings()
    _add_search()
    op.add_column("usage", Column("max_bytes", BigInteger))
    op.add_column("usage", Column("backed_up_at", BigInteger))


def _add_users() -> None:
    users = op.create_table(
        "users",
        Column("name", Text, primary_key=True),
        Column("token_hash", Text, unique=True),
        Column("is_admin", Boolean, nullable=False),
        Column("state", Text, nullable=False),
        Column("quota", BigInteger),
        Column("expires_at", BigInteger),
        Column("created_at", BigInteger, nullable=False),
        Column("used_at", BigInteger),
        Column("bytes", BigInteger, nullable=False),
    )
    admin = {"name": "admin", "is_admin": True, "state": "active", "bytes": 0}
    op.bulk_insert(users, [admin | {"created_at": time.time_ns() // 1_000_000}])
    op.create_table(
        "sign_ins",
        Column("digest", Text, primary_key=True),
        Column("kind", Text, nullable=False),
        Column("owner", Text, nullable=False),
        Column("token_hash", Text, nullable=False),
        Column("expires_at", BigInteger, nullable=False),
    )
    op.create_table(
        "audit",
        Column("id", Text, primary_key=True),
        Column("at", BigInteger, nullable=False),
        Column("actor", Text, nullable=False),
        Column("address", Text, nullable=False),
        Column("action", Text, nullable=False),
        Column("detail", Text, nullable=False),
    )
    for table in ("shows", "picks", "occurrences", "tickets"):
        op.add_column(table, Column("owner", Text, nullable=False, server_default="admin"))


def _add_holdings() -> None:
    op.create_table(
        "holdings",
        Column("image_id", Text, ForeignKey("images.id"), primary_key=True),
        Column("owner", Text, primary_key=True),
        Column("bytes", BigInteger, nullable=False),
        Column("kept_until", BigInteger),
        Column("proxied_at", BigInteger),
        sqlite_with_rowid=False,
    )
    op.execute(
        """INSERT INTO holdings SELECT id, 'admin', bytes,
            CASE WHEN EXISTS (SELECT 1 FROM show_images WHERE image_id = images.id)
                OR EXISTS (SELECT 1 FROM pick_images WHERE image_id = images.id)
                OR EXISTS (SELECT 1 FROM occurrences WHERE image_id = images.id)
            THEN nullif(promised_until, 0) ELSE grace_until END,
            CASE WHEN EXISTS (SELECT 1 FROM occurrences
                WHERE image_id = images.id AND session_id IS NULL AND edit_of IS NULL)
            THEN created_at END
        FROM images"""
    )
    op.execute("UPDATE users SET bytes = (SELECT coalesce(sum(bytes), 0) FROM holdings)")
    _partial_index("holdings", "kept_until", ["kept_until"], "kept_until IS NOT NULL")
    _partial_index("holdings", "proxied_at", ["owner", "proxied_at"], "proxied_at IS NOT NULL")


def _add_search() -> None:
    op.add_column("show_images", Column("name", Text))
    for table, texts in (("shows", _captions), ("picks", _questions)):
        op.add_column(table, Column("search_text", Text, nullable=False, server_default=""))
        _fill_search_text(table, texts)
        op.create_index(f"ix_{table}_created_at", table, ["created_at"])
        op.create_index(f"ix_{table}_owner", table, ["owner", "created_at"])
        op.drop_index(f"ix_{table}_session_id", table)
        op.create_index(f"ix_{table}_session_id", table, ["session_id", "created_at"])
    _partial_index("shows", "pinned", ["created_at"], "pinned")
    _partial_index("picks", "pending", ["owner", "created_at"], "status = 'pending'")
    tx = op.get_bind()
    if tx.dialect.name == "sqlite":
        for statement in _SQLITE_SEARCH:
            tx.exec_driver_sql(statement)
    else:
        with suppress(DBAPIError), tx.begin_nested():  # without the extension a search scans
            for statement in _POSTGRES_SEARCH:
                tx.exec_driver_sql(statement)


def _partial_index(table: str, name: str, columns: list[str], condition: str) -> None:
    where = text(condition)
    op.create_index(
        f"ix_{table}_{name}", table, columns, sqlite_where=where, postgresql_where=where
    )


def _fill_search_text(
    table: str, texts: Callable[[Sequence[str]], Iterable[tuple[str, str]]]
) -> None:
    tx, last = op.get_bind(), ""
    page = text(f"SELECT id FROM {table} WHERE id > :last ORDER BY id LIMIT 500")
    while ids := tx.scalars(page, {"last": last}).all():
        lines = defaultdict(list)
        for row_id, line in texts(ids):
            folded = unicodedata.normalize("NFKC", line).casefold().replace("\0", " ")
            lines[row_id].append(" ".join(folded.split()))
        rows = [{"id": row_id, "text": "\n".join(filter(None, lines[row_id]))} for row_id in ids]
        tx.execute(text(f"UPDATE {table} SET search_text = :text WHERE id = :id"), rows)
        last = ids[-1]


def _select(statement: str, ids: Sequence[str]) -> list[tuple[str, str]]:
    query = text(statement).bindparams(bindparam("ids", ids, expanding=True))
    return [(row_id, value) for row_id, value in op.get_bind().execute(query)]


def _captions(ids: Sequence[str]) -> Iterable[tuple[str, str]]:
    return _select("SELECT show_id, caption FROM show_images WHERE show_id IN :ids", ids)


def _questions(ids: Sequence[str]) -> Iterable[tuple[str, str]]:
    for pick_id, questions in _select("SELECT id, questions FROM picks WHERE id IN :ids", ids):
        for asked in json.loads(questions):
            labels = [option["label"] for option in asked["offers"]]
            yield from (
                (pick_id, line) for line in (asked["question"], asked["header"] or "", *labels)
            )
