"""The one description of a request that every stage of the proxy works on.

Its hashes leave out all that clients change between requests without changing what was said.
Receipts are stored under them, so they are part of the store's format.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from picledger import limits
from picledger.errors import TooLarge
from picledger.images.sources import data_uri
from picledger.schemas import documents
from picledger.schemas.documents import fingerprint
from picledger.storage.files import digest

_THINKING = re.compile(r"\A<think>.*?</think>")
_SPLIT_CHARACTERS = 64 * 1024


class ModelReply(msgspec.Struct, array_like=True, gc=False):
    """All that the assistant said between two inputs, except its reasoning."""

    text: str = ""
    calls: list[tuple[str, object]] = msgspec.field(default_factory=list)
    is_interim: bool = False
    """Whether the model marked its last words as commentary, and not as its final answer."""

    def __bool__(self) -> bool:
        return bool(self.calls or self._words)

    def __add__(self, continuation: "ModelReply") -> "ModelReply":
        return ModelReply(self.text + continuation.text, self.calls + continuation.calls)

    def add_call(self, name: str, arguments: object) -> None:
        """Add a tool call. Arguments in JSON are parsed, since clients may spell them anew."""
        if isinstance(arguments, str):
            with suppress(ValueError):
                arguments = documents.load((arguments or "{}").encode())
        self.calls.append((name, arguments))

    @property
    def ends_turn(self) -> bool:
        return not self.calls and not self.is_interim and bool(self)

    @property
    def fingerprint(self) -> str:
        return fingerprint(self._words, self.calls)

    @property
    def _words(self) -> str:
        """Return the text without white space or inline reasoning, which clients may change."""
        words = _without_spaces(self.text)
        return _THINKING.sub("", words) if words.startswith("<") else words


class ModelAnswer(NamedTuple):
    """How an upstream's answer ended."""

    replies: Sequence[ModelReply] = ()
    """The alternatives that ended well. Usually there is one."""
    model: str = ""
    """The model that really answered, if the answer says."""
    empty_before: int = 0
    """How many empty replies the next request's history will have before them."""
    response_id: str = ""
    """The id by which a later request can continue the answer."""


class Replacement(NamedTuple):
    """What to put in an image's place: a note, an image, or a note and then an image."""

    note: str = ""
    media_type: str = ""
    base64: str = ""


@dataclass
class InlineImage:
    """An image whose bytes are in the request."""

    encoded: str
    """The image as a data URI, or as bare base64."""
    label: str | None
    """The media type that the request claims, if its format has one."""
    replace: Callable[[Replacement], None]
    """Puts something in the image's place. Call it on later images first, since it moves them."""
    may_scale: bool = True
    """This is false if the request asks for an error in place of any scaling."""
    in_tool_result: bool = False
    follows_tool_result: bool = False
    """Whether a tool's result lies between the last reply and the image."""
    replies_before: int = 0
    digest: str = ""
    """SHA-256 of `encoded`, set by `identify`."""
    prefix_hash: str = ""
    """A hash of the image, its position, and the conversation before it."""

    @property
    def claims_to_be_image(self) -> bool:
        """Return False if the label is of a PDF, video or sound, which some gateways take here."""
        label = (self.label or "").lower()
        return not label.startswith(("application/pdf", "video/", "audio/"))

    @property
    def file_bytes(self) -> int:
        return len(self.encoded) * 3 // 4

    @property
    def data_uri(self) -> str:
        return self.encoded if is_data_uri(self.encoded) else f"data:;base64,{self.encoded}"

    def decode(self) -> bytes:
        return data_uri.decode(self.data_uri, limit=limits.REQUEST_BYTES)


@dataclass
class LinkOrDocument:
    """An image that the provider is to download, or a document that is not what it claims."""

    replace: Callable[[Replacement], None]
    """Puts a note in the attachment's place, which moves nothing else."""
    url: str = ""
    """The image's address. A document has none."""
    in_tool_result: bool = False
    inputs_before: int = 0
    replies_before: int = 0
    prefix_hash: str = ""


class ThinkingOptions(NamedTuple):
    """The ways in which a request can be rid of thinking that an edit has invalidated."""

    can_drop: bool = False
    """The API can be asked to drop it, and the request shows that thinking is on."""
    can_drop_if_model_thinks: bool = False
    """The API can be asked if thinking is on by default. Asking is an error while it is off."""
    is_callers_choice: bool = False
    """The request itself says what the API is to do with such thinking."""
    can_remove: bool = False
    """The history holds thinking that we could take out ourselves."""


class Checkpoint(NamedTuple):
    """Where a conversation stands, which is all that reading its next items depends on."""

    hash: str = ""
    replies: int = 0
    open_reply: ModelReply | None = None
    has_tool_result: bool = False
    has_read_image: bool = False
    anchors: tuple[str, ...] = ()


HistoryStep = tuple[ModelReply | None, str, object]
"""The reply before an input, if there is one, then the input's kind and its normal form."""


def digest_of(text: str) -> str:
    return digest(text.encode())


class Hasher:
    """Computes the two hashes of a conversation that take time. A subclass may remember them."""

    def image(self, encoded: str) -> str:
        return digest_of(encoded)

    def history(self, start: str, steps: Sequence[HistoryStep]) -> str:
        """Return the hash of a history that had the hash `start`, and then took these steps."""
        for reply, kind, normal in steps:
            if reply is not None:
                start = fingerprint(start, reply.fingerprint)
            start = fingerprint(start, kind, normal)
        return start


UNCACHED = Hasher()


class Conversation:
    """A request in any wire format, with the functions that edit its JSON in place.

    A format's module builds it by calling `add_input` and `reply` in the order of the messages. An
    input is a user's message or a tool's result. Each image gets a hash of all that came before it.
    """

    def __init__(
        self, *, model: object, is_streamed: object, tools: object, hasher: Hasher
    ) -> None:
        self._hasher = hasher
        self.model, self.is_streamed, self.tools = str(model or ""), bool(is_streamed), [tools]
        if len(self.model) > limits.PATH_CHARACTERS:
            raise TooLarge("the model's name is too long to be one")
        self.fallback_models: list[str] = []
        self.images: list[InlineImage] = []
        self.attachments: list[LinkOrDocument] = []
        self.inputs = 0
        self.screenshot_sizes: list[int] = []
        """The lengths of the inline images for which no text may stand. They are only counted."""
        self.replies: list[ModelReply] = []
        self.system_texts: list[str] = []
        self.user_texts: list[str] = []
        self.is_held_by_server = False
        """Whether the provider holds a part of the history that we cannot see."""
        self.previous_response_id = ""
        self.is_stored = False
        """Whether the provider will store the response, so that a later request can continue it."""
        self.continues: Checkpoint | None = None
        """On a socket, this is where the history that the provider holds has ended."""
        self.open_reply: ModelReply | None = None
        """The last reply, if no input follows it. The model is then asked to continue it."""
        self.thinking = ThinkingOptions()
        self.drop_thinking: Callable[[bool], Sequence[str]] = lambda model_thinks: ()
        """Edits the request as `thinking` allows, and returns the betas that it then needs."""
        self.remove_thinking: Callable[[range], None] = lambda replies: None
        """Takes the thinking out of the replies at these positions."""
        self.move_tool_images: Callable[[], None] = lambda: None
        """Moves the images in tools' results to a user's message. Call it after `replace`."""
        self.join_texts: Callable[[], None] = lambda: None
        """Makes a string of each message in which notes have taken the place of all images."""
        self._unplaced: list[LinkOrDocument] = []
        """The attachments of the input that is being read."""
        self._identified = 0
        self._chain = ""
        self._unhashed: list[HistoryStep] = []
        """The inputs since the last image, each with the reply before it."""
        self._has_tool_result = False

    @property
    def finished_replies(self) -> list[ModelReply]:
        return self.replies if self.open_reply is None else self.replies[:-1]

    @property
    def part_count(self) -> int:
        """Return how many images and attachments there are to edit."""
        return len(self.images) + len(self.attachments)

    @property
    def anchors(self) -> tuple[str, ...]:
        """Return the hashes of the first image and first attachment, which identify the whole."""
        own = (
            *(i.prefix_hash for i in self.images[:1]),
            *(a.prefix_hash for a in self.attachments[:1]),
        )
        return (self.continues and self.continues.anchors) or own

    def checkpoint(self) -> Checkpoint:
        """Return where the conversation stands now, so that another can `resume` from there."""
        self._extend_chain()
        where = self._chain, len(self.replies), self.open_reply, self._has_tool_result
        return Checkpoint(*where, anchors=self.anchors)

    def resume(self, start: Checkpoint) -> None:
        """Go on from a checkpoint. Empty replies stand for those before it."""
        self.continues, self._chain = start, start.hash
        self.replies, self._has_tool_result = [ModelReply()] * start.replies, start.has_tool_result
        if (last := start.open_reply) is not None:
            self.open_reply = self.replies[-1] = msgspec.structs.replace(last, calls=[*last.calls])

    def reply(self) -> ModelReply:
        """Return the reply to add an assistant's item to. A run of such items is one reply."""
        if self.open_reply is None:
            self.open_reply, self._has_tool_result = ModelReply(), False
            self.replies.append(self.open_reply)
        return self.open_reply

    def identify(self, image: InlineImage) -> str:
        """Set and return the image's digest. Raises `TooLarge` if there are too many images."""
        if not image.digest:
            if (count := self._identified + 1) > limits.CONVERSATION_IMAGES:
                raise TooLarge("the request has too many images to read")
            image.digest, self._identified = self._hasher.image(image.encoded), count
        return image.digest

    def attach(self, attachment: LinkOrDocument, *, in_tool_result: bool) -> None:
        """Add an attachment to the input that is added next."""
        if len(self.attachments) + len(self._unplaced) >= limits.CONVERSATION_IMAGES:
            raise TooLarge("the request has too many attachments to read")
        attachment.in_tool_result = in_tool_result
        self._unplaced.append(attachment)

    def add_input(
        self,
        kind: str,
        normal: object,
        images: Sequence[InlineImage] = (),
        *,
        is_tool_result: bool = False,
        covers_images: bool = True,
    ) -> None:
        """Add a user's message or a tool's result.

        `normal` is its normal form, which is what gets hashed: its content without what clients
        change between requests. If that leaves out the images' digests, `covers_images` must be
        false, and each image is then hashed by itself.
        """
        self._unhashed.append((self.open_reply, kind, normal))
        self.open_reply = None
        self._has_tool_result |= is_tool_result
        self.inputs += 1
        if not images and not self._unplaced:
            return
        self._extend_chain()
        for position, one in enumerate(self._unplaced):
            one.prefix_hash = fingerprint(self._chain, "attachment", position, one.url)
            one.inputs_before, one.replies_before = self.inputs - 1, len(self.replies)
        self.attachments += self._unplaced
        self._unplaced.clear()
        copies = Counter[str]()
        for position, image in enumerate(images):
            own = position if covers_images else (self.identify(image), copies[image.digest])
            copies[self.identify(image)] += 1
            image.prefix_hash = fingerprint(self._chain, own)
            image.replies_before = len(self.replies)
            image.follows_tool_result = self._has_tool_result
        self.images += images

    def _extend_chain(self) -> None:
        """Hash the inputs so far. Only images need this, so what follows the last is left out."""
        self._chain = self._hasher.history(self._chain, self._unhashed)
        self._unhashed.clear()


def is_data_uri(url: object) -> bool:
    return isinstance(url, str) and url[:5].lower() == "data:"


def label_of(uri: str) -> str:
    """Return the media type that a data URI claims."""
    return re.split(r"[;,]", uri[5:200], maxsplit=1)[0]


def _without_spaces(text: str) -> str:
    """Remove all white space, in halves of a long text since its words take 20 times its size."""
    if len(text) <= _SPLIT_CHARACTERS:
        return "".join(text.split())
    return _without_spaces(text[: len(text) // 2]) + _without_spaces(text[len(text) // 2 :])
