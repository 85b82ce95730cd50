/** The library lists the waiting questions and the user's images, and keeps both up to date. */

import { get, asApiError } from "./api.js";
import { errorLine, guarded, hint } from "./controls.js";
import { element, fill, icon, textButton } from "../common/dom.js";
import { createFeed } from "./feed.js";
import { addressOf, createFilters, currentFilters, queryOf } from "./filters.js";
import { size } from "./format.js";
import { createInbox } from "../inbox/items.js";
import { createPageComposer } from "../inbox/page-composer.js";
import { words } from "./library-strings.js";
import { countQuestions, news } from "./news.js";
import { keepPlace, returnTo } from "./place.js";
import { createQuestionList } from "./question-list.js";
import { createWaiting } from "./waiting.js";
import { createWall } from "./wall.js";

const POLL_MS = 1500;

/**
 * Create the notice that says why a list is empty, with links to other tabs that hold something.
 * @param {import("./filters.js").Filters} filters
 * @param {number} bytes The bytes that the user has stored.
 */
function emptyNotice({ kind, ...narrowing }, bytes) {
  const isNarrowed = Object.values(narrowing).some(Boolean);
  const isElsewhere = !isNarrowed && !kind && bytes > 0;
  const unfiltered = isElsewhere ? words.onlyElsewhere(size(bytes)) : words.nothingIn[kind];
  const [title, detail] = isNarrowed ? words.noMatch : unfiltered;
  const links = /** @type {const} */ (["other", "questions"]).map((other) =>
    element("a", "", { href: addressOf({ kind: other }) }, words.tabs[other]),
  );
  return [
    icon(isNarrowed ? "search" : "picture"),
    element("h2", "", {}, title),
    hint(detail),
    isElsewhere && element("p", "elsewhere", {}, ...links),
    !(isNarrowed || isElsewhere || kind) &&
      element("code", "command", {}, "picledger show photo.png"),
  ];
}

/**
 * @param {import("./api.js").Me} me
 * @param {AbortSignal} signal Aborting it ends the updates.
 * @param {() => Promise<void>} updateMe Brings `me` up to date.
 */
export function createLibrary(me, signal, updateMe) {
  const filters = createFilters(signal, () => follow());
  const waiting = createWaiting();
  const onChanged = () => feed.reread().then(update);
  const composer = createPageComposer(me.name, signal);
  const inbox = createInbox(composer, onChanged);
  const wall = createWall({ onChanged, load: (count) => feed.load(count) }, composer, signal);
  const questions = createQuestionList(onChanged);
  const lists = element("div", "", {}, wall.node, questions.node);
  const trouble = errorLine();
  const empty = element("div", "empty", { hidden: true, role: "status" });
  const loadMore = guarded(() => feed.more());
  const more = Object.assign(textButton(words.more, loadMore, "more"), { hidden: true });
  const nearEnd = new IntersectionObserver(
    (entries) => entries.at(-1)?.isIntersecting && loadMore(),
    { rootMargin: "600px" },
  );
  /** @type {ReturnType<typeof createFeed>} */
  let feed;
  let isEmpty = false;
  let isInPlace = false;

  /** List what the address asks for, and restore the scroll position from its history entry. */
  async function follow() {
    const { kind } = currentFilters();
    const query = queryOf(currentFilters());
    const place = history.state;
    const [path, scope] =
      kind === "questions"
        ? ["api/picks", { owner: me.name }]
        : ["api/images", { shown: `${!kind}` }];
    const own = createFeed(path, { ...query, ...scope }, place?.count ?? 0, (items, hasMore) => {
      if (own !== feed || signal.aborted) return;
      wall.update(kind === "questions" ? [] : items);
      questions.update(kind === "questions" ? items : []);
      [isEmpty, more.hidden] = [!items.length && !hasMore, !hasMore];
      if (!isEmpty) empty.hidden = true;
      nearEnd.disconnect(); // Observing anew makes it report again if the end is still near.
      nearEnd.observe(more);
    });
    [feed, isEmpty, isInPlace] = [own, false, false];
    wall.selection.end();
    await update();
    if (own !== feed || signal.aborted) return;
    if (place || !document.activeElement?.closest(".filters")) returnTo(lists, place);
    isInPlace = true;
  }

  async function updateQuestions() {
    const { items } = await get("api/picks", { pending: true, owner: me.name });
    if (signal.aborted) return;
    waiting.update(items);
    countQuestions(items.length);
  }

  async function update() {
    try {
      await Promise.all([feed.poll(), updateQuestions(), inbox.update(), updateMe()]);
      const said = element("div", "", {}, ...emptyNotice(currentFilters(), me.bytes));
      if (isEmpty && said.textContent !== empty.textContent) fill(empty, ...said.children);
      empty.hidden = !isEmpty;
      fill(trouble);
    } catch (error) {
      const { message } = asApiError(error);
      if (trouble.textContent !== message) fill(trouble, message);
    }
  }

  async function keepUpdating() {
    await follow();
    while (!signal.aborted) {
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
      if (!document.hidden && !signal.aborted) await update();
    }
  }

  signal.addEventListener("abort", () => nearEnd.disconnect());
  document.addEventListener("visibilitychange", () => document.hidden || update(), { signal });
  addEventListener("hashchange", follow, { signal });
  news.addEventListener("change", update, { signal });
  keepPlace(lists, () => (isInPlace ? feed.count() : undefined), signal);
  keepUpdating();
  const title = element("h1", "pl-title", {}, words.library);
  return element(
    "div",
    "",
    {},
    element("div", "heading", {}, title, filters.node),
    trouble,
    waiting.node,
    inbox.node,
    composer.node,
    element("div", "toolbar", {}, filters.tabs, wall.selection.starter),
    wall.selection.bar,
    lists,
    empty,
    more,
  );
}
