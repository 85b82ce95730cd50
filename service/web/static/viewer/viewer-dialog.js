/** This module opens the viewer's modal dialog, and closes it on a call, on Escape or on Back. */

import { element } from "../common/dom.js";
import { absorbSecondClick } from "../common/double-click.js";
import { host, mayMoveFocus } from "../common/host.js";

const HISTORY_STATE = "picledger:viewer";

/** @type {HTMLDialogElement | undefined} */
let openDialog;
/** Going back takes a moment, in which the next viewer may have opened. */
let isGoingBack = false;

function addHistoryEntry() {
  if (history.state === HISTORY_STATE) return;
  // Closing may scroll the page to a new focus, which going back must not undo.
  history.scrollRestoration = "manual";
  history.pushState(HISTORY_STATE, "");
}

addEventListener("popstate", () => {
  if (!host.usesHistory) return;
  if (!isGoingBack) closeDialog();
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
  dialog.onclose = () => dialog === openDialog && closeDialog();
  return dialog;
}

/** @param {HTMLDialogElement} dialog */
export function showDialog(dialog) {
  closeDialog();
  openDialog = document.body.appendChild(dialog);
  dialog.showModal();
  dialog.focus();
  if (host.usesHistory && !isGoingBack) addHistoryEntry();
}

export function closeDialog() {
  const dialog = openDialog;
  if (!dialog) return;
  openDialog = undefined;
  if (mayMoveFocus()) dialog.close(); // `close` returns the focus to where it was.
  dialog.remove();
  absorbSecondClick();
  if (host.usesHistory && !isGoingBack && history.state === HISTORY_STATE) {
    isGoingBack = true;
    history.back();
  }
}
