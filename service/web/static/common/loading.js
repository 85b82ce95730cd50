/** This module loads images, and shows a notice in place of one that fails. */

import { element, fill, icon } from "./dom.js";
import { host } from "./host.js";

/** @import { Picture } from "./pictures.js" */
/** @import { Strings } from "./strings.js" */

const [FIRST_RETRY_MS, SLOWEST_RETRY_MS] = [1000, 8000];

/**
 * Load the picture into `image`. The promise rejects if it cannot be loaded.
 * @param {HTMLImageElement} image
 * @param {Picture} picture
 * @param {"thumb" | "full"} size
 */
export async function load(image, { url }, size) {
  const link = size === "thumb" && !url.startsWith("data:") ? `${url}?size=thumb` : url;
  const source = host.imageSource ? await host.imageSource(url, size) : link;
  await new Promise((onload, onerror) => Object.assign(image, { onload, onerror, src: source }));
}

/**
 * Load the picture into `image`. After a failure, pass a notice to `place`, and keep trying while
 * that notice is in view, since the server may only be restarting.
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
      image.loading = "eager"; // The image is out of the page now, where a lazy one never loads.
      host.explainFailure(picture.url).then(
        (cause) => fill(words, cause ?? t.imageFailed),
        () => {},
      );
      await new Promise((resolve) => setTimeout(resolve, delay));
      await inView(notice);
    }
  }
}

/** Wait until a node is in view. @param {Element} node @returns {Promise<void>} */
function inView(node) {
  return new Promise((resolve) => {
    new IntersectionObserver((changes, observer) => {
      if (!changes.some((change) => change.isIntersecting)) return;
      observer.disconnect();
      resolve();
    }).observe(node);
  });
}
