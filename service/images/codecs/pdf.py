"""Drawing a page of a PDF."""

import ctypes
import math
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

import pypdfium2
from PIL import Image
from pypdfium2 import raw

from picledger import limits
from picledger.errors import CorruptImage, InvalidRequest, UnsupportedImage, quoted
from picledger.images import fonts
from picledger.images.workers import jobs

# A page is drawn at 200 dots an inch, where footnotes are sharp. PDF has 72 points to an inch.
_SCALE = 200 / 72
# A small figure is drawn larger than that, and a poster smaller.
_SHORTEST_LONG_SIDE = 1000
_MOST_PIXELS = 30_000_000
_ENDINGS = (b"%%EOF", b"startxref", b"trailer")
_LAST_LATIN = 0x24F  # PDFium has fonts of its own for Latin
_MOST_NAMED = 10


class DrawnPage(NamedTuple):
    picture: Image.Image
    page_count: int
    note: str
    """This says what a PDF viewer would show and the picture lacks, if anything."""


def count_pages(data: bytes) -> int:
    with _opened(data) as document:
        return len(document)


def render(data: bytes, number: int, max_cost: int | None) -> DrawnPage:
    """Draw a page as a viewer shows it, with its annotations and form fields."""
    with _opened(data) as document:
        pages = len(document)
        if not 1 <= number <= pages:
            count = "1 page" if pages == 1 else f"{pages:,} pages"
            raise InvalidRequest(f"there is no page {number}; this PDF has {count}", field="page")
        document.init_forms()
        page = document[number - 1]
        width, height = page.get_size()
        if not width * height:
            raise CorruptImage(f"page {number} of this PDF is cropped to nothing")
        scale = min(
            max(_SCALE, _SHORTEST_LONG_SIDE / max(width, height)),
            math.sqrt(_MOST_PIXELS / (width * height)),
            (limits.SIDE_PIXELS - 1) / max(width, height),
        )
        jobs.require_affordable(round(width * height * scale**2), 1, len(data), max_cost)
        picture = page.render(scale).to_pil().convert("RGB")
        return DrawnPage(picture, pages, " ".join(_omissions(document, page)))


def _omissions(document: pypdfium2.PdfDocument, page: pypdfium2.PdfPage) -> Iterator[str]:
    if document.get_formtype() == raw.FORMTYPE_XFA_FULL:
        yield "This PDF is an XFA form, which was not drawn; print it to a PDF, and send that."
    if missing := "".join(dict.fromkeys(_letters_without_font(page)))[:_MOST_NAMED]:
        yield (
            f"This PDF was drawn without characters such as {quoted(missing)}, "
            f"since it does not embed their font. {fonts.REMEDY}."
        )


def _letters_without_font(page: pypdfium2.PdfPage) -> Iterator[str]:
    """Yield the letters that are left blank, since neither the file nor the server has them."""
    text = page.get_textpage()
    for index in range(text.count_chars()):
        code = raw.FPDFText_GetUnicode(text, index)
        if not (_LAST_LATIN < code <= sys.maxunicode and chr(code).isalpha()):
            continue
        run = raw.FPDFText_GetTextObject(text, index)
        font, font_bytes = raw.FPDFTextObj_GetFont(run), ctypes.c_size_t()
        # A Type 3 font has no data and no outlines, and a scan's recognised text is invisible.
        raw.FPDFFont_GetFontData(font, None, 0, font_bytes)
        is_substituted = font_bytes.value and not raw.FPDFFont_GetIsEmbedded(font)
        is_visible = raw.FPDFTextObj_GetTextRenderMode(run) != raw.FPDF_TEXTRENDERMODE_INVISIBLE
        if is_substituted and is_visible and not raw.FPDFFont_GetGlyphPath(font, code, 1):
            yield chr(code)


@contextmanager
def _opened(data: bytes) -> Iterator[pypdfium2.PdfDocument]:
    # PDFium may open the first half of a file, and draw what is missing as blank pages.
    if data.rfind(b" 0 obj") > max(data.rfind(end) for end in _ENDINGS):
        raise CorruptImage("this PDF is damaged: it is cut short")
    try:
        with closing(pypdfium2.PdfDocument(data)) as document:
            yield document
    except pypdfium2.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise UnsupportedImage(
                "this PDF is encrypted; save a copy without the password, and send that"
            ) from error
        raise CorruptImage("this PDF is damaged or cut short, or has no pages") from error
