"""Parsing an SVG file into a tree of elements with plain names."""

import re
from html.entities import html5
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from xml.parsers.expat import errors

from picledger import limits
from picledger.errors import CorruptImage, TooLarge
from picledger.images.codecs import svg_text

SVG = "http://www.w3.org/2000/svg"
XHTML = "http://www.w3.org/1999/xhtml"
_XLINK = "http://www.w3.org/1999/xlink"
XML_SPACE = "{http://www.w3.org/XML/1998/namespace}space"

_DEEPEST = 128
_MOST_ELEMENTS = 250_000
_ENTITY_BOMB = errors.codes[errors.XML_ERROR_AMPLIFICATION_LIMIT_BREACH]

_DECLARATION = re.compile(r"\A\s*(<\?xml\s[^>]*>)?")
_ENTITY = re.compile(r"<!\[CDATA\[.*?(?:\]\]>|\Z)|&(#?\w+;)?", re.DOTALL)
_VOID_TAG = re.compile(r"<(br|hr|img|input)\b([^<>]*?)/?>(?:</\1>)?")
_ROOT_TAG = re.compile(r"<svg(?=[\s>])(?![^>]*xmlns:xlink)")


def parse(data: bytes) -> Element:
    """Return a file's tree without namespaces. No external entity or DTD is read."""
    unpacked = svg_text.uncompressed(data)
    if len(unpacked) > limits.IMAGE_BYTES:
        raise TooLarge(f"this SVG unpacks to over {limits.IMAGE_BYTES // limits.MIB} MiB")
    text = _DECLARATION.sub(lambda found: "\n" * found[0].count("\n"), svg_text.decode(unpacked))
    try:
        try:
            return _tree(text)
        except ElementTree.ParseError:
            return _tree(_html_as_xml(text))
    except ElementTree.ParseError as error:
        raise CorruptImage(f"this SVG is cut short, or is not well-formed XML: {error}") from error


def _tree(text: str) -> Element:
    builder = _Builder()
    try:
        ElementTree.fromstring(text, ElementTree.XMLParser(target=builder))
    except ElementTree.ParseError as error:
        if error.code == _ENTITY_BOMB:
            raise _entity_bomb() from error
        raise
    return builder.close()


def _html_as_xml(text: str) -> str:
    """Mend what is right in an HTML page, where many drawings are written, but wrong in XML."""

    def entity(found: re.Match[str]) -> str:
        if found[1] in html5:
            return "".join(f"&#{ord(character)};" for character in html5[found[1]])
        return "&amp;" if found[0] == "&" else found[0]

    text = _VOID_TAG.sub(r"<\1\2/>", _ENTITY.sub(entity, text))
    return _ROOT_TAG.sub(f'<svg xmlns:xlink="{_XLINK}"', text, count=1)


def _entity_bomb() -> TooLarge:
    return TooLarge("this SVG's entities expand to too much text")


class _Builder:
    """Builds the tree within the limits. Elements of editors' namespaces become `metadata`."""

    def __init__(self) -> None:
        self._tree = ElementTree.TreeBuilder()
        self._open: list[str] = []
        self._elements = self._characters = 0

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        namespace, _, name = tag.lstrip("{").rpartition("}")
        if namespace not in ("", SVG, _XLINK) and "foreignObject" not in self._open:
            name = "metadata"
        self._open.append(name)
        self._elements += 1
        if len(self._open) > _DEEPEST:
            raise TooLarge(f"this SVG's elements are nested over {_DEEPEST} deep")
        if self._elements > _MOST_ELEMENTS:
            raise TooLarge(f"this SVG has over {_MOST_ELEMENTS:,} elements; send it as a PNG")
        self._count(sum(map(len, attributes.values())))
        plain = {
            key: value for key, value in attributes.items() if key[0] != "{" or key == XML_SPACE
        }
        if link := attributes.get(f"{{{_XLINK}}}href"):
            plain.setdefault("href", link)
        self._tree.start(name, plain)

    def end(self, _: str) -> None:
        self._tree.end(self._open.pop())

    def data(self, text: str) -> None:
        self._count(len(text))
        self._tree.data(text)

    def close(self) -> Element:
        return self._tree.close()

    def _count(self, characters: int) -> None:
        self._characters += characters
        if self._characters > 2 * limits.IMAGE_BYTES:
            raise _entity_bomb()
