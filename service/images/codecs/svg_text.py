"""Getting an SVG's text out of a file, however it was saved."""

import codecs
import re
import zlib
from contextlib import suppress

from picledger import limits

_GZIP = b"\x1f\x8b"
_DECLARED = re.compile(rb"""\s*<\?xml[^>]{0,100}encoding\s*=\s*["']([\w.-]+)""")
# Comments, instructions and a DOCTYPE, which may hold declarations of its own, come first.
_ROOT = re.compile(
    r"""(?: \s++ | <!--.*?--> | <\?.*?\?>
          | <!DOCTYPE \s++ (?!html) [^\[>]*+ (?: \[ .*? \] \s*+ )? > )*+
        <(?:[\w.-]+:)?svg[\s/>]""",
    re.DOTALL | re.IGNORECASE | re.VERBOSE,
)


def is_svg(data: bytes | bytearray) -> bool:
    """Return whether a file's root element is `svg`. An HTML page that holds one is no SVG."""
    return _ROOT.match(decode(uncompressed(data))) is not None


def uncompressed(data: bytes | bytearray) -> bytes | bytearray:
    """Unpack an `.svgz`, up to one byte past the size limit. Other files stay as they are."""
    if data.startswith(_GZIP):
        with suppress(zlib.error):
            return zlib.decompressobj(wbits=31).decompress(data, limits.IMAGE_BYTES + 1)
    return data


def decode(data: bytes | bytearray) -> str:
    """Return a file's text. Its bytes outrank its XML declaration, which editors leave stale."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", "replace")
    if 0 in data[:2]:
        return data.decode("utf-16-be" if data[0] == 0 else "utf-16-le", "replace")
    with suppress(UnicodeError):
        return data.decode("utf-8-sig")
    if declared := _DECLARED.match(data):
        with suppress(UnicodeError, LookupError):
            return data.decode(declared[1].decode())
    return data.removeprefix(codecs.BOM_UTF8).decode("cp1252", "replace")
