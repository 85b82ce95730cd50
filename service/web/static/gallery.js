/** Thumbnails that open in the viewer. */

import { element } from "./dom.js";
import { openViewer } from "./viewer.js";
import { thumbnail } from "./pictures.js";

/**
 * @param {import("./pictures.js").Picture[]} pictures
 * @param {import("./strings.js").Strings} t
 */
export function createGallery(pictures, t) {
  const figures = pictures.map((picture, index) => {
    const name = picture.title || t.image(index + 1);
    const onclick = () => openViewer(pictures, index, t);
    return element(
      "figure",
      "pl-figure",
      {},
      element(
        "button",
        "",
        { type: "button", ariaLabel: t.enlarge(name), onclick },
        thumbnail(picture, t, name),
      ),
      picture.title && element("figcaption", "", {}, picture.title),
    );
  });
  return element("div", "pl-grid", {}, ...figures);
}
