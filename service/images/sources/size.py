"""The size limit that every kind of source shares."""

from service import limits
from service.errors import TooLarge


def require_allowed(size: int) -> None:
    if size > limits.IMAGE_BYTES:
        raise TooLarge(f"the image is over the limit of {limits.IMAGE_BYTES // limits.MIB} MiB")
