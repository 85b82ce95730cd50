/** Fitting the view into the chat: the host's colours, the frame's height, and full screen. */

import { hostState, notify, request } from "./app-connection.js";

/** Ours, and the host's that it follows. The accent stays ours: hosts name none. */
const HOST_VARIABLES = {
  "--pl-page": "--color-background-primary",
  "--pl-surface": "--color-background-primary",
  "--pl-sunken": "--color-background-secondary",
  "--pl-text": "--color-text-primary",
  "--pl-muted": "--color-text-secondary",
  "--pl-line": "--color-border-secondary",
  "--app-font": "--font-sans",
};

export function applyTheme() {
  const { theme, styles } = hostState.context;
  const { style } = document.documentElement;
  style.colorScheme = theme ?? "";
  for (const [ours, theirs] of Object.entries(HOST_VARIABLES)) {
    style.setProperty(ours, styles?.variables?.[theirs] ?? null);
  }
}

export function fitFrame() {
  new ResizeObserver(() => {
    notify("size-changed", { height: Math.ceil(document.body.getBoundingClientRect().height) });
  }).observe(document.body);

  let isEnlarged = false;
  new MutationObserver(() => {
    const { availableDisplayModes = [], displayMode } = hostState.context;
    const hasViewer = Boolean(document.querySelector("dialog[open]"));
    const canEnlarge = availableDisplayModes.includes("fullscreen") && displayMode !== "fullscreen";
    if (hasViewer === isEnlarged || (hasViewer && !canEnlarge)) return;
    isEnlarged = hasViewer;
    const mode = hasViewer ? "fullscreen" : "inline";
    request("ui/request-display-mode", { mode }).catch(() => {});
  }).observe(document.body, { subtree: true, childList: true, attributeFilter: ["open"] });
}
