"""SVG: what it may be saved as, how large it comes out, and what it cannot reach."""

import gzip
import re
import socket
import sys
from urllib.parse import quote

import pytest
from PIL import Image

from picledger import limits
from picledger.errors import CorruptImage, InvalidRequest, TooLarge, UnsupportedImage
from picledger.images.sources.data_uri import decode
from picledger.images.workers.dispatch import PixelWorkers
from picledger.images.workers.jobs import CostExceeded
from tests.support.api import problem
from tests.support.drawings import RED, count, drawn, svg
from tests.support.pictures import data_uri, encoded, normalised, opened
from tests.support.processes import run

BODY = '<rect width="100%" height="100%" fill="#f00"/><text y="30">café &amp; tea</text>'
PLAIN = svg(BODY)
DECLARATION = '<?xml version="1.0" encoding="{}"?>\n'
SAVED_AS = {
    "byte order mark": PLAIN.encode("utf-8-sig"),
    "utf-16": (DECLARATION.format("UTF-16") + PLAIN).encode("utf-16"),
    "utf-16 without a mark": PLAIN.encode("utf-16-be"),
    "wrong declaration": (DECLARATION.format("UTF-16") + PLAIN).encode(),
    "latin-1": (DECLARATION.format("ISO-8859-1") + PLAIN).encode("latin-1"),
    "blank lines first": ("\r\n " + DECLARATION.format("UTF-8") + PLAIN).encode(),
    "long comment": f"<!-- <html> {'licence ' * 9000}-->{PLAIN}".encode(),
    "entities": ('<!DOCTYPE svg [<!ENTITY r "#f00">]>' + PLAIN.replace("#f00", "&r;")).encode(),
    "no namespace": f'<svg width="300" height="60">{BODY}</svg>'.encode(),
    "prefix": PLAIN.replace("xmlns=", "xmlns:s=")
    .replace("<", "<s:")
    .replace("s:/", "/s:")
    .encode(),
    "as in html": PLAIN.replace("é &amp;", "&eacute; &").encode(),
    "svgz": gzip.compress(PLAIN.encode()),
    "text uri": decode(f"data:image/svg+xml;utf8,{PLAIN}"),
    "escaped uri": decode(f"data:image/svg+xml;charset=utf-8,{quote(PLAIN)}"),
    "half-escaped uri": decode(f"data:image/svg+xml,{PLAIN.replace('#', '%23')}"),
}


@pytest.mark.parametrize("case", SAVED_AS)
def test_however_it_was_saved_it_is_the_same_picture(case):
    assert normalised(SAVED_AS[case]) == normalised(PLAIN.encode())


@pytest.mark.parametrize("start", ["<!DOCTYPE html>", "<html><body>", "<!-- a page --><div>"])
def test_a_page_with_a_drawing_in_it_is_no_svg(start):
    with pytest.raises(UnsupportedImage, match=r"HTML|text"):
        drawn(start + PLAIN)


@pytest.mark.parametrize(
    ("attributes", "size"),
    [
        ('width="400" height="300"', (800, 600)),
        ('width="4in" height="72pt"', (768, 192)),
        ('width="100%" height="100%" viewBox="0 0 400 300"', (800, 600)),
        ('width="600" viewBox="0,0,40,30"', (1200, 900)),
        ('style="width: 400px; height: 50px"', (800, 100)),
        ('viewBox="0 0 16 16"', (512, 512)),
        ('viewBox="0 0 1000000 10000"', (4096, 41)),
        ('width="60000" height="2"', (65_535, 2)),
        ("", (600, 300)),
    ],
)
def test_it_is_drawn_at_twice_its_size_or_more(attributes, size):
    picture = drawn(svg('<rect width="100%" height="100%" fill="red"/>', attributes))
    assert (picture.size, picture.convert("RGB").getcolors()) == (size, [(size[0] * size[1], RED)])


def test_one_that_is_over_the_limits_is_scaled_down():
    body = '<rect x="123000" width="1000" height="20" fill="red"/>'
    result = normalised(svg(body, 'width="124000" height="20"').encode())
    assert result.size == (65_535, 10)
    assert count(opened(result.data), RED) > 5000
    assert normalised(result.data).data == result.data
    assert result.note == "This SVG is 124,000x20, and was scaled down to 65,535x10."
    with pytest.raises(CostExceeded) as square:
        normalised(svg("", 'width="1e6" height="1e6"').encode(), max_cost=10**7)
    assert square.value.cost < 32_000_000


def test_a_drawing_with_no_size_is_not_cropped():
    picture = drawn(svg('<rect x="500" y="400" width="10" height="10" fill="red"/>', ""))
    assert count(picture, RED) == 20 * 20


@pytest.mark.parametrize(
    ("ink", "corner"),
    [("black", (255, 255, 255, 255)), ("white", (48, 48, 48, 255)), ("red", (0, 0, 0, 0))],
)
def test_lines_that_a_theme_would_hide_get_a_backdrop(ink, corner):
    picture = drawn(svg(f'<path d="M20 30H280" stroke="{ink}"/>'))
    assert picture.convert("RGBA").getpixel((0, 0)) == corner


DISC = '<circle cx="30" cy="30" r="{}" fill="{}"/>'


@pytest.mark.parametrize(
    ("logo", "is_clear"),
    [
        (DISC.format(28, "white") + DISC.format(24, "#e44d26"), True),
        (DISC.format(28, "white") + DISC.format(9, "#06f"), True),
        (DISC.format(28, "#ffd9c0"), True),
        (DISC.format(28, "white"), False),
        (
            DISC.format(28, "red") + '<text x="70" y="45" font-size="40" fill="white">Ab</text>',
            False,
        ),
    ],
)
def test_a_coloured_logo_stays_clear_unless_a_part_would_vanish_on_white(logo, is_clear):
    corner = drawn(svg(logo, 'width="160" height="60"')).convert("RGBA").getpixel((0, 0))
    assert corner == ((0, 0, 0, 0) if is_clear else (48, 48, 48, 255))


def looping(frames, timing="linear"):
    sheet = f"@keyframes a {{ {frames} }} g {{ animation: a 2s {timing} infinite }}"
    return f"<style>{sheet}</style>"


BAR = '<rect width="99" height="30" fill="red" {}>{}</rect>'
LOOP = 'dur="2s" repeatCount="indefinite"'
EMPTY_AT_FIRST = {
    "typed text": '<path id="p"><animate id="d" attributeName="d" begin="0s;d.end" dur="5s" '
    'values="m0,40 h0;m0,40 h300;m0,40 h300;m0,40 h0" keyTimes="0;.8;.8;1"/></path>'
    '<text font-size="40" fill="red"><textPath href="#p">HH</textPath></text>',
    "pulse": '<circle r="0" fill="red">'
    f'<animate attributeName="r" values="0;50;0" {LOOP}/></circle>',
    "marquee": BAR.format(
        'transform="translate(-99)"',
        f'<animateTransform attributeName="transform" from="-99" to="300" {LOOP}/>',
    ),
    "css growth": looping("50% { transform: scale(1) } 0%, to { transform: scale(0) }")
    + f'<g transform="scale(0)">{BAR.format("", "")}</g>',
    "css stroke": looping("to { stroke-dashoffset: 0 }")
    + '<g stroke="red" stroke-width="9" stroke-dasharray="300" stroke-dashoffset="300">'
    '<path d="M0 30H300"/></g>',
    "terminal": looping("0% { translate: 0 } 40% { translate: -300px }", "steps(1, end)")
    + '<circle cx="250" cy="9" r="5" fill="green"/><g>{}</g>'.format(BAR.format('x="300"', "")),
}


@pytest.mark.parametrize("case", EMPTY_AT_FIRST)
def test_an_animation_that_starts_empty_is_drawn_at_a_later_moment(case):
    backdrop = '<rect width="300" height="60" fill="#123"/>'
    result = normalised(svg(backdrop + EMPTY_AT_FIRST[case]).encode())
    assert count(opened(result.data), RED) > 300
    assert "animation" in result.note


def styled(declarations):
    return BAR.format(f'style="{declarations}"', "")


def in_label(html):
    return f'<foreignObject width="300" height="60">{html}</foreignObject>'


LEFT_OUT = {
    "scripts": "<script>draw()</script>",
    "images in other files": '<image href="a.png" width="9" height="9"/>',
    "an image that cannot be read": '<image href="data:image/png;base64,AAAA"/>',
    "shapes in other files": '<use href="icons.svg#a"/>',
    "filters in other files": styled("filter: url(a.svg#b)"),
    "style sheets and fonts at URLs": "<style>@import 'a.css';</style>",
    "fonts at URLs": "<style>@font-face { font-family: a; src: url(a.ttf) }</style>"
    '<text font-family="a">b</text>',
    "an embedded font": "<style>@font-face { font-family: a; src: url(data:;base64,AAAA) }</style>"
    '<text font-family="a">b</text>',
    "selector": "<style>rect:nth-child(2n+) { fill: blue }</style>",
    "nested CSS": "<style>g { rect { fill: blue } }</style>",
    "@container": "<style>@container (width > 1px) { rect { fill: blue } }</style>",
    "@property": "<style>@property --a { syntax: '*'; inherits: false }</style>",
    "@supports": "<style>@supports (nonsense: 1) { circle { fill: blue } }</style>",
    "a value of stroke-dasharray": styled("stroke-dasharray: 1px 2vw"),
    "a value of stroke-width": styled("stroke-width: calc(1em / 8)"),
    "textLength": '<text>a<tspan textLength="99">bก</tspan></text>',
    "the font that <use>": '<text id="a">bก</text><use href="#a" font-size="9"/>',
    "<ruby> in HTML": in_label("<ruby>a<rt>b</rt></ruby>"),
    "markers of lists": in_label('<ol type="i"><li>a</li></ol>'),
    "@layer": "<style>@layer a { circle { fill: blue } }</style>",
    "<use> passes on": '<path id="a" fill="var(--a)"/><use href="#a" style="--a: red"/>',
    "a value of stroke": BAR.format('stroke="CanvasText"', ""),
    "font-variant": '<text font-variant="small-caps">b</text>',
    "3D": styled("transform: rotateY(40deg)"),
    "clip-path": styled("clip-path: circle(40%)"),
    "a value of fill": styled("fill: hsl(from red h s 20%)"),
    "a value of x": BAR.format('x="calc(50% - 9px)"', ""),
    "vector-effect": BAR.format('vector-effect="non-scaling-stroke"', ""),
    "pathLength": BAR.format('pathLength="1" stroke-dasharray=".5"', ""),
    "<img> in HTML": in_label('<img src="a.png"/>'),
    "CSS border in HTML": in_label('<p style="border: 1px solid">a</p>'),
    "gradients": in_label('<p style="background: linear-gradient(red, blue)">a</p>'),
}


@pytest.mark.parametrize("named", LEFT_OUT)
def test_what_is_left_out_is_named_and_the_rest_is_drawn(named):
    result = normalised(svg(BAR.format('y="30"', "") + LEFT_OUT[named]).encode())
    assert named in result.note
    assert count(opened(result.data), RED) > 1000


@pytest.mark.parametrize(
    ("markup", "same"),
    [
        ("<mark>a</mark>", '<span style="background: yellow">a</span>'),
        ('<b style="opacity: 0">a</b>b', '<b style="visibility: hidden">a</b>b'),
        ('<ol start="3"><li/><li/></ol>', '<ol><li value="3"/><li value="4"/></ol>'),
    ],
)
def test_markup_in_a_label_is_drawn_as_its_equivalent(markup, same):
    plain = re.sub(r' \w+="[^"]*"', "", same)
    one, other, without = (normalised(svg(in_label(x)).encode()) for x in (markup, same, plain))
    assert (one.data, one.note) == (other.data, "")
    assert one.data != without.data


def test_a_shape_that_the_renderer_fails_on_is_refused_with_the_cause():
    with pytest.raises(CorruptImage, match="million pixels"):
        drawn(svg('<circle r="1e9"/>'))


@pytest.mark.parametrize(
    ("file", "advice"),
    [
        (b"\xff\x0a" + bytes(99), "djxl"),
        (b"\0\0\0\x0cJXL \r\n\x87\n" + bytes(99), "djxl"),
        (b"\0\0\0\x18ftypmp42\0\0\0\0mp42isom" + bytes(99), "ffmpeg"),
        (b"\x1aE\xdf\xa3\x9fB\x86\x81\x01B\x82\x84webmB\x87" + bytes(99), "ffmpeg"),
        (b"<!DOCTYPE html><title>a</title>", "screenshot"),
        (b"<div>a card</div>", "screenshot"),
    ],
)
def test_the_refusal_of_a_near_format_says_how_to_get_an_image(file, advice):
    with pytest.raises(UnsupportedImage, match=advice):
        normalised(file)


def image(link, name="href"):
    return f'<image width="300" height="60" {name}="{link}"/>'


def svg_uri(body, pack=bytes, label="image/svg+xml"):
    return data_uri(pack(svg(body).encode()), label)


def test_embedded_images_are_drawn():
    square = Image.new("RGB", (4, 4), "red")
    uris = [data_uri(encoded(square, name)) for name in ("PNG", "GIF", "BMP")]
    uris += [svg_uri(image(uris[0])), svg_uri('<text y="50" font-size="60" fill="red">HH</text>')]
    for uri in uris:
        assert count(drawn(svg(image(uri, "xlink:href"))), RED) > 1000, uri


def test_no_file_and_no_url_is_read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    secret, drawing, sheet = (tmp_path / name for name in ("a.png", "a.svg", "a.css"))
    secret.write_bytes(encoded(Image.new("RGB", (4, 4), "red")))
    drawing.write_text(svg('<rect id="r" width="99" height="60" fill="red"/>'))
    sheet.write_text("rect { fill: red }")
    (tmp_path / "#").mkdir()
    box = '<rect width="99" height="60" {}/>'
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/a.png"
        links = [
            secret,
            secret.as_uri(),
            "a.png",
            " a.png",
            "&#97;.png",
            "#/../a.png",
            drawing,
            url,
        ]
        bodies = [
            *map(image, links),
            *(
                f'<filter id="f"><feImage href="{link}"/></filter>' + box.format('filter="url(#f)"')
                for link in links
            ),
            image(secret, "xlink:href"),
            image(secret, 'xmlns:q="http://www.w3.org/1999/xlink" q:href'),
            image(secret, 'href="" xlink:href'),
            image(f"href: {secret}", "style"),
            f'<use href="{drawing}#r"/>',
            f"<style>@import url({sheet}); @import '{url}';</style>" + box.format(""),
            f'<foreignObject width="99" height="60"><img src="{secret}"/></foreignObject>',
            image(svg_uri(image(secret))),
            image(svg_uri(image(secret), gzip.compress)),
            image(svg_uri(image(secret), label="text/plain")),
            image(f"data:/../{secret}"),
        ]
        for body in bodies:
            assert count(drawn(svg(body)), RED) == 0, body
        for target in (drawing.as_uri(), url):
            with pytest.raises(CorruptImage, match="entity"):
                drawn(f'<!DOCTYPE svg [<!ENTITY e SYSTEM "{target}">]>' + svg("&e;"))
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def tenfold(template):
    return "".join(template(level) for level in range(1, 10))


def filtered(steps):
    return svg(f'<filter id="f">{steps}</filter><rect width="99" height="60" filter="url(#f)"/>')


TOO_MUCH = {
    "entities": '<!DOCTYPE svg [<!ENTITY e0 "{}">{}]>{}'.format(
        "ha" * 500, tenfold(lambda n: f'<!ENTITY e{n} "{f"&e{n - 1};" * 10}">'), svg("&e9;")
    ),
    "repeats": svg(
        '<g id="g0"/>'
        + tenfold(lambda n: f'<g id="g{n}">' + f'<use href="#g{n - 1}"/>' * 10 + "</g>")
    ),
    "nested": svg("<g>" * 5000 + "</g>" * 5000),
    "filter": filtered('<feMorphology radius="9999"/>'),
    "too large to draw": filtered("<feFlood/>").replace('"f"', '"f" width="99999%"'),
    "a filter in": filtered('<feGaussianBlur stdDeviation="9"/>' * 999),
}


@pytest.mark.parametrize("cause", TOO_MUCH)
def test_a_small_file_that_asks_for_too_much_is_refused(cause):
    with pytest.raises(TooLarge, match=cause):
        drawn(TOO_MUCH[cause])


def test_an_svgz_is_not_unpacked_past_the_limit(monkeypatch):
    monkeypatch.setattr(limits, "IMAGE_BYTES", 5000)
    with pytest.raises(TooLarge, match="unpacks"):
        normalised(gzip.compress(svg(" " * 9000).encode()))


def test_its_cost_is_known_before_it_is_drawn():
    with pytest.raises(CostExceeded):
        normalised(svg("", 'width="4000" height="4000"').encode(), max_cost=10**7)


def test_it_has_a_time_limit_of_its_own(monkeypatch):
    monkeypatch.setattr(limits, "RENDER_SECONDS", 0)

    async def load():
        return PLAIN.encode()

    async def scene():
        workers = PixelWorkers()
        with pytest.raises(TooLarge, match="took over 0 s"):
            await workers.normalise(load, user="")
        await workers.close()

    run(scene())


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has the memory limit")
def test_one_that_passes_the_memory_limit_is_too_large(app):
    layers = '<g opacity=".9">' * 30 + '<path d="M0 0h1v1zM2700 2700h1v1z"/>' + "</g>" * 30
    refusal = app.api.post("/api/images", content=svg(layers, 'width="2700" height="2700"'))
    assert "too much memory" in problem(refusal, 413, "too_large")


def test_a_mistake_is_named():
    with pytest.raises(CorruptImage, match=r"cut short.*line 1"):
        drawn(PLAIN[:-20])
    with pytest.raises(CorruptImage, match="zero"):
        drawn(svg("", 'width="0" height="9"'))
    with pytest.raises(InvalidRequest, match="only a PDF has pages"):
        normalised(PLAIN.encode(), page=2)


def test_markup_will_do_as_data_even_beside_a_blank_path(app):
    (shown,) = app.show({"data": "\n" + svg("<text>50%de</text>"), "path": " "})["images"]
    assert (shown["width"], shown["height"]) == (600, 120)
