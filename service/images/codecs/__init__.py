"""Decoding and encoding pixels. This package runs only in the pixel workers."""
