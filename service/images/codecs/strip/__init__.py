"""Lossless removal of metadata. Each format keeps only the parts that affect how it looks.

A stripper copies those parts unchanged and in order, so a clean file comes out byte for byte, and
stripping it again changes nothing. It repairs a missing or wrong end, as browsers overlook one,
and raises `CorruptImage` where the structure is broken before that.
"""

from picledger.images.codecs.strip.parts import Stripped

__all__ = ["Stripped"]
