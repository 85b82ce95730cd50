"""The ledger's tables. Times are `storage.clock` milliseconds.

A change here needs a revision under `migrations/versions`; a test compares the two.
"""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Dialect,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    false,
    text,
)


class UserText(TypeDecorator[str]):
    """A column type for users' text. It replaces NUL, which PostgreSQL cannot store."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.replace("\0", "\ufffd")


metadata = MetaData()

ADMIN = "admin"
"""This user has the home's token, and owns everything from before schema 0007."""


def _owner() -> Column[str]:
    return Column("owner", Text, nullable=False, server_default=ADMIN)


def _search_text() -> Column[str]:
    """Return the column that `tables.search` reads. A migration indexes it for each database."""
    return Column("search_text", UserText, nullable=False, server_default="")


def _total(name: str) -> Column[int]:
    """Return a column for a number that counts toward a quota; see `tables.quotas`."""
    return Column(name, BigInteger, nullable=False, server_default="0")


def _list_indexes(table: str) -> list[Index]:
    return [
        Index(f"ix_{table}_created_at", "created_at"),
        Index(f"ix_{table}_owner", "owner", "created_at"),
        Index(f"ix_{table}_session_id", "session_id", "created_at"),
    ]


def _partial_index(name: str, columns: list[str], condition: str) -> Index:
    return Index(name, *columns, sqlite_where=text(condition), postgresql_where=text(condition))


def _image_deadline(table: str) -> tuple[Column[int], Index]:
    index = _partial_index(f"ix_{table}_image_until", ["image_until"], "image_id IS NOT NULL")
    return Column("image_until", BigInteger), index


# This table has one row. `id` is repeated beside the image files and pairs them with this ledger;
# `ready` is false until it has been written there. `secret` follows the data through backup and
# restore.
identity = Table(
    "identity",
    metadata,
    Column("id", Text, primary_key=True),
    Column("secret", Text, nullable=False),
    Column("ready", Boolean, nullable=False),
)

# While nothing refers to an image, the sweep keeps it until `grace_until`. Not even an
# admin's filters remove it before `promised_until`, the `expiresAt` that an upload was given.
images = Table(
    "images",
    metadata,
    Column("id", Text, primary_key=True),
    Column("key", Text, nullable=False),
    Column("media_type", Text, nullable=False),
    Column("bytes", BigInteger, nullable=False),
    Column("width", Integer, nullable=False),
    Column("height", Integer, nullable=False),
    Column("frames", Integer, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Column("grace_until", BigInteger, nullable=False),
    Column("promised_until", BigInteger, nullable=False),
)

# A row has the SHA-256 of bytes as they were uploaded, where normalising changed them. The
# conversion's number precedes it; see `tables.images`.
originals = Table(
    "originals",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("image_id", ForeignKey("images.id", ondelete="CASCADE"), nullable=False, index=True),
)

# The image `image_id` is a copy of `source_id` with marks on it. A row outlives both while a
# further copy depends on it, so that a deleted image does not break the chain.
derivations = Table(
    "derivations",
    metadata,
    Column("source_id", Text, primary_key=True),
    Column("image_id", Text, primary_key=True),
)

thumbnails = Table(
    "thumbnails",
    metadata,
    Column("image_id", ForeignKey("images.id"), primary_key=True),
    Column("key", Text, nullable=False),
    Column("digest", Text, nullable=False),
    Column("bytes", BigInteger, nullable=False),
)

# This table has one row: the sum of `bytes` over `images` and `thumbnails`, the cap of the server
# that started last, and the time at which the last backup ended.
usage = Table(
    "usage",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("bytes", BigInteger, nullable=False),
    Column("max_bytes", BigInteger),
    Column("backed_up_at", BigInteger),
)

# This table has one row, which a backup's copy has empty; see `tables.standing_jobs`. The paths are
# bytes, since a folder's name need not be text.
standing_jobs = Table(
    "standing_jobs",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("backup_at", BigInteger),
    Column("backup_folder", LargeBinary),
    Column("backup_mount_point", LargeBinary),
    Column("backup_failed_at", BigInteger),
    Column("backup_failure", UserText),
    Column("retention_at", BigInteger),
)

# In a ledger that replicas can share, the one row has a keyed hash of the token of the server that
# started last, and the host and folder of that server's home.
shared_token = Table(
    "shared_token",
    metadata,
    Column("home", Text, primary_key=True),
    Column("digest", Text, nullable=False),
)

# These files have lost their rows, and wait to be unlinked.
unlink_queue = Table(
    "unlink_queue",
    metadata,
    Column("key", Text, primary_key=True),
    Column("image_id", Text, nullable=False),
    Column("bytes", BigInteger, nullable=False),
)

# A row records what a dry run of a prune counted; see `admin.prune.previews`. `counts` is JSON.
prune_previews = Table(
    "prune_previews",
    metadata,
    Column("as_of", BigInteger, primary_key=True, autoincrement=False),
    Column("filters", Text, nullable=False),
    Column("counts", Text, nullable=False),
    Column("hashes", LargeBinary, nullable=False),
)

# An active lease stops all unlinking, unless its id is `JOB:...`, which reserves that job instead.
leases = Table(
    "leases",
    metadata,
    Column("id", Text, primary_key=True),
    Column("expires_at", BigInteger, nullable=False),
)

# A show that has a `note`, even an empty one, is an inbox item. Its `session_id` is then the
# session that it is for, and `fingerprint` a hash of the request that sent it.
shows = Table(
    "shows",
    metadata,
    Column("id", Text, primary_key=True),
    Column("session_id", UserText),
    Column("locale", Text, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Column("expires_at", BigInteger, index=True),
    Column("viewed_at", BigInteger),
    Column("pinned", Boolean, nullable=False),
    _owner(),
    Column("client", UserText),
    _search_text(),
    _total("text_bytes"),
    Column("note", UserText),
    Column("read_at", BigInteger),
    Column("fingerprint", Text),
    *_list_indexes("shows"),
    _partial_index("ix_shows_inbox", ["owner", "read_at", "created_at"], "note IS NOT NULL"),
    _partial_index("ix_shows_fingerprint", ["fingerprint"], "fingerprint IS NOT NULL"),
    _partial_index("ix_shows_pinned", ["created_at"], "pinned"),
)

# `marks` is JSON. The copy that has them drawn on is at the next position.
show_images = Table(
    "show_images",
    metadata,
    Column("show_id", ForeignKey("shows.id", ondelete="CASCADE"), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("image_id", ForeignKey("images.id"), nullable=False, index=True),
    Column("caption", UserText, nullable=False),
    Column("name", UserText),
    Column("marks", Text),
)

# `questions` and `outcome` are JSON. A pick that passes `expires_at` while its status is
# `pending` has expired; nothing needs to be written for that. `read_at` is when a tool call
# collected its answer. The delay before a notification starts at `touched_at`, which a person's
# touch sets, and a failed notification too.
picks = Table(
    "picks",
    metadata,
    Column("id", Text, primary_key=True),
    Column("session_id", UserText),
    Column("status", Text, nullable=False),
    Column("questions", Text, nullable=False),
    Column("outcome", Text),
    Column("created_at", BigInteger, nullable=False),
    Column("expires_at", BigInteger, nullable=False),
    Column("kept_until", BigInteger, nullable=False, index=True),
    _owner(),
    Column("client", UserText),
    _search_text(),
    _total("text_bytes"),
    Column("read_at", BigInteger),
    Column("touched_at", BigInteger),
    Column("notified_at", BigInteger),
    *_list_indexes("picks"),
    _partial_index("ix_picks_pending", ["owner", "created_at"], "status = 'pending'"),
)

# An album is the images of one question. Its id, the API's `pickId`, opens them and no more.
pick_images = Table(
    "pick_images",
    metadata,
    Column("album_id", Text, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("pick_id", ForeignKey("picks.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("image_id", ForeignKey("images.id"), nullable=False, index=True),
    Column("name", UserText, nullable=False, server_default=""),
)

# An occurrence is one image at one place in one conversation; `id` is a hash of all that. With an
# `image_id`, its placeholder offers that stored image, which it therefore keeps alive. If it has an
# `image_until`, the sweep then clears `image_id`, and leaves the rest of the row.
occurrences = Table(
    "occurrences",
    metadata,
    Column("id", Text, primary_key=True),
    Column("session_id", UserText, index=True),
    Column("image_id", ForeignKey("images.id"), index=True),
    Column("used_at", BigInteger, nullable=False),
    Column("expires_at", BigInteger, nullable=False, index=True),
    _owner(),
    *_image_deadline("occurrences"),
)

# An edit is a change to one occurrence, which the proxy repeats for one model. That occurrence has
# no row if the model never saw it. `edit` is JSON, and `image_id` is the image that the edit sends
# or offers.
edits = Table(
    "edits",
    metadata,
    Column("id", Text, primary_key=True),
    Column("occurrence_id", Text, nullable=False, index=True),
    Column("edit", Text, nullable=False),
    Column("image_id", ForeignKey("images.id"), index=True),
    Column("used_at", BigInteger, nullable=False),
    Column("expires_at", BigInteger, nullable=False, index=True),
    _owner(),
    *_image_deadline("edits"),
)

# A receipt proves that a model finished a reply to an occurrence. `reply_hash` covers the provider
# and the model, and for the proxy also the reply.
receipts = Table(
    "receipts",
    metadata,
    Column("occurrence_id", ForeignKey("occurrences.id", ondelete="CASCADE"), primary_key=True),
    Column("reply_hash", Text, primary_key=True),
)

# `claim` is JSON: the receipts that committing the ticket writes.
tickets = Table(
    "tickets",
    metadata,
    Column("id", Text, primary_key=True),
    Column("claim", Text, nullable=False),
    Column("expires_at", BigInteger, nullable=False, index=True),
    _owner(),
)

once_rules = Table(
    "once_rules",
    metadata,
    Column("provider", UserText, primary_key=True),
    Column("rule", Text, nullable=False),
)

once_counts = Table(
    "once_counts",
    metadata,
    Column("owner", Text, primary_key=True, server_default=ADMIN),
    Column("provider", UserText, primary_key=True),
    Column("verdict", Text, primary_key=True),
    Column("images", BigInteger, nullable=False),
    Column("bytes", BigInteger, nullable=False),
)

# `salt` goes into the key in the upstream's base URL, so that a name that is removed and added
# again gets a new key. It is empty for an upstream from before schema 0005. `pass_headers` has
# header names, with spaces between them.
upstreams = Table(
    "upstreams",
    metadata,
    Column("name", Text, primary_key=True),
    Column("url", Text, nullable=False),
    Column("read_image", Text, nullable=False),
    Column("salt", Text, nullable=False, server_default=""),
    Column("pass_headers", Text, nullable=False, server_default=""),
    Column("threads", Boolean, nullable=False, server_default=false()),
    Column("resets", Integer, nullable=False, server_default="0"),
)

# `id` is a hash of an upstream, a provider key and a model. For each `measure` of a request,
# `images` or `bytes`, one `kind` of row is the most that was `accepted`, and the other a `limit`.
# The kind `ever` marks a model that has accepted an image; its `id` leaves the key out.
learned_limits = Table(
    "learned_limits",
    metadata,
    Column("id", Text, primary_key=True),
    Column("measure", Text, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("provider", UserText, nullable=False),
    Column("model", UserText, nullable=False),
    Column("value", BigInteger, nullable=False),
    Column("expires_at", BigInteger, nullable=False),
    _owner(),
)

# `token_hash` is a SHA-256, and null for `ADMIN`. `bytes` is the sum over the user's `holdings`,
# plus `text_bytes`, the sum over their shows and picks. `shows` is the number of their shows. A
# revoked user's row stays, so that the name is never given again.
users = Table(
    "users",
    metadata,
    Column("name", Text, primary_key=True),
    Column("token_hash", Text, unique=True),
    Column("is_admin", Boolean, nullable=False),
    Column("state", Text, nullable=False),
    Column("quota", BigInteger),
    Column("expires_at", BigInteger),
    Column("created_at", BigInteger, nullable=False),
    Column("used_at", BigInteger),
    Column("bytes", BigInteger, nullable=False),
    _total("text_bytes"),
    _total("shows"),
)

# A user holds an image while a row of theirs refers to it, or until `kept_until` after uploading
# it. That lets them read it, and counts for their quota. `listed_at` is its place in their library
# while an upload or a conversation holds it, and `is_proxied` says that it came through the proxy.
holdings = Table(
    "holdings",
    metadata,
    Column("image_id", ForeignKey("images.id"), primary_key=True),
    Column("owner", Text, primary_key=True),
    Column("bytes", BigInteger, nullable=False),
    Column("kept_until", BigInteger),
    Column("listed_at", BigInteger),
    Column("is_proxied", Boolean, nullable=False, server_default=false()),
    _partial_index("ix_holdings_kept_until", ["kept_until"], "kept_until IS NOT NULL"),
    _partial_index("ix_holdings_listed_at", ["owner", "listed_at"], "listed_at IS NOT NULL"),
    sqlite_with_rowid=False,
)

# A row has the SHA-256 of a one-time `link` or of a `cookie`. It is valid only while its owner's
# token stays the same.
sign_ins = Table(
    "sign_ins",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("owner", Text, nullable=False),
    Column("token_hash", Text, nullable=False),
    Column("expires_at", BigInteger, nullable=False),
)

# A row stands for a `library` or `picker` page that is open in a browser, or for the `launch` of
# one. `digest` is the SHA-256 of its id.
open_pages = Table(
    "open_pages",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("owner", Text, nullable=False),
    Column("expires_at", BigInteger, nullable=False),
)

# A user's pick is sent to the Apprise `url` once nobody has touched it for `delay_ms`. `link_base`
# is the address by which the admin reached the server, unless that was loopback.
notification_targets = Table(
    "notification_targets",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("url", UserText, nullable=False),
    Column("delay_ms", BigInteger, nullable=False),
    Column("link_base", Text),
)

# Ids sort in order of time.
audit = Table(
    "audit",
    metadata,
    Column("id", Text, primary_key=True),
    Column("at", BigInteger, nullable=False),
    Column("actor", Text, nullable=False),
    Column("address", UserText, nullable=False),
    Column("action", Text, nullable=False),
    Column("detail", UserText, nullable=False),
    Index("ix_audit_actor", "actor", "id"),
)
