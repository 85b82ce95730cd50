/** The library and the admin page share these handlers, fields and tables. */

import { asApiError } from "./api.js";
import { element, fill } from "../common/dom.js";

/** @import { Child } from "../common/dom.js" */

const TOAST_MS = 5000;
const toasts = element("div", "toast", { role: "status" });
document.body.append(toasts);
let toastTimer = 0;

/** @param {string} message */
export function toast(message) {
  fill(toasts, element("span", "", {}, message));
  clearTimeout(toastTimer);
  toastTimer = window.setTimeout(() => fill(toasts), TOAST_MS);
}

/**
 * Make a handler that ignores calls while `work` runs, and reports an `ApiError` to the person.
 * @param {() => Promise<unknown>} work
 * @param {(message: string) => void} [report]
 * @returns {(event?: Event) => Promise<void>}
 */
export function guarded(work, report = toast) {
  let busy = false;
  return async (event) => {
    event?.preventDefault();
    if (busy) return;
    busy = true;
    try {
      await work();
    } catch (error) {
      report(asApiError(error).message);
    } finally {
      busy = false;
    }
  };
}

/**
 * Make every double click count once, since its second click would undo the first, or hit what the
 * first opened. Quick clicks still count in a viewer that was already open.
 */
export function ignoreDoubleClicks() {
  let inViewer = false;
  const filter = (/** @type {MouseEvent} */ event) => {
    if (!(event.target instanceof Element) || event.target.closest("input, label")) return;
    const here = Boolean(event.target.closest(".pl-viewer"));
    if (event.detail < 2) inViewer = here;
    else if (!(here && inViewer)) {
      event.preventDefault();
      event.stopPropagation();
    }
  };
  addEventListener("click", filter, { capture: true });

  // After a button, the second press must not take the focus from where the first has put it.
  let onButton = false;
  addEventListener("mousedown", (event) => {
    const { detail, target } = event;
    if (detail < 2) onButton = target instanceof Element && Boolean(target.closest("button"));
    else if (onButton) event.preventDefault();
  });
}

/** @param {string} label @param {HTMLElement} input */
export function field(label, input) {
  return element("label", "field", {}, element("span", "", {}, label), input);
}

/** @param {Partial<HTMLInputElement>} properties */
export function numberInput(properties) {
  return element("input", "", { type: "number", min: "0", step: "any", ...properties });
}

/** Create an empty line for an error message. */
export function errorLine() {
  return element("p", "error", { role: "alert" });
}

/** @param {string} text */
export function hint(text) {
  return element("p", "hint", {}, text);
}

/** @param {string} title @param {Child[]} content */
export function panel(title, ...content) {
  return element(
    "section",
    "panel",
    { ariaLabel: title },
    element("h2", "", {}, title),
    ...content,
  );
}

/**
 * Create a table. On a narrow screen each row becomes a card, whose cells carry their headings.
 * @param {string[]} headings
 * @param {Child[][]} rows
 */
export function table(headings, rows) {
  const head = headings.map((heading) => element("th", "", { scope: "col" }, heading));
  const body = rows.map((row) => {
    const cells = row.map((content, column) => {
      const cell = element("td", "", {}, content);
      cell.dataset.heading = headings[column];
      return cell;
    });
    return element("tr", "", {}, ...cells);
  });
  const thead = element("thead", "", {}, element("tr", "", {}, ...head));
  return element("table", "", {}, thead, element("tbody", "", {}, ...body));
}
