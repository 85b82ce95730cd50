/** An image in a page: loading it, its thumbnail, and what stands in for one that fails. */

import { element, fill, icon } from "./dom.js";
import { host } from "./host.js";

/** @import { Strings } from "./strings.js" */

/**
 * @typedef {object} Picture
 * @property {string} url The full image. Its thumbnail is at `?size=thumb`.
 * @property {string} title
 * @property {string} [description]
 * @property {number} [width] Of the upright, full-size image, if known before it loads.
 * @property {number} [height]
 */

/** @typedef {{width: number, height: number}} Size */

/** An image this many times taller than wide is read from the top, by scrolling. */
const LONG_PAGE = 2.5;
/** An image with no longer side is an icon, and is enlarged with sharp pixels. */
const ICON_PIXELS = 128;
const [FIRST_RETRY_MS, SLOWEST_RETRY_MS] = [1000, 8000];

/** @param {Size} size */
export function isLongPage({ width, height }) {
  return height > LONG_PAGE * width && height > ICON_PIXELS;
}

/** @param {Size} size */
export function isIcon({ width, height }) {
  return Math.max(width, height) <= ICON_PIXELS;
}

/** @param {Picture} picture @returns {Size | undefined} */
export function knownSize({ width, height }) {
  return width && height ? { width, height } : undefined;
}

/** @param {HTMLImageElement} image @returns {Size} */
export function naturalSize(image) {
  return { width: image.naturalWidth, height: image.naturalHeight };
}

/**
 * Resolves once `image` holds the picture, and rejects if it cannot be loaded.
 * @param {HTMLImageElement} image
 * @param {Picture} picture
 * @param {"thumb" | "full"} size
 */
export async function load(image, { url }, size) {
  const link = size === "thumb" ? `${url}?size=thumb` : url;
  const source = host.imageSource ? await host.imageSource(url, size) : link;
  await new Promise((onload, onerror) => Object.assign(image, { onload, onerror, src: source }));
}

/**
 * As `load`, but after a failure it puts a notice into `place`, and tries again for as long as that
 * notice is in view: the server may only be restarting.
 * @param {HTMLImageElement} image
 * @param {Picture} picture
 * @param {"thumb" | "full"} size
 * @param {(notice: HTMLElement) => void} place
 * @param {Strings} t
 */
export async function loadWithRetries(image, picture, size, place, t) {
  const words = element("span", "", {}, t.imageFailed);
  const notice = element("span", "pl-failed", {}, icon("broken"), words);
  for (let delay = FIRST_RETRY_MS; ; delay = Math.min(2 * delay, SLOWEST_RETRY_MS)) {
    try {
      await load(image, picture, size);
      return notice.remove();
    } catch {
      place(notice);
      image.loading = "eager"; // it is out of the page now, where a lazy image never loads
      host.explainFailure(picture.url).then(
        (cause) => fill(words, cause ?? t.imageFailed),
        () => {},
      );
      await new Promise((resolve) => setTimeout(resolve, delay));
      await inView(notice);
    }
  }
}

/** @param {Element} node @returns {Promise<void>} */
function inView(node) {
  return new Promise((resolve) => {
    new IntersectionObserver((changes, observer) => {
      if (!changes.some((change) => change.isIntersecting)) return;
      observer.disconnect();
      resolve();
    }).observe(node);
  });
}

/**
 * @param {Picture} picture
 * @param {Strings} t
 * @param {string} alt Empty where the words beside the image already name it.
 */
export function thumbnail(picture, t, alt = "") {
  const image = element("img", "", { alt, loading: "lazy", draggable: false });
  const frame = element("span", "pl-frame", {}, image);
  loadWithRetries(image, picture, "thumb", (notice) => image.replaceWith(notice), t).then(() => {
    frame.prepend(image);
    image.classList.add("pl-loaded");
  });
  return frame;
}
