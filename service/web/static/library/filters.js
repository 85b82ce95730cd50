/** The search bar and tabs keep their state in the URL's fragment, so that a reload keeps it. */

import { element, fill, icon } from "../common/dom.js";
import { words } from "./library-strings.js";
import { limits } from "../limits.js";

const TYPING_MS = 200;
const CHOSEN_DAYS = "days";

/**
 * @typedef {object} Filters Each filter is an empty string unless it is set.
 * @property {"" | "other" | "questions"} kind The tab, where "" lists shows and inbox items.
 * @property {string} q
 * @property {string} since An age such as `7d`, or the first day.
 * @property {string} until The last day.
 * @property {string} pinned
 * @property {string} sessionId
 */

/** @param {string} text */
const isDay = (text) => /^\d{4}-\d\d-\d\d$/.test(text) && !isNaN(Date.parse(text));

/** Read the filters from the address, and drop any invalid value. @returns {Filters} */
export function currentFilters() {
  const given = new URLSearchParams(location.hash.slice(1));
  const [kind, q, since, until, pinned, sessionId] = "kind q since until pinned sessionId"
    .split(" ")
    .map((name) => given.get(name) ?? "");
  return {
    kind: kind === "other" || kind === "questions" ? kind : "",
    q: q.replace(/\p{Cc}/gu, " ").trim(),
    since: isDay(since) || Object.hasOwn(words.periods, since) ? since : "",
    until: isDay(until) ? until : "",
    pinned: pinned === "true" && !kind ? pinned : "",
    sessionId,
  };
}

/** @param {Partial<Filters>} filters */
export function addressOf(filters) {
  return `#${new URLSearchParams(Object.entries(filters).filter(([, value]) => value))}`;
}

/**
 * Turn filters into the API's query. Days are in local time, and both ends are included.
 * @param {Filters} filters
 */
export function queryOf({ q, since, until, pinned, sessionId }) {
  const [first, last] = isDay(since) && until ? [since, until].sort() : [since, until];
  /** @param {string} day @param {string} time */
  const moment = (day, time) => (isDay(day) ? new Date(`${day}T${time}`).toISOString() : day);
  return { q, since: moment(first, "00:00"), until: moment(last, "24:00"), pinned, sessionId };
}

/** @param {AbortSignal} signal @param {() => void} onChange Called after the person's edits. */
export function createFilters(signal, onChange) {
  let timer = 0;
  const text = element("input", "", {
    type: "search",
    maxLength: limits.nameCharacters,
    placeholder: words.searchHint,
    ariaLabel: words.search,
  });
  const periods = Object.entries({ ...words.periods, [CHOSEN_DAYS]: words.chooseDays });
  const period = element(
    "select",
    "",
    { ariaLabel: words.period },
    ...periods.map(([value, label]) => new Option(label, value)),
  );
  const [first, last] = [words.firstDay, words.lastDay].map((ariaLabel) =>
    element("input", "", { type: "date", ariaLabel, min: "1971-01-01", max: "9998-12-31" }),
  );
  const days = element("div", "days", {}, first, "–", last);
  const pinned = element("button", "pl-button chip", { type: "button" }, icon("pin"), words.pinned);
  const session = element("button", "pl-button chip on", { type: "button" });
  const kinds = /** @type {const} */ (["", "other", "questions"]);
  const links = kinds.map((kind) => element("a", "", {}, words.tabs[kind]));

  /** Set the controls to the filters in the address. */
  function display() {
    clearTimeout(timer);
    const { q, since, until } = currentFilters();
    text.value = q;
    [first.value, last.value] = [isDay(since) ? since : "", until];
    period.value = first.value || until ? CHOSEN_DAYS : since;
    displayButtons();
  }

  function displayButtons() {
    const now = currentFilters();
    days.hidden = period.value !== CHOSEN_DAYS;
    pinned.ariaPressed = String(Boolean(now.pinned));
    pinned.hidden = Boolean(now.kind);
    session.hidden = !now.sessionId;
    session.ariaLabel = words.leaveSession(now.sessionId);
    fill(session, element("span", "", {}, now.sessionId), icon("close"));
    kinds.forEach((kind, at) => {
      links[at].href = addressOf({ ...now, kind, pinned: "" });
      links[at].ariaCurrent = kind === now.kind ? "page" : null;
    });
  }

  /**
   * @param {Partial<Filters>} changes
   * @param {boolean} isRefinement Whether to replace the history entry, as for each typed letter.
   */
  function change(changes, isRefinement = false) {
    const before = currentFilters();
    const address = addressOf({ ...before, ...changes });
    const isNew = address !== addressOf(before) && !signal.aborted;
    if (isNew) history[isRefinement ? "replaceState" : "pushState"](null, "", address);
    displayButtons();
    if (isNew) onChange();
  }

  function changePeriod() {
    const [since, until] = [first, last].map((day) => (day.validity.valid ? day.value : ""));
    const before = currentFilters();
    if (period.value !== CHOSEN_DAYS) change({ since: period.value, until: "" });
    else change({ since, until }, isDay(before.since) || isDay(before.until));
  }

  text.oninput = () => {
    clearTimeout(timer);
    const search = (q = text.value.trim()) => change({ q }, Boolean(q && currentFilters().q));
    timer = window.setTimeout(search, TYPING_MS);
  };
  period.onchange = first.onchange = last.onchange = changePeriod;
  pinned.onclick = () => change({ pinned: currentFilters().pinned ? "" : "true" });
  session.onclick = () => {
    period.focus();
    change({ sessionId: "" });
  };
  const focusOnSlash = (/** @type {KeyboardEvent} */ event) => {
    const isTyping = document.activeElement?.matches("input:not([type=checkbox]), textarea");
    if (event.key !== "/" || isTyping || document.querySelector("dialog")) return;
    event.preventDefault();
    text.focus();
  };
  addEventListener("keydown", focusOnSlash, { signal });
  addEventListener("hashchange", display, { signal });
  display();

  const box = element("div", "search", {}, icon("search"), text);
  return {
    node: element("div", "filters", { role: "search" }, box, period, pinned, days, session),
    tabs: element("nav", "tabs", { ariaLabel: words.tabsLabel }, ...links),
  };
}
