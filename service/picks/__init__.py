"""Asking a person to choose."""

from service.picks.operations import Picks

__all__ = ["Picks"]
