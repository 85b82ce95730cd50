/** Our own pages share these helpers. They do not run in dsh or in an MCP host. */

import { fill } from "./dom.js";
import { mayMoveFocus } from "./host.js";
import { stringsFor } from "./strings.js";

const asked = new URLSearchParams(location.search).getAll("lang");
export const t = stringsFor([...asked, ...navigator.languages]);
document.documentElement.lang = t.language;

/** This is the service's address, including any path prefix of a reverse proxy. */
export const ROOT = new URL("../..", import.meta.url);

/**
 * Return a storage key that differs between servers under different prefixes of one origin.
 * @param {string} name
 */
export function storageKey(name) {
  return `picledger:${name}:${ROOT.pathname}`;
}

/** Return the JSON that the server embedded in the page. */
export function pageData() {
  return JSON.parse(document.getElementById("data")?.textContent ?? "null");
}

/**
 * @param {string} title Set the page's title, and replace its content.
 * @param {import("./dom.js").Child[]} content
 */
export function display(title, ...content) {
  document.title = title;
  fill(document.getElementsByTagName("main")[0], ...content);
}

/**
 * Replace the page's content with a final notice, and focus its heading.
 * @param {HTMLElement} content The notice, which must contain an `h1`.
 */
export function displayEnding(content) {
  const title = content.getElementsByTagName("h1")[0];
  display(title.textContent ?? "", content);
  scrollTo(0, 0);
  if (mayMoveFocus()) title.focus();
}

/** Tell the page that embeds this one that the pick has closed. @param {string} id @param {string} status */
export function postClosed(id, status) {
  // Any parent is an allowed one, since `frame-ancestors` stops this page from loading in others.
  if (parent !== window) parent.postMessage({ type: "picledger:closed", id, status }, "*");
}
