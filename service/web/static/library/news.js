/**
 * This module follows the server's stream of new shows and questions, and announces them. The open
 * stream also tells an agent that this page is open, so that it need not open another.
 */

import { cookie, get, asApiError, secretHeader } from "./api.js";
import { element, fill, textButton } from "../common/dom.js";
import { randomHex } from "../common/random.js";
import { sessionName } from "./format.js";
import { words } from "./library-strings.js";
import { notify, withdraw } from "./notifications.js";

const RETRY_MS = 1000;
/** Scrolled further than this, the top of the library is out of view. */
const NEAR_TOP_PIXELS = 150;

/** This fires `change` when a show or a question comes or goes, even while the tab is hidden. */
export const news = new EventTarget();

const pageId = takePageId();
/** This holds the button in the top bar that leads to new items. */
export const banner = element("div", "news", { role: "status" });
const favicon = /** @type {HTMLLinkElement} */ (document.querySelector("link[rel=icon]"));
const timer = new Worker(new URL("./timer-worker.js", import.meta.url));
let viewTitle = "picledger";
let questions = 0;
let hasUnseenImages = false;

/**
 * Return this page's id, and remove it from the address. An agent that opens the page chooses the
 * id, so that it can tell when the page has loaded.
 */
function takePageId() {
  const address = new URL(location.href);
  const given = address.searchParams.get("page");
  if (given === null) return randomHex();
  address.searchParams.delete("page");
  history.replaceState(null, "", address);
  return given;
}

/**
 * Update the tab's title and icon. Pass a title if the view has changed.
 * @param {string} [title]
 */
export function showTitle(title = viewTitle) {
  viewTitle = title;
  const marks = [questions > 0 && `(${questions})`, hasUnseenImages && `● ${words.newImages} ·`];
  document.title = [...marks, title].filter(Boolean).join(" ");
  const icon = `static/common/${marks.some(Boolean) ? "icon-news" : "icon"}.svg`;
  if (!favicon.href.endsWith(icon)) favicon.href = icon;
}

/** Show in the title how many questions wait for an answer. @param {number} count */
export function countQuestions(count) {
  questions = count;
  showTitle();
}

/** Return false if a filter, the admin page or scrolling would hide new items. */
const isTopInView = () => location.hash.length < 2 && scrollY < NEAR_TOP_PIXELS;

function goToTop() {
  fill(banner);
  if (location.hash.length > 1) location.hash = "";
  else scrollTo(0, 0);
}

/** @param {string} message */
function announce(message) {
  if (!isTopInView()) fill(banner, textButton(`↑ ${message}`, goToTop, "pl-primary"));
}

/** @param {{id: string, sessionId: string | null, images: {caption: string, name?: string}[]}} show */
function aboutShow(show) {
  const titles = show.images.map(({ caption, name }) => caption || name).filter(Boolean);
  const onClick = () => {
    window.focus();
    goToTop();
  };
  const body = [titles.join(", "), sessionName(show)].filter(Boolean).join("\n");
  return { id: show.id, title: words.newImages, body, onClick };
}

/** @param {import("./waiting.js").Pending} pick */
function aboutPick(pick) {
  const body = [pick.questions[0].question, sessionName(pick)].filter(Boolean).join("\n");
  const onClick = () => window.open(`ask/${pick.id}${location.search}`);
  return { id: pick.id, title: words.newQuestion, body, onClick };
}

/**
 * Read the server's events until its stream ends. `EventSource` cannot send the secret.
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<{event?: string, data?: string}>}
 */
async function* serverEvents(signal) {
  const path = `api/pages/events/${encodeURIComponent(pageId)}`;
  const { status, body } = await fetch(path, {
    headers: secretHeader(),
    cache: "no-store",
    signal,
  });
  if (status === 401) cookie.dispatchEvent(new Event("refused"));
  if (status !== 200 || !body) return;
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", piece; !(piece = await reader.read()).done;) {
    const blocks = (rest + piece.value).split("\r\n\r\n");
    rest = blocks.pop() ?? "";
    for (const block of blocks) {
      yield Object.fromEntries(block.split("\r\n").map((line) => line.split(": ")));
    }
  }
}

/**
 * Follow the user's new shows and questions until the signal aborts.
 * @param {import("./api.js").Me} me @param {AbortSignal} signal
 */
export function followNews(me, signal) {
  /** @type {{shownAt: number, picks: string[]} | undefined} */
  let known;
  let version = "";
  /**
   * A tab whose stream was replaced later hears of items that other tabs have announced already.
   */
  let isBehind = false;
  let reading = Promise.resolve();
  /** @type {AbortController | undefined} */
  let stream;

  /**
   * Fetch what is new, and announce it. Raise no notification if the news is late.
   * @param {boolean} isLate
   */
  async function read(isLate) {
    const [pending, shows] = await Promise.all([
      get("api/picks", { pending: true, owner: me.name }),
      get("api/shows", { limit: 1, owner: me.name }),
    ]);
    if (signal.aborted) return;
    /** @type {string[]} */
    const picks = pending.items.map((/** @type {{id: string}} */ pick) => pick.id);
    const [show] = shows.items;
    const shownAt = Date.parse(show?.createdAt) || 0;
    const before = known ?? { shownAt, picks };
    known = { shownAt: Math.max(shownAt, before.shownAt), picks };
    const closed = before.picks.filter((id) => !picks.includes(id));
    closed.forEach(withdraw);
    // An answer turns its chosen images into shows, which are no news to the person.
    if (closed.length) fill(banner);
    else if (shownAt > before.shownAt && !show.inbox) {
      hasUnseenImages = document.hidden || !document.hasFocus();
      announce(words.newImages);
      if (!isLate) notify(me.name, aboutShow(show));
    }
    for (const pick of pending.items) {
      if (before.picks.includes(pick.id)) continue;
      announce(words.newQuestion);
      if (!isLate) notify(me.name, aboutPick(pick));
    }
    countQuestions(picks.length);
    news.dispatchEvent(new Event("change"));
  }

  function disconnect() {
    stream?.abort();
    stream = undefined;
  }

  /** @param {string} next */
  function noteVersion(next) {
    const isLate = isBehind;
    isBehind = false;
    if (next === version) return;
    version = next;
    reading = reading
      .then(() => read(isLate))
      .catch((error) => {
        version = "";
        asApiError(error);
      });
  }

  async function connect() {
    disconnect();
    if (signal.aborted) return;
    const own = (stream = new AbortController());
    try {
      for await (const { event, data = "" } of serverEvents(own.signal)) {
        if (event === "version") noteVersion(data);
        else if (event === "renew") return void connect();
        else if (event === "replaced") {
          isBehind = true;
          return disconnect();
        }
      }
    } catch {
      // The server is away, or this page has ended the stream.
    }
    if (stream !== own) return;
    timer.onmessage = () => stream === own && connect();
    timer.postMessage(RETRY_MS);
  }

  function onReturn() {
    if (document.hidden) return;
    hasUnseenImages = false;
    showTitle();
    if (!stream) connect();
  }

  const hideIfSeen = () => isTopInView() && fill(banner);
  addEventListener("scroll", hideIfSeen, { signal });
  addEventListener("hashchange", hideIfSeen, { signal });
  addEventListener("focus", onReturn, { signal });
  document.addEventListener("visibilitychange", onReturn, { signal });
  addEventListener("pagehide", disconnect, { signal });
  signal.addEventListener("abort", () => {
    disconnect();
    fill(banner);
    hasUnseenImages = false;
    countQuestions(0);
  });
  connect();
}
