/** This module puts thumbnails into frames, and lays the frames out in a grid. */

import { element } from "./dom.js";
import { loadWithRetries } from "./loading.js";
import { clamp, isIcon, isLongPage, knownSize, naturalSize } from "./sizes.js";

/** @import { Size } from "./sizes.js" */
/** @import { Strings } from "./strings.js" */

/**
 * @typedef {object} Picture
 * @property {string} url The address of the full image. Its thumbnail is at `?size=thumb`.
 * @property {string} title
 * @property {string} [description]
 * @property {number} [width] The width of the upright, full-size image, if it is known early.
 * @property {number} [height]
 */

/** A frame's aspect ratio follows its pictures, within these bounds. */
const [TALLEST_FRAME, WIDEST_FRAME] = [0.75, 1.8];
const [CARD_ICON_PIXELS, LARGE_ICON_PIXELS] = [128, 384];

/** Tell the style sheet how to fit an image into its frame. @param {HTMLElement} frame @param {Size} size */
export function fitFrame(frame, size) {
  const room = frame.matches(".pl-large") ? LARGE_ICON_PIXELS : CARD_ICON_PIXELS;
  const scale = isIcon(size) ? Math.floor(room / Math.max(size.width, size.height)) : 1;
  frame.style.setProperty("--pl-ratio", `${size.width / size.height}`);
  frame.style.setProperty("--pl-width", `${size.width * scale}px`);
  frame.classList.toggle("pl-long", isLongPage(size));
  frame.classList.toggle("pl-crisp", scale > 1);
}

/**
 * @param {Picture} picture
 * @param {Strings} t
 * @param {string} alt
 * @param {string} className
 * @param {"thumb" | "full"} size
 */
function createFrame(picture, t, alt, className, size) {
  const image = element("img", "", { alt, loading: "lazy", draggable: false });
  const frame = element("span", className, {}, image);
  const known = knownSize(picture);
  if (known) fitFrame(frame, known);
  loadWithRetries(image, picture, size, (notice) => image.replaceWith(notice), t).then(() => {
    frame.prepend(image);
    image.classList.add("pl-loaded");
    if (known) return;
    fitFrame(frame, naturalSize(image));
    if (size === "full") Object.assign(picture, naturalSize(image));
  });
  return frame;
}

/**
 * Create a frame that shows the picture's thumbnail.
 * @param {Picture} picture
 * @param {Strings} t
 * @param {string} alt Leave it empty where the text beside the image already names it.
 */
export function thumbnail(picture, t, alt = "") {
  return createFrame(picture, t, alt, "pl-frame", "thumb");
}

/**
 * Create a frame that shows the full image, in the image's own shape.
 * @param {Picture} picture Its width and height are filled in, if they are missing.
 * @param {Strings} t
 */
export function largePicture(picture, t, alt = "") {
  return createFrame(picture, t, alt, "pl-frame pl-large", "full");
}

/**
 * Lay cards out in a grid. All frames take the median aspect ratio, which wastes the least room.
 * @param {Picture[]} pictures
 * @param {HTMLElement[]} cards
 */
export function createGrid(pictures, cards) {
  const grid = element("div", "pl-grid", {}, ...cards);
  const ratios = pictures.map(({ width = 1, height = 1 }) => width / height).sort((a, b) => a - b);
  const middle = ratios[Math.floor(ratios.length / 2)] ?? 1;
  grid.style.setProperty("--pl-shape", `${clamp(middle, TALLEST_FRAME, WIDEST_FRAME)}`);
  return grid;
}
