"""The JSON that the ledger keeps for a pick, and the view that is made from it.

These types are part of the store format: any change but a new optional field takes a migration.
"""

import base64
import re
from collections.abc import Iterable, Iterator, Sequence

import msgspec

from picledger.errors import quoted
from picledger.images.close_ups import close_ups
from picledger.images.intake import Added
from picledger.links import Links, new_secret_id
from picledger.schemas.feedback import Attachment, Feedback, Mark, MarkedImage
from picledger.schemas.picks import (
    Answer,
    Chosen,
    OptionImage,
    OptionView,
    PickView,
    Question,
    QuestionView,
)
from picledger.shows import markdown
from picledger.storage import clock
from picledger.storage.tables.images import Image
from picledger.storage.tables.picks import OptionKey, Pick

_MARKERS = re.compile(r"\A(?:\s*<!--dsh-pick:v1:[\w-]*-->)+")


class StoredImage(msgspec.Struct, frozen=True, omit_defaults=True):
    id: str
    width: int
    height: int
    pages: int | None = None
    note: str | None = None


class StoredOption(msgspec.Struct, frozen=True):
    label: str
    description: str | None
    image: StoredImage | None = msgspec.field(name="picture")
    name: str | None = None


class StoredQuestion(msgspec.Struct, frozen=True):
    id: str
    question: str
    header: str | None
    detail: str | None
    multiple: bool
    options: list[StoredOption] = msgspec.field(name="offers")
    album_id: str


class ChosenImage(msgspec.Struct, frozen=True):
    """A chosen image, and the show that was made for it."""

    question: str
    label: str
    image_id: str
    show_id: str


class StoredFeedback(msgspec.Struct, frozen=True):
    """An option's marks, and the show that starts with its marked copy."""

    question: str
    label: str
    marks: list[Mark]
    image_id: str
    marked_id: str
    show_id: str


class AttachedImage(msgspec.Struct, frozen=True, omit_defaults=True):
    question: str
    image_id: str
    show_id: str
    digest: str
    """SHA-256 of the bytes as they were sent, by which a repeated answer is recognised."""
    pages: int | None = None
    note: str | None = None
    name: str | None = None


class Outcome(msgspec.Struct, frozen=True, omit_defaults=True):
    """A pick's answer, as the ledger keeps it."""

    answers: list[Answer]
    chosen: list[ChosenImage] = msgspec.field(name="kept")
    feedback: list[StoredFeedback] = msgspec.field(default_factory=list)
    attachments: list[AttachedImage] = msgspec.field(default_factory=list)

    @property
    def show_ids(self) -> list[str]:
        return [
            one.show_id for kind in (self.chosen, self.feedback, self.attachments) for one in kind
        ]


def write_questions(
    questions: Sequence[Question], images: Iterable[Added]
) -> tuple[str, dict[OptionKey, tuple[Image, str]]]:
    """Return the questions' JSON, and each image with its name, keyed by its option.

    `images` must be in the order of their options.
    """
    unplaced, images_by_option, record = iter(images), {}, []
    for question in questions:
        album_id, options = new_secret_id(), []
        for position, option in enumerate(question.options or []):
            picture, name = None, None
            if option.image:
                added = next(unplaced)
                image, name = added.image, added.named(option.image.file_name(option.name))
                images_by_option[album_id, position] = image, name or option.label
                picture = StoredImage(image.id, image.width, image.height, added.pages, added.note)
            options.append(StoredOption(option.label, option.description or None, picture, name))
        detail = _MARKERS.sub("", question.detail or "")  # a model may copy one from earlier
        multiple = bool(question.multi_select or question.multi_select_alias)
        header = question.header or None
        record.append(
            StoredQuestion(
                question.id, question.question, header, detail or None, multiple, options, album_id
            )
        )
    return msgspec.json.encode(record).decode(), images_by_option


def searched_texts(record: str) -> Iterator[str | None]:
    for asked in read_questions(record):
        yield from (asked.question, asked.header)
        yield from (text for option in asked.options for text in (option.label, option.name))


def read_questions(record: str) -> list[StoredQuestion]:
    return msgspec.json.decode(record, type=list[StoredQuestion])


def write_outcome(outcome: Outcome) -> str:
    return msgspec.json.encode(outcome).decode()


def read_outcome(pick: Pick) -> Outcome | None:
    return msgspec.json.decode(pick.outcome, type=Outcome) if pick.outcome else None


def view(pick: Pick, links: Links) -> PickView:
    questions = read_questions(pick.questions)
    notes = [
        f"Option {quoted(option.label, 100)}: {option.image.note}"
        for question in questions
        for option in question.options
        if option.image and option.image.note
    ]
    asked = PickView(
        id=pick.id,
        status=pick.status,
        url=links.picker(pick.id),
        expires_at=clock.as_datetime(pick.expires_at),
        questions=[_question_view(one, links) for one in questions],
        note=" ".join(notes) or None,
    )
    if (outcome := read_outcome(pick)) is None:
        return asked
    return msgspec.structs.replace(
        asked,
        answers=outcome.answers,
        chosen=[_chosen(one, links) for one in outcome.chosen],
        feedback=[_feedback(one, questions, links) for one in outcome.feedback] or None,
        attachments=[_attachment(one, links) for one in outcome.attachments] or None,
    )


def _question_view(asked: StoredQuestion, links: Links) -> QuestionView:
    images = [
        OptionImage(
            at,
            picture.id,
            links.option_image(asked.album_id, at),
            picture.width,
            picture.height,
            picture.pages,
            picture.note,
        )
        for at, option in enumerate(asked.options)
        if (picture := option.image)
    ]
    marker = _marker(asked.album_id, [image.option for image in images]) if images else ""
    return QuestionView(
        id=asked.id,
        question=asked.question,
        header=asked.header,
        detail=marker + (asked.detail or "") or None,
        multi_select=asked.multiple,
        options=[OptionView(option.label, option.description) for option in asked.options],
        pick_id=asked.album_id if images else None,
        images=images or None,
    )


def _marker(album_id: str, positions: list[int]) -> str:
    """Return the comment by which dsh's page knows which of a question's options have images."""
    payload = base64.urlsafe_b64encode(
        msgspec.json.encode({"pickId": album_id, "images": positions})
    )
    return f"<!--dsh-pick:v1:{payload.decode().rstrip('=')}-->"


def _chosen(chosen: ChosenImage, links: Links) -> Chosen:
    url = links.shown_image(chosen.show_id, 0)
    return Chosen(
        chosen.question,
        chosen.label,
        chosen.image_id,
        chosen.show_id,
        url,
        markdown.snippet(chosen.label, url),
    )


def _feedback(stored: StoredFeedback, asked: Sequence[StoredQuestion], links: Links) -> Feedback:
    offered = (option.image for question in asked for option in question.options)
    image = next(one for one in offered if one and one.id == stored.image_id)
    parts = close_ups(stored.marks, image.width, image.height)
    marked = MarkedImage(stored.marked_id, links.shown_image(stored.show_id, 0), parts)
    return Feedback(stored.question, stored.label, stored.marks, stored.image_id, marked)


def _attachment(stored: AttachedImage, links: Links) -> Attachment:
    url = links.shown_image(stored.show_id, 0)
    return Attachment(stored.question, stored.image_id, url, stored.name, stored.pages, stored.note)
