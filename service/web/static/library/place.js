/** This module keeps the scroll position in the history entry, for Back and for a reload. */

import { isViewerEntry } from "../viewer/viewer-dialog.js";

const SCROLLING_MS = 300;

/**
 * @typedef {object} Place
 * @property {string} key The key of the first entry in view. Pixels would shift with new entries.
 * @property {number} top That entry's distance from the top of the window.
 * @property {number} scrollY The position to fall back on if that entry is gone.
 * @property {number} count How many entries were loaded.
 */

history.scrollRestoration = "manual";

/** @param {Element} list */
const entriesOf = (list) => [...list.querySelectorAll("[data-key]")];

/**
 * Save the scroll position whenever the person scrolls or clicks.
 * @param {Element} list The element that holds the entries, each with a `data-key`.
 * @param {() => number | undefined} count Returns how many entries are loaded, or undefined while
 *   the list does not yet match the address.
 * @param {AbortSignal} signal
 */
export function keepPlace(list, count, signal) {
  let timer = 0;
  function save() {
    clearTimeout(timer);
    if (signal.aborted || isViewerEntry() || count() === undefined) return;
    const first = entriesOf(list).find((entry) => entry.getBoundingClientRect().bottom > 0);
    const [key, top] = [first?.getAttribute("data-key"), first?.getBoundingClientRect().top];
    history.replaceState(scrollY > 0 ? { key, top, scrollY, count: count() } : null, "");
  }
  const saveSoon = () => {
    clearTimeout(timer);
    timer = window.setTimeout(save, SCROLLING_MS);
  };
  addEventListener("scroll", saveSoon, { signal });
  addEventListener("click", save, { signal, capture: true });
  addEventListener("popstate", () => clearTimeout(timer), { signal });
}

/**
 * Scroll to a saved position, or to the top if it is null.
 * @param {Element} list @param {Place | null} place
 */
export function returnTo(list, place) {
  const entry = place && entriesOf(list).find((one) => one.getAttribute("data-key") === place.key);
  if (entry) scrollBy(0, entry.getBoundingClientRect().top - place.top);
  else scrollTo(0, place?.scrollY ?? 0);
}
