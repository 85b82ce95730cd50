import { element } from "./dom.js";
import { createGallery } from "./gallery.js";
import { display, pageData, t } from "./page.js";

/** @type {{url: string, caption: string}[]} */
const images = pageData();
const pictures = images.map(({ url, caption }) => ({ url, title: caption }));
const count = t.images(images.length);

display(
  (images.length === 1 && images[0].caption) || count,
  element("h1", "pl-title", {}, count),
  createGallery(pictures, t),
);
