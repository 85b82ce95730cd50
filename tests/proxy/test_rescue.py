"""Requests that the provider refuses for their images, in every format."""

import io
import re

import pytest
from PIL import Image

from picledger.storage.files import digest
from tests.support.pictures import data_uri, opened, png, png_of
from tests.support.processes import wait_until
from tests.support.provider import Provider
from tests.support.sdks import ERRORS, FORMATS, Chat, Ollama, User
from tests.support.talk import LAST, NEXT, PICTURE, Talk

FORMATS_TAKEN = ("PNG", "JPEG", "WEBP", "GIF")
LARGER = [png(seed, (48, 32)) for seed in range(2)]


class ImagesInToolMessages(Chat):
    def tool_result(self, result):
        content = [self.image(result.image)]
        return [{"role": "tool", "tool_call_id": result.call.call_id, "content": content}]


@pytest.fixture(params=FORMATS)
def talk(request, server, model):
    return Talk(server, model, request.param)


def saved_as(form, size=(64, 48)):
    Image.new("RGB", size, "teal").save(file := io.BytesIO(), form)
    return file.getvalue()


def refusals(model):
    return sum(request.status != 200 for request in model.requests)


def goes_on_at_the_first_try(talk, history, **changes):
    """Check that the next turn is accepted at once, as is the same request, byte for byte."""
    assert talk.statuses([*history, LAST], **changes) == [200]
    before = talk.sent.raw
    assert talk.statuses([*history, LAST], **changes) == [200]
    assert talk.sent.raw == before


@pytest.mark.parametrize("tool", ["read_image", None])
def test_a_loop_passes_a_limit_on_the_count(talk, model, tool):
    model.provider = Provider(max_images=4)
    history = talk.loop([png(seed) for seed in range(14)], tool=tool)
    assert refusals(model) == 1
    placeholders = talk.sent.placeholders
    assert 1 <= talk.sent.images == 14 - len(placeholders) <= 4
    assert {"read_image" in note for note in placeholders} == {bool(tool)}
    goes_on_at_the_first_try(talk, history, tool=tool)


@pytest.mark.parametrize("changes", [{}, {"tool": None}, {"model": "claude-opus-5-6"}])
def test_a_loop_passes_a_limit_on_the_size(talk, model, changes):
    model.provider = Provider(max_request_bytes=400_000)
    images = [png_of(seed, 60_000) for seed in range(16)]
    history = talk.loop(images, **changes)
    assert refusals(model) == 1
    assert [request.pictures[-1][1] for request in model.accepted[1:]] == images
    goes_on_at_the_first_try(talk, history, **changes)


def test_a_summary_without_tools_fits(talk, model):
    history = talk.loop([png_of(seed, 60_000) for seed in range(12)])
    model.provider = Provider(max_request_bytes=400_000)
    assert talk.statuses([*history, NEXT], tool=None, system="Summarise.")[-1] == 200
    assert "read_image" not in "".join(talk.sent.notes)


def test_a_note_stands_in_for_half_a_file(talk, model):
    model.provider = Provider(formats=FORMATS_TAKEN)
    history = [PICTURE, User("And this.", png_of(1, 60_000)[:5000])]
    history.append(talk.say(history))
    assert [data for _, data in talk.sent.pictures] == [PICTURE.image]
    (note,) = talk.sent.notes
    goes_on_at_the_first_try(talk, history)
    assert note in talk.sent.notes
    assert len(talk.sent.placeholders) == 1


def test_a_wrong_label_is_corrected(talk, model):
    model.provider = Provider(formats=FORMATS_TAKEN)
    history = [User("Look.", saved_as("JPEG"))]
    history.append(talk.say(history, tool=None))
    label = None if isinstance(talk.sdk, Ollama) else "image/jpeg"
    assert (talk.sent.pictures, talk.sent.notes) == ([(label, history[0].image)], [])
    goes_on_at_the_first_try(talk, history, tool=None)


@pytest.mark.parametrize(
    ("image", "provider", "true_size"),
    [
        (png(1, (3000, 100)), {"max_side": 1000}, "3000x100"),
        (png(1, (1, 1)), {"min_side": 28}, "1x1"),
        (png_of(1, 300_000), {"max_image_bytes": 100_000}, None),
        (saved_as("BMP"), {"formats": FORMATS_TAKEN}, None),
    ],
    ids=["wide", "tiny", "heavy", "unusual"],
)
def test_a_rendition_stands_in(talk, model, image, provider, true_size):
    model.provider = Provider(**provider)
    history = [User("Look.", image)]
    history.append(talk.say(history, tool=None))
    (rendition,) = talk.sent.pictures
    assert true_size is None or true_size in talk.sent.notes[0]
    goes_on_at_the_first_try(talk, history, tool=None)
    assert talk.sent.pictures == [rendition]


def test_unseen_images_are_shrunk_before_any_is_withheld(talk, model):
    model.provider = Provider(max_request_bytes=500_000)
    talk.say([User("Look.", png_of(seed, 200_000)) for seed in range(4)])
    assert talk.sent.images == 4
    assert not talk.sent.placeholders


def test_the_oldest_unseen_images_are_withheld_and_never_count_as_seen(talk, model, server):
    model.provider = Provider(max_images=2)
    history = [User("Look.", png(seed)) for seed in range(5)]
    history.append(talk.say(history))
    assert [data for _, data in talk.sent.pictures] == [png(3), png(4)]
    withheld = talk.sent.notes
    ids = [re.search("[0-9a-f]{64}", note)[0] for note in withheld]
    assert ids == [digest(png(seed)) for seed in range(3)]
    assert all("not seen" in note and "read_image" in note for note in withheld)
    assert server.api.get(f"/api/images/{ids[0]}").content == png(0)
    goes_on_at_the_first_try(talk, history)
    assert (talk.sent.notes[:3], len(talk.sent.placeholders)) == (withheld, 2)


def test_nothing_is_withheld_from_a_model_that_cannot_fetch_it(talk, model):
    model.provider = Provider(max_images=2)
    with pytest.raises(ERRORS, match="At most 2"):
        talk.say([User("Look.", png(seed)) for seed in range(5)], tool=None)
    assert all(request.images == 5 for request in model.requests)


def test_a_limit_on_all_images_together_replaces_seen_ones_and_is_learned(talk, model):
    model.provider = Provider(max_total_image_bytes=300_000)
    images = [png_of(seed, 40_000) for seed in range(12)]
    talk.loop(images, tool=None)
    assert refusals(model) == 1
    assert [request.pictures[-1][1] for request in model.accepted[1:]] == images


@pytest.mark.parametrize("wording", [None, (422, "Zwrk 7f3a")])
def test_the_image_that_opened_the_turn_goes_last(talk, model, wording):
    model.provider = Provider(max_images=4, wording=wording)
    talk.loop([*map(png, range(10, 19))], [PICTURE])
    assert talk.sent.placeholders
    assert talk.sent.pictures[0][1] == PICTURE.image
    assert refusals(model) == (2 if wording else 1)


def test_a_rescue_knows_what_was_accepted_before_that_is_written(home, model, monkeypatch):
    monkeypatch.setattr("picledger.proxy.ledger.recording._ACCEPTED_DELAY_SECONDS", 3600)
    app, messages = home.app(), []
    url = app.upstream(model.url) + "/chat/completions"
    model.provider = Provider(max_images=4, wording=(422, "Zwrk 7f3a"))
    for seed in range(5):
        image = {"type": "image_url", "image_url": {"url": data_uri(png(seed))}}
        messages.append({"role": "user", "content": [image]})
        reply = app.web.post(url, json={"model": "m", "messages": messages})
        messages.append(reply.json()["choices"][0]["message"])
        if seed == 0:
            app.once_report()  # so the ledger knows only that one image was accepted
    assert [r.images for r in model.requests] == [1, 2, 3, 4, 5, 5, 2]


def test_a_model_that_takes_no_images_gets_notes_until_it_takes_one(talk, model):
    model.provider = Provider(text_only=True)
    history = [User("Look.", LARGER[0]), talk.sdk.edited("Imported."), NEXT]
    history.append(talk.say(history))
    (note,) = talk.sent.notes
    assert ("refused" in note, "not seen" in note, "read_image" in note) == (True, True, False)
    goes_on_at_the_first_try(talk, history)
    report = talk.server.once_report()
    assert "refused" in [k["reason"] for k in report["kept"] if k["provider"] == talk.provider_name]
    assert [n["maxImages"] for n in report["learned"] if n["provider"] == talk.provider_name] == [0]

    model.provider, new = Provider(), User("And this.", LARGER[1])
    history += [new, talk.say([*history, new], tool=None)]
    assert [data for _, data in talk.sent.pictures] == LARGER[1:]
    assert talk.images([*history, LAST], tool=None) == 2


def test_an_image_that_comes_back_and_is_refused_again_stays_out(server, model):
    talk, wide = Talk(server, model, "chat"), User("Look.", png(1, (900, 40)))
    model.provider = Provider(max_side=500, wording=(400, "Zwrk"))
    history = [wide, talk.say([wide]), User("And this.", LARGER[0])]
    history.append(talk.say(history))
    assert talk.statuses([*history, NEXT]) == [400, 400, 200]
    goes_on_at_the_first_try(talk, history)


def test_a_model_that_took_an_image_under_another_key_keeps_its_images(talk, model):
    talk.say([PICTURE], key="sk-another")
    model.provider = Provider(text_only=True)
    with pytest.raises(ERRORS):
        talk.say([User("Look.", LARGER[0])])
    assert refusals(model) == 1


def test_a_passing_error_changes_nothing(talk, model):
    history = [*talk.opening(), User("And this.", png(2))]
    model.provider = Provider(failures=[(400, "Zwrk")])
    assert talk.statuses(history, tool=None) == [400, 200]
    assert talk.statuses(history, tool=None) == [200]
    assert len({request.raw for request in model.requests[1:]}) == 1


@pytest.mark.parametrize("wording", [None, (400, "Zwrk")])
def test_a_tools_image_is_moved_to_a_users_message(server, model, wording):
    for form in ("chat", "responses", "messages", "gemini", "ollama"):
        talk = Talk(server, model, form)
        if form == "chat":
            talk.sdk = ImagesInToolMessages(talk.sdk.base_url, streamed=False)
        model.provider, model.requests = Provider(user_images_only=True, wording=wording), []
        history = talk.loop(LARGER, tool=None)
        assert [data for _, data in talk.sent.pictures] == LARGER, form
        assert refusals(model) == (2 if wording else 1), form
        goes_on_at_the_first_try(talk, history, tool=None)


def test_a_good_svg_is_drawn(talk, model):
    model.provider = Provider(formats=FORMATS_TAKEN)
    svg = b'<svg xmlns="http://www.w3.org/2000/svg" width="80" height="40">'
    svg += b'<rect width="80" height="40" fill="red"/></svg>'
    history = [User("Look.", svg)]
    history.append(talk.say(history))
    assert opened(talk.sent.pictures[0][1]).convert("RGB").getpixel((9, 9)) == (255, 0, 0)
    goes_on_at_the_first_try(talk, history)


def test_a_reset_forgets_edits(server, model):
    talk, history = Talk(server, model, "chat"), [User("Look.", png(1, (3000, 40)))]
    model.provider = Provider(max_side=1000)
    talk.say(history)
    model.provider = Provider()
    server.api.patch(
        "/api/once/config", json={"provider": talk.provider_name, "changes": None}
    ).raise_for_status()
    talk.say(history)
    assert talk.sent.pictures[0][1] == history[0].image


def test_a_provider_that_is_off_gets_no_rescue(talk, model):
    talk.set_rule(enabled=False)
    model.provider = Provider(min_side=28)
    with pytest.raises(ERRORS):
        talk.say([PICTURE])
    assert len(model.requests) == 1


def test_the_users_limits_are_met_before_the_first_try(talk, model):
    model.provider = Provider(max_images=3, max_request_bytes=300_000, max_side=200)
    talk.set_rule(maxImages=3, maxRequestBytes=300_000, maxImageSide=200)
    talk.loop([png_of(seed, 400_000) for seed in range(6)], model="claude-opus-5-6")
    assert refusals(model) == 0
    assert max(opened(talk.sent.pictures[-1][1]).size) == 200


def test_edits_and_limits_outlive_a_restart(home, model):
    talk = Talk(home.serve(), model, "chat")
    model.provider = Provider(max_images=4, max_side=1000)
    history = talk.loop([*map(png, range(6)), png(9, (3000, 100))], tool=None)
    talk.say([*history, NEXT], tool=None)
    before = talk.sent.raw
    talk.server.restart()
    assert talk.statuses([*history, NEXT], tool=None) == [200]
    assert talk.sent.raw == before

    (learned,) = home.json("once")["learned"]
    assert (learned["model"], learned["maxImages"]) == ("vision-1", 4)
    assert "4 images" in home.run("once").stdout
    refused = refusals(model)
    talk.loop([*map(png, range(20, 27))])
    assert refusals(model) == refused
    talk.loop([*map(png, range(30, 37))], key="sk-another")
    assert refusals(model) == refused + 1
    home.run("once", "reset", talk.provider_name)
    assert home.json("once")["learned"] == []


def test_rescue_works_in_a_full_store(home, model):
    talk = Talk(home.serve(max_storage="10B"), model, "messages")
    model.provider = Provider(max_images=2)
    talk.say([*talk.loop([*map(png, range(5))]), NEXT])
    assert talk.sent.placeholders
    assert "read_image" not in "".join(talk.sent.notes)
    assert talk.images([User("Look.", png(seed)) for seed in range(20, 25)]) == 2
    assert ["not seen" in note and "read_image" not in note for note in talk.sent.notes] == [
        True
    ] * 3
    wait_until(lambda: "store_full" in home.run("once").stdout)


def test_limits_are_set_and_lifted_on_the_command_line(home):
    home.serve()
    limits = ["--max-images", "4", "--max-request-bytes", "2MB", "--max-image-side", "2000"]
    assert "4 images, 2.0 MB a request, 2000 px" in home.run("once", "set", "a", *limits).stdout
    home.run("once", "set", "a", "--max-images", "none", "--max-image-bytes", "1MB")
    rule = home.json("once")["providers"]["a"]
    assert {name: value for name, value in rule.items() if name.startswith("max")} == {
        "maxRequestBytes": 2_000_000,
        "maxImageBytes": 1_000_000,
        "maxImageSide": 2000,
    }
    for wrong in (["--max-images", "-1"], ["--max-request-bytes", "2B"], ["--max-image-side", "x"]):
        home.run("once", "set", "a", *wrong, status=2)
