"""The transaction that closes a pick. The images of its answer become shows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import NamedTuple

from picledger.images.intake import Added
from picledger.links import new_secret_id
from picledger.picks import records
from picledger.picks.answers import Reply
from picledger.picks.records import AttachedImage, ChosenImage, Outcome, StoredFeedback
from picledger.storage import clock
from picledger.storage.ledger import Transaction
from picledger.storage.lifecycle import removal
from picledger.storage.lifecycle.removal import File
from picledger.storage.tables import derivations, holdings, picks, shows
from picledger.storage.tables.images import Image
from picledger.storage.tables.picks import OptionKey, Pick
from picledger.storage.tables.shows import Show, ShowImage


class NotPending(Exception):
    """Another call has closed the pick, or it has expired."""


class Closed(NamedTuple):
    pick: Pick
    files: list[File]
    """The files that nothing holds any more, which the caller must unlink."""


@dataclass(frozen=True)
class Answered:
    """A reply, and the images that it brings, keyed by their field in the request."""

    reply: Reply
    show_ttl: timedelta | None
    images: Mapping[str, Added] = field(default_factory=dict)


def close(tx: Transaction, pick: Pick, answered: Answered | None) -> Closed:
    """Close a pick as answered, or without an answer as cancelled. Raises `NotPending`."""
    status: picks.Status = "answered" if answered else "cancelled"
    offered = picks.close(tx, pick.id, status)
    if offered is None:
        raise NotPending
    outcome = None
    if answered:
        expires_at = clock.after(answered.show_ttl) if answered.show_ttl else None

        def create_show(*images: ShowImage) -> str:
            placed = dict(enumerate(images))
            show = Show(
                new_secret_id(),
                "en",
                expires_at,
                placed,
                pick.owner,
                pick.session_id,
                client=pick.client,
            )
            return shows.create(tx, show).id

        shown = _show_images(answered, offered, create_show)
        derivations.record(tx, ((one.image_id, one.marked_id) for one in shown.feedback))
        outcome = records.write_outcome(shown)
        picks.record_outcome(tx, pick, outcome)
    holdings.release(tx, ids := [image.id for image in offered.values()])
    files = removal.delete_unheld(tx, pick.owner, ids)
    return Closed(replace(pick, status=status, outcome=outcome), files)


def _show_images(
    answered: Answered, offered: Mapping[OptionKey, Image], create_show: Callable[..., str]
) -> Outcome:
    """Put the chosen, marked and attached images in shows. `create_show` returns a show's id."""
    reply, outcome = answered.reply, Outcome(answered.reply.answers, [])
    unshown = {
        (question.album_id, at): ShowImage(image, option.label, option.name)
        for question in reply.questions
        for at, option in enumerate(question.options)
        if (image := offered.get((question.album_id, at)))
    }
    for question, position in reply.chosen():
        if one := unshown.pop((question.album_id, position), None):
            outcome.chosen.append(
                ChosenImage(question.id, one.caption, one.image.id, create_show(one))
            )
    for name, (question_id, label, marks, key, image_id) in reply.marked.items():
        copy = answered.images[name].image
        show_id = create_show(
            ShowImage(copy, f"Marks on {label}"), *filter(None, [unshown.get(key)])
        )
        outcome.feedback.append(
            StoredFeedback(question_id, label, marks, image_id, copy.id, show_id)
        )
    for name, (question, given_name, digest) in reply.attached.items():
        image = (added := answered.images[name]).image
        file_name = added.named(given_name)
        show_id = create_show(ShowImage(image, question.question, file_name))
        outcome.attachments.append(
            AttachedImage(
                question.id, image.id, show_id, digest, added.pages, added.note, file_name
            )
        )
    return outcome
