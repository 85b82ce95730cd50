/**
 * This module draws numbered marks over an image, lists their comments, and drags out new boxes.
 */

import { element, fill } from "../common/dom.js";
import { boxBetween, toImage, touchesImage } from "./regions.js";

/** @import { Mark, Region } from "../picker/answer.js" */
/** @import { Drag, Point } from "./gestures.js" */
/** @import { Size } from "../common/sizes.js" */

/** @param {HTMLElement} node @param {Region} region @param {Size} size */
export function placeMark(node, { x, y, width, height }, size) {
  const inset = width ? 0 : 0.5; // A point lies in the middle of its pixel.
  const shares = {
    x: (x + inset) / size.width,
    y: (y + inset) / size.height,
    w: width / size.width,
    h: height / size.height,
  };
  for (const [name, share] of Object.entries(shares)) {
    node.style.setProperty(`--pl-${name}`, `${100 * share}%`);
  }
  // A small box lies above a large one, where it can be reached.
  node.style.setProperty(
    "--pl-order",
    `${Math.round(1000 * (1 - Math.sqrt(shares.w * shares.h)))}`,
  );
  node.classList.toggle("pl-point", width === 0);
}

/** @param {Region} region @param {number} index @param {Size} size */
function createMark(region, index, size) {
  const number = element("span", "pl-number", {}, `${index + 1}`);
  const node = element(
    "span",
    "pl-region",
    { ariaHidden: "true" },
    element("span", "pl-box"),
    number,
  );
  placeMark(node, region, size);
  return node;
}

/**
 * Draw marks that cannot be edited.
 * @param {HTMLElement} layer An element that covers the image exactly.
 * @param {{marks: Mark[], size?: Size}} feedback
 */
export function drawMarks(layer, { marks, size }) {
  fill(layer, ...marks.map((mark, index) => size && createMark(mark, index, size)));
}

/**
 * Start a drag that draws a box.
 * @param {HTMLElement} layer
 * @param {Point} from
 * @param {number} index
 * @param {Size} size
 * @param {(region: Region) => void} onDrawn
 * @returns {Drag}
 */
export function startBox(layer, from, index, size, onDrawn) {
  const start = toImage(from, layer, size);
  let end = start;
  const node = layer.appendChild(createMark(boxBetween(start, end, size), index, size));
  return {
    move(to) {
      end = toImage(to, layer, size);
      node.hidden = !touchesImage(start, end, size);
      placeMark(node, boxBetween(start, end, size), size);
    },
    end() {
      node.remove();
      if (!node.hidden) onDrawn(boxBetween(start, end, size));
    },
    cancel: () => node.remove(),
  };
}

/** @param {Mark[]} marks @param {import("../common/strings.js").Strings} t */
export function createComments(marks, t) {
  const items = marks.map(({ comment }, index) =>
    element(
      "li",
      "",
      {},
      element("span", "pl-number", {}, `${index + 1}`),
      element("span", comment ? "" : "pl-hint", {}, comment || t.noComment),
    ),
  );
  return element("ol", "pl-comments", {}, ...items);
}
