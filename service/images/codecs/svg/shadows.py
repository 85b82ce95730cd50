"""Giving each shadow a filter region that fits its shape.

resvg blurs the whole region, which for PlantUML is nine times the shape's box and for CSS four
times. That is most of the time that such a diagram takes. With a CSS shadow, resvg also draws
nothing of a straight line, whose box is empty.
"""

import re
from xml.etree.ElementTree import Element, SubElement

from picledger.images.codecs.svg import canvas, values
from picledger.images.codecs.svg.text_style import Style

_CSS_SHADOW = re.compile(r"drop-shadow\(([^()]*)\)")
_SHAPES = ("g", "path", "rect", "circle", "ellipse", "line", "polyline", "polygon", "title")
_MARKERS = {"marker-start", "marker-mid", "marker-end"}
_REGION = {"x": "-10%", "y": "-10%", "width": "120%", "height": "120%"}  # with the defaults
# These steps of a filter leave clear what is clear, except within their blur and offset.
_LOCAL_STEPS = ("feGaussianBlur", "feOffset", "feDropShadow", "feBlend", "feColorMatrix")
_LONGEST_MITRE = 5  # in stroke widths, at draw.io's limit of 10


def fit(root: Element, style: Style) -> None:
    """Give the shadows of plain shapes filters of their own. Others stay as they are."""
    filters = {f"url(#{one.get('id')})": one for one in root.iter("filter") if _is_shadow(one)}
    shadowed = []
    for element in root.iterfind(".//*[@filter]"):
        written = element.attrib["filter"]
        if (steps := filters.get(written, _from_css(written))) is not None:
            shadowed.append((element, steps))
    if not shadowed:
        return
    from picledger.images.codecs.svg.boxes import Boxes  # slow to import

    boxes, parents = Boxes({}, canvas.viewport(root)), {kid: e for e in root.iter() for kid in e}
    for number, (element, steps) in enumerate(shadowed):
        related, outer = list(element.iter()), element
        if any(one.tag not in _SHAPES for one in related):
            continue
        while outer in parents:
            related.append(outer := parents[outer])
        box = boxes.of(element, style)
        if box is None or any(_MARKERS & one.attrib.keys() for one in related):
            continue
        stroke = max(values.length(one.get("stroke-width")) or 1 for one in related)
        margin = sum(map(_reach, steps)) + _LONGEST_MITRE * stroke
        region = box.x - margin, box.y - margin, box.width + 2 * margin, box.height + 2 * margin
        if "id" in steps.attrib:  # the author's own region clips the shadow, so it must hold ours
            x, y, width, height = (
                values.length(steps.get(*one), 1) or 0 for one in _REGION.items()
            )
            spare = -x * box.width, -y * box.height
            spare_after = (x + width - 1) * box.width, (y + height - 1) * box.height
            if min(*spare, *spare_after) < margin:
                continue
        name = f"picledger-shadow-{number}"
        fitted = SubElement(root, "filter", steps.attrib, id=name, filterUnits="userSpaceOnUse")
        fitted.attrib |= dict(zip(_REGION, map(str, region), strict=True))
        fitted.extend(steps)
        element.set("filter", f"url(#{name})")


def _is_shadow(steps: Element) -> bool:
    has_own_units = steps.attrib.keys() & {"filterUnits", "primitiveUnits", "href"}
    return not has_own_units and all(
        step.tag in _LOCAL_STEPS
        and not step.attrib.keys() & _REGION.keys()
        and step.get("values", "0").split()[-1:] == ["0"]  # a matrix that adds no alpha
        for step in steps
    )


def _from_css(written: str) -> Element | None:
    words = found[1].split() if (found := _CSS_SHADOW.fullmatch(written)) else []
    colours = [word for word in words if word.startswith("#")]
    lengths = [str(length) for word in words if (length := values.length(word)) is not None]
    if len(colours) != 1 or len(lengths) < 2:
        return None
    steps = Element("filter", {"color-interpolation-filters": "sRGB"})
    shadow = dict(zip(("dx", "dy", "stdDeviation"), [*lengths, "0"], strict=False))
    SubElement(steps, "feDropShadow", shadow | {"flood-color": colours[0]})
    return steps


def _reach(step: Element) -> float:
    """Return how far a step moves or spreads what is drawn."""
    default = "2" if step.tag == "feDropShadow" else "0"

    def largest(*names: str) -> float:
        numbers = values.NUMBER.findall(" ".join(step.get(name, default) for name in names))
        return max((abs(float(number)) for number in numbers), default=0)

    return largest("dx", "dy") + 3 * largest("stdDeviation")
