/** A feed loads the images or picks that match one search, page by page, and keeps them current. */

import { get } from "./api.js";
import { limits } from "../limits.js";

const PAGE = 40;
/** Polls read only the first page, so after this many, every loaded page is read again. */
const POLLS_PER_REREAD = 20;

/**
 * @typedef {object} Listed
 * @property {string} id
 * @property {string} mediaType
 * @property {number} bytes
 * @property {number} width
 * @property {number} height
 * @property {"show" | "inbox" | "proxy" | "projection" | "upload"} source
 * @property {string} createdAt
 * @property {string} [caption]
 * @property {string} [name]
 * @property {string} [sessionId]
 * @property {string} [showId]
 * @property {string} [url]
 * @property {boolean} [pinned]
 * @property {string} [expiresAt]
 * @property {string} [client]
 * @property {import("./matches.js").Match[]} [matched]
 */

/**
 * Return an entry's key. Its id would not do, since one image can be listed many times.
 * @param {Listed} image
 */
export function keyOf(image) {
  return image.url ?? `${image.id} ${image.sessionId}`;
}

/**
 * Count entries as the server does for `limit`, where all the images of a show count as one.
 * @param {Listed[]} images
 */
function count(images) {
  return new Set(images.map((image) => image.showId ?? keyOf(image))).size;
}

/**
 * @param {string} path
 * @param {Record<string, string>} search
 * @param {number} returningTo How many entries were loaded when the person left this list.
 * @param {(items: any[], hasMore: boolean) => void} onChange
 */
export function createFeed(path, search, returningTo, onChange) {
  /** @type {Listed[]} */
  let images = [];
  /** @type {string | null} */
  let cursor = null;
  let lastHead = "";
  let polls = 0;
  let queue = Promise.resolve();

  /**
   * @param {number} limit
   * @param {string | null} cursor
   * @returns {Promise<{items: Listed[], nextCursor: string | null}>}
   */
  const read = (limit, cursor) => get(path, { ...search, limit, cursor });

  /** @param {Listed[]} items @param {string | null} next */
  function publish(items, next) {
    images = [...new Map(items.map((image) => [keyOf(image), image])).values()];
    cursor = next;
    onChange(images, Boolean(cursor));
  }

  /**
   * Read the first page, and the other loaded pages too if it has changed or `all` is set.
   * @param {boolean} all
   */
  async function refresh(all) {
    let { items, nextCursor } = await read(PAGE, null);
    const head = JSON.stringify(items);
    if (head === lastHead && !all) return;
    // When the person comes back, one more page makes up for what was added at the top.
    const wanted = lastHead ? count(images.concat(items)) : returningTo && returningTo + PAGE;
    while (nextCursor && count(items) < wanted) {
      const page = await read(Math.min(limits.largestPageItems, wanted - count(items)), nextCursor);
      items = items.concat(page.items);
      nextCursor = page.nextCursor;
    }
    lastHead = head;
    publish(items, nextCursor);
  }

  async function more(limit = PAGE) {
    if (!cursor) return;
    const page = await read(limit, cursor);
    publish(images.concat(page.items), page.nextCursor);
  }

  /** Load at least this many images, and return whether more remain. @param {number} wanted */
  async function load(wanted) {
    await inTurn(async () => {
      while (cursor && images.length < wanted) await more(limits.largestPageItems);
    });
    return Boolean(cursor);
  }

  /**
   * Run jobs one at a time, so that an old answer never replaces a newer one.
   * @param {() => Promise<void>} job
   */
  function inTurn(job) {
    queue = queue.then(job, job);
    return queue;
  }

  return {
    poll: () => inTurn(() => refresh(++polls % POLLS_PER_REREAD === 0)),
    reread: () => inTurn(() => refresh(true)),
    more: () => inTurn(() => more()),
    load,
    count: () => count(images),
  };
}
