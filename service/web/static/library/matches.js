/** This module shows why a search found an entry. */

import { element } from "../common/dom.js";
import { currentFilters } from "./filters.js";
import { words } from "./library-strings.js";

/** @typedef {{field: keyof typeof words.fields, text: string}} Match */

/** Return a text's pieces, with the words of the search marked. @param {string} text */
function highlighted(text) {
  const sought = currentFilters().q.normalize("NFKC").split(/\s+/);
  const escaped = sought.map((word) => word.replace(/[$()*+./?[\\\]^{|}]/g, "\\$&"));
  const pattern = new RegExp(`(${escaped.sort((a, b) => b.length - a.length).join("|")})`, "iu");
  return text.split(pattern).map((part, at) => (at % 2 ? element("mark", "", {}, part) : part));
}

/**
 * Write an entry's title, marked if it matched, and below it the other texts that matched.
 * @param {HTMLElement} heading
 * @param {HTMLElement} reasons
 * @param {string} title
 * @param {Match[]} matched
 */
export function showMatches(heading, reasons, title, matched) {
  const others = matched.filter(({ text }) => text !== title);
  const isMatched = others.length < matched.length;
  heading.classList.toggle("matched", isMatched);
  heading.replaceChildren(...(isMatched ? highlighted(title) : [title]));
  const lines = others.map(({ field, text }) =>
    element("p", "", {}, words.fields[field], ...highlighted(text)),
  );
  reasons.replaceChildren(...lines);
}
