"""Getting the bytes of a source: a data URI, a path or a URL."""

from service.images.sources.loader import Loader

__all__ = ["Loader"]
