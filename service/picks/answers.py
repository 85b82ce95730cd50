"""Checking a person's reply against the questions."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from picledger import limits
from picledger.errors import InvalidRequest, quoted
from picledger.images.normaliser import Received
from picledger.picks.records import Outcome, StoredQuestion
from picledger.schemas.feedback import GivenFeedback, Mark, check_marks
from picledger.schemas.images import Source
from picledger.schemas.picks import Answer, AnswerRequest, GivenAnswer, require_distinct
from picledger.storage.tables.picks import OptionKey


class MarkedOption(NamedTuple):
    question: str
    label: str
    marks: list[Mark]
    key: OptionKey
    image_id: str


class AttachedFile(NamedTuple):
    question: StoredQuestion
    name: str | None
    digest: str = ""
    """SHA-256 of the bytes as they were sent, set by `Reply.with_digests`."""


@dataclass(frozen=True)
class Reply:
    """A valid reply, apart from its attachments' bytes."""

    questions: Sequence[StoredQuestion]
    answers: list[Answer]
    """One answer for each question, in their order."""
    marked: dict[str, MarkedOption]
    """The marked options, keyed by their field in the request."""
    attached: dict[str, AttachedFile]
    """The attachments, keyed by the field in the request that has their data."""

    def chosen(self) -> Iterator[tuple[StoredQuestion, int]]:
        """Yield the question and the position of each selected option."""
        for question, answer in zip(self.questions, self.answers, strict=True):
            labels = [option.label for option in question.options]
            yield from ((question, labels.index(label)) for label in answer.selected)

    def with_digests(self, files: Mapping[str, Received]) -> "Reply":
        """Return the reply with the digests of its attachments' files, given by their fields."""
        attached = {
            name: one._replace(digest=files[name].digest or "")
            for name, one in self.attached.items()
        }
        return replace(self, attached=attached)

    def equals(self, outcome: Outcome) -> bool:
        """Return whether a stored answer says the same, in whatever order labels were ticked."""
        pairs = zip(self.answers, outcome.answers, strict=True)
        attached = [(one.question.id, one.digest) for one in self.attached.values()]
        return (
            all({*a.selected} == {*b.selected} and a.custom == b.custom for a, b in pairs)
            and {(one.question, one.label): one.marks for one in self.marked.values()}
            == {(one.question, one.label): one.marks for one in outcome.feedback}
            and attached == [(one.question, one.digest) for one in outcome.attachments]
        )


def check(questions: Sequence[StoredQuestion], request: AnswerRequest) -> Reply:
    """Return the request as a reply to these questions, or raise `InvalidRequest`."""
    attached = {}
    for at, attachment in enumerate(request.attachments or []):
        field = f"attachments[{at}]"
        question = _question(questions, attachment.question, f"{field}.question")
        attached[f"{field}.data"] = AttachedFile(question, Source().file_name(attachment.name))
        if not attachment.data or attachment.data.isspace():
            raise InvalidRequest("is empty", field=f"{field}.data")
    answers = _check_answers(questions, request.answers)
    return Reply(questions, answers, _check_feedback(questions, request.feedback or []), attached)


def _check_answers(
    questions: Sequence[StoredQuestion], given: Sequence[GivenAnswer]
) -> list[Answer]:
    require_distinct((f"answers[{at}].id", answer.id) for at, answer in enumerate(given))
    answers = {question.id: Answer(question.id, []) for question in questions}
    for at, answer in enumerate(given):
        question = _question(questions, answer.id, f"answers[{at}].id")
        _check_labels(f"answers[{at}].selected", question, answer.selected or [])
        custom = answer.custom if answer.custom and answer.custom.strip() else None
        answers[answer.id] = Answer(answer.id, answer.selected or [], custom)
    return list(answers.values())


def _check_labels(field: str, question: StoredQuestion, selected: Sequence[str]) -> None:
    require_distinct((f"{field}[{at}]", label) for at, label in enumerate(selected))
    if len(selected) > 1 and not question.multiple:
        raise InvalidRequest(f"this question takes one label, not {len(selected)}", field=field)
    for label in selected:
        _position(question, label, field)


def _check_feedback(
    questions: Sequence[StoredQuestion], given: Sequence[GivenFeedback]
) -> dict[str, MarkedOption]:
    marked: dict[str, MarkedOption] = {}
    for at, feedback in enumerate(given):
        field, label = f"feedback[{at}]", feedback.label
        question = _question(questions, feedback.question, f"{field}.question")
        position = _position(question, label, f"{field}.label")
        if (image := question.options[position].image) is None:
            raise InvalidRequest(f"{quoted(label)} has no image to mark", field=f"{field}.label")
        key = question.album_id, position
        if any(other.key == key for other in marked.values()):
            reason = f"{quoted(label)} is repeated; give all of its marks in one entry"
            raise InvalidRequest(reason, field=f"{field}.label")
        marks = check_marks(f"{field}.marks", feedback.marks, image.width, image.height)
        if marks:
            marked[field] = MarkedOption(question.id, label, marks, key, image.id)
    if sum(len(m.comment) for one in marked.values() for m in one.marks) > limits.PICK_CHARACTERS:
        reason = f"its comments are over the limit of {limits.PICK_CHARACTERS:,} characters"
        raise InvalidRequest(reason, field="feedback")
    return marked


def _question(questions: Sequence[StoredQuestion], wanted: str, field: str) -> StoredQuestion:
    for question in questions:
        if question.id == wanted:
            return question
    raise InvalidRequest(f"no question has the id {quoted(wanted)}", field=field)


def _position(question: StoredQuestion, label: str, field: str) -> int:
    for position, option in enumerate(question.options):
        if option.label == label:
            return position
    raise InvalidRequest(f"{quoted(label)} is not one of this question's labels", field=field)
