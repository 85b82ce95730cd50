/** This module lets a person select many images, and draws the bar that acts on them. */

import { askToRemove, bytesOf, download, pin } from "./actions.js";
import { guarded, toast } from "./controls.js";
import { element, fill, iconButton, textButton } from "../common/dom.js";
import { keyOf } from "./feed.js";
import { size } from "./format.js";
import { words } from "./library-strings.js";

/** @import { Listed } from "./feed.js" */

/** "Select all" takes at most this many images, since each needs a tile. */
const MOST_SELECTED = 2000;

/**
 * @typedef {object} Selectable
 * @property {() => Listed[]} images Returns the images on the page, in their order.
 * @property {() => void} draw Called when the selection has changed.
 * @property {(count: number) => Promise<boolean>} load Loads at least so many images, and returns
 *   whether more remain.
 * @property {() => Promise<void>} onChanged Called after the person has changed images.
 */

/** @param {Selectable} list @param {AbortSignal} signal */
export function createSelection({ images, draw, load, onChanged }, signal) {
  /** @type {Set<string>} */
  let keys = new Set();
  let isOn = false;
  let lastKey = "";
  const chosen = () => images().filter((image) => keys.has(keyOf(image)));
  const arePinned = () => keys.size > 0 && chosen().every((image) => image.pinned);

  const selectAll = guarded(async () => {
    const before = keys;
    const hasMore = await load(MOST_SELECTED);
    if (keys !== before) return; // The selection has changed meanwhile.
    if (hasMore || images().length > MOST_SELECTED) toast(words.firstSelected(MOST_SELECTED));
    set(true, images().slice(0, MOST_SELECTED).map(keyOf));
  });
  const togglePins = guarded(() => pin(chosen(), !arePinned()).then(onChanged));
  const save = guarded(() => download(chosen()));
  const remove = () =>
    askToRemove(chosen(), () => {
      end();
      return onChanged();
    });
  const pinning = textButton(words.pin, togglePins, "", "pin");
  const actions = [
    pinning,
    textButton(words.download, save, "", "download"),
    textButton(words.delete, remove, "pl-danger", "remove"),
  ];
  const count = element("span", "count", { role: "status" });
  const bar = element(
    "div",
    "selection",
    { hidden: true, role: "group", ariaLabel: words.selection },
    iconButton("close", words.endSelection, end),
    count,
    textButton(words.selectAll, selectAll, "plain"),
    element("div", "buttons", {}, ...actions),
  );
  const starter = textButton("", () => set(!isOn, []), "plain", "done");
  starter.append(element("span", "", {}, words.select));
  starter.ariaLabel = starter.title = words.select;

  /** @param {boolean} on @param {Iterable<string>} selected */
  function set(on, selected) {
    [isOn, keys] = [on, new Set(selected)];
    draw();
  }

  function end() {
    if (bar.contains(document.activeElement)) starter.focus({ preventScroll: true });
    set(false, []);
  }

  /**
   * Toggle an image, or for a range, all the images from the last click to this one.
   * @param {string} key @param {boolean} isRange
   */
  function toggle(key, isRange) {
    const order = images().map(keyOf);
    const start = isRange && isOn && order.includes(lastKey) ? lastKey : key;
    const [from, to] = [order.indexOf(start), order.indexOf(key)].sort((a, b) => a - b);
    const isAdding = !keys.has(key);
    for (const one of order.slice(from, to + 1)) keys[isAdding ? "add" : "delete"](one);
    lastKey = key;
    set(true, keys);
  }

  /** Bring the bar up to date. An image that has left the page does not count. */
  function update() {
    const selected = chosen();
    bar.hidden = !isOn;
    starter.ariaPressed = String(isOn);
    starter.hidden = !images().length;
    const amount = selected.length > 0 && ` · ${size(bytesOf(selected))}`;
    fill(count, words.selected(selected.length), amount);
    pinning.hidden = !images()[0]?.showId;
    pinning.lastChild?.replaceWith(arePinned() ? words.unpin : words.pin);
    for (const button of actions) button.disabled = !selected.length;
  }

  const endOnEscape = (/** @type {KeyboardEvent} */ event) =>
    event.key === "Escape" && !document.querySelector("dialog") && end();
  addEventListener("keydown", endOnEscape, { signal, capture: true });
  const has = (/** @type {string} */ key) => keys.has(key);
  return { bar, starter, toggle, update, end, has, isOn: () => isOn };
}
