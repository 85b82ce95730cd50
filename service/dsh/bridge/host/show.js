/** The tool `show_images`. */

import { monitored } from "./health.js";
import { call } from "./python.js";
import { chatOf, defineTool } from "./tools.js";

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
    const counts = show.images.flatMap(({ pages }, at) =>
      pages ? [`The PDF of images[${at}] has ${pages} ${pages === 1 ? "page" : "pages"}.`] : [],
    );
    return { markdown, note: [show.note, ...counts].join(" ") };
  });
}
