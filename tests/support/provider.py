"""What a scripted provider refuses: too many, too large or broken images, and spoiled thinking."""

import base64
import hashlib
import json
import re
from dataclasses import dataclass, field

from PIL import Image

from tests.support.pictures import opened

BINDING_BETA = "thinking-binding-controls-2026-08-01"
_IMAGE_DATA = re.compile(r'[",]iVBORw')
_DATA = re.compile(r'(application/pdf|text/markdown)(?:;base64,|", "data": ")([\w+/=]+)')


@dataclass
class Provider:
    """The limits and checks of a scripted provider. By default it takes anything."""

    max_request_bytes: int | None = None
    max_images: int | None = None
    max_image_bytes: int | None = None
    max_side: int | None = None
    min_side: int = 0
    formats: tuple = ()
    """If formats are given, the provider decodes each image, and checks its format and label."""
    max_total_image_bytes: int | None = None
    max_pixels: int | None = None
    min_pixels: int = 0
    many_images: tuple | None = None
    """With more images than the first number, no side may be longer than the second."""
    text_only: bool = False
    """The provider takes no image, and in Chat Completions no content but a string."""
    user_images_only: bool = False
    dead_links: tuple = ()
    checks_documents: bool = False
    refuses_all: bool = False
    failures: list = field(default_factory=list)
    """Each `(status, message)` refuses one request for no reason."""
    wording: tuple | None = None
    """If given, every refusal has this status and message. Bytes are its whole body.

    With the status 200 it comes inside a response, before any output.
    """
    binding_model: str | None = None
    """If given, this model answers Messages, and signs its thinking over all before it."""
    refuses_betas: bool = False
    dropped: int = 0
    """How many thinking blocks with a stale signature the provider has dropped."""

    def refusal(self, request):
        """Return the status and the message with which a request is refused, or None."""
        if self.failures:
            return self.failures.pop(0)
        refusal = self._refusal(request)
        if not refusal and self.binding_model and (message := self._fault_in_thinking(request)):
            return 400, message
        return refusal and (self.wording or refusal)

    def _refusal(self, request):
        if self.refuses_all:
            return 400, "Something went wrong."
        if self.max_request_bytes and len(request.raw) > self.max_request_bytes:
            return 413, "Request exceeds the maximum size"
        if self.max_images is not None and request.images > self.max_images:
            return 400, f"At most {self.max_images} image(s) may be provided in one request."
        most = self.max_total_image_bytes
        if most and sum(len(data) for _, data in request.pictures) > most:
            return 413, f"Downloaded image content cannot exceed {most // 1000}KB"
        if message := self._fault_in_shape(request):
            return 400, message
        sizes = self.max_side, self.min_side, self.max_pixels, self.min_pixels, self.many_images
        if self.max_image_bytes or self.formats or any(sizes):
            for label, data in request.pictures:
                if message := self._fault_in(label, data, request.images):
                    return 400, message
        if self.refuses_betas and request.headers.get("anthropic-beta"):
            return 400, "invalid beta flag"
        return None

    def sign(self, request):
        """Return the fields that a reply to `request` needs to have signed thinking."""
        if not self.binding_model:
            return {}
        return {"model": self.binding_model, "signature": _signatures(request.body)[-1]}

    def _fault_in_shape(self, request):
        if not (
            self.text_only or self.user_images_only or self.dead_links or self.checks_documents
        ):
            return None
        body, text = request.body, json.dumps(request.body)
        is_chat = "/chat/completions" in request.path
        has_list = is_chat and any(
            isinstance(m.get("content"), list) and len(m["content"]) > 1 for m in body["messages"]
        )
        if self.text_only and (request.images or has_list):
            return "This model does not support image input."
        if self.user_images_only and any(map(_IMAGE_DATA.search, _results_in(body))):
            return "Images are only allowed in messages with role 'user'."
        if dead := [url for url in self.dead_links if url in text]:
            return f"Error while downloading {dead[0]}."
        for label, data in _DATA.findall(text) if self.checks_documents else []:
            if label.startswith("text/") or not base64.b64decode(data).startswith(b"%PDF-"):
                return "The file is not valid."
        return None

    def _fault_in(self, label, data, count):
        if self.max_image_bytes and (size := len(data) * 4 // 3) > self.max_image_bytes:
            return f"image exceeds the maximum: {size} bytes > {self.max_image_bytes} bytes"
        try:
            image = opened(data)
        except (OSError, SyntaxError):
            return "Could not process image"
        if self.formats and image.format not in self.formats:
            return "You uploaded an unsupported image."
        if self.formats and label not in (None, Image.MIME[image.format]):
            return f"Image does not match the provided media type {label}"
        if self.max_side and max(image.size) > self.max_side:
            return f"An image's dimensions exceed max allowed size: {self.max_side} pixels"
        if (
            self.many_images
            and count > self.many_images[0]
            and max(image.size) > self.many_images[1]
        ):
            return f"Image dimensions exceed the size for many images: {self.many_images[1]} pixels"
        if self.max_pixels and image.width * image.height > self.max_pixels:
            return "The image requires too high a number of patches."
        if min(image.size) < self.min_side or image.width * image.height < self.min_pixels:
            return "The image length and width do not meet the model restrictions."
        return None

    def _fault_in_thinking(self, request):
        if "/chat/completions" in request.path:
            signed = zip(request.body["messages"], _signatures(request.body), strict=False)
            is_stale = any(
                b["signature"] != own for m, own in signed for b in m.get("thinking_blocks", [])
            )
            return "thinking is bound to a different conversation" if is_stale else None
        if "/messages" not in request.path:
            return None
        thinking = request.body.get("thinking") or {}
        binding = thinking.get("block_binding")
        if binding and (
            thinking["type"] not in ("enabled", "adaptive")
            or BINDING_BETA not in request.headers.get("anthropic-beta", "").split(",")
        ):
            return "thinking.block_binding: Extra inputs are not permitted"
        signatures = _signatures(request.body)
        for at, message in enumerate(request.body["messages"]):
            for block in message.get("content") or []:
                is_signed = isinstance(block, dict) and block["type"] == "thinking"
                if is_signed and block["signature"] != signatures[at]:
                    if (binding or {}).get("prefix_mismatch_behavior") != "drop_block":
                        return f"messages.{at}: thinking is bound to a different conversation"
                    self.dropped += 1
        return None


def _results_in(value):
    """Yield each tool's result in a request, as JSON."""
    if isinstance(value, dict):
        kind = value.get("type") or value.get("role")
        if kind in ("tool", "tool_result", "function_call_output") or "functionResponse" in value:
            yield json.dumps(value)
        value = [*value.values()]
    for item in value if isinstance(value, list) else []:
        yield from _results_in(item)


def _signatures(body):
    """Return, for each position, a hash of the system prompt, tools and messages before it."""
    running, signatures = hashlib.sha256(), []
    for part in [[body.get("system"), body.get("tools")], *body["messages"]]:
        running.update(json.dumps(plain(part), sort_keys=True).encode())
        signatures.append(running.hexdigest())
    return signatures


def plain(value):
    """Return a part of a request without its cache markers, and with its text in blocks."""
    if isinstance(value, list):
        return [*map(plain, value)]
    if not isinstance(value, dict):
        return value
    if isinstance(value.get("content"), str):
        value = value | {"content": [{"type": "text", "text": value["content"]}]}
    return {key: plain(item) for key, item in value.items() if key != "cache_control"}
