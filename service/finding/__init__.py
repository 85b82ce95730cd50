"""Listing and searching shows, picks and images."""
