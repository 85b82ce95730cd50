"""The HTTP side of the LLM proxy."""

from service.http.relay.route import Relay

__all__ = ["Relay"]
