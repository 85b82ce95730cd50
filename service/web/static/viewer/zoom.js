/** This module zooms and pans a picture inside a box that scrolls. */

import { clamp, isIcon, isLongPage } from "../common/sizes.js";

/** @import { Drag, Point } from "./gestures.js" */
/** @import { Region } from "../picker/answer.js" */
/** @import { Size } from "../common/sizes.js" */

/**
 * A view is relative to the picture, so that it also suits the next picture, or two at once.
 * @typedef {object} View
 * @property {number} zoom A multiple of the size at which the picture opens.
 * @property {number} left How far the picture is scrolled, in widths of the picture.
 * @property {number} top
 */

const LARGEST_SCALE = 16;
const ENLARGED_ICON_PIXELS = 512;
/** After a flick, the speed falls to a third in this time. */
const COAST_MS = 325;
/** A region that is revealed takes at most this share of the box, and at most this scale. */
const [REVEALED_SHARE, REVEALED_SCALE] = [0.8, 2];

/**
 * Return whether one zoom and position suit both sizes: versions of a page, or one picture at up to
 * twice the scale.
 * @param {Size} a
 * @param {Size} b
 */
export function canShareView(a, b) {
  const [across, down] = [a.width / b.width, a.height / b.height];
  if (isLongPage(a) !== isLongPage(b) || isIcon(a) !== isIcon(b)) return false;
  if (isLongPage(a)) return across >= 1 / 2 && across <= 2;
  return down >= 1 / 2 && down <= 2 && (across === 1 || Math.abs(across / down - 1) < 0.05);
}

/**
 * @param {HTMLElement} box
 * @param {HTMLElement} canvas The box's only child, which is resized.
 * @param {View} view Only the person's actions change it, so a small picture does not reset it.
 * @param {() => void} onViewChange
 */
export function zoomable(box, canvas, view, onViewChange) {
  /** @type {Size} */
  let size = { width: 1, height: 1 };
  let scrolled = { x: 0, y: 0 };
  let coasting = 0;

  /** Return the scale at which the picture opens, and the bounds of the zoom. */
  function scales() {
    const across = box.clientWidth / size.width;
    const whole = Math.min(across, box.clientHeight / size.height);
    const enlarged = Math.min(whole, ENLARGED_ICON_PIXELS / Math.max(size.width, size.height));
    const natural = isIcon(size) ? Math.max(1, Math.floor(enlarged)) : 1;
    const fit = Math.min(natural, isLongPage(size) ? across : whole) || 1;
    return { fit, least: Math.min(1, whole / fit), most: Math.max(4, LARGEST_SCALE / fit) };
  }

  function layOut(next = size) {
    size = next;
    box.classList.toggle("pl-scrolls", isLongPage(size));
    const { fit, least, most } = scales();
    const zoom = clamp(view.zoom, least, most);
    const width = size.width * fit * zoom;
    canvas.style.width = `${width}px`;
    canvas.style.height = `${size.height * fit * zoom}px`;
    box.classList.toggle("pl-zoomed", zoom > 1);
    box.scrollTo(view.left * width, view.top * width);
    scrolled = { x: box.scrollLeft, y: box.scrollTop };
  }

  function recordPosition() {
    const { width } = canvas.getBoundingClientRect();
    Object.assign(view, { left: box.scrollLeft / width, top: box.scrollTop / width });
    onViewChange();
  }

  /** @param {number} across @param {number} down */
  function scrollBy(across, down) {
    cancelAnimationFrame(coasting);
    box.scrollBy(Math.round(across), Math.round(down));
    recordPosition();
  }

  /** @returns {Point} */
  function centre() {
    const { left, top } = box.getBoundingClientRect();
    return { x: left + box.clientWidth / 2, y: top + box.clientHeight / 2 };
  }

  /**
   * Set the zoom, and scroll so that what was at `from` in the viewport ends up at `to`.
   * @param {number} zoom
   */
  function zoomTo(zoom, from = centre(), to = from) {
    const { least, most } = scales();
    const before = canvas.getBoundingClientRect();
    view.zoom = clamp(zoom, least, most);
    layOut();
    const after = canvas.getBoundingClientRect();
    const growth = after.width / before.width;
    scrollBy(
      after.left + (from.x - before.left) * growth - to.x,
      after.top + (from.y - before.top) * growth - to.y,
    );
  }

  /**
   * Keep scrolling after a flick, at a falling speed in pixels per millisecond.
   * @param {Point} speed
   */
  function coast(speed, since = performance.now()) {
    if (Math.hypot(speed.x, speed.y) < 0.05) return;
    coasting = requestAnimationFrame(() => {
      const elapsed = performance.now() - since;
      const decay = Math.exp(-elapsed / COAST_MS);
      const travel = COAST_MS * (1 - decay);
      scrollBy(speed.x * travel, speed.y * travel);
      coast({ x: speed.x * decay, y: speed.y * decay }, since + elapsed);
    });
  }

  /** @param {Point} from @param {boolean} mayCoast @returns {Drag} */
  function startPan(from, mayCoast) {
    const origin = { x: box.scrollLeft + from.x, y: box.scrollTop + from.y };
    /** @type {(Point & {time: number})[]} */
    const path = [];
    return {
      move({ x, y }) {
        scrollBy(origin.x - x - box.scrollLeft, origin.y - y - box.scrollTop);
        path.push({ x, y, time: performance.now() });
      },
      end() {
        const recent = path.filter(({ time }) => time > performance.now() - 100);
        if (!mayCoast || recent.length < 3) return;
        const [first, last] = [recent[0], recent[recent.length - 1]];
        const elapsed = Math.max(16, last.time - first.time);
        coast({ x: (first.x - last.x) / elapsed, y: (first.y - last.y) / elapsed });
      },
    };
  }

  box.onscroll = () => {
    if (box.scrollLeft !== scrolled.x || box.scrollTop !== scrolled.y) recordPosition();
  };
  box.addEventListener("pointerdown", () => cancelAnimationFrame(coasting));

  return {
    layOut,
    scrollBy,
    centre,
    startPan,
    zoomTo,
    /** @param {number} factor @param {Point} [from] @param {Point} [to] */
    zoomBy(factor, from, to) {
      const { least, most } = scales();
      zoomTo(clamp(view.zoom, least, most) * factor, from, to);
    },
    /** Switch between the opening size and a closer look. @param {Point} [around] */
    toggleZoom(around) {
      zoomTo(view.zoom === 1 ? Math.max(2, 1 / scales().fit) : 1, around);
    },
    /**
     * Centre a region, which is measured in widths of the picture, and make it large enough to
     * read.
     * @param {Region} region
     */
    reveal({ x, y, width, height }) {
      const { fit, most } = scales();
      const filling = Math.min(box.clientWidth / width, box.clientHeight / height) / size.width;
      const scale = Math.min(REVEALED_SHARE * filling, REVEALED_SCALE);
      view.zoom = clamp(scale / fit, 1, most);
      layOut();
      const drawn = canvas.getBoundingClientRect();
      // If the region is too tall to fit, show its top.
      const down = Math.min(height * drawn.width, REVEALED_SHARE * box.clientHeight) / 2;
      scrollBy(
        drawn.left + (x + width / 2) * drawn.width - centre().x,
        drawn.top + y * drawn.width + down - centre().y,
      );
    },
    /** Return how far the box can scroll, in widths of the picture. */
    range: () => ({
      x: (box.scrollWidth - box.clientWidth) / canvas.offsetWidth,
      y: (box.scrollHeight - box.clientHeight) / canvas.offsetWidth,
    }),
    isLong: () => isLongPage(size),
    canScrollAcross: () => box.scrollWidth > box.clientWidth + 1,
  };
}
