/** What the tools share. Python describes them, and checks their arguments. */

import { installation } from "./python.js";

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

/** @param {any} ctx @param {any} exec */
export async function chatOf(ctx, exec) {
  const session = exec.agent?.session;
  const current = session && (await ctx.get("workingDirectory")?.get(session));
  return { sessionId: session?.header.id, cwd: current ?? session?.header.cwd };
}
