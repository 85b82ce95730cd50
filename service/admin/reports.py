"""What is stored, and what image-once did."""

from dataclasses import dataclass
from typing import NamedTuple

from service.caller import Caller
from service.once.verdicts import REMEDIES, Verdict
from service.picks.records import read_questions
from service.proxy import learning
from service.proxy.learning import LearnedLimits
from storage.admin import prune, reports
from storage.admin.prune import Counts, Filters
from storage.admin.reports import ListedPick, ListedShow, Share
from storage.store import Store
from storage.tables import learned_limits, once

_LARGEST_SESSIONS = 5


@dataclass(frozen=True)
class Listing:
    shows: list[ListedShow]
    picks: list[tuple[ListedPick, list[str]]]
    """Each with the text of its questions."""


class Stats(NamedTuple):
    totals: Counts
    saved_bytes: int
    """By storing each image only once."""
    prunable: Counts
    sessions: list[Share]
    ages: list[Share]


@dataclass(frozen=True)
class KeptImages:
    """The images that one provider was sent for one reason."""

    provider: str
    reason: str
    images: int
    bytes: int
    remedy: str


@dataclass(frozen=True)
class OnceReport:
    saved_images: int
    saved_bytes: int
    kept: list[KeptImages]
    learned: list[LearnedLimits]


async def listing(
    caller: Caller, store: Store, session_id: str | None, *, only_pinned: bool, limit: int | None
) -> Listing:
    """The newest `limit` shows and picks."""
    caller.require_admin()
    shows = await store.ledger.read(reports.list_shows, session_id, only_pinned, limit)
    picks = [] if only_pinned else await store.ledger.read(reports.list_picks, session_id, limit)
    return Listing(shows, [(p, [q.question for q in read_questions(p.questions)]) for p in picks])


async def totals(caller: Caller, store: Store) -> Counts:
    caller.require_admin()
    return await store.ledger.read(reports.totals)


def stats(caller: Caller, store: Store) -> Stats:
    """This reads the whole ledger, and blocks."""
    caller.require_admin()
    prunable = prune.plan(store, Filters()).counts
    with store.ledger.scanning() as connection:
        return Stats(
            reports.totals(connection),
            reports.bytes_saved(connection),
            prunable,
            reports.largest_sessions(connection, _LARGEST_SESSIONS),
            reports.by_age(connection),
        )


async def once_counts(caller: Caller, store: Store) -> list[once.Count]:
    caller.require_admin()
    return await store.ledger.read(once.read_counts)


async def once_report(caller: Caller, store: Store) -> OnceReport:
    counts = await once_counts(caller, store)
    saved = [count for count in counts if count.verdict == Verdict.REPLACED]
    kept = [KeptImages(*c, REMEDIES[Verdict(c.verdict)]) for c in counts if c not in saved]
    learned = learning.report(await store.ledger.read(learned_limits.find))
    return OnceReport(sum(c.images for c in saved), sum(c.bytes for c in saved), kept, learned)
