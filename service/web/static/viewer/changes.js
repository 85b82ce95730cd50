/** This module finds the pixels and the regions in which two images differ. */

import { element } from "../common/dom.js";
import { clamp, naturalSize } from "../common/sizes.js";

/** @import { Region } from "../picker/answer.js" */

/**
 * Images are compared at one width, from their top edges. Lengths are multiples of that width.
 * @typedef {object} Changes
 * @property {Region[]} regions The changed regions, from the top down.
 * @property {{canvas: HTMLCanvasElement, region: Region}[]} highlights The changed pixels.
 * @property {boolean} isIdentical Whether no pixel differs. Images with no regions may differ
 *   faintly.
 */

/**
 * These arrays say how two images differ in each cell, which is a square of `CELL` pixels. Their
 * values run from 0 to 255.
 * @typedef {object} Measures
 * @property {number} width
 * @property {number} height
 * @property {number} columns
 * @property {Uint8Array} pixels For each pixel, the largest difference in a colour channel.
 * @property {Uint8Array} peaks The largest difference in brightness of a pixel.
 * @property {Uint8Array} ripples By how much one pixel got lighter while another got darker.
 * @property {Uint8Array} shifts The largest difference in a channel's mean.
 * @property {Uint8Array} contrasts The range of brightness in the first image.
 */

const CELL = 8;
/** Phones refuse a large canvas, so images are read and highlighted in strips of this height. */
const STRIP = 512;
/** Larger images are compared at a reduced size. */
const [MAX_WIDTH, MAX_PIXELS] = [4096, 32e6];
const MAX_REGIONS = 99;
/** Transparency is compared on a colour that an image is unlikely to have. */
const BACKDROP = "#7d8a83";
const HIGHLIGHT = [255, 0, 220, 255];
/** Rounding, and browsers' guards against fingerprinting, change a channel by up to this much. */
const ROUNDING = 2;
/** A cell with more contrast than this has detail, which is where compression leaves its noise. */
const DETAIL = 24;
/** The difference in brightness that counts as noise is estimated within these bounds. */
const [LEAST_NOISE, MOST_NOISE] = [16, 96];
/** Compression may shift the mean colour of one cell, or of a cell and its neighbours, this far. */
const [CELL_SHIFT, AREA_SHIFT] = [40, 8];

/**
 * @param {HTMLImageElement[]} images The two images, which must have loaded.
 * @param {AbortSignal} signal
 * @returns {Promise<Changes>}
 */
export async function findChanges(images, signal) {
  const sizes = images.map(naturalSize);
  const ratios = sizes.map((size) => size.height / size.width);
  const [shorter, longer] = [Math.min(...ratios), Math.max(...ratios)];
  const largest = Math.floor(Math.min(MAX_WIDTH, Math.sqrt(MAX_PIXELS / shorter)));
  const width = Math.min(largest, ...sizes.map((size) => size.width));
  const measures = await measure(images, width, Math.round(width * shorter) || 1, signal);
  const cells = changedCells(measures);
  const regions = group(cells, measures);
  const surplus = Math.round(width * longer) - measures.height;
  const isWhole = sizes.every((size) => size.width === width);
  // Scaling rounds the height, which can leave a surplus of one pixel.
  if (surplus > (isWhole ? 0 : 1))
    regions.push({ x: 0, y: shorter, width: 1, height: longer - shorter });
  return {
    regions,
    highlights: highlight(cells, measures),
    isIdentical: isWhole && !regions.length && !measures.pixels.some(Boolean),
  };
}

/** @param {number} width @param {number} height */
function createContext(width, height) {
  const canvas = element("canvas", "", { width, height });
  const context = canvas.getContext("2d", { willReadFrequently: true });
  if (!context) throw new Error("the browser has no memory left for a canvas");
  return context;
}

/**
 * @param {HTMLImageElement[]} images
 * @param {number} width
 * @param {number} height
 * @param {AbortSignal} signal
 */
async function measure(images, width, height, signal) {
  const columns = Math.ceil(width / CELL);
  const [peaks, ripples, shifts, contrasts] = [0, 1, 2, 3].map(
    () => new Uint8Array(columns * Math.ceil(height / CELL)),
  );
  const pixels = new Uint8Array(width * height);
  const measures = { width, height, columns, pixels, peaks, ripples, shifts, contrasts };
  const context = createContext(width, STRIP);
  Object.assign(context, { fillStyle: BACKDROP, imageSmoothingQuality: "high" });
  for (let top = 0; top < height; top += STRIP) {
    await new Promise((resolve) => setTimeout(resolve)); // This pause keeps the page responsive.
    signal.throwIfAborted();
    const [a, b] = images.map((image) => {
      context.fillRect(0, 0, width, STRIP);
      const scaled = Math.round((image.naturalHeight * width) / image.naturalWidth) || 1;
      context.drawImage(image, 0, -top, width, scaled);
      return context.getImageData(0, 0, width, STRIP).data;
    });
    for (let y = top; y < Math.min(height, top + STRIP); y += CELL) {
      for (let x = 0; x < width; x += CELL) measureCell(a, b, x, y, measures);
    }
  }
  return measures;
}

/**
 * Measure one cell, and write the results into `measures`.
 * @param {Uint8ClampedArray} a The strip of the first image that holds the cell.
 * @param {Uint8ClampedArray} b The same strip of the second image.
 * @param {number} left
 * @param {number} top
 * @param {Measures} measures
 */
function measureCell(a, b, left, top, measures) {
  const { width, height, columns, pixels, peaks, ripples, shifts, contrasts } = measures;
  const right = Math.min(width, left + CELL);
  const bottom = Math.min(height, top + CELL);
  let [reds, greens, blues] = [0, 0, 0];
  let [darker, lighter, darkest, lightest] = [0, 0, 255, 0];
  for (let y = top; y < bottom; y++) {
    for (let x = left, at = 4 * ((y % STRIP) * width + left); x < right; x++, at += 4) {
      const level = brightness(a[at], a[at + 1], a[at + 2]);
      darkest = Math.min(darkest, level);
      lightest = Math.max(lightest, level);
      const red = a[at] - b[at];
      const green = a[at + 1] - b[at + 1];
      const blue = a[at + 2] - b[at + 2];
      if (!(red | green | blue)) continue;
      pixels[y * width + x] = Math.max(Math.abs(red), Math.abs(green), Math.abs(blue));
      darker = Math.max(darker, brightness(red, green, blue));
      lighter = Math.max(lighter, brightness(-red, -green, -blue));
      reds += red;
      greens += green;
      blues += blue;
    }
  }
  const cell = (top / CELL) * columns + left / CELL;
  peaks[cell] = Math.max(darker, lighter);
  ripples[cell] = Math.min(darker, lighter);
  shifts[cell] = Math.max(Math.abs(reds), Math.abs(greens), Math.abs(blues)) / CELL ** 2;
  contrasts[cell] = lightest - darkest;
}

/**
 * Return a colour's brightness, which JPEG preserves better than its hue.
 * @param {number} red @param {number} green @param {number} blue
 */
function brightness(red, green, blue) {
  return (77 * red + 150 * green + 29 * blue) >> 8;
}

/**
 * Return the indexes of the cells that changed. Compression and scaling disturb nearly every cell
 * that has detail, and unlike a new colour they do so in both directions. If there is such noise, a
 * change must stand out from it. Otherwise the slightest change counts.
 * @param {Measures} measures
 */
function changedCells({ columns, peaks, ripples, shifts, contrasts }) {
  const detailed = peaks.filter((_, cell) => contrasts[cell] > DETAIL).sort();
  const percentile = (/** @type {number} */ share) => detailed[Math.floor(share * detailed.length)];
  const rippled = ripples.filter((ripple, cell) => ripple && contrasts[cell] > DETAIL);
  const isNoisy = percentile(0.2) > 0 && rippled.length > detailed.length / 3;
  const noise = isNoisy ? clamp(2.5 * percentile(0.9), LEAST_NOISE, MOST_NOISE) : ROUNDING;
  const area = [0, -1, 1, -columns, columns];
  /** @type {number[]} */
  const cells = [];
  peaks.forEach((peak, cell) => {
    const isShifted =
      shifts[cell] > (isNoisy ? CELL_SHIFT : ROUNDING) ||
      area.every((step) => shifts[cell + step] > AREA_SHIFT);
    if (peak > noise || isShifted) cells.push(cell);
  });
  return cells;
}

/**
 * Join cells in neighbouring blocks into regions. If there are too many, retry with larger blocks.
 * @param {number[]} cells
 * @param {Measures} measures
 * @param {number} block The side of a block, in cells.
 * @returns {Region[]}
 */
function group(cells, measures, block = 2) {
  const { width, height, columns } = measures;
  // The padding keeps the end of one row from touching the start of the next.
  const stride = columns + 2;
  /** @type {Map<number, number[]>} */
  const blocks = new Map();
  for (const cell of cells) {
    const key = Math.floor(cell / columns / block) * stride + Math.floor((cell % columns) / block);
    if (!blocks.get(key)?.push(cell)) blocks.set(key, [cell]);
  }
  const neighbours = [-stride, 0, stride].flatMap((down) => [down - 1, down, down + 1]);
  const regions = [];
  for (const first of blocks.keys()) {
    let [left, top, right, bottom] = [width, height, 0, 0];
    const joined = new Set([first]);
    for (const key of joined) {
      for (const cell of blocks.get(key) ?? []) {
        const [x, y] = cornerOf(cell, columns);
        [left, right] = [Math.min(left, x), clamp(x + CELL, right, width)];
        [top, bottom] = [Math.min(top, y), clamp(y + CELL, bottom, height)];
      }
      blocks.delete(key);
      for (const step of neighbours) if (blocks.has(key + step)) joined.add(key + step);
    }
    regions.push(inWidths(left, top, right - left, bottom - top, width));
    if (regions.length > MAX_REGIONS) return group(cells, measures, 2 * block);
  }
  return regions;
}

/** Draw the changed pixels, on a canvas for each strip that has any. @param {number[]} cells @param {Measures} measures */
function highlight(cells, { width, height, columns, pixels, peaks }) {
  /** @type {Map<number, ImageData>} The strips, keyed by their top edge. */
  const strips = new Map();
  for (const cell of cells) {
    const [left, top] = cornerOf(cell, columns);
    const edge = top - (top % STRIP);
    const strip = strips.get(edge) ?? new ImageData(width, Math.min(STRIP, height - edge));
    strips.set(edge, strip);
    for (let y = top; y < Math.min(height, top + CELL); y++) {
      for (let x = left; x < Math.min(width, left + CELL); x++) {
        // The noise around a change is much fainter than the change itself.
        if (3 * pixels[y * width + x] > peaks[cell])
          strip.data.set(HIGHLIGHT, 4 * ((y - edge) * width + x));
      }
    }
  }
  return [...strips].map(([edge, strip]) => {
    const context = createContext(width, strip.height);
    context.putImageData(strip, 0, 0);
    return { canvas: context.canvas, region: inWidths(0, edge, width, strip.height, width) };
  });
}

/** @param {number} cell @param {number} columns */
function cornerOf(cell, columns) {
  return [(cell % columns) * CELL, Math.floor(cell / columns) * CELL];
}

/** @param {number} x @param {number} y @param {number} width @param {number} height @param {number} unit */
function inWidths(x, y, width, height, unit) {
  return { x: x / unit, y: y / unit, width: width / unit, height: height / unit };
}
