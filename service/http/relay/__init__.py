"""The HTTP side of the LLM proxy."""

from service.http.relay.route import ROUTE, Relay

__all__ = ["ROUTE", "Relay"]
