"""This module draws four book covers, for screenshots."""

import math

from PIL import Image, ImageDraw, ImageFont

from tests.support.pictures import data_uri, encoded

SIDE = 1800


def _dawn(draw):
    draw.ellipse((560, 620, 1240, 1300), "#f2683c")
    for row, colour in enumerate(["#5aa7a7", "#36838f", "#1f5f76", "#153f59"]):
        crest = [
            (x, 1080 + row * 170 + 36 * math.sin(x / 120 + row * 2)) for x in range(0, SIDE + 1, 10)
        ]
        draw.polygon([*crest, (SIDE, SIDE), (0, SIDE)], colour)


def _night(draw):
    draw.ellipse((660, 560, 1140, 1040), "#f6edcf")
    draw.ellipse((800, 500, 1240, 940), "#16203d")
    draw.rectangle((0, 1180, SIDE, SIDE), "#0d142b")
    for row in range(8):
        half = 250 - row * 26 + row % 2 * 60
        draw.rounded_rectangle(
            (900 - half, 1240 + row * 64, 900 + half, 1256 + row * 64), 8, "#f6edcf"
        )


def _ripples(draw):
    for ring in range(9, 0, -1):
        reach = ring * 130
        draw.ellipse(
            (900 - reach, 1750 - reach, 900 + reach, 1750 + reach),
            "#1d6b5a" if ring % 2 else "#e6efe2",
        )


def _sail(draw):
    draw.polygon([(930, 560), (930, 1300), (480, 1300)], "#fff7ea")
    draw.polygon([(980, 720), (980, 1300), (1300, 1300)], "#f7c35f")
    draw.polygon([(500, 1350), (1330, 1350), (1200, 1490), (620, 1490)], "#3a1f2b")
    draw.rectangle((0, 1470, SIDE, SIDE), "#8f2f35")


def covers():
    """Return each cover's description and PNG, keyed by its label."""
    designs = {
        "Dawn (Recommended)": ("Warm, and reads well when small", _dawn, "#fbe8cd", "#153f59"),
        "Night": ("Quiet and literary", _night, "#16203d", "#f6edcf"),
        "Ripples": ("Abstract, in two inks", _ripples, "#e6efe2", "#1d6b5a"),
        "Sail": ("Bold, like a travel poster", _sail, "#d2503f", "#fff7ea"),
    }
    drawn = {}
    for label, (description, paint, paper, ink) in designs.items():
        image = Image.new("RGB", (SIDE, SIDE), paper)
        draw = ImageDraw.Draw(image)
        paint(draw)
        draw.text((900, 300), "LOW TIDE", ink, ImageFont.load_default(200), "mm", stroke_width=3)
        drawn[label] = description, encoded(image.reduce(2))
    return drawn


def cover_question():
    options = [
        {"label": label, "description": description, "image": {"data": data_uri(image)}}
        for label, (description, image) in covers().items()
    ]
    options.append({"label": "None of these", "description": "Draw four more"})
    return {
        "id": "cover",
        "header": "Book cover",
        "question": "Which cover should I develop?",
        "options": options,
    }
