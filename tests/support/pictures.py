"""Images made for tests."""

import io
import random
import struct
import zlib

import pybase64
from PIL import Image, ImageChops, ImageStat

from picledger.images.codecs.normalise import normalise  # also registers the HEIF decoder
from picledger.images.codecs.sniff import sniff


def encoded(image, format_name="PNG", **options):
    file = io.BytesIO()
    image.save(file, format_name, **options)
    return file.getvalue()


def noise(seed, size=(24, 16)):
    return Image.frombytes("RGB", size, random.Random(seed).randbytes(size[0] * size[1] * 3))


def png(seed=0, size=(24, 16)):
    """Return a PNG that differs for each seed, and is clean, so it is stored byte for byte."""
    return encoded(noise(seed, size))


def png_of(seed, about_bytes):
    return png(seed, (round((about_bytes / 3) ** 0.5),) * 2)


def quadrants(size=(64, 32)):
    """Return a picture with four coloured corners, from which any turn or flip can be told."""
    corners = Image.new("RGB", (2, 2))
    corners.putdata([(255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 0)])
    return corners.resize(size, Image.Resampling.NEAREST)


def chunk(kind, body=b""):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def animation(format_name, **options):
    frames = [noise(seed, (16, 8)) for seed in range(3)]
    return encoded(frames[0], format_name, save_all=True, append_images=frames[1:], **options)


def data_uri(data, label="image/png"):
    return f"data:{label};base64,{pybase64.b64encode_as_string(data)}"


def opened(data):
    image = Image.open(io.BytesIO(data))
    image.load()
    return image


def normalised(data, **options):
    return normalise(data, sniff(data), **options)


def distance(a, b):
    """Return the mean difference of two pictures at one small size, from 0 to 255."""
    small = [image.convert("RGB").resize((32, 32), Image.Resampling.BOX) for image in (a, b)]
    return sum(ImageStat.Stat(ImageChops.difference(*small)).mean) / 3
