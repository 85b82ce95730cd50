"""Checking answers against their questions."""

from collections.abc import Iterator, Sequence

from service.errors import InvalidRequest, quoted
from service.picks.records import StoredQuestion
from service.schemas.picks import Answer, GivenAnswer, require_distinct
from storage.tables.picks import OptionKey


def check(questions: Sequence[StoredQuestion], given: Sequence[GivenAnswer]) -> list[Answer]:
    """One answer for each question, in their order. Raises `InvalidRequest`."""
    require_distinct((f"answers[{at}].id", answer.id) for at, answer in enumerate(given))
    asked = {question.id: question for question in questions}
    answers = {question.id: Answer(question.id, []) for question in questions}
    for at, answer in enumerate(given):
        if answer.id not in asked:
            raise InvalidRequest(
                f"no question has the id {quoted(answer.id)}", field=f"answers[{at}].id"
            )
        _check_labels(f"answers[{at}].selected", asked[answer.id], answer.selected or [])
        custom = answer.custom if answer.custom and answer.custom.strip() else None
        answers[answer.id] = Answer(answer.id, answer.selected or [], custom)
    return list(answers.values())


def same(one: Sequence[Answer], other: Sequence[Answer]) -> bool:
    """The order in which labels were ticked makes no difference."""
    pairs = zip(one, other, strict=True)
    return all({*a.selected} == {*b.selected} and a.custom == b.custom for a, b in pairs)


def chosen_options(
    questions: Sequence[StoredQuestion], answers: Sequence[Answer]
) -> Iterator[tuple[str, str, OptionKey]]:
    """The question's id, the label and the key of each selected option."""
    for question, answer in zip(questions, answers, strict=True):
        labels = [option.label for option in question.options]
        for label in answer.selected:
            yield question.id, label, (question.album_id, labels.index(label))


def _check_labels(field: str, question: StoredQuestion, selected: Sequence[str]) -> None:
    require_distinct((f"{field}[{at}]", label) for at, label in enumerate(selected))
    if len(selected) > 1 and not question.multiple:
        raise InvalidRequest(f"this question takes one label, not {len(selected)}", field=field)
    offered = {option.label for option in question.options}
    for label in selected:
        if label not in offered:
            raise InvalidRequest(
                f"{quoted(label)} is not one of this question's labels", field=field
            )
