"""Showing images to a person."""

from service.shows.operations import Shows, markdown

__all__ = ["Shows", "markdown"]
