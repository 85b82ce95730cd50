"""The steps that make a request smaller or sounder, each taken only as far as it is needed."""

from collections.abc import Callable, Mapping, Sequence

from picledger.images.formats import MODEL_BYTES, MODEL_MIN_SIDE, MODEL_SIDE
from picledger.once import placeholder, policy
from picledger.proxy.edits import ImageEdit, RenditionBounds, RequestLimits, RequestSize
from picledger.proxy.facts import (
    UNEXAMINED,
    DecodedImage,
    NeedDecoded,
    NeedRendered,
    NeedStored,
    OccurrenceFacts,
    RequestFacts,
)

# Few providers take a longer side than this.
LONGEST_SIDE = 8000

# An image is withheld rather than made smaller than this, in base64.
_SMALLEST_BYTES = 30_000
_RENDITION_NOTE_BYTES = 300
# The JSON around a note takes at most this much, and so does asking to drop thinking.
_NOTE_JSON_BYTES = 80
_THINKING_BYTES = 120

Images = Sequence[OccurrenceFacts]


class DraftEdits:
    """The edits that are being chosen. A draft lives only within one call of `choose`.

    Any step may raise `MissingFacts`. Each asks for all that it needs at once, so that the work
    can be done in parallel.
    """

    def __init__(
        self, facts: RequestFacts, edits: Mapping[int, ImageEdit], moves_images: bool
    ) -> None:
        self.facts, self.moves_images = facts, moves_images
        self.edits: dict[int, ImageEdit] = {}
        self.size = RequestSize(len(facts.images), facts.request_bytes)
        """The size of the request as it would be sent now. The bytes are an upper bound."""
        for index, edit in edits.items():
            self.set(facts.parts[index], edit)

    @property
    def sent(self) -> list[OccurrenceFacts]:
        return [image for image in self.facts.images if self.is_sent(image)]

    @property
    def text_bytes(self) -> int:
        """Return how many of the request's bytes no edit can remove."""
        return self.size.bytes - sum(map(self.sent_bytes, self.facts.images))

    @property
    def longest_side(self) -> int:
        return max(map(max, self.sides(self.sent)), default=0)

    def is_sent(self, image: OccurrenceFacts) -> bool:
        edit = self.edits.get(image.index)
        return edit is None or edit.sends_image

    def bounds_of(self, image: OccurrenceFacts) -> RenditionBounds | None:
        """Return the bounds of the rendition that is sent for an image, if one is."""
        edit = self.edits.get(image.index)
        return edit.fit if edit else None

    def sent_bytes(self, image: OccurrenceFacts) -> int:
        """Return the length of the base64 that is sent for an image."""
        if self.bounds_of(image):
            return -(-len(self.facts.rendition(image.index, self.edits[image.index])) // 3) * 4
        return image.encoded_bytes if self.is_sent(image) else 0

    def sides(self, images: Images) -> list[tuple[int, int]]:
        """Return the width and height that are sent for each, or zeros where they are unknown."""
        known = {}
        for image in images:
            if (edit := self.edits.get(image.index)) and edit.size:
                known[image.index] = edit.size
            elif stored := self.facts.stored(image):
                known[image.index] = stored.width, stored.height
        for image, decoded in self._decode([i for i in images if i.index not in known]):
            known[image.index] = decoded.size if decoded else (0, 0)
        return [known[image.index] for image in images]

    def traits(self, images: Images) -> frozenset[str]:
        """Return what some providers would refuse about these images."""
        decoded = self._decode([i for i in images if self.is_sent(i) and not self.bounds_of(i)])
        return frozenset(
            trait for _, found in decoded if found and found != UNEXAMINED for trait in found.traits
        )

    def set(self, image: OccurrenceFacts, edit: ImageEdit) -> None:
        """Choose an edit for an image or attachment, in place of any other, and update `size`."""
        is_inline = image.index < len(self.facts.images)
        images = self.size.images + is_inline * (edit.sends_image - self.is_sent(image))
        others = self.size.bytes - self._share_of(image) + (0 if self.edits else _THINKING_BYTES)
        self.edits[image.index] = edit
        self.size = RequestSize(images, others + self._share_of(image))

    def meet(self, limits: RequestLimits) -> None:
        """Take the steps in order of harm, until the request is within the limits."""
        self.resize(self.sent, limits)
        self.replace_seen(limits)
        self.withhold(RequestLimits(images=limits.images))
        if limits.bytes and self.text_bytes < limits.bytes:
            self.shrink(limits.bytes)
            self.withhold(limits)

    def repair(self, images: Images, *, whatever_the_label: bool = False) -> None:
        """Correct wrong labels, and put a note in place of what cannot be decoded."""
        untouched = [image for image in images if image.index not in self.edits]
        examined = [i for i in untouched if i.claims_to_be_image or whatever_the_label]
        for image, decoded in self._decode(examined):
            is_late = image.is_replied
            if decoded is None and image.is_seen:
                self.remove([image])
            elif decoded is None:
                self.set(image, ImageEdit("undecodable", placeholder.UNDECODABLE, is_late=is_late))
            elif not decoded.is_foreign and image.label not in (None, decoded.media_type):
                self.set(image, ImageEdit("relabelled", "", decoded.media_type, is_late=is_late))

    def convert(self, images: Images, is_chosen: Callable[[DecodedImage], bool]) -> None:
        """Send the chosen images as PNG or JPEG, at their true size if any provider takes that."""
        originals = self._decode([i for i in images if self.is_sent(i) and not self.bounds_of(i)])
        bounds = RenditionBounds(LONGEST_SIDE, MODEL_BYTES)
        self.render([NeedRendered(i.index, bounds) for i, it in originals if it and is_chosen(it)])

    def resize(self, images: Images, limits: RequestLimits) -> None:
        """Send renditions of the images that are over the limits for one image."""
        sent, most = [*filter(self.is_sent, images)], limits.image_bytes
        over = [image for image in sent if most and self.sent_bytes(image) > most]
        if limits.image_side:
            light = [image for image in sent if not most or self.sent_bytes(image) <= most]
            measured = zip(light, self.sides(light), strict=True)
            over += [image for image, sides in measured if max(sides) > limits.image_side]
        self._render_within(over, limits)

    def reduce(self, limits: RequestLimits) -> None:
        """Resize all images, but not to where they would be of no use."""
        size = max(limits.image_bytes or 0, _SMALLEST_BYTES)
        side = max(limits.image_side or 0, 2 * MODEL_MIN_SIDE)
        self.resize(self.sent, RequestLimits(image_bytes=size, image_side=side))

    def replace_seen(self, limits: RequestLimits) -> None:
        """Replace the oldest seen images in batches, so that the next turns fit without an edit.

        Those that opened the turn say what the work is about, so they go last, and one by one.
        """
        seen = [image for image in self.sent if image.is_seen]
        openers = [image for image in seen if self._opened_turn(image)]
        others = [image for image in seen if not self._opened_turn(image)]
        while others and not limits.admit(self.size):
            # A batch is about half of the images, but on a socket each edit resends the history.
            half = self.size.images // 2 + 1
            count = policy.BATCH if self.facts.is_on_socket else min(policy.BATCH, half)
            self.remove(others[:count])
            del others[:count]
        for image in openers:
            if not limits.admit(self.size):
                self.remove([image])

    def shrink(self, max_bytes: int) -> None:
        """Give the unseen images equal shares of the room. Small ones pass on what they leave."""
        if self.size.bytes <= max_bytes:
            return
        unseen = [image for image in self.sent if not image.is_seen and image.may_scale]
        sizes = sorted(map(self.sent_bytes, unseen))
        room = max_bytes - self.size.bytes + sum(sizes) - _RENDITION_NOTE_BYTES * len(sizes)
        for at, size in enumerate(sizes):
            if size > (share := room // (len(sizes) - at)):
                self.resize(unseen, RequestLimits(image_bytes=max(share, _SMALLEST_BYTES)))
                return
            room -= size

    def withhold(self, limits: RequestLimits) -> None:
        """Leave out the oldest unseen images, never the newest, if the model can fetch them."""
        for image in (
            sorted(self.sent[:-1], key=self._opened_turn) if self.facts.offers_tool else []
        ):
            if not image.is_seen and not limits.admit(self.size):
                self.remove([image])

    def remove(self, images: Images) -> None:
        """Put a note in each image's place, which says truly whether the model has seen it."""
        if self.facts.offers_tool and self.facts.may_store:
            self.facts.require(NeedStored(image.index) for image in images if not image.stored)
        for image in images:
            stored = self.facts.stored(image)
            image_id, size = (stored.id, (stored.width, stored.height)) if stored else (None, None)
            offered = image_id if self.facts.offers_tool else None
            arguments = {"id": offered} if offered else None
            if image.is_seen:
                note = placeholder.placeholder(image_id, None, size, arguments)
                edit = ImageEdit("placeholder", note, image_id=offered, is_late=True)
            else:
                note = placeholder.withheld(image_id, size, arguments)
                edit = ImageEdit("withheld", note, image_id=offered, is_late=image.is_replied)
            self.set(image, edit)

    def refuse(self, parts: Images) -> None:
        """Put a note in each one's place, which says that the provider refused it."""
        for part in parts:
            if not ((old := self.edits.get(part.index)) and old.kind == "refused"):
                self.set(part, ImageEdit("refused", placeholder.REFUSED, is_late=part.is_replied))

    def unlink(self, links: Images) -> None:
        """Put a note in place of each link, which says that it may have expired."""
        for link in links:
            self.set(link, ImageEdit("unlinked", placeholder.UNLINKED, is_late=link.is_replied))

    def remove_false_documents(self) -> None:
        """Put a note in place of each file that is labelled as a PDF and is none."""
        for part in self.facts.attachments:
            if not part.is_link and self.is_sent(part):
                self.set(
                    part, ImageEdit("undecodable", placeholder.NO_PDF, is_late=part.is_replied)
                )

    def render(self, needs: Sequence[NeedRendered]) -> None:
        """Send these renditions, except of images that cannot be decoded or may not be scaled."""
        originals = self._decode([self.facts.images[need.index] for need in needs])
        for need, (image, original), made in zip(
            needs, originals, self.facts.require(needs), strict=True
        ):
            if original and made and (made.size == original.size or image.may_scale):
                unit = "pages" if original.media_type == "application/pdf" else "frames"
                note = placeholder.rendition_note(original.size, made.size, original.frames, unit)
                details = made.media_type, made.image_id, need.bounds, made.size
                self.set(image, ImageEdit("rendition", note, *details, is_late=image.is_replied))

    def _render_within(self, images: Images, limits: RequestLimits) -> None:
        """Render within `limits`, every vendor's limits, and those of any earlier rendition."""
        needs = []
        for image in images:
            side, size = self.bounds_of(image) or (MODEL_SIDE, MODEL_BYTES)
            side = min(side, MODEL_SIDE)
            bounds = RenditionBounds(
                min(side, limits.image_side or side),
                min(size, limits.image_bytes // 4 * 3) if limits.image_bytes else size,
            )
            if bounds != self.bounds_of(image):
                needs.append(NeedRendered(image.index, bounds))
        self.render(needs)

    def _decode(self, images: Images) -> list[tuple[OccurrenceFacts, DecodedImage | None]]:
        decoded = self.facts.require(NeedDecoded(image.index) for image in images)
        return list(zip(images, decoded, strict=True))

    def _opened_turn(self, image: OccurrenceFacts) -> bool:
        """Return whether the person gave this image in the turn that is still open."""
        where = image.occurrence
        return not where.is_from_tool and where.step >= self.facts.ended_replies

    def _share_of(self, image: OccurrenceFacts) -> int:
        """Return how many bytes an image and any note for it add to the request."""
        edit = self.edits.get(image.index)
        return self.sent_bytes(image) + (len(edit.note) + _NOTE_JSON_BYTES if edit else 0)
