/**
 * This is the plugin's `image-once` row. It asks the service which images to replace, and tells it
 * when a reply has ended well.
 */

// @ts-expect-error dsh provides it
import z from "@deepseek-ai/schemastery";

import { reportOnce } from "./health.js";
import { api, connect } from "./service.js";

/** @typedef {{type: string, attachment?: any, offloaded?: boolean, content?: Block[]}} Block */
/** @typedef {{id?: string, role: string, content: Block[] | string}} Message */

const SILENCE_MS = 2000;
const LAUNCH_MS = 10_000;

export const inject = ["llm"];

export const Config = z.object({
  providers: z
    .dict(
      z.object({
        enabled: z.boolean().default(true),
        models: z.array(z.string()),
        force: z.array(z.string()),
        keep: z.union(["batch", "turn", "request"]),
      }),
    )
    .default({})
    .volatile(),
});

/** @param {any} ctx @param {any} config */
export function apply(ctx, config) {
  const projected = new WeakSet();
  // A resumed chat may send a request while the service is still starting, so wait a little for it.
  const launched = new Promise((resolve) => {
    connect().then(resolve, resolve);
    setTimeout(resolve, LAUNCH_MS).unref();
  });

  /** @param {Error} error */
  function warn(error) {
    ctx.logger.warn(`image-once: ${error.message}`);
    reportOnce(error);
  }

  /** Ask the service which images of a request to replace. @param {any} options */
  async function project({ sessionId, provider, model, messages }) {
    const { inputModalities } = await ctx.llm.resolveModelInfo(provider, model);
    // For any other model dsh drops the images later, and its reply would prove nothing.
    if (!inputModalities?.includes("image")) return undefined;
    await launched;
    const attachments = ctx.get("attachments");
    const outlined = messages.map((/** @type {Message} */ { id, role, content }) => ({
      id,
      role,
      content: outline(content, (attachment) => attachments?.imageHostPath(attachment)),
    }));
    const providers = config.providers.get() ?? {};
    const body = { sessionId, provider, model, providers, messages: outlined };
    return post("/api/once/project", body);
  }

  /** @param {any} options @param {() => AsyncIterable<any>} next */
  async function* stream(options, next) {
    const { offloaded = [], ticket = null } = (await project(options).catch(warn)) ?? {};
    const copy = Object.freeze({ ...options, messages: swap(options.messages, offloaded) });
    projected.add(copy);
    let delivered = false;
    for await (const chunk of offloaded.length ? ctx.llm.stream(copy) : next()) {
      delivered ||= hasOutput(chunk);
      const endedWell =
        chunk.type === "finish" && !["error", "aborted"].includes(chunk.reason.kind);
      if (ticket && delivered && endedWell) {
        await post("/api/once/commit", { ticket }).catch(warn);
      }
      yield chunk;
    }
  }

  ctx.on("llm/stream", (/** @type {any} */ options, /** @type {() => any} */ next) =>
    !projected.has(options) && isEligible(options) ? stream(options, next) : next(),
  );
}

/** @param {string} path @param {object} body */
async function post(path, body) {
  const answer = await api(path, { method: "POST", body, signal: AbortSignal.timeout(SILENCE_MS) });
  reportOnce();
  return answer;
}

/** @param {any} options */
function isEligible(options) {
  const { sessionId, purpose, messages } = options;
  return sessionId && !purpose && messages.some(hasImage) && hasReadImage(options);
}

/**
 * Return whether the model can call `read_image`.
 * @param {{tools?: {name: string}[], system?: unknown, messages: Message[]}} options
 */
function hasReadImage({ tools = [], system, messages }) {
  const has = (/** @type {string} */ wanted) => tools.some(({ name }) => name === wanted);
  // In code mode there is one tool, and the system prompt declares what its code may call.
  const prompt = () => JSON.stringify([system, messages.filter(({ role }) => role === "system")]);
  return has("read_image") || (has("run_code") && prompt().includes("read_image"));
}

/** @param {Message | Block} holder @returns {boolean} */
function hasImage({ content }) {
  return Array.isArray(content) && content.some((b) => b.type === "image" || hasImage(b));
}

/**
 * Return the structure of some content without its text, which the service does not need.
 * @param {Block[] | string | undefined} content
 * @param {(attachment: any) => string | undefined} pathOf
 * @returns {Block[]}
 */
function outline(content, pathOf) {
  return (Array.isArray(content) ? content : []).map((block) => {
    const { type, attachment, offloaded } = block;
    if (type !== "image") return { type, content: outline(block.content, pathOf) };
    return { type, offloaded, attachment: { ...attachment, path: pathOf(attachment) } };
  });
}

/**
 * Replace images with text blocks that hold our placeholders. dsh's own text for an offloaded image
 * would wrongly blame size limits.
 * @param {Message[]} messages
 * @param {{messageId: string, path: string, placeholder: string}[]} offloaded
 */
function swap(messages, offloaded) {
  return messages.map((message) => {
    const own = offloaded.filter(({ messageId }) => messageId === message.id);
    /** @template {Message | Block} T @param {T} holder @param {string} prefix @returns {T} */
    function rewrite(holder, prefix) {
      if (!Array.isArray(holder.content)) return holder;
      const content = holder.content.map((block, at) => {
        const text = own.find(({ path }) => path === prefix + at)?.placeholder;
        return text ? { type: "text", text } : rewrite(block, `${prefix}${at}.`);
      });
      return { ...holder, content };
    }
    return own.length ? rewrite(message, "") : message;
  });
}

/** Return whether a chunk shows that the reply holds text or a tool call. @param {any} chunk */
function hasOutput({ type, text, block }) {
  if (type === "tool-call-delta" || block?.type === "tool-call") return true;
  return Boolean(type === "text-delta" ? text.trim() : block?.type === "text" && block.text.trim());
}
