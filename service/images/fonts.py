"""The fonts that SVG text is drawn in: those that come with picledger, and the machine's own."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import uharfbuzz

from picledger.platform import desktop

REMEDY = (
    "Install a font that has them where the picledger server runs; on Debian or Ubuntu, "
    "`apt install fonts-noto-core fonts-noto-cjk`"
)

# Arimo has the widths of Arial and Helvetica. Noto has emoji and the other scripts.
BUNDLED = Path(__file__).with_name("font_files")
_DEFAULT = "arimo"
_FIRST_FALLBACKS = (_DEFAULT, "noto emoji", "noto sans", "dejavu sans")
_SANS = (_DEFAULT,)
_SERIF = ("times new roman", "liberation serif", "tinos", "times", "noto serif", "dejavu serif")
_MONO = (
    "menlo",
    "consolas",
    "liberation mono",
    "dejavu sans mono",
    "noto sans mono",
    "courier new",
)
# These are tried for a family that is generic, or is not installed.
_SUBSTITUTES = {
    **dict.fromkeys(("sans-serif", "system-ui", "ui-sans-serif", "arial", "helvetica"), _SANS),
    **dict.fromkeys(("serif", "ui-serif", "times", "times-roman", "times new roman"), _SERIF),
    **dict.fromkeys(("monospace", "ui-monospace", "courier", "courier new", "consolas"), _MONO),
}
_SUFFIXES = (".ttf", ".otf", ".ttc", ".otc")
_GLYPH_TABLES = {"glyf", "CFF ", "CFF2", "CBDT", "sbix"}
_FAMILY, _TYPOGRAPHIC_FAMILY = 1, 16  # entries of the `name` table

_SAMPLES = {
    "Latin": "Aé",
    "Greek": "λ",
    "Cyrillic": "Ж",
    "Arabic": "ع",
    "Hebrew": "א",
    "Devanagari": "क",
    "Thai": "ก",
    "Chinese": "汉字",
    "Japanese": "あカ",
    "Korean": "한",
    "emoji": "🚀",
}


@dataclass(eq=False)
class Family:
    """A font family, whose files are read when it is first asked about a character."""

    name: str
    faces: list[tuple[Path, int]] = field(default_factory=list)
    """The file of each weight and style, and its index in that file."""
    fallbacks: list["Family"] = field(default_factory=list)
    """The families to try first for a character that this one lacks."""

    def has(self, character: str) -> bool:
        return bool(self._regular.get_nominal_glyph(ord(character)))

    def width(self, text: str, *, is_bold: bool) -> float:
        """Return the width of `text`, in ems."""
        font, buffer = self._bold if is_bold else self._regular, uharfbuzz.Buffer()
        buffer.add_str(text)
        buffer.guess_segment_properties()
        uharfbuzz.shape(font, buffer)
        return float(sum(glyph.x_advance for glyph in buffer.glyph_positions) / font.face.upem)

    def has_style(self, *, is_bold: bool, is_italic: bool) -> bool:
        """Return whether the family has a face that is as bold and as slanted as asked for."""
        tags = uharfbuzz.StyleTag
        return any(
            (not is_bold or font.get_style_value(tags.WEIGHT) >= 600)
            and (not is_italic or font.get_style_value(tags.ITALIC))
            for font in self._fonts(700)
        )

    def _read(self, path: Path) -> uharfbuzz.Blob:
        return uharfbuzz.Blob.from_file_path(path)

    @cached_property
    def _regular(self) -> uharfbuzz.Font:
        return self._nearest(400)

    @cached_property
    def _bold(self) -> uharfbuzz.Font:
        return self._nearest(700)

    def _nearest(self, weight: int) -> uharfbuzz.Font:
        def distance(font: uharfbuzz.Font) -> float:
            value, tags = font.get_style_value, uharfbuzz.StyleTag
            is_italic, stretch = value(tags.ITALIC), abs(value(tags.WIDTH) - 100)
            return float(abs(value(tags.WEIGHT) - weight) + 1000 * (is_italic + stretch))

        return min(self._fonts(weight), key=distance)

    def _fonts(self, weight: int) -> list[uharfbuzz.Font]:
        fonts = [
            uharfbuzz.Font(uharfbuzz.Face(self._read(path), index)) for path, index in self.faces
        ]
        for font in fonts:
            font.set_variations({"wght": weight})
        return fonts


class Fonts:
    """The font families that come with picledger, and those that are installed."""

    def __init__(self) -> None:
        found: dict[str, Family] = {}
        for folder in (BUNDLED, *desktop.font_folders()):
            earlier = set(found)  # two versions of a family would not have the same characters
            for name, path, index in _faces_in(folder):
                if name.lower() not in earlier:
                    found.setdefault(name.lower(), Family(name)).faces.append((path, index))
        order = [*_FIRST_FALLBACKS, *sorted(found, key=lambda name: ("sans" not in name, name))]
        self._families = {name: found[name] for name in order if name in found}

    def named(self, name: str) -> Family | None:
        """Return the family with this lower-case name, or else its usual substitute."""
        names = (name, *_SUBSTITUTES.get(name, ()))
        return next((self._families[one] for one in names if one in self._families), None)

    @property
    def default(self) -> Family | None:
        return next(iter(self._families.values()), None)

    def having(self, character: str) -> Family | None:
        """Return the first family that can draw this character, or None if none can."""
        return next((family for family in self._families.values() if family.has(character)), None)


def missing_scripts() -> list[str]:
    """Return the common scripts that no font here can draw."""
    fonts = Fonts()
    return [script for script, sample in _SAMPLES.items() if not all(map(fonts.having, sample))]


def _faces_in(folder: Path) -> Iterator[tuple[str, Path, int]]:
    for path in sorted(folder.rglob("*")):
        if path.suffix.lower() not in _SUFFIXES or not os.access(path, os.R_OK):
            continue
        try:
            blob = uharfbuzz.Blob.from_file_path(path)
        except uharfbuzz.HarfBuzzError:
            continue
        for index in range(uharfbuzz.Face(blob).count):
            face = uharfbuzz.Face(blob, index)
            name = face.get_name(_TYPOGRAPHIC_FAMILY) or face.get_name(_FAMILY)
            # macOS hides fonts behind a dot, and its LastResort has a box for every character.
            is_usable = name and not name.startswith((".", "LastResort"))
            if is_usable and _GLYPH_TABLES.intersection(face.table_tags):
                yield name, path, index
