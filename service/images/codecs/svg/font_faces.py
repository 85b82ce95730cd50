"""The fonts that an SVG embeds with `@font-face`, as files that resvg can load."""

import io
import logging
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import tinycss2
import uharfbuzz

from picledger.images.codecs.svg import values
from picledger.images.codecs.svg.omissions import Omissions
from picledger.images.fonts import Family
from picledger.images.sources import data_uri

_ITALIC, _REGULAR = 0x01, 0x40  # bits of the OS/2 table's `fsSelection`


class FontFace(NamedTuple):
    """What one `@font-face` rule declares."""

    family: str
    weight: int
    is_italic: bool
    urls: list[str]

    @classmethod
    def declared(cls, descriptors: Mapping[str, str]) -> "FontFace":
        urls = [
            token.value if token.type == "url" else tinycss2.serialize(token.arguments).strip(' "')
            for token in values.words(descriptors.get("src", ""))
            if token.type == "url" or (token.type == "function" and token.lower_name == "url")
        ]
        weight = descriptors.get("font-weight", "").replace("bold", "700")
        return cls(
            descriptors.get("font-family", "").strip("'\"").lower(),
            round(min(1000, max(1, values.length(weight) or 400))),
            descriptors.get("font-style", "").startswith(("italic", "oblique")),
            urls,
        )


class EmbeddedFamily(Family):
    def _read(self, path: Path) -> uharfbuzz.Blob:
        return uharfbuzz.Blob(path.read_bytes())  # Windows cannot delete a file that is mapped


class EmbeddedFonts:
    """Unpacks the fonts of one drawing, and of the drawings inside it."""

    def __init__(self, folder: Callable[[], Path], omissions: Omissions) -> None:
        """`folder` gives the place for the fonts' files."""
        self._folder, self._omissions = folder, omissions
        self._tried = 0

    def unpack(self, faces: Sequence[FontFace]) -> list[Family]:
        """Return the families that one CSS family's faces make, in the order to try them.

        Faces of one weight and style each hold some of the characters, as Excalidraw's do.
        resvg would use only the first, so each goes into a family of its own.
        """
        families: dict[int, Family] = {}
        earlier = Counter[tuple[int, bool]]()
        first = self._tried
        for face in reversed(faces):
            place = earlier[face.weight, face.is_italic]
            name = f"picledger embedded {first + place}"
            if path := self._write(face, name):
                families.setdefault(place, EmbeddedFamily(name)).faces.append((path, 0))
                earlier[face.weight, face.is_italic] += 1
        return sorted(families.values(), key=lambda family: not family.has(" "))

    def _write(self, face: FontFace, name: str) -> Path | None:
        self._tried += 1
        embedded = [url for url in face.urls if url[:5].lower() == "data:"]
        for url in embedded:
            try:
                path = self._folder() / f"{self._tried}.ttf"
                path.write_bytes(_as_opentype(data_uri.decode(url), face, name))
            except Exception:  # fontTools raises all kinds of errors for a damaged font
                continue
            return path
        if face.urls:
            what = "an embedded font that cannot be read" if embedded else "fonts at URLs"
            self._omissions.add(f"{what} (another font is used)")
        return None


def _as_opentype(data: bytes, face: FontFace, name: str) -> bytes:
    """Unpack WOFF or WOFF2, and give the font the name and style that it is declared with."""
    from fontTools import ttLib  # slow to import

    logging.getLogger("fontTools").setLevel(logging.CRITICAL)
    font = ttLib.TTFont(io.BytesIO(data), recalcBBoxes=False, recalcTimestamp=False, fontNumber=0)
    font["name"] = ttLib.newTable("name")
    font["name"].names = []
    for entry in (1, 6):  # the family's name, and the PostScript name
        font["name"].setName(name, entry, 3, 1, 0x409)
    # The tables are patched as bytes, since parsing OS/2 makes fontTools parse most others.
    if "OS/2" in font:
        metrics = bytearray(font.reader["OS/2"])
        metrics[4:8] = face.weight.to_bytes(2) + (5).to_bytes(2)  # 5 is the normal width
        metrics[62:64] = (_ITALIC if face.is_italic else _REGULAR).to_bytes(2)
        font["OS/2"] = ttLib.getTableClass("none")("OS/2")
        font["OS/2"].data = bytes(metrics)
    font.flavor, file = None, io.BytesIO()
    font.save(file, reorderTables=None)
    return file.getvalue()
