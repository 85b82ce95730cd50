/** This panel says what image-once saved, and why some images were still sent. */

import { hint, panel, table } from "../library/controls.js";
import { element, withCode } from "../common/dom.js";
import { size } from "../library/format.js";
import { words } from "./admin-strings.js";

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
    element("span", "", {}, ...withCode(words.remedies[reason] ?? remedy)),
  ]);
  return panel(
    words.once,
    element("p", "summary", {}, words.onceSaved(saved.images, size(saved.bytes))),
    rows.length > 0 && table(words.keptColumns, rows),
  );
}
