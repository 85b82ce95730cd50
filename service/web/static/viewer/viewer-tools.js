/** This module has the viewer's top bar, and the keys that zoom and scroll. */

import { arrowOf, element, fill, icon, iconButton } from "../common/dom.js";
import { absorbSecondClick } from "../common/double-click.js";
import { host } from "../common/host.js";

/** @import { Stage } from "./stage.js" */

const ZOOM_STEP = 1.5;
const PAN_PIXELS = 80;
/** Page Up and Page Down scroll by this share of the stage. */
const PAGE_SHARE = 0.9;
const BACKDROPS = /** @type {const} */ (["checkered", "white", "black"]);

/** The chosen backdrop carries over to the next viewer. */
let backdropIndex = 0;

/**
 * @param {object} given
 * @param {HTMLElement} given.dialog
 * @param {Stage} given.stage
 * @param {import("../common/strings.js").Strings} given.t
 * @param {() => import("../common/pictures.js").Picture} given.current
 * @param {() => void} given.onClose
 */
export function createTools({ dialog, stage, t, current, onClose }) {
  const level = element("button", "pl-level", { type: "button", title: t.toggleZoom });
  level.onclick = () => stage.zoom.toggleZoom();
  const backdrop = iconButton("backdrop", "", () => setBackdrop(backdropIndex + 1));
  const linkTo = { target: "_blank", rel: "noreferrer", ariaLabel: t.original, title: t.original };
  const original = element("a", "pl-round pl-original", linkTo, icon("original"));
  const problem = element("p", "pl-problem", { role: "alert" });

  /** @param {number} index */
  function setBackdrop(index) {
    backdropIndex = index % BACKDROPS.length;
    dialog.dataset.backdrop = BACKDROPS[backdropIndex];
    backdrop.title = backdrop.ariaLabel = t.backdrops[BACKDROPS[backdropIndex]];
  }

  async function download() {
    fill(problem);
    absorbSecondClick();
    try {
      await host.download(current());
    } catch (error) {
      fill(problem, Object(error).userMessage ?? t.downloadFailed);
    }
  }

  setBackdrop(backdropIndex);
  return {
    element: element(
      "div",
      "pl-tools",
      {},
      iconButton("zoomOut", t.zoomOut, () => stage.zoom.zoomBy(1 / ZOOM_STEP)),
      level,
      iconButton("zoomIn", t.zoomIn, () => stage.zoom.zoomBy(ZOOM_STEP)),
      backdrop,
      iconButton("download", t.download, download),
      !host.imageSource && original,
      iconButton("close", t.close, onClose),
      problem,
    ),
    draw() {
      original.href = current().url;
      fill(level, stage.size() ? `${Math.round(100 * stage.scale())}%` : "…");
    },
  };
}

/**
 * Return the zoom or scroll that a key asks for, or undefined if it asks for none.
 * @param {KeyboardEvent} event
 * @param {Stage[]} stages The visible stages. The one that can scroll furthest leads the other.
 * @returns {(() => void) | undefined}
 */
export function viewKey(event, stages) {
  const arrow = arrowOf(event);
  const range = (/** @type {Stage} */ stage) => stage.zoom.range()[arrow?.x ? "x" : "y"];
  const { zoom, height } = stages.reduce((a, b) => (range(b) > range(a) ? b : a));
  if (arrow) return () => zoom.scrollBy(arrow.x * PAN_PIXELS, arrow.y * PAN_PIXELS);
  const far = 2 ** 24;
  return {
    "+": () => zoom.zoomBy(ZOOM_STEP),
    "=": () => zoom.zoomBy(ZOOM_STEP),
    "-": () => zoom.zoomBy(1 / ZOOM_STEP),
    0: () => zoom.zoomTo(1),
    Home: () => zoom.scrollBy(0, -far),
    End: () => zoom.scrollBy(0, far),
    PageUp: () => zoom.scrollBy(0, -PAGE_SHARE * height()),
    PageDown: () => zoom.scrollBy(0, PAGE_SHARE * height()),
  }[event.key];
}
