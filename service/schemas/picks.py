"""Requests and answers for picks."""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, field

from picledger import limits
from picledger.errors import InvalidRequest, quoted
from picledger.schemas.base import ApiModel, ApiRequest, Cwd, SessionId, TtlSeconds, name, text
from picledger.schemas.feedback import Attachment, Feedback, GivenAttachment, GivenFeedback
from picledger.schemas.images import FileName, Note, Pages, Source

# This is only for the schema. `sources` checks it, and names the field in plainer words.
_NOT_EMPTY = Meta(extra_json_schema={"minLength": 1})
_LABEL = text("Short and unique. End it with (Recommended) for a badge.")
_DETAIL = Meta(
    max_length=limits.DETAIL_CHARACTERS, description="Plain text, shown below the question."
)
_CUSTOM = Meta(max_length=limits.CUSTOM_CHARACTERS, description="What the person typed.")
_OPTIONS = Meta(
    extra_json_schema={"maxItems": limits.QUESTION_OPTIONS},
)


class Option(ApiRequest, frozen=True):
    label: Annotated[str, _LABEL, _NOT_EMPTY]
    description: Annotated[str, text("A sentence on what choosing it means.")] | None = None
    image: Source | None = None
    name: FileName | None = None


class Question(ApiRequest, frozen=True):
    id: Annotated[str, name("Your name for the question, repeated in its answer."), _NOT_EMPTY]
    question: Annotated[str, text(), _NOT_EMPTY]
    header: Annotated[str, text("A word or two, shown above the question.")] | None = None
    detail: Annotated[str, _DETAIL] | None = None
    multi_select: (
        Annotated[bool, Meta(description="Whether several options may be chosen.")] | None
    ) = field(default=None, name="multi_select")
    multi_select_alias: (
        Annotated[bool, Meta(description="Another spelling of multi_select.")] | None
    ) = field(default=None, name="multiSelect")
    options: Annotated[list[Option], _OPTIONS] | None = None

    def characters(self) -> int:
        options = (text for o in self.options or [] for text in (o.label, o.description))
        return sum(len(text or "") for text in (self.question, self.header, self.detail, *options))


class PickArguments(ApiRequest, frozen=True):
    """The arguments of the tool ask_user_choice."""

    questions: Annotated[
        list[Question], Meta(extra_json_schema={"minItems": 1, "maxItems": limits.PICK_QUESTIONS})
    ]

    def sources(self) -> dict[str, Source]:
        """Return each source by its field. Raises a `Problem` if the questions are invalid."""
        _require_count("questions", len(self.questions), limits.PICK_QUESTIONS, least=1)
        require_distinct((f"questions[{at}].id", q.id) for at, q in enumerate(self.questions))
        sources: dict[str, Source] = {}
        for at, question in enumerate(self.questions):
            given = question.options or []
            _require_text(f"questions[{at}].question", question.question)
            _require_count(f"questions[{at}].options", len(given), limits.QUESTION_OPTIONS)
            options = {f"questions[{at}].options[{i}]": option for i, option in enumerate(given)}
            require_distinct((f"{path}.label", option.label) for path, option in options.items())
            sources |= {f"{path}.image": o.image for path, o in options.items() if o.image}
        if len(sources) > limits.PICK_IMAGES:
            reason = f"{len(sources)} images in total; the limit is {limits.PICK_IMAGES}"
            raise InvalidRequest(reason, field="questions")
        if sum(question.characters() for question in self.questions) > limits.PICK_CHARACTERS:
            reason = f"their texts are over the limit of {limits.PICK_CHARACTERS:,} characters"
            raise InvalidRequest(reason, field="questions")
        return sources


class PickRequest(PickArguments, frozen=True):
    session_id: SessionId | None = None
    cwd: Cwd | None = None
    ttl_seconds: TtlSeconds | None = None


class Answer(ApiModel, frozen=True):
    id: str
    selected: list[str]
    custom: str | None = None


class GivenAnswer(ApiRequest, frozen=True):
    id: str
    selected: Annotated[list[str], Meta(description="Labels of the question's options.")] | None = (
        None
    )
    custom: Annotated[str, _CUSTOM] | None = None


class AnswerRequest(ApiRequest, frozen=True):
    answers: list[GivenAnswer]
    feedback: Annotated[list[GivenFeedback], Meta(max_length=limits.PICK_IMAGES)] | None = None
    attachments: (
        Annotated[list[GivenAttachment], Meta(max_length=limits.ANSWER_ATTACHMENTS)] | None
    ) = None


class OptionView(ApiModel, frozen=True):
    label: str
    description: str | None = None


class OptionImage(ApiModel, frozen=True):
    option: int
    id: str
    url: str
    width: int
    height: int
    pages: Pages = None
    note: Note = None


class QuestionView(ApiModel, frozen=True, kw_only=True):
    """A question, ready for a host's own channel. With images, detail starts with the marker."""

    id: str
    question: str
    header: str | None = None
    detail: str | None = None
    multi_select: bool
    options: list[OptionView]
    pick_id: str | None = None
    images: list[OptionImage] | None = None


class Chosen(ApiModel, frozen=True):
    """A chosen image, which lives on as a show."""

    question: str
    label: str
    id: Annotated[str, Meta(description="The image's id.")]
    show_id: str
    url: str
    markdown: str


class PickView(ApiModel, frozen=True):
    id: str
    status: Literal["pending", "answered", "cancelled", "expired"]
    url: str
    expires_at: datetime
    questions: list[QuestionView]
    answers: list[Answer] | None = None
    chosen: list[Chosen] | None = None
    feedback: list[Feedback] | None = None
    attachments: list[Attachment] | None = None
    note: Note = None


def require_distinct(values: Iterable[tuple[str, str]]) -> None:
    """Raise `InvalidRequest` at the first `(field, value)` that is blank or repeats another."""
    seen = set()
    for path, value in values:
        _require_text(path, value)
        if value in seen:
            raise InvalidRequest(f"{quoted(value)} is repeated; each must be unique", field=path)
        seen.add(value)


def _require_text(path: str, value: str) -> None:
    if not value.strip():
        raise InvalidRequest("is empty", field=path)


def _require_count(path: str, count: int, most: int, least: int = 0) -> None:
    if not least <= count <= most:
        raise InvalidRequest(f"there are {count}; the limit is {least} to {most}", field=path)
