/** This module fits the view into the chat: the host's colours, the height, and full screen. */

import { hostState, notify, request } from "./connection.js";

/**
 * Each of our CSS variables follows one of the host's. Hosts have no accent colour, so ours stays.
 */
const HOST_VARIABLES = {
  "--pl-page": "--color-background-primary",
  "--pl-surface": "--color-background-primary",
  "--pl-sunken": "--color-background-secondary",
  "--pl-text": "--color-text-primary",
  "--pl-muted": "--color-text-secondary",
  "--pl-line": "--color-border-secondary",
  "--app-font": "--font-sans",
};

/** The viewer fills the frame, so the frame grows to at least this height while it is open. */
const VIEWER_PIXELS = 600;

let reportedHeight = 0;
let isEnlarged = false;

export function applyAppearance() {
  const { theme, styles, displayMode } = hostState.context;
  const { style, dataset } = document.documentElement;
  dataset.displayMode = displayMode;
  style.colorScheme = theme ?? "";
  for (const [ours, theirs] of Object.entries(HOST_VARIABLES)) {
    style.setProperty(ours, styles?.variables?.[theirs] ?? null);
  }
}

const hasViewer = () => Boolean(document.querySelector("dialog[open]"));

/** Tell the host the height. It stays fixed under an open viewer, or the picture would move. */
function reportHeight() {
  const content = Math.ceil(document.body.getBoundingClientRect().height);
  const height = hasViewer() ? Math.max(reportedHeight, VIEWER_PIXELS) : content;
  if (height !== reportedHeight) notify("size-changed", { height });
  reportedHeight = height;
}

/** Ask for the full screen while the viewer is open, if the host offers it. */
function requestDisplayMode() {
  const { availableDisplayModes = [], displayMode } = hostState.context;
  const canEnlarge = availableDisplayModes.includes("fullscreen") && displayMode !== "fullscreen";
  if (hasViewer() === isEnlarged || (hasViewer() && !canEnlarge)) return;
  isEnlarged = hasViewer();
  const mode = isEnlarged ? "fullscreen" : "inline";
  request("ui/request-display-mode", { mode }).catch(() => {});
}

/**
 * Record where the person clicked, so that the viewer opens there in a tall frame.
 * @param {MouseEvent} event
 */
function noteWhere({ target }) {
  if (!(target instanceof Element) || target.closest("dialog")) return;
  const { top, height } = target.getBoundingClientRect();
  document.documentElement.style.setProperty("--app-focus-top", `${top + height / 2}px`);
}

export function fitFrame() {
  new ResizeObserver(reportHeight).observe(document.body);
  new MutationObserver(() => {
    reportHeight();
    requestDisplayMode();
  }).observe(document.body, { subtree: true, childList: true, attributeFilter: ["open"] });
  addEventListener("pointerdown", noteWhere, { capture: true });
  addEventListener("click", noteWhere, { capture: true });
}
