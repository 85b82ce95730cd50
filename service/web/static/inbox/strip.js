/** The strip shows the images of the composer's draft, each with buttons to mark and remove it. */

import { element, fillIfChanged, icon, iconButton, textButton } from "../common/dom.js";
import { absorbSecondClick } from "../common/double-click.js";
import { thumbnail } from "../common/pictures.js";
import { createChooser } from "../picker/attachments.js";
import { drawMarks } from "../viewer/marks.js";
import { inboxWords } from "./strings.js";

/** @import { Picture } from "../common/pictures.js" */
/** @import { DraftImage } from "./draft.js" */

/** This matches PNG, JPEG and GIF by their first bytes. Browsers draw these as the server does. */
const DRAWABLE = /^data:[^,]*,(iVBORw|\/9j\/|R0lGOD)/;

/**
 * @param {object} given
 * @param {import("./draft.js").InboxDraft} given.draft
 * @param {import("./composer.js").Service["convert"]} given.convert
 * @param {import("../common/strings.js").Strings} given.t
 * @param {(files: File[]) => void} given.onFiles
 * @param {(pictures: Picture[], images: DraftImage[], index: number) => void} given.onMark
 * @param {(image: DraftImage) => void} given.onRemove
 * @param {(problem: string) => void} given.report
 */
export function createStrip({ draft, convert, t, onFiles, onMark, onRemove, report }) {
  const words = inboxWords(t);
  /** These are the pictures of the person's own files. @type {WeakMap<DraftImage, Picture>} */
  const ownPictures = new WeakMap();
  const chooser = createChooser(onFiles);
  const addButton = iconButton("zoomIn", words.addImages, () => chooser.click());
  const add = convert && element("li", "pl-add", {}, addButton, chooser);
  const node = element("ul", "pl-strip", { ariaLabel: t.attached });

  function draw() {
    const { images } = draft.content;
    const state = images.map((image) => [image.ref, !pictureOf(image), image.marks.map(t.region)]);
    fillIfChanged(node, state, () => [...images.map(card), add]);
  }

  /** Return what the browser can draw of an image, if anything. @param {DraftImage} image */
  function pictureOf(image) {
    const { picture, data = "", label } = image;
    if (!ownPictures.has(image) && DRAWABLE.test(data)) {
      ownPictures.set(image, { url: data, title: label });
    }
    return picture ?? ownPictures.get(image);
  }

  /** @param {DraftImage} image @param {number} index */
  function card(image, index) {
    const name = image.label || t.image(index + 1);
    const picture = pictureOf(image);
    const frame = picture
      ? thumbnail(picture, t)
      : element("span", "pl-frame", {}, element("span", "pl-failed", {}, icon("picture"), name));
    if (picture) drawMarks(frame.appendChild(element("span", "pl-layer")), image);
    const count =
      image.marks.length > 0 && element("span", "pl-number", {}, `${image.marks.length}`);
    const mark = textButton(t.mark, () => startMarking(image), "", "mark");
    Object.assign(mark, { ariaLabel: t.markImage(name), title: name });
    const remove = iconButton("close", t.removeNamed(name), () => {
      onRemove(image);
      absorbSecondClick();
    });
    return element("li", "", {}, element("div", "pl-strip-image", {}, frame, mark, count), remove);
  }

  /** Mark an image, after the server has rendered it if need be. @param {DraftImage} image */
  async function startMarking(image) {
    absorbSecondClick();
    if (!pictureOf(image)) {
      if (!image.data || !convert) return report(t.unreadable(image.label));
      try {
        ownPictures.set(image, { ...(await convert(image.data)), title: image.label });
      } catch (error) {
        return report(words.cannotMark(image.label, Object(error).message));
      }
      draw();
    }
    const images = draft.content.images.filter(pictureOf);
    const pictures = images.flatMap((one) => pictureOf(one) ?? []);
    if (images.includes(image)) onMark(pictures, images, images.indexOf(image));
  }

  return { node, draw };
}
