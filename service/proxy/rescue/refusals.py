"""Reading an upstream's error.

The status decides whether an error is a refusal, and a few subjects rule that out. Beyond that
the text is only a hint for the order of the cures, so words that are missing here cost a try or
two, and not the rescue.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto

from picledger.proxy.conversation import digest_of
from picledger.proxy.edits import EditPlan, RequestSize
from picledger.schemas import documents

_REFUSING = (400, 404, 413, 415, 422)
_TOO_LARGE = (413, 507)
_TIMED_OUT = (504, 522, 524)

_MESSAGE_KEY = re.compile(
    r"err|message$|msg|detail|code|metadata|raw|reason|title|resp|^type$|^param$", re.IGNORECASE
)
_LONGEST_MESSAGE = 4000
_LONGEST_PAGE = 64_000
_MARKUP = re.compile(r"<(style|script)\b.*?(?:</\1>|\Z)|<[a-z/!][^<>]*>", re.DOTALL | re.IGNORECASE)
_URL = re.compile(r"\b(?:https?|gs|s3)://[^\s\"'<>\\]+")

# Clients act on errors about tokens and rates themselves.
_ABOUT_TOKENS = re.compile(
    r"(?<![a-z])tokens?(?![a-z])|context.?(length|window|size|limit)|rate.?limit|quota"
    r"|(prompt|input) (is )?too long|input length|length exceeds (the )?model"
    r"|too many (concurrent )?requests|rate exceeded|throttl|per (second|minute|hour|day)"
    r"|上下文|令牌|限流|频率|配额|额度|トークン|コンテキスト|토큰"
    r"|токен|контекст|kontext|context[eo]"
)
# No edit can help with errors about these subjects, and none may be used to get round them.
_ABOUT_OTHER_THINGS = re.compile(
    r"billing|credit|balance\b|payment|spend(ing)? limit|usage limit"
    r"|余额|欠费|guthaben|saldo|баланс"
    r"|safety|unsafe|polic(y|ies)|moderat|content.?(filter|risk)|inappropriate|inspection|flagged"
    r"|sensitive|prohibited|nsfw|敏感|违规|审核|不安全"
    r"|previous.(response|message)|\bthread(\b|_)"
)
# The error for a failed download may have these words too, and is then not about the client's key.
_ABOUT_ACCESS = re.compile(r"api.?key|authenticat|(un|not )authori[sz]ed|permission|鉴权|密钥")
_DOWNLOAD = r"download|fetch|retriev|下载"
_ABOUT_TIME = re.compile(r"timed?.?out|deadline|超时")
_ABOUT_BOUND_THINKING = re.compile(r"bound to a different conversation")
_ABOUT_DROPPING = re.compile(
    r"block_binding|thinking-binding-controls|beta.(flag|header)|anthropic.beta"
)
_IMAGE = (
    r"(?:imag(?!in)|imágen|immagin|picture|photo|bild|afbeelding|obraz|görsel|gambar|ảnh"
    r"|изображен|картин|图片|图像|圖片|圖像|画像|이미지|صور)"
)
_NAMES_IMAGE = re.compile(
    rf"{_IMAGE}|media.?type|mime.?type|inline.?data|data.?ur[il]|too much media|multi.?modal"
    r"|\bvision\b(?!-)|多模态"
)
_NAMES_LINK = re.compile(rf"{_DOWNLOAD}|(?<![a-z_])ur[il]|链接")
_ONLY_ONE = re.compile(r"\b(one|single) image")
_TOO_MANY = re.compile(
    r"too m(any|uch)\b|(number|count) of (input )?image|image.?count|max\w*[ _]images"
    rf"|images (per|allowed|limit)|{_ONLY_ONE.pattern}(?! .*(exceed|too))"
    rf"|(?<![\w.\[])[0-9]+ {_IMAGE}|[0-9] ?[张張枚장]"
    r"|数量|过多|太多|多すぎ|너무 많|zu viele|anzahl|trop d'|demasiadas|troppe|слишком много"
)
_WHOLE_REQUEST = re.compile(
    r"\b(request|payload|body|entity|content.length)[ _](\w+[ _]){0,3}?"
    r"(too.(large|big)|size|exceed|larger|buffer limit)"
    r"|\b(total|message) (\w+ ){0,3}?(size|larger than max)|(bytes|size) (\w+ ){1,2}(request|body)"
)
_TOO_SMALL = re.compile(r"minimum|too small|at least [0-9]|must be (larger|greater)(?! than zero)")
_PIXELS = r"(?:px|p[ií]xel|像素|ピクセル|픽셀|пиксел)"
_UNITS = {
    **dict.fromkeys(["bytes", "byte", "b", "octets", "字节", "バイト", "байт"], 1),
    **dict.fromkeys(["kb", "ko", "кб"], 10**3),
    **dict.fromkeys(["mb", "mo", "mt", "m", "мб", "兆"], 10**6),
    "kib": 2**10,
    "mib": 2**20,
}
_NUMBER = r"(?<![a-z0-9_.\[-])([0-9]{1,12}(?:,[0-9]{3})*(?:\.[0-9]{1,3})?)"
_BYTES = re.compile(rf"{_NUMBER} ?({'|'.join(_UNITS)})(?![a-z])")
_LARGE = re.compile(
    r"too.?(large|big)|max bytes|过大|太大|過大|大きすぎ|너무 [크큽]|zu groß"
    r"|trop (grand|volumin|lourd)"
    r"|demasiado grande|muito grande|troppo grande|слишком (больш|велик)"
)
_IMAGE_SIZE = re.compile(
    rf"{_PIXELS}|dimension|resolution|width|height|patches|too long|exceed|larger than|\bsize\b"
    r"|大小|尺寸|分辨率|サイズ|크기|größe|taille|tamaño|tamanho|размер"
)


class Cause(Enum):
    """What an error points to."""

    UNEXPLAINED = auto()
    """The error names neither images nor size."""
    BAD_IMAGE = auto()
    IMAGE_SIZE = auto()
    REQUEST_TOO_LARGE = auto()
    TOO_MANY = auto()
    CLOSED = auto()
    """The connection closed before the whole body was sent."""
    BOUND_THINKING = auto()
    NO_BINDING_CONTROL = auto()
    """The upstream does not know the option that drops thinking."""


@dataclass(frozen=True)
class Refusal:
    """An error that a change to the images might cure."""

    cause: Cause
    message: str = ""
    """The error's own words in lower case, without any URLs."""
    links: frozenset[str] = frozenset()
    """The digests of the URLs that it quotes."""
    says_too_large: bool = False
    """Whether its status or words say outright that something is too large."""

    @property
    def wording(self) -> str:
        """Return what stays the same when an error comes again with other numbers and ids."""
        words = (word for word in re.findall(r"[\w-]+", self.message) if not _is_id(word))
        return re.sub(r"[0-9]", "", " ".join([self.cause.name, *words]))

    @property
    def names_link(self) -> bool:
        return bool(_NAMES_LINK.search(self.message))

    def stated_count(self, sent: int) -> int | None:
        """Return the most images that the message allows, if that is under the number `sent`."""
        if _ONLY_ONE.search(self.message):
            counts = [1]
        elif found := re.search(rf"{_NUMBER}[a-z ]*\+ ?{_NUMBER}[a-z ]*> ?{_NUMBER}", self.message):
            one, other, most = map(_number, found.groups())  # documents count too
            counts = [int(sent - (one + other - most))]
        else:
            counts = [
                int(_number(n)) for n in re.findall(rf"{_NUMBER}(?![a-z0-9\]])", self.message)
            ]
        return max((count for count in counts if 0 < count < sent), default=None)

    def stated_bytes(self, sent: int) -> int | None:
        """Return the most bytes that the message allows, if that is under the number `sent`."""
        return min((size for size in _sizes_in(self.message) if size < sent), default=None)

    def stated_side(self, sides: set[int]) -> int | None:
        """Return the most pixels a side that the message allows, given the sides that were sent."""
        found = re.findall(rf"{_NUMBER}(?= ?(?:{_PIXELS}|[x*\u00d7] ?[0-9]))", self.message)
        numbers = {int(_number(digits)) for digits in found} - sides
        return max((n for n in numbers if 64 <= n < max(sides, default=0)), default=None)


@dataclass(frozen=True)
class RefusedTry:
    """The edits and the size of a try that was refused, and the reason."""

    plan: EditPlan
    size: RequestSize
    refusal: Refusal


CLOSED_DURING_UPLOAD = Refusal(Cause.CLOSED)


def may_be_refusal(status: int) -> bool:
    """Return whether the body of an error with this status is worth reading."""
    return status in _REFUSING or (status >= 500 and status not in _TIMED_OUT)


def classify(status: int, body: bytes) -> Refusal | None:
    """Return what an error points to, or None if no change to the images could cure it.

    Its status is 200 if it came inside a response, before any output.
    """
    if status != 200 and not may_be_refusal(status):
        return None
    text = _text_of(body)
    message = _URL.sub("url", text).lower().replace("invalid_request", "")
    cause = _cause(status, message)
    if status not in _REFUSING and (cause is Cause.UNEXPLAINED or _ABOUT_TIME.search(message)):
        return None
    links = (url.rstrip(".,;:)") for url in _URL.findall(text))
    digests = frozenset(map(digest_of, links))
    return cause and Refusal(cause, message, digests, _says_too_large(status, message))


def _says_too_large(status: int, message: str) -> bool:
    return status in _TOO_LARGE or bool(_LARGE.search(message))


def _cause(status: int, message: str) -> Cause | None:
    if _ABOUT_BOUND_THINKING.search(message):
        return Cause.BOUND_THINKING
    if _ABOUT_DROPPING.search(message):
        return Cause.NO_BINDING_CONTROL
    if _ABOUT_TOKENS.search(message) or (status != 413 and _ABOUT_OTHER_THINGS.search(message)):
        return None
    if status != 413 and _ABOUT_ACCESS.search(message) and not re.search(_DOWNLOAD, message):
        return None
    sizes = _sizes_in(message)
    is_large = _says_too_large(status, message) or sizes
    if not _NAMES_IMAGE.search(message):
        is_whole = is_large or _WHOLE_REQUEST.search(message)
        return Cause.REQUEST_TOO_LARGE if is_whole else Cause.UNEXPLAINED
    if _TOO_MANY.search(message) and not re.search(_PIXELS, message) and not sizes:
        return Cause.TOO_MANY
    if _WHOLE_REQUEST.search(message):
        return Cause.REQUEST_TOO_LARGE
    is_size = (is_large or _IMAGE_SIZE.search(message)) and not _TOO_SMALL.search(message)
    return Cause.IMAGE_SIZE if is_size else Cause.BAD_IMAGE


def _sizes_in(message: str) -> list[int]:
    """Return the numbers of bytes that could be a limit, unlike the 7b in a model's name."""
    found = _BYTES.findall(message)
    found += [(digits, "b") for digits in re.findall(rf"max bytes [^0-9]*{_NUMBER}", message)]
    sizes = [int(_number(digits) * _UNITS[unit]) for digits, unit in found]
    # A whole number of MiB needs no unit, unless it is small enough to be a context length.
    bare = (int(_number(digits)) for digits in re.findall(_NUMBER, message))
    sizes += [number for number in bare if number > 2**21 and number % 2**20 == 0]
    return [size for size in sizes if size >= 10_000]


def _text_of(body: bytes) -> str:
    """Return only the error's own words, since a validation error may echo the whole request."""
    text = body[:_LONGEST_PAGE].decode(errors="replace")
    with suppress(ValueError, RecursionError):
        text = " | ".join(_texts(documents.load(body.removeprefix(b"data:"))))[:_LONGEST_PAGE]
    return _MARKUP.sub(" ", text)[:_LONGEST_MESSAGE].encode(errors="replace").decode()


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif isinstance(value, dict):
        yield from _texts([item for key, item in value.items() if _MESSAGE_KEY.search(key)])


def _is_id(word: str) -> bool:
    return word.isascii() and any(map(str.isdigit, word))


def _number(digits: str) -> float:
    return float(digits.replace(",", "")[:18])
