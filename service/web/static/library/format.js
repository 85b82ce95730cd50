/** This module formats sizes, times and session names for people. */

import { t } from "../common/page.js";

export const GIGABYTE = 1e9;
export const DAY_SECONDS = 86_400;

const locale = navigator.languages.find((tag) => tag.startsWith(t.language)) ?? t.language;
const UNITS = ["B", "kB", "MB", "GB", "TB", "PB"];
const rounded = new Intl.NumberFormat(locale, { maximumSignificantDigits: 3 });
const dates = new Intl.DateTimeFormat(locale, { dateStyle: "medium" });
const moments = new Intl.DateTimeFormat(locale, { dateStyle: "medium", timeStyle: "short" });
const relative = new Intl.RelativeTimeFormat(locale, { numeric: "auto" });

/** @param {number} bytes */
export function size(bytes) {
  let unit = 0;
  for (; bytes >= 999.5 && unit < UNITS.length - 1; unit++) bytes /= 1000;
  return `${rounded.format(bytes)} ${UNITS[unit]}`;
}

/** @param {string} time */
export function moment(time) {
  return moments.format(new Date(time));
}

/** An MCP session's id ends with its start time, and then its client and a tag in brackets. */
const MCP_SESSION = /^(.*\d\d:\d\d:\d\d) \((.+) [0-9a-f]{4}\)$/;

/**
 * Return a session's name. The client comes first, so that it stays when a long name is cut off.
 * @param {{client?: string, sessionId?: string | null}} row A show's image, or a pick.
 */
export function sessionName({ client, sessionId }) {
  const [, session = sessionId, program = client] = MCP_SESSION.exec(sessionId ?? "") ?? [];
  return [program, session].filter(Boolean).join(" · ");
}

/** Return "Today", "Yesterday" or the date. @param {string} time */
export function day(time) {
  const midnight = (/** @type {Date} */ date) => date.setHours(0, 0, 0, 0) / 1000;
  const days = Math.round((midnight(new Date(time)) - midnight(new Date())) / DAY_SECONDS);
  if (days !== 0 && days !== -1) return dates.format(new Date(time));
  return relative.format(days, "day").replace(/^./, (first) => first.toUpperCase());
}
