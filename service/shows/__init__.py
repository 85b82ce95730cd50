"""Showing images to a person."""
