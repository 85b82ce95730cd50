/**
 * This module defines `show_images`, `save_received_images`, and what all the tools share. Python
 * describes the tools, and checks their arguments.
 */

import { monitored } from "./health.js";
import { call, installation } from "./python.js";

/**
 * @param {string} name
 * @param {(args: any, exec: any) => Promise<object>} execute
 * @param {(result: any) => object[]} [moreBlocks] What the model gets after the result's JSON.
 */
export function defineTool(name, execute, moreBlocks = () => []) {
  const render = (/** @type {unknown} */ _args, /** @type {object} */ result) => [
    { type: "text", text: JSON.stringify(result) },
    ...moreBlocks(result),
  ];
  return {
    name,
    ...installation.tools[name],
    output: { schema: { type: "object" }, render },
    async execute(/** @type {any} */ args, /** @type {any} */ exec) {
      const known = Object.keys(installation.tools[name].parameters.properties);
      const unknown = Object.keys(args ?? {}).find((key) => !known.includes(key));
      if (unknown) throw new Error(`${unknown}: there is no such field; ${name} takes ${known}`);
      return execute(args, exec);
    },
  };
}

/** Return the calling chat's id and working directory. @param {any} ctx @param {any} exec */
export async function chatOf(ctx, exec) {
  const session = exec.agent?.session;
  const current = session && (await ctx.get("workingDirectory")?.get(session));
  return { sessionId: session?.header.id, cwd: current ?? session?.header.cwd };
}

/** @typedef {{markdown: string[], note: string, images: {url: string, pages?: number}[]}} Show */

/** @param {any} ctx @param {import("./origin.js").Origin} origin */
export function showImages(ctx, origin) {
  return defineTool("show_images", async (args, exec) => {
    const input = { ...args, ...(await chatOf(ctx, exec)) };
    /** @type {Show} */
    const show = await monitored(exec.signal, (signal) => call("show", input, signal));
    const markdown = show.markdown.map((snippet, at) => {
      // dsh reads all from one dollar sign to the next as a formula, even across two snippets.
      const opening = snippet.slice(0, snippet.lastIndexOf("](")).replaceAll("$", "\\$");
      return `${opening}](${origin.translate(show.images[at].url)})`;
    });
    // The pages of one PDF follow each other, and its page count is stated once.
    const counts = show.images.flatMap(({ pages }, at) =>
      pages && pages !== show.images[at - 1]?.pages
        ? [`The PDF of images[${at}] has ${pages} ${pages === 1 ? "page" : "pages"}.`]
        : [],
    );
    return { markdown, note: [show.note, ...counts].join(" ") };
  });
}

/**
 * Define the tool that saves a chat's images. It runs the command, and needs no service.
 * @param {any} ctx
 */
export function saveReceivedImages(ctx) {
  return defineTool("save_received_images", async (args, exec) => {
    const session = exec.agent?.session;
    // This is not the working directory, which the model can move anywhere.
    const folder = session?.header.cwd;
    if (!folder) throw new Error("This chat has no folder to save images in.");
    if (ctx.get("sandboxPolicy")?.resolve({ session }).mode === "read-only") {
      throw new Error("This chat is read-only. The person can change that under its permissions.");
    }
    const store = ctx.get("attachments");
    // The events, unlike the messages, still hold what compaction has summarised.
    const received = [...attachmentsIn(session.snapshotEvents())].map((attachment) => {
      const { attachmentId, mediaType, width, height, name } = attachment;
      return {
        attachmentId,
        mediaType,
        width,
        height,
        name,
        path: store.imageHostPath(attachment),
      };
    });
    return call("save", { ...args, folder, received }, exec.signal);
  });
}

/**
 * Yield the attachment of every image in events, messages or content blocks.
 * @param {any} value @returns {Generator<any>}
 */
function* attachmentsIn(value) {
  if (Array.isArray(value)) for (const item of value) yield* attachmentsIn(item);
  else if (value?.type === "image" && value.attachment) yield value.attachment;
  else if (value) yield* attachmentsIn([value.data, value.message, value.content]);
}
