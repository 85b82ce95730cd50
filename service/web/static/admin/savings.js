/** This panel says what image-once saved, and why some images were still sent. */

import { hint, panel, table } from "../library/controls.js";
import { element } from "../common/dom.js";
import { size } from "../library/format.js";
import { words } from "./admin-strings.js";

/** A remedy has its commands in backticks. @param {string} text */
function withCode(text) {
  const parts = text.split("`").map((part, at) => (at % 2 ? element("code", "", {}, part) : part));
  return element("span", "", {}, ...parts);
}

/**
 * @typedef {{images: number, bytes: number}} Count
 * @param {{saved: Count, kept: (Count & {provider: string, reason: string, remedy: string})[]}} report
 */
export function savings({ saved, kept }) {
  if (!saved.images && !kept.length) return panel(words.once, hint(words.onceUnused));
  const rows = kept.map(({ provider, reason, images, bytes, remedy }) => [
    words.reasons[reason] ?? reason,
    provider,
    images.toLocaleString(),
    size(bytes),
    withCode(words.remedies[reason] ?? remedy),
  ]);
  return panel(
    words.once,
    element("p", "summary", {}, words.onceSaved(saved.images, size(saved.bytes))),
    rows.length > 0 && table(words.keptColumns, rows),
  );
}
