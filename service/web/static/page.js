/** What our own pages share. */

import { element, fill, icon } from "./dom.js";
import { stringsFor } from "./strings.js";

const asked = new URLSearchParams(location.search).getAll("lang");
export const t = stringsFor([...asked, ...navigator.languages]);
document.documentElement.lang = t.language;

/** What the server put into the page. */
export function pageData() {
  return JSON.parse(document.getElementById("data")?.textContent ?? "null");
}

/**
 * @param {string} title
 * @param {import("./dom.js").Child[]} content
 */
export function display(title, ...content) {
  document.title = title;
  fill(document.getElementsByTagName("main")[0], ...content);
}

/**
 * Say how things stand, in place of whatever the page held.
 * @param {"answered" | "cancelled" | "expired" | "missing"} state
 * @param {import("./dom.js").Child[]} more
 */
export function displayNotice(state, ...more) {
  /** @type {Record<typeof state, import("./dom.js").Icon>} */
  const icons = { answered: "done", cancelled: "close", expired: "ended", missing: "broken" };
  const title = element("h1", "pl-title", { tabIndex: -1 }, t[state]);
  const detail = element("p", "pl-detail", {}, t[`${state}Detail`]);
  const notice = element("header", `notice ${state}`, {}, icon(icons[state]), title, detail);
  display(t[state], notice, ...more);
  title.focus();
}
