"""The limits of the public contract. `docs/api.md` lists them for users."""

MIB = 1024 * 1024

# This bounds an image as it is given, before normalising. A 48 MP phone photo fits.
IMAGE_BYTES = 20 * MIB
# A decoded pixel takes 4 bytes, so one frame stays within 400 MB.
FRAME_PIXELS = 100_000_000
# No browser shows a longer side, and a decoder needs memory for each row.
SIDE_PIXELS = 65_535
# Every frame is decoded once; these two bound the seconds that an animation can cost.
ANIMATION_PIXELS = 1_000_000_000
FRAMES = 20_000
DECODE_SECONDS = 180
# A small SVG or PDF can ask for endless work. A long file or a large canvas gets more time.
RENDER_SECONDS = 20

SHOW_IMAGES = 50
PICK_QUESTIONS = 20
QUESTION_OPTIONS = 50
PICK_IMAGES = 100
IMAGE_MARKS = 50
ANSWER_ATTACHMENTS = 5

# Nine of the largest images fit, as base64.
REQUEST_BYTES = 256 * MIB
# A multipart body's files wait on disk, so a full pick of the largest images may fit.
FORM_BYTES = PICK_IMAGES * IMAGE_BYTES + REQUEST_BYTES
# This bounds the part of a body that is outside long strings, which is parsed in one step.
JSON_BYTES = 8 * MIB
# A long conversation is mostly short strings.
PROJECTION_JSON_BYTES = 32 * MIB
# The commas and opening brackets in a proxied request or a projection, which bound its memory. Each
# is about one token, beside those of its value, so no model's context holds more.
CONVERSATION_VALUES = 500_000
# No provider takes over 3,000 images in a request.
CONVERSATION_IMAGES = 5_000
# The MCP SDK takes several times as long over the same JSON.
MCP_JSON_BYTES = MIB
# The commas and opening brackets in that JSON are a cheap count of its values.
MCP_JSON_MARKS = 65_536
LONG_STRING_BYTES = 1024
# A body's long strings that are not all ASCII, which take up to four times their size once parsed.
# That is millions of tokens.
WIDE_TEXT_BYTES = 12 * MIB
# An answer is the only body that needs no token. Its attachments fit as base64, beside its texts.
ANSWER_BYTES = 150 * MIB
ANSWER_JSON_BYTES = 2 * MIB
WAIT_SECONDS = 60
# A hundred years: any deadline stays a date that every client can parse.
TTL_SECONDS = 100 * 365 * 86_400
# Session ids and provider names are indexed; PostgreSQL caps an entry at about 2,700 bytes.
NAME_CHARACTERS = 512
# A caption, a question, a header, a label or a description.
TEXT_CHARACTERS = 4_000
DETAIL_CHARACTERS = 50_000
# This bounds a typed answer, and an inbox item's note.
CUSTOM_CHARACTERS = 50_000
# All the texts of one pick together, and all the comments on an answer's marks.
PICK_CHARACTERS = 1_000_000
PATH_CHARACTERS = 4_096
URL_CHARACTERS = 16_384
# Items in one page of a list: by default, and at most.
PAGE_ITEMS = 50
LARGEST_PAGE_ITEMS = 500
# Ids or links in one request to pin or remove.
TARGETS = 10_000
# Providers in the rules, and models in a rule's list.
RULE_ENTRIES = 1_000
