/** These functions compute the regions of marks, which are in whole pixels and lie on the image. */

import { clamp } from "../common/sizes.js";

/** @import { Region } from "../picker/answer.js" */
/** @import { Point } from "./gestures.js" */
/** @import { Size } from "../common/sizes.js" */

/**
 * Convert a point from the viewport to the image's pixels. The result may lie outside the image.
 * @param {Point} point
 * @param {Element} drawn An element that covers the image exactly.
 * @param {Size} size
 */
export function toImage({ x, y }, drawn, size) {
  const { left, top, width, height } = drawn.getBoundingClientRect();
  return { x: ((x - left) * size.width) / width, y: ((y - top) * size.height) / height };
}

/** Return the pixel under a point. @param {Point} point @param {Size} size @returns {Region} */
export function pointAt({ x, y }, size) {
  return movedBy({ x: Math.floor(x), y: Math.floor(y), width: 0, height: 0 }, 0, 0, size);
}

/** @param {Point} a @param {Point} b @param {Size} size @returns {Region} */
export function boxBetween(a, b, size) {
  /** @param {number} one @param {number} other @param {number} length */
  const span = (one, other, length) => {
    const start = clamp(Math.round(Math.min(one, other)), 0, length - 1);
    return [start, clamp(Math.round(Math.max(one, other)), start + 1, length) - start];
  };
  const [[x, width], [y, height]] = [span(a.x, b.x, size.width), span(a.y, b.y, size.height)];
  return { x, y, width, height };
}

/**
 * Return whether the box between two points overlaps the image.
 * @param {Point} a @param {Point} b @param {Size} size
 */
export function touchesImage(a, b, { width, height }) {
  const [right, bottom] = [Math.max(a.x, b.x), Math.max(a.y, b.y)];
  return right >= 0 && bottom >= 0 && Math.min(a.x, b.x) <= width && Math.min(a.y, b.y) <= height;
}

/** @param {Region} region @param {number} across @param {number} down @param {Size} size */
export function movedBy({ x, y, width, height }, across, down, size) {
  return {
    x: clamp(Math.round(x + across), 0, size.width - (width || 1)),
    y: clamp(Math.round(y + down), 0, size.height - (height || 1)),
    width,
    height,
  };
}

/**
 * Return a box that is resized at its bottom right corner. A point is returned unchanged.
 * @param {Region} region @param {number} across @param {number} down @param {Size} size
 */
export function grownBy({ x, y, width, height }, across, down, size) {
  if (width === 0) return { x, y, width, height };
  const corner = { x: x + Math.max(1, width + across), y: y + Math.max(1, height + down) };
  return boxBetween({ x, y }, corner, size);
}

/** Return the top left, top right, bottom left and bottom right corners. @param {Region} region */
export function cornersOf({ x, y, width, height }) {
  return [y, y + height].flatMap((down) =>
    [x, x + width].map((across) => ({ x: across, y: down })),
  );
}
