"""The quick ways of reading a request give what the full reading gives."""

import json

import pytest

from picledger.proxy.conversation import digest_of
from picledger.proxy.formats import route_for
from picledger.proxy.request import reading
from picledger.proxy.request.hash_cache import CachedHasher, HashCache
from tests.released.test_released import FINGERPRINTS


def skim(path, text):
    request = reading.skim(route_for(path).format, text.encode())
    return request and request.conversation.model


@pytest.mark.parametrize("case", FINGERPRINTS, ids=lambda case: case["path"])
def test_an_image_is_not_missed_however_its_json_is_spelled(case):
    plain = json.dumps(case["body"], indent=1)
    assert case["images"]
    assert skim(case["path"], plain) is None
    for marker in route_for(case["path"]).format.IMAGE_MARKERS:
        word = marker.decode()
        for at, digits in ((at, digits) for at in range(1, len(word) - 1) for digits in "xX"):
            spelled = f"{word[:at]}\\u{ord(word[at]):04{digits}}{word[at + 1 :]}"
            assert skim(case["path"], plain.replace(word, spelled)) is None


@pytest.mark.parametrize("path", ["/chat/completions", "/responses", "/messages", "/api/chat"])
def test_text_that_speaks_of_images_needs_no_parsing(path):
    words = r'"image_url" "input_image" "base64" "images" \u0041 é <b>'
    body = {route_for(path).format.HISTORY: [{"role": "user", "content": words}], "model": "m"}
    assert skim(path, json.dumps(body)) == "m"


@pytest.mark.parametrize("text", ["", "[]", "{}", '{"messages": 1}', '{"messages": []', "\ufeff{}"])
def test_a_malformed_request_is_left_to_the_parser(text):
    assert skim("/messages", text) is None


def test_images_that_differ_in_one_character_never_share_a_digest():
    hasher, same = CachedHasher(HashCache(), "admin"), "A" * 1000
    for at in range(len(same)):
        for encoded in (same, same, f"{same[:at]}B{same[at + 1 :]}"):
            assert hasher.image(encoded) == digest_of(encoded)


@pytest.mark.parametrize("case", FINGERPRINTS, ids=lambda case: case["path"])
def test_a_remembered_history_has_the_hash_of_one_that_is_read_afresh(case):
    form, hasher = route_for(case["path"]).format, CachedHasher(HashCache(), "admin")
    roles = ["user", "model" if form.HISTORY == "contents" else "assistant"] * 10
    found = set()
    for changed in [None, *range(len(roles)), None]:
        texts = ["changed \ud83d" if at == changed else "the same" for at in range(len(roles))]
        talk = [
            {"role": role, "content": text, "parts": [{"text": text}]}
            for role, text in zip(roles, texts, strict=True)
        ]
        body = case["body"] | {form.HISTORY: talk + case["body"][form.HISTORY]}
        anchors = form.read_request(body, hasher).anchors
        assert anchors == form.read_request(body).anchors
        found.add(anchors)
    assert len(found) == len(roles) + 1
