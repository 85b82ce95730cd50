"""A prune's plan, and the counts that it reports."""

from collections.abc import Iterator
from dataclasses import astuple, dataclass, field

from sqlalchemy import ColumnElement

from picledger.storage.lifecycle.removal import File
from picledger.storage.tables.references import EDITS, ReferenceKind


@dataclass(slots=True)
class Counts:
    shows: int = 0
    picks: int = 0
    occurrences: int = 0
    images: int = 0
    bytes: int = 0

    def count(self, kind: ReferenceKind, rows: int) -> None:
        """Add rows of one kind. To users, an edit is an occurrence too."""
        name = "occurrences" if kind is EDITS else kind.name
        setattr(self, name, getattr(self, name) + rows)

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    def __sub__(self, other: "Counts") -> "Counts":
        """Return by how much each count exceeds the other's, with 0 where it does not."""
        return Counts(*(max(0, a - b) for a, b in zip(astuple(self), astuple(other), strict=True)))


@dataclass(frozen=True, slots=True)
class PruneStep:
    """Rows to delete, if they still meet the condition that they were chosen by."""

    kind: ReferenceKind
    ids: list[str]
    condition: ColumnElement[bool]
    keeps_rows: bool = False
    """Only the rows' references to images are deleted."""

    @property
    def label(self) -> str:
        return step_label(self.kind, self.keeps_rows)


def step_label(kind: ReferenceKind, keeps_rows: bool) -> str:
    return f"images of {kind.name}" if keeps_rows else kind.name


@dataclass(slots=True)
class PrunePlan:
    image_condition: ColumnElement[bool]
    """An image must meet this condition, besides having no references left."""
    steps: list[PruneStep] = field(default_factory=list)
    images: set[str] = field(default_factory=set)
    queued: list[File] = field(default_factory=list)
    """An earlier run queued these files, but was interrupted, met a lease or found them open."""
    untracked: list[File] = field(default_factory=list)
    tickets: list[str] = field(default_factory=list)
    overdue_uploads: list[str] = field(default_factory=list)
    """These images were held for an upload whose time has passed."""
    obsolete_copies: list[str] = field(default_factory=list)
    """The rows of these images in `derivations` are of no more use."""
    temporaries: list[str] = field(default_factory=list)
    deferred: bool = False
    """A lease is active, so the files will stay until a later prune."""
    stored_bytes: int = 0
    """The store's files and texts together will shrink by this many bytes."""
    counts: Counts = field(default_factory=Counts)

    def row_ids(self, kind: ReferenceKind) -> list[str]:
        """Return the ids of one kind that the plan deletes. Those that have expired come last."""
        steps = (step for step in self.steps[::-1] if step.kind is kind and not step.keeps_rows)
        return [row_id for step in steps for row_id in step.ids]

    def entries(self) -> Iterator[tuple[str, str]]:
        """Yield a label and a name for each row, image and file that the plan removes."""
        for step in self.steps:
            yield from ((step.label, row_id) for row_id in step.ids)
        yield from (("image", image_id) for image_id in self.images)
        yield from (("file", file.key) for file in self.queued + self.untracked)
        yield from (("file", key) for key in self.temporaries)
