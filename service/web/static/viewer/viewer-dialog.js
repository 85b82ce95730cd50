/** This module opens the viewer's modal dialog, and closes it on a call, on Escape or on Back. */

import { element } from "../common/dom.js";
import { absorbSecondClick } from "../common/double-click.js";
import { host, mayMoveFocus } from "../common/host.js";

/** @type {HTMLDialogElement | undefined} */
let openDialog;
/** Going back takes a moment, in which the next viewer may have opened. */
let isGoingBack = false;

/** Return whether the current history entry is the one that a viewer has added. */
export function isViewerEntry() {
  return Boolean(history.state?.picledgerViewer);
}

/** Add an entry for Back to close. It copies the page's own state, which a reload then finds. */
function addHistoryEntry() {
  if (isViewerEntry()) return;
  // Closing may scroll the page to a new focus, which going back must not undo.
  history.scrollRestoration = "manual";
  history.pushState({ ...history.state, picledgerViewer: true }, "");
}

addEventListener("popstate", () => {
  if (!host.usesHistory) return;
  if (!isGoingBack) closeViewer();
  else if (openDialog) addHistoryEntry();
  isGoingBack = false;
  setTimeout(() => (history.scrollRestoration = "auto"));
});

/** Shrink the viewer to the space above a phone's keyboard, which covers the page. */
function fitAboveKeyboard() {
  if (!openDialog || !visualViewport) return;
  const { height, offsetTop, scale } = visualViewport;
  const isCovered = scale === 1 && height < innerHeight - 1;
  openDialog.style.height = isCovered ? `${height}px` : "";
  openDialog.style.top = isCovered ? `${offsetTop}px` : "";
}

for (const type of ["resize", "scroll"]) visualViewport?.addEventListener(type, fitAboveKeyboard);

/** @param {import("../common/strings.js").Strings} t */
export function createDialog(t) {
  const properties = { ariaLabel: t.viewer, lang: t.language, tabIndex: -1 };
  const dialog = element("dialog", "pl-viewer", properties);
  dialog.onclose = () => dialog === openDialog && closeViewer();
  return dialog;
}

/** @param {HTMLDialogElement} dialog */
export function showDialog(dialog) {
  closeViewer();
  openDialog = document.body.appendChild(dialog);
  dialog.showModal();
  dialog.focus();
  if (host.usesHistory && !isGoingBack) addHistoryEntry();
}

/** Close the viewer, if it is open. */
export function closeViewer() {
  const dialog = openDialog;
  if (!dialog) return;
  openDialog = undefined;
  if (mayMoveFocus()) dialog.close(); // `close` returns the focus to where it was.
  dialog.remove();
  absorbSecondClick();
  if (host.usesHistory && !isGoingBack && isViewerEntry()) {
    isGoingBack = true;
    history.back();
  }
}
