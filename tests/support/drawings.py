"""SVG made for tests, and what is drawn of it."""

from pathlib import Path

from tests.support.pictures import normalised, opened

DATA = Path(__file__).parents[1] / "images/data"
RED = (255, 0, 0)
_NAMESPACES = 'xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"'


def svg(body, attributes='width="300" height="60"'):
    return f"<svg {_NAMESPACES} {attributes}>{body}</svg>"


def endless():
    """Return an SVG that keeps the renderer in native code for minutes, in little memory."""
    noise = '<filter id="f"><feTurbulence baseFrequency=".9" numOctaves="9"/></filter>'
    return svg(noise + '<rect width="300" height="60" filter="url(#f)"/>' * 3000).encode()


def drawn(markup):
    return opened(normalised(markup.encode()).data)


def count(picture, colour):
    """Return how many pixels have exactly this opaque colour."""
    counts = {found: n for n, found in picture.convert("RGBA").getcolors(2**20)}
    return counts.get((*colour, 255), 0)
