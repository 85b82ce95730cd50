/** The inbox at the top of the library offers ways to add images, and lists the latest items. */

import { arrange, element, fill, icon, iconButton, textButton } from "../common/dom.js";
import { t } from "../common/page.js";
import { thumbnail } from "../common/pictures.js";
import { get, imageUrl, asApiError, send } from "../library/api.js";
import { guarded, hint } from "../library/controls.js";
import { confirm, showSheet } from "../library/dialogs.js";
import { currentFilters, queryOf } from "../library/filters.js";
import { moment } from "../library/format.js";
import { words as libraryWords } from "../library/library-strings.js";
import { showMatches } from "../library/matches.js";
import { limits } from "../limits.js";
import { createChooser } from "../picker/attachments.js";
import { createGallery } from "../viewer/gallery.js";
import { createComments } from "../viewer/marks.js";
import { createSentence } from "./receipt.js";
import { inboxWords } from "./strings.js";

/** @import { Composer } from "./composer.js" */

/** At first so few items are listed that they never push a new show out of view. */
const FIRST_ITEMS = matchMedia("(width < 720px)").matches ? 2 : 3;
const MORE_ITEMS = 12;

const words = inboxWords(t);

/**
 * @typedef {object} Item
 * @property {string} id
 * @property {string} note
 * @property {string | null} sessionId
 * @property {string} createdAt
 * @property {string | null} readAt
 * @property {import("../library/matches.js").Match[]} [matched]
 * @property {(import("../common/sizes.js").Size & {
 *   id: string,
 *   caption?: string,
 *   name?: string,
 *   marks?: import("../picker/answer.js").Mark[],
 *   marked?: {id: string},
 * })[]} images
 */

/** Return an item's images as the agent sees them, with the marks drawn on. @param {Item} item */
function picturesOf({ images }) {
  return images.map(({ id, marked, caption, name, width, height }) => ({
    url: imageUrl(marked?.id ?? id),
    title: caption || name || "",
    stored: { id: marked?.id ?? id },
    ...(!marked && { width, height }),
  }));
}

/** @param {Item} item */
function titleOf(item) {
  const comment = item.images.flatMap(({ marks = [] }) => marks).find((mark) => mark.comment);
  return item.note || comment?.comment || picturesOf(item)[0].title || t.images(item.images.length);
}

/** @param {Item} item */
function factsOf({ images, sessionId, createdAt }) {
  const several = images.length > 1 && t.images(images.length);
  return [moment(createdAt), several, sessionId && words.forSession(sessionId)]
    .filter(Boolean)
    .join(" · ");
}

/** @param {Item} item @param {Composer} composer */
function openItem(item, composer) {
  const pictures = picturesOf(item);
  /** @param {number} index @param {import("../viewer/viewer.js").Mode} mode */
  const open = (index, mode) => {
    sheet.close(); // The sheet would cover the composer.
    composer.open(pictures, index, mode);
  };
  const comments = item.images.flatMap(({ marks }, at) =>
    marks ? [hint(t.marksOn(pictures[at].title || t.image(at + 1))), createComments(marks, t)] : [],
  );
  const sheet = showSheet(words.composer, [
    hint(`${factsOf(item)} · ${item.readAt ? words.readAt(moment(item.readAt)) : words.unread}`),
    item.note && element("p", "inbox-note", {}, item.note),
    createGallery(pictures, t, { open }),
    ...comments,
    hint(words.pasteThis),
    createSentence(item.id, t),
  ]);
}

/**
 * @param {Composer} composer
 * @param {() => Promise<void>} onChanged Called after a deletion.
 */
export function createInbox(composer, onChanged) {
  const { addFiles } = composer;
  const chooser = createChooser(addFiles);
  const camera = Object.assign(createChooser(addFiles), { accept: "image/*", multiple: false });
  camera.setAttribute("capture", "environment");
  const list = element("ul", "inbox-items");
  const more = textButton("", guarded(turnPage), "plain");
  const header = element(
    "header",
    "",
    {},
    element("h2", "", {}, words.inbox),
    element("p", "hint pl-for-mouse", {}, words.invitation),
    iconButton("camera", words.takePhoto, () => camera.click()),
    textButton(words.addImages, () => chooser.click(), "pl-small", "picture"),
  );
  const properties = { ariaLabel: words.inbox, tabIndex: -1 };
  const node = element("section", "inbox", properties, header, list, more, chooser, camera);
  /** Rows are keyed by the JSON of their item and the search. @type {Map<string, HTMLElement>} */
  let rows = new Map();
  let limit = FIRST_ITEMS;
  let hasMore = false;
  let lastAsked = 0;

  /** @param {Item} item */
  function askToRemove(item) {
    const summary = [thumbnail(picturesOf(item)[0], t), element("p", "", {}, titleOf(item))];
    const content = [element("div", "deleting", {}, ...summary), hint(words.deleteItemDetail)];
    confirm(
      { title: words.deleteItem, verb: libraryWords.delete, danger: true, content },
      () =>
        send("DELETE", `api/shows/${item.id}`).catch((error) => {
          if (asApiError(error).status !== 404) throw error;
        }),
      () => onChanged().then(() => node.focus({ preventScroll: true })),
    );
  }

  /** @param {Item} item */
  function row(item) {
    const state = item.readAt
      ? element("span", "inbox-state", {}, icon("done"), words.read)
      : element("span", "inbox-state inbox-unread", {}, words.unread);
    const [title, reasons] = [element("strong", ""), element("div", "reasons")];
    showMatches(title, reasons, titleOf(item), item.matched ?? []);
    const facts = element("span", "", {}, state, factsOf(item));
    const about = element("span", "pl-words", {}, title, facts, reasons);
    const preview = element("span", "previews", {}, thumbnail(picturesOf(item)[0], t));
    const onclick = () => openItem(item, composer);
    const open = element("button", "inbox-item", { type: "button", onclick }, preview, about);
    const remove = iconButton("remove", libraryWords.delete, () => askToRemove(item));
    return element("li", "", {}, open, remove);
  }

  function turnPage() {
    limit = hasMore ? limit + MORE_ITEMS : FIRST_ITEMS;
    return update();
  }

  async function update() {
    const [asked, query] = [++lastAsked, queryOf(currentFilters())];
    /** @type {{items: Item[], nextCursor: string | null}} */
    const { items, nextCursor } = await get("api/inbox", { ...query, limit });
    if (asked !== lastAsked) return;
    const keys = items.map((item) => JSON.stringify([item, query.q]));
    rows = new Map(keys.map((key, at) => [key, rows.get(key) ?? row(items[at])]));
    arrange(list, [...rows.values()]);
    hasMore = Boolean(nextCursor) && limit < limits.largestPageItems;
    list.hidden = items.length === 0;
    more.hidden = !hasMore && items.length <= FIRST_ITEMS;
    fill(more, hasMore ? words.older : words.fewer);
  }

  list.hidden = more.hidden = true;
  return { node, update };
}
