"""Who is asking for an operation."""

from dataclasses import dataclass

from service.errors import Unauthorized
from service.links import Links

ADMIN = "admin"


@dataclass(frozen=True, slots=True)
class Caller:
    """Every operation takes one. Interfaces authenticate it; operations check its rights."""

    name: str | None
    """`ADMIN` for the home's owner or the token's holder, None for anyone else."""
    links: Links
    """Makes links that work from where the caller is."""

    @property
    def is_admin(self) -> bool:
        return self.name == ADMIN

    def require_admin(self) -> None:
        if not self.is_admin:
            raise Unauthorized
