"""Helpers for work on the event loop."""
