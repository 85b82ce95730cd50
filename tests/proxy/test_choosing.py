"""What holds for every plan, whatever the facts, limits and refusals."""

import random
from collections import Counter

import pytest

from picledger.once.policy import Occurrence
from picledger.proxy.choosing import choose
from picledger.proxy.edits import Binding, EditPlan, RequestLimits, RequestSize
from picledger.proxy.facts import (
    DecodedImage,
    MissingFacts,
    NeedDecoded,
    NeedStored,
    OccurrenceFacts,
    RenderedImage,
    RequestFacts,
)
from picledger.proxy.rescue.learning import infer_limits
from picledger.proxy.rescue.refusals import Cause, Refusal, RefusedTry, classify
from picledger.proxy.rescue.retries import MAX_TRIES
from picledger.schemas.once import Rule
from picledger.storage.tables.images import Image

MESSAGES = ["", "at most 2 images", "over 500 kb", "over 1000 pixels"]


def test_random_requests():
    made = Counter()
    for seed in range(1000):
        dice = random.Random(seed)
        facts, refused = random_facts(dice), []
        while True:
            facts, plan = choose_with_answers(dice, facts, refused)
            assert plan == choose(facts, refused)
            if plan is None:
                break
            check(facts, plan, refused)
            made.update(edit.kind for edit in plan.edits.values())
            if not refused or dice.random() < 0.3:
                refusal = Refusal(dice.choice([*Cause]), dice.choice(MESSAGES))
            refused.append(RefusedTry(plan, RequestSize(), refusal))
        assert 1 <= len(refused) <= MAX_TRIES
    # Or the test would pass on a function that does nothing.
    kinds = ("placeholder", "withheld", "undecodable", "relabelled", "rendition", "refused")
    assert min(made[kind] for kind in kinds) > 50


@pytest.mark.parametrize(
    ("status", "message", "kinds"),
    [
        (413, "", ["rendition", "rendition"]),
        (413, "The image is too large.", ["rendition", "rendition"]),
        (400, "The image exceeds 500 KB.", ["rendition", "rendition"]),
        (400, "Too many images.", ["withheld", "relabelled"]),
        (400, "Unsupported image: check its format and size.", ["relabelled", "relabelled"]),
    ],
)
def test_a_wrong_label_gets_a_try_of_its_own_only_if_it_may_be_the_cause(status, message, kinds):
    images = [
        OccurrenceFacts(at, str(at), Occurrence(str(at), False, 0, False), 900_000, "image/jpeg")
        for at in range(2)
    ]
    decoded = {NeedDecoded(at): DecodedImage("image/png", (800, 800), 1) for at in range(2)}
    facts = RequestFacts(images, 1_801_000, Rule(), offers_tool=True, answers=decoded)
    refused = RefusedTry(choose(facts), RequestSize(), classify(status, message.encode()))
    _, plan = choose_with_answers(random.Random(0), facts, [refused])
    assert [plan.edits[at].kind for at in range(2)] == kinds


@pytest.mark.parametrize(("drops_thinking", "limit"), [(False, 750_000), (True, 999_999)])
def test_a_guessed_limit_costs_no_reasoning_unless_a_refusal_is_certain(drops_thinking, limit):
    plan = EditPlan({}, [], Binding(), drops_thinking, blames="bytes")
    refused = RefusedTry(plan, RequestSize(10, 1_000_000), classify(413, b""))
    assert [*infer_limits([refused], plan, RequestSize(5, 500_000))] == [("bytes", limit)]


def check(facts, plan, refused):
    for index, edit in plan.edits.items():
        image, stored = facts.images[index], facts.stored(facts.images[index])
        if edit.kind == "placeholder":
            assert image.is_seen
        elif edit.kind == "withheld":
            assert facts.offers_tool
            assert not image.is_seen
            assert any(map(plan.sends, range(index + 1, len(facts.images)))) or any(
                later.kind == "undecodable" for at, later in plan.edits.items() if at > index
            )
        elif edit.kind == "refused":
            assert facts.is_conversation
            assert not facts.takes_images
        elif edit.kind == "undecodable":
            assert facts.answers[NeedDecoded(index)] is None
        elif edit.kind == "rendition" and not image.may_scale:
            assert edit.size == facts.answers[NeedDecoded(index)].size
        if "read_image" in edit.note:
            assert facts.offers_tool
            assert stored.id in edit.note
    if refused and plan == refused[-1].plan:
        assert refused[-1].refusal.cause in (Cause.UNEXPLAINED, Cause.CLOSED)
    if refused and {one.refusal.cause for one in refused} <= {Cause.UNEXPLAINED, Cause.BAD_IMAGE}:
        new = [edit for at, edit in plan.edits.items() if edit != refused[0].plan.edits.get(at)]
        assert "withheld" not in {edit.kind for edit in new}
    if any(edit.kind == "withheld" for edit in plan.edits.values()):
        assert not any(plan.sends(image.index) for image in facts.images if image.is_seen)


def random_facts(dice):
    count = dice.randint(1, 12)
    seen = dice.randint(0, count - 1)
    images = [
        OccurrenceFacts(
            index,
            f"occurrence {index}",
            Occurrence(str(index), index < seen, min(index, seen), dice.random() < 0.5),
            encoded_bytes=dice.choice([200, 80_000, 900_000, 9_000_000]),
            label=dice.choice(["image/png", "image/jpeg", None]),
            may_scale=dice.random() < 0.9,
            in_tool_result=dice.random() < 0.2,
            is_replied=index < seen,
            stored=stored_copy(dice, index) if index < seen else None,
        )
        for index in range(count)
    ]
    rule = Rule(
        max_images=dice.choice([None, None, 1, 4]),
        max_request_bytes=dice.choice([None, None, 300_000]),
        max_image_side=dice.choice([None, None, 500]),
    )
    return RequestFacts(
        images,
        1000 + sum(image.encoded_bytes for image in images),
        rule,
        finished_replies=seen,
        ended_replies=dice.randint(0, seen),
        offers_tool=dice.random() < 0.7,
        is_conversation=dice.random() < 0.7,
        takes_images=seen > 0 or dice.random() < 0.3,
        may_store=dice.random() < 0.9,
        learned=RequestLimits(images=dice.choice([None, 3])),
    )


def stored_copy(dice, index):
    fields = dict.fromkeys(Image.__annotations__, 1) | {"id": f"{index:064x}"}
    return Image(**fields) if dice.random() < 0.9 else None


def choose_with_answers(dice, facts, refused):
    while True:
        try:
            return facts, choose(facts, refused)
        except MissingFacts as missing:
            facts = facts.with_answers({need: answer(dice, facts, need) for need in missing.needs})


def answer(dice, facts, need):
    if isinstance(need, NeedStored):
        return stored_copy(dice, need.index)
    if isinstance(need, NeedDecoded):
        side, media_type = dice.choice([1, 800, 9000]), dice.choice(["image/png", "image/bmp"])
        return DecodedImage(media_type, (side, side), 1) if dice.random() < 0.9 else None
    if (original := facts.answers[NeedDecoded(need.index)]) is None:
        return None
    side = min(original.size[0], need.bounds.max_side)
    data = bytes(min(need.bounds.max_bytes, 50_000))
    return RenderedImage(str(need), data, "image/png", (side, side))
