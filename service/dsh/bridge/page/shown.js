/** Images in messages: pointed at this page's own base, captioned, and opened in our viewer. */

import { openViewer } from "../../../web/static/viewer.js";
import { imageUrl } from "./base.js";

const SHOWN = /\/dsh-plugin-image-tools\/(show\/([\w-]+)\/\d+)$/;
const CANDIDATES = 'img[src*="/dsh-plugin-image-tools/show/"]:not(.pl-host *, .pl-viewer *)';

/**
 * dsh's React owns these elements, so only their attributes are changed. Returns the undoing.
 * @param {() => import("../../../web/static/strings.js").Strings} strings
 */
export function enhanceShownImages(strings) {
  // This runs before a request to the old address can fail.
  const observer = new MutationObserver((changes) => {
    for (const { target, addedNodes, type } of changes) {
      for (const node of type === "attributes" ? [target] : addedNodes)
        shownIn(node).forEach(adopt);
    }
  });
  observer.observe(document.body, { subtree: true, childList: true, attributeFilter: ["src"] });
  shownIn(document.body).forEach(adopt);

  const listening = new AbortController();
  const early = { capture: true, signal: listening.signal };
  for (const type of ["error", "load"]) {
    document.addEventListener(
      type,
      (event) => {
        const [image] = event.target instanceof HTMLImageElement ? shownIn(event.target) : [];
        const frame = image && frameOf(image);
        if (!frame) return;
        event.stopPropagation(); // or dsh would drop the image for good
        if (type === "load") delete frame.dataset.plFailed;
        else frame.dataset.plFailed = strings().imageFailed;
      },
      early,
    );
  }
  document.addEventListener(
    "click",
    (event) => {
      const frame =
        event.target instanceof Element && event.target.closest("button[data-pl-caption]");
      const [image] = frame ? shownIn(frame) : [];
      if (!image) return;
      event.stopPropagation();
      if (frameOf(image)?.dataset.plFailed)
        image.setAttribute("src", image.src); // tries again
      else enlarge(image, strings());
    },
    early,
  );

  return () => {
    observer.disconnect();
    listening.abort();
  };
}

/** @param {Node} node */
function shownIn(node) {
  if (!(node instanceof Element)) return [];
  const found = node.matches(CANDIDATES) ? [node] : [...node.querySelectorAll(CANDIDATES)];
  return found
    .filter((image) => image instanceof HTMLImageElement)
    .filter(({ src }) => SHOWN.test(src));
}

/** The button that dsh puts around an image, unless the image is inside a link. */
function frameOf(/** @type {HTMLImageElement} */ image) {
  return image.parentElement instanceof HTMLButtonElement ? image.parentElement : null;
}

/** @param {HTMLImageElement} image */
function adopt(image) {
  const here = imageUrl(SHOWN.exec(image.src)?.[1] ?? "");
  if (image.src !== here) image.src = here;
  image.dataset.plShown = "";
  frameOf(image)?.setAttribute("data-pl-caption", image.alt);
}

/** @param {HTMLImageElement} image @param {import("../../../web/static/strings.js").Strings} t */
function enlarge(image, t) {
  const showOf = (/** @type {HTMLImageElement} */ { src }) => SHOWN.exec(src)?.[2];
  const siblings = shownIn(document.body).filter((other) => showOf(other) === showOf(image));
  const pictures = siblings.map(({ src, alt }) => ({ url: src, title: alt }));
  openViewer(pictures, siblings.indexOf(image), t);
}
