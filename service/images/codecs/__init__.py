"""Decoding and encoding pixels."""
