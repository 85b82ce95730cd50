import io
import struct
import subprocess
import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageOps, TiffImagePlugin
from sqlalchemy import insert

from picledger import limits
from picledger.errors import CorruptImage, TooLarge, UnsupportedImage
from picledger.images.codecs import decode, renditions
from picledger.images.codecs import normalise as normalising
from picledger.images.workers.jobs import CostExceeded
from picledger.storage import schema
from picledger.storage.files import digest
from tests.support.outside import program
from tests.support.pictures import (
    animation,
    chunk,
    distance,
    encoded,
    noise,
    normalised,
    opened,
    png,
    quadrants,
)

SECRET = b"48.8584N,2.2945E"


def exif(orientation=1):
    block = Image.Exif()
    block[0x0112] = orientation
    block[0x010E] = SECRET.decode()
    return block.tobytes()


def segment(marker, body):
    return bytes([0xFF, marker]) + struct.pack(">H", len(body) + 2) + body


JPEG = encoded(quadrants(), "JPEG", progressive=True)
GIF = animation("GIF", loop=0)
LAST_SCAN = JPEG.rindex(b"\xff\xda")
WITH_METADATA = {
    "jpeg comment between scans": (
        JPEG,
        JPEG[:LAST_SCAN] + segment(0xFE, SECRET) + JPEG[LAST_SCAN:],
    ),
    "jpeg unknown segment": (JPEG, JPEG[:2] + segment(0xEB, SECRET) + JPEG[2:]),
    "jpeg junk between segments": (JPEG, JPEG[:20] + SECRET + JPEG[20:]),
    "jpeg preview": (
        JPEG,
        JPEG[:2] + segment(0xE0, JPEG[6:18] + b"\2\3" + SECRET + b"..") + JPEG[20:],
    ),
    "jpeg exif": (JPEG, encoded(quadrants(), "JPEG", progressive=True, exif=exif(), xmp=SECRET)),
    "jpeg unreadable exif": (JPEG, JPEG[:2] + segment(0xE1, b"Exif\0\0" + SECRET) + JPEG[2:]),
    "jpeg trailer": (JPEG, JPEG + SECRET),
    "png private chunk": (png(), png()[:-12] + chunk(b"prVt", SECRET) + png()[-12:]),
    "png late exif": (png(), png()[:-12] + chunk(b"eXIf", exif()[6:]) + png()[-12:]),
    "png trailer": (png(), png() + SECRET),
    "gif comment": (GIF, GIF[:-1] + b"\x21\xfe\x10" + SECRET + b"\0;"),
    "gif xmp": (GIF, GIF[:-1] + b"\x21\xff\x0bXMP DataXMP\x10" + SECRET + b"\0;"),
    "gif trailer": (GIF, GIF + SECRET),
    "webp": (animation("WEBP"), animation("WEBP", exif=exif(), xmp=SECRET) + SECRET),
}


@pytest.mark.parametrize("case", WITH_METADATA)
def test_metadata_goes_and_nothing_else_changes(case):
    clean, tagged = WITH_METADATA[case]
    assert SECRET in tagged
    assert normalised(tagged).data == normalised(clean).data == clean


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("format_name", ["JPEG", "PNG", "WEBP", "AVIF", "TIFF"])
def test_every_orientation_ends_upright(format_name, orientation):
    given = encoded(quadrants(), format_name, exif=exif(orientation))
    expected = ImageOps.exif_transpose(opened(encoded(quadrants(), exif=exif(orientation))))
    result = normalised(given)
    stored = opened(result.data)
    assert result.size == expected.size
    assert (
        distance(ImageOps.exif_transpose(stored) if format_name == "JPEG" else stored, expected) < 8
    )
    assert SECRET not in result.data


def test_a_rotated_animation_keeps_its_frames_and_timing():
    result = normalised(animation("PNG", exif=exif(6), duration=[50, 200, 70]))
    stored = opened(result.data)
    assert (result.media_type, result.size, result.frames) == ("image/webp", (8, 16), 3)
    stored.seek(1)
    stored.load()
    assert stored.info["duration"] == 200


def test_a_colour_profile_stays():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    for format_name in ("JPEG", "PNG", "WEBP", "TIFF"):
        given = encoded(quadrants(), format_name, icc_profile=profile, exif=exif())
        assert opened(normalised(given).data).info["icc_profile"] == profile


def test_a_gamut_named_by_number_becomes_a_profile():
    srgb = encoded(Image.new("RGB", (16, 16), (200, 100, 50)), "AVIF", quality=100)
    stored = opened(normalised(srgb.replace(b"nclx\0\1", b"nclx\0\x0c")).data)
    assert "icc_profile" not in opened(normalised(srgb).data).info
    profile = ImageCms.ImageCmsProfile(io.BytesIO(stored.info["icc_profile"]))
    shown = ImageCms.profileToProfile(stored, profile, ImageCms.createProfile("sRGB"))
    assert distance(shown, Image.new("RGB", (1, 1), (215, 93, 31))) < 3  # that colour in Display P3


@pytest.mark.parametrize("mode", ["I;16", "I;16B", "I", "F"])
def test_deep_grey_keeps_its_gradient(mode):
    ramp = Image.linear_gradient("L")
    deep = ramp.convert("I").point(lambda value: value * 257).convert(mode)
    assert distance(opened(normalised(encoded(deep, "TIFF")).data), ramp) < 1


@pytest.mark.parametrize(("black", "white"), [(0, 1), (0, 1.02), (0, 10), (-1, 1)])
def test_floats_are_shown_over_their_range(black, white):
    ramp = Image.linear_gradient("L")
    floats = ramp.convert("F").point(lambda value: value * ((white - black) / 255) + black)
    floats.putpixel((0, 0), float("nan"))
    floats.putpixel((1, 0), float("inf"))
    assert distance(opened(normalised(encoded(floats, "TIFF")).data), ramp) < 1


def test_a_tiffs_preview_is_not_its_page():
    file = io.BytesIO()
    with TiffImagePlugin.AppendingTiffWriter(file) as pages:
        for size, is_preview in [((8, 4), 1), ((64, 32), 0)]:
            quadrants(size).save(pages, "TIFF", tiffinfo={254: is_preview})
            pages.newFrame()
    assert normalised(file.getvalue()).size == (64, 32)


def test_a_large_arithmetic_jpeg_is_converted():
    baseline = encoded(noise(1, (600, 400)), "JPEG")
    coded = subprocess.run(
        [program("jpegtran"), "-arithmetic"], input=baseline, capture_output=True
    ).stdout
    assert len(coded) > 65_536
    stored = normalised(coded).data
    assert b"\xff\xc0" in stored[:1000]
    assert distance(opened(stored), opened(baseline)) < 2


def huge_png(width, height):
    header = struct.pack(">IIBBBBB", width, height, 1, 0, 0, 0, 0)
    return (
        png()[:8]
        + chunk(b"IHDR", header)
        + chunk(b"IDAT", zlib.compress(b"\0" * 99))
        + chunk(b"IEND")
    )


def gif_of(width, height, frames, frame_size=(1, 1)):
    frame = b"," + struct.pack("<4H", 0, 0, *frame_size) + b"\0\2\2\x44\1\0"
    return (
        b"GIF89a"
        + struct.pack("<HH", width, height)
        + b"\x80\0\0"
        + bytes(6)
        + frame * frames
        + b";"
    )


def test_only_the_first_of_a_pngs_profiles_is_kept():
    profile = chunk(b"iCCP", b"p\0\0" + zlib.compress(bytes(1000)))
    assert (
        normalised(png()[:33] + profile * 3 + png()[33:]).data == png()[:33] + profile + png()[33:]
    )


@pytest.mark.parametrize("format_name", ["PNG", "WEBP"])
def test_a_still_that_is_checked_as_a_stream_must_be_whole_too(monkeypatch, format_name):
    monkeypatch.setattr(decode, "_STREAMED_PIXELS", 0)
    whole = encoded(noise(1, (64, 64)), format_name, lossless=True)
    assert normalised(whole).data == whole
    if format_name == "PNG":
        half = whole[:33] + chunk(b"IDAT", whole[41:6000]) + chunk(b"IEND")
    else:
        body = whole[20:2020]
        half = b"RIFF" + struct.pack("<I8sI", 2012, b"WEBPVP8L", 2000) + body
    with pytest.raises(CorruptImage):
        normalised(half)


def test_a_palette_png_without_its_palette_is_refused():
    indexed = encoded(quadrants().convert("P"))
    with pytest.raises(CorruptImage, match="palette"):
        normalised(indexed.replace(b"PLTE", b"pLTE"))


def test_a_gif_with_a_frame_beside_its_canvas_has_a_thumbnail():
    stray = (
        gif_of(4, 4, 2)
        .replace(b"\0," + bytes(4), b"\0,\x09" + bytes(3))
        .replace(b"\0,\x09", b"\0,\0", 1)
    )
    assert opened(renditions.thumbnail(normalised(stray).data, "GIF")).size == (4, 4)


FRAME_AT = JPEG.index(b"\xff\xc2") + 5
OVERSIZED = {
    "png": (huge_png(60_000, 60_000), "100 megapixels"),
    "png just over": (huge_png(10_001, 10_000), "100 megapixels"),
    "jpeg": (JPEG[:FRAME_AT] + b"\xf0\0\xf0\0" + JPEG[FRAME_AT + 4 :], "100 megapixels"),
    "gif frame past its canvas": (gif_of(1, 1, 1, (60_000, 60_000)), "100 megapixels"),
    "gif pixels over all frames": (gif_of(9000, 9000, 13), "1,000 megapixels"),
    "gif frames": (gif_of(1, 1, 20_001), "20,000"),
    "gif of far too many frames": (gif_of(1, 1, 800_000), "20,000"),
    "png frames": (png()[:33] + chunk(b"fcTL") * 20_001, "20,000"),
    "webp frames": (
        b"RIFF%sWEBP%s" % (struct.pack("<I", 160_012), b"ANMF\0\0\0\0" * 20_001),
        "20,000",
    ),
    "png one pixel wide": (huge_png(1, 100_000_000), "65,535 pixels a side"),
    "png just too long": (huge_png(65_536, 1), "65,535 pixels a side"),
}


def test_the_cost_of_an_icon_is_known_before_its_picture_is_decoded():
    undecodable = huge_png(9900, 9900)
    icon = struct.pack("<3H4B2H2I", 0, 1, 1, 16, 16, 0, 0, 1, 32, len(undecodable), 22)
    with pytest.raises(CostExceeded):
        normalising.normalise(icon + undecodable, "ICO", max_cost=10**7)


@pytest.mark.parametrize("case", OVERSIZED)
def test_a_small_file_that_declares_too_much_is_refused(case):
    data, limit = OVERSIZED[case]
    with pytest.raises(TooLarge, match=limit):
        normalised(data)


SEEDS = [tagged for _, tagged in WITH_METADATA.values()] + [
    animation("PNG", exif=exif(6)),
    encoded(quadrants().convert("CMYK"), "JPEG"),
    *(
        encoded(quadrants(), name, exif=exif(3))
        for name in ("JPEG", "WEBP", "TIFF", "BMP", "ICO", "AVIF")
    ),
]


@st.composite
def damaged(draw):
    data = bytearray(draw(st.sampled_from(SEEDS)))
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(data)))
        data[at : at + draw(st.sampled_from([0, 1, 1, 1, 4, 9999]))] = draw(st.binary(max_size=4))
    return bytes(data)


@settings(max_examples=1500)
@given(damaged())
def test_damage_gives_a_stable_image_or_a_clear_refusal(data):
    try:
        result = normalised(data)
    except (CorruptImage, UnsupportedImage, TooLarge):
        return
    assert normalised(result.data) == result


@pytest.mark.parametrize(
    ("given", "media_type", "is_exact"),
    [
        (
            lambda: encoded(with_alpha(noise(1, (200, 200))), "WEBP", quality=30, exif=exif(6)),
            "image/webp",
            False,
        ),
        (lambda: encoded(noise(1, (200, 200)), "BMP"), "image/jpeg", False),
        (
            lambda: encoded(noise(1, (200, 200)).convert("L").convert("RGB"), "BMP"),
            "image/webp",
            True,
        ),
    ],
    ids=["lossy with alpha", "incompressible", "compressible"],
)
def test_a_conversion_stays_within_the_size_limit(monkeypatch, given, media_type, is_exact):
    monkeypatch.setattr(limits, "IMAGE_BYTES", 60_000)
    result = normalised(given())
    assert (result.media_type, len(result.data) <= 60_000) == (media_type, True)
    assert opened(result.data).mode == opened(given()).mode
    assert (opened(result.data).tobytes() == opened(given()).tobytes()) is is_exact
    monkeypatch.setattr(limits, "IMAGE_BYTES", 100)
    with pytest.raises(TooLarge, match="converted"):
        normalised(given())


def with_alpha(image):
    image.putalpha(Image.linear_gradient("L").resize(image.size))
    return image


@pytest.mark.parametrize("format_name", ["TIFF", "HEIF"])
def test_further_pictures_are_in_the_note_of_every_upload(app, format_name):
    several = encoded(quadrants(), format_name, save_all=True, append_images=[noise(1)])
    for _ in range(2):
        assert "has several pictures" in app.upload(several)["note"]
    assert not normalised(encoded(quadrants(), format_name)).note


@pytest.mark.both_back_ends
def test_a_file_that_an_earlier_release_stored_gets_its_note_too(home):
    app = home.app()
    several = encoded(quadrants(), "TIFF", save_all=True, append_images=[noise(1)])
    stored = app.upload(normalised(several).data)
    with home.store() as store, store.ledger.writing() as tx:
        tx.execute(insert(schema.originals).values(digest=digest(several), image_id=stored["id"]))
    again = app.upload(several)
    assert (again["id"], "has several pictures" in again["note"]) == (stored["id"], True)
