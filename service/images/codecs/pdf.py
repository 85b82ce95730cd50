"""Drawing a page of a PDF."""

import math
from collections.abc import Iterator
from contextlib import closing, contextmanager

import pypdfium2
from PIL import Image
from pypdfium2 import raw

from picledger import limits
from picledger.errors import CorruptImage, InvalidRequest, UnsupportedImage
from picledger.images.workers import jobs

# 200 dots an inch, in pixels for each of PDF's points: footnotes and subscripts are sharp.
_SCALE = 200 / 72
# A small figure is drawn larger than that, and a poster smaller.
_SHORTEST_LONG_SIDE = 1000
_MOST_PIXELS = 30_000_000
_ENDINGS = (b"%%EOF", b"startxref", b"trailer")


def count_pages(data: bytes) -> int:
    with _opened(data) as document:
        return len(document)


def render(data: bytes, number: int, max_cost: int | None) -> tuple[Image.Image, int]:
    """The page as a viewer shows it, with its annotations and form fields, and the page count."""
    with _opened(data) as document:
        pages = len(document)
        if not 1 <= number <= pages:
            count = "1 page" if pages == 1 else f"{pages:,} pages"
            raise InvalidRequest(f"there is no page {number}; this PDF has {count}", field="page")
        document.init_forms()
        page = document[number - 1]
        width, height = page.get_size()
        scale = min(
            max(_SCALE, _SHORTEST_LONG_SIDE / max(width, height)),
            math.sqrt(_MOST_PIXELS / (width * height)),
            (limits.SIDE_PIXELS - 1) / max(width, height),
        )
        jobs.require_affordable(round(width * height * scale**2), 1, len(data), max_cost)
        return page.render(scale).to_pil().convert("RGB"), pages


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
