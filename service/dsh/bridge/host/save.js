/** The tool `save_received_images`. It needs the command, but not the service. */

import { call } from "./python.js";
import { defineTool } from "./tools.js";

/** @param {any} ctx */
export function saveReceivedImages(ctx) {
  return defineTool("save_received_images", async (args, exec) => {
    const session = exec.agent?.session;
    // Not the working directory, which the model can move anywhere.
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

/** @param {any} value Events, messages or content blocks. @returns {Generator<any>} */
function* attachmentsIn(value) {
  if (Array.isArray(value)) for (const item of value) yield* attachmentsIn(item);
  else if (value?.type === "image" && value.attachment) yield value.attachment;
  else if (value) yield* attachmentsIn([value.data, value.message, value.content]);
}
