/** An image in a page: its thumbnail, and what stands in for one that fails. */

import { element, icon } from "./dom.js";

/**
 * @typedef {object} Picture
 * @property {string} url The full image. Its thumbnail is at `?size=thumb`.
 * @property {string} title
 * @property {string} [description]
 */

/** @param {Picture} picture */
export function thumbnailUrl(picture) {
  return `${picture.url}?size=thumb`;
}

/** @param {import("./strings.js").Strings} t */
export function failure(t) {
  return element("span", "pl-failed", {}, icon("broken"), t.imageFailed);
}

/**
 * @param {Picture} picture
 * @param {import("./strings.js").Strings} t
 * @param {string} alt Empty where the words beside the image already name it.
 */
export function thumbnail(picture, t, alt = "") {
  const image = element("img", "", { alt, loading: "lazy", draggable: false });
  image.onload = () => image.classList.add("pl-loaded");
  image.onerror = () => image.replaceWith(failure(t));
  image.src = thumbnailUrl(picture);
  return element("span", "pl-frame", {}, image);
}
