/** This module draws a grid of thumbnails that open in the viewer. */

import { element, textButton } from "../common/dom.js";
import { shortened } from "../common/labels.js";
import { createGrid, largePicture, thumbnail } from "../common/pictures.js";
import { openViewer } from "./viewer.js";

/** @typedef {(index: number, mode: import("./viewer.js").Mode) => void} Open */

/**
 * @param {import("../common/pictures.js").Picture[]} pictures
 * @param {import("../common/strings.js").Strings} t
 * @param {object} [options]
 * @param {boolean} [options.isLarge] Whether to show full images, which suits a single picture.
 * @param {Open} [options.open] Opens a viewer that can mark. If given, each picture has a Mark
 *   button.
 */
export function createGallery(pictures, t, { isLarge = false, open } = {}) {
  const titles = pictures.map(({ title }) => title);
  const figures = pictures.map((picture, index) => {
    const { title } = picture;
    const name = title || t.image(index + 1);
    const onclick = () => (open ? open(index, "look") : openViewer(pictures, index, t));
    const mark = open && textButton(t.mark, () => open(index, "mark"), "pl-small", "mark");
    if (mark) mark.ariaLabel = t.markImage(name);
    return element(
      "figure",
      "pl-figure",
      {},
      element(
        "button",
        "",
        { type: "button", ariaLabel: t.enlarge(name), onclick },
        (isLarge ? largePicture : thumbnail)(picture, t, name),
      ),
      title && element("figcaption", "", { title }, ...shortened(title, titles, isLarge ? 8 : 2)),
      mark,
    );
  });
  return createGrid(pictures, figures);
}
