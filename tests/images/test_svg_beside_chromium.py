"""SVG: real tools' output, and the CSS that they write, look as they do in Chromium."""

import io
import re

from fontTools.ttLib import TTFont
from PIL import Image, ImageChops, ImageFilter

from picledger.images.sources.data_uri import decode
from tests.support.drawings import DATA, svg
from tests.support.pictures import data_uri, encoded, normalised, opened, quadrants


def edges(picture):
    return picture.convert("L").filter(ImageFilter.FIND_EDGES).point(lambda v: 255 * (v > 60))


def stray(picture, other, reach):
    """Return the share of one picture's edges that have no edge near them in the other."""
    near = edges(other).filter(ImageFilter.BoxBlur(reach)).point(lambda v: 255 * (v > 0))
    own = edges(picture)
    return ImageChops.subtract(own, near).histogram()[255] / own.histogram()[255]


def test_real_drawings(browser):
    page, gaps, notes = browser.new_page(), {}, {}
    for path in sorted(DATA.glob("*.svg")):
        result = normalised(path.read_bytes())
        ours = opened(result.data).convert("RGB")
        backdrop = f"rgb{ours.getpixel((0, ours.height - 1))}"
        size = f"width: {ours.width}px; height: {ours.height}px; max-width: none"
        size = size.replace(";", " !important;") + " !important"
        sheet = f"body {{ margin: 0; background: {backdrop} }} body > svg {{ {size} }}"
        markup = path.read_text(encoding="utf-8")
        if "viewBox" not in markup:
            box = re.search(r'width="([\d.]+)" height="([\d.]+)"', markup)
            markup = markup.replace("<svg ", f'<svg viewBox="0 0 {box[1]} {box[2]}" ')
        page.set_viewport_size({"width": ours.width, "height": ours.height})
        page.set_content(f"<!DOCTYPE html><style>{sheet}</style>{markup}")
        theirs = opened(page.screenshot())
        reach = 2 if "@font-face" in markup else 5  # with the same font, each letter must match
        gaps[path.name] = max(stray(ours, theirs, reach), stray(theirs, ours, reach))
        notes |= {path.name: result.note} if result.note else {}
    assert len(gaps) == 12
    assert max(gaps.values()) < 0.025, gaps
    assert notes == {}


def monospaced(flavour):
    """Return a style sheet that embeds freeze's font as TTF, WOFF or WOFF2."""
    uri = re.search(r"url\((data:[^)]*)", (DATA / "freeze.svg").read_text())[1]
    font, file = TTFont(io.BytesIO(decode(uri))), io.BytesIO()
    font.flavor = flavour
    font.save(file)
    source = f"local(Nothing), url('{data_uri(file.getvalue(), 'font/ttf')}')"
    return f"<style>@font-face {{ font-family: 'My Code'; src: {source} }}</style>"


def box(style="", sheet="", parent=""):
    shape = f'<rect x="100" y="15" width="60" height="30" fill="red" style="{style}"/>'
    return f"<style>{sheet}</style><g {parent}>{shape}</g>"


def spaced(sheet):
    return f'<style>{sheet}</style><g><text y="45" font-size="40">H{" " * 10}H</text></g>'


def turned_photo():
    """Return a JPEG that is stored on its side, in greys, which every decoder agrees on."""
    exif = Image.Exif()
    exif[0x0112] = 6
    return data_uri(encoded(quadrants((120, 64)).convert("L"), "JPEG", exif=exif, quality=100))


HEAT_MAP = f'<image width="60" height="60" href="{data_uri(encoded(quadrants((2, 2))))}" {{}}/>'
TURNED = "transform-box: fill-box; transform-origin: center; transform: rotate(30deg)"
CASES = {
    "pre": spaced("text { white-space: pre }"),
    "pre on a group": spaced("g { white-space: pre }"),
    "break-spaces": spaced("text { white-space: break-spaces }"),
    "calc": box("transform: translate(0, calc(100% - 50px))"),
    "skew": box("transform: skew(20deg, 3deg); transform-origin: 50% 50%"),
    "own box": box(TURNED),
    "share of its own box": box("transform-box: fill-box; translate: -50% 25%"),
    "corner of its own box": box("transform-box: fill-box; rotate: 90deg"),
    "own box and attribute": '<ellipse cx="99" cy="30" rx="28" ry="9" transform="rotate(70)" '
    'style="transform-box: fill-box; transform-origin: center"/>',
    "box of a path": f'<path d="M90 40c0-50 80-20 80 0a9 9 0 0 1-20 0z" style="{TURNED}"/>',
    "box of a group": f'<g style="{TURNED}"><polygon points="0,0 20,0 9,20" '
    'transform="translate(99 9) scale(2)"/><use href="#c" x="40"/></g>'
    '<defs><circle id="c" cx="120" cy="30" r="9"/></defs>',
    "shadow": box("filter: drop-shadow(9px 6px 0 blue)"),
    "shadow of a line": '<g style="filter: drop-shadow(0 20px rgb(0 0 255 / 50%))">'
    '<path d="M9 9h99" stroke="red" stroke-width="8"/></g>',
    "shadow as PlantUML's": '<filter id="f" x="-1" y="-1" width="300%" height="300%">'
    '<feGaussianBlur stdDeviation="0.1"/><feOffset dx="9" dy="9"/><feBlend in="SourceGraphic"/>'
    "</filter>" + box("filter: url(#f)"),
    "turned photo": f'<image width="32" height="60" href="{turned_photo()}"/>',
    "heat map": HEAT_MAP.format('style="image-rendering: crisp-edges; image-rendering: pixelated"'),
    "pixel art": HEAT_MAP.format('image-rendering="pixelated"'),
    "isolation": box("mix-blend-mode: multiply", parent='style="isolation: isolate"'),
    "hidden sprite": '<svg style="display: none"><symbol id="a"><text y="45" font-size="40">HH'
    '</text></symbol></svg><use href="#a"/>',
    "weight between hundreds": '<text y="55" font-size="70" font-weight="720">HH</text>',
    "gap in a line of two fonts": '<text x="150" y="45" font-size="40" text-anchor="middle">'
    'H<tspan font-size="0.01">ก</tspan><tspan dx="80">H</tspan></text>',
    "d": "<path style=\"d: path('M9 9h50v30z')\"/>",
    **{
        colour: box(f"fill: {colour}")
        for colour in (
            *("lab(100 0 0)", "lab(50 40 -50)", "lch(60 40 140)", "oklch(.7 .1 200)"),
            *("color(display-p3 .8 .4 .3)", "color(srgb-linear .2 .5 .1)", "color(xyz .2 .2 .4)"),
        )
    },
    **{
        query: box(sheet=f"@media {query} {{ rect {{ fill: blue }} }}")
        for query in (
            *("(min-width: 1px)", "(max-width: 200px)", "screen and (max-width: 20em)", "print"),
            *("not print", "(100px &lt; width &lt;= 400px)", "(orientation: portrait)"),
            *("(min-aspect-ratio: 2/1)", "((width > 999px) or (height > 9px))", "(nonsense)"),
        )
    },
    **{
        reset: box(f"fill: {reset}", parent='fill="blue"')
        for reset in ("unset", "initial", "revert", "var(--none)")
    },
    "upper case": '<rect x="20PX" y="1EM" width="1IN" height="30" stroke="red" '
    'style="stroke-width: 16PX; stroke-linejoin: ROUND"/>',
    "invalid values": box(
        "stroke-width: wide; opacity: half; transform: translate(50, 0)",
        "rect { opacity: .5; transform: translate(9px) }",
        'stroke="blue" stroke-width="9"',
    ),
    "em in a transform": box("font-size: 30px; transform: translate(2em)"),
    "rem in a list": box("stroke: blue; stroke-width: 6; stroke-dasharray: 1rem .5rem"),
    "supports": box(
        sheet="@supports (fill: nonsense) { rect { opacity: .2 } }"
        "@supports (color: light-dark(red, red)) { rect { fill: blue } }"
    ),
    "geometry of a text": spaced("text { x: 90px; dy: 9px }"),
    "fallback colour": box("fill: url(#none) oklch(.6 .2 260)"),
    **{
        method: '<text x="150" y="45" font-size="40" text-anchor="middle" textLength="200" '
        f'lengthAdjust="{method}">HH<tspan fill="red">H</tspan>H</text>'
        for method in ("spacing", "spacingAndGlyphs")
    },
    "unset opacity": box("opacity: unset", "rect { opacity: .2 }"),
    "bad selector": box(sheet="rect, a:nth-child(2n+) { fill: blue } rect { opacity: .5 }"),
}


def test_css_as_tools_write_it(browser):
    letters = '<text y="40" font-size="24" font-family="\'My Code\', serif">iiiiiiiiiiMMMMM</text>'
    cases = CASES | {f"font {one}": monospaced(one) + letters for one in (None, "woff", "woff2")}
    attributes = 'width="300" height="60" font-family="Arial" style="background: #8c8"'
    files = [svg(body, attributes).encode() for body in cases.values()]
    page = browser.new_page(viewport={"width": 300, "height": 60}, device_scale_factor=2)
    tags = "".join(f'<img src="{data_uri(file, "image/svg+xml")}">' for file in files)
    page.set_content(f"<style>body {{ margin: 0 }} img {{ display: block }}</style>{tags}")
    sheet, wrong = opened(page.screenshot(full_page=True)).convert("RGB"), {}
    for at, (name, file) in enumerate(zip(cases, files, strict=True)):
        theirs = sheet.crop((0, at * 120, 600, at * 120 + 120))
        result = normalised(file)
        ours = opened(result.data).convert("RGB")
        levels = ImageChops.difference(ours, theirs).point(lambda level: 255 * (level > 3))
        # Edges are smoothed differently, so only a patch of 3 by 3 pixels counts.
        if patch := levels.convert("L").filter(ImageFilter.MinFilter(3)).getbbox():
            wrong[name] = patch
        elif result.note and name != "bad selector":
            wrong[name] = result.note
    assert wrong == {}
