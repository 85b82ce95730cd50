/**
 * This module reads images' sizes, and recognises icons and long pages, which are drawn specially.
 */

import { limits } from "../limits.js";

/** @typedef {{width: number, height: number}} Size */

/** An image with no side longer than this is an icon, and is enlarged with sharp pixels. */
const ICON_PIXELS = 128;

/** Return whether an image is so tall that a person reads it by scrolling. @param {Size} size */
export function isLongPage({ width, height }) {
  return height > limits.longPageRatio * width && height > ICON_PIXELS;
}

/** @param {Size} size */
export function isIcon({ width, height }) {
  return Math.max(width, height) <= ICON_PIXELS;
}

/** @param {Partial<Size>} picture @returns {Size | undefined} */
export function knownSize({ width, height }) {
  return width && height ? { width, height } : undefined;
}

/** @param {HTMLImageElement} image @returns {Size} */
export function naturalSize(image) {
  return { width: image.naturalWidth, height: image.naturalHeight };
}

/** @param {number} value @param {number} least @param {number} most */
export function clamp(value, least, most) {
  return Math.max(least, Math.min(most, value));
}
