/** This module defines the tool `read_inbox`, and the notice of unread items in every result. */

import { attach, blocksOf, closeUpsOf, imagesPerResult } from "./feedback.js";
import { monitored } from "./health.js";
import { call } from "./python.js";
import { api } from "./service.js";
import { chatOf, defineTool } from "./tools.js";

/** @import { ResultImage } from "./feedback.js" */
/** @typedef {ResultImage["image"] & {marked?: ResultImage["image"]}} SentImage */
/** @typedef {{id: string, note: string, createdAt: string, images: SentImage[]}} Item */

const NOTICE_MS = 1000;

/** @param {any} ctx @param {import("./origin.js").Origin} origin */
export function readInbox(ctx, origin) {
  /**
   * Read items, and mark them as read last, so that a failed or stopped call leaves them unread.
   */
  async function execute(/** @type {any} */ args, /** @type {any} */ exec) {
    const input = { ...args, sessionId: (await chatOf(ctx, exec)).sessionId };
    for (;;) {
      const found = await monitored(exec.signal, (signal) => call("inbox", input, signal));
      if (!found.items.length) return found;
      const items = firstThatFit(found.items, imagesPerResult(ctx));
      await attach(imagesOf(items), ctx, origin, exec.signal);
      const body = { ids: items.map(({ id }) => id) };
      const taken = await monitored(exec.signal, (signal) =>
        api("/api/inbox/read", { signal, method: "POST", body }),
      );
      const own = items.filter(({ id }) => found.byId || taken.ids.includes(id));
      if (own.length) return { items: own };
    }
  }
  return defineTool("read_inbox", execute, ({ items }) => blocksOf(imagesOf(items)));
}

/**
 * Wrap a tool, so that its result tells the model of unread items.
 * @param {ReturnType<typeof defineTool>} tool
 */
export function withInboxNotice(tool) {
  return {
    ...tool,
    async execute(/** @type {any} */ args, /** @type {any} */ exec) {
      const result = await tool.execute(args, exec);
      const query = new URLSearchParams({ sessionId: exec.agent?.session?.header.id ?? "" });
      const options = { signal: AbortSignal.timeout(NOTICE_MS), isPolling: true };
      const unread = await api(`/api/inbox/unread?${query}`, options).catch(() => undefined);
      if (!unread?.items.length) return result;
      return { ...result, inbox: "The person has sent you something. Call read_inbox now." };
    },
    output: {
      ...tool.output,
      render: (/** @type {unknown} */ args, /** @type {{inbox?: string}} */ { inbox, ...own }) => [
        ...tool.output.render(args, own),
        ...(inbox ? [{ type: "text", text: inbox }] : []),
      ],
    },
  };
}

/**
 * Return the leading items whose images fit in `room`. The first item always counts as fitting.
 * @param {Item[]} items @param {number} room
 */
function firstThatFit(items, room) {
  let images = 0;
  return items
    .filter((item, at) => (images += imagesOf([item]).length) <= room || at === 0)
    .map(({ id, createdAt, note, images }) => ({ id, createdAt, note, images }));
}

/** @param {Item[]} items @returns {ResultImage[]} */
function imagesOf(items) {
  const wholes = items.flatMap(({ id, images }) =>
    images.map((image, at) => ({
      image: image.marked ?? image,
      name: image.marked ? "marked" : "sent",
      title:
        `Image ${at + 1} of item ${id}` +
        (image.marked
          ? ", with the person's numbered marks (their coordinates are pixels of the full-size image)"
          : ""),
    })),
  );
  const closeUps = items.flatMap(({ id, images }) =>
    images.flatMap((image, at) => closeUpsOf(image, `image ${at + 1} of item ${id}`)),
  );
  return [...wholes, ...closeUps];
}
