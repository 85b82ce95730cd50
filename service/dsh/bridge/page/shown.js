/** This module gives images in dsh's messages a current address, a caption and our viewer. */

import { isLongPage } from "../../../web/static/common/sizes.js";
import { openViewer } from "../../../web/static/viewer/viewer.js";
import { askHost, imageUrl } from "./base.js";
import { currentFault, explainFailure } from "./status.js";

/** @import { Strings } from "./strings.js" */
/** @typedef {{caption: string, width: number, height: number}} Facts */

const SHOWN = /\/dsh-plugin-image-tools\/(show\/([\w-]+)\/(\d+))$/;
const HEIGHT_CAP = 360; // This must match the `max-height` in dsh.css.
const FIRST_RETRY_MS = 1000;
const CANDIDATES = 'img[src*="/dsh-plugin-image-tools/show/"]:not(.pl-host *, .pl-viewer *)';

/**
 * Images' facts are keyed by show, and then by index.
 * @type {Map<string, Promise<Record<string, Facts> | undefined>>}
 */
const shows = new Map();
/** @type {WeakMap<HTMLImageElement, Facts>} */
const factsOf = new WeakMap();
/** @type {WeakMap<HTMLImageElement, number>} */
const retryDelays = new WeakMap();

/**
 * Watch the page for shown images, and return a function that stops watching. dsh's React owns
 * these elements, so only their attributes are changed.
 * @param {() => Strings} strings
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
        event.stopPropagation(); // If dsh saw an error, it would drop the image for good.
        if (type === "error") return void markFailed(image, frame, strings());
        delete frame.dataset.plFailed;
        caption(image);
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
      if (frameOf(image)?.dataset.plFailed) retry(image);
      else enlarge(image, strings());
    },
    early,
  );
  const unsubscribe = currentFault.subscribe(() => {
    if (currentFault.getSnapshot()) return;
    for (const frame of document.querySelectorAll("[data-pl-failed]"))
      shownIn(frame).forEach(retry);
  });

  return () => {
    unsubscribe();
    observer.disconnect();
    listening.abort();
  };
}

/** Return the shown images at or below a node. @param {Node} node */
function shownIn(node) {
  if (!(node instanceof Element)) return [];
  const found = node.matches(CANDIDATES) ? [node] : [...node.querySelectorAll(CANDIDATES)];
  return found
    .filter((image) => image instanceof HTMLImageElement)
    .filter(({ src }) => SHOWN.test(src));
}

/** Return the button that dsh puts around an image, or null if the image is inside a link. */
function frameOf(/** @type {HTMLImageElement} */ image) {
  return image.parentElement instanceof HTMLButtonElement ? image.parentElement : null;
}

/**
 * Point an image at this page's address, and mark it for dsh.css.
 * @param {HTMLImageElement} image
 */
function adopt(image) {
  const here = imageUrl(SHOWN.exec(image.src)?.[1] ?? "");
  if (image.src !== here) image.src = here;
  image.dataset.plShown = "";
  frameOf(image)?.setAttribute("data-pl-caption", frameOf(image)?.dataset.plCaption ?? "");
  caption(image);
}

/**
 * Set an image's caption from the show itself, since markdown drops characters from alt text.
 * @param {HTMLImageElement} image
 */
async function caption(image) {
  const [, , id, index] = SHOWN.exec(image.src) ?? [];
  if (!shows.has(id))
    shows.set(
      id,
      askHost(`show/${id}`).catch(() => void shows.delete(id)),
    );
  const facts = (await shows.get(id))?.[index];
  if (facts) {
    factsOf.set(image, facts);
    image.toggleAttribute("data-pl-long", isLongPage(facts) && facts.height > HEIGHT_CAP);
    image.style.setProperty("--pl-own-width", `${facts.width}px`);
  }
  const frame = frameOf(image);
  frame?.setAttribute("data-pl-caption", facts?.caption ?? image.alt);
  if (!facts?.caption) return;
  frame?.setAttribute("aria-label", frame.ariaLabel?.replace(image.alt, () => facts.caption) ?? "");
  image.alt = facts.caption;
}

/** @param {HTMLImageElement} image @param {HTMLElement} frame @param {Strings} t */
async function markFailed(image, frame, t) {
  frame.dataset.plFailed ??= t.imageFailed;
  const cause = await explainFailure(image.src, t);
  if (!frame.dataset.plFailed) return;
  frame.dataset.plFailed = cause ?? t.imageFailed;
  if (cause) return;
  // The plugin may only have had too many requests in flight.
  const delay = retryDelays.get(image) ?? FIRST_RETRY_MS;
  retryDelays.set(image, 2 * delay);
  setTimeout(() => image.isConnected && frame.dataset.plFailed && retry(image), delay);
}

/** @param {HTMLImageElement} image */
function retry(image) {
  image.setAttribute("src", image.src);
}

/** @param {HTMLImageElement} image @param {Strings} t */
function enlarge(image, t) {
  const showOf = (/** @type {HTMLImageElement} */ { src }) => SHOWN.exec(src)?.[2];
  const siblings = shownIn(document.body).filter((other) => showOf(other) === showOf(image));
  const pictures = siblings.map((sibling) => {
    const { caption = sibling.alt, ...size } = factsOf.get(sibling) ?? {};
    return { url: sibling.src, title: caption, ...size };
  });
  openViewer(pictures, siblings.indexOf(image), t);
}
