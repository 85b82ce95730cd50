/** This module makes a double click or a double tap count once. */

import { element } from "./dom.js";

const DOUBLE_CLICK_MS = 500;

/** This is the click that is being handled, if any. @type {MouseEvent | undefined} */
let lastClick;

/** @param {MouseEvent} event */
function noteClick(event) {
  if (event.detail === 0) return; // A key or a script made this click.
  lastClick = event;
  setTimeout(() => lastClick === event && (lastClick = undefined));
}
addEventListener("click", noteClick, { capture: true });

/**
 * Swallow the second half of a double click. Call this after a click has changed what is under the
 * pointer. Only that spot is covered, so the keyboard and all other controls work at once.
 */
export function absorbSecondClick() {
  if (!lastClick) return;
  const cover = element("div", "pl-click-cover", {
    onmousedown: (event) => event.preventDefault(), // the focus stays where it is
    onclick: (event) => event.stopPropagation(),
    onwheel: () => cover.remove(),
    // Pass a copy of the press on, so that a drag can start here. `gestures.js` ignores it as a
    // tap.
    onpointerdown(event) {
      const below = document.elementsFromPoint(event.clientX, event.clientY)[1];
      below?.dispatchEvent(new PointerEvent(event.type, event));
    },
  });
  cover.style.left = `${lastClick.clientX}px`;
  cover.style.top = `${lastClick.clientY}px`;
  // While a modal dialog is open, nothing outside it can be hit.
  (document.querySelector("dialog:modal") ?? document.body).append(cover);
  setTimeout(() => cover.remove(), DOUBLE_CLICK_MS);
}
