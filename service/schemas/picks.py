"""Picks."""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, field

from service import limits
from service.errors import InvalidRequest, quoted
from service.schemas.images import Source
from service.schemas.parsing import ApiModel, Cwd, RejectedField, SessionId, TtlSeconds

# For the schema alone: `sources` checks it, and names the field in plainer words.
_NOT_EMPTY = {"minLength": 1}


class Option(ApiModel, frozen=True):
    label: Annotated[
        str,
        Meta(
            description="Short, and unique in its question: the answer names it. "
            "End it with (Recommended) for a badge.",
            extra_json_schema=_NOT_EMPTY,
        ),
    ]
    description: (
        Annotated[str, Meta(description="A sentence on what choosing it means.")] | None
    ) = None
    image: Source | None = None
    path: RejectedField = None
    url: RejectedField = None
    data: RejectedField = None

    def __post_init__(self) -> None:
        if not self.image and (self.path or self.url or self.data):
            raise ValueError('A source goes inside image, as in {"image": {"path": ...}}')


class Question(ApiModel, frozen=True):
    id: Annotated[
        str,
        Meta(
            description="Your name for the question, repeated in its answer.",
            extra_json_schema=_NOT_EMPTY,
        ),
    ]
    question: Annotated[str, Meta(extra_json_schema=_NOT_EMPTY)]
    header: Annotated[str, Meta(description="A word or two, shown above the question.")] | None = (
        None
    )
    detail: Annotated[str, Meta(description="Plain text, shown below the question.")] | None = None
    multi_select: (
        Annotated[bool, Meta(description="Whether several options may be chosen.")] | None
    ) = field(default=None, name="multi_select")
    multi_select_too: (
        Annotated[
            bool,
            Meta(
                description="Another spelling of multi_select.",
                extra_json_schema={"x-unlisted": True},
            ),
        ]
        | None
    ) = field(default=None, name="multiSelect")
    options: (
        Annotated[
            list[Option],
            Meta(
                description="Images, text, or both. The person can always type an answer too.",
                extra_json_schema={"maxItems": limits.QUESTION_OPTIONS},
            ),
        ]
        | None
    ) = None


class PickArguments(ApiModel, frozen=True):
    """What a model gives."""

    questions: Annotated[
        list[Question], Meta(extra_json_schema={"minItems": 1, "maxItems": limits.PICK_QUESTIONS})
    ]

    def sources(self) -> dict[str, Source]:
        """Each source by its field. Raises `InvalidRequest` unless all can be asked as it is."""
        _require_count("questions", len(self.questions), limits.PICK_QUESTIONS, least=1)
        require_distinct((f"questions[{at}].id", q.id) for at, q in enumerate(self.questions))
        sources: dict[str, Source] = {}
        for at, question in enumerate(self.questions):
            options = {
                f"questions[{at}].options[{i}]": o for i, o in enumerate(question.options or [])
            }
            _require_text(f"questions[{at}].question", question.question)
            _require_count(f"questions[{at}].options", len(options), limits.QUESTION_OPTIONS)
            require_distinct((f"{name}.label", option.label) for name, option in options.items())
            sources |= {f"{name}.image": o.image for name, o in options.items() if o.image}
        _require_count("the images of all questions", len(sources), limits.PICK_IMAGES)
        return sources


class PickRequest(PickArguments, frozen=True):
    session_id: SessionId | None = None
    cwd: Cwd | None = None
    ttl_seconds: TtlSeconds | None = None


class Answer(ApiModel, frozen=True):
    id: str
    selected: list[str]
    custom: str | None = None


class GivenAnswer(ApiModel, frozen=True):
    id: str
    selected: Annotated[list[str], Meta(description="Labels of the question's options.")] | None = (
        None
    )
    custom: Annotated[str, Meta(description="What the person typed.")] | None = None


class AnswerRequest(ApiModel, frozen=True):
    answers: list[GivenAnswer]


class OptionView(ApiModel, frozen=True):
    label: str
    description: str | None = None


class OptionImage(ApiModel, frozen=True):
    option: int
    id: str
    url: str
    width: int
    height: int


class QuestionView(ApiModel, frozen=True, kw_only=True):
    """Ready for a host's own question channel. With images, detail starts with the marker."""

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


def require_distinct(values: Iterable[tuple[str, str]]) -> None:
    """Raise `InvalidRequest` at the first `(field, value)` that is blank or repeats another."""
    seen = set()
    for name, value in values:
        _require_text(name, value)
        if value in seen:
            raise InvalidRequest(f"{name}: {quoted(value)} is repeated; each must be unique")
        seen.add(value)


def _require_text(name: str, value: str) -> None:
    if not value.strip():
        raise InvalidRequest(f"{name}: is empty")


def _require_count(name: str, count: int, most: int, least: int = 0) -> None:
    if not least <= count <= most:
        raise InvalidRequest(f"{name}: there are {count}; the limit is {least} to {most}")
