"""This module generates `static/limits.js`, from which pages import the server's limits.

There is no such file. The server answers its address with `SCRIPT`, the MCP view inlines that, and
`dsh install` writes it into the profile. `static/limits.d.ts` describes it to the type checker.
"""

import json

from picledger import limits
from picledger.images.formats import LONG_PAGE_RATIO

FILE_NAME = "limits.js"

_VALUES = {
    "answerAttachments": limits.ANSWER_ATTACHMENTS,
    "customCharacters": limits.CUSTOM_CHARACTERS,
    "imageBytes": limits.IMAGE_BYTES,
    "imageMarks": limits.IMAGE_MARKS,
    "largestPageItems": limits.LARGEST_PAGE_ITEMS,
    "longPageRatio": LONG_PAGE_RATIO,
    "nameCharacters": limits.NAME_CHARACTERS,
    "showImages": limits.SHOW_IMAGES,
    "textCharacters": limits.TEXT_CHARACTERS,
    "ttlSeconds": limits.TTL_SECONDS,
}
SCRIPT = f"export const limits = {json.dumps(_VALUES)};\n"
