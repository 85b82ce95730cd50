"""The markdown that shows an image, and the note that tells a model to paste it."""

import re

NOTES = {
    "en": "Paste each markdown snippet into your reply unchanged, on a line of its own, where its "
    "image should appear. The person sees nothing until you do.",
    "zh": "请把每段 markdown 原样粘贴到回复中需要显示图片的位置，各占一行。"
    "粘贴之后对方才能看到图片。",
}

_ALT_CHARACTERS = 200
# These characters could end the alt text, open markup in it, or control a terminal.
_NOT_IN_ALT = re.compile(r"[\[\]\\`<>\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029]")
_DEFAULT_ALT = {"en": "image", "zh": "图片"}


def snippet(caption: str, url: str, locale: str = "en") -> str:
    alt = _NOT_IN_ALT.sub(" ", caption).strip()[:_ALT_CHARACTERS]
    return f"![{alt or _DEFAULT_ALT[locale]}]({url})"
