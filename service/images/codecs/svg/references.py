"""Keeping a drawing's references to its own elements and embedded images, and few in number."""

import re
from collections.abc import Callable, Iterator
from xml.etree.ElementTree import Element

from picledger.errors import TooLarge
from picledger.images.codecs.svg import values
from picledger.images.codecs.svg.omissions import Omissions

_IMAGES = ("image", "feImage")
# resvg takes an image's link for a path unless it names an element, so only plain ids are kept.
_PLAIN_ID = re.compile(r"#[\w.-]+")
_URL = re.compile(r"url\(#([^)]+)\)")
_ANY_URL = re.compile(r"url\([^)]*\)")
_REFERRING = (
    "fill",
    "stroke",
    "clip-path",
    "mask",
    "filter",
    "marker-start",
    "marker-mid",
    "marker-end",
)

_MOST_DRAWN = 1_000_000
_LONGEST_CHAIN = 300
_MOST_FILTER_STEPS = 100
_MOST_KERNEL_VALUES = 15 * 15
_LARGEST_RADIUS = 32
# A filter's region may be this long: in pixels, or as a multiple of what it is applied to.
_LARGEST_REGION, _LARGEST_RELATIVE_REGION = 100_000, 100
_MOST_OCTAVES = 10  # further ones are finer than 8 bits of colour


def confine(root: Element, embed: Callable[[str], str | None], omissions: Omissions) -> None:
    """Remove every link to a file or a URL. `embed` gives what replaces a data URI."""
    filters = {f"url(#{element.get('id')})" for element in root.iter("filter")}
    for element in root.iter():
        # resvg leaves out an element whose filter is missing, where a browser draws it plain.
        if any(url not in filters for url in _ANY_URL.findall(element.get("filter", ""))):
            del element.attrib["filter"]
        link = element.attrib.pop("href", "").strip()
        if element.tag not in _IMAGES:
            kept = link if link.startswith("#") else None
        elif link[:5].lower() == "data:":
            kept = embed(link)
        else:
            kept = link if element.tag == "feImage" and _PLAIN_ID.fullmatch(link) else None
        if kept:
            element.set("href", kept)
        elif link and element.tag in _IMAGES:
            is_embedded = link[:5].lower() == "data:"
            omissions.add(
                "an image that cannot be read" if is_embedded else "images in other files"
            )
        elif link and element.tag != "a":
            omissions.add("shapes in other files")


def expose_sprites(root: Element) -> None:
    """Turn each hidden group that a `use` draws from into `defs`, so that no step skips it."""
    links = {use.get("href") for use in root.iter("use")}
    for hidden in root.findall(".//*[@display='none']") if links else ():
        is_used, *are_parts_used = (f"#{one.get('id')}" in links for one in hidden.iter())
        if any(are_parts_used) and not is_used:
            hidden.tag = "defs"
            del hidden.attrib["display"]


def require_bounded(root: Element) -> None:
    """Raise `TooLarge` at once for the known ways in which a small file asks for hours of work."""
    by_id = {element.get("id"): element for element in root.iter()}
    counts: dict[Element, int] = {}

    def drawn(element: Element, depth: int) -> int:
        if element not in counts:
            if depth > _LONGEST_CHAIN:
                raise TooLarge("this SVG's elements refer to each other too deeply")
            counts[element] = 0  # resvg breaks a cycle too
            used = [by_id[name] for name in _ids_named_by(element) if name in by_id]
            counts[element] = 1 + sum([drawn(other, depth + 1) for other in (*element, *used)])
        return counts[element]

    if drawn(root, 0) > _MOST_DRAWN:
        raise TooLarge(f"this SVG repeats its elements to over {_MOST_DRAWN:,}")
    for steps in root.iter("filter"):
        if _is_huge_filter(steps):
            raise TooLarge("a filter in this SVG is too large to draw")
    for noise in root.iter("feTurbulence"):
        if (values.length(noise.get("numOctaves")) or 0) > _MOST_OCTAVES:
            noise.set("numOctaves", str(_MOST_OCTAVES))


def _ids_named_by(element: Element) -> Iterator[str]:
    if element.tag != "a" and (link := element.get("href", "")).startswith("#"):
        yield link[1:]
    for name in _REFERRING:
        if name in element.attrib:
            yield from _URL.findall(element.attrib[name])


def _is_huge_filter(steps: Element) -> bool:
    side = max(values.length(steps.get(name), whole=1) or 0 for name in ("width", "height"))
    is_absolute = steps.get("filterUnits") == "userSpaceOnUse"
    return (
        side > (_LARGEST_REGION if is_absolute else _LARGEST_RELATIVE_REGION)
        or len(steps) > _MOST_FILTER_STEPS
        or any(map(_is_huge_step, steps))
    )


def _is_huge_step(step: Element) -> bool:
    def numbers(name: str) -> list[float]:
        return [values.length(word) or 0 for word in step.get(name, "").replace(",", " ").split()]

    return (
        max(numbers("radius"), default=0) > _LARGEST_RADIUS
        or len(numbers("kernelMatrix")) > _MOST_KERNEL_VALUES
    )
