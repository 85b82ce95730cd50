/** `show_images` and `ask_user_choice`. Python checks their arguments and loads their images. */

import { api, call, installation } from "./service.js";

/** @import { Origin } from "./origin.js" */
/** @import { Question } from "../../../web/static/questions.js" */

const RECORD_MS = 5000;

/** @type {Record<string, string | undefined>} */
const REFUSALS = {
  NO_PROVIDER:
    "Nobody can be asked here, since dsh runs without a window. Decide yourself, or show the " +
    "images with show_images and ask in your reply.",
  ASK_CANCELLED: "The person dismissed the question without answering.",
};

/** @param {any} ctx @param {Origin} origin */
export function showImages(ctx, origin) {
  return define("show_images", async (args, exec) => {
    const input = { images: args?.images, ...(await chatOf(ctx, exec)) };
    const { markdown, note, images } = await call("show", input, exec.signal);
    const relink = (/** @type {string} */ snippet, /** @type {number} */ at) =>
      `${snippet.slice(0, snippet.lastIndexOf("]("))}](${origin.translate(images[at].url)})`;
    return { markdown: markdown.map(relink), note };
  });
}

/** @param {any} ctx @param {Origin} origin */
export function askUserChoice(ctx, origin) {
  return define("ask_user_choice", async (args, exec) => {
    const pick = await call("ask", { questions: args?.questions, ...(await chatOf(ctx, exec)) });
    /** Keeping the ledger right must never cost the person's answer. */
    const record = (/** @type {string} */ method, path = "", body = {}) =>
      api(method, `/api/picks/${pick.id}${path}`, body, RECORD_MS).then(
        () => true,
        (error) => void ctx.logger.warn(`picledger could not close a pick: ${error.message}`),
      );
    try {
      const channel = ctx.get("userQuestions");
      if (!channel) throw Object.assign(new Error(), { code: "NO_PROVIDER" });
      const questions = pick.questions.map((/** @type {Question} */ q) => forDsh(q, origin));
      const { answers } = await channel.ask({ agent: exec.agent, signal: exec.signal, questions });
      if (!(await record("POST", "/answer", { answers }))) record("DELETE");
      return { answers };
    } catch (/** @type {any} */ error) {
      await record("DELETE");
      throw REFUSALS[error.code] ? new Error(REFUSALS[error.code]) : error;
    }
  });
}

/**
 * dsh's own card draws the images of a `detail`, so it can stand in when ours is not loaded.
 * @param {Question & {pickId?: string}} question
 * @param {Origin} origin
 */
function forDsh({ id, question, header, detail, multiSelect, options, images = [] }, origin) {
  const drawn = images.map(({ option, url }) => `![${option + 1}](${origin.translate(url)})`);
  const text = [detail, ...drawn].filter(Boolean).join("\n\n");
  return {
    id,
    question,
    multiSelect,
    ...(header && { header }),
    ...(text && { detail: text }),
    ...(options?.length && { options }),
  };
}

/** @param {any} ctx @param {any} exec */
async function chatOf(ctx, exec) {
  const session = exec.agent?.session;
  const current = session && (await ctx.get("workingDirectory")?.get(session));
  return { sessionId: session?.header.id, cwd: current ?? session?.header.cwd };
}

/** @param {string} name @param {(args: any, exec: any) => Promise<object>} execute */
function define(name, execute) {
  const render = (/** @type {unknown} */ _args, /** @type {object} */ value) => [
    { type: "text", text: JSON.stringify(value) },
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
