/** This module shows what is stored, as headline figures and bar charts. */

import { hint, panel } from "../library/controls.js";
import { element } from "../common/dom.js";
import { day, moment, size } from "../library/format.js";
import { words } from "./admin-strings.js";
import { t } from "../common/page.js";

const MOST_BARS = 8;

/**
 * @typedef {{name: string, images: number, bytes: number, owner?: string}} Share
 *
 * @typedef {object} Stats
 * @property {number} images
 * @property {number} bytes
 * @property {number} textBytes
 * @property {number} shows
 * @property {number} picks
 * @property {number | null} maxBytes
 * @property {Share[]} kinds
 * @property {Share[]} sessions
 * @property {Share[]} ages
 * @property {Share[]} [owners]
 * @property {number} [savedBytes]
 * @property {number} [freeBytes]
 * @property {string} [lastBackupAt]
 * @property {{at: string, reason: string}} [backupFailure]
 */

/**
 * Draw a bar. Screen readers skip it, since its figure always stands beside it.
 * @param {number} fraction
 */
export function bar(fraction) {
  const node = element("span", "bar", { ariaHidden: "true" }, element("span", ""));
  node.style.setProperty("--share", fraction ? `max(3px, ${Math.min(1, fraction) * 100}%)` : "0");
  return node;
}

/** @param {string} title @param {Share[]} shares @param {Record<string, string>} [labels] */
function chart(title, shares, labels) {
  const most = Math.max(1, ...shares.map((share) => share.bytes));
  const rows = shares.map(({ name, images, bytes }) => {
    const label = labels?.[name] ?? (name || words.noSession);
    return element(
      "li",
      "",
      {},
      element("span", "name", { title: label }, label),
      element("span", "hint", {}, t.images(images)),
      element("span", "", {}, size(bytes)),
      bar(bytes / most),
    );
  });
  return panel(
    title,
    rows.length ? element("ul", "chart", {}, ...rows) : hint(words.nothingStored),
  );
}

/** @param {Share[]} shares */
function largest(shares) {
  return shares.toSorted((a, b) => b.bytes - a.bytes).slice(0, MOST_BARS);
}

/** @param {string} label @param {string} value @param {import("../common/dom.js").Child[]} more */
function figure(label, value, ...more) {
  return element("div", "panel", {}, hint(label), element("strong", "", {}, value), ...more);
}

/** @param {Stats} stats @param {boolean} isTeam */
export function diskUse(stats, isTeam) {
  const { maxBytes, freeBytes, lastBackupAt } = stats;
  const bytes = stats.bytes + stats.textBytes;
  const figures = [
    maxBytes
      ? figure(words.stored, size(bytes), hint(words.cap(size(maxBytes))), bar(bytes / maxBytes))
      : figure(words.stored, size(bytes), hint(words.noCap)),
    figure(words.images, stats.images.toLocaleString(), hint(words.held(stats.shows, stats.picks))),
    freeBytes !== undefined && figure(words.freeDisk, size(freeBytes)),
    lastBackupAt
      ? figure(words.lastBackup, day(lastBackupAt), hint(moment(lastBackupAt)))
      : figure(words.lastBackup, words.never, !stats.backupFailure && hint(words.howToBackUp)),
  ];
  const charts = [
    isTeam
      ? chart(words.byUser, largest(stats.owners ?? []))
      : chart(words.bySession, largest(stats.sessions)),
    chart(words.byAge, stats.ages, words.ages),
    chart(
      words.byKind,
      stats.kinds.filter((kind) => kind.bytes),
      words.kinds,
    ),
  ];
  return [
    stats.backupFailure && backupAlert(stats.backupFailure),
    element("div", "figures", {}, ...figures),
    element("div", "charts", {}, ...charts),
  ];
}

/**
 * Say that the server's own backups are failing, and why.
 * @param {{at: string, reason: string}} failure
 */
function backupAlert({ at, reason }) {
  return element(
    "div",
    "panel backup-failure",
    {},
    element("strong", "error", {}, words.backupsFail),
    element("span", "", { lang: "en" }, reason),
    hint(words.lastTry(moment(at))),
  );
}
