/** The way to picledger: its command for what needs Python, and HTTP for the rest. */

import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";

/** @type {{command: string[], home: string, tools: Record<string, any>}} */
export const installation = JSON.parse(
  readFileSync(new URL("../../../installation.json", import.meta.url), "utf8"),
);

const RECONNECT_MS = 3000;

/**
 * Run one call of the Python client, which loads the sources and starts the service if need be.
 * @param {"connect" | "show" | "ask"} name
 * @param {object} [input]
 * @param {AbortSignal} [signal]
 * @returns {Promise<any>}
 */
export function call(name, input = {}, signal) {
  const [program, ...args] = [...installation.command, "dsh", "call", name];
  const env = { PICLEDGER_HOME: installation.home, ...process.env };
  return new Promise((resolve, reject) => {
    const child = execFile(
      program,
      args,
      { env, signal, maxBuffer: Infinity },
      (error, out, err) => {
        if (error || !out.startsWith("{")) {
          const advice = "If picledger has moved, run `picledger dsh install` again.";
          const cause = err.trim().split("\n").at(-1) || error?.message;
          return reject(new Error(`picledger failed: ${cause}. ${advice}`));
        }
        const answer = JSON.parse(out);
        return answer.error ? reject(new Error(answer.error)) : resolve(answer.result);
      },
    );
    child.stdin?.on("error", () => {}).end(JSON.stringify(input));
  });
}

/** @type {Promise<{url: string, token: string}> | undefined} */
let connection;
let mayReconnectAt = 0;

/** Find the service, starting it if it is down. Callers at about the same time share one try. */
export function connect() {
  if (!connection || Date.now() >= mayReconnectAt) {
    mayReconnectAt = Infinity;
    connection = call("connect").finally(() => (mayReconnectAt = Date.now() + RECONNECT_MS));
    connection.catch(() => {}); // whoever awaits it hears of a failure
  }
  return connection;
}

/**
 * A request to the service. If that is not where it was, it is sought again and asked once more.
 * @param {string} path
 * @param {(token: string) => RequestInit} describe
 */
export async function request(path, describe) {
  /** @param {Promise<{url: string, token: string}>} pending */
  async function attempt(pending) {
    const { url, token } = await pending;
    const response = await fetch(url + path, { ...describe(token), redirect: "manual" });
    if (response.status === 401) throw new Error("picledger refused its token");
    return response;
  }
  return attempt(connection ?? connect()).catch((error) => {
    if (error.name === "TimeoutError" || error.name === "AbortError") throw error;
    return attempt(connect());
  });
}

/**
 * A call of the JSON API that gives up after `ms`, however far it has come.
 * @param {string} method
 * @param {string} path
 * @param {object | undefined} body
 * @param {number} ms
 * @returns {Promise<any>}
 */
export function api(method, path, body, ms) {
  const signal = AbortSignal.timeout(ms);
  const answer = request(path, (token) => ({
    method,
    signal,
    headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
    body: JSON.stringify(body),
  })).then(async (response) => {
    if (!response.ok) throw new Error(`picledger answered ${await response.text()}`);
    return response.status === 204 ? undefined : response.json();
  });
  const expiry = new Promise((_, reject) => (signal.onabort = () => reject(signal.reason)));
  return Promise.race([answer, expiry]);
}
