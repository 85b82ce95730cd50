"""Choosing what a prune removes. Nothing here changes the store.

Planning a large prune takes minutes, so it holds no snapshot, and writers may change what it has
read. That is safe, since `execute` checks every row again.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import chain
from typing import NamedTuple

from sqlalchemy import ColumnElement, and_, literal, or_, select, true

from picledger.storage import clock
from picledger.storage.admin.prune.plans import PrunePlan, PruneStep, step_label
from picledger.storage.admin.prune.previews import Preview
from picledger.storage.files import image_id_in
from picledger.storage.ledger import Transaction, batches, unindexed
from picledger.storage.lifecycle import leases, removal
from picledger.storage.lifecycle.removal import File
from picledger.storage.schema import images
from picledger.storage.store import Store
from picledger.storage.tables import derivations, holdings, occurrences, references
from picledger.storage.tables.images import live_keys
from picledger.storage.tables.references import ReferenceKind
from picledger.storage.tables.usage import counted_bytes


@dataclass(frozen=True, slots=True)
class Filters:
    """What a prune is to remove.

    With no filter, only what has expired is removed. Several combine with AND.
    """

    older_than: timedelta | None = None
    max_size: int | None = None
    session_id: str | None = None
    ids: Sequence[str] | None = None
    """Exactly these shows and picks are removed, even if they are pinned or pending."""
    owner: str | None = None
    spares_news: bool = False
    """Unread inbox items stay, and age counts from when an item was read or a pick answered."""
    as_of: int | None = field(default=None, compare=False)
    """This is the moment of a preview. What was used since then stays, and ages count from it."""

    def __bool__(self) -> bool:
        return self != Filters()


def plan(
    store: Store, filters: Filters, *, untracked: bool = False, within: Preview | None = None
) -> PrunePlan:
    """Choose what to remove. With `within`, nothing is chosen that this preview did not count.

    Raises `StoreError` unless the ledger and the files belong together.
    """
    store.check()
    keys = list(store.files.keys()) if untracked else []  # before their rows are looked up
    with store.ledger.scanning() as tx:
        planner = _Planner(tx, store, filters, within)
        if not filters or filters.max_size is not None:
            planner.plan_expired()
        if filters.max_size is not None:
            planner.shrink_to(filters.max_size)
        elif filters:
            planner.plan_matching()
        return planner.finish(keys)


class _Row(NamedTuple):
    kind: ReferenceKind
    id: str
    last_used: int
    text_bytes: int
    image_ids: list[str]


class _Planner:
    def __init__(
        self, tx: Transaction, store: Store, filters: Filters, within: Preview | None
    ) -> None:
        self._tx, self._store, self._filters, self._within = tx, store, filters, within
        self._now = clock.now()
        deadline = images.c.promised_until if filters else images.c.grace_until
        self._plan = PrunePlan(image_condition=deadline <= self._now)
        if filters.owner or filters.ids:  # one user's removal must not cost another an image
            self._plan.image_condition &= ~holdings.is_kept(self._now, but_for=filters.owner)
        self._references: dict[str, int] = {}
        """This many references would remain to each image that was looked at."""
        self._sizes: Counter[str] = Counter()
        """These are the sizes of those images that may be removed once none remains."""

    def plan_expired(self) -> None:
        for image_id in self._unreferenced(images.c.grace_until <= self._now):
            self._free(image_id)
        for kind in references.ALL:
            self._plan_rows(kind, kind.is_expired(self._now))
        for kind in references.IN_CONVERSATIONS:
            overdue = and_(kind.has_overdue_image(self._now), ~kind.is_expired(self._now))
            self._plan_rows(kind, overdue, keeps_rows=True)
        # An expired pick stays readable for a while, but its options are of no more use.
        picks = references.PICKS
        has_images = picks.table.c.id.in_(select(picks.link))
        expired = and_(has_images, ~picks.is_protected(self._now), ~picks.is_expired(self._now))
        self._plan_rows(picks, expired, keeps_rows=True)
        self._plan.tickets = occurrences.expired_tickets(self._tx)
        self._plan.overdue_uploads = holdings.overdue(self._tx)
        self._plan.obsolete_copies = derivations.obsolete(self._tx)
        self._plan.temporaries = self._allowed("file", self._store.files.stale_temporaries())

    def plan_matching(self) -> None:
        ids = self._filters.ids
        for kind in references.ALL:
            self._plan_rows(kind, self._matches(kind) if ids is None else kind.table.c.id.in_(ids))

    def shrink_to(self, size: int) -> None:
        """Choose the least recently used rows, until the files and texts together fit `size`."""
        plan, excess = self._plan, counted_bytes(self._tx) - size
        # Images that nothing refers to have no session or age, so any other filter spares them.
        if self._filters == Filters(max_size=size):
            for image_id in self._unreferenced(images.c.grace_until > self._now):
                if plan.stored_bytes < excess:
                    self._free(image_id)
        conditions = {kind: self._may_shrink(kind) for kind in references.ALL}
        rows = {kind: self._rows(kind, condition) for kind, condition in conditions.items()}
        # An expired pick's images are released already, and no other that may go has any.
        picks = (row._replace(image_ids=[]) for row in rows[references.PICKS])
        by_age = heapq.merge(rows[references.SHOWS], picks, key=lambda row: row.last_used)
        taken = []
        # Conversations go first: removing their rows only makes an image be sent again.
        for row in chain(*(rows[kind] for kind in references.IN_CONVERSATIONS), by_age):
            if plan.stored_bytes >= excess:
                break
            self._release(row.image_ids)
            plan.stored_bytes += row.text_bytes
            taken.append(row)
        needed = defaultdict(list)
        for row in reversed(taken):  # a row whose images stay goes only if its texts have to
            spare_bytes = max(0, plan.stored_bytes - excess)
            if plan.images.isdisjoint(row.image_ids) and row.text_bytes <= spare_bytes:
                plan.stored_bytes -= row.text_bytes
            else:
                needed[row.kind].append(row.id)
        for kind, condition in conditions.items():
            self._add_step(PruneStep(kind, needed[kind][::-1], condition))

    def finish(self, keys: Sequence[str]) -> PrunePlan:
        plan, files = self._plan, self._store.files
        already_queued = {file.key: file for file in removal.queued_files(self._tx)}
        plan.queued = [already_queued[key] for key in self._allowed("file", already_queued)]
        for batch in batches(self._allowed("file", keys)):
            owners = {key: image_id_in(key) or "" for key in batch if key not in already_queued}
            for key in sorted(owners.keys() - live_keys(self._tx, owners.values())):
                plan.untracked.append(File(key, owners[key], files.size(key) or 0))
        plan.deferred = leases.any_active(self._tx)
        plan.counts.images = len(plan.images)
        plan.counts.bytes = sum(files.size(key) or 0 for key in plan.temporaries)
        if not plan.deferred:
            plan.counts.bytes += sum(files.size_of(file.key, file.bytes) for file in self._files())
        return plan

    def _allowed(self, label: str, names: Iterable[str]) -> list[str]:
        """Return those names that the preview counted, or all of them if there was no preview."""
        return [name for name in names if not self._within or self._within.includes(label, name)]

    def _files(self) -> Iterator[File]:
        yield from self._plan.queued + self._plan.untracked
        for batch in batches(sorted(self._plan.images)):
            yield from removal.files_of(self._tx, batch)

    def _unreferenced(self, condition: ColumnElement[bool]) -> Iterator[str]:
        query = select(images.c.id).where(
            ~references.is_referenced(), self._plan.image_condition, condition
        )
        found = self._tx.scalars(query.order_by(images.c.grace_until)).all()
        for batch in batches(self._allowed("image", found)):
            self._count_references(batch)
            yield from batch

    def _matches(self, kind: ReferenceKind) -> ColumnElement[bool]:
        filters, conditions = self._filters, [~kind.is_protected(self._now)]
        if filters.session_id is not None:
            conditions.append(kind.session_id == filters.session_id)
        if filters.owner is not None:
            conditions.append(unindexed(kind.table.c.owner) == filters.owner)
        if filters.older_than is not None or filters.max_size is not None or filters.as_of:
            # Whatever is used after this moment no longer meets the condition, and stays.
            age = (filters.older_than or timedelta()) // timedelta(milliseconds=1)
            cutoff = min(self._now, filters.as_of or self._now) - age
            conditions.append(kind.last_used <= cutoff)
            if filters.spares_news:
                conditions.append(~kind.is_news(cutoff))
        return and_(*conditions)

    def _may_shrink(self, kind: ReferenceKind) -> ColumnElement[bool]:
        is_planned = or_(kind.is_expired(self._now), kind.has_overdue_image(self._now))
        return and_(self._matches(kind), is_planned.is_not(true()))

    def _plan_rows(
        self, kind: ReferenceKind, condition: ColumnElement[bool], keeps_rows: bool = False
    ) -> None:
        ids = []
        for row in self._rows(kind, condition, keeps_rows):
            self._release(row.image_ids)
            self._plan.stored_bytes += 0 if keeps_rows else row.text_bytes
            ids.append(row.id)
        self._add_step(PruneStep(kind, ids, condition, keeps_rows))

    def _add_step(self, step: PruneStep) -> None:
        self._plan.steps.append(step)
        self._plan.counts.count(step.kind, 0 if step.keeps_rows else len(step.ids))

    def _rows(
        self, kind: ReferenceKind, condition: ColumnElement[bool], keeps_rows: bool = False
    ) -> Iterator[_Row]:
        """Yield the matching rows, least recently used first."""
        own = kind.table.c
        query = select(own.id).where(condition).order_by(kind.last_used, own.id)
        found = self._allowed(step_label(kind, keeps_rows), self._tx.scalars(query).all())
        facts = select(own.id, kind.last_used, own.get("text_bytes", literal(0)))
        for batch in batches(found):
            images_by_row = defaultdict(list)
            for row_id, image_id in kind.references(self._tx, batch):
                images_by_row[row_id].append(image_id)
            self._count_references([image_id for ids in images_by_row.values() for image_id in ids])
            rows = self._tx.execute(facts.where(own.id.in_(batch)).order_by(kind.last_used, own.id))
            for row_id, last_used, text_bytes in rows.all():
                yield _Row(kind, row_id, last_used, text_bytes, images_by_row[row_id])

    def _count_references(self, image_ids: Sequence[str]) -> None:
        for new in batches(
            [*{image_id for image_id in image_ids if image_id not in self._references}]
        ):
            counts = references.count_references(self._tx, new)
            self._references |= {image_id: counts[image_id] for image_id in new}
            may_go = select(images.c.id).where(images.c.id.in_(new), self._plan.image_condition)
            allowed = self._allowed("image", self._tx.scalars(may_go).all())
            for file in removal.files_of(self._tx, allowed):
                self._sizes[file.image_id] += file.bytes

    def _release(self, image_ids: Sequence[str]) -> None:
        for image_id in image_ids:
            self._references[image_id] -= 1
            if not self._references[image_id] and image_id in self._sizes:
                self._free(image_id)

    def _free(self, image_id: str) -> None:
        self._plan.images.add(image_id)
        self._plan.stored_bytes += self._sizes.pop(image_id, 0)
