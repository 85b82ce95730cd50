/** This script draws a show's page. Whoever has its link can look, and its owner can also mark. */

import { element, textButton } from "../common/dom.js";
import { createGallery } from "./gallery.js";
import { display, pageData, storageKey, t } from "../common/page.js";
import { openViewer } from "./viewer.js";

/** @type {{id: string, url: string, caption: string, width: number, height: number}[]} */
const images = pageData();
const pictures = images.map(({ caption, ...image }) => ({ ...image, title: caption }));
const isSingle = images.length === 1;
const count = t.images(images.length);

/** @param {{node: HTMLElement, open: import("./gallery.js").Open}} [composer] */
function draw(composer) {
  const open = composer?.open;
  const compare = () =>
    open ? open(0, "compare") : openViewer(pictures, 0, t, { mode: "compare" });
  display(
    (isSingle && images[0].caption) || count,
    element(
      "header",
      "gallery-heading",
      {},
      element("h1", "pl-title", {}, count),
      !isSingle && textButton(t.compare, compare, "pl-small", "compare"),
    ),
    createGallery(pictures, t, { isLarge: isSingle, open }),
    composer?.node,
  );
}

/**
 * Return whether this browser has signed in. A frame never counts, since the page around it could
 * trick the person into clicking.
 */
function mayBeSignedIn() {
  try {
    return window === top && storageKey("secret") in localStorage;
  } catch {
    return false; // Storage is forbidden here.
  }
}

draw();
if (mayBeSignedIn()) {
  const { createOwnerComposer } = await import("../inbox/gallery.js");
  const composer = await createOwnerComposer(pictures);
  if (composer) draw(composer);
}
