"""The steps from an SVG file to pixels."""

import io
import math
import re
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import pybase64
import resvg_py
from PIL import Image

from picledger.errors import CorruptImage, InvalidDataUri, TooLarge
from picledger.images.codecs import svg_text
from picledger.images.codecs.svg import (
    animations,
    canvas,
    labels,
    parse,
    references,
    shadows,
    styles,
    text,
    transforms,
    values,
)
from picledger.images.codecs.svg.font_faces import EmbeddedFonts
from picledger.images.codecs.svg.omissions import Omissions
from picledger.images.codecs.svg.text_style import FontChooser, Style
from picledger.images.sources import data_uri
from picledger.images.workers import jobs

Embed = Callable[[bytes], bytes | None]
"""This returns an embedded raster image as a PNG, JPEG, GIF or WebP, or None if it is broken."""

_DEEPEST_EMBEDDING = 4
# A drawing that states no size is first drawn this much smaller, to see how far it reaches.
_PROBE_ZOOM = 1 / 8
# These later moments of an animation are tried, at a small size. A large file gets fewer.
_MOMENTS = (0.8, 1, 0.5, 0.25)
_STILL_SIDE, _STILLS_BYTES = 400, 500_000
_CLEARLY_MORE, _SOMEWHAT_MORE = 1.3, 1.02
_NEVER_DRAWN = ("metadata", "script", "style")


class Drawing(NamedTuple):
    picture: Image.Image
    png: bytes | None
    """The file that resvg wrote, or None if the picture has been given a backdrop since."""
    note: str
    """This says how the picture differs from a browser's, if it does."""


def render(data: bytes, embed: Embed, max_cost: int | None) -> Drawing:
    """Draw an SVG file. Raises a `Problem`, or `CostExceeded` for a canvas above `max_cost`."""
    with ExitStack() as cleanup:
        folder = cache(lambda: Path(cleanup.enter_context(TemporaryDirectory(prefix="picledger-"))))
        try:
            return _Renderer(embed, folder).render(data, max_cost)
        except RecursionError as error:
            raise TooLarge("this SVG's styles or labels are nested too deeply") from error


class _Renderer:
    def __init__(self, embed: Embed, font_folder: Callable[[], Path]) -> None:
        self._embed, self._omissions = embed, Omissions()
        self._fonts = FontChooser(EmbeddedFonts(font_folder, self._omissions), self._omissions)
        self._has_text = self._is_animated = False

    def render(self, data: bytes, max_cost: int | None) -> Drawing:
        root = self.prepare(data)
        size = canvas.stated_size(root) or self.extent(root)
        width, height = pixels = canvas.pixel_size(size)
        jobs.require_affordable(width * height, 1, len(data), max_cost)
        if self._is_animated:
            self._omissions.add("its animation (one still is drawn)")
            root = self._fullest_still(root, data, size)
        canvas.resize(root, size, pixels)
        png, note = self._png(root), self._omissions.note
        picture = drawn = _opened(png)  # it is decoded only when its pixels are needed
        if not re.fullmatch("#.{6}ff", root.get("background-color", "")):
            picture = canvas.legible_in_any_theme(drawn)
        if max(pixels) < max(size) - 1:
            stated = f"{size[0]:,.0f}x{size[1]:,.0f}"
            note += f" This SVG is {stated}, and was scaled down to {width:,}x{height:,}."
        return Drawing(picture, png if picture is drawn else None, note.strip())

    def _fullest_still(self, first: Element, data: bytes, size: canvas.Size) -> Element:
        """Return the drawing at a later moment, if that shows clearly more than the first."""
        scale = _STILL_SIDE / max(size)
        small = math.ceil(size[0] * scale), math.ceil(size[1] * scale)

        def detail(root: Element) -> int:
            canvas.resize(root, size, small)
            return canvas.detail(_opened(self._png(root)))

        best, most = first, detail(first) * _CLEARLY_MORE
        for progress in _MOMENTS[: _STILLS_BYTES // len(data) + 1]:
            if (found := detail(later := self.prepare(data, progress))) > most:
                best, most = later, found * _SOMEWHAT_MORE
        return best

    def prepare(self, data: bytes, progress: float = 0, depth: int = 0) -> Element:
        """Return a file's tree, rewritten for resvg as it is at `progress` of its animation."""
        root = parse.parse(data)
        cascade = styles.Cascade(root, self._omissions, progress)
        cascade.apply()
        self._fonts.declare(cascade.font_faces)
        self._is_animated |= cascade.is_animated or any(
            element.tag in animations.TAGS for element in root.iter()
        )
        animations.settle(root, progress)
        references.expose_sprites(root)
        self._omissions.check_elements(root)
        _remove_unseen(root)
        if root.find(".//*[@transform-box]") is not None:  # measuring a box follows each `use`
            references.require_bounded(root)
        transforms.resolve(root, Style(self._fonts), self._omissions)
        for flow in root.iter("flowRoot"):
            labels.as_html(flow)
        if root.find(".//foreignObject") is not None:
            labels.convert(root, self._fonts, canvas.viewport(root))
        if root.find(".//text") is not None:
            self._has_text = True
            text.simplify(root, self._fonts)
            text.assign_fonts(root, self._fonts, self._omissions)
        references.require_bounded(root)
        shadows.fit(root, Style(self._fonts))
        embed = partial(self._embedded, progress=progress, depth=depth + 1)
        references.confine(root, embed, self._omissions)
        root.set("xmlns", parse.SVG)
        if self._has_text:  # fonts are loaded only for text outside the embedded drawings
            root.append(Element("text"))
        return root

    def extent(self, root: Element) -> canvas.Size:
        """Return a browser's default size, grown to hold all that is drawn."""
        try:
            probe = _opened(self._png(root, _PROBE_ZOOM))
            reach = [(side + 1) / _PROBE_ZOOM for side in probe.size]
        except CorruptImage:  # too small for a pixel; any other fault comes up again
            reach = [0, 0]
        width, height = (
            values.length(root.get(name)) or max(usual, reached)
            for name, usual, reached in zip(
                ("width", "height"), canvas.DEFAULT_SIZE, reach, strict=True
            )
        )
        return width, height

    def _png(self, root: Element, zoom: float | None = None) -> bytes:
        background = root.attrib.get("background-color", "")
        try:
            return resvg_py.svg_to_bytes(
                _markup(root),
                zoom=zoom,
                dpi=96,
                background=background if background.startswith("#") else None,
                languages=["en"],
                skip_system_fonts=True,
                font_files=self._fonts.files if self._has_text else None,
            )
        except ValueError as error:
            raise CorruptImage(f"this SVG cannot be drawn: {error}") from error
        except BaseException as error:
            if type(error).__name__ != "PanicException":  # Rust's panic, which cannot be imported
                raise
            raise CorruptImage(
                "this SVG cannot be drawn: the renderer fails on it, as it does on shapes that "
                "are many million pixels large; send a screenshot from a browser"
            ) from error

    def _embedded(self, uri: str, progress: float, depth: int) -> str | None:
        """Return a data URI of an embedded image once it is checked, or None if it is broken.

        The URI has the true type, so that resvg never takes unchecked bytes for an SVG.
        """
        if depth > _DEEPEST_EMBEDDING:
            raise TooLarge(f"this SVG's images are embedded over {_DEEPEST_EMBEDDING} deep")
        try:
            data = data_uri.decode(uri)
        except InvalidDataUri:
            return None
        if svg_text.is_svg(data):
            inner = self.prepare(data, progress, depth)
            media_type, checked = "image/svg+xml", _markup(inner).encode()
        elif raster := self._embed(data):
            with Image.open(io.BytesIO(raster)) as image:
                media_type, checked = f"image/{image.format}".lower(), raster
        else:
            return None
        return f"data:{media_type};base64,{pybase64.b64encode_as_string(checked)}"


def _opened(png: bytes) -> Image.Image:
    try:
        return Image.open(io.BytesIO(png), formats=["PNG"])
    except Image.DecompressionBombError as error:
        raise TooLarge("this SVG states no size, and its shapes reach too far") from error


def _markup(root: Element) -> str:
    return ElementTree.tostring(root, encoding="unicode")


def _remove_unseen(root: Element) -> None:
    """Empty the elements that are never drawn, and make each `switch` choose as in a browser."""
    for parent in root.iter():
        parent.attrib.pop("requiredFeatures", None)
        has_chosen = False  # draw.io gives each label a PNG as its fallback, which is slow to check
        for child in parent:
            if child.get("requiredExtensions") == parse.XHTML:
                del child.attrib["requiredExtensions"]
            if has_chosen or child.tag in _NEVER_DRAWN or "requiredExtensions" in child.attrib:
                tail = child.tail
                child.clear()
                child.tag, child.tail = "metadata", tail
            elif parent.tag == "switch" and child.tag == "foreignObject":
                has_chosen = "systemLanguage" not in child.attrib
