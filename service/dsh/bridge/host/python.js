/** This module runs the `picledger` command, for the work that needs Python. */

import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";

import { Fault } from "./errors.js";

/** @type {{command: string[], home: string, tools: Record<string, any>}} */
export const installation = JSON.parse(
  readFileSync(new URL("../../../installation.json", import.meta.url), "utf8"),
);

// The command starts its report of an expected failure, such as a bad setting, with this prefix.
const EXPECTED = "picledger: ";

/**
 * Run one call of the Python client. No shell is involved, so no path needs quoting.
 * @param {"connect" | "show" | "ask" | "save" | "inbox"} name
 * @param {object} [input]
 * @param {AbortSignal} [signal] Aborting it kills the process.
 * @returns {Promise<any>}
 */
export function call(name, input = {}, signal) {
  const [program, ...args] = [...installation.command, "dsh", "call", name];
  const env = {
    ...process.env,
    PICLEDGER_HOME: process.env.PICLEDGER_HOME || installation.home,
    // Otherwise Windows writes Python's own errors in the ANSI code page.
    PYTHONIOENCODING: "utf-8",
  };
  const options = { env, signal, windowsHide: true, maxBuffer: Infinity };
  return new Promise((resolve, reject) => {
    const child = execFile(program, args, options, (error, out, err) => {
      if (signal?.aborted) return reject(signal.reason);
      if (error || !out.startsWith("{")) return reject(faultOf(error, err));
      const answer = JSON.parse(out);
      if (!answer.error) return resolve(answer.result);
      return reject(name === "connect" ? new Fault("start", answer.error) : Error(answer.error));
    });
    child.stdin?.on("error", () => {}).end(JSON.stringify(input));
  });
}

/** @param {import("node:child_process").ExecFileException | null} error @param {string} stderr */
function faultOf(error, stderr) {
  const lastLine = stderr.trim().split("\n").at(-1) ?? "";
  if (lastLine.startsWith(EXPECTED)) return new Fault("start", lastLine.slice(EXPECTED.length));
  const [program] = installation.command;
  if (error?.code === "ENOENT") return new Fault("command", `${program} does not exist`);
  const ending = error?.signal ?? error?.code ?? "no output";
  return new Fault("command", lastLine || `${program} ended with ${ending}`);
}
