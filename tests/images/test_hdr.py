"""PQ and HLG come out with ordinary white as white."""

import io
import math
import struct
import zlib

import pillow_heif
import pytest
import pyvips
from PIL import Image, ImageCms

from picledger.images.codecs import marks, renditions
from picledger.images.codecs.sniff import sniff
from picledger.schemas.images import Region
from tests.support.pictures import chunk, encoded, normalised, opened

PQ, HLG = 16, 18
SIDE = 64
COLOURS = [(255, 255, 255), (255, 0, 0), (0, 255, 0), (128, 128, 128), (30, 60, 200), (0, 0, 0)]
TO_BT2020 = [(0.6274, 0.3293, 0.0433), (0.0691, 0.9195, 0.0114), (0.0164, 0.0880, 0.8956)]


def nits(colour, white=203):
    """Return an sRGB colour as light in BT.2020."""
    linear = [v / 3294.6 if v < 11 else ((v / 255 + 0.055) / 1.055) ** 2.4 for v in colour]
    return [white * sum(a * b for a, b in zip(row, linear, strict=True)) for row in TO_BT2020]


def signal(light, transfer):
    if transfer == PQ:
        powers = [(part / 10_000) ** (2610 / 16384) for part in light]
        return [((107 + 2413 * p) / (128 + 2392 * p)) ** (2523 / 32) for p in powers]
    luminance = (0.2627 * light[0] + 0.678 * light[1] + 0.0593 * light[2]) / 1000 or 1
    scene = [part / 1000 * luminance ** (-1 / 6) for part in light]
    return [
        math.sqrt(3 * e) if e <= 1 / 12 else 0.17883277 * math.log(12 * e - 0.28466892) + 0.55991073
        for e in scene
    ]


def row(lights, transfer, order, width=SIDE):
    pixels = ([round(65535 * part) for part in signal(light, transfer)] for light in lights)
    return b"".join(struct.pack(f"{order}3H", *pixel) * width for pixel in pixels)


def hdr_png(lights, transfer=PQ, width=SIDE, tag=None):
    header = struct.pack(">IIBBxxx", width * len(lights), SIDE, 16, 2)
    rows = (b"\0" + row(lights, transfer, ">", width)) * SIDE
    tag = tag or chunk(b"cICP", bytes([9, transfer, 0, 1]))
    body = chunk(b"IHDR", header) + tag + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND")
    return b"\x89PNG\r\n\x1a\n" + body


def profiled_png(lights, transfer):
    """Return a PNG whose profile has a `cicp` tag, in the place of another."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    entry = profile.index(b"chrm")
    profile[entry : entry + 12] = struct.pack(">4sII", b"cicp", len(profile), 12)
    profile += b"cicp\0\0\0\0" + bytes([9, transfer, 0, 1])
    profile[:4] = len(profile).to_bytes(4)
    return hdr_png(lights, transfer, tag=chunk(b"iCCP", b"HDR\0\0" + zlib.compress(profile)))


def heic(lights, transfer):
    file, size = io.BytesIO(), (SIDE * len(lights), SIDE)
    numbers = {"color_primaries": 9, "transfer_characteristics": transfer, "matrix_coefficients": 9}
    pixels = row(lights, transfer, "<") * SIDE
    pillow_heif.encode("RGB;16", size, pixels, file, quality=-1, chroma=444, **numbers)
    return file.getvalue()


def avif(lights, transfer):
    """Return an AVIF. libvips writes its deep pixels, and its label of sRGB is then replaced."""
    samples = row(lights, transfer, "=") * SIDE
    pixels = pyvips.Image.new_from_memory(samples, SIDE * len(lights), SIDE, 3, "ushort")
    data = pixels.copy(interpretation="rgb16").heifsave_buffer(
        compression="av1", bitdepth=12, lossless=True, effort=0
    )
    at = data.index(b"colrnclx") + 8
    return data[:at] + struct.pack(">HH", 9, transfer) + data[at + 4 :]


def patches(data, count):
    picture = opened(data).convert("RGB")
    step = picture.width / count
    return [picture.getpixel((int(step * (n + 0.5)), picture.height // 2)) for n in range(count)]


def worst(found, expected):
    pairs = zip(found, expected, strict=True)
    return max(abs(a - b) for one, other in pairs for a, b in zip(one, other, strict=True))


@pytest.mark.parametrize("transfer", [PQ, HLG])
@pytest.mark.parametrize("make", [hdr_png, profiled_png, heic, avif])
def test_a_screenshot_keeps_its_colours_in_every_copy_beside_a_highlight(make, transfer):
    given = make([*map(nits, COLOURS), nits(COLOURS[0], white=900)], transfer)
    stored = normalised(given).data
    kind = sniff(stored)
    copies = [
        renditions.thumbnail(stored, kind),
        renditions.for_model(stored, kind).data,
        renditions.fitted(stored, kind, 200, 10**6, 8).data,
        marks.marked(stored, kind, [Region(0, 0, 0, 0)]).data,
    ]
    assert (stored == given) == (sniff(given) == "PNG")
    assert normalised(stored).data == stored
    for copy in copies if stored == given else [stored, *copies]:
        assert worst(patches(copy, 7), [*COLOURS, COLOURS[0]]) <= 8
        assert not opened(copy).info.get("icc_profile")


@pytest.mark.parametrize("transfer", [PQ, HLG])
def test_a_narrow_range_is_widened(transfer):
    parts = [part for colour in COLOURS for part in signal(nits(colour), transfer) * SIDE]
    samples = struct.pack(f"{len(parts)}H", *(round(256 * (16 + 219 * part)) for part in parts))
    pixels = pyvips.Image.new_from_memory(samples * SIDE, SIDE * len(COLOURS), SIDE, 3, "ushort")
    plain = pixels.copy(interpretation="rgb16").pngsave_buffer()
    data = plain[:33] + chunk(b"cICP", bytes([9, transfer, 0, 0])) + plain[33:]
    assert worst(patches(renditions.for_model(data, "PNG").data, len(COLOURS)), COLOURS) <= 8


def test_a_photo_keeps_its_highlights_apart_and_a_region_matches_the_whole():
    ramp = hdr_png([[1000 * 0.99**step] * 3 for step in range(400)], width=1)
    whole = opened(renditions.for_model(ramp, "PNG").data)
    greys = [whole.getpixel((x, 0))[0] for x in range(0, 400, 20)]
    assert greys == sorted(set(greys), reverse=True)
    assert greys[0] >= 254
    part = opened(renditions.for_model(ramp, "PNG", Region(300, 0, 100, SIDE)).data)
    assert part.tobytes() == whole.crop((300, 0, 400, SIDE)).tobytes()


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "LA"])
@pytest.mark.parametrize("frames", [1, 2])
def test_eight_bits_alpha_and_animation_are_mapped_too(mode, frames):
    white = Image.new("LA", (SIDE, SIDE), (148, 200))
    dotted = white.copy()
    dotted.paste((0, 200), (32, 32, 64, 64))
    others = [dotted.convert(mode)][: frames - 1]
    plain = encoded(white.convert(mode), save_all=True, append_images=others)
    data = plain[:33] + chunk(b"cICP", bytes([9, PQ, 0, 1])) + plain[33:]
    thumbnail = Image.open(io.BytesIO(renditions.thumbnail(data, "PNG")))
    for index in range(frames):
        thumbnail.seek(index)
        *colour, alpha = thumbnail.convert("RGBA").getpixel((9, 9))
        assert (min(colour) > 245, alpha) == (True, 200 if "A" in mode else 255)
    assert min(patches(renditions.for_model(data, "PNG").data, 1)[0]) > 200
