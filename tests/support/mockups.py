"""This module draws pages of a shop, for screenshots."""

from PIL import Image, ImageDraw, ImageFont

from tests.support.covers import covers
from tests.support.pictures import data_uri, encoded, opened

WIDTH = 1440
THEMES = {
    "Paper": ("#fbf7f0", "#1f2a37", "#6b7280", "#e2572b"),
    "Ink": ("#111a2e", "#f6edcf", "#9aa5bd", "#f7c35f"),
    "Moss": ("#e9f1e5", "#12392f", "#52706a", "#1d6b5a"),
}


def shop_page(theme, height=900):
    """Draw a heading, and rows of books down to the end of the page."""
    paper, ink, muted, accent = THEMES[theme]
    page = Image.new("RGB", (WIDTH, height), paper)
    draw = ImageDraw.Draw(page)

    def write(at, text, size, colour, anchor="la"):
        draw.text(at, text, colour, ImageFont.load_default(size), anchor)

    write((80, 40), "Harbour Books", 30, ink)
    for place, link in enumerate(["New", "Fiction", "Poetry", "Basket"]):
        write((940 + place * 120, 48), link, 20, muted)
    write((80, 150), "Stories for the long way home", 68, ink)
    write((80, 246), "Four new editions, printed by the sea and sent within a day.", 26, muted)
    draw.rounded_rectangle((80, 312, 300, 372), 12, accent)
    write((190, 342), "Browse all", 22, paper, "mm")
    books = [(label.split()[0], opened(image)) for label, (_, image) in covers().items()]
    for top in range(440, height - 400, 440):
        for place, (name, cover) in enumerate(books):
            left = 80 + place * 328
            page.paste(cover.resize((296, 296), Image.Resampling.LANCZOS), (left, top))
            write((left, top + 314), f"Low Tide: {name}", 24, ink)
            write((left, top + 350), "Hardback, 18.00", 18, muted)
    return page


def shop_question(themes, text):
    options = [
        {"label": theme, "image": {"data": data_uri(encoded(shop_page(theme)))}} for theme in themes
    ]
    return {"id": "shop", "header": "Home page", "question": text, "options": options}
