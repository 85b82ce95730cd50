"""What an exchange needs from the connection that a request came on and is sent over."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Generic, Protocol, TypeVar

from picledger.concurrency.spool import Spool
from picledger.proxy.rescue.refusals import Refusal

Response = TypeVar("Response", covariant=True)


@dataclass(frozen=True)
class OutgoingRequest:
    """What a transport sends for one try."""

    body: Spool | None = None
    """The edited JSON, or None to send the client's request byte for byte."""
    betas: Sequence[str] = ()
    """The provider's beta features that the edited body depends on."""
    is_followed: bool = False
    """Whether the exchange acts on the response: it may try again, and it records the answer."""
    summary: Callable[[int | None], str] | None = None
    """A function from `new_images` to the try's `X-Picledger-Once`. Only a try with images has
    one, and the transport then looks for an error at the start of a 200 response."""
    new_images: int | None = None
    """If a thread holds the start of the history, how many images follow that and are sent."""
    will_be_edited: bool = False
    """The next request is likely to edit this history, so the provider need not hold it."""
    images_left_out: int = 0
    """How many of the client's images the body has notes for."""
    images_to_spare: int | None = None
    """How many more images the user's limit allows, beside those in the body."""
    was_sent: asyncio.Event = field(default_factory=asyncio.Event)
    """The transport sets this once the body is on its way. Storing images waits briefly for it."""


@dataclass(frozen=True)
class SendResult(Generic[Response]):
    """How the upstream responded to one try. None of it has reached the client yet."""

    response: Response
    """The transport's own object, which the exchange only hands back."""
    is_accepted: bool
    refusal: Refusal | None = None
    """Why the request was refused, if an edit might cure that."""
    saved_bytes: int | None = 0
    """The size on the wire of the client's request, less that of all the tries so far.

    It is None if the client would not have sent this history without us.
    """
    new_images: int | None = None
    """If the try went as a step in a thread, this is how many images were really sent."""
    sends: int = 1
    """How many refused sends this result stands for. Each counts as a try."""


class Transport(Protocol[Response]):
    """A way to send one client request, several times if need be.

    Every response must stay usable until the exchange ends, since the client gets the first
    refusal if no later try helps.
    """

    def request(self) -> AbstractAsyncContextManager[Spool | None]:
        """Lend the client's request as plain JSON, or None if it cannot be decoded."""

    async def send(self, request: OutgoingRequest) -> SendResult[Response]:
        """Send one try, and wait until it is clear whether the upstream accepts it."""
