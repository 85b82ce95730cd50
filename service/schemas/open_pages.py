"""What the server tells `picledger mcp` about the user's browser."""

from typing import Literal

from picledger.schemas.base import ApiModel

State = Literal["open", "opening", "missed", "closed"]
"""A page is `opening` just after its browser was launched, and `missed` if it then never came."""

ARRIVAL_SECONDS = 5
"""How long a launched browser gets to ask for its page, before a model is given the link."""


class PageState(ApiModel, frozen=True):
    state: State


class Launch(ApiModel, frozen=True):
    """The right to open the library, with a link that signs the browser in."""

    id: str
    url: str
