"""Links that the provider can no longer download, and files that are not what they claim."""

import base64

import httpx
import pytest

from tests.support.pictures import data_uri
from tests.support.provider import Provider

# Nobody may dial these: the scripted provider only looks for them in the request.
DEAD, LIVE = "https://images.invalid/old.png?token=1", "https://images.invalid/new.png"
PDF, TEXT = b"%PDF-1.7\n%%EOF", b"# Plain text"


def digits(data):
    return base64.b64encode(data).decode()


class Chat:
    path, history, assistant = "/chat/completions", "messages", "assistant"

    def message(self, role, *blocks):
        return {"role": role, "content": [*blocks] or "Go on."}

    def link(self, url):
        return {"type": "image_url", "image_url": {"url": url}}

    def pdf(self, data):
        return {"type": "file", "file": {"file_data": data_uri(data, "application/pdf")}}


class Responses(Chat):
    path, history = "/responses", "input"

    def link(self, url):
        return {"type": "input_image", "image_url": url}

    def pdf(self, data):
        return {"type": "input_file", "file_data": data_uri(data, "application/pdf")}


class Messages(Chat):
    path = "/messages"

    def link(self, url):
        return {"type": "image", "source": {"type": "url", "url": url}}

    def pdf(self, data):
        source = {"type": "base64", "media_type": "application/pdf", "data": digits(data)}
        return {"type": "document", "source": source}


class Gemini:
    path, history, assistant = "/models/m:generateContent", "contents", "model"

    def message(self, role, *parts):
        return {"role": role, "parts": [*parts] or [{"text": "Go on."}]}

    def link(self, url):
        return {"fileData": {"mimeType": "image/png", "fileUri": url}}

    def pdf(self, data):
        return {"inlineData": {"mimeType": "application/pdf", "data": digits(data)}}


@pytest.fixture(params=[Chat, Responses, Messages, Gemini])
def form(request):
    return request.param()


@pytest.fixture
def send(server, model):
    """Return a function that sends a user's turns, and returns the status of each try."""
    base = server.upstream(model.url)

    def send(form, *turns):
        reply, before = form.message(form.assistant), len(model.requests)
        history = [one for blocks in turns for one in (form.message("user", *blocks), reply)][:-1]
        httpx.post(base + form.path, json={"model": "m", form.history: history}, timeout=60)
        return [request.status for request in model.requests[before:]]

    return send


def test_a_note_stands_in_for_the_link_that_has_died(send, model, form):
    assert send(form, [form.link(DEAD)]) == [200]
    model.provider, turns = Provider(dead_links=(DEAD,)), [[form.link(DEAD)], [form.link(LIVE)], []]
    assert send(form, *turns) == [400, 200]
    assert send(form, *turns, []) == [200]
    assert LIVE.encode() in model.requests[-1].raw
    assert ["was linked here" in note for note in model.requests[-1].notes] == [True]


def test_a_dead_link_is_found_whatever_the_error_says(send, model, form):
    model.provider = Provider(dead_links=(DEAD,), wording=(400, "Zwrk"))
    assert send(form, [form.link(DEAD)], [form.link(LIVE)]) == [400, 400, 200]
    assert LIVE.encode() in model.requests[-1].raw


def test_the_caller_hears_of_a_bad_link_that_it_has_just_given(send, model, form):
    send(form, [form.link(LIVE)])
    model.provider = Provider(dead_links=(DEAD,))
    assert send(form, [form.link(LIVE)], [form.link(DEAD)]) == [400]


def test_a_note_stands_in_for_a_pdf_that_is_none(send, model, form):
    model.provider, turn = Provider(checks_documents=True), [form.pdf(TEXT), form.pdf(PDF)]
    assert send(form, turn) == [400, 200]
    assert send(form, turn, []) == [200]
    sent = model.requests[-1].raw.decode()
    assert (sent.count("labelled as a PDF"), digits(PDF) in sent) == (1, True)


def test_a_note_stands_in_for_text_in_an_images_place(send, model):
    model.provider, form = Provider(checks_documents=True), Responses()
    turn = [form.link(data_uri(TEXT, "text/markdown"))]
    assert send(form, turn) == [400, 200]
    assert send(form, turn, []) == [200]
    assert len(model.requests[-1].notes) == 1
