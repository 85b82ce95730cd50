/**
 * The picker and viewer run on our own pages, in dsh and in MCP hosts. This module holds what
 * differs between those hosts, with defaults for our own pages.
 */

import { element } from "./dom.js";

/** @import { Picture } from "./pictures.js" */

/**
 * @typedef {object} Host
 * @property {(url: string, size: "thumb" | "full") => Promise<string>} [imageSource] Returns a
 *   value for `src`, in a host that cannot load an image by its link.
 * @property {(picture: Picture) => unknown} download
 * @property {(url: string) => Promise<string | null>} explainFailure Says why an image did not
 *   load.
 * @property {boolean} usesHistory Whether Back closes the viewer. A frame shares its history with
 *   the page around it, so there it must not.
 */

/** @type {Host} */
export const host = {
  download: ({ url }) => element("a", "", { href: url, download: "" }).click(),
  explainFailure: async () => null,
  usesHistory: window === top,
};

/** Return false in a frame without the focus, which would steal it from the page around it. */
export function mayMoveFocus() {
  return window === top || document.hasFocus();
}

/**
 * Override the defaults. Call this once, before a picker or viewer is created.
 * @param {Partial<Host>} overrides
 */
export function configureHost(overrides) {
  Object.assign(host, overrides);
}
