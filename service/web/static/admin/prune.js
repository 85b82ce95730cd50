/** This panel prunes the store. Only what a preview has shown can be confirmed. */

import { imageUrl, send } from "../library/api.js";
import { errorLine, field, guarded, hint, numberInput, panel } from "../library/controls.js";
import { confirm } from "../library/dialogs.js";
import { element, fill, fillIfChanged, textButton } from "../common/dom.js";
import { DAY_SECONDS, GIGABYTE, moment, size } from "../library/format.js";
import { createGallery } from "../viewer/gallery.js";
import { words } from "./admin-strings.js";
import { t } from "../common/page.js";
import { limits } from "../limits.js";

const PREVIEWS = 48;
const PICTURES_IN_A_ROW = 4;

/**
 * @typedef {object} PrunedItem This is a show or a pick that a prune removes.
 * @property {string} owner
 * @property {string | null} sessionId
 * @property {string} createdAt
 * @property {string} text
 * @property {string[]} imageIds
 */

/**
 * @typedef {object} Pruned
 * @property {number} shows
 * @property {number} picks
 * @property {number} occurrences
 * @property {number} images
 * @property {number} bytes
 * @property {boolean} deferred
 * @property {string} asOf
 * @property {PrunedItem[]} items
 * @property {string[]} imageIds
 * @property {Pruned} [skipped] The counts of what the preview included but the prune spared.
 */

/** @param {Pruned} pruned */
function amounts({ images, bytes, shows, picks }) {
  return `${t.images(images)} · ${size(bytes)} · ${words.held(shows, picks)}`;
}

/** @param {string[]} ids */
function gallery(ids) {
  const pictures = ids.map((id) => ({ url: imageUrl(id), title: "" }));
  return ids.length > 0 && createGallery(pictures, t);
}

/** @param {PrunedItem} item */
function itemRow({ text, imageIds, owner, sessionId, createdAt }) {
  const count = imageIds.length > 1 && t.images(imageIds.length);
  const facts = [owner, moment(createdAt), sessionId, count].filter(Boolean).join(" · ");
  const title = element("p", "title", { title: text }, text || words.untitled.show);
  const about = element("div", "", {}, title, hint(facts));
  return element("li", "", {}, about, gallery(imageIds.slice(0, PICTURES_IN_A_ROW)));
}

/**
 * List the shows and picks that will end, even if their images stay, and then other images that go.
 * @param {Pruned} plan
 */
function listing({ items, imageIds, shows, picks }) {
  const listed = new Set(items.flatMap((item) => item.imageIds));
  const others = imageIds.filter((id) => !listed.has(id));
  const unlisted = shows + picks - items.length;
  return [
    items.length > 0 && element("ul", "ending", {}, ...items.map(itemRow)),
    unlisted > 0 && hint(words.andMore(unlisted)),
    others.length > 0 && hint(words.otherImages),
    gallery(others),
  ];
}

/** @param {() => Promise<void>} onChanged */
export function createPrune(onChanged) {
  const days = numberInput({ max: `${limits.ttlSeconds / DAY_SECONDS}` });
  const gigabytes = numberInput({ max: "1000000" });
  const session = element("input", "", { maxLength: limits.nameCharacters, spellcheck: false });
  const sessions = element("datalist", "", { id: "sessions" });
  session.setAttribute("list", sessions.id);
  const owner = element("select", "", { onchange: suggest });
  const ownerField = field(words.user, owner);
  const error = errorLine();
  const summary = element("p", "summary", { role: "status", tabIndex: -1 });
  const result = element("div", "preview");

  /** @type {{id: string, owner: string}[]} */
  let largest = [];

  /** Return the session id. A suggested one is exact, even with outer spaces or a line break. */
  const chosenSession = () =>
    largest.find(({ id }) => id.replace(/[\r\n]/g, "") === session.value)?.id ??
    session.value.trim();

  function suggest() {
    const own = largest.filter((one) => [one.owner, ""].includes(owner.value));
    const options = own.map((one) => [ownerField.hidden ? "" : one.owner, one.id]);
    fillIfChanged(sessions, options, () => options.map(([label, id]) => new Option(label, id)));
  }

  const filters = () => ({
    olderThanSeconds: days.value ? days.valueAsNumber * DAY_SECONDS : undefined,
    maxSize: gigabytes.value ? Math.round(gigabytes.valueAsNumber * GIGABYTE) : undefined,
    sessionId: chosenSession() || undefined,
    owner: owner.value || undefined,
  });

  function clear() {
    for (const node of [error, summary, result]) fill(node);
  }

  /** @param {Pruned} pruned */
  function done(pruned) {
    clear();
    fill(summary, words.pruned(amounts(pruned)), pruned.deferred && words.deferred);
    fill(result, pruned.skipped && hint(words.skipped(amounts(pruned.skipped))));
    summary.focus();
    return onChanged();
  }

  async function preview() {
    clear();
    const asked = filters();
    /** @type {Pruned} */
    const plan = await send("POST", "api/prune", { ...asked, dryRun: true, listLimit: PREVIEWS });
    if (JSON.stringify(asked) !== JSON.stringify(filters())) return;
    if (!(plan.images || plan.shows || plan.picks || plan.occurrences)) {
      return fill(summary, words.nothingToPrune);
    }
    const content = [element("p", "", {}, amounts(plan)), hint(words.pruneWarning)];
    const question = { title: words.pruneTitle, verb: words.delete, danger: true, content };
    const prune = () => send("POST", "api/prune", { ...asked, asOf: plan.asOf });
    fill(summary, words.wouldPrune(amounts(plan)));
    fill(
      result,
      ...listing(plan),
      textButton(words.pruneNow, () => confirm(question, prune, done), "danger"),
    );
  }

  const form = element(
    "form",
    "fields",
    { oninput: clear, onsubmit: guarded(preview, (message) => fill(error, message)) },
    field(words.olderThan, days),
    field(words.maxSize, gigabytes),
    field(words.session, session),
    ownerField,
    element("button", "pl-button", {}, words.preview),
    sessions,
  );

  /**
   * @param {{name: string}[]} users
   * @param {import("./disk-use.js").Share[]} shares The largest sessions.
   */
  function update(users, shares) {
    const names = ["", ...users.map(({ name }) => name)];
    fillIfChanged(owner, names, () =>
      names.map((name) => new Option(name || words.everybody, name, false, name === owner.value)),
    );
    ownerField.hidden = users.length < 2;
    largest = shares.map(({ name, owner }) => ({
      id: owner ? name.slice(`${owner}: `.length) : name,
      owner: owner ?? "admin",
    }));
    suggest();
  }

  return {
    node: panel(words.prune, hint(words.pruneDetail), form, error, summary, result),
    update,
  };
}
