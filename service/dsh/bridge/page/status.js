/** This module follows picledger's fault, if it has one, and explains it to the person. */

import { element, textButton, withCode } from "../../../web/static/common/dom.js";
import { askHost } from "./base.js";
import { createStore } from "./store.js";

/** @import { Strings } from "./strings.js" */
/** @typedef {{kind: import("../host/errors.js").FaultKind, detail: string}} FaultReport */

const POLL_MS = 4000;

export const currentFault = createStore(/** @type {FaultReport | undefined} */ (undefined));

/** @param {{fault?: FaultReport}} status */
function update({ fault }) {
  if (JSON.stringify(fault) !== JSON.stringify(currentFault.getSnapshot())) currentFault.set(fault);
  return fault;
}

/** @type {Promise<FaultReport | undefined> | undefined} */
let checking;

/** Have the plugin check picledger now, which starts it if it is down. Callers share one check. */
export function checkNow() {
  checking ??= askHost("check", {})
    .then(update, () => undefined)
    .finally(() => (checking = undefined));
  return checking;
}

/**
 * Keep `currentFault` up to date, and return a function that stops doing so. Only the focused page
 * polls, since the plugin makes its links for the last page that called it.
 */
export function followStatus() {
  const poll = () => askHost("status").then(update, () => {});
  // Whoever comes back to the window may just have applied the remedy.
  const onFocus = () => (currentFault.getSnapshot() ? checkNow() : poll());
  const timer = setInterval(() => document.hasFocus() && poll(), POLL_MS);
  window.addEventListener("focus", onFocus);
  checkNow();
  return () => {
    clearInterval(timer);
    window.removeEventListener("focus", onFocus);
  };
}

/** Return a fault's cause and remedy as plain text. @param {FaultReport} fault @param {Strings} t */
export function describeFault({ kind }, t) {
  return t.faults[kind].join(" ");
}

/**
 * Return why an image did not load, or null if picledger is not to blame.
 * @param {string} url
 * @param {Strings} t
 */
export async function explainFailure(url, t) {
  const response = await fetch(url, { method: "HEAD" }).catch(() => null);
  if (response?.status === 404) return t.imageGone;
  const fault = response && !response.ok && (await checkNow());
  return fault && fault.kind !== "once" ? describeFault(fault, t) : null;
}

/** @param {FaultReport} fault @param {Strings} t @param {() => void} [dismiss] */
export function createFaultNotice({ kind, detail }, t, dismiss) {
  const [cause, remedy] = t.faults[kind];
  const again = textButton(t.checkAgain, async () => {
    again.disabled = true;
    await checkNow();
    again.disabled = false;
  });
  const isOutage = kind !== "once";
  return element(
    "div",
    "pl-alert pl-fault",
    { role: "alert", lang: t.language },
    element("strong", "", {}, cause),
    element("samp", "", {}, detail),
    element("p", "", {}, ...withCode(remedy), isOutage && ` ${t.effect}`),
    element("div", "pl-buttons", {}, dismiss && textButton(t.dismiss, dismiss), isOutage && again),
  );
}

/**
 * Set the CSS variables with which `plugins.css` shows a fault in dsh's list of plugins. That list
 * has no slot, and calls every loaded plugin "Running".
 * @param {FaultReport | undefined} fault
 * @param {Strings} t
 */
export function markPluginPages(fault, t) {
  const root = document.documentElement;
  root.toggleAttribute("data-pl-fault", Boolean(fault));
  root.style.setProperty("--pl-problem", fault ? JSON.stringify(t.problem) : "");
  root.style.setProperty("--pl-fault", fault ? JSON.stringify(describeFault(fault, t)) : "");
}
