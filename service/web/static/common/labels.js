/**
 * This module shortens long labels for cards and menus, and keeps the parts that tell them apart.
 */

import { element } from "./dom.js";

/**
 * A long label keeps this many characters at its start, its end, and around its first difference.
 */
const [HEAD, TAIL, AROUND] = [24, 32, 10];
/** A narrow menu shows about this many characters of a label. */
const MENU_CHARACTERS = 12;

/**
 * Return the label as nodes, with gaps where it is too long. A screen reader still reads it all.
 * @param {string} label
 * @param {string[]} siblings The labels that it must be distinguished from.
 * @param {number} room A factor for how much is kept, which is 1 on a card.
 * @returns {import("./dom.js").Child[]}
 */
export function shortened(label, siblings, room = 1) {
  const [head, tail] = [HEAD * room, TAIL * room];
  if (label.length <= head + tail + 2 * AROUND) return [label];
  const shared = longestSharedStart(label, siblings);
  const characters = new Intl.Segmenter().segment(label);
  const boundary = (/** @type {number} */ at) => characters.containing(at)?.index ?? label.length;
  const tailAt = label.length - tail;
  const gaps = [
    [head, Math.min(shared - AROUND, tailAt)],
    [Math.max(head, shared + AROUND), tailAt],
  ];
  const parts = [];
  let at = 0;
  for (const gap of gaps.filter(([from, to]) => to - from > 3)) {
    const [from, to] = gap.map(boundary);
    const hidden = element("span", "", {}, label.slice(from, to));
    parts.push(label.slice(at, from), element("span", "pl-gap", {}, hidden));
    at = to;
  }
  return [...parts, label.slice(at)];
}

/**
 * Return the labels for a menu, which cuts off their ends. A long one starts at the word where it
 * first differs from the others.
 * @param {string[]} labels
 */
export function forMenu(labels) {
  const ends = labels.map((label) => {
    const shared = label.slice(0, longestSharedStart(label, labels));
    const wordAt = shared.search(/[^\s/\\_-]*$/);
    const isCut = label.length > HEAD && wordAt > MENU_CHARACTERS && wordAt < label.length;
    return isCut ? `…${label.slice(wordAt)}` : label;
  });
  return ends.map((end, at) => (ends.indexOf(end) === ends.lastIndexOf(end) ? end : labels[at]));
}

/** @param {string} label @param {string[]} siblings */
function longestSharedStart(label, siblings) {
  return Math.max(0, ...siblings.map((other) => sharedStart(label, other)));
}

/**
 * Return the length of the common prefix, or 0 for equal strings, which no part tells apart.
 * @param {string} a @param {string} b
 */
function sharedStart(a, b) {
  let length = 0;
  while (a !== b && a[length] === b[length]) length += 1;
  return length;
}
